"""Resize and Upsample."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from infer.dims import Dim, implies
from infer.kit import Site, Tensor, known_constants, op
from infer.ops.standard.values.floats import scaled_size


@op(
    "Resize",
    "Upsample",
    differs="Sizes are scaled in float32, and the region of interest does not change them. "
    "Keeping the aspect ratio skips an axis that counts from the end: the dims are then left open.",
)
def resize(node: Site) -> None:
    """Each resized dim is given, or is the input's times its scale, rounded down."""
    x, output = node.input(0), node.output
    if node.op_type == "Upsample" or node.opset < 11:
        scales, sizes = _unless_empty(node.optional(1)), None
    else:
        scales, sizes = _unless_empty(node.optional(2)), _unless_empty(node.optional(3))
    chosen, factors = node.attr("axes", None), node.attr("scales", None)
    if x.known_rank is None and not chosen and (counted := sizes or scales) and counted.fixed_shape:
        x.has_rank(prod(counted.fixed_shape))
    rank = node.rank_of(x, output)
    axes = [node.axis(axis, rank) for axis in chosen or range(rank)]
    inputs = [x.dim(axis) for axis in axes]
    resized: Sequence[Dim | None] = [None] * len(axes)
    if sizes and not scales:
        _one_per_axis(node, sizes, len(axes))
        resized = _target_sizes(node, inputs, sizes)
    elif scales and not sizes:
        _one_per_axis(node, scales, len(axes))
        factors = scales.elements
    if factors and len(factors) == len(axes):
        resized = [None if factor is None else scaled_size(node, size, factor) for size, factor in zip(inputs, factors)]
    dims: list[Dim | None] = list(x.dims)
    for axis, size in zip(axes, resized):
        dims[axis] = size
    node.computed_shape(output, dims)


def _unless_empty(tensor: Tensor | None) -> Tensor | None:
    """An empty vector stands for an input that is left out."""
    return tensor if tensor and tensor.fixed_shape != (0,) else None


def _one_per_axis(node: Site, given: Tensor, count: int) -> None:
    """The runtime counts the elements, whatever their shape."""
    if given.known_rank is not None:
        node.equal(given.size, count)


def _target_sizes(node: Site, inputs: list[Dim], sizes: Tensor) -> Sequence[Dim | None]:
    """The given sizes, or the nearest to them that keep the aspect ratio."""
    wanted, policy = node.sizes(sizes), node.attr("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        for have_size, size in zip(inputs, wanted):
            if size is not None and size != have_size:
                node.require(implies(have_size >= 1, size >= 1), implies(size >= 1, have_size >= 1))
        return wanted
    have, want = known_constants(node, inputs), known_constants(node, wanted)
    if have is None or want is None or 0 in have or min(node.attr("axes", None) or [0]) < 0:
        return [None] * len(inputs)
    ratios = np.array(want, np.float32) / np.array(have, np.float32)
    scale = ratios.min() if policy == "not_larger" else ratios.max()
    return [int(float(scale * np.float32(size)) + 0.5) for size in have]
