"""Reading one element of a tensor, as a term."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise
from itertools import product as combinations
from math import inf, prod
from typing import TypeAlias

from infer.constraints import check_time
from infer.dims import Cond, Condition, Dim, Expr, eq, maximum, minimum, select, symbol
from infer.dims.forms import atoms_of, exact_quotient, intern_atom, is_nonneg, split
from infer.graph import FLOAT

from ...rounding import absorbs
from ..algebra import scalars, sums
from ..algebra.space import Index, Space, is_variable, of_sizes
from ..algebra.terms import ONE, ZERO, Term, Unsupported, atom, times, total
from .scores import is_made_of_scores
from .tensors import SymbolicTensor

MAX_UNROLLED = 32
MAX_CUTS = 8
MAX_EFFORT = 20_000

Element: TypeAlias = "Callable[[Reader, Index], Term]"
"""Gives the element of a tensor at a point."""


class Mode(Enum):
    EXACT = "float arithmetic is an unknown function"
    REAL = "float arithmetic is that of the reals"
    UNROLLED = "as REAL, with short reductions written out"
    MASKED = "as REAL, but a mask hides an element from a softmax altogether"


@dataclass
class Reading:
    """How elements are read for one comparison, and a record of what was read."""

    opened: Container[SymbolicTensor]
    """The tensors whose definitions are used. All others stand for themselves."""
    mode: Mode = Mode.REAL
    max_effort: int = MAX_EFFORT
    minds_last_bits: bool = False
    """An operator that amplifies rounding is read exactly in any mode, with all that it is computed from."""
    no_masked_rows: bool = False
    """It is given that each row of a softmax has an element that no mask hides."""
    read_as_flag: bool = False
    """An element that is scaled into a mask was taken to be 0 or 1."""
    amplifier: SymbolicTensor | None = None
    """The first tensor that was read so."""
    used_reals: bool = False
    """Float arithmetic was read as that of the reals."""
    read_rounded: bool = False
    """A constant that float arithmetic gave was read."""
    effort: int = 0
    """The weight of all the terms that were built or compared."""
    rounded: bool = False
    """A coefficient was granted a rounding error."""
    observer: Callable[[SymbolicTensor, Term], None] | None = None
    """Is told each element that a definition gave."""

    def spend(self, term: Term) -> None:
        check_time()
        self.effort += 1 + term.weight
        if self.effort > self.max_effort:
            raise Unsupported("the formula of an element grew too large")


class Reader:
    """Gives elements at points of one space. The semantics of the operators are written against this."""

    def __init__(self, space: Space, reading: Reading, mode: Mode | None = None) -> None:
        self.space, self.reading, self.mode = space, reading, mode or reading.mode
        self._known: dict[tuple[SymbolicTensor, Index], Term] = {}
        self._inner: dict[Space, Reader] = {}

    def read(self, tensor: SymbolicTensor, point: Sequence[Dim]) -> Term:
        key = (tensor, tuple(map(self.space.dim, point)))
        if key not in self._known:
            self._known[key] = self._defined_or_loaded(*key)
            self.reading.spend(self._known[key])
        return self._known[key]

    def _defined_or_loaded(self, tensor: SymbolicTensor, point: Index) -> Term:
        element = tensor.exact_element if self.mode is Mode.EXACT else tensor.element
        if element is None or tensor not in self.reading.opened:
            return self._load(tensor, point)
        if self.mode is not Mode.EXACT:
            tests_mask = self.mask_bound(tensor.op_type, tensor.inputs) is not None
            if self.reading.minds_last_bits and tensor.amplifies and not tests_mask:
                self.reading.amplifier = self.reading.amplifier or tensor
                return self._exact.read(tensor, point)
            self.reading.used_reals |= tensor.is_rounded
        term = element(self, point)
        if self.reading.observer:
            self.reading.observer(tensor, term)
        return term

    def mask_bound(self, op_type: str, inputs: Sequence[SymbolicTensor]) -> float | None:
        """For a test whether a bias of a softmax is above a number that only a mask can reach: that number.

        Only scores are assumed to be far smaller than a mask. Any other tensor may be NaN, or as low as the bound.
        """
        array = inputs[1].array if self.mode is Mode.MASKED and op_type == "Greater" else None
        if array is None or array.shape or inputs[1].dtype != FLOAT:
            return None
        bound = float(array)
        return bound if -inf < bound < 0 and absorbs(bound, FLOAT) and is_made_of_scores(inputs[0]) else None

    @cached_property
    def _exact(self) -> Reader:
        return Reader(self.space, self.reading, Mode.EXACT)

    def broadcast(self, tensor: SymbolicTensor, point: Sequence[Dim], sizes: Sequence[Dim]) -> Term:
        """The element at a point of `tensor` broadcast to `sizes`."""
        return self.read(tensor, self.before_broadcast(tensor.dims, point, sizes))

    def before_broadcast(self, dims: Sequence[Dim], point: Sequence[Dim], sizes: Sequence[Dim]) -> list[Dim]:
        """The point under `dims` that broadcasting to `sizes` copies to `point`."""
        added, space, source = len(sizes) - len(dims), self.space, list[Dim]()
        for dim, at, size in zip(map(space.dim, dims), point[added:], sizes[added:]):
            if dim == 1:
                source.append(0)
            elif dim == space.dim(size):
                source.append(at)
            else:
                source.append(select(space.condition(eq(dim, 1)), 0, at))
        return source

    def _load(self, tensor: SymbolicTensor, point: Index) -> Term:
        """An offset outside the tensor belongs to a point that a guard hides, so any term will do for it."""
        offset = self.space.offset(point, tensor.dims)
        self.reading.read_rounded |= tensor.magnitude is not None
        if tensor.array is not None and isinstance(offset, int):
            return tensor.stored(offset) if 0 <= offset < tensor.array.size else ZERO
        if tensor.fill is not None:
            return tensor.fill
        if (pattern := tensor.pattern) is not None:
            return pattern(self, point)
        elements = tensor.facts.elements
        if elements and isinstance(offset, int):
            item = elements[offset] if 0 <= offset < len(elements) else 0
            if item is not None:
                return self._listed(item)
        elif listed := tensor.listed:
            if (formula := progression(listed, offset)) is not None:
                return self.index(formula)
            if tensor.array is None:
                return total(times(self.guard(eq(offset, at)), self._listed(item)) for at, item in enumerate(listed))
        return atom("load", tensor, [offset])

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
        if found[0] not in self._inner:
            self._inner[found[0]] = Reader(found[0], self.reading, self.mode)
        inner = self._inner[found[0]]
        return inner, found[1], {name: size for name, size in found[0].ranges.items() if name not in self.space.ranges}

    def reduce(self, kind: str, sizes: Sequence[Dim], body: Element, cuts: int = MAX_CUTS) -> Term:
        """The `sum`, `greatest` or `product` of `body` over all points below `sizes`."""
        sizes = [self.space.dim(size) for size in sizes]
        fixed = [size for size in sizes if isinstance(size, int)]
        if self.mode is Mode.UNROLLED and 1 < prod(fixed) <= MAX_UNROLLED:
            return self._unrolled(kind, sizes, body)
        if (found := self._extended(sizes)) is None:
            return _combined(kind, [])
        inner, point, ranges = found
        term = body(inner, point)
        if not ranges:
            return term
        if kind == "greatest" and self.mode is Mode.MASKED and self._is_any(term, sizes):
            return scalars.positive(self.sum(sizes, lambda at, place: scalars.as_one_factor(body(at, place))))
        if cuts and (cut := _cut(term, point)):
            return self._in_two_pieces(kind, sizes, body, cuts - 1, *cut)
        if cuts and (block := _block(term, point, sizes)):
            return self._in_blocks(kind, sizes, body, cuts - 1, *block)
        if kind == "greatest":
            return sums.greatest(ranges, term, self._has_points(sizes))
        return sums.summed(inner.space, ranges, term) if kind == "sum" else sums.bound(kind, ranges, term)

    def _is_any(self, body: Term, sizes: Sequence[Dim]) -> bool:
        """Whether the greatest of it says that any is true, which a masked softmax finds by counting."""
        return all(item.boolean for item in body.atoms()) and body * body == body and self._has_points(sizes)

    def _has_points(self, sizes: Sequence[Dim]) -> bool:
        return all(self.space.knows(size >= 1) for size in sizes)

    def _in_two_pieces(self, kind: str, sizes: Sequence[Dim], body: Element, cuts: int, axis: int, place: Dim) -> Term:
        place = self.space.dim(minimum(maximum(place, 0), sizes[axis]))

        def later(at: Reader, point: Index) -> Term:
            return body(at, replaced(point, axis, point[axis] + place))

        front = self.reduce(kind, replaced(sizes, axis, place), body, cuts)
        back = self.reduce(kind, replaced(sizes, axis, sizes[axis] - place), later, cuts)
        return _combined(kind, [front, back])

    def _in_blocks(self, kind: str, sizes: Sequence[Dim], body: Element, cuts: int, axis: int, length: Dim) -> Term:
        def blockwise(at: Reader, point: Index) -> Term:
            return body(at, replaced(point[:-1], axis, point[axis] * length + point[-1]))

        return self.reduce(kind, [*replaced(sizes, axis, sizes[axis] // length), length], blockwise, cuts)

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
        if (source := sums.picking(position)) is not None:
            # The position is itself picked from a table, so one form serves whichever of the two is gathered first.
            length, first, entry = source
            return self.pick(length, first, lambda at, place: at.pick(size, entry(place), body))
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
