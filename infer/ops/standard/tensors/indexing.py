"""Operators that pick or replace elements by position."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from infer.dims import Dim, Expr, all_of, ceildiv, maximum, minimum, ne, product, select
from infer.dims.forms import is_nonneg
from infer.kit import (
    INTEGER_RANGES,
    Assumed,
    Site,
    Sketch,
    Tensor,
    at_least_rank,
    element_array,
    input_or_attribute,
    known_constants,
    op,
    rearranged,
    require_in_range,
    require_unless_empty,
    source_rank,
)
from infer.ops.standard.values.elements import fit, largest_constant
from infer.ops.standard.values.lineage import common_difference

_TO_THE_END = (2**31 - 1, 2**63 - 1)
_HUGE = 10**9
"""From here on, a bound is taken to be an exporter's way of saying "no bound"."""


class _AxisSlice(NamedTuple):
    """The positions that a Slice takes from one axis."""

    first: Dim
    length: Dim
    step: Dim


@op("Slice", differs="An end of INT32_MAX or INT64_MAX means the far end of the axis, with a negative step too.")
def slice_(node: Site) -> None:
    """Each listed axis keeps the positions from its start to its end, both clamped, by its step."""
    x, output = node.input(0), node.output
    rank = node.rank_of(x, output)
    starts, ends = input_or_attribute(node, 1, "starts"), input_or_attribute(node, 2, "ends")
    if starts is None or ends is None:
        node.malformed("it needs starts and ends")
    steps = input_or_attribute(node, 4, "steps") or [1] * len(starts)
    axes = known_constants(node, input_or_attribute(node, 3, "axes") or range(len(starts)))
    if axes is None:
        _has_sliced_shape(node, x, [None] * rank)
        return
    if not len(starts) == len(ends) == len(steps) == len(axes):
        node.fail("its starts, ends, axes and steps differ in length")
    dims: list[Dim | None] = list(x.dims)
    spans: dict[int, _AxisSlice | None] = {}
    for given, start, end, step in zip(axes, starts, ends, steps):
        axis = node.axis(given, rank)
        span = spans[axis] = _slice_axis(node, x, axis, start, end, step)
        dims[axis] = None if span is None else span.length
    _has_sliced_shape(node, x, dims)
    if x.sketch:
        _slice_values(node, x, spans)


def _has_sliced_shape(node: Site, x: Tensor, dims: list[Dim | None]) -> None:
    """A dim that depends on data is at most the input's."""
    for formula, dim, size in zip(dims, node.computed_shape(node.output, dims), x.dims):
        if formula is None:
            node.require(dim <= size)


def _slice_axis(
    node: Site, x: Tensor, axis: int, start: Dim | None, end: Dim | None, step: Dim | None
) -> _AxisSlice | None:
    """None if too little is known of the bounds or of the direction."""
    if step == 0:
        node.fail("a step is 0")
    if start is None or end is None or step is None:
        return None
    node.require(ne(step, 0))
    forward = node.decide(step >= 1)
    # Backwards, it must be known whether the end is one of those that mean the far end.
    if forward is None or (not forward and isinstance(end, Expr) and largest_constant(end) >= _HUGE):
        return None
    size = x.dim(axis)
    first = _position(node, start, size)
    if end in _TO_THE_END:
        stop = size if forward else -1
    else:
        stop = _position(node, end, size)
    if forward:
        distance = minimum(stop - first, stop, size - first, size)
        first = maximum(first, 0)
    else:
        first = node.simplify(minimum(maximum(first, 0), size - 1))
        distance = minimum(first - stop, first + 1)
    return _AxisSlice(first, ceildiv(node.simplify(maximum(distance, 0)), step if forward else -step), step)


def _position(node: Site, bound: Dim, size: Dim) -> Dim:
    """A bound counted from the front. Past an end of the axis, any position beyond that end will do."""
    if isinstance(bound, int) and abs(bound) >= _HUGE:
        longest = bound if bound > 0 else -bound - 1
        if abs(bound) >= 2**62 or node.assume(size <= longest, Assumed.INT32):
            return size if bound > 0 else -1
    return bound if is_nonneg(bound) else node.simplify(select(bound < 0, bound + size, bound))


