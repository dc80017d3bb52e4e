"""The exact solutions of a condition on one symbol, when it is linear but for floors and choices.

Each piece of such a dim stays within a fixed distance of a line. Away from the windows where one of those bands
crosses zero, every comparison repeats with the floors' common period, so a few evaluations decide all sizes.
"""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from itertools import combinations, pairwise
from math import ceil, floor, lcm
from typing import NamedTuple

from .conditions import Comparison, Condition, Junction
from .evaluation import evaluate
from .expr import CACHE, MAX_SIZE, Atom, Dim
from .sets import MAX_PERIOD, Run, SizeSet

MAX_BANDS = 64
MAX_EVALUATIONS = 20_000


class _OutOfReach(Exception):
    pass


class _Band(NamedTuple):
    """Values within `slope * x + low .. slope * x + high`."""

    slope: Fraction | int
    low: Fraction | int
    high: Fraction | int


class _Scan:
    def __init__(self) -> None:
        self.period = 1
        self.cuts = {0, MAX_SIZE + 1}

    def condition(self, condition: Condition) -> None:
        if isinstance(condition, Junction):
            for part in condition.parts:
                self.condition(part)
        elif isinstance(condition, Comparison):
            self.crossings(condition.expr)

    def crossings(self, dim: Dim) -> None:
        for slope, low, high in self.bands(dim):
            if slope:
                first, last = sorted((Fraction(-low, slope), Fraction(-high, slope)))
                if last - first > MAX_EVALUATIONS:
                    raise _OutOfReach
                self.cuts.update(range(max(ceil(first), 0), min(floor(last) + 1, MAX_SIZE) + 1))

    def bands(self, dim: Dim) -> set[_Band]:
        if isinstance(dim, int):
            return {_Band(0, dim, dim)}
        bands = self.bands(dim.const)
        for monomial, c in dim.terms:
            if len(monomial) > 1 or len(bands) > MAX_BANDS:
                raise _OutOfReach
            bands = {
                _Band(a.slope + c * b.slope, a.low + c * b[1 if c > 0 else 2], a.high + c * b[2 if c > 0 else 1])
                for b in self.atom(monomial[0])
                for a in bands
            }
        return bands

    def atom(self, atom: Atom) -> set[_Band]:
        if atom.name:
            return {_Band(1, 0, 0)}
        if atom.kind == "floor":
            numerator, d = atom.args
            if not isinstance(d, int):
                raise _OutOfReach
            inner = self.bands(numerator)
            bands = {_Band(Fraction(s, d), Fraction(low - d + 1, d), Fraction(high, d)) for s, low, high in inner}
            self.period = lcm(self.period, *[band.slope.denominator for band in bands])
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


@lru_cache(CACHE)
def solutions(condition: Condition) -> SizeSet | None:
    """The sizes that meet a condition; None if it has several symbols, is not of this kind, or is too costly."""
    if len(condition.symbols) != 1:
        return None
    (name,) = condition.symbols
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
    runs = []
    for low, end in pieces:
        samples = range(low, min(end, low + period))
        runs.append(Run(low, end - 1, sum([1 << x % period for x in samples if evaluate(condition, {name: x})])))
    return SizeSet.of(period, runs)
