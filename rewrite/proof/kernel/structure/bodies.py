"""Subgraphs: what is known inside one, and what an If of unknown outcome gives."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from onnx import GraphProto

from infer.constraints import Constraint, Contradiction, Role
from infer.dims import Cond, Condition, Dim, eq, implies, negate, select, symbols_of
from infer.graph import SourceNode

from ...semantics import SymbolicTensor, TensorFacts
from ..scope import AddGraph, Names, ProofScope
from ..side import Operands, Side

BRANCHES = {True: "then_branch", False: "else_branch"}


def branches_of(node: SourceNode) -> dict[bool, GraphProto] | None:
    """None unless the node is a well-formed If."""
    if node.domain or node.op_type != "If":
        return None
    graphs = {attribute.name: attribute.g for attribute in node.attributes}
    found = {side: graphs[name] for side, name in BRANCHES.items() if name in graphs}
    fitting = [graph for graph in found.values() if not graph.input and len(graph.output) == len(node.outputs)]
    return found if len(fitting) == 2 and len(node.inputs) == 1 else None


def never_iterates(node: SourceNode, operands: Operands) -> bool:
    """Whether the node is a well-formed Loop of no iterations that stacks nothing, and so gives back its inputs."""
    if node.op_type != "Loop" or len(operands) != 2 + len(node.outputs) or not all(operands[2:]):
        return False
    counts = [(len(attribute.g.input), len(attribute.g.output)) for attribute in node.attributes]
    trips = operands[0].listed if operands[0] and not operands[1] else None
    return trips == (0,) and counts == [(len(operands), len(operands) - 1)]


def condition_of(operands: Operands) -> Cond | None:
    """That of an If, unless it depends on data."""
    listed = operands[0].listed if operands and operands[0] else None
    return listed[0] if listed and len(listed) == 1 and isinstance(listed[0], bool | Condition) else None


def body_scope(scope: ProofScope, node: SourceNode, operands: Operands, attribute: str) -> ProofScope:
    """For one subgraph of a node. Raises Contradiction for a branch that is never taken."""
    inner, test = scope.inner(), condition_of(operands) if branches_of(node) else None
    if test is not None:
        inner.store.add(Constraint(test if attribute == BRANCHES[True] else negate(test), str(node)))
    return inner


class _Branch(NamedTuple):
    scope: ProofScope
    outputs: Sequence[TensorFacts]
    required: Sequence[Cond]
    """What holds whenever it runs, of the sizes that exist outside it."""


def joined_branches(
    scope: ProofScope, node: SourceNode, side: Side, names: Names, operands: Operands, add_graph: AddGraph
) -> list[TensorFacts] | None:
    """The facts of an If's outputs; None if they are not plain tensors. What its branches require joins the store."""
    graphs, test = branches_of(node) or {}, condition_of(operands)
    old_side = replace(side.nested(), new=False, may_assume=False, named=False)
    branches = {}
    for taken, graph in graphs.items():
        existing = len(scope.store.symbols.origins)
        try:
            inner = body_scope(scope, node, operands, BRANCHES[taken])
            outputs = add_graph(inner, graph, old_side, ChainMap({}, names))
        except Contradiction:
            continue
        branches[taken] = _Branch(inner, [tensor.facts for tensor in outputs], _on_older_sizes(inner, existing))
    if not branches:
        raise Contradiction(str(node))
    if not side.new:
        for condition in _required(branches, test):
            scope.store.add(Constraint(condition, str(node)))
    if any(facts.container for branch in branches.values() for facts in branch.outputs):
        return None
    if len(branches) == 1:
        return list(next(iter(branches.values())).outputs)
    scope.has_gaps = True
    join = _Join(scope, branches[True].scope, branches[False].scope, test)
    return list(map(join.facts, branches[True].outputs, branches[False].outputs))


def _on_older_sizes(inner: ProofScope, existing: int) -> list[Cond]:
    precedence = inner.store.symbols.precedence
    conditions = [entry.condition for entry in inner.store.log if not entry.derived]
    return [c for c in conditions if all(precedence(name)[1] < existing for name in symbols_of(c))]


def _required(branches: Mapping[bool, _Branch], test: Cond | None) -> list[Cond]:
    """What holds whichever branch runs. A branch that is missing fails whenever it is taken."""
    if len(branches) == 1:
        return list(next(iter(branches.values())).required)
    conditions = []
    for taken, branch in branches.items():
        other = branches[not taken].scope.store
        for condition in branch.required:
            if other.decide(condition):
                conditions.append(condition)
            elif test is not None:
                conditions.append(implies(test if taken else negate(test), condition))
    return conditions


class _Join:
    def __init__(self, scope: ProofScope, then: ProofScope, otherwise: ProofScope, test: Cond | None) -> None:
        self._scope, self._then, self._otherwise, self._test = scope, then.store, otherwise.store, test
        self._made_up: dict[tuple[Dim, Dim], Dim] = {}

    def facts(self, first: TensorFacts, second: TensorFacts) -> TensorFacts:
        dtype = first.dtype if first.dtype == second.dtype else 0
        if first.dims is None or second.dims is None or len(first.dims) != len(second.dims):
            return TensorFacts(dtype)
        elements = None
        if first.elements is not None and second.elements is not None and first.dims == second.dims:
            elements = tuple(map(self._element, first.elements, second.elements))
        return TensorFacts(dtype, tuple(map(self._size, first.dims, second.dims)), elements)

    def _either(self, first: Dim, second: Dim) -> Dim | None:
        """One branch may know enough for the other's formula to serve for both."""
        if self._then.decide(eq(first, second)):
            return second
        if self._otherwise.decide(eq(first, second)):
            return first
        return None if self._test is None else select(self._test, first, second)

    def _size(self, first: Dim, second: Dim) -> Dim:
        size = self._either(first, second)
        if size is None and (first, second) not in self._made_up:
            self._made_up[first, second] = self._scope.store.symbols.fresh(Role.UNKNOWN)
        return self._made_up[first, second] if size is None else size

    def _element(self, first: Dim | Cond | None, second: Dim | Cond | None) -> Dim | Cond | None:
        if first is None or second is None:
            return None
        if isinstance(first, bool | Condition) or isinstance(second, bool | Condition):
            return first if first == second else None
        return self._either(first, second)


def body_inputs(graph: GraphProto, facts: Mapping[str, TensorFacts]) -> list[SymbolicTensor]:
    return [SymbolicTensor(formal.name, facts.get(formal.name, TensorFacts())) for formal in graph.input]
