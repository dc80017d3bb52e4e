"""Operators that join, cut, repeat or pad along axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from infer.dims import Dim, ceildiv, eq, implies, maximum, minimum
from infer.kit import (
    INTEGER_RANGES,
    Site,
    Sketch,
    Tensor,
    divide_evenly,
    element_limit,
    input_or_attribute,
    known_constants,
    like_concat,
    nonempty,
    only_element,
    op,
    rearranged,
    with_dim,
)


@op("Concat", differs="An empty input need not agree on the other axes. That one which may be empty does is assumed.")
def concat(node: Site) -> None:
    """All dims agree, except on the joined axis, where they add up."""
    parts, output = node.inputs, node.output
    axis = node.attr("axis", 1) if node.opset < 4 else node.attr("axis")
    like_concat(node, parts, output, axis)
    shape = output.fixed_shape
    if shape is not None and len(shape) == 1 and shape[0] <= element_limit(output.dtype):
        _join_vectors(node, parts)
    else:
        _join_values(node, parts, node.axis(axis, output.rank))


def _join_vectors(node: Site, parts: list[Tensor]) -> None:
    """Shapes are put together this way, so it is worth doing without arrays."""
    if any(part.elements for part in parts) and all(part.fixed_shape for part in parts):
        lists = [part.elements or (None,) * node.constant(part.size) for part in parts]
        node.output.has_elements([element for elements in lists for element in elements])


def _join_values(node: Site, parts: list[Tensor], axis: int) -> None:
    filled = [part for part in parts if part.dim(axis) != 0] or parts
    # An empty part that takes up room on the axis leaves that room unwritten.
    if any(0 in part.dims for part in filled):
        return
    if not rearranged(node.output, filled, lambda *arrays: np.concatenate(arrays, axis)):
        first, last = (part.sketch if node.knows(part.dim(axis) >= 1) else None for part in (filled[0], filled[-1]))
        node.output.has_sketch(Sketch(first.first if first else None, last.last if last else None))


@op("Split")
def split(node: Site) -> None:
    """The outputs' sizes on the axis are listed, or equal but for a smaller last one, and add up to the input's."""
    x, outputs = node.input(0), node.outputs
    if x.known_rank is None:
        node.same_rank(x, *outputs)
    axis = node.axis("axis", x.rank, 0)
    total = x.dim(axis)
    for output, size in zip(outputs, _split_sizes(node, total, len(outputs))):
        node.computed_shape(output, with_dim(x.dims, axis, size))
    if node.attr("num_outputs", None) is None:
        node.equal(sum([output.dim(axis) for output in outputs]), total)
    if x.sketch:
        _split_values(x, outputs, axis)


def _split_sizes(node: Site, total: Dim, count: int) -> Sequence[Dim | None]:
    if sizes := input_or_attribute(node, 1, "split"):
        if len(sizes) != count:
            node.fail(f"it lists {len(sizes)} sizes for {count} outputs")
        return sizes
    if node.attr("num_outputs", None) is None:
        return [divide_evenly(node, total, count)] * count
    chunk = ceildiv(total, count)
    return [*[chunk] * (count - 1), total - (count - 1) * chunk]


def _split_values(x: Tensor, outputs: Sequence[Tensor], axis: int) -> None:
    start: Dim = 0
    for output in outputs:
        if isinstance(start, int) and (shape := output.fixed_shape):
            rearranged(output, [x], partial(np.take, indices=range(start, start + shape[axis]), axis=axis))
        start += output.dim(axis)


@op("Expand")
def expand(node: Site) -> None:
    """The input and the given shape broadcast to the output."""
    x, output = node.input(0), node.output
    target = node.sizes(node.input(1))
    node.require(*[size >= 0 for size in target if size is not None])
    dims: list[Dim | None] = list(node.broadcast(x.dims, [1 if size is None else size for size in target]))
    for axis, size in enumerate(target, len(dims) - len(target)):
        # A size that depends on data can only show where the input's dim may be 1.
        if size is None and (dim := dims[axis]) is not None and node.decide(eq(dim, 1)) is not False:
            dims[axis] = None
    node.computed_shape(output, dims)
    if not rearranged(output, [x], lambda array: np.broadcast_to(array, output.fixed_shape or ())):
        output.has_sketch(x.sketch)


@op("Tile")
def tile(node: Site) -> None:
    """Each dim is multiplied by its number of repeats."""
    x, repeats, output = node.input(0), node.input(1), node.output
    if node.opset < 6:
        node.computed_shape(output, [None] * x.rank)
        return
    repeats.has_shape([output.known_rank if x.known_rank is None else x.rank])
    counts = node.sizes(repeats)
    node.require(*[count >= 0 for count in counts if count is not None])
    dims = x.has_rank(len(counts))
    node.computed_shape(output, [None if count is None else dim * count for dim, count in zip(dims, counts)])
    fixed = known_constants(node, counts) if x.sketch else None
    if fixed is None or not rearranged(output, [x], lambda array: np.tile(array, fixed)):
        output.has_sketch(x.sketch)


@op("Pad", differs="In `reflect` mode a pad must be smaller than its axis.")
def pad(node: Site) -> None:
    """Each padded dim grows by its two pads, which may be negative."""
    x, output, chosen = node.input(0), node.output, node.optional(3)
    pads = input_or_attribute(node, 1, "pads" if node.opset > 1 else "paddings")
    if pads is None:
        node.malformed("it has no pads")
    half = len(pads) // 2
    if x.known_rank is None and not chosen:
        x.has_rank(half)
    rank = node.rank_of(x, output)
    axes = node.known_ints(chosen) if chosen else list(range(rank))
    if axes is None:
        node.computed_shape(output, [None] * rank)
        return
    if len(pads) != 2 * len(axes):
        node.fail(f"it has {len(pads)} pads for {len(axes)} axes")
    dims: list[Dim | None] = list(x.dims)
    mode = node.attr("mode", "constant")
    for axis, before, after in zip(axes, pads[:half], pads[half:]):
        size = x.dim(axis)
        if before is None or after is None:
            dims[axis] = None
            continue
        dims[axis] = size + before + after
        if mode != "constant" and (before, after) != (0, 0):
            _require_room_to_copy(node, x, size, before, after)
    node.computed_shape(output, dims)
    if rank == half == 1 and mode == "constant" and x.dtype in INTEGER_RANGES:
        _pad_vector(node, x, pads)


def _require_room_to_copy(node: Site, x: Tensor, size: Dim, before: Dim, after: Dim) -> None:
    """All modes but `constant` fill the pads from what negative pads leave of the axis."""
    kept = size + minimum(before, 0) + minimum(after, 0)
    has_room = kept > (maximum(before, after, 0) if node.attr("mode") == "reflect" else 0)
    node.require(implies(nonempty(x.dims), has_room), implies(eq(size, 0), eq(before + after, 0)))


def _pad_vector(node: Site, x: Tensor, pads: list[Dim | None]) -> None:
    if not (elements := x.elements):
        return
    widths = known_constants(node, pads)
    if widths and min(widths) >= 0 and sum(widths) + len(elements) <= element_limit(x.dtype):
        fill = only_element(node.optional(2)) if node.optional(2) else 0
        node.output.has_elements([*[fill] * widths[0], *elements, *[fill] * widths[1]])
