"""Operators that pick or replace elements by position."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from infer.constraints.store import Assumed
from infer.dims import Dim, all_of, ceildiv, maximum, minimum, ne, product, select
from infer.dims.expr import is_nonneg
from infer.facts.types import INTEGER_RANGES
from infer.kit.common import (
    as_array,
    at_least_rank,
    listed,
    numbers,
    rank_differs,
    rearranged,
    require_in_range,
    require_unless_empty,
)
from infer.kit.registry import op
from infer.ops.standard.values.elements import fit, largest_constant
from infer.ops.standard.values.lineage import common_difference
from infer.solver.site import Site
from infer.solver.state import Sketch
from infer.solver.tensor import Tensor

_TO_THE_END = (2**31 - 1, 2**63 - 1)
_HUGE = 10**9
"""From here on, a bound is taken to be an exporter's way of saying "no bound"."""


@op("Slice", differs="An end of INT32_MAX or INT64_MAX means the far end of the axis, with a negative step too.")
def slice_(node: Site) -> None:
    """Each listed axis keeps the positions from its start to its end, both clamped, by its step."""
    x, output = node.input(0), node.output
    rank = node.rank_of(x, output)
    starts, ends = listed(node, 1, "starts"), listed(node, 2, "ends")
    if starts is None or ends is None:
        node.malformed("it needs starts and ends")
    steps = listed(node, 4, "steps") or [1] * len(starts)
    axes = numbers(node, listed(node, 3, "axes") or range(len(starts)))
    dims: list[Dim | None] = [None] * rank if axes is None else list(x.dims)
    windows: list[Any] = [slice(None)] * rank
    if axes is not None and not len(starts) == len(ends) == len(steps) == len(axes):
        node.fail("its starts, ends, axes and steps differ in length")
    for given, start, end, step in zip(axes or (), starts, ends, steps):
        axis = node.axis(given, rank)
        if step == 0:
            node.fail("a step is 0")
        if start is None or end is None or step is None or not _is_followed(node, end, step):
            dims[axis] = windows[axis] = None
        else:
            first, dims[axis] = slice_axis(node, x.dim(axis), start, end, step)
            windows[axis] = (first, dims[axis], step)
    for given_dim, dim, size in zip(dims, node.computed_shape(output, dims), x.dims):
        node.require(given_dim is not None or dim <= size)
    if x.sketch and axes is not None:
        _slice_values(node, x, windows)


def _is_followed(node: Site, end: Dim, step: Dim) -> bool:
    """The direction must be known; and backwards, whether the end is one of those that mean the far end."""
    node.require(ne(step, 0))
    forward = node.decide(step >= 1)
    return forward is not None and (forward or isinstance(end, int) or largest_constant(end) < _HUGE)


def _slice_values(node: Site, x: Tensor, windows: list[Any]) -> None:
    cuts, sketch = [], x.sketch
    for window in windows:
        fixed = numbers(node, window) if isinstance(window, tuple) and x.elements else None
        if fixed:
            first, count, step = fixed
            cuts.append(slice(first, first + count * step if first + count * step >= 0 else None, step))
        elif isinstance(window, slice):
            cuts.append(window)
    if len(cuts) == len(windows) == 1 and (elements := x.elements):
        node.output.has_elements(elements[cuts[0]] if node.output.fixed_shape != (0,) else None)
        return
    if len(cuts) == len(windows) and rearranged(node.output, [x], lambda array: array[tuple(cuts)]):
        return
    if sketch and sketch.uniform:
        node.output.has_sketch(sketch)
    elif None not in windows:
        spans = [window if isinstance(window, tuple) else (0, size, 1) for window, size in zip(windows, x.dims)]
        corners = [first for first, _, _ in spans], [first + (count - 1) * step for first, count, step in spans]
        node.output.has_sketch(Sketch(*[_element_at(node, x, corner) for corner in corners]))


def _element_at(node: Site, tensor: Tensor, place: list[Dim]) -> Any:
    """One element, at a place that exists: a corner, or any element of an arithmetic progression."""
    sketch, dims = tensor.sketch, tensor.dims
    place = [0 if size == 1 else node.simplify(index) for index, size in zip(place, dims)]
    if sketch is None or not any(index != 0 for index in place):
        return sketch and sketch.first
    if all(index == size - 1 for index, size in zip(place, dims)):
        return sketch.last
    if sketch.first is None or (step := common_difference(tensor)) is None:
        return None
    offset = sum([index * product(dims[axis + 1 :]) for axis, index in enumerate(place)])
    return fit(node, sketch.first + offset * step, tensor.dtype)


