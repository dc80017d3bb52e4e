"""Operators that read or write at whole tuples of indices."""

from __future__ import annotations

from typing import NamedTuple

from infer.dims import Cond, Dim, Expr, all_of, eq, select, symbol, symbols_of
from infer.dims.forms import intern_atom, split

from ...algebra.space import Index, of_sizes
from ...algebra.terms import Term, Unsupported
from ..application import Application, nonempty, semantics
from ..formulas import Formulas
from ..reader import Element, Reader
from ..tensors import SymbolicTensor, TensorFacts
from .indexing import indexes_axis


def _columns(node: Application, most: int) -> list[SymbolicTensor]:
    """For each axis that the tuples index, the tensor of their entries for it."""
    indices = node.input(1)
    node.only_if(indices.rank, "its indices are a scalar")
    *shape, count = node.dims(1)
    if not isinstance(count, int) or not 1 <= count <= most:
        raise Unsupported("the length of its index tuples is not covered")

    def column(place: int) -> SymbolicTensor:
        def element(at: Reader, point: Index) -> Term:
            return at.read(indices, (*point, place))

        listed = indices.facts.elements
        facts = TensorFacts(indices.dtype, tuple(shape), listed and listed[place::count])
        if indices.array is not None:
            return SymbolicTensor(indices.name, facts, array=indices.array[..., place].copy())
        return SymbolicTensor(indices.name, facts, [indices], "Squeeze" if count == 1 else "Gather", element, element)

    return list(map(column, range(count)))


@semantics("GatherND")
def gather_nd(node: Application) -> Element:
    data, indices, batch = node.input(0), node.input(1), node.attr("batch_dims", 0)
    node.only_if(0 <= batch < min(data.rank, indices.rank), "it is malformed")
    columns = _columns(node, data.rank - batch)
    tuples, sizes = columns[0].dims, data.dims[batch : batch + len(columns)]
    shape = node.gives([*tuples, *data.dims[batch + len(columns) :]])
    # ONNX Runtime looks at no index of an empty result, and takes any count of tuples that the batch divides.
    same_batch = [eq(a, b) for a, b in zip(data.dims[:batch], tuples)]
    node.only_if(all(map(node.holds, same_batch)), "its batch may differ from that of its indices")
    node.needs(nonempty(data.dims[:batch]))
    for column, size in zip(columns, sizes):
        indexes_axis(node, column, size, checked=nonempty(shape))

    def element(at: Reader, point: Index) -> Term:
        def from_axis(at: Reader, places: Index) -> Term:
            if len(places) == len(sizes):
                return at.read(data, (*point[:batch], *places, *point[len(tuples) :]))
            position = at.read(indices, (*point[: len(tuples)], len(places)))
            return at.pick(sizes[len(places)], position, lambda at, place: from_axis(at, (*places, place)))

        return from_axis(at, ())

    return element


class _Stride(NamedTuple):
    """Where the tuples write along one axis: from `start` in equal steps, as one axis of the tuples goes up."""

    start: Dim
    step: int = 0
    axis: int | None = None


def _stride(node: Application, column: SymbolicTensor, size: Dim) -> _Stride:
    found = node.space.extended(column.dims) if column.of_sizes else None
    if found is None:
        raise Unsupported("its indices depend on data")
    space, point = found
    place = Formulas.assuming_nothing(column, space).integer(point)
    if place is not None:
        place = space.dim(select(space.condition(place < 0), place + size, place))
    if place is None or not space.store.implies(all_of(place >= 0, place < size)):
        raise Unsupported("its indices have no formula")
    if of_sizes(place):
        return _Stride(place)
    assert isinstance(place, Expr)
    for name in symbols_of(place) & space.ranges.keys():
        step, start = split(place, intern_atom("symbol", (), name))
        if isinstance(step, int) and step > 0 and of_sizes(start):
            return _Stride(start, step, point.index(symbol(name)))
    raise Unsupported("its indices do not go up in equal steps")


@semantics("ScatterND")
def scatter_nd(node: Application) -> Element:
    """Covers the tuples that name a block once each, as exporters write an assignment to a slice."""
    data, updates = node.input(0), node.input(2)
    node.gives(data.dims)
    columns = _columns(node, data.rank)
    tuples = columns[0].dims
    wanted = (*tuples, *data.dims[len(columns) :])
    node.requires(updates.rank == len(wanted), *map(eq, updates.dims, wanted))
    node.only_if(node.attr("reduction", "none") == "none", "it reduces")
    strides = [_stride(node, column, size) for column, size in zip(columns, data.dims)]
    moved = [stride.axis for stride in strides if stride.axis is not None]
    unmoved = [size for axis, size in enumerate(tuples) if axis not in moved]
    node.only_if(len(set(moved)) == len(moved), "it writes a diagonal")
    node.only_if(all(node.knows(size <= 1) for size in unmoved), "it may write an element twice")

    def element(at: Reader, point: Index) -> Term:
        written: list[Cond] = [nonempty(unmoved)]
        source: list[Dim] = [0] * len(tuples)
        for place, (start, step, axis) in zip(point, strides):
            if axis is None:
                written.append(eq(place, start))
            else:
                written += [place >= start, place < start + step * tuples[axis], eq((place - start) % step, 0)]
                source[axis] = (place - start) // step
        return at.within(written, lambda: at.read(updates, (*source, *point[len(strides) :])), at.read(data, point))

    return element
