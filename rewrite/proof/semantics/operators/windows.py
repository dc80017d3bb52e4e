"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from infer.constraints import Assumed
from infer.dims import Cond, Dim, ceildiv, eq, maximum, minimum, select

from ...algebra.casts import wrapped
from ...algebra.scalars import inverse
from ...algebra.space import Index
from ...algebra.terms import INFINITY, ONE, ZERO, Term
from ..application import Application, nonempty, semantics
from ..reader import Element, Reader
from .pointwise import only_floats
from .reductions import requires_poolable


class Axis(NamedTuple):
    """How a window slides along one spatial axis of the input."""

    size: Dim
    kernel: Dim
    stride: int
    dilation: int
    before: Dim
    after: Dim
    overhangs: bool = True
    """The last window may reach past the padding."""

    @property
    def extent(self) -> Dim:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def slack(self) -> Dim:
        """How far the window can move."""
        return self.size + self.before + self.after - self.extent

    def place(self, output: Dim, tap: Dim) -> Dim:
        return output * self.stride + tap * self.dilation - self.before

    def inside(self, place: Dim) -> list[Cond]:
        return [self.before == 0 or place >= 0, (self.after == 0 and not self.overhangs) or place < self.size]


def _pads_to_same(node: Application) -> bool:
    return node.attr("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


def _written_axes(node: Application, kernel: Sequence[Dim]) -> list[Axis]:
    """As the attributes have them: with `auto_pad`, the pads are still 0."""
    sizes, count, mode = node.dims(0)[2:], len(kernel), node.attr("auto_pad", "NOTSET")
    node.only_if(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "its auto_pad is unknown")
    pads = (node.attr("pads") if mode == "NOTSET" else None) or [0] * 2 * count
    strides, dilations = (node.attr(name) or [1] * count for name in ("strides", "dilations"))
    node.only_if(0 < count == len(sizes) == len(strides) == len(dilations) == len(pads) / 2, "it is malformed")
    node.only_if(min(*strides, *dilations) >= 1, "it is malformed")
    return [Axis(*fields) for fields in zip(sizes, kernel, strides, dilations, pads, pads[count:])]


def _runtimes_pad_alike(node: Application, axis: Axis, padding: Dim) -> bool:
    if node.op_type == "ConvTranspose":
        return True
    undilated = axis.dilation == 1 or axis.kernel == 1
    # ONNX Runtime crops where the padding would be negative, but in a convolution half of -1 rounds to none.
    least = -1 if "Conv" in node.op_type else 0
    return undilated and (node.knows(axis.kernel - axis.stride >= least) or node.knows(padding >= least))


def _padded_axes(node: Application, written: Sequence[Axis], counts: Sequence[Dim]) -> list[Axis]:
    """With the pads that `auto_pad` implies, given the spatial dims of the output."""
    mode, axes = node.attr("auto_pad", "NOTSET"), []
    node.only_if(mode == "NOTSET" or not node.attr("pads"), "it has both pads and auto_pad")
    node.only_if(min(node.attr("pads") or [0]) >= 0, "a pad is negative")
    for axis, count in zip(written, counts):
        if _pads_to_same(node):
            fewer, more = (axis.size, count) if node.op_type == "ConvTranspose" else (count, axis.size)
            padding = (fewer - 1) * axis.stride + axis.extent - more
            node.only_if(_runtimes_pad_alike(node, axis, padding), "runtimes disagree on its padding")
            both = node.space.dim(maximum(padding, 0))
            before = node.space.dim((both + (mode == "SAME_LOWER")) // 2)
            axis = axis._replace(before=before, after=both - before)
        fits = (axis.stride == 1 or not node.attr("ceil_mode", 0)) and node.knows(axis.slack >= 0)
        axes.append(axis._replace(overhangs=not fits))
    return axes


def _filter_axes(node: Application) -> list[Axis]:
    node.requires(node.input(0).rank == node.input(1).rank)
    kernel = node.dims(1)[2:]
    stated = node.attr("kernel_shape") or kernel
    node.only_if(len(stated) == len(kernel) and node.attr("group", 1) >= 1, "it is malformed")
    node.requires(*map(eq, kernel, stated))
    node.needs(nonempty(kernel))
    return _written_axes(node, stated)


def _window(at: Reader, node: Application, axes: Sequence[Axis], point: Index, taps: Index, outside: Term) -> Term:
    places = [axis.place(output, tap) for axis, output, tap in zip(axes, point[2:], taps)]
    inside = [condition for axis, place in zip(axes, places) for condition in axis.inside(place)]
    return at.within(inside, lambda: at.read(node.input(0), (*point[:2], *places)), outside)


@semantics("Conv", "ConvInteger", rounds=True)
def conv(node: Application) -> Element:
    x, weights, groups, written = node.input(0), node.input(1), node.attr("group", 1), _filter_axes(node)
    bias, (filters, depth, *kernel) = node.optional(2) if node.op_type == "Conv" else None, node.dims(1)
    node.requires(eq(x.dims[1], depth * groups), eq(filters % groups, 0))
    if bias:
        node.only_if(bias.rank == 1, "its bias is not a vector")
        node.requires(eq(bias.dims[0], filters))
    slacks = [axis.size - 1 if _pads_to_same(node) else axis.slack for axis in written]
    node.requires(*[slack >= 0 for slack in slacks])
    # ONNX Runtime refuses this padding with any dilation, even that of a single tap.
    node.needs(not _pads_to_same(node) or all(axis.dilation == 1 for axis in written))
    shape = node.gives([x.dims[0], filters, *[slack // axis.stride + 1 for slack, axis in zip(slacks, written)]])
    zero_points = [node.optional(position) if node.op_type == "ConvInteger" else None for position in (2, 3)]
    node.only_if(all(zero.dims in ((), (1,)) for zero in zero_points if zero), "it has a zero point for each channel")
    axes = _padded_axes(node, written, shape[2:])

    def element(at: Reader, point: Index) -> Term:
        first = 0 if groups == 1 else at.space.divide(point[1], filters // groups) * depth
        x_zero, weight_zero = (at.read(zero, (0,) * zero.rank) if zero else ZERO for zero in zero_points)

        def body(at: Reader, k: Index) -> Term:
            source = _window(at, node, axes, (point[0], first + k[0], *point[2:]), k[1:], outside=x_zero)
            return (source - x_zero) * (at.read(weights, (point[1], *k)) - weight_zero)

        return wrapped(at.sum([depth, *kernel], body) + (at.read(bias, point[1:2]) if bias else ZERO), node.dtype)

    return element


def _transposed_sizes(node: Application, axes: Sequence[Axis], extras: Sequence[int]) -> list[Dim]:
    """Under `auto_pad` the padding is never negative, so a kernel below the stride gives a shorter output."""
    if stated := node.attr("output_shape"):
        node.only_if(len(stated) >= len(axes), "it is malformed")
        return list(stated[-len(axes) :])
    sizes = []
    for axis, extra in zip(axes, extras):
        full = axis.stride * (axis.size - 1) + axis.extent + extra
        if _pads_to_same(node):
            sizes.append(minimum(full, axis.size * axis.stride))
        else:
            node.requires(not extra or axis.size >= 1)
            sizes.append(full - axis.before - axis.after)
    node.requires(nonempty(sizes))
    return sizes


@semantics("ConvTranspose", rounds=True)
def conv_transpose(node: Application) -> Element:
    x, weights, bias, groups = node.input(0), node.input(1), node.optional(2), node.attr("group", 1)
    written, (channels, filters, *kernel) = _filter_axes(node), node.dims(1)
    extras = node.attr("output_padding") or [0] * len(written)
    node.only_if(len(extras) == len(written), "it is malformed")
    node.requires(eq(x.dims[1], channels))
    shape = node.gives([x.dims[0], filters * groups, *_transposed_sizes(node, written, extras)])
    only_floats(node)
    plain = node.attr("auto_pad", "NOTSET") == "NOTSET" or not any(extras)
    node.only_if(plain and not node.attr("output_shape"), "its pads are implied")
    axes, depth = _padded_axes(node, written, shape[2:]), channels // groups
    modest = [0 <= extra < max(axis.stride, axis.dilation) for extra, axis in zip(extras, axes)]
    node.only_if(all(modest), "it pads too much")
    node.needs(eq(channels % groups, 0))
    if bias:
        node.only_if(bias.rank == 1, "its bias is not a vector")
        node.needs(eq(bias.dims[0], shape[1]))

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


def _window_count(node: Application, axis: Axis) -> Dim | None:
    """ONNX Runtime rounds toward 0, so a window that is a little larger than its input gives 0 or 1, not an error."""
    stride, slack = axis.stride, axis.slack
    if _pads_to_same(node):
        # Runtimes disagree on whether this padding counts the dilation.
        if axis.extent != axis.kernel:
            return None
        slack = (ceildiv(axis.size, stride) - 1) * stride
    node.requires(slack > -2 * stride)
    if node.attr("ceil_mode", 0) and not _pads_to_same(node):
        # The last window may not start in the padding after the input.
        return minimum(ceildiv(slack, stride) + 1, ceildiv(axis.size + axis.before, stride))
    if node.knows(eq(slack % stride, 0)) or node.holds(slack >= 0, Assumed.WINDOW):
        return slack // stride + 1
    return select(slack >= 0, slack // stride, ceildiv(slack, stride)) + 1


@semantics("MaxPool", "AveragePool", rounds=True)
def pool(node: Application) -> Element:
    """MaxPool pads with minus infinity. AveragePool counts the pads if asked to, but never what lies beyond them."""
    dims, kernel = node.dims(0), node.attr("kernel_shape")
    written = _written_axes(node, kernel)
    node.only_if(min(kernel) >= 1, "it is malformed")
    requires_poolable(node, dims)
    shape = node.gives([*dims[:2], *[_window_count(node, axis) for axis in written]])
    node.gives(shape, output=1)
    if any(axis.dilation > 1 for axis in written):
        only_floats(node)
    axes, with_pads = _padded_axes(node, written, shape[2:]), node.attr("count_include_pad", 0)
    node.needs(*[maximum(axis.before, axis.after) < axis.kernel for axis in axes])
    if node.op_type == "MaxPool":
        node.choice("storage_order", 0, 1)
        return lambda at, point: at.reduce(
            "greatest", kernel, lambda at, k: _window(at, node, axes, point, k, -INFINITY)
        )

    # Before opset 19 ONNX Runtime divides by the whole kernel, even one that is longer than the padded input.
    whole = node.opset < 19 and not node.attr("ceil_mode", 0)

    def counted(at: Reader, axis: Axis, output: Dim) -> Term:
        def body(at: Reader, k: Index) -> Term:
            place = axis.place(output, k[0])
            inside_pads = whole or not axis.overhangs or place < axis.size + axis.after
            return at.within([inside_pads] if with_pads else axis.inside(place), lambda: ONE)

        return at.sum([axis.kernel], body)

    def element(at: Reader, point: Index) -> Term:
        result = at.sum(kernel, lambda at, k: _window(at, node, axes, point, k, ZERO))
        for axis, output in zip(axes, point[2:]):
            result = result * inverse(counted(at, axis, output))
        return result

    return element
