"""Adding the nodes of a graph to a proof, in order, the old side first.

A node like an earlier one on the same tensors costs a look-up. Any other is compared with the earlier tensors that it
is suspected to equal, so each difference is proved where it ends, and what follows it matches again.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from onnx import GraphProto, NodeProto

from infer import ModelError
from infer.constraints import Contradiction
from infer.dims import negate
from infer.graph import MAX_NESTING, SourceNode, constant_tensor, evaluation_order, subgraphs

from ..algebra.terms import Unsupported
from ..semantics import COMPOSITES, Composition, SymbolicTensor, TensorFacts, body_of, define, rearranged, rounded_anew
from .advice import OpaqueNode
from .basis import Basis
from .borrowing import ask_shape_rule, borrow_facts, borrow_requirements
from .constants import by_reference
from .counterparts import counterpart_key, results_of_counterpart, same_operands
from .equality import difference, shape_difference
from .obligations import NodeConditions, check_declared_output, follow_rounding
from .premises import with_statements, with_value
from .scope import Names, ProofScope
from .side import Side, Suggested, holds_random, identity, is_random, operation
from .structure import sequences
from .structure.bodies import branches_of, condition_of, joined_branches, never_iterates
from .structure.inlining import Inlined, called_function, composite_body, schema_body
from .structure.loops import Unroller

Results = Sequence[SymbolicTensor]


def add_graph(scope: ProofScope, graph: GraphProto, side: Side, names: Names) -> list[SymbolicTensor]:
    """Returns its outputs. `names` holds the graph's inputs and what it may capture, and is given the rest."""
    inputs = {value.name for value in graph.input}
    for stored in graph.initializer:
        if stored.name not in inputs or stored.name not in names:
            names[stored.name] = scope.pool.add_stored(stored.name, stored, side.folder)
    for sparse in graph.sparse_initializer:
        names[sparse.values.name] = scope.pool.add_sparse(sparse.values.name, sparse)
    outputs = add_nodes(scope, graph.node, [value.name for value in graph.output], side, names)
    if side.depth:
        for declared, tensor in zip(graph.output, outputs):
            check_declared_output(scope, side, declared, tensor)
    return outputs


def add_nodes(
    scope: ProofScope, protos: Iterable[NodeProto], outputs: Sequence[str], side: Side, names: Names
) -> list[SymbolicTensor]:
    """Raises Contradiction if they cannot run."""
    if side.depth > MAX_NESTING:
        raise ModelError(f"subgraphs and function calls are nested more than {MAX_NESTING} deep")
    if side.new:
        scope.strategy.note_new_side()
    in_main_graph = side.named and side.depth == 0
    for node in evaluation_order([SourceNode(proto, side.bindings) for proto in protos], outputs, names):
        step = _NodeStep(scope, node, side, names)
        results = {name: tensor for name, tensor in zip(node.outputs, step.results()) if name}
        for name, tensor in results.items():
            if in_main_graph and not side.new and name in scope.stated:
                _restate(scope, name, tensor)
            for version in (tensor, *_restatements(scope, tensor)):
                names[name] = version
                scope.pool.admit(version)
                scope.strategy.note_tensor(name if side.named else "", version, side.new)
        follow_rounding(scope, node, side, step.operands, list(results.values()))
    return [names[name] for name in outputs]


def _restate(scope: ProofScope, name: str, tensor: SymbolicTensor) -> None:
    """From now on, a node of either side that gives this tensor gives it with what is stated of it."""
    known = (tensor, *_restatements(scope, tensor))[-1]
    better = with_statements(scope.store, known, scope.stated[name])
    better = with_value(scope.store, scope.pool, better, scope.stated[name])
    if better is not known:
        scope.pool.results["stated", tensor] = [better]


def _restatements(scope: ProofScope, tensor: SymbolicTensor) -> Results:
    """The one tensor that stands for this one, if there is any."""
    return scope.pool.results.get(("stated", tensor), ()) if scope.stated else ()


def _add_inlined(scope: ProofScope, inlined: Inlined) -> list[SymbolicTensor]:
    return add_nodes(scope, inlined.nodes, inlined.outputs, inlined.side, dict(inlined.names))


