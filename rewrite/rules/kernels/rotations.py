"""Reading a tensor as another one whose entries are turned in pairs, however that is spelled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rewrite import Value

from .columns import MAX_WIDTH, Column, ColumnTracer


class Table(NamedTuple):
    """The factor of each pair: some places on the last axis of a value that broadcasts against the rows."""

    value: Value
    places: range
    sign: int


class Rotation(NamedTuple):
    """Each pair (a, b) at the front of a row of `x` becomes (a*cos - b*sin, b*cos + a*sin).

    The tables are the factors in the first result of each pair. That the second has the same is left to the prover.
    `x` has the rows of the result, and may have another shape.
    """

    x: Value
    cos: Table
    sin: Table
    interleaved: bool
    """A pair is two neighbours, and otherwise one entry from each half of the turned part."""
    factors: tuple[Value, ...]
    """All that the entries are multiplied by."""
    is_last_use: bool
    """Nothing else reads `x`."""


def rotation_of(y: Value) -> Rotation | None:
    """None also if something else reads one of its products, which would then have to stay."""
    dims = y.dims or ()
    width = dims[-1] if dims else None
    if not isinstance(width, int) or not 2 <= width <= MAX_WIDTH:
        return None
    return _RotationReader(y, width).read()


class _RotationReader:
    def __init__(self, y: Value, width: int) -> None:
        self._y, self._tracer = y, ColumnTracer()
        self._columns = self._tracer.columns(y, width)

    def read(self) -> Rotation | None:
        if not self._terms(self._columns[0]):
            return None
        terms = [self._terms(column) for column in self._columns]
        width, traced = len(terms), self._tracer.traced
        candidates = [value for value, own_width in traced if own_width == width]
        for x in sorted(candidates, key=lambda value: value.dims != self._y.dims):
            own = traced[x, width]
            turned = max((at + 1 for at in range(width) if own[at] != self._columns[at]), default=0)
            if not turned or turned % 2:
                continue
            for interleaved in (False, True):
                if rotation := self._rotation(x, own, terms[:turned], interleaved):
                    return rotation
        return None

    def _computed_from(self, column: Column, *op_types: str) -> Sequence[Value]:
        """Those of the node that computes a column, if it does so in rows like those of the result."""
        node = column.origin.made_by(*op_types)
        return node.operands if node and column.origin.dims == self._in_rows_of(column.width) else ()

    def _in_rows_of(self, width: int) -> tuple[object, ...]:
        return (*(self._y.dims or ())[:-1], width)

    def _traced(self, operand: Value, column: Column) -> Column | None:
        """The same column of an operand, unless that is broadcast."""
        if operand.dims != column.origin.dims:
            return None
        return self._tracer.columns(operand, column.width)[column.at].times(column.sign)

    def _terms(self, column: Column) -> dict[Column, Column]:
        """For a sum of two products, the factor of each column in it. A factor is not traced, as it is broadcast."""
        factors: dict[Column, Column] = {}
        signs = (1, -1) if column.origin.made_by("Sub") else (1, 1)
        for sign, addend in zip(signs, self._computed_from(column, "Add", "Sub")):
            product = self._traced(addend, column.times(sign))
            operands = self._computed_from(product, "Mul") if product and product.origin.only_user else ()
            if product is None or not operands:
                return {}
            for operand, factor in (operands, operands[::-1]):
                entry = self._traced(operand, product)
                if entry and factor.dims and factor.dims[-1] == product.width:
                    factors[entry.times(entry.sign)] = Column(factor, product.width, product.at, entry.sign)
        return factors

    def _rotation(
        self, x: Value, entries: list[Column], terms: list[dict[Column, Column]], interleaved: bool
    ) -> Rotation | None:
        """If both results of each pair are sums of multiples of its two entries."""
        places, half = range(len(terms)), len(terms) // 2
        pairs = list(zip(places[::2], places[1::2]) if interleaved else zip(places[:half], places[half:]))

        def factor(result: int, place: int) -> Column | None:
            entry = entries[place]
            found = terms[result].get(entry.times(entry.sign))
            return found and found.times(entry.sign)

        factors = [factor(result, place) for pair in pairs for result in pair for place in pair]
        known = [each for each in factors if each is not None]
        if len(known) < len(factors):
            return None
        cos, sin = _table(known[0::4]), _table([each.times(-1) for each in known[1::4]])
        if cos is None or sin is None:
            return None
        seen = {value for value, _ in self._tracer.traced}
        is_last_use = all(not seen.isdisjoint(user.outputs) for user in x.users)
        return Rotation(x, cos, sin, interleaved, tuple(dict.fromkeys(each.origin for each in known)), is_last_use)


def _table(factors: list[Column]) -> Table | None:
    """If they are evenly spaced in one value."""
    first, step = factors[0], max(factors[:2][-1].at - factors[0].at, 1)
    places = range(first.at, first.at + len(factors) * step, step)
    return Table(first.origin, places, first.sign) if factors == [first._replace(at=at) for at in places] else None
