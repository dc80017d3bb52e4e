"""Convolutions, pooling and cropping, fused or in another layout."""

from __future__ import annotations

from functools import partial

from infer.dims import Dim, eq
from infer.kit import (
    Site,
    at_least_rank,
    like_conv,
    like_pool,
    op,
    positive_int,
    positive_ints,
    read_windows,
    relate,
    require_unless_empty,
)
from infer.ops.microsoft import contrib

blocked = partial(op, domain="com.microsoft.nchwc")
"""The layout that the optimizer's highest level chooses, with the channels padded to the machine's block size."""


@blocked("Conv")
@contrib("FusedConv", "NhwcConv", "NhwcFusedConv")
def fused_conv(node: Site) -> None:
    """As Conv; what is added to the result has its shape."""
    relate(node, "T T T T -> T")
    x, weights = node.input(0), node.input(1)
    if node.op_type == "NhwcConv":
        _conv_with_channels_last_filters(node)
        return
    like_conv(node, x, weights, node.optional(2), node.output, channels_last=node.op_type == "NhwcFusedConv")
    if addend := node.optional(3):
        dims = node.output.dims
        for dim, wanted in zip(addend.has_rank(len(dims)), dims):
            require_unless_empty(node, eq(dim, wanted), dims)


def _conv_with_channels_last_filters(node: Site) -> None:
    node.rank_of(node.input(1), node.input(0), node.output)
    batch, *sizes, _ = at_least_rank(node, node.input(0), 3)
    filters, *kernel, _ = node.input(1).dims
    counts = []
    for size, window in zip(sizes, read_windows(node, node.attr("kernel_shape", None) or kernel)):
        slack = size - 1 if window.same else size + window.before + window.after - window.extent
        counts.append(slack // window.stride + 1)
    node.output.has_shape([batch, *counts, filters])


@contrib("QLinearConv")
def quantized_conv(node: Site) -> None:
    """As Conv, with the channels last if `channels_last` says so."""
    relate(node, "X float32 X W float32 W float32 Y int32 -> Y")
    channels_last = bool(node.attr("channels_last", 0))
    like_conv(node, node.input(0), node.input(3), node.optional(8), node.output, channels_last=channels_last)


@contrib("ConvTransposeWithDynamicPads")
def conv_transpose_with_pads(node: Site) -> None:
    """As ConvTranspose, with the pads as an input."""
    relate(node, "T T int64 T -> T")
    node.rank_of(node.input(1), node.input(0), node.output)
    batch, channels, *sizes = at_least_rank(node, node.input(0), 3)
    depth, filters, *kernel = node.input(1).dims
    node.equal(channels, depth)
    node.input(2).has_shape([2 * len(sizes)])
    pads, extras = node.sizes(node.input(2)), node.attr("output_padding", None) or [0] * len(sizes)
    dims: list[Dim | None] = [batch, filters * positive_int(node, "group", 1)]
    explicit = node.attr("auto_pad", "NOTSET") == "NOTSET"
    for size, window, extra, before, after in zip(sizes, read_windows(node, kernel), extras, pads, pads[len(sizes) :]):
        full = window.stride * (size - 1) + window.extent + extra
        dims.append(full - before - after if explicit and before is not None and after is not None else None)
    node.computed_shape(node.output, dims)


@blocked("AveragePool", "MaxPool")
@contrib("MaxpoolWithMask", "NhwcMaxPool", "QLinearAveragePool")
def pooling(node: Site) -> None:
    """As MaxPool, with the channels last where the operator or `channels_last` says so."""
    relate(node, "T -> T")
    channels_last = node.op_type == "NhwcMaxPool" or bool(node.attr("channels_last", 0))
    like_pool(node, node.input(0), node.output, channels_last=channels_last)


@blocked("GlobalAveragePool", "GlobalMaxPool")
@contrib("QLinearGlobalAveragePool")
def global_pooling(node: Site) -> None:
    """Each spatial dim becomes 1."""
    relate(node, "T -> T")
    node.rank_of(node.input(0), node.output)
    dims = at_least_rank(node, node.input(0), 3)
    ones = [1] * (len(dims) - 2)
    node.output.has_shape([dims[0], *ones, dims[-1]] if node.attr("channels_last", 0) else [*dims[:2], *ones])


@contrib("CropAndResize")
def crop_and_resize(node: Site) -> None:
    """One patch of the given size for each region."""
    signature = "T[?, channels, ?, ?] T[regions, 4] int32[regions] int32[2] -> T"
    sizes = relate(node, signature)
    node.computed_shape(node.output, [sizes["regions"], sizes["channels"], *node.sizes(node.input(3))])


@contrib("GridSample")
def grid_sample(node: Site) -> None:
    """One sample of each channel for each point of the grid."""
    relate(node, "T[batch, channels, ?, ?] [batch, height, width, 2] -> T[batch, channels, height, width]")


@blocked("ReorderInput")
def reorder_input(node: Site) -> None:
    """The channels come first, and are padded to a block size that depends on the machine."""
    source = "batch, ..., channels" if node.attr("channels_last", 0) else "batch, channels, ..."
    relate(node, f"T[{source}] -> T[batch, padded, ...]", "padded >= channels")


@blocked("ReorderOutput")
def reorder_output(node: Site) -> None:
    """The padding of the channels goes."""
    result = "batch, ..., channels" if node.attr("channels_last", 0) else "batch, channels, ..."
    relate(node, f"T[batch, padded, ...] -> T[{result}]", "padded >= channels")


@blocked("Upsample")
def upsample(node: Site) -> None:
    """Each dim is multiplied by its whole scale."""
    relate(node, "T -> T")
    scales = positive_ints(node, "scales", 4)
    node.output.has_shape([dim * scale for dim, scale in zip(node.input(0).has_rank(4), scales)])
