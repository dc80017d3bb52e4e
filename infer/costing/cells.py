"""Bounding polynomials of dims from below, on a box of sizes.

A polynomial is written over variables that range from 0 upwards, one for each atom. It is not negative if none of its
coefficients is. That takes atoms to be independent, so floors of a size that other atoms have too are first replaced by
the lines between which they lie.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from math import lcm, prod
from typing import TypeAlias

from ..constraints.store import Store
from ..dims import Dim, Expr, product, symbol
from ..dims.bounds import Bounds, Interval
from ..dims.expr import Atom, Monomial, from_atom, terms_of
from ..dims.sets import ALL_SIZES

Terms: TypeAlias = Mapping[Monomial, int]
Coefficients: TypeAlias = dict[int, int]
"""By the powers of the variables, which are the digits of the key."""

_FAR = 2**20
"""An upper limit past this is not worth using."""

_MOST_LIMITED = 4
"""Each variable with an upper limit multiplies the number of coefficients."""

_FINEST = 2**12
"""Sizes from here on are not told apart."""


class CellBasis:
    """What the cells of some polynomials have in common."""

    def __init__(self, monomials: Collection[Monomial], store: Store) -> None:
        self.store = store
        self.work = 0
        """How many coefficients have been computed."""
        atoms = sorted({atom for monomial in monomials for atom in monomial}, key=lambda atom: atom.key)
        uses = Counter(name for atom in atoms for name in atom.symbols)
        self.names = sorted(uses)
        self.shared = {name for name in uses if uses[name] > 1}
        """The sizes that are in several atoms."""
        self.divisors = {atom: d for atom in atoms if atom.symbols & self.shared and (d := _linear_divisor(atom))}
        self.scale = lcm(*[prod(self.divisors.get(atom, 1) for atom in monomial) for monomial in monomials])
        self.degrees: Counter[Atom] = Counter()
        for monomial in monomials:
            inner = [part for atom in monomial if atom in self.divisors for (part,), _ in _numerator(atom).terms]
            self.degrees |= Counter([*monomial, *inner])


def _numerator(atom: Atom) -> Expr:
    numerator = atom.args[0]
    assert isinstance(numerator, Expr)
    return numerator


def _linear_divisor(atom: Atom) -> int | None:
    """Of a floor by a number, of a sum of sizes."""
    if atom.kind != "floor" or not isinstance(divisor := atom.args[1], int):
        return None
    return divisor if all(len(monomial) == 1 and monomial[0].name for monomial, _ in _numerator(atom).terms) else None


class SizeCell:
    """The sizes that a store allows within an interval for each."""

    def __init__(self, basis: CellBasis, intervals: Mapping[str, Interval] | None = None) -> None:
        self._basis = basis
        known = basis.store.view.bounds
        self.intervals = intervals or {name: known.interval(symbol(name)) for name in basis.names}
        self.corner = {name: low for name, (low, _) in self.intervals.items()}
        self.empty = {name for name, (_, high) in self.intervals.items() if high == 0}
        narrowed = {symbol(name): interval for name, interval in self.intervals.items()}
        self._bounds = Bounds(basis.store.known.intervals | narrowed)
        self._ranges = {atom: self._bounds.interval(from_atom(atom)) for atom in basis.degrees}
        self._limited = [atom for atom, (low, high) in self._ranges.items() if low < high < _FAR and atom.name]
        del self._limited[_MOST_LIMITED:]
        self._enclosure = cache(self._enclose)
        self._expansion = cache(self._expand)

    def halves(self, names: Iterable[str]) -> list[SizeCell]:
        """Splits the smallest of these sizes for which that can help, the larger part first. There may be none."""
        options = []
        for name in names:
            low, high = self.intervals[name]
            if low < high and (low == 0 or (name in self._basis.shared and low < _FINEST)):
                options.append((low > 0, -min(high // max(low, 1), 4), low, name))
        if not options:
            return []
        name = min(options)[-1]
        low, high = self.intervals[name]
        domain, middle = self._basis.store.known.domains.get(name, ALL_SIZES), min(2 * low, (low + high) // 2)
        parts = [(domain.at_least(middle + 1), high), (low, domain.at_most(middle))]
        return [
            SizeCell(self._basis, {**self.intervals, name: (start, end)})
            for start, end in parts
            if start is not None and end is not None and start <= end
        ]

    def margin(self, larger: Terms, smaller: Terms) -> Coefficients:
        """A lower bound on the difference, times a positive factor that is the same for all differences."""
        total: Coefficients = defaultdict(int)
        for monomial in {**larger, **smaller}:
            if gap := larger.get(monomial, 0) - smaller.get(monomial, 0):
                for powers, coefficient in self._enclosure(monomial, gap > 0).items():
                    total[powers] += gap * coefficient
        self._basis.work += len(total) + len(larger)
        return total

    def _enclose(self, monomial: Monomial, from_below: bool) -> Coefficients:
        factors: list[Dim] = []
        scale = self._basis.scale
        # A product grows with its factors only if none is negative.
        is_monotone = all(self._ranges[atom][0] >= 0 for atom in monomial)
        for atom in monomial:
            (low, high), divisor = self._ranges[atom], self._basis.divisors.get(atom)
            if low == high:
                factors.append(low)
            elif not divisor or not is_monotone:
                factors.append(from_atom(atom))
            elif self._bounds.interval(line := atom.args[0] - (divisor - 1) * from_below)[0] >= 0:
                factors.append(line)
                scale //= divisor
            else:
                factors.append(low if from_below else high)
        total: Coefficients = defaultdict(int)
        for plain, factor in terms_of(product(factors)).items():
            for powers, coefficient in self._expansion(plain).items():
                total[powers] += scale * factor * coefficient
        return total

    def _expand(self, monomial: Monomial) -> Coefficients:
        """An atom is `low + y`. Below a limit it is `(low + high*y) / (1 + y)`, and the denominators are cleared."""
        result: Coefficients = {0: 1}
        self._basis.work += len(self._basis.degrees)
        for atom, degree in self._basis.degrees.items():
            (low, high), power = self._ranges[atom], monomial.count(atom)
            lines = [(low, int(low < high))] * power
            if atom in self._limited:
                lines = [(low, high)] * power + [(1, 1)] * (degree - power)
            own = [1]
            for constant, slope in lines:
                own = [constant * a + slope * b for a, b in zip([*own, 0], [0, *own])]
            result = {
                powers * (degree + 1) + at: c * k for powers, c in result.items() for at, k in enumerate(own) if k
            }
        return result
