"""Sets of sizes that are periodic between breakpoints: intervals and congruences in one exact form."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import lcm
from typing import NamedTuple

from .conditions import all_of, any_of, eq, ne
from .expr import MAX_SIZE, Cond, Dim

MAX_PERIOD = 4096


class Run(NamedTuple):
    """The `n` in `low..high` for which bit `n % period` of `mask` is set."""

    low: int
    high: int
    mask: int


@dataclass(frozen=True)
class SizeSet:
    """Runs are ordered and disjoint, and each starts and ends on a member."""

    period: int
    runs: tuple[Run, ...]

    @staticmethod
    def between(low: int, high: int) -> SizeSet:
        low, high = max(low, 0), min(high, MAX_SIZE)
        return SizeSet(1, (Run(low, high, 1),) if low <= high else ())

    @staticmethod
    def of(period: int, pieces: Iterable[Run]) -> SizeSet:
        """From ordered pieces without gaps between them; neighbours that one mask can describe are merged."""
        full = (1 << period) - 1
        merged: list[tuple[int, int, int, int]] = []
        for low, high, mask in reversed(list(pieces)):
            seen = _residues(low, high, period)
            mask &= seen
            if merged and not (merged[-1][2] ^ mask) & merged[-1][3] & seen:
                _, high, later_mask, later_seen = merged.pop()
                mask, seen = mask | later_mask, seen | later_seen
            merged.append((low, high, mask, seen))
        runs = []
        for low, high, mask, _ in reversed(merged):
            if mask:
                low, high = _next_member(low, mask, period), _previous_member(high, mask, period)
                runs.append(Run(low, high, mask if _residues(low, high, period) & ~mask else full))
        for shorter in range(1, period + 1):
            if period % shorter == 0:
                part = (1 << shorter) - 1
                if all(run.mask == (run.mask & part) * (full // part) for run in runs):
                    return SizeSet(shorter, tuple(Run(low, high, mask & part) for low, high, mask in runs))
        raise AssertionError("a period divides itself")

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __contains__(self, size: int) -> bool:
        return any(low <= size <= high and mask >> size % self.period & 1 for low, high, mask in self.runs)

    @property
    def low(self) -> int:
        return self.runs[0].low

    @property
    def high(self) -> int:
        return self.runs[-1].high

    def at_least(self, size: int) -> int | None:
        """The smallest member that is not below `size`."""
        runs = [run for run in self.runs if run.high >= size]
        return _next_member(max(size, runs[0].low), runs[0].mask, self.period) if runs else None

    def at_most(self, size: int) -> int | None:
        runs = [run for run in self.runs if run.low <= size]
        return _previous_member(min(size, runs[-1].high), runs[-1].mask, self.period) if runs else None

    def partition(self, other: SizeSet) -> tuple[SizeSet, SizeSet] | None:
        """The members that are in `other` and those that are not; None if the joint period is too long."""
        period = lcm(self.period, other.period)
        if period > MAX_PERIOD:
            return None
        cuts = sorted({cut for run in (*self.runs, *other.runs) for cut in (run.low, run.high + 1)})
        inside, outside = [], []
        for low, end in pairwise(cuts):
            mine, theirs = self._mask_at(low, period), other._mask_at(low, period)
            inside.append(Run(low, end - 1, mine & theirs))
            outside.append(Run(low, end - 1, mine & ~theirs))
        return SizeSet.of(period, inside), SizeSet.of(period, outside)

    def _mask_at(self, size: int, period: int) -> int:
        for low, high, mask in self.runs:
            if low <= size <= high:
                return mask * (((1 << period) - 1) // ((1 << self.period) - 1))
        return 0

    @cached_property
    def residues(self) -> tuple[int, ...]:
        """The remainders by `period` that members can have."""
        mask = 0
        for run in self.runs:
            mask |= run.mask & _residues(run.low, run.high, self.period)
        return tuple(r for r in range(self.period) if mask >> r & 1)

    def condition(self, size: Dim) -> Cond:
        """The condition that `size` is a member, as a person would write it."""
        cases = []
        for low, high, mask in self.runs:
            if low == high:
                cases.append(eq(size, low))
                continue
            # A bound that the remainders already imply goes unsaid.
            above = low == _next_member(0, mask, self.period) or size >= low
            below = high == _previous_member(MAX_SIZE, mask, self.period) or size <= high
            cases.append(all_of(above, below, _remainder_in(size, mask, self.period)))
        if self.period == 1 and len(self.runs) > 1:
            gaps = [(a.high + 1, b.low - 1) for a, b in pairwise(self.runs)]
            if all(first == last for first, last in gaps):
                hull = SizeSet.between(self.low, self.high).condition(size)
                return all_of(hull, *[ne(size, gap) for gap, _ in gaps])
        return any_of(*cases)


ALL_SIZES = SizeSet.between(0, MAX_SIZE)


def _residues(low: int, high: int, period: int) -> int:
    full = (1 << period) - 1
    if high - low + 1 >= period:
        return full
    bits = ((1 << high - low + 1) - 1) << low % period
    return (bits | bits >> period) & full


def _next_member(start: int, mask: int, period: int) -> int:
    ahead = (mask | mask << period) >> start % period
    return start + (ahead & -ahead).bit_length() - 1


def _previous_member(start: int, mask: int, period: int) -> int:
    width = period + start % period + 1
    return start - width + ((mask | mask << period) & (1 << width) - 1).bit_length()


def _remainder_in(size: Dim, mask: int, period: int) -> Cond:
    remainder, cases = size % period, []
    missing = [r for r in range(period) if not mask >> r & 1]
    if len(missing) == 1 and period > 2:
        return ne(remainder, missing[0])
    for before, after in zip([-1, *missing], [*missing, period]):
        low, high = before + 1, after - 1
        if low == high:
            cases.append(eq(remainder, low))
        elif low < high:
            cases.append(all_of(low == 0 or remainder >= low, high == period - 1 or remainder <= high))
    return any_of(*cases)