def _slice_values(node: Site, x: Tensor, spans: dict[int, _AxisSlice | None]) -> None:
    """`spans` has the axes that are sliced, with None where the positions are unknown."""
    output, elements, sketch = node.output, x.elements, x.sketch
    numeric = {axis: _numeric_slice(node, span) for axis, span in spans.items() if span and elements}
    known = {axis: cut for axis, cut in numeric.items() if cut is not None}
    if len(known) == len(spans):
        cuts = [known.get(axis, slice(None)) for axis in range(x.rank)]
        if x.rank == 1 and elements:
            output.has_elements(elements[cuts[0]] if output.fixed_shape != (0,) else None)
            return
        if rearranged(output, [x], lambda array: array[tuple(cuts)]):
            return
    if sketch and sketch.uniform:
        output.has_sketch(sketch)
    elif None not in spans.values():
        taken = [spans.get(axis) or _AxisSlice(0, size, 1) for axis, size in enumerate(x.dims)]
        first = _element_at(node, x, [span.first for span in taken])
        last = _element_at(node, x, [span.first + (span.length - 1) * span.step for span in taken])
        output.has_sketch(Sketch(first, last))


def _numeric_slice(node: Site, span: _AxisSlice) -> slice | None:
    numbers = known_constants(node, span)
    if numbers is None:
        return None
    first, length, step = numbers
    stop = first + length * step
    return slice(first, stop if stop >= 0 else None, step)


def _element_at(node: Site, tensor: Tensor, place: list[Dim]) -> Any:
    """One element, at a place that exists: a corner, or any element of an arithmetic progression."""
    sketch, dims = tensor.sketch, tensor.dims
    place = [0 if size == 1 else node.simplify(index) for index, size in zip(place, dims)]
    if sketch is None or not any(index != 0 for index in place):
        return sketch and sketch.first
    if all(index == size - 1 for index, size in zip(place, dims)):
        return sketch.last
    if sketch.first is None or (step := common_difference(node, tensor)) is None:
        return None
    offset = sum([index * product(dims[axis + 1 :]) for axis, index in enumerate(place)])
    return fit(node, sketch.first + offset * step, tensor.dtype)


@op("Gather")
def gather(node: Site) -> None:
    """The indices' dims take the place of the axis, and the indices stay inside it."""
    data, indices, output = node.input(0), node.input(1), node.output
    if indices.known_rank is None:
        source_rank(node, indices, output, data.rank - 1)
    axis = node.axis("axis", source_rank(node, data, output, indices.rank - 1), 0)
    dims = data.dims
    require_in_range(node, indices, dims[axis])
    output.has_shape([*dims[:axis], *indices.dims, *dims[axis + 1 :]])
    if sketch := data.sketch:
        _gather_values(node, data, indices, axis, sketch)


def _gather_values(node: Site, data: Tensor, indices: Tensor, axis: int, sketch: Sketch) -> None:
    output, positions, elements = node.output, node.known_ints(indices), data.elements
    if positions is not None and elements and data.rank == 1:
        output.has_elements([elements[position] for position in positions])
    elif positions is not None and elements and indices.fixed_shape is not None:
        rearranged(output, [data], partial(np.take, indices=np.reshape(positions, indices.fixed_shape), axis=axis))
    elif sketch.uniform:
        output.has_sketch(sketch)
    elif (chosen := indices.sketch) and data.dtype in INTEGER_RANGES:
        first = _element_along(node, data, [0] * data.rank, axis, chosen.first)
        last = _element_along(node, data, [size - 1 for size in data.dims], axis, chosen.last)
        output.has_sketch(Sketch(first, last))


def _element_along(node: Site, data: Tensor, corner: list[Dim], axis: int, index: Any) -> Any:
    """The element at `index` on one axis, and at a corner's position on the others."""
    if index is None:
        return None
    position = select(index < 0, index + data.dim(axis), index)
    return _element_at(node, data, [*corner[:axis], position, *corner[axis + 1 :]])


