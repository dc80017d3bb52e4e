"""Standard operators that are short as graphs. One graph serves all opsets, so their versions can be compared."""

from __future__ import annotations

from math import prod

from infer.dims import Dim, eq
from infer.graph import FLOAT, INT64

from ...algebra.terms import Unsupported
from ..application import Application
from ..operators.reductions import requires_poolable
from .body import INT32, Composition, common_type, composite, only_dims, requires_dims

_ONE_HOT_KERNELS = {(INT64, INT64, INT64), (INT64, INT64, FLOAT), (INT64, INT32, FLOAT), (INT32, INT32, FLOAT)}
"""The types of the indices, the depth and the values."""


@composite("", "Shrink", rounds=False, since=9)
def shrink(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT])
    x, limit = body.input(0), node.attr("lambd", 0.5)
    low, high, bias, zero = (body.constant(value, FLOAT) for value in (-limit, limit, node.attr("bias", 0.0), 0))
    upper = body.add("Where", body.add("Greater", x, high), body.add("Sub", x, bias), zero)
    return body.add("Where", body.add("Less", x, low), body.add("Add", x, bias), upper)


@composite("", "Hardmax", rounds=False, before=13)
def hardmax(node: Application, body: Composition) -> str:
    """Until opset 13 it runs over all axes from `axis` on. The later operator stays an unknown function."""
    common_type(node, [FLOAT])
    x, dims = body.input(0), node.dims(0)
    axis = node.axis(1, len(dims))
    if axis == len(dims) - 1:
        return body.add("Hardmax", x)
    return body.reshape(body.add("Hardmax", body.add("Flatten", x, axis=axis)), *dims)


@composite("", "OneHot", rounds=False, since=9)
def one_hot(node: Application, body: Composition) -> str:
    """A negative index counts from the end, and one that is out of range marks nothing."""
    node.only_if(tuple(x.dtype for x in node.inputs) in _ONE_HOT_KERNELS, "its types are not covered")
    rank, depth = node.input(0).rank, node.scalar(1, "depth")
    if depth is None or not rank:
        raise Unsupported("its depth depends on data, or its index is a scalar")
    body.has_read(1)
    node.requires(depth >= 1)
    requires_dims(node, 2, 2)
    axis = node.axis(-1, rank + 1)
    indices = body.add("Unsqueeze", body.cast(body.input(0), INT64), body.sizes(axis))

    def marks(start: Dim) -> str:
        return body.add(
            "Equal", indices, body.reshape(body.positions(start, start + depth), depth, *[1] * (rank - axis))
        )

    off, on = (body.add("Gather", body.input(2), body.constant(at, INT64)) for at in (0, 1))
    return body.add("Where", body.add("Or", marks(0), marks(-depth)), on, off)


@composite("", "EyeLike", rounds=False, since=9)
def eye_like(node: Application, body: Composition) -> str:
    allowed, (rows, columns), shift = (FLOAT, INT32, INT64), node.dims(0), node.attr("k", 0)
    dtype = node.attr("dtype", common_type(node, allowed))
    node.only_if(dtype in allowed and abs(shift) < 2**31, "its type or its diagonal is not covered")
    body.has_read(0)
    diagonal = body.reshape(body.positions(shift, shift + rows), rows, 1)
    return body.cast(body.add("Equal", diagonal, body.positions(0, columns)), dtype)


def _order(node: Application) -> int:
    common_type(node, [FLOAT])
    order: int = node.attr("p", 2)
    node.only_if(order in (1, 2), "its norm is not covered")
    return order


@composite("", "LpNormalization")
def lp_normalization(node: Application, body: Composition) -> str:
    """A vector of zeros stays as it is."""
    x, axis, zero = body.input(0), node.axis(-1, node.input(0).rank), body.constant(0, FLOAT)
    norm = body.add(f"ReduceL{_order(node)}", x, body.sizes(axis))
    return body.add("Where", body.add("Greater", norm, zero), body.add("Div", x, norm), zero)


@composite("", "GlobalLpPool", since=2)
def global_lp_pool(node: Application, body: Composition) -> str:
    requires_poolable(node, node.dims(0))
    node.needs(node.input(0).rank <= 5)
    return body.add(f"ReduceL{_order(node)}", body.input(0), body.sizes(*range(2, node.input(0).rank)))


@composite("", "LpPool", since=2)
def lp_pool(node: Application, body: Composition) -> str:
    """The sum over a window is its mean times its size, where the padding counts and no window overhangs."""
    x, is_euclidean, kernel = body.input(0), _order(node) == 2, node.attr("kernel_shape", [])
    is_plain = node.attr("auto_pad", "NOTSET") == "NOTSET" and (node.opset < 18 or not node.attr("ceil_mode", 0))
    fits = [size >= width for size, width in zip(node.dims(0)[2:], kernel, strict=True)]
    node.only_if(is_plain and kernel and all(map(node.holds, fits)), "a window may overhang")
    window = {name: node.attr(name) for name in ("kernel_shape", "pads", "strides")}
    powers = body.add("Mul", x, x) if is_euclidean else body.add("Abs", x)
    total = body.times(body.add("AveragePool", powers, count_include_pad=1, **window), prod(kernel), FLOAT)
    return body.add("Sqrt", total) if is_euclidean else total


@composite("", "MeanVarianceNormalization", since=9)
def mean_variance_normalization(node: Application, body: Composition) -> str:
    """Unlike the schema's body, the kernel adds nothing to the deviation."""
    common_type(node, [FLOAT])
    x, axes = body.input(0), node.axes(node.attr("axes", [0, 2, 3]), node.input(0).rank)
    node.only_if(axes, "it has no axes")
    centred = body.add("Sub", x, body.add("ReduceMean", x, body.sizes(*axes)))
    deviation = body.add("Sqrt", body.add("ReduceMean", body.add("Mul", centred, centred), body.sizes(*axes)))
    return body.add("Div", centred, deviation)


@composite("", "GroupNormalization", since=18, before=21)
def group_normalization(node: Application, body: Composition) -> str:
    """Until opset 21, the scale and the bias have an entry for each group and not for each channel."""
    common_type(node, [FLOAT])
    groups, channels = node.attr("num_groups", 0), node.dims(0)[1]
    node.only_if(groups >= 1 and len(node.inputs) == 3, "it is malformed")
    node.only_if(node.holds(channels >= 1), "it may have no channels")
    node.only_if(node.holds(eq(channels % groups, 0)), "its groups may differ in size")
    for position in (1, 2):
        only_dims(node, position, [groups])
    scale, bias = (body.repeated(body.input(position), [groups], 0, channels // groups) for position in (1, 2))
    epsilon = node.attr("epsilon", 1e-5)
    return body.add("GroupNormalization", body.input(0), scale, bias, num_groups=groups, epsilon=epsilon)
