"""Sound, incomplete bounds on dims, from known intervals on symbols and on other forms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import inf
from typing import NamedTuple, TypeAlias

from .division import factors
from .evaluation import evaluate
from .expr import CACHE, MAX_SIZE, Atom, Dim, Expr, Monomial, atoms_of, from_atom, primitive, split, symbol, terms_of

Interval: TypeAlias = tuple[int, int]

PROOF_DEPTH = 4
PROOF_STEPS = 60
"""The goals that one question may open."""

_HUGE = MAX_SIZE >> 16


class Bounds:
    """Answers under `known`, the intervals of primitive forms. Answers are cached: `known` must not change."""

    def __init__(self, known: Mapping[Expr, Interval] = {}, sums: Mapping[Monomial, tuple[Expr, ...]] = {}) -> None:
        """`sums` lists, by monomial, the forms in `known` that have several terms."""
        self._known, self._sums = known, sums
        self._intervals: dict[Expr | Atom, Interval] = {}
        self._failed_at: dict[Expr, int] = {}
        self._proved: set[Expr] = set()
        self._steps_left = 0
        self._corners: list[_Corner] | None = None

    def interval(self, dim: Dim) -> Interval:
        """By interval arithmetic, which does not see that terms move together."""
        if isinstance(dim, int):
            return dim, dim
        found = self._intervals.get(dim)
        if found is None:
            low = high = dim.const
            for monomial, c in dim.terms:
                term = (c, c)
                for atom in monomial:
                    term = _times(term, self._of_atom(atom))
                low, high = low + term[0], high + term[1]
            if not dim.atom:
                scale, form = primitive(dim)
                if form in self._known:
                    stated = _times((scale, scale), self._known[form])
                    low, high = max(low, stated[0] + dim.const), min(high, stated[1] + dim.const)
            found = self._intervals[dim] = (low, high)
        return found

    def _of_atom(self, atom: Atom) -> Interval:
        found = self._intervals.get(atom)
        if found is None:
            low, high = _apply(atom, [self.interval(arg) for arg in atom.args])
            stated = self._known.get(from_atom(atom))
            found = self._intervals[atom] = (max(low, stated[0]), min(high, stated[1])) if stated else (low, high)
        return found

    def nonneg(self, dim: Dim) -> bool:
        """True if `dim >= 0` is proved; False says nothing."""
        self._steps_left = PROOF_STEPS
        # Short proofs first, so that a long dead end cannot use up the steps.
        if any(self._prove(dim, depth) for depth in (1, 2, PROOF_DEPTH)):
            return True
        if isinstance(dim, Expr):
            self._failed_at[dim] = PROOF_DEPTH
        return False

    def _prove(self, dim: Dim, depth: int) -> bool:
        low, high = self.interval(dim)
        if low >= 0 or high < 0 or isinstance(dim, int) or dim in self._proved:
            return high >= 0
        if self._failed_at.get(dim, 0) >= depth or not self._steps_left:
            return False
        if dim not in self._failed_at and self._refuted(dim):
            self._failed_at[dim] = PROOF_DEPTH
            return False
        self._failed_at[dim] = depth
        self._steps_left -= 1
        for goals in self._sufficient(dim, depth - 1):
            if all(self._prove(goal, depth - 1) for goal in goals):
                self._proved.add(dim)
                return True
            if not self._steps_left:
                self._failed_at[dim] = 0
                break
        return False

    def _refuted(self, expr: Expr) -> bool:
        """Whether `expr` is negative at the smallest or the largest sizes, which saves searching for a proof."""
        if self._corners is None:
            forms = [(form, interval) for form, interval in self._known.items() if form.size > 1]
            corners = (_Corner(self._known, side) for side in (0, 1))
            self._corners = [c for c in corners if all(c.gives(form, *interval) for form, interval in forms)]
        # A corner may well give a broadcast sizes that it has no meaning for.
        return "~broadcast" not in expr.key and any(corner.gives(expr, -inf, -1) for corner in self._corners)

    def _sufficient(self, expr: Expr, depth: int) -> Iterator[list[Dim]]:
        """Lists of simpler dims; if all in one list are non-negative, so is `expr`."""
        for monomial, c in expr.terms:
            for form in self._sums.get(monomial, ()):
                k = next(k for m, k in form.terms if m == monomial)
                low, high = self._known[form]
                if abs(low if c * k > 0 else high) < _HUGE + abs(k * expr.const):
                    yield [abs(k) * expr - abs(c) * (form - low if c * k > 0 else high - form)]
        if len(expr.terms) == 1 and len(expr.terms[0][0]) == 1 and expr.terms[0][0][0].name:
            return
        nonlinear = len(expr.terms[0][0]) > 1
        if nonlinear:
            for strict in (0, 1):
                scale, found = factors(expr + strict)
                if len(found) > 1 and scale > 0:
                    yield [factor - strict for factor in found]
        opened = False
        for atom in atoms_of(expr):
            if not nonlinear and (opened or atom.name):
                return
            coefficient, rest = split(expr, atom)
            rising = self._prove(coefficient, depth)
            if not rising and not self._prove(-coefficient, depth):
                continue
            if not atom.name and not opened:
                opened = True
                yield from self._open(atom, coefficient, rest, rising)
            bound = self._of_atom(atom)[not rising]
            if abs(bound) < _HUGE:
                yield [coefficient * bound + rest]

    def _open(self, atom: Atom, coefficient: Dim, rest: Dim, rising: bool) -> Iterator[list[Dim]]:
        if atom.kind == "floor":
            numerator, divisor = atom.args
            if self.interval(divisor)[0] >= 1:
                # n - d < d * (n // d) <= n, and an integer above -1 is not negative
                scaled = numerator - divisor + 1 if rising else numerator
                yield [coefficient * scaled + divisor * rest + divisor - 1]
            return
        cases = [coefficient * arg + rest for arg in atom.args]
        positive = atom.kind == "broadcast" and all(self.interval(arg)[0] >= 1 for arg in atom.args)
        if ("max" if positive else atom.kind) == ("max" if rising else "min"):
            yield from ([case] for case in cases)
        else:
            yield cases


class _Corner(dict[str, int]):
    """Each symbol at the same end of its interval."""

    def __init__(self, known: Mapping[Expr, Interval], side: int) -> None:
        self._known, self._side = known, side

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, self._known.get(symbol(name), (0, MAX_SIZE))[self._side])

    def gives(self, expr: Expr, low: float, high: float) -> bool:
        """Whether `expr` has a value here, and one within these bounds."""
        try:
            return low <= evaluate(expr, self) <= high
        except ZeroDivisionError:
            return False


def _times(left: Interval, right: Interval) -> Interval:
    if left[0] >= 0 and right[0] >= 0:
        return left[0] * right[0], left[1] * right[1]
    corners = [a * b for a in left for b in right]
    return min(corners), max(corners)


def _apply(atom: Atom, args: list[Interval]) -> Interval:
    if atom.name:
        return 0, MAX_SIZE
    if atom.kind == "floor":
        low, high = args[1]
        divisors = [d for d in (low, high, -1, 1) if d and low <= d <= high] or [1]
        corners = [n // d for n in args[0] for d in divisors]
        return min(corners), max(corners)
    lows, highs = zip(*args)
    if atom.kind == "min":
        return min(lows), min(highs)
    if atom.kind == "max" or (atom.kind == "broadcast" and min(lows) >= 1):
        return max(lows), max(highs)
    return min(lows), max(highs)


class SizeLimits(NamedTuple):
    """The sizes that are worth considering."""

    size: int
    product: int
    """Of different sizes. It is far less than the limits on each allow, since a tensor has to fit in memory."""


REALISTIC = SizeLimits(2**26, 2**32)
"""A formula stands for an int64 only if it cannot wrap around at these sizes."""

ORDINARY = SizeLimits(2**13, 2**13)
"""That a formula fits an int32 may be assumed only if it does at these sizes."""


@lru_cache(CACHE)
def magnitude(dim: Dim, limits: SizeLimits = REALISTIC) -> float:
    """A bound on the absolute value of a dim, at all sizes within the limits."""
    if isinstance(dim, int):
        return abs(dim)
    total = 0.0
    for monomial, c in terms_of(dim).items():
        scale, degrees = _growth_of_term(monomial, c)
        # `batch*seq*seq` is bounded as `batch*seq` times `seq`.
        for power in range(max(degrees.values(), default=0)):
            different = sum(degree > power for degree in degrees.values())
            scale *= limits.size if different == 1 else limits.product
        total += scale
    # The margin covers the rounding of the floats.
    return total * (1 + 2**-30)


class _Growth(NamedTuple):
    """An absolute value is at most `scale` times a product of powers of sizes, in which a size of 0 counts as 1."""

    scale: float
    degrees: Mapping[str, int]


def _growth_of_term(monomial: Monomial, coefficient: int) -> _Growth:
    scale = float(abs(coefficient)) if coefficient.bit_length() < 1000 else inf
    degrees: dict[str, int] = {}
    for factor in map(_growth_of_atom, monomial):
        scale *= factor.scale
        degrees.update({name: degrees.get(name, 0) + degree for name, degree in factor.degrees.items()})
    return _Growth(scale, degrees)


@lru_cache(CACHE)
def _growth_of_atom(atom: Atom) -> _Growth:
    if atom.name:
        return _Growth(1, {atom.name: 1})
    # A quotient is no larger than its numerator, and any other atom is one of its arguments.
    bounding = atom.args[:1] if atom.kind == "floor" else atom.args
    sums = [[_growth_of_term(*term) for term in terms_of(arg).items()] for arg in bounding]
    scale = max(sum(term.scale for term in terms) for terms in sums)
    degrees = {name: max(term.degrees.get(name, 0) for terms in sums for term in terms) for name in atom.symbols}
    if atom.kind == "floor" and isinstance(divisor := atom.args[1], int):
        scale = scale / min(abs(divisor), MAX_SIZE) + (not atom.nonneg)
    return _Growth(scale, degrees)
