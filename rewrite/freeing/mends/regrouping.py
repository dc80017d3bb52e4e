"""Where the freed factors of a tensor go when its elements are regrouped into other dims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from infer.dims import Dim, product
from infer.dims.forms import exact_quotient
from infer.solving import Tensor

from ..classes import Use
from ..factors import Factor, Factors, Layout, fixed, has_freed, merged, new_length, old_length
from ..facts import FreedFacts
from ..result import Blocked


class _Slot(NamedTuple):
    """A place for a factor in an axis of the result, with so many old elements of that axis outside it."""

    axis: int
    outer: Dim
    factor: Factor


class Regrouping:
    """`result` is the tensor of the original model, whose later uses settle what the order of the elements does not.

    `written` is what the node, left as it is, gives for each axis where its target is not a number.
    """

    def __init__(self, facts: FreedFacts, result: Tensor, written: Sequence[Dim | None] = ()) -> None:
        if result.known_rank is None:
            raise Blocked("gives a rank that is not known")
        self._facts, self._result, self._dims = facts, result, result.dims
        self._written = dict(enumerate(written))

    def layout(self, factors: Factors) -> Layout:
        """That of the result, given the factors of all elements."""
        slots: list[_Slot] = []
        for at, factor in enumerate(factors):
            if factor.is_freed:
                ahead = old_length(factors[:at])
                slots += [self._hidden(factor, ahead, slots)] if factor.old == 1 else self._shown(factor, ahead)
        return [self._axis(dim, [slot for slot in slots if slot.axis == axis]) for axis, dim in enumerate(self._dims)]

    def _axis(self, dim: Dim, slots: list[_Slot]) -> Factors:
        factors: list[Factor] = []
        for slot in sorted(slots, key=lambda slot: slot.outer != 1):
            factors += [fixed(self._quotient(slot.outer, old_length(factors))), slot.factor]
        return merged([*factors, fixed(self._quotient(dim, old_length(factors)))])

    def _quotient(self, dim: Dim, divisor: Dim) -> Dim:
        quotient = exact_quotient(dim, divisor)
        if quotient is None:
            raise Blocked(f"regroups a freed size into {self._facts.show(self._dims)}, where no factor matches it")
        return quotient

    def _slots(self, factor: Factor, ahead: Dim) -> Iterator[_Slot]:
        """Those that keep the order of the elements, with so many `ahead` of the factor."""
        for axis, dim in enumerate(self._dims):
            outer = exact_quotient(ahead, product(self._dims[:axis]))
            if outer is not None and exact_quotient(dim, outer * factor.old) is not None:
                yield _Slot(axis, outer, factor)

    def _hidden(self, factor: Factor, ahead: Dim, taken: list[_Slot]) -> _Slot:
        """A factor of 1 fits at the end of one axis, at the start of the next, and on each axis of 1 between them."""
        in_order = list(self._slots(factor, ahead))
        if not self._facts.is_batch(factor.new):
            # It has the same elements on both sides of it as the freed factors before it.
            later = [slot for slot in in_order if all(slot.axis >= earlier.axis for earlier in taken)]
            free = [slot for slot in later if Use.PINNED not in self._use(slot)]
            if not free:
                raise Blocked(f"needs {self._facts.show(factor.new)} == 1")
            return min(free, key=lambda slot: (any(own.axis == slot.axis for own in taken), self._rank(slot)))
        others = [_Slot(axis, 1, factor) for axis in range(len(self._dims))]
        written = [slot for slot in in_order if self._is_written(slot)]
        seen = [slot for slot in in_order if self._is_seen(slot)]
        leading = [slot for slot in others if Use.LEADING in self._use(slot)]
        # If a node mixes the axis of 1 that is there for the batch, another axis would only hide that.
        own = [slot for slot in in_order if self._dims[slot.axis] == 1]
        choices = [written, leading, seen, *([own] if own else [in_order, others])]
        for candidates in choices:
            if apart := [slot for slot in candidates if Use.MIXED not in self._use(slot)]:
                return min(apart, key=lambda slot: (any(own.axis == slot.axis for own in taken), self._rank(slot)))
        if not in_order:
            raise Blocked(f"leaves no axis for {self._facts.show(factor.new)}")
        return min(in_order, key=self._rank)

    def _use(self, slot: _Slot) -> Use:
        return self._facts.classes.use(self._result, slot.axis)

    def _is_written(self, slot: _Slot) -> bool:
        written = self._written.get(slot.axis)
        return written is not None and exact_quotient(written, slot.factor.new) is not None

    def _is_seen(self, slot: _Slot) -> bool:
        """Whether the target has the factor there, or a tensor does that the result will meet."""
        return self._is_written(slot) or slot.factor in (self._facts.known_factors(self._result, slot.axis) or ())

    def _rank(self, slot: _Slot) -> tuple[bool, ...]:
        """The best slot is where the factor has been seen; then one to itself; then the outside of an axis."""
        costs_nodes = bool(self._use(slot) & (Use.STRETCHED | Use.INDEXED))
        return not self._is_seen(slot), costs_nodes, self._dims[slot.axis] != 1, slot.outer != 1

    def _shown(self, factor: Factor, ahead: Dim) -> list[_Slot]:
        """A factor that is split over several axes grows along one of them."""
        if whole := next(self._slots(factor, ahead), None):
            return [whole]
        parts = list(self._parts(factor, ahead))
        if self._facts.is_batch(factor.new):
            raise Blocked(f"spreads {self._facts.show(factor.new)} over several axes")
        known = [self._known(part) for part in parts]
        if self._facts.store.simplify(new_length(part.factor for part in known)) == factor.new:
            return known
        growing = [part for part in parts if Use.PINNED not in self._use(part)]
        if len(growing) > 1:
            growing = [part for part in growing if self._written.get(part.axis) is not None] or growing
        if len(growing) != 1:
            shown = self._facts.show([part.factor.old for part in parts])
            raise Blocked(
                f"splits {self._facts.show(factor.new)} into {shown}, and no later node tells which part grows"
            )
        rest = self._quotient(factor.old, growing[0].factor.old)
        return [
            growing[0]._replace(factor=Factor(growing[0].factor.old, self._facts.store.simplify(factor.new // rest)))
        ]

    def _parts(self, factor: Factor, ahead: Dim) -> Iterator[_Slot]:
        """Its parts on the axes that it spans, as fixed factors."""
        rest = factor.old
        for axis, dim in enumerate(self._dims):
            outer = exact_quotient(ahead, product(self._dims[:axis]))
            room = None if outer is None else exact_quotient(dim, outer)
            if outer is None or room is None or 1 in (room, rest):
                continue
            part = rest if exact_quotient(room, rest) is not None else room
            ahead, rest = ahead * part, self._quotient(rest, part)
            yield _Slot(axis, outer, fixed(part))
        self._quotient(1, rest)

    def _known(self, part: _Slot) -> _Slot:
        known = self._facts.known_factors(self._result, part.axis) or ()
        fits = has_freed(known) and len(known) == 1 and known[0].old == part.factor.old
        return part._replace(factor=known[0]) if fits else part
