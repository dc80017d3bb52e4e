"""Convolutions and pooling: operators that slide a window over spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from infer.constraints.store import Assumed
from infer.dims import Dim, Expr, ceildiv, eq, implies, minimum, select
from infer.facts.types import INT64
from infer.kit.common import at_least_rank, nonempty, positive_ints
from infer.kit.registry import op
from infer.solver.site import Site
from infer.solver.tensor import Tensor

_AXIS_NAMES = {3: "ncl", 4: "nchw", 5: "ncdhw"}


class Window(NamedTuple):
    """On one spatial axis."""

    kernel: Dim
    stride: int
    dilation: int
    before: int
    after: int
    same: bool

    @property
    def extent(self) -> Dim:
        return self.dilation * (self.kernel - 1) + 1


def windows(node: Site, kernel: Sequence[Dim]) -> list[Window]:
    count, mode = len(kernel), node.attr("auto_pad", "NOTSET")
    pads = (node.attr("pads", None) if mode in ("NOTSET", "") else None) or [0] * 2 * count
    if len(pads) != 2 * count:
        node.fail(f"'pads' has {len(pads)} entries for {count} axes")
    steps = zip(
        kernel, positive_ints(node, "strides", count), positive_ints(node, "dilations", count), pads, pads[count:]
    )
    return [Window(*step, mode.startswith("SAME")) for step in steps]


def channels_first(node: Site, x: Tensor, channels_last: bool) -> tuple[Dim, ...]:
    dims = at_least_rank(node, x, 3)
    dims = (dims[0], dims[-1], *dims[1:-1]) if channels_last else dims
    for dim, name in zip(dims, _AXIS_NAMES.get(len(dims), "nc")):
        if isinstance(dim, Expr) and dim.key[0] == "?" and (origin := node.scope.engine.store.symbols.origin(dim)):
            origin.hint = origin.hint or name
    return dims


def _has_layout(output: Tensor, dims: Sequence[Dim | None], channels_last: bool) -> None:
    output.has_shape([dims[0], *dims[2:], dims[1]] if channels_last else dims)


def _filter(node: Site, x: Tensor, weights: Tensor) -> tuple[Dim, ...]:
    if kernel := node.attr("kernel_shape", None):
        weights.has_shape([None, None, *kernel])
    node.rank_of(weights, x, node.output)
    if node.attr("group", 1) < 1:
        node.malformed("'group' must be positive")
    return at_least_rank(node, weights, 3)


def convolve(node: Site, x: Tensor, weights: Tensor, bias: Tensor | None, channels_last: bool = False) -> None:
    filters, depth, *kernel = _filter(node, x, weights)
    batch, channels, *sizes = channels_first(node, x, channels_last)
    group = node.attr("group", 1)
    node.equal(channels, depth * group)
    node.equal(filters % group, 0)
    if bias:
        bias.has_shape([filters])
    dims = [batch, filters]
    for size, window in zip(sizes, windows(node, kernel)):
        slack = size - 1 if window.same else size + (window.before + window.after - window.extent)
        node.require(slack >= 0)
        dims.append((slack + window.stride) // window.stride)
    _has_layout(node.output, dims, channels_last)


@op("Conv", "ConvInteger", "QLinearConv")
def conv(node: Site) -> None:
    """The channels match the filters, and the kernel fits the padded input."""
    weights, bias = {"Conv": (1, 2), "ConvInteger": (1, 4), "QLinearConv": (3, 8)}[node.op_type]
    convolve(node, node.input(0), node.input(weights), node.optional(bias))


@op("ConvTranspose", differs="`SAME` padding is never negative, so a kernel below the stride gives a shorter output.")
def conv_transpose(node: Site) -> None:
    """Each spatial dim is `stride * (size - 1)` and the kernel's extent, less the pads."""
    x = node.input(0)
    depth, filters, *kernel = _filter(node, x, node.input(1))
    batch, channels, *sizes = channels_first(node, x, False)
    node.equal(channels, depth)
    dims = [batch, filters * node.attr("group", 1)]
    extras, given = node.attr("output_padding", None) or [0] * len(sizes), node.attr("output_shape", None)
    if len(extras) != len(sizes):
        node.fail(f"'output_padding' has {len(extras)} entries for {len(sizes)} axes")
    for size, window, extra in zip(sizes, windows(node, kernel), extras):
        full = window.stride * (size - 1) + window.extent + extra
        dims.append(minimum(full, size * window.stride) if window.same else full - window.before - window.after)
        if given:
            dims[-1] = given[len(dims) - 3 - len(sizes)]
            node.require(dims[-1] < window.stride * size + window.extent)
        elif extra and not window.same:
            node.require(size >= 1)
    node.require(nonempty(dims[2:]))
    node.output.has_shape(dims)


def pool(node: Site, x: Tensor, outputs: Sequence[Tensor], channels_last: bool = False) -> None:
    kernel = node.attr("kernel_shape")
    x.has_rank(len(positive_ints(node, "kernel_shape", len(kernel), None)) + 2)
    batch, channels, *sizes = channels_first(node, x, channels_last)
    node.require(implies(batch >= 1, nonempty([channels, *sizes])))
    dims: list[Dim | None] = [batch, channels]
    dims += [_pooled(node, size, window) for size, window in zip(sizes, windows(node, kernel))]
    _has_layout(outputs[0], dims, channels_last)
    node.same_shape(*outputs)


def _pooled(node: Site, size: Dim, window: Window) -> Dim | None:
    stride, before = window.stride, window.before
    padded = size + before + window.after
    if window.same and window.extent != window.kernel:
        return None
    if window.same:
        padded = (ceildiv(size, stride) - 1) * stride + window.kernel
    slack = padded - window.extent
    node.require(slack > -2 * stride)
    if node.attr("ceil_mode", 0) == 1:
        # The last window may not start in the padding after the input.
        return (
            ceildiv(slack, stride) + 1
            if window.same
            else minimum(ceildiv(slack, stride) + 1, ceildiv(size + before, stride))
        )
    if node.knows(eq(slack % stride, 0)) or node.assume(slack >= 0, Assumed.WINDOW):
        return slack // stride + 1
    return select(slack >= 0, slack // stride, ceildiv(slack, stride)) + 1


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
    pool(node, node.input(0), node.outputs)


@op("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool")
def global_pooling(node: Site) -> None:
    """Each spatial dim becomes 1."""
    x = node.input(0)
    node.rank_of(x, node.output)
    batch, channels, *sizes = channels_first(node, x, False)
    node.require(implies(batch >= 1, nonempty([channels, *sizes])))
    node.output.has_shape([batch, channels, *[1] * len(sizes)])
