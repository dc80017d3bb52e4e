"""Operators that join, cut, repeat or pad along axes."""

from __future__ import annotations

from functools import partial

import numpy as np

from infer.dims import Dim, ceildiv, eq, implies, maximum, minimum
from infer.facts.types import INTEGER_RANGES
from infer.graph.constants import element_limit
from infer.kit.common import keeps_corners, listed, nonempty, numbers, rearranged, require_unless_empty, scalar
from infer.kit.registry import op
from infer.solver.site import Site
from infer.solver.state import Sketch
from infer.solver.tensor import Tensor


@op("Concat", differs="An empty input need not agree on the other axes. That it does is a listed assumption.")
def concat(node: Site) -> None:
    """All dims agree, except on the joined axis, where they add up."""
    concatenate(node, node.inputs, node.output)
    parts, output = node.inputs, node.output
    if output.rank == 1 and (shape := output.fixed_shape) and shape[0] <= element_limit(output.dtype):
        if any(part.elements for part in parts) and all(part.fixed_shape for part in parts):
            lists = [part.elements or (None,) * node.constant(part.size) for part in parts]
            output.has_elements([element for elements in lists for element in elements])
        return
    axis = node.axis("axis", output.rank, 1)
    filled = [part for part in parts if part.dim(axis) != 0] or parts
    if any(0 in part.dims for part in filled):
        return  # An empty part that takes up room on the axis leaves that room unwritten.
    if not rearranged(output, filled, lambda *arrays: np.concatenate(arrays, axis)):
        first, last = (part.sketch if node.knows(part.dim(axis) >= 1) else None for part in (filled[0], filled[-1]))
        output.has_sketch(Sketch(first and first.first, last and last.last))


def concatenate(node: Site, parts: list[Tensor], output: Tensor) -> None:
    axis = node.axis("axis", node.rank_of(*parts, output), *([1] if node.opset < 4 else []))
    shapes = [part.dims for part in parts]
    model = next((dims for dims in shapes if 0 not in dims), shapes[0])
    for dims in shapes:
        if dims[:axis] != model[:axis] or dims[axis + 1 :] != model[axis + 1 :]:
            for index, (dim, wanted) in enumerate(zip(dims, model)):
                if index != axis and dim != wanted:
                    require_unless_empty(node, eq(wanted, dim), [*model, *dims])
    output.has_shape([*model[:axis], sum([dims[axis] for dims in shapes]), *model[axis + 1 :]])


@op("Split")
def split(node: Site) -> None:
    """The outputs' sizes on the axis are listed, or equal but for a smaller last one, and add up to the input's."""
    x, outputs = node.input(0), node.outputs
    if x.known_rank is None:
        node.same_rank(x, *outputs)
    axis, count = node.axis("axis", x.rank, 0), len(outputs)
    total, sizes = x.dim(axis), listed(node, 1, "split")
    if not sizes and node.attr("num_outputs", None) is not None:
        chunk = ceildiv(total, count)
        sizes = [*[chunk] * (count - 1), total - (count - 1) * chunk]
    elif not sizes:
        node.require(eq(total % count, 0))
        sizes = [total // count] * count
    elif len(sizes) != count:
        node.fail(f"it lists {len(sizes)} sizes for {count} outputs")
    for output, size in zip(outputs, sizes):
        node.computed_shape(output, [*x.dims[:axis], size, *x.dims[axis + 1 :]])
    if node.attr("num_outputs", None) is None:
        node.equal(sum([output.dim(axis) for output in outputs]), total)
    start: Dim = 0
    for output in outputs if x.sketch else ():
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
        if size is None and (dim := dims[axis]) is not None and node.decide(eq(dim, 1)) is not False:
            dims[axis] = None
    node.computed_shape(output, dims)
    if not rearranged(output, [x], lambda array: np.broadcast_to(array, output.fixed_shape or ())):
        keeps_corners(output, x)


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
    node.computed_shape(output, [None if n is None else dim * n for dim, n in zip(x.has_rank(len(counts)), counts)])
    fixed = numbers(node, counts) if x.sketch else None
    if fixed is None or not rearranged(output, [x], lambda array: np.tile(array, fixed)):
        keeps_corners(output, x)


@op("Pad", differs="In `reflect` mode a pad must be smaller than its axis.")
def pad(node: Site) -> None:
    """Each padded dim grows by its two pads, which may be negative."""
    x, output, chosen = node.input(0), node.output, node.optional(3)
    pads = listed(node, 1, "pads" if node.opset > 1 else "paddings")
    if pads is None:
        node.malformed("it has no pads")
    half = len(pads) // 2
    rank = node.rank_of(x, output) if chosen or x.known_rank is not None else len(x.has_rank(half))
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
        dims[axis] = None if before is None or after is None else size + before + after
        if mode != "constant" and before is not None and after is not None and (before, after) != (0, 0):
            kept = size + minimum(before, 0) + minimum(after, 0)
            room = kept > (maximum(before, after, 0) if mode == "reflect" else 0)
            node.require(implies(nonempty(x.dims), room), implies(eq(size, 0), eq(before + after, 0)))
    node.computed_shape(output, dims)
    if rank == half == 1 and mode == "constant" and x.elements and x.dtype in INTEGER_RANGES:
        widths, fill = numbers(node, pads), scalar(given) if (given := node.optional(2)) else 0
        if widths and min(widths) >= 0 and sum(widths) + len(x.elements) <= element_limit(x.dtype):
            output.has_elements([*[fill] * widths[0], *x.elements, *[fill] * widths[1]])
