"""Reductions and pools."""

from __future__ import annotations

from onnx import TensorProto

from rewrite import Any, Builder, Call, Match, rule
from rewrite.kit import INTEGER_TYPES, VIEWS, Replacement, reduced_axes, reshaped

_PICKING = ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
"""Of one element, they give that element."""

_REDUCTIONS = (*_PICKING, "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")


@rule(
    Call(_PICKING, Any("x"), ...),
    tentative=True,
    exact=True,
    examples=[
        "(float[N,1] x) => (float[N,1] y) <int64[1] a = {1}> { r = ReduceSum(x, a) y = Exp(r) }",
        "opset11 (float[N,1] x) => (float[N] y) { r = ReduceMean<axes=[1], keepdims=0>(x) y = Exp(r) }",
    ],
)
def remove_reduction(m: Match, new: Builder) -> Replacement:
    """A sum, mean, product or extreme over axes of size 1 only changes the shape."""
    x, axes = m["x"], reduced_axes(m.root)
    # The runtime reduces 64-bit integers in double precision, which rounds even a single one.
    if x.dtype in (TensorProto.INT64, TensorProto.UINT64):
        return None
    if not axes or not x.dims or not all(x.dims[axis] == 1 for axis in axes):
        return None
    return reshaped(m, new, x, m.output.dims)


@rule(
    Call(VIEWS, Call(_REDUCTIONS, Any("x"), ..., name="reduced"), ...),
    tentative=True,
    examples=[
        """(float[N,3] x) => (float[N,1] y) <int64[1] a = {1}>
            { r = ReduceSum<keepdims=0>(x, a) y = Unsqueeze(r, a) }""",
        "opset11 (float[N,3] x) => (float[N] y) { r = ReduceMax<axes=[1]>(x) s = Squeeze<axes=[1]>(r) y = Exp(s) }",
    ],
)
def reshape_into_keepdims(m: Match, new: Builder) -> Replacement:
    """Putting back or dropping the reduced axes is what `keepdims` does."""
    node, dims = m.node("reduced"), m["x"].dims
    axes = reduced_axes(node)
    if not axes or dims is None:
        return None
    keepdims = not node.keepdims
    if keepdims:
        result = [1 if axis in axes else dim for axis, dim in enumerate(dims)]
    else:
        result = [dim for axis, dim in enumerate(dims) if axis not in axes]
    return new.like(node, *node.inputs, keepdims=int(keepdims)) if m.same_dims(result, m.output.dims) else None


_POWERS = Call("Exp", Call("Sub", Any("x"), Call("ReduceMax", Any("x"), ..., name="top", keepdims=1)))


@rule(
    Call("Div", _POWERS, Call("ReduceSum", _POWERS, ..., name="total", keepdims=1)),
    examples="""(float[N,3] x) => (float[N,3] y) <int64[1] a = {-1}>
        { t = ReduceMax(x, a) d = Sub(x, t) e = Exp(d) s = ReduceSum(e, a) y = Div(e, s) }""",
)
def fuse_softmax(m: Match, new: Builder) -> Replacement:
    """Exponentials, less their maximum and divided by their sum, are a Softmax."""
    x, axes = m["x"], reduced_axes(m.node("total"))
    if not axes or len(axes) > 1 or axes != reduced_axes(m.node("top")):
        return None
    if x.dtype not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return None
    (axis,) = axes
    # Before opset 13, Softmax works on all axes from `axis` on.
    return new.Softmax(x, axis=axis) if m.opset >= 13 or axis + 1 == x.rank else None


@rule(
    Call(("MaxPool", "AveragePool"), Any("x"), kernel_shape=lambda kernel: set(kernel) == {1}),
    exact=True,
    examples="(float[N,2,L] x) => (float[N,2,L] y) { p = AveragePool<kernel_shape=[1]>(x) y = Exp(p) }",
)
def remove_pool(m: Match, new: Builder) -> Replacement:
    """A pool over single elements, without strides or padding, does nothing, unless it is a MaxPool of floats."""
    node = m.root
    # The runtime's MaxPool turns -inf and NaN into the least finite number.
    if node.op_type == "MaxPool" and m["x"].dtype not in INTEGER_TYPES:
        return None
    is_padded = any(node.attr("pads", [])) or node.auto_pad.startswith("SAME")
    if is_padded or set(node.attr("strides", [1])) != {1}:
        return None
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None
