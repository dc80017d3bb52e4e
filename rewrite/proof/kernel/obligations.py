"""Showing that the new side runs wherever the old one does.

What a node of the old side requires becomes known. What a node of the new side requires must be known already.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import ValueInfoProto

from infer.constraints import Assumed, Constraint, Role, Store
from infer.dims import Cond, Dim, all_of, any_of, eq, negate
from infer.graph import SourceNode

from ...rounding import amplifies_rounding
from ..algebra.casts import PRECISION
from ..algebra.space import Space
from ..semantics import Definition, SymbolicTensor
from .basis import AMPLIFIES, Obstacle
from .risks import is_covered
from .scope import ProofScope
from .side import Operands, Side, operation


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
        # What else the old side needs assumed is among the premises.
        may_assume = self._side.may_assume and (self._side.new or assumable is Assumed.FLOAT)
        if not (assumable and may_assume and scope.strategy.may_assume(scope.store, remaining, assumable)):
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
            scope.risks += [risk for risk in definition.risks if risk.is_certain]
            return
        if run not in scope.known_to_run:
            self.prove(definition.needed)
        if not all(is_covered(scope, risk) for risk in definition.risks):
            scope.object_to(self._node, side, "may fail on data that the first model accepts")


def check_declared_output(scope: ProofScope, side: Side, declared: ValueInfoProto, tensor: SymbolicTensor) -> None:
    """ONNX Runtime holds the output of a subgraph to the fixed sizes that it declares."""
    shape, dims = declared.type.tensor_type.shape.dim, tensor.facts.dims
    fixed = tuple((axis, dim.dim_value) for axis, dim in enumerate(shape) if dim.HasField("dim_value"))
    declaration = "declares", fixed, tensor if dims is None else tuple(map(scope.space.dim, dims))
    if not side.new:
        scope.known_to_run.add(declaration)
    elif fixed and declaration not in scope.known_to_run:
        fits = dims is not None and len(dims) == len(shape) and all_of(*[eq(dims[axis], size) for axis, size in fixed])
        if not scope.store.implies(fits):
            scope.strategy.note_hint([negate(fits)])
            problem = f"a subgraph declares sizes for '{declared.name}' that it may not have"
            scope.obstacles.append(Obstacle(problem, (declared.name,)))


def follow_rounding(
    scope: ProofScope, node: SourceNode, side: Side, operands: Operands, results: Sequence[SymbolicTensor]
) -> None:
    """A difference in the last bits may pass through a new node, but not be turned into a whole step."""
    if not side.new or scope.basis.rounded.isdisjoint(operands):
        return
    rounded = [at for at, operand in enumerate(operands) if operand and operand in scope.basis.rounded]

    def largest(at: int) -> float:
        return [*filter(None, operands)][at].largest

    # The nodes of a function have been followed one by one.
    is_call = (node.domain, node.op_type, node.proto.overload) in side.functions
    for tensor in results:
        if tensor.listed is not None or is_call:
            continue
        for position in rounded:
            if amplifies_rounding(node.domain, node.op_type, position, tensor.dtype, largest):
                scope.object_to(node, side, AMPLIFIES)
                break
        if tensor.may_be_float:
            scope.basis.rounded.add(tensor)
