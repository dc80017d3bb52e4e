"""Comparing terms whose constants were folded.

Each side is read as a sum of products of unknown atoms, with coefficients that depend on constants alone. The products
must pair up, and their coefficients are evaluated at every index. A stored number never stands for another stored one:
rounding is only granted where at least one side computes its coefficient.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import permutations
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from infer.dims import symbol, symbols_of
from infer.graph import numpy_type

from ...algebra.casts import PRECISION, lossless, tolerance
from ...algebra.numeric import EXACT_INTEGERS, Grid
from ...algebra.scalars import mapped, substituted
from ...algebra.space import Space
from ...algebra.sums import Ranges, arranged, bound, opened, picking
from ...algebra.terms import (
    BINDERS,
    BOOLEAN,
    ONE,
    UNORDERED,
    ZERO,
    Monomial,
    Number,
    Term,
    TermAtom,
    Unsupported,
    size_of,
    total,
)
from ...semantics import Reading

MAX_BOUND = 2**20
"""A size or an index that may be larger is not enumerated."""

MAX_ERROR, MAX_HALF_ERROR = 2**-7, 2**-2
"""A huge coefficient may cancel, as that of a mask does, and would leave its whole rounding error behind."""

_JUMPING = BOOLEAN | {"floor", "rint", "truncated", "fmod", "argmax", "last argmax", "operator", "commuting operator"}
"""The slightest change of the argument may change these by a whole step, or nothing is known of them."""


def _computed_in(terms: Iterable[Term], dtype: int) -> int:
    """Arithmetic on elements that `dtype` cannot hold was done in their own type, and only rounds as that does."""
    work, seen = [item for term in terms for item in term.atoms()], set[TermAtom]()
    while work and dtype in PRECISION:
        if (item := work.pop()) in seen or item.boolean:
            continue
        seen.add(item)
        if item.kind in ("load", "rounded", "truncated", "wrapped"):
            own = item.tag.dtype if item.kind == "load" else item.tag
            dtype = dtype if lossless(own, dtype) else own
        else:
            work += [inner for arg in item.args for inner in arg.atoms()]
    return dtype


def _is_load(term: Term) -> bool:
    """Its place may be picked from a table."""
    while (source := picking(term)) is not None:
        term = source[2](0)
    return term.atom is not None and term.atom.kind == "load"


class Summand(NamedTuple):
    """A summand without its coefficient: a product of unknown atoms, summed over some variables."""

    ranges: tuple[tuple[str, object], ...]
    factors: Monomial


class RoundedComparison:
    def __init__(self, space: Space, dtype: int, reading: Reading) -> None:
        self.space, self.dtype, self.reading = space, dtype, reading
        self.rounded = False
        """Whether a coefficient was computed."""

    def close(self, left: Term, right: Term, outer: Ranges) -> bool:
        """`outer` holds the variables of the reductions around both."""
        if left == right:
            return True
        around, self.dtype = self.dtype, _computed_in((left, right), self.dtype)
        try:
            return self._paired(left, right, outer) and self._paired_when_true(left, right, outer)
        finally:
            self.dtype = around

    def _paired_when_true(self, left: Term, right: Term, outer: Ranges) -> bool:
        """Where a test on data holds, coefficients add up, and what is left of them must agree too."""
        for test in [item for item in dict.fromkeys(left.atoms()) if item.boolean and item.varies and self.rounded]:
            first, second = (mapped(term, {test: ONE}.get) for term in (left, right))
            if test in right.atoms() and not self._paired(first, second, outer):
                return False
        return True

    def _paired(self, left: Term, right: Term, outer: Ranges) -> bool:
        ranges: dict[Summand, Ranges] = {}
        first, second = (self._coefficients(term, outer, ranges) for term in (left, right))
        for summand in [summand for summand in second if summand not in first]:
            free = [other for other in first if other not in second and other.ranges == summand.ranges]
            inner = outer | ranges[summand]
            match = next((other for other in free if self._same_factors(other.factors, summand.factors, inner)), None)
            if match:
                second[match] = second.pop(summand)
        unpaired = first.keys() ^ second.keys()
        return all(
            self._same_numbers(first.get(summand, ZERO), second.get(summand, ZERO), outer | ranges[summand])
            for summand in sorted({**first, **second}, key=lambda summand: summand not in unpaired)
        )

    def _coefficients(self, term: Term, outer: Ranges, found: dict[Summand, Ranges]) -> dict[Summand, Term]:
        coefficients: dict[Summand, Term] = {}
        self.reading.spend(term)
        for monomial, c in term.parts.items():
            own: Ranges = {}
            body = opened(Term({monomial: c}), own, lambda item: not self._countable(item, outer))
            unknown = Term({tuple((item, 1) for item in body.atoms() if not self._countable(item, outer | own)): 1})
            used = {name: size for name, size in own.items() if any(name in item.symbols for item in unknown.atoms())}
            used, body = arranged(used, body, unknown.nested_atoms())
            names = {name: f"@{len(outer) + at}" for at, name in enumerate(used)}
            body = substituted(body, {old: symbol(new) for old, new in names.items()})
            ranges = {names[name]: size for name, size in used.items()}
            rest = {name: size for name, size in own.items() if name not in used}
            for factors, k in body.parts.items():
                known = tuple(pair for pair in factors if self._countable(pair[0], outer | ranges | rest))
                summand = Summand(tuple(ranges.items()), tuple(pair for pair in factors if pair not in known))
                coefficient = (bound("sum", rest, Term({known: 1})) if rest else Term({known: 1})).scaled(k)
                coefficients[summand], found[summand] = total([coefficients.get(summand, ZERO), coefficient]), ranges
        return coefficients

    def _extent(self, name: str, ranges: Ranges, by_axis: bool = True) -> int | None:
        """A number that the variable or the size stays below. With `by_axis`, a bound on its axis's size counts."""
        axis = self.space.ranges.get(name, MAX_BOUND + 1) if by_axis else MAX_BOUND + 1
        above = [ranges[name]] if name in ranges else [symbol(name) + 1, axis]
        limit = min(self.space.store.view.bounds.interval(dim)[1] for dim in above)
        return limit if limit <= MAX_BOUND else None

    def _countable(self, item: TermAtom, ranges: Ranges) -> bool:
        """Whether an atom can be evaluated everywhere."""
        if item.varies or item.non_finite or (item.kind in BINDERS and any(map(symbols_of, item.dims))):
            return False
        if item.kind != "load" and not all(name in ranges or name in self.space.ranges for name in item.symbols):
            return False
        # A table bounds the axis that reads it. The bound on any other axis may be too far off to enumerate.
        return all(self._extent(name, ranges, by_axis=item.kind == "load") is not None for name in item.symbols)

    def _same_factors(self, left: Monomial, right: Monomial, ranges: Ranges) -> bool:
        waiting = [pair for pair in right if pair not in left]
        for item, power in (pair for pair in left if pair not in right):
            match = next((pair for pair in waiting if self._same_power(item, power, *pair, ranges)), None)
            if match is None:
                return False
            waiting.remove(match)
        return not waiting

    def _same_power(self, left: TermAtom, first: Number, right: TermAtom, second: Number, ranges: Ranges) -> bool:
        """The power of an exponential is a coefficient of its argument."""
        if first == second:
            return self._same_atom(left, right, ranges)
        are_exponentials = left.kind == right.kind == "exp"
        return are_exponentials and self.close(left.args[0].scaled(first), right.args[0].scaled(second), ranges)

    def _same_atom(self, left: TermAtom, right: TermAtom, ranges: Ranges) -> bool:
        if (left.kind, left.tag, left.dims, len(left.args)) != (right.kind, right.tag, right.dims, len(right.args)):
            return False
        if left.kind not in _JUMPING:
            return self._same_arguments(left, right, ranges)
        earlier, self.rounded = self.rounded, False
        is_same = self._same_arguments(left, right, ranges) and not self.rounded
        self.rounded = earlier
        return is_same

    def _same_arguments(self, left: TermAtom, right: TermAtom, ranges: Ranges) -> bool:
        if left.kind in BINDERS:
            names = {name: f"@{len(ranges) + at}" for at, name in enumerate(left.tag)}
            renaming = {old: symbol(new) for old, new in names.items()}
            bodies = [substituted(item.args[0], renaming) for item in (left, right)]
            return self.close(bodies[0], bodies[1], ranges | dict(zip(names.values(), left.dims)))
        any_order = left.kind in UNORDERED and len(left.args) <= 4
        orders: Iterable[tuple[Term, ...]] = permutations(right.args) if any_order else [right.args]
        return any(all(self.close(a, b, ranges) for a, b in zip(left.args, order)) for order in orders)

    def _same_numbers(self, left: Term, right: Term, ranges: Ranges) -> bool:
        if left == right:
            return True
        stored = not self.reading.read_rounded and self._is_stored(left) and self._is_stored(right)
        gap = None if left.number is None or right.number is None else size_of(left.number - right.number)
        if gap is not None and (stored or self.dtype not in PRECISION or gap > self._largest_error):
            return False
        names = sorted({name for term in (left, right) for item in term.atoms() for name in item.symbols})
        extents = [self._extent(name, ranges) or 0 for name in names]
        # Most coefficients that differ do so in the first corner.
        corner = [[min(extent, 2) for extent in extents]] if prod(extents) > 256 else []
        if not all(self._agree(left, right, Grid().extended(names, sizes), stored) for sizes in (*corner, extents)):
            return False
        self.rounded |= not stored and self.dtype in PRECISION
        return True

    @property
    def _largest_error(self) -> float:
        return MAX_ERROR if PRECISION.get(self.dtype, 0) >= 24 else MAX_HALF_ERROR

    def _agree(self, left: Term, right: Term, grid: Grid, stored: bool) -> bool:
        try:
            # A coefficient that underflows would pass for 0, though its product may be divided by one as small.
            a, b = (grid.evaluate(term, may_underflow=False) for term in (left, right))
        except Unsupported:
            return False
        with np.errstate(all="ignore"):
            magnitude = np.maximum(a.magnitude, b.magnitude)
            agree = np.abs(a.value - b.value) <= (0.0 if stored else tolerance(self.dtype)) * magnitude
            agree &= np.abs(a.value - b.value) <= self._largest_error
            agree &= magnitude < (np.inf if self.dtype in PRECISION else EXACT_INTEGERS)
        return bool(np.all(agree | self._outside(grid)))

    def _outside(self, grid: Grid) -> object:
        """The points of a grid that the case at hand excludes."""
        excluded: object = False
        for condition in self.space.store.conditions():
            if symbols_of(condition) <= grid.values.keys():
                excluded = np.logical_not(grid.condition(condition)) | excluded
        return excluded

    def _is_stored(self, coefficient: Term) -> bool:
        """Whether it is a number that the type holds, or is copied from such numbers."""
        if self.dtype not in PRECISION:
            return False
        kind = numpy_type(self.dtype)
        guarded = [any(item.kind == "guard" for item, _ in monomial) for monomial in coefficient.parts]
        for monomial, c in coefficient.parts.items():
            factors = tuple(pair for pair in monomial if pair[0].kind != "guard")
            if factors:
                if not _is_load(Term({factors: 1})) or abs(c) != 1:
                    return False
            elif not -(2**1000) < c < 2**1000 or _nearest(float(c), kind) != c:
                return False
        return len(guarded) < 2 or all(guarded)


@np.errstate(over="ignore")
def _nearest(number: float, kind: DTypeLike) -> float:
    """Infinite if it is beyond the type's range."""
    return float(np.float64(number).astype(kind))
