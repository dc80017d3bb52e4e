"""The tensors of both sides in one pool, where what is proved equal is one value.

Nodes are added in order, the old side first. A node like an earlier one on the same values costs a look-up. Any other
is compared with the earlier tensors that it is suspected to equal, so each difference is proved where it ends, and
what follows it matches again.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from onnx import FunctionProto, GraphProto, NodeProto, TensorProto, helper

from infer import ModelError
from infer.constraints import Constraint, Contradiction
from infer.dims import Cond, Condition, negate
from infer.graph import MAX_NESTING, SourceNode, evaluation_order, find_schema
from infer.ops.control.functions import schema_body
from infer.solver import Pending
from infer.solving import Engine, State, stored_state

from ..algebra.casts import PRECISION
from ..algebra.numeric import Array
from ..algebra.space import Space
from ..algebra.terms import Beyond
from ..semantics import Risk
from ..semantics.values import Value
from ..verdict import Grade
from . import sequences, steps, stored
from .equality import Findings, Lead, difference, difference_in_shape, region
from .steps import Inferred, Side
from .twins import MAX_CANDIDATES, Made, Names, find_twin, was_taken

MAX_MISSES = 24
"""After so many suspicions that came to nothing, the rest are not followed."""

_STEPPING = frozenset({"Floor", "Ceil", "Round", "Mod", "Equal"})

Labels: TypeAlias = Callable[[bool, str], Iterable[Hashable]]
"""Given the side and the name of a tensor, marks that it shares with those that it may equal."""


def no_labels(new: bool, name: str) -> Iterable[Hashable]:
    return ()


def by_name(new: bool, name: str) -> Iterable[Hashable]:
    return (name,)


class Doubt(NamedTuple):
    reason: str
    region: tuple[str, ...] = ()


@dataclass
class Pool:
    engine: Engine
    labels: Labels = no_labels
    findings: Findings = field(default_factory=Findings)
    doubts: list[Doubt] = field(default_factory=list)
    """Why the new side may fail where the old one runs."""
    assumptions: list[Constraint] = field(default_factory=list)
    misses: dict[Value, Doubt] = field(default_factory=dict)
    """New tensors that were suspected to equal old ones, in vain."""
    absent: set[str] = field(default_factory=set)
    known: MutableMapping[Hashable, Sequence[Value]] = field(default_factory=dict)
    """By what makes them: a node on its operands, a constant's content, a label."""
    opaque: MutableMapping[Hashable, Sequence[Made]] = field(default_factory=dict)
    risks: list[Risk] = field(default_factory=list)
    first_new: int | None = None
    _space: Space | None = None

    @property
    def space(self) -> Space:
        if self._space is None or self._space.store.view is not self.engine.store.view:
            self._space = Space(self.engine.store.fork())
        return self._space

    def branch(self) -> Pool:
        """For a subgraph: what is learned inside stays there."""
        known, opaque = ChainMap({}, self.known), ChainMap({}, self.opaque)
        return Pool(self.engine.fork(), by_name, self.findings, [], self.assumptions, {}, self.absent, known, opaque,
                    list(self.risks))  # fmt: skip

    def add_stored(self, name: str, tensor: TensorProto, side: Side) -> Value:
        key, value = stored.read(name, tensor, side.context.folder)
        if isinstance(key, tuple) and key[0] == "absent":
            self.absent.add(name)
        return self._interned(key, value)

    def add_array(self, name: str, array: Array) -> Value:
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        return self._interned(stored.digest(array), stored.constant(name, array, dtype))

    def _interned(self, key: Hashable, value: Value) -> Value:
        [found] = self.known.setdefault(key, [value])
        if (found.magnitude is None) != (value.magnitude is None):
            self.findings.weaken(Grade.ROUNDED, value.dtype)
        return found

    def add_graph(self, graph: GraphProto, side: Side, names: Names) -> list[Value]:
        """`names` holds the graph's inputs and what it may capture, and is given the rest."""
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            if tensor.name not in inputs or tensor.name not in names:
                names[tensor.name] = self.add_stored(tensor.name, tensor, side)
        for sparse in graph.sparse_initializer:
            key = object() if sparse.values.external_data else sparse.SerializeToString()
            names[sparse.values.name] = self._interned(key, Value(sparse.values.name, stored_state(sparse, None)))
        return self.add_nodes(graph.node, [value.name for value in graph.output], side, names)

    def add_nodes(self, protos: Iterable[NodeProto], outputs: Sequence[str], side: Side, names: Names) -> list[Value]:
        if side.depth > MAX_NESTING:
            raise ModelError(f"subgraphs and function calls are nested more than {MAX_NESTING} deep")
        if side.new and self.first_new is None:
            self.first_new = Value("", State()).serial
        for node in evaluation_order([SourceNode(proto, side.bindings) for proto in protos], outputs, names):
            names.update({name: value for name, value in zip(node.outputs, self._results(node, side, names)) if name})
            for name in filter(None, node.outputs):
                self._remember(name, names[name], side)
            if side.new and not self.findings.blurred.isdisjoint(names[name] for name in node.inputs if name):
                self._blur(node, side, [names[name] for name in node.outputs if name])
        return [names[name] for name in outputs]

    def _blur(self, node: SourceNode, side: Side, results: Sequence[Value]) -> None:
        """A rounding error may pass through a node, but not be turned into a whole step."""
        varying = [value for value in results if value.listed is None]
        if varying and (node.op_type in _STEPPING or (node.op_type == "Cast" and varying[0].dtype not in PRECISION)):
            self._doubt(side, node, "may turn the rounding of a folded constant into a whole step")
        self.findings.blurred.update(value for value in varying if value.dtype in PRECISION)

    def _results(self, node: SourceNode, side: Side, names: Names) -> Sequence[Value]:
        operands = [names[name] if name else None for name in node.inputs]
        while operands and operands[-1] is None:
            operands.pop()
        if (results := self._without_inference(node, side, names, operands)) is not None:
            return results
        if steps.is_random(node, side, operands):
            self._doubt(side, node, "is random, and so equal to no other")
            return self._values(node, steps.inferred(self.engine, node, side, names), operands)
        if steps.has_bodies(node):
            return find_twin(self, Made(node, side, names, operands)) or self._added(node, side, names, operands)
        key = steps.identity(node, side, operands)
        if key not in self.known:
            results = find_twin(self, Made(node, side, names, operands)) or self._added(node, side, names, operands)
            self.known[key] = [self._merged(name, value, side) for name, value in zip(node.outputs, results)]
        return self.known[key]

    def _without_inference(
        self, node: SourceNode, side: Side, names: Names, operands: Sequence[Value | None]
    ) -> Sequence[Value] | None:
        first = operands[0] if operands else None
        function = side.functions.get((node.domain, node.op_type, node.proto.overload))
        if function and find_schema(node.domain, node.op_type, side.opsets.get(node.domain, 1)) is None:
            return self._call(function, node, side, operands)
        if node.domain:
            return None
        if plan := sequences.restated(node, operands):
            return self._restated(plan, node, side, names)
        if node.op_type == "Identity" and first:
            return [first]
        if node.op_type == "Constant" and len(node.attributes) == 1 and (tensor := stored.literal(node.attributes[0])):
            return [self.add_stored(node.outputs[0], tensor, side)]
        if node.op_type == "If" and first and first.listed and (taken := self._decided(first.listed[0])) is not None:
            wanted = "then_branch" if taken else "else_branch"
            for attribute in node.attributes:
                if attribute.name == wanted and len(attribute.g.output) == len(node.outputs):
                    return self.add_graph(attribute.g, replace(side, depth=side.depth + 1), ChainMap({}, names))
        return None

    def _restated(self, plan: sequences.Restated, node: SourceNode, side: Side, names: Names) -> list[Value]:
        results = self._inlined(plan.nodes, plan.outputs, replace(side, opsets={"": sequences.OPSET}), plan.names)
        if not plan.is_sequence:
            return results
        state = steps.inferred(self.engine, node, side, names).states[0]
        return [self._interned(("sequence", *results), Value(node.name, state, members=results))]

    def _decided(self, test: object) -> bool | None:
        if not isinstance(test, Condition):
            return bool(test)
        store = self.engine.store
        return True if store.implies(test) else False if store.implies(negate(test)) else None

    def _call(
        self, function: FunctionProto, node: SourceNode, side: Side, operands: Sequence[Value | None]
    ) -> list[Value]:
        names = {name: value for name, value in zip(function.input, operands) if value}
        protos = [NodeProto.FromString(proto.SerializeToString()) for proto in function.node]
        for proto in protos:
            proto.input[:] = ["" if name in function.input and name not in names else name for name in proto.input]
        return self._inlined(protos, function.output, side.inside(function, node), names)

    def _inlined(self, protos: Iterable[NodeProto], outputs: Sequence[str], side: Side, names: Names) -> list[Value]:
        """The names in here mean nothing outside."""
        labels, self.labels = self.labels, no_labels
        try:
            return self.add_nodes(protos, outputs, side, names)
        finally:
            self.labels = labels

    def _added(self, node: SourceNode, side: Side, names: Names, operands: Sequence[Value | None]) -> list[Value]:
        found = steps.inferred(self.engine, node, side, names)
        self.assumptions += found.assumptions
        for entry in found.assumptions if side.new else ():
            found.before.add(entry)
        values = self._values(node, found, operands)
        try:
            definition = steps.defined(found, side, operands, self.space)
        except Beyond as error:
            if (arrays := stored.by_reference(node, side.opsets, operands)) is not None:
                return [self.add_array(name, array) for name, array in zip(node.outputs, arrays)]
            if (expanded := self._expanded(found, side, operands)) is not None:
                self._check(found, side, found.requirements)
                return expanded
            self._doubt(side, node, f"has no counterpart, and {error}")
            operation = steps.operation(node, side)
            self.opaque[operation] = [
                Made(node, side, names, operands, values, found.site.bodies),
                *self.opaque.get(operation, ()),
            ]
            return values
        # But for its risks, whether a node runs does not depend on its data.
        run = ("run", steps.operation(node, side), *[value and (*value.state[:2], value.listed) for value in operands])
        tables = [value for value in operands if value and value.array is not None and value.dtype not in PRECISION]
        if not side.new:
            self.known[(*run, *tables)] = ()
        elif (*run, *tables) not in self.known:
            self._check(found, side, [*found.requirements, *definition.conditions])
        for risk in definition.risks:
            if not side.new:
                self.risks.append(risk)
            elif not was_taken(self, risk):
                self._doubt(side, node, "may fail on data that the first model accepts")
        for value, (element, exact) in zip(values, definition.elements):
            value.element, value.exact_element = element, exact
        return [self.folded(value) for value in values]

    @staticmethod
    def _values(node: SourceNode, found: Inferred, operands: Sequence[Value | None]) -> list[Value]:
        inputs = [value for value in operands if value]
        return [Value(name, state, inputs, op_type=node.op_type) for name, state in zip(node.outputs, found.states)]

    def _check(self, found: Inferred, side: Side, conditions: Iterable[Cond]) -> None:
        for condition in conditions if side.new else ():
            if not found.before.implies(condition):
                self.findings.leads.append(Lead((negate(condition),)))
                self._doubt(side, found.site.node, "may fail at sizes that the first model accepts")
                return

    def _doubt(self, side: Side, node: SourceNode, problem: str) -> None:
        if side.new:
            self.doubts.append(Doubt(f"{node} {problem}", tuple(filter(None, node.outputs))))

    def folded(self, value: Value) -> Value:
        if value.listed is not None:
            if (array := stored.from_elements(value.state)) is not None:
                return self.add_array(value.name, array)
            return self._interned(value.state[:3], Value(value.name, value.state))
        constant = value.element and all(source.array is not None for source in value.inputs)
        if constant and (result := stored.computed(self.space, value)) and result.array is not None:
            return self._interned(stored.digest(result.array), result)
        return value

    def _expanded(self, found: Inferred, side: Side, operands: Sequence[Value | None]) -> list[Value] | None:
        """By the body that the schema gives, if all its nodes have semantics and run wherever the node does."""
        site = found.site
        schema: Any = find_schema(site.node.domain, site.op_type, site.opset)
        if not (schema and found.settled and (schema.has_function or schema.has_context_dependent_function)):
            return None
        try:
            body, trial = schema_body(schema, site), self.branch()
            trial.findings, trial.assumptions, trial.opaque = Findings(), [], {}
            strict = replace(side, new=True, context=replace(side.context, exact=True))
            results = trial._call(body, site.node, strict, operands)
        except (Pending, Contradiction, ModelError, RuntimeError, ValueError):
            return None
        pairs = [
            (Value("", state), value) for name, state, value in zip(site.node.outputs, found.states, results) if name
        ]
        if trial.doubts or any(difference_in_shape(self.space, *pair, trial.findings) for pair in pairs):
            return None
        return self._call(body, site.node, side, operands)

    def _merged(self, name: str, value: Value, side: Side) -> Value:
        """The earlier tensor that a fresh one is proved to equal, or else itself."""
        if value.element is None or self.discouraged:
            return value
        suspects = self.suspects(name, side)
        if value in suspects:
            return value
        alike = [
            other for other in dict.fromkeys(suspects) if not difference_in_shape(self.space, other, value, Findings())
        ]
        for other in alike[:MAX_CANDIDATES]:
            crosses = self.first_new is not None and other.serial < self.first_new and side.new
            problem = difference(self.space, other, value, self.findings, only_exact=not crosses)
            if problem is None:
                self.misses.pop(value, None)
                return other
            if crosses:
                self.misses.setdefault(value, self.undecided(name, other, value, problem))
        return value

    def undecided(self, name: str, old: Value, new: Value, problem: str) -> Doubt:
        own = [value for value in region(old, new) if value.serial > (self.first_new or 0) and value is not new]
        return Doubt(f"'{name}': {problem}", (*[value.name for value in sorted(own, key=lambda v: v.serial)], name))

    @property
    def discouraged(self) -> bool:
        return bool(self.doubts) or len(self.misses) >= MAX_MISSES

    def suspects(self, name: str, side: Side) -> list[Value]:
        """The earlier tensors that one of this name may equal."""
        return [value for mark in self.labels(side.new, name) for value in self.known.get(("label", mark), ())]

    def _remember(self, name: str, value: Value, side: Side) -> None:
        for mark in self.labels(side.new, name):
            if value not in (earlier := self.known.get(("label", mark), ())):
                self.known["label", mark] = [*earlier, value]