@op("GatherElements")
def gather_elements(node: Site) -> None:
    """The output has the indices' shape, which on the other axes fits inside the data's."""
    data, indices, output = node.input(0), node.input(1), node.output
    axis = _element_indices(node, data, indices, output)
    output.has_shape(indices.dims)
    if (positions := _positions(node, indices)) is not None and data.elements:
        rearranged(output, [data], lambda array: array[_along(positions, axis)])


@op("Scatter", "ScatterElements")
def scatter_elements(node: Site) -> None:
    """The output has the data's shape; the updates have the indices', which on the other axes fits inside it."""
    data, indices, output = node.input(0), node.input(1), node.output
    node.rank_of(*node.inputs, output)
    node.same_shape(data, output)
    node.same_shape(indices, node.input(2))
    _element_indices(node, data, indices, output)


def _element_indices(node: Site, data: Tensor, indices: Tensor, output: Tensor) -> int:
    """The indices stay inside the axis, and on the other axes their shape fits inside the data's. Returns the axis."""
    axis = node.axis("axis", node.rank_of(data, indices, output), 0)
    node.require(*[taken <= size for index, (taken, size) in enumerate(zip(indices.dims, data.dims)) if index != axis])
    require_in_range(node, indices, data.dim(axis))
    return axis


def _positions(node: Site, indices: Tensor) -> NDArray[Any] | None:
    known = node.known_ints(indices)
    return None if not known or indices.fixed_shape is None else np.reshape(known, indices.fixed_shape)


def _along(positions: NDArray[Any], axis: int) -> tuple[NDArray[Any], ...]:
    """The numpy index that takes these positions on one axis, and each element's own on the others."""
    grid = np.indices(positions.shape)
    return (*grid[:axis], positions, *grid[axis + 1 :])


def _tuple_indices(node: Site, data: Tensor, indices: Tensor, batch: int) -> list[Dim]:
    """The shape of what a tensor of index tuples selects."""
    dims, outer = at_least_rank(node, data, batch + 1), at_least_rank(node, indices, batch + 1)
    node.require(outer[-1] <= len(dims) - batch)
    width = node.constant(outer[-1])
    selected = [*outer[:-1], *dims[batch + width :]]
    if width:
        last = None if width == 1 else dims[batch + width - 1]
        require_in_range(node, indices, dims[batch], last_size=last, unless_empty=dims[batch + width :])
    if width > 1 and (positions := _positions(node, indices)) is not None:
        for column, size in zip(positions.reshape(-1, width).T, dims[batch:]):
            require_unless_empty(node, all_of(int(column.max()) < size, int(column.min()) >= -size), selected)
    return selected


@op("GatherND", differs="The data's batch dims need not equal the indices'; the output takes the indices'.")
def gather_nd(node: Site) -> None:
    """Each index tuple selects a slice of the data, after the batch dims."""
    data, indices, batch = node.input(0), node.input(1), node.attr("batch_dims", 0)
    node.output.has_shape(_tuple_indices(node, data, indices, batch))
    if batch == 0 and data.elements and (positions := _positions(node, indices)) is not None:
        rearranged(node.output, [data], lambda array: array[tuple(np.moveaxis(positions, -1, 0))])


@op("ScatterND")
def scatter_nd(node: Site) -> None:
    """The output has the data's shape; the updates have that of the slices that the index tuples select."""
    data, indices, updates = node.input(0), node.input(1), node.input(2)
    node.same_shape(data, node.output)
    updates.has_shape(_tuple_indices(node, data, indices, 0))
    array, new, positions = element_array(data), element_array(updates), _positions(node, indices)
    if data.elements and array is not None and new is not None and positions is not None:
        places = tuple(np.moveaxis(positions, -1, 0))
        hits = np.zeros(array.shape, int)
        np.add.at(hits, places, 1)
        if node.attr("reduction", "none") == "none" and hits.max() <= 1:
            array[places] = new[()]
            node.output.has_elements(array.ravel().tolist())