def slice_axis(node: Site, size: Dim, start: Dim, end: Dim, step: Dim) -> tuple[Dim, Dim]:
    """The first position taken from an axis, and the number of them. The step's sign must be known."""

    def position(bound: Dim) -> Dim:
        """Counted from the front; past an end of the axis, any position beyond that end will do."""
        reach = abs(bound) if isinstance(bound, int) else 0
        if reach >= 2**62 or (reach >= _HUGE and node.assume(size <= reach - (bound != reach), Assumed.INT32)):
            return size if bound == reach else -1
        return bound if is_nonneg(bound) else node.simplify(select(bound < 0, bound + size, bound))

    first, forward = position(start), node.knows(step >= 1)
    last = (size if forward else -1) if end in _TO_THE_END else position(end)
    if forward:
        span = minimum(last - first, last, size - first, size)
        first = maximum(first, 0)
    else:
        first = node.simplify(minimum(maximum(first, 0), size - 1))
        span = minimum(first - last, first + 1)
    return first, ceildiv(node.simplify(maximum(span, 0)), step if forward else -step)


@op("Gather")
def gather(node: Site) -> None:
    """The indices' dims take the place of the axis, and the indices stay inside it."""
    data, indices, output = node.input(0), node.input(1), node.output
    if indices.known_rank is None:
        rank_differs(indices, output, data.rank - 1)
    axis = node.axis("axis", rank_differs(data, output, indices.rank - 1), 0)
    dims = data.dims
    require_in_range(node, indices, dims[axis])
    output.has_shape([*dims[:axis], *indices.dims, *dims[axis + 1 :]])
    if data.sketch is None:
        return
    positions, elements = node.known_ints(indices), data.elements
    if positions is not None and elements and len(dims) == 1:
        output.has_elements([elements[position] for position in positions])
    elif positions is not None and elements and indices.fixed_shape is not None:
        rearranged(output, [data], partial(np.take, indices=np.reshape(positions, indices.fixed_shape), axis=axis))
    elif data.sketch.uniform:
        output.has_sketch(data.sketch)
    elif (chosen := indices.sketch) and data.dtype in INTEGER_RANGES:
        output.has_sketch(Sketch(_corner(node, data, axis, chosen.first, 0), _corner(node, data, axis, chosen.last, 1)))


def _corner(node: Site, data: Tensor, axis: int, index: Any, far: int) -> Any:
    """The element at `index` on one axis, and at the near or far end of the others."""
    if index is None:
        return None
    place = [far * (size - 1) for size in data.dims]
    place[axis] = select(index < 0, index + data.dim(axis), index)
    return _element_at(node, data, place)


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
    node.same_rank(*node.inputs, *([output] if output.known_rank is not None else []))
    node.same_shape(data, output)
    node.same_shape(indices, node.input(2))
    _element_indices(node, data, indices, output)


def _element_indices(node: Site, data: Tensor, indices: Tensor, output: Tensor) -> int:
    axis = node.axis("axis", node.rank_of(data, indices, output), 0)
    node.require(*[taken <= size for index, (taken, size) in enumerate(zip(indices.dims, data.dims)) if index != axis])
    require_in_range(node, indices, data.dim(axis))
    return axis


def _positions(node: Site, indices: Tensor) -> NDArray[Any] | None:
    known = node.known_ints(indices)
    return None if not known or indices.fixed_shape is None else np.reshape(known, indices.fixed_shape)


def _along(positions: NDArray[Any], axis: int) -> tuple[NDArray[Any], ...]:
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
        require_in_range(node, indices, dims[batch], last, unless_empty=dims[batch + width :])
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
    array, new, positions = as_array(data), as_array(updates), _positions(node, indices)
    if data.elements and array is not None and new is not None and positions is not None:
        places = tuple(np.moveaxis(positions, -1, 0))
        hits = np.zeros(array.shape, int)
        np.add.at(hits, places, 1)
        if node.attr("reduction", "none") == "none" and hits.max() <= 1:
            array[places] = new[()]
            node.output.has_elements(array.ravel().tolist())
