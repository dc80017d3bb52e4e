"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from infer.dims import Cond, Dim, eq, maximum
from infer.kit import read_windows

from ..algebra.casts import wrapped
from ..algebra.scalars import inverse
from ..algebra.space import Index
from ..algebra.terms import INFINITY, ONE, ZERO, Term
from .call import Call, meaning
from .pointwise import only_floats
from .values import Element, Reader


class Axis(NamedTuple):
    size: Dim
    kernel: Dim
    stride: int
    dilation: int
    before: Dim
    after: Dim
    overhangs: bool
    """The last window may reach past the padding."""

    def place(self, output: Dim, tap: Dim) -> Dim:
        return output * self.stride + tap * self.dilation - self.before

    def inside(self, place: Dim) -> list[Cond]:
        return [self.before == 0 or place >= 0, (self.after == 0 and not self.overhangs) or place < self.size]


def _axes(node: Call, kernel: Sequence[Dim]) -> list[Axis]:
    mode, axes = node.attr("auto_pad", "NOTSET"), []
    node.only_if(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "its auto_pad is unknown")
    node.only_if(mode == "NOTSET" or not node.attr("pads"), "it has both pads and auto_pad")
    for size, count, window in zip(node.input(0).dims[2:], node.shape[2:], read_windows(node.site, kernel)):
        before: Dim = window.before
        after: Dim = window.after
        node.only_if(min(window.before, window.after) >= 0, "a pad is negative")
        if window.same:
            plain = (window.dilation == 1 or window.kernel == 1) and (
                "Conv" in node.op_type or node.space.knows(window.kernel >= window.stride)
            )
            node.only_if(plain, "runtimes disagree on its padding")
            fewer, more = (size, count) if node.op_type == "ConvTranspose" else (count, size)
            both = node.space.dim(maximum((fewer - 1) * window.stride + window.extent - more, 0))
            before = node.space.dim((both + (mode == "SAME_LOWER")) // 2)
            after = both - before
        fits = (window.stride == 1 or not node.attr("ceil_mode", 0)) and node.space.knows(
            size + before + after >= window.extent
        )
        axes.append(Axis(size, window.kernel, window.stride, window.dilation, before, after, not fits))
    return axes


def _window(at: Reader, node: Call, axes: Sequence[Axis], point: Index, taps: Index, outside: Term) -> Term:
    places = [axis.place(output, tap) for axis, output, tap in zip(axes, point[2:], taps)]
    inside = [condition for axis, place in zip(axes, places) for condition in axis.inside(place)]
    return at.within(inside, lambda: at.read(node.input(0), (*point[:2], *places)), outside)


@meaning("Conv", "ConvInteger", rounds=True)
def conv(node: Call) -> Element:
    weights, bias, groups = node.input(1), node.optional(2), node.attr("group", 1)
    node.only_if(node.op_type == "Conv" or len(node.inputs) == 2, "it has zero points")
    filters, depth, *kernel = weights.dims
    axes = _axes(node, kernel)
    node.needs(*[size >= 1 for size in kernel])

    def element(at: Reader, point: Index) -> Term:
        first = 0 if groups == 1 else at.space.divide(point[1], filters // groups) * depth

        def body(at: Reader, k: Index) -> Term:
            source = (point[0], first + k[0], *point[2:])
            return _window(at, node, axes, source, k[1:], ZERO) * at.read(weights, (point[1], *k))

        return wrapped(at.sum([depth, *kernel], body) + (at.read(bias, point[1:2]) if bias else ZERO), node.dtype)

    return element


@meaning("ConvTranspose", rounds=True)
def conv_transpose(node: Call) -> Element:
    only_floats(node)
    x, weights, bias, groups = node.input(0), node.input(1), node.optional(2), node.attr("group", 1)
    plain = node.attr("auto_pad", "NOTSET") == "NOTSET" or not any(node.attr("output_padding", []))
    node.only_if(plain and not node.attr("output_shape"), "its pads are implied")
    channels, filters, *kernel = weights.dims
    axes, depth = _axes(node, kernel), channels // groups
    extras = zip(node.attr("output_padding", []), axes)
    node.only_if(all(0 <= extra < max(axis.stride, axis.dilation) for extra, axis in extras), "it pads too much")
    node.needs(eq(channels % groups, 0), *[size >= 1 for size in kernel])
    if bias:
        node.only_if(bias.rank == 1, "its bias is not a vector")
        node.needs(eq(bias.dims[0], node.shape[1]))

    def element(at: Reader, point: Index) -> Term:
        group, own = at.space.point(point[1], [groups, filters])

        def body(at: Reader, k: Index) -> Term:
            channel, places, inside = group * depth + k[0], [], []
            for axis, output, tap in zip(axes, point[2:], k[1:]):
                spread = output + axis.before - tap * axis.dilation
                inside += [eq(spread % axis.stride, 0), spread >= 0, spread < axis.size * axis.stride]
                places.append(spread // axis.stride)
            source = at.within(inside, lambda: at.read(x, (point[0], channel, *places)))
            return source * at.read(weights, (channel, own, *k[1:]))

        return at.sum([depth, *kernel], body) + (at.read(bias, point[1:2]) if bias else ZERO)

    return element


@meaning("MaxPool", "AveragePool", rounds=True)
def pool(node: Call) -> Element:
    """MaxPool pads with minus infinity. AveragePool counts the pads if asked to, but never what lies beyond them."""
    if max(node.attr("dilations", [1])) > 1:
        only_floats(node)
    kernel = node.attr("kernel_shape")
    axes, with_pads = _axes(node, kernel), node.attr("count_include_pad", 0)
    node.needs(*[maximum(axis.before, axis.after) < axis.kernel for axis in axes])
    if node.op_type == "MaxPool":
        return lambda at, point: at.reduce(
            "greatest", kernel, lambda at, k: _window(at, node, axes, point, k, -INFINITY)
        )

    # Before opset 19 ONNX Runtime divides by the whole kernel, even one that is longer than the padded input.
    whole = node.opset < 19 and not node.attr("ceil_mode", 0)

    def counted(at: Reader, axis: Axis, output: Dim) -> Term:
        def body(at: Reader, k: Index) -> Term:
            place = axis.place(output, k[0])
            inside = (
                [whole or not axis.overhangs or place < axis.size + axis.after] if with_pads else axis.inside(place)
            )
            return at.within(inside, lambda: ONE)

        return at.sum([axis.kernel], body)

    def element(at: Reader, point: Index) -> Term:
        result = at.sum(kernel, lambda at, k: _window(at, node, axes, point, k, ZERO))
        for axis, output in zip(axes, point[2:]):
            result = result * inverse(counted(at, axis, output))
        return result

    return element
