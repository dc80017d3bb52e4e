"""The tensors of a proof, and reading one element of one."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import count, pairwise
from itertools import product as combinations
from math import prod
from typing import TypeAlias

import numpy as np

from infer.dims import Cond, Condition, Dim, Expr, eq, maximum, minimum, select, symbol
from infer.dims.forms import atoms_of, exact_quotient, intern_atom, is_nonneg, split
from infer.graph import BOOL
from infer.solving import State

from ..algebra import scalars, sums
from ..algebra.casts import NUMERIC, PRECISION
from ..algebra.numeric import Array
from ..algebra.space import Index, Space, is_variable, of_sizes
from ..algebra.terms import ONE, ZERO, Beyond, Term, atom, number, times, total

MAX_UNROLLED = 32
MAX_CUTS = 8
MAX_EFFORT = 20_000

Element: TypeAlias = "Callable[[Reader, Index], Term]"

_PARTIAL = frozenset({"Div", "Reciprocal", "Log", "Sqrt", "Pow", "Mod", "Asin", "Acos", "Acosh", "Atanh"})
_serials = count()


class Mode(Enum):
    EXACT = "float arithmetic is an unknown function"
    REAL = "float arithmetic is that of the reals"
    UNROLLED = "as REAL, with short reductions written out"


@dataclass(eq=False)
class Value:
    """A tensor. Without an `element` it is unknown, unless it has an `array` or the solver lists its elements."""

    name: str
    state: State
    inputs: Sequence[Value] = ()
    element: Element | None = None
    exact_element: Element | None = None
    """As `element`, but with no law of the reals applied to floats."""
    op_type: str = ""
    array: Array | None = None
    magnitude: Array | None = None
    """Only for a constant that float arithmetic gave: see `numeric.Result`."""
    members: Sequence[Value] | None = None
    """Of a sequence."""
    serial: int = field(default_factory=_serials.__next__)
    """Later than those of its inputs."""

    def __post_init__(self) -> None:
        divisor = self.inputs[-1].array if self.op_type == "Div" else None
        is_total = self.op_type not in _PARTIAL or (divisor is not None and bool(divisor.all()))
        self.defined: bool = is_total and all(x.defined and x.finite for x in self.inputs)
        """Nothing on the way to it makes a NaN or an infinity of ordinary numbers."""

    @property
    def dtype(self) -> int:
        return self.state.dtype

    @property
    def dims(self) -> Index:
        assert self.state.dims is not None
        return self.state.dims

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_bool(self) -> bool:
        return self.dtype == BOOL

    @cached_property
    def finite(self) -> bool:
        return self.array is None or bool(np.isfinite(self.array).all())

    @cached_property
    def fill(self) -> Term | None:
        """The one value that all elements of a constant have."""
        if self.array is None or not self.array.size or (self.array != self.array.flat[0]).any():
            return None
        return self.stored(0)

    @cached_property
    def listed(self) -> tuple[Dim | Cond, ...] | None:
        """The elements of an integer or bool tensor, if the solver knows them all."""
        elements = self.state.elements
        if elements is None or self.dtype in PRECISION or self.dtype not in NUMERIC:
            return None
        return elements if all(isinstance(item, int | Expr | Condition) for item in elements) else None

    def stored(self, offset: int) -> Term:
        assert self.array is not None
        item = self.array.flat[offset]
        return number(float(item) if self.dtype in PRECISION else int(item))


@dataclass
class Reading:
    """How elements are read for one comparison, and what that met."""

    opened: Container[Value]
    """The values whose definitions are used. All others stand for themselves."""
    mode: Mode = Mode.REAL
    most_effort: int = MAX_EFFORT
    met_rounded: bool = False
    """A constant that float arithmetic gave was read."""
    effort: int = 0
    """The weight of all the terms that were built or compared."""
    rounded: bool = False
    """A coefficient was granted a rounding error."""

    def spend(self, term: Term) -> None:
        self.effort += 1 + term.weight
        if self.effort > self.most_effort:
            raise Beyond("the formula of an element grew too large")


class Reader:
    """Gives elements at points of one space. The semantics of the operators are written against this."""

    def __init__(self, space: Space, reading: Reading) -> None:
        self.space, self.reading = space, reading
        self._known: dict[tuple[Value, Index], Term] = {}
        self._inner: dict[Space, Reader] = {}

    def read(self, value: Value, point: Sequence[Dim]) -> Term:
        key = (value, tuple(map(self.space.dim, point)))
        if key not in self._known:
            element = value.exact_element if self.reading.mode is Mode.EXACT else value.element
            self._known[key] = element(self, key[1]) if element and value in self.reading.opened else self._load(*key)
            self.reading.spend(self._known[key])
        return self._known[key]

    def broadcast(self, value: Value, point: Sequence[Dim], sizes: Sequence[Dim]) -> Term:
        """The element at a point of `value` broadcast to `sizes`."""
        return self.read(value, self.shrunk(value.dims, point, sizes))

    def shrunk(self, dims: Sequence[Dim], point: Sequence[Dim], sizes: Sequence[Dim]) -> list[Dim]:
        skipped, space = len(sizes) - len(dims), self.space
        return [
            0 if dim == 1 else at if dim == space.dim(size) else select(space.condition(eq(dim, 1)), 0, at)
            for dim, at, size in zip(map(space.dim, dims), point[skipped:], sizes[skipped:])
        ]

    def _load(self, value: Value, point: Index) -> Term:
        offset = self.space.offset(point, value.dims)
        self.reading.met_rounded |= value.magnitude is not None
        if value.array is not None and isinstance(offset, int):
            return value.stored(offset) if 0 <= offset < value.array.size else ZERO
        if value.fill is not None:
            return value.fill
        if listed := value.listed:
            if isinstance(offset, int):
                return self._listed(listed[offset]) if 0 <= offset < len(listed) else ZERO
            if (formula := progression(listed, offset)) is not None:
                return self.index(formula)
            if value.array is None:
                return total(times(self.guard(eq(offset, at)), self._listed(item)) for at, item in enumerate(listed))
        return atom("load", value, [offset])

    def _listed(self, item: Dim | Cond) -> Term:
        return self.guard(item) if isinstance(item, Condition) else self.index(item + 0)

    def index(self, dim: Dim) -> Term:
        return scalars.index(self.space.dim(dim))

    def guard(self, condition: Cond) -> Term:
        return scalars.guard(self.space.condition(condition))

    def within(self, conditions: Sequence[Cond], inside: Callable[[], Term], outside: Term = ZERO) -> Term:
        """`inside` is only asked for if the conditions may hold."""
        test = ONE
        for condition in conditions:
            test = times(test, self.guard(condition))
        return outside if test == ZERO else scalars.choose(test, inside(), outside)

    def _extended(self, sizes: Sequence[Dim]) -> tuple[Reader, Index, sums.Ranges] | None:
        if (found := self.space.extended(sizes)) is None:
            return None
        inner = self._inner.get(found[0]) or self._inner.setdefault(found[0], Reader(found[0], self.reading))
        return inner, found[1], {name: size for name, size in found[0].ranges.items() if name not in self.space.ranges}

    def reduce(self, kind: str, sizes: Sequence[Dim], body: Element, cuts: int = MAX_CUTS) -> Term:
        """The `sum`, `greatest` or `product` of `body` over all points below `sizes`."""
        sizes = [self.space.dim(size) for size in sizes]
        fixed = [size for size in sizes if isinstance(size, int)]
        if self.reading.mode is Mode.UNROLLED and 1 < prod(fixed) <= MAX_UNROLLED:
            return self._unrolled(kind, sizes, body)
        if (found := self._extended(sizes)) is None:
            return _combined(kind, [])
        inner, point, ranges = found
        term = body(inner, point)
        if not ranges:
            return term
        if cuts and (cut := _cut(term, point)):
            axis, place = cut[0], self.space.dim(minimum(maximum(cut[1], 0), sizes[cut[0]]))

            def later(at: Reader, point: Index) -> Term:
                return body(at, replaced(point, axis, point[axis] + place))

            pieces = [(place, body), (sizes[axis] - place, later)]
            return _combined(kind, [self.reduce(kind, replaced(sizes, axis, n), f, cuts - 1) for n, f in pieces])
        if cuts and (cut := _block(term, point, sizes)):
            axis, length = cut

            def blockwise(at: Reader, point: Index) -> Term:
                return body(at, replaced(point[:-1], axis, point[axis] * length + point[-1]))

            return self.reduce(kind, [*replaced(sizes, axis, sizes[axis] // length), length], blockwise, cuts - 1)
        if kind == "greatest":
            return sums.greatest(ranges, term, all(self.space.knows(size >= 1) for size in sizes))
        return sums.summed(inner.space, ranges, term) if kind == "sum" else sums.bound(kind, ranges, term)

    def _unrolled(self, kind: str, sizes: Sequence[Dim], body: Element) -> Term:
        rest = [1 if isinstance(size, int) else size for size in sizes]

        def piece(start: Sequence[int]) -> Term:
            return self.reduce(kind, rest, lambda at, point: body(at, tuple(a + b for a, b in zip(start, point))))

        starts = combinations(*[range(size if isinstance(size, int) else 1) for size in sizes])
        return _combined(kind, [piece(start) for start in starts])

    def sum(self, sizes: Sequence[Dim], body: Element) -> Term:
        return self.reduce("sum", sizes, body)

    def search(self, kind: str, size: Dim, body: Element) -> Term:
        """The position of the greatest element."""
        if (found := self._extended([size])) is None or not found[2]:
            return ZERO
        return sums.in_order(kind, found[2], sums.spread(found[2], body(found[0], found[1]))[1])

    def pick(self, size: Dim, position: Term, body: Callable[[Reader, Dim], Term]) -> Term:
        """`body` at a position along an axis, which may count from the end."""
        if (place := scalars.as_dim(position)) is not None:
            return body(self, select(self.space.condition(place < 0), place + size, place))
        if (found := self._extended([size])) is None:
            return ZERO
        inner, (at,), ranges = found
        return sums.picked(inner.space, min(ranges), position, body(inner, at)) if ranges else body(inner, at)


def replaced(point: Sequence[Dim], axis: int, dim: Dim) -> Index:
    return (*point[:axis], dim, *point[axis + 1 :])


def progression(items: Sequence[Dim | Cond], offset: Dim) -> Dim | None:
    """The element at `offset`, if the elements go up in equal steps."""
    dims = [item for item in items if not isinstance(item, bool | Condition)]
    if len(dims) < len(items):
        return None
    steps = {later - earlier for earlier, later in pairwise(dims)} or {0}
    return dims[0] + steps.pop() * offset if len(steps) == 1 else None


def _combined(kind: str, terms: Sequence[Term]) -> Term:
    if kind == "greatest":
        return scalars.maximum(*terms)
    result = ZERO if kind == "sum" else ONE
    for term in terms:
        result = result + term if kind == "sum" else result * term
    return result


def _block(body: Term, point: Index, sizes: Sequence[Dim]) -> tuple[int, Dim] | None:
    """An axis whose variable the body divides by a factor of its size, and that factor."""
    for item in body.nested_atoms():
        for part in (part for dim in item.dims if isinstance(dim, Expr) for part in atoms_of(dim)):
            if part.kind == "floor" and part.args[0] in point and is_nonneg(part.args[1]) and of_sizes(part.args[1]):
                axis = point.index(part.args[0])
                if (blocks := exact_quotient(sizes[axis], part.args[1])) is not None and is_nonneg(blocks):
                    return axis, part.args[1]
    return None


def _cut(body: Term, point: Index) -> tuple[int, Dim] | None:
    """An axis, and a place along it that depends on sizes alone, where a guard of the body changes."""
    for item in body.nested_atoms():
        if item.kind == "guard" and item.tag == ">=" and isinstance(expr := item.dims[0], Expr):
            names = [name for name in expr.symbols if is_variable(name)]
            if len(names) == 1 and symbol(names[0]) in point:
                slope, rest = split(expr, intern_atom("symbol", (), names[0]))
                if slope in (1, -1) and of_sizes(rest):
                    return point.index(symbol(names[0])), -rest if slope == 1 else rest + 1
    return None
