"""Reductions and pools."""

from __future__ import annotations

from onnx import TensorProto

from infer.graph import DOUBLE, FLOAT, INT64

from ..driver.registry import rule
from ..ir.graph import Node
from ..match.matching import Match
from ..match.patterns import Any, Call
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._views import VIEWS, first_input, normal_axes, viewed

_PICKING = ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
"""Of one element, they give that element."""

_REDUCTIONS = (*_PICKING, "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")


def _reduced_axes(node: Node) -> list[int] | None:
    """None unless they are known and there are some."""
    rank, axes = first_input(node).rank, node.ints("axes", [])
    if axes == [] and not node.attr("noop_with_empty_axes"):
        axes = list(range(rank or 0))
    return normal_axes(axes, rank) or None


@rule(
    Call(_PICKING, Any("x"), ...),
    tentative=True,
    examples=[
        "(float[N,1] x) => (float[N,1] y) <int64[1] a = {1}> { r = ReduceSum(x, a) y = Relu(r) }",
        "opset11 (float[N,1] x) => (float[N] y) { y = ReduceMean<axes=[1], keepdims=0>(x) }",
    ],
)
def remove_reduction(m: Match, new: Builder) -> Replacement:
    """A sum, mean, product or extreme over axes of size 1 only changes the shape."""
    axes, dims = _reduced_axes(m.root), m["x"].dims
    # The runtime reduces 64-bit integers in double precision, which rounds even a single one.
    if m["x"].dtype in (INT64, TensorProto.UINT64):
        return None
    return viewed(m, new, m["x"], m.output.dims) if axes and dims and all(dims[axis] == 1 for axis in axes) else None


@rule(
    Call(VIEWS, Call(_REDUCTIONS, Any("x"), ..., name="reduced"), ...),
    tentative=True,
    examples=[
        """(float[N,3] x) => (float[N,1] y) <int64[1] a = {1}>
            { r = ReduceSum<keepdims=0>(x, a) y = Unsqueeze(r, a) }""",
        "opset11 (float[N,3] x) => (float[N] y) { r = ReduceMax<axes=[1]>(x) y = Squeeze<axes=[1]>(r) }",
    ],
)
def reshape_into_keepdims(m: Match, new: Builder) -> Replacement:
    """Putting back or dropping the reduced axes is what `keepdims` does."""
    node, dims = m.node("reduced"), m["x"].dims
    axes, keep = _reduced_axes(node), not node.keepdims
    if not axes or dims is None:
        return None
    wanted = [1 if axis in axes else dim for axis, dim in enumerate(dims) if keep or axis not in axes]
    return new.like(node, *node.inputs, keepdims=int(keep)) if m.same_dims(wanted, m.output.dims) else None


_POWERS = Call("Exp", Call("Sub", Any("x"), Call("ReduceMax", Any("x"), ..., name="top", keepdims=1)))


@rule(
    Call("Div", _POWERS, Call("ReduceSum", _POWERS, ..., name="total", keepdims=1)),
    examples="""(float[N,3] x) => (float[N,3] y) <int64[1] a = {-1}>
        { t = ReduceMax(x, a) d = Sub(x, t) e = Exp(d) s = ReduceSum(e, a) y = Div(e, s) }""",
)
def fuse_softmax(m: Match, new: Builder) -> Replacement:
    """Exponentials, less their maximum and divided by their sum, are a Softmax."""
    x, axes = m["x"], _reduced_axes(m.node("total"))
    if not axes or len(axes) > 1 or axes != _reduced_axes(m.node("top")) or x.dtype not in (FLOAT, DOUBLE):
        return None
    # Before opset 13, Softmax works on all axes from `axis` on.
    return new.Softmax(x, axis=axes[0]) if m.opset >= 13 or axes[0] + 1 == x.rank else None


@rule(
    Call(("MaxPool", "AveragePool"), Any("x"), kernel_shape=lambda kernel: set(kernel) == {1}),
    examples="(float[N,2,L] x) => (float[N,2,L] y) { p = MaxPool<kernel_shape=[1]>(x) y = Relu(p) }",
)
def remove_pool(m: Match, new: Builder) -> Replacement:
    """A pool over single elements, without strides or padding, does nothing."""
    plain = not any(m.root.attr("pads", [])) and set(m.root.attr("strides", [1])) == {1}
    plain &= not m.root.auto_pad.startswith("SAME")
    return m["x"] if plain and m.same_dims(m["x"].dims, m.output.dims) else None
