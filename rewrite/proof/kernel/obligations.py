"""Showing that the new side runs wherever the old one does.

What a node of the old side requires becomes known. What a node of the new side requires must be known already.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from infer.constraints import Assumed, Constraint, Role, Store
from infer.dims import Cond, Dim, any_of, eq, negate
from infer.graph import SourceNode

from ...rounding import Source, amplifies_rounding, largest_magnitude
from ..algebra.casts import PRECISION, lossless
from ..algebra.space import Space
from ..semantics import Definition, Risk, SymbolicTensor
from .equality import difference
from .scope import ProofScope
from .side import Operands, Side, operation

MAX_COMPARED_RISKS = 4

_REARRANGING = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"})
_SELECTING = frozenset({"Gather", "GatherElements", "Slice", "Split", "Expand", "Tile"})


class NodeConditions:
    """Takes the conditions of one node."""

    def __init__(self, scope: ProofScope, node: SourceNode, side: Side) -> None:
        self._scope, self._node, self._side = scope, node, side
        self._to_prove: list[tuple[Store, Cond]] = []
        """Each requirement of a new node, with what was known before it."""

    @property
    def space(self) -> Space:
        return self._scope.space

    def require(self, condition: Cond) -> None:
        store = self._scope.store
        if store.decide(condition) is not True:
            if self._side.new:
                self._to_prove.append((store.fork(), condition))
            store.add(Constraint(condition, str(self._node)))

    def require_unless_empty(self, condition: Cond, filled: Cond) -> None:
        store = self._scope.store
        if not self._side.new and store.decide(condition) is not True:
            assumption = store.view.condition(any_of(condition, filled))
            if assumption is False:
                return
            if assumption is not True:
                self._scope.basis.assumptions.append(Constraint(assumption, str(self._node), Assumed.EMPTY))
        self.require(condition)

    def holds(self, condition: Cond, assumable: Assumed | None) -> bool:
        scope = self._scope
        remaining = scope.store.view.condition(condition)
        if isinstance(remaining, bool) or scope.store.implies(remaining):
            return remaining is not False
        if not (assumable and self._side.may_assume and scope.strategy.may_assume(scope.store, remaining, assumable)):
            return False
        assumption = Constraint(remaining, str(self._node), assumable)
        scope.basis.assumptions.append(assumption)
        scope.store.add(assumption)
        return True

    def note_open_case(self, condition: Cond) -> None:
        if self._scope.open_case is None:
            self._scope.open_case = condition

    def unknown_size(self, at_most: Dim | None = None) -> Dim:
        store = self._scope.store
        size = store.symbols.fresh(Role.UNKNOWN)
        self._scope.has_gaps = True
        if at_most is not None:
            store.add(Constraint(size <= at_most, str(self._node)))
        return size

    def prove(self, needed: Sequence[Cond] = ()) -> None:
        """Objects to a new node unless what it has required, and what it has `needed` besides, was known."""
        if not self._side.new:
            return
        for store, condition in (*self._to_prove, *[(self._scope.store, condition) for condition in needed]):
            if not store.implies(condition):
                self._scope.strategy.note_hint([negate(condition)])
                self._scope.object_to(self._node, self._side, "may fail at sizes that the first model accepts")
                return

    def settle(self, operands: Operands, definition: Definition) -> None:
        """For a node with semantics, whose running depends on its data only through its risks."""
        scope, side = self._scope, self._side
        shapes = [tensor and (tensor.dtype, tensor.dims, tensor.listed) for tensor in operands]
        tables = [x for x in operands if x and x.array is not None and x.dtype not in PRECISION]
        run = (operation(self._node, side), *shapes, *tables)
        if not side.new:
            scope.known_to_run.add(run)
            scope.risks += definition.risks
            return
        if run not in scope.known_to_run:
            self.prove(definition.needed)
        if not all(_old_side_takes(scope, risk) for risk in definition.risks):
            scope.object_to(self._node, side, "may fail on data that the first model accepts")


def _old_side_takes(scope: ProofScope, risk: Risk) -> bool:
    """Whether the old side fails on all the data that this risk fails on."""
    alike = [old for old in scope.risks if old.kind == risk.kind and scope.store.implies(eq(old.size, risk.size))]
    sources = set(_sources(risk.tensor, _REARRANGING | _SELECTING))
    if any(not sources.isdisjoint(_sources(old.tensor, _REARRANGING)) for old in alike):
        return True
    return any(difference(scope, old.tensor, risk.tensor) is None for old in alike[:MAX_COMPARED_RISKS])


def _sources(tensor: SymbolicTensor, op_types: frozenset[str]) -> Iterator[SymbolicTensor]:
    """A tensor, and those that it takes its elements from by these operators or by widening casts."""
    yield tensor
    while tensor.element:
        widens = tensor.op_type == "Cast" and lossless(tensor.inputs[0].dtype, tensor.dtype)
        if tensor.op_type not in op_types and not widens:
            return
        tensor = tensor.inputs[0]
        yield tensor


def follow_rounding(
    scope: ProofScope, node: SourceNode, side: Side, operands: Operands, results: Sequence[SymbolicTensor]
) -> None:
    """The rounding of a folded constant may pass through a new node, but not be turned into a whole step."""
    if not side.new or scope.basis.rounded.isdisjoint(operands):
        return
    rounded = [at for at, operand in enumerate(operands) if operand and operand in scope.basis.rounded]

    def largest(at: int) -> float:
        return largest_magnitude([*filter(None, operands)][at], _source)

    # The nodes of a function have been followed one by one.
    is_call = (node.domain, node.op_type, node.proto.overload) in side.functions
    for tensor in results:
        if tensor.listed is not None or is_call:
            continue
        for position in rounded:
            if amplifies_rounding(node.domain, node.op_type, position, tensor.dtype, largest):
                scope.object_to(node, side, "may turn the rounding of a folded constant into a whole step")
                break
        if tensor.dtype in PRECISION:
            scope.basis.rounded.add(tensor)


def _source(tensor: SymbolicTensor) -> Source[SymbolicTensor]:
    if tensor.array is not None:
        return tensor.array
    return (tensor.op_type, tensor.inputs) if tensor.element else None
