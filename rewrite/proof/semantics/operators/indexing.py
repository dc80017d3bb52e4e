"""Operators that pick elements by their position."""

from __future__ import annotations

import numpy as np

from infer.constraints import Assumed
from infer.dims import Cond, Condition, Dim, all_of, ceildiv, implies, maximum, minimum, ne, select

from ...algebra.space import Index
from ...algebra.terms import Term, Unsupported
from ..application import Application, Risk, inside, nonempty, semantics
from ..formulas import SENTINEL, corners, largest_number
from ..reader import Element, Reader, replaced
from ..tensors import SymbolicTensor

_FAR_END = (2**31 - 1, 2**63 - 1)
"""As an end, ONNX Runtime reads these as the far end of the axis, whichever way the step goes."""

_BEYOND_ANY_SIZE = 2**62


@semantics("Slice")
def slice_(node: Application) -> Element:
    x, starts, ends = node.input(0), node.entries(1, "starts"), node.entries(2, "ends")
    node.only_if(starts is not None and ends is not None, "it lacks starts or ends")
    assert starts is not None and ends is not None
    if not node.has_ints(3, "axes"):
        node.gives([node.unknown_size(at_most=dim) for dim in x.dims])
    axes = node.axes(node.ints(3, "axes") or range(len(starts)), x.rank)
    steps = node.entries(4, "steps") or [1] * len(starts)
    node.only_if(len(starts) == len(ends) == len(steps) == len(axes) and 0 not in steps, "it is malformed")
    dims, firsts = list(node.dims(0)), {}
    for axis, start, end, step in zip(axes, starts, ends, steps):
        if start is None or end is None or step is None or not _has_known_direction(node, end, step):
            dims[axis] = node.unknown_size(at_most=dims[axis])
        else:
            firsts[axis], dims[axis] = _sliced_axis(node, dims[axis], start, end, step)
    node.gives(dims)
    strides = node.ints(4, "steps") or [1] * len(axes)

    def element(at: Reader, point: Index) -> Term:
        for axis, step in zip(axes, strides):
            point = replaced(point, axis, at.space.dim(firsts[axis]) + step * point[axis])
        return at.read(x, point)

    return element


def _has_known_direction(node: Application, end: Dim, step: Dim) -> bool:
    """Backwards, a computed end might be one of those that mean the far end."""
    node.requires(ne(step, 0))
    plain_end = isinstance(end, int) or largest_number(end) < SENTINEL
    return node.knows(step >= 1) or (node.knows(step <= -1) and plain_end)


def _sliced_axis(node: Application, size: Dim, start: Dim, end: Dim, step: Dim) -> tuple[Dim, Dim]:
    """The first position that is taken, if any is, and how many are."""
    forwards, begin = node.knows(step >= 1), _from_the_front(node, start, size)
    if end in _FAR_END:
        stop = size if forwards else -1
    else:
        stop = _from_the_front(node, end, size)
    if forwards:
        # `min(stop, size) - max(begin, 0)`, multiplied out so that equal lengths come out in one form.
        first, length = maximum(begin, 0), minimum(stop - begin, stop, size - begin, size)
    else:
        first = node.space.dim(minimum(maximum(begin, 0), size - 1))
        length = minimum(first - stop, first + 1)
    return first, ceildiv(node.space.dim(maximum(length, 0)), step if forwards else -step)


def _from_the_front(node: Application, bound: Dim, size: Dim) -> Dim:
    """For a bound that lies outside the axis, any position on that side will do."""
    if isinstance(bound, int) and abs(bound) >= SENTINEL:
        outside = size <= bound if bound > 0 else size < -bound
        if abs(bound) >= _BEYOND_ANY_SIZE or node.holds(outside, Assumed.INT32):
            return size if bound > 0 else -1
    return node.space.dim(select(bound < 0, bound + size, bound))


def indexes_axis(node: Application, indices: SymbolicTensor, size: Dim, checked: Cond = True) -> None:
    """Indices that are known must lie inside the axis, where the runtime has `checked` them. Others are a risk."""
    if indices.array is not None:
        known: list[Dim] = [int(end(indices.array)) for end in (np.min, np.max) if indices.array.size]
    else:
        known = [item for item in indices.facts.elements or () if item is not None and not isinstance(item, Condition)]
    node.requires(*[implies(checked, inside(index, size)) for index in known])
    if checked is not True:
        node.needs(*[inside(index, size) for index in known])
    if indices.array is None and indices.listed is None:
        node.risks.append(Risk("index", indices, size, node.holds(implies(nonempty(indices.dims), checked))))
        # The first and the last index are really read, which is how a table of positions limits a length.
        ends = [inside(index, size) for index in corners(indices, node.space) if index is not None]
        filled = all_of(checked, nonempty(indices.dims))
        if (space := node.space.given(filled)) is not None:
            node.requires(*[implies(filled, space.condition(condition)) for condition in ends or [size >= 1]])


@semantics("Gather")
def gather(node: Application) -> Element:
    data, indices = node.input(0), node.input(1)
    axis = node.axis(0, data.rank)
    indexes_axis(node, indices, data.dims[axis])
    node.gives([*data.dims[:axis], *indices.dims, *data.dims[axis + 1 :]])

    def element(at: Reader, point: Index) -> Term:
        front, middle, back = point[:axis], point[axis : axis + indices.rank], point[axis + indices.rank :]
        return at.pick(data.dims[axis], at.read(indices, middle), lambda at, i: at.read(data, (*front, i, *back)))

    return element


@semantics("GatherElements")
def gather_elements(node: Application) -> Element:
    data, indices = node.input(0), node.input(1)
    node.only_if(data.rank == indices.rank, "its inputs differ in rank")
    axis = node.axis(0, data.rank)
    node.requires(*[indices.dims[other] <= data.dims[other] for other in range(data.rank) if other != axis])
    indexes_axis(node, indices, data.dims[axis])
    node.gives(indices.dims)
    return lambda at, point: at.pick(
        data.dims[axis], at.read(indices, point), lambda at, i: at.read(data, replaced(point, axis, i))
    )


@semantics("Trilu")
def trilu(node: Application) -> Element:
    x, upper = node.input(0), node.attr("upper", 1)
    node.only_if(x.rank >= 2, "its input is not a matrix")
    node.gives(x.dims)
    node.only_numbers()
    shift = node.scalar(1, "diagonal") if node.optional(1) else 0
    if shift is None:
        raise Unsupported("its diagonal depends on data")

    def element(at: Reader, point: Index) -> Term:
        above = point[-1] - point[-2] - shift
        return at.within([above >= 0 if upper else above <= 0], lambda: at.read(x, point))

    return element
