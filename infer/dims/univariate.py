"""The exact solutions of a condition on one symbol, when it is linear but for floors and choices.

Each piece of such a dim stays within a fixed distance of a line. Away from the windows where one of those bands
crosses zero, every comparison repeats with the floors' common period, so a few evaluations decide all sizes.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations, pairwise
from math import gcd, lcm
from typing import TypeAlias

from .conditions import Comparison, Junction
from .expr import CACHE, MAX_SIZE, Atom, Condition, Dim
from .sets import MAX_PERIOD, Run, SizeSet

MAX_BANDS = 64
MAX_EVALUATIONS = 20_000


class _OutOfReach(Exception):
    pass


_Band: TypeAlias = tuple[int, int, int, int]
"""`(slope, low, high, scale)`: `scale` times the value lies within `slope * x + low .. slope * x + high`."""


class _Scan:
    def __init__(self) -> None:
        self.period = 1
        self.cuts = {0, MAX_SIZE + 1}
        self._atoms: dict[Atom, set[_Band]] = {}

    def condition(self, condition: Condition) -> None:
        if isinstance(condition, Junction):
            for part in condition.parts:
                self.condition(part)
        elif isinstance(condition, Comparison):
            self.crossings(condition.expr)

    def crossings(self, dim: Dim) -> None:
        for slope, low, high, _ in self.bands(dim):
            if slope:
                if slope < 0:
                    slope, low, high = -slope, -high, -low
                first, last = max(-(high // slope), 0), min(-low // slope + 1, MAX_SIZE)
                if last - first + len(self.cuts) > MAX_EVALUATIONS:
                    raise _OutOfReach
                self.cuts.update(range(first, last + 1))

    def bands(self, dim: Dim) -> set[_Band]:
        if isinstance(dim, int):
            return {(0, dim, dim, 1)}
        bands = self.bands(dim.const)
        for (atom, *others), c in dim.terms:
            if others or len(bands) > MAX_BANDS:
                raise _OutOfReach
            if atom not in self._atoms:
                self._atoms[atom] = self.atom(atom)
            bands = {_plus(band, c, added) for added in self._atoms[atom] for band in bands}
        return bands

    def atom(self, atom: Atom) -> set[_Band]:
        if atom.name:
            return {(1, 0, 0, 1)}
        if atom.kind == "floor":
            numerator, d = atom.args
            if not isinstance(d, int):
                raise _OutOfReach
            bands = {(s, low - (d - 1) * scale, high, d * scale) for s, low, high, scale in self.bands(numerator)}
            self.period = lcm(self.period, *[scale // gcd(slope, scale) for slope, _, _, scale in bands])
            if self.period > MAX_PERIOD:
                raise _OutOfReach
            return bands
        if atom.test is not None:
            self.condition(atom.test)
        elif atom.kind == "broadcast":
            for arg in atom.args:
                self.crossings(arg - 1)
        else:
            for a, b in combinations(atom.args, 2):
                self.crossings(a - b)
        return {band for arg in atom.args for band in self.bands(arg)}


def _plus(band: _Band, times: int, added: _Band) -> _Band:
    scale = lcm(band[3], added[3])
    a, b = scale // band[3], scale // added[3] * times
    low, high = added[1:3] if times > 0 else (added[2], added[1])
    return a * band[0] + b * added[0], a * band[1] + b * low, a * band[2] + b * high, scale


class _Samples:
    """Evaluation at many sizes at once, each atom a single time."""

    def __init__(self, sizes: list[int]) -> None:
        self._sizes = sizes
        self._atoms: dict[Atom, list[int]] = {}

    def condition(self, condition: Condition) -> list[bool]:
        if isinstance(condition, Junction):
            return list(map(all if condition.conjunctive else any, zip(*map(self.condition, condition.parts))))
        assert isinstance(condition, Comparison)
        values = self.dim(condition.expr)
        if condition.relation == ">=":
            return [value >= 0 for value in values]
        return list(map(bool, values)) if condition.relation == "!=" else [not value for value in values]

    def dim(self, dim: Dim) -> list[int]:
        if isinstance(dim, int):
            return [dim] * len(self._sizes)
        totals = self.dim(dim.const)
        for (atom,), c in dim.terms:
            if atom not in self._atoms:
                self._atoms[atom] = self._sizes if atom.name else self.function(atom)
            totals = [total + c * value for total, value in zip(totals, self._atoms[atom])]
        return totals

    def function(self, atom: Atom) -> list[int]:
        rows = zip(*map(self.dim, atom.args))
        if atom.kind == "floor":
            return [numerator // divisor for numerator, divisor in rows]
        if atom.test is not None:
            return [row[not chosen] for row, chosen in zip(rows, self.condition(atom.test))]
        if atom.kind == "broadcast":
            return [next((value for value in row if value != 1), 1) for row in rows]
        return list(map(min if atom.kind == "min" else max, rows))


@lru_cache(CACHE)
def solutions(condition: Condition) -> SizeSet | None:
    """The sizes that meet a condition; None if it has several symbols, is not of this kind, or is too costly."""
    if len(condition.symbols) != 1:
        return None
    if isinstance(condition, Comparison) and condition.relation == ">=" and condition.expr.size == 1:
        rising, const = condition.expr.terms[0][1] > 0, condition.expr.const
        return SizeSet.between(-const, MAX_SIZE) if rising else SizeSet.between(0, const)
    scan = _Scan()
    try:
        scan.condition(condition)
    except _OutOfReach:
        return None
    period = scan.period
    pieces = list(pairwise(sorted(scan.cuts)))
    if sum(min(end - low, period) for low, end in pieces) > MAX_EVALUATIONS:
        return None
    samples = [range(low, min(end, low + period)) for low, end in pieces]
    truths = iter(_Samples([size for sizes in samples for size in sizes]).condition(condition))
    masks = [sum([1 << size % period for size, true in zip(sizes, truths) if true]) for sizes in samples]
    return SizeSet.of(period, [Run(low, end - 1, mask) for (low, end), mask in zip(pieces, masks)])