class _NodeStep:
    """Finds the output tensors of one node."""

    def __init__(self, scope: ProofScope, node: SourceNode, side: Side, names: Names) -> None:
        self.scope, self.node, self.side, self.names = scope, node, side, names
        self.operands = [names[name] if name else None for name in node.inputs]
        while self.operands and self.operands[-1] is None:
            self.operands.pop()

    def results(self) -> Results:
        scope, node, side = self.scope, self.node, self.side
        if (results := self._by_structure()) is not None:
            return results
        if is_random(node, side, self.operands):
            return self._of_random_node()
        if next(subgraphs(node.attributes), None) is not None:
            return self._of_counterpart() or self._with_bodies()
        key = identity(node, side, self.operands)
        if key not in scope.pool.results:
            results = (side.new and self._of_counterpart()) or self._by_semantics()
            scope.pool.results[key] = list(map(self._merged, node.outputs, results))
        return scope.pool.results[key]

    def _by_structure(self) -> Results | None:
        """For a node that only names a tensor, or that stands for other nodes."""
        scope, node, side, operands = self.scope, self.node, self.side, self.operands
        if called := called_function(node, side, operands):
            return _add_inlined(scope, called)
        if node.domain:
            return None
        if node.op_type == "Identity" and operands and operands[0]:
            return [operands[0]]
        if never_iterates(node, operands):
            return [tensor for tensor in operands[2:] if tensor]
        if node.op_type == "Constant" and len(node.attributes) == 1:
            name, attribute = node.outputs[0], node.attributes[0]
            if attribute.HasField("sparse_tensor"):
                return [scope.pool.add_sparse(name, attribute.sparse_tensor)]
            if (stored := constant_tensor(attribute)) is not None:
                return [scope.pool.add_stored(name, stored, side.folder)]
        if plan := sequences.restated(node, side, operands):
            members = _add_inlined(scope, plan.inlined)
            return [sequences.sequence_of(scope.pool, node.name, members)] if plan.is_sequence else members
        if node.op_type in ("Loop", "Scan"):
            scope.has_loops = True
            if side.unrolls:
                return Unroller(scope, node, side, self.names, add_graph, _add_inlined).results(operands)
        return self._of_taken_branch()

    def _of_taken_branch(self) -> Results | None:
        branches, test, store = branches_of(self.node), condition_of(self.operands), self.scope.store
        if branches is None or test is None:
            return None
        for taken, condition in ((True, test), (False, negate(test))):
            if store.implies(condition):
                return add_graph(self.scope, branches[taken], self.side.nested(), ChainMap({}, self.names))
        return None

    def _of_random_node(self) -> Results:
        """A new node takes the numbers of an old one that no other has taken: its namesake, or else the first."""
        scope, node, side = self.scope, self.node, self.side
        if side.new and side.pairs_random:
            alike = [old for old in scope.undrawn if operation(old.node, old.side) == operation(node, side)]
            for old in sorted(alike, key=lambda old: old.node.outputs != node.outputs):
                if same_operands(scope, old, self._opaque()):
                    scope.draw(old)
                    return old.results
        scope.object_to(node, side, "is random, and the first model has none like it on the same inputs")
        results = self._by_semantics(can_be_matched=False)
        if not side.new:
            scope.undrawn.append(self._opaque(results))
        return results

    def _opaque(self, results: Results = (), suggested: Suggested | None = None) -> OpaqueNode:
        body_inputs = suggested.body_inputs if suggested else None
        return OpaqueNode(self.node, self.side, self.names, self.operands, results, body_inputs)

    def _of_counterpart(self) -> Results | None:
        return results_of_counterpart(self.scope, self._opaque(), add_graph)

    def _unmatched(self, results: Results, gap: str, suggested: Suggested | None = None) -> Results:
        """An old node waits for a new one to match it. A new one has found no match."""
        scope, key = self.scope, counterpart_key(self.node, self.side)
        if self.side.new and key in scope.opaque and not scope.obstacles:
            # The old side has such a node too, so the cause is likelier to lie before it.
            scope.obstacles += filter(None, [scope.strategy.mismatch_behind(filter(None, self.operands))])
        scope.object_to(self.node, self.side, f"has no counterpart, and {gap}")
        if not self.side.new:
            opaque = self._opaque(results, suggested)
            scope.opaque[key] = [opaque, *scope.opaque.get(key, ())]
            if holds_random(self.node, self.side):
                scope.undrawn.append(opaque)
        return results

    def _unknown_tensors(self, outputs: Sequence[TensorFacts]) -> Results:
        inputs = [tensor for tensor in self.operands if tensor]
        return [
            SymbolicTensor(name, facts, inputs, self.node.op_type) for name, facts in zip(self.node.outputs, outputs)
        ]

    def _with_bodies(self) -> Results:
        scope, node, side, gap = self.scope, self.node, self.side, "the prover has no semantics for it"
        if branches_of(node):
            outputs = joined_branches(scope, node, side, self.names, self.operands, add_graph)
            # A branch that cannot run may have decided the condition.
            if (results := self._of_taken_branch()) is not None:
                return results
            if (test := self.operands[0]) and (scope.open_test is None or (side.new and not scope.obstacles)):
                scope.open_test = test.name
            if outputs is not None:
                return self._unmatched(self._unknown_tensors(outputs), gap)
        suggested = ask_shape_rule(scope, node, side, self.names)
        borrow_requirements(scope, node, suggested, NodeConditions(scope, node, side))
        return self._unmatched(self._unknown_tensors(borrow_facts(scope, node, suggested)), gap, suggested)

    def _by_semantics(self, can_be_matched: bool = True) -> Results:
        scope, node, side = self.scope, self.node, self.side
        if (arrays := by_reference(node, side.opset(node), self.operands)) is not None:
            return [scope.pool.add_array(name, array) for name, array in zip(node.outputs, arrays)]
        conditions = NodeConditions(scope, node, side)
        function = node.op_type, operation(node, side).attributes
        definition = define(node, side.opset(node), self.operands, conditions, function)
        results: Results | None = definition.results
        if results is not None and definition.gap is None:
            conditions.settle(self.operands, definition)
            return [scope.pool.folded(scope.space, tensor) for tensor in results]
        gap = definition.gap
        try:
            composed = body_of(node, side.opset(node), self.operands, conditions) if can_be_matched else None
        except Unsupported as error:
            composed, gap = None, str(error)
        if composed:
            conditions.prove(composed.node.needed)
            return self._of_composite(composed)
        suggested = None
        if results is None:
            suggested = ask_shape_rule(scope, node, side, self.names)
            borrow_requirements(scope, node, suggested, conditions)
        shapes = [tensor.facts for tensor in results] if results else suggested.outputs if suggested else []
        # A schema's body may not be what the kernel computes where its composite refuses.
        has_body = can_be_matched and (node.domain, node.op_type) not in COMPOSITES
        if has_body and (body := self._usable_schema_body(shapes)):
            conditions.prove()
            return _add_inlined(scope, body)
        if suggested:
            results = self._unknown_tensors(borrow_facts(scope, node, suggested))
        assert results is not None and gap
        return self._unmatched(results, gap) if can_be_matched else results

    def _of_composite(self, composed: Composition) -> Results:
        sizes = partial(self.scope.pool.add_sizes, self.scope.space)
        results = _add_inlined(self.scope, composite_body(composed, self.side, sizes))
        if not composed.rounds:
            return results
        return [rounded_anew(name, self.node.op_type, tensor) for name, tensor in zip(self.node.outputs, results)]

    def _usable_schema_body(self, shapes: Sequence[TensorFacts]) -> Inlined | None:
        """If all its nodes have semantics, are sure to run, and give the shapes that the node is thought to have."""
        body = schema_body(self.node, self.side, self.operands)
        if body is None:
            return None
        trial = self.scope.inner(Basis())
        trial.opaque = ChainMap()
        try:
            results = _add_inlined(trial, body._replace(side=replace(body.side, new=True, may_assume=False)))
        except (Contradiction, ModelError):
            return None
        for name, facts, result in zip(self.node.outputs, shapes, results):
            if name and shape_difference(self.scope.space, SymbolicTensor(name, facts), result):
                return None
        return None if trial.obstacles else body

    def _merged(self, name: str, tensor: SymbolicTensor) -> SymbolicTensor:
        """The earlier tensor that a fresh one is proved to equal, or else itself."""
        scope, name = self.scope, name if self.side.named else ""
        if tensor.element is None or scope.obstacles:
            return tensor
        for earlier, only_exact, order in scope.strategy.suspects(scope.space, name, tensor, self.side.new):
            view = earlier if order is None else rearranged(scope.store, earlier, order, tensor)
            if view and (earlier in scope.pool or earlier in tensor.inputs):
                problem = difference(scope, view, tensor, only_exact)
                scope.strategy.note_comparison(name, earlier, tensor, problem)
                if problem is None:
                    return view
        return tensor
