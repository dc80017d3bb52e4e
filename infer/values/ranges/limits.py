"""Ranges backwards: from a table that is looked up to the inputs whose values it limits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from infer.constraints.store import Store
from infer.dims import Dim
from infer.dims.forms import magnitude
from infer.facts.types import BOOL, INTEGER_RANGES, type_bits
from infer.kit.shapes import nonempty
from infer.solver import Site, Tensor
from infer.solving import Solution

from .arithmetic import paired
from .lattice import FLOATS, ValueRange, at_most, follows, greatest, least, meet, type_range
from .lookups import Lookup, lookups
from .movement import KEEPING, PICKING
from .tracing import Ranges, results_inside, scopes_in

_KEEPING, _PICKING = frozenset(KEEPING.split()), frozenset(PICKING.split())


@dataclass(frozen=True)
class ValueLimit:
    """The values of an input that a table has entries for, and the node that looks them up."""

    tensor: str
    low: Dim
    high: Dim
    node: str
    op_type: str
    lowest: Dim
    """The values from here up to `low` run too, as indices that count from the end."""
    strict: bool
    """Any element outside `lowest..high` fails a run. If not, that takes an element that reaches the node as it is."""

    @property
    def remark(self) -> str:
        """How the limit differs from one that no element may pass, in words."""
        from_end = f"down to {self.lowest} counts from the end" if self.lowest != self.low else ""
        return "; ".join(filter(None, ["" if self.strict else "for the values that reach it", from_end]))

    def __str__(self) -> str:
        return f"{self.low} <= {self.tensor} <= {self.high}"


def value_limits(solution: Solution) -> list[ValueLimit]:
    """Over the solver's symbols, in the order of the inputs, and without those that another implies."""
    ranges, store = Ranges(solution), solution.store
    found: dict[str, list[ValueLimit]] = {tensor.name: [] for tensor in solution.inputs}
    for scope, _ in scopes_in(solution.scope):
        for lookup in (lookup for node in scope.sites for lookup in lookups(node)):
            for limit in _limits_by(solution, lookup, ranges):
                others = found[limit.tensor]
                if not any(_implies(store, other, limit) for other in others):
                    others[:] = [*[other for other in others if not _implies(store, limit, other)], limit]
    return [limit for limits in found.values() for limit in limits]


def limited_ranges(solution: Solution, limits: list[ValueLimit]) -> Ranges:
    """The ranges in the runs that succeed, whose inputs keep the strict limits."""
    given: dict[Tensor, ValueRange] = {}
    for limit in limits:
        if limit.strict:
            tensor, own = solution.scope[limit.tensor], ValueRange(limit.lowest, limit.high)
            given[tensor] = meet(solution.store, given.get(tensor, own), own)
    return Ranges(solution, given)


def _implies(store: Store, first: ValueLimit, second: ValueLimit) -> bool:
    pairs = (second.low, first.low), (second.lowest, first.lowest), (first.high, second.high)
    return first.strict >= second.strict and all(at_most(store, *pair) for pair in pairs)


def _limits_by(solution: Solution, lookup: Lookup, ranges: Ranges) -> Iterator[ValueLimit]:
    node, store = lookup.node, solution.store
    is_sure = node.engine is solution.engine
    start = ValueLimit("", 0, lookup.length - 1, node.name, node.op_type, lookup.lowest, is_sure)
    waiting, seen = [(lookup.indices, start)], set[Tensor]()
    while waiting:
        tensor, limit = waiting.pop()
        if tensor in seen or (tensor.elements and None not in tensor.elements):
            continue
        seen.add(tensor)
        if not tensor.is_input:
            for source, own in _step_back(solution, tensor, limit, ranges):
                waiting.append((source, replace(own, strict=own.strict and _reaches(source, tensor))))
        elif all(map(store.symbols.of_inputs, (limit.low, limit.high, limit.lowest))):
            is_read = tensor.known_rank is not None and follows(store, nonempty(tensor.dims), lookup.checked)
            yield from _within_type(store, tensor, replace(limit, tensor=tensor.name, strict=limit.strict and is_read))


def _reaches(source: Tensor, result: Tensor) -> bool:
    """Broadcasting to an empty tensor drops every element."""
    if result.producer is None or result.producer.op_type not in ("Add", "Sub", "Expand", "Tile"):
        return True
    has_ranks = source.known_rank is not None and result.known_rank is not None
    return has_ranks and follows(result.engine.store, nonempty(source.dims), nonempty(result.dims))


def _within_type(store: Store, tensor: Tensor, limit: ValueLimit) -> Iterator[ValueLimit]:
    """A limit that every value of the type keeps is none."""
    whole = type_range(tensor.dtype)
    if not (at_most(store, limit.lowest, whole.low) and at_most(store, whole.high, limit.high)):
        low, lowest = (greatest(store, [bound, whole.low]) for bound in (limit.low, limit.lowest))
        yield replace(limit, low=low, lowest=lowest, high=least(store, [limit.high, whole.high]))


def _step_back(
    solution: Solution, tensor: Tensor, limit: ValueLimit, ranges: Ranges
) -> list[tuple[Tensor, ValueLimit]]:
    """The tensors that one is made from, each with the limit that it inherits."""
    node, partly = tensor.producer, replace(limit, strict=False)
    if node is None:
        outer = ranges.outer(tensor)
        return [] if outer is None else [(outer, partly)]
    if node.bodies:
        inner = results_inside(solution, node, node.results.index(tensor))
        return [(own, limit if own.engine is node.engine else partly) for own in inner]
    if node.node.domain or not node.operator.known:
        return []
    if node.op_type == "Concat":
        return [(operand, limit) for operand in node.inputs]
    if node.op_type in _KEEPING:
        return [(node.input(0), limit)]
    if node.op_type in _PICKING:
        return [(node.input(0), partly)]
    if node.op_type in ("Cast", "CastLike"):
        source, target = node.input(0).dtype, tensor.dtype
        # A cast that loses nothing keeps a limit strict. Any other takes further values to those that are allowed.
        if _holds_all(target, source):
            return [(node.input(0), limit)]
        return [(node.input(0), partly)] if target != BOOL and (type_bits(target) or 0) >= 32 else []
    return _before_shift(node, limit, ranges) if node.op_type in ("Add", "Sub") else []


def _holds_all(target: int, source: int) -> bool:
    if target not in INTEGER_RANGES or source in FLOATS:
        return False
    outer, inner = type_range(target), type_range(source)
    return bool(outer.low <= inner.low and inner.high <= outer.high)


def _before_shift(node: Site, limit: ValueLimit, ranges: Ranges) -> list[tuple[Tensor, ValueLimit]]:
    """Where each element is added to every offset of a range, it must fit with the least and with the greatest."""
    if node.output.dtype not in INTEGER_RANGES or (type_bits(node.output.dtype) or 0) < 32:
        return []
    given = paired(node.operands, list(map(ranges.of, node.operands)))
    shifts = {0: given[1], 1: given[0]} if node.op_type == "Add" else {0: given[1].negated}
    for moved, offsets in shifts.items():
        if offsets.low_attained and offsets.high_attained:
            low, lowest, high = limit.low - offsets.low, limit.lowest - offsets.low, limit.high - offsets.high
            # A sum that wraps around may be a valid index too.
            whole = type_range(node.output.dtype)
            strict = limit.strict and whole.low < 0 and max(magnitude(lowest), magnitude(high)) <= whole.high
            return [(node.input(moved), replace(limit, low=low, lowest=lowest, high=high, strict=strict))]
    return []
