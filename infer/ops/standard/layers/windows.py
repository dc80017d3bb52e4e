"""Convolutions and pooling: operators that slide a window over spatial axes."""

from __future__ import annotations

from infer.dims import Dim, implies, minimum
from infer.kit import (
    INT64,
    Site,
    Window,
    at_least_rank,
    image_dims,
    like_conv,
    like_pool,
    nonempty,
    op,
    positive_int,
    read_windows,
)

_WEIGHTS_AND_BIAS = {"Conv": (1, 2), "ConvInteger": (1, 4), "QLinearConv": (3, 8)}
"""Their positions among the inputs."""


@op(*_WEIGHTS_AND_BIAS)
def conv(node: Site) -> None:
    """The channels match the filters, and the kernel fits the padded input."""
    weights, bias = _WEIGHTS_AND_BIAS[node.op_type]
    like_conv(node, node.input(0), node.input(weights), node.optional(bias), node.output)


@op("ConvTranspose", differs="`SAME` padding is never negative, so a kernel below the stride gives a shorter output.")
def conv_transpose(node: Site) -> None:
    """Each spatial dim is `stride * (size - 1)` and the kernel's extent, less the pads."""
    x, weights = node.input(0), node.input(1)
    if stated_kernel := node.attr("kernel_shape", None):
        weights.has_shape([None, None, *stated_kernel])
    node.rank_of(weights, x, node.output)
    group = positive_int(node, "group", 1)
    depth, filters, *kernel = at_least_rank(node, weights, 3)
    batch, channels, *sizes = image_dims(node, x)
    node.equal(channels, depth)
    extras = node.attr("output_padding", None) or [0] * len(sizes)
    if len(extras) != len(sizes):
        node.fail(f"'output_padding' has {len(extras)} entries for {len(sizes)} axes")
    given = node.attr("output_shape", None)
    spatial = []
    for axis, (size, window, extra) in enumerate(zip(sizes, read_windows(node, kernel), extras)):
        if given:
            # The attribute may list the batch and the channels too, so it is read from its end.
            spatial.append(given[axis - len(sizes)])
            node.require(spatial[axis] < window.stride * size + window.extent)
        else:
            spatial.append(_spread_size(node, size, window, extra))
    node.require(nonempty(spatial))
    node.output.has_shape([batch, filters * group, *spatial])


def _spread_size(node: Site, size: Dim, window: Window, extra: int) -> Dim:
    full = window.stride * (size - 1) + window.extent + extra
    if window.same:
        return minimum(full, size * window.stride)
    if extra:
        node.require(size >= 1)
    return full - window.before - window.after


@op(
    "AveragePool",
    "LpPool",
    "MaxPool",
    differs="A window larger than its input gives size 0 or 1, not an error. "
    "`SAME` padding ignores the dilation, which the text counts: such a dim is left open.",
)
def pooling(node: Site) -> None:
    """Each spatial dim counts the windows that fit the padded input."""
    node.out(1).has_type(INT64)
    like_pool(node, node.input(0), node.output)
    node.same_shape(*node.outputs)


@op("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool")
def global_pooling(node: Site) -> None:
    """Each spatial dim becomes 1."""
    x = node.input(0)
    node.rank_of(x, node.output)
    batch, channels, *sizes = image_dims(node, x)
    node.require(implies(batch >= 1, nonempty([channels, *sizes])))
    node.output.has_shape([batch, channels, *[1] * len(sizes)])
