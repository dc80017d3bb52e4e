"""Interval arithmetic on terms, and the choices in a term that it settles.

An enclosure holds every value of a term that is not NaN. Its ends are exact numbers, infinities or formulas over sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from math import floor, inf, isfinite, lcm, trunc
from typing import Any, NamedTuple

import numpy as np

from infer.dims import Expr, maximum, minimum, product, symbol
from infer.graph import numpy_type

from . import scalars
from .casts import INTEGERS, PRECISION, accumulated, wrapped
from .space import Space, of_sizes
from .terms import ZERO, Monomial, Number, Term, TermAtom, number, size_of, total

MAX_TESTS = 4
"""Each truth value that is taken both ways doubles the work."""

_TOTAL = frozenset({"load", "index", "max", "where", "floor", "rint", "rounded"})
"""These make no NaN of numbers."""


class Enclosure(NamedTuple):
    low: Any = -inf
    """Never plus infinity, as `high` is never minus infinity."""
    high: Any = inf


def of_type(dtype: int) -> Enclosure:
    return Enclosure(*INTEGERS.get(dtype, ()))


def between(low: float, high: float) -> Enclosure:
    """An end that is not finite tells nothing."""
    return Enclosure(Fraction(low) if isfinite(low) else -inf, Fraction(high) if isfinite(high) else inf)


def may_be_nan(term: Term) -> bool:
    def may_be(item: TermAtom) -> bool:
        if item.kind == "load":
            return item.tag.dtype in PRECISION and not (item.tag.defined and item.tag.finite)
        if item.boolean or item.kind in ("wrapped", "truncated"):
            return False
        return item.kind not in _TOTAL or any(map(may_be_nan, item.args))

    return any(map(may_be, term.atoms()))


class Encloser:
    """For the terms of one space. `of_tensor` encloses the elements of a tensor that a term loads."""

    def __init__(self, space: Space, of_tensor: Callable[[Any], Enclosure]) -> None:
        self._space, self._of_tensor = space, of_tensor
        self._atoms: dict[TermAtom, Enclosure] = {}

    def equal(self, a: Term, b: Term) -> bool:
        """Whether two terms are equal once their choices are settled. Those without such a choice cost little."""
        first, second = self._settled(a), self._settled(b)
        if first == second or (first, second) == (a, b):
            return first == second
        return not (may_be_nan(first) or may_be_nan(second)) and self.enclose(total([first, -second])) == (0, 0)

    def _settled(self, term: Term) -> Term:
        """An equal term, without the tests that have one outcome and the options of a maximum that never win."""
        done: dict[TermAtom, Term | None] = {}

        def settle(item: TermAtom) -> Term | None:
            if item not in done:
                done[item] = self._outcome(item, [scalars.mapped(arg, settle) for arg in item.args if not item.dims])
            return done[item]

        return scalars.mapped(term, settle)

    def _outcome(self, item: TermAtom, args: list[Term]) -> Term | None:
        if item.boolean and item.kind != "guard" and (found := self._atom(item)).low == found.high:
            return number(found.low)
        if item.kind == "max":
            for arg in list(args):
                others = [other for other in args if other is not arg]
                if any((other == -arg or not may_be_nan(arg)) and self._at_least(other, arg) for other in others):
                    args = others
        if item.kind == "mod" and self._at_least(args[0], ZERO) and self._is_positive(args[1] - args[0]):
            return args[0]
        if item.dims or tuple(args) == item.args:
            return None
        return wrapped(args[0], item.tag) if item.kind == "wrapped" else scalars.rebuilt(item.kind, item.tag, (), args)

    def _is_positive(self, term: Term) -> bool:
        return self._knows(self._least_multiple(term) > 0)

    def _at_least(self, a: Term, b: Term) -> bool:
        return self._knows(self._least_multiple(total([a, -b])) >= 0)

    def _least_multiple(self, term: Term) -> Any:
        """The low end of a multiple with whole coefficients, as only that can be a formula over sizes."""
        return self.enclose(term.scaled(lcm(*[c.denominator for c in term.parts.values()]))).low

    def _knows(self, condition: Any) -> bool:
        return self._space.store.implies(condition)

    def enclose(self, term: Term) -> Enclosure:
        tests = [item for item in dict.fromkeys(term.atoms()) if item.boolean]
        if 0 < len(tests) <= MAX_TESTS:
            outcomes = [scalars.mapped(term, {tests[0]: number(value)}.get) for value in set(self._atom(tests[0]))]
            return self.hull([self.enclose(outcome) for outcome in outcomes])
        parts = []
        for monomial, factor in _by_data(term).items():
            if isinstance(dim := scalars.as_dim(factor), Expr):
                parts.append(self._product(Enclosure(dim, dim), self._monomial(monomial, 1)))
            else:
                parts += [self._monomial(sizes + monomial, c) for sizes, c in factor.parts.items()]
        return reduce(self._sum, parts, Enclosure(0, 0))

    def _monomial(self, monomial: Monomial, c: Number) -> Enclosure:
        if [(item.kind, power) for item, power in monomial] == [("max", 1)] and abs(c) != 1:
            # The factor goes back to where the normal form took it from.
            greatest = self._maximum([arg.scaled(size_of(c)) for arg in monomial[0][0].args])
            return greatest if c > 0 else self._product(Enclosure(-1, -1), greatest)
        if any(item.kind == "exp" for item, _ in monomial):
            return Enclosure()
        factors = [self._atom(item) for item, power in monomial for _ in range(int(power))]
        return reduce(self._product, factors, Enclosure(c, c))

    def _atom(self, item: TermAtom) -> Enclosure:
        if item not in self._atoms:
            self._atoms[item] = self._truth(item) if item.boolean and item.kind != "load" else self._meaning(item)
        return self._atoms[item]

    def _truth(self, item: TermAtom) -> Enclosure:
        """A NaN fails every test."""
        if item.kind not in ("positive", "zero"):
            return Enclosure(0, 1)
        term = item.args[0]
        if item.kind == "positive":
            always, never = self._is_positive(term), self._at_least(ZERO, term)
        else:
            always, never = self.enclose(term) == (0, 0), any(map(self._is_positive, item.args))
        return Enclosure(0, 0) if never else Enclosure(int(always and not may_be_nan(term)), 1)

    def _meaning(self, item: TermAtom) -> Enclosure:
        kind, args = item.kind, item.args
        if kind == "load":
            return self._of_tensor(item.tag)
        if kind == "index":
            [dim] = item.dims
            sizes = [size for name, size in self._space.ranges.items() if symbol(name) == dim]
            found = Enclosure(0, sizes[0] - 1) if sizes else Enclosure(dim, dim)
            return found if sizes or of_sizes(dim) else self.in_numbers(found)
        if kind == "max":
            return self._maximum(args)
        if kind == "where":
            return self.hull([self.enclose(args[1 if value else 2]) for value in self.enclose(args[0])])
        if kind in ("argmax", "last argmax") and of_sizes(item.dims[0]):
            return Enclosure(0, item.dims[0] - 1)
        if kind == "sum" and of_sizes(count := product(item.dims)):
            return self._product(Enclosure(count, count), self.enclose(args[0]))
        if kind in ("wrapped", "truncated"):
            return self._as_integer(item)
        if kind in ("floor", "rint"):
            return _rising(floor if kind == "floor" else round, self.in_numbers(self.enclose(args[0])))
        if kind == "rounded":
            return self.as_float(self.enclose(args[0]), item.tag)
        if kind in ("quotient", "mod"):
            return self._divided(kind, *args)
        if kind in ("operator", "commuting operator") and item.tag[0] in ("Add", "Mul", "Div"):
            return self.as_float(self._unrounded(item.tag[0], *args), item.tag[1])
        return Enclosure()

    def _maximum(self, args: Sequence[Term]) -> Enclosure:
        """Kernels differ in what they make of a NaN, which may give way to any other option."""
        lows, highs = zip(*map(self.enclose, args))
        if len(args) == 2 and args[0] == -args[1]:
            sure = [*lows, 0]
        else:
            sure = [low for low, arg in zip(lows, args) if not may_be_nan(arg)]
        return Enclosure(self._extreme(sure or [-inf], 1, 0), self._extreme(highs, 1, 1))

    def hull(self, options: Sequence[Enclosure]) -> Enclosure:
        lows, highs = zip(*options)
        return Enclosure(self._extreme(lows, -1, 0), self._extreme(highs, 1, 1))

    def _extreme(self, ends: Sequence[Any], sign: int, side: int) -> Any:
        """The greatest of some ends, or with a negative `sign` the least. `side` is 0 for low ends and 1 for high."""
        ends = [end for end in ends if end != -sign * inf] or ends
        if all(map(_is_dim, ends)):
            return self._space.dim((maximum if sign > 0 else minimum)(*map(_as_dim, ends)))
        return (max if sign > 0 else min)(self.in_numbers(Enclosure(end, end))[side] for end in ends)

    def in_numbers(self, found: Enclosure) -> Enclosure:
        interval = self._space.store.view.bounds.interval
        return Enclosure(*[interval(end)[side] if isinstance(end, Expr) else end for side, end in enumerate(found)])

    def _sum(self, a: Enclosure, b: Enclosure) -> Enclosure:
        def end(side: int) -> Any:
            if _is_dim(a[side]) and _is_dim(b[side]):
                return _as_dim(a[side]) + _as_dim(b[side])
            first, second = self.in_numbers(a)[side], self.in_numbers(b)[side]
            return Enclosure()[side] if inf in (abs(first), abs(second)) else first + second

        return Enclosure(end(0), end(1))

    def _product(self, a: Enclosure, b: Enclosure) -> Enclosure:
        """Zero times an infinity is NaN, or is hidden by a guard, so that corner counts as 0."""
        if a == (1, 1):
            return b
        if all(map(_is_dim, (*a, *b))):
            corners = [_as_dim(x) * _as_dim(y) for x in a for y in b]
        else:
            corners = [_times(x, y) for x in self.in_numbers(a) for y in self.in_numbers(b)]
        return Enclosure(self._extreme(corners, -1, 0), self._extreme(corners, 1, 1))

    def _unrounded(self, operator: str, left: Term, right: Term) -> Enclosure:
        a, b = self.in_numbers(self.enclose(left)), self.in_numbers(self.enclose(right))
        if operator == "Add":
            return self._sum(a, b)
        if operator == "Div":
            if b.low <= 0 <= b.high:
                return Enclosure()
            b = Enclosure(*[0 if abs(end) == inf else 1 / Fraction(end) for end in reversed(b)])
        found = self._product(a, b)
        return found._replace(low=max(found.low, 0)) if left == right else found

    def _divided(self, kind: str, dividend: Term, divisor: Term) -> Enclosure:
        """Of integers."""
        a, b = self.enclose(dividend), self.enclose(divisor)
        if not self._knows(b.low >= 1):
            return Enclosure()
        if kind == "mod":
            return Enclosure(0, self._extreme([b.high - 1, a.high if self._knows(a.low >= 0) else inf], -1, 1))
        if all(map(_is_dim, (*a, *b))) and self._knows(a.low >= 0):
            low, high, least = _as_dim(a.low), _as_dim(a.high), _as_dim(b.low)
            return Enclosure(low // least if b.low == b.high else 0, high // least)
        return _rising(trunc, self._unrounded("Div", dividend, divisor))

    def _as_integer(self, item: TermAtom) -> Enclosure:
        """What may leave its type may be anything in it."""
        found, whole = self.enclose(item.args[0]), of_type(item.tag)
        if item.kind == "truncated":
            if may_be_nan(item.args[0]):
                return whole
            found = found if all(map(_is_dim, found)) else _rising(trunc, self.in_numbers(found))

        def fits(end: Any) -> bool:
            if isinstance(end, Expr) and accumulated(term := scalars.index(end), item.tag) == term:
                return True
            return self._knows(end >= whole.low) and self._knows(end <= whole.high)

        return found if all(map(fits, found)) else whole

    def as_float(self, found: Enclosure, dtype: int) -> Enclosure:
        """Rounded outwards, since a runtime may carry a float in more bits than its type has."""
        low, high = self.in_numbers(found)
        return between(-_rounded_up(-low, dtype), _rounded_up(high, dtype))


def _by_data(term: Term) -> dict[Monomial, Term]:
    """As a sum of products whose second factors depend on sizes alone, since `x * (n - 1)` is held as `x * n - x`."""
    factors: dict[Monomial, dict[Monomial, Number]] = {}
    for monomial, c in term.parts.items():
        sizes = tuple(pair for pair in monomial if pair[0].kind == "index" and of_sizes(pair[0].dims[0]))
        factors.setdefault(tuple(pair for pair in monomial if pair not in sizes), {})[sizes] = c
    return {monomial: Term(parts) for monomial, parts in factors.items()}


def _is_dim(end: Any) -> bool:
    return isinstance(end, Expr) or (not isinstance(end, float) and end.denominator == 1)


def _as_dim(end: Any) -> Any:
    return end if isinstance(end, Expr) else int(end)


def _times(x: Any, y: Any) -> Any:
    if x and y and inf in (abs(x), abs(y)):
        return inf if (x > 0) == (y > 0) else -inf
    return x * y if x and y else 0


def _rising(function: Callable[[Any], int], found: Enclosure) -> Enclosure:
    return Enclosure(*[end if abs(end) == inf else function(end) for end in found])


def _rounded_up(end: Any, dtype: int) -> float:
    if abs(end) > 2**1023:
        return inf
    kind = numpy_type(dtype).type
    with np.errstate(all="ignore"):
        nearest = kind(float(end))
        return float(nearest if float(nearest) >= float(end) else np.nextafter(nearest, kind(inf)))
