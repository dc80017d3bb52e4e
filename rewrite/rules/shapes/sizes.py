"""Computations on sizes, made shorter by what the solver knows of their results."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import Dim, Expr
from rewrite import Any, Builder, Call, Match, Node, Prim, Value, rule
from rewrite.kit import QUANTIZING, Replacement, SizeBuilder, equal_values, fixed_shape, needs_identity, position


def _formulas(value: Value) -> Dim | tuple[Dim, ...] | None:
    """The element of an int64 scalar or those of a vector, if all are known and not all are numbers."""
    if value.dtype != TensorProto.INT64 or value.rank not in (0, 1) or fixed_shape(value) is None:
        return None
    elements: tuple[Dim, ...] | None = value.elements
    if not elements or None in elements or not any(isinstance(item, Expr) for item in elements):
        return None
    return elements if value.rank else elements[0]


_OF_SIZES = Prim(where=lambda value: _formulas(value) is not None)


@rule(
    Prim(where=lambda value: value.elements is not None),
    priority=96,
    examples="""(float[N,3] a, float[N,5] b) => (int64[1] y) <int64[1] i = {0}>
        { s = Shape(a) p = Gather(s, i) q = Shape<end=1>(b) y = Mul(p, q) }""",
)
def reuse_equal_values(m: Match, new: Builder) -> Replacement:
    """Tensors whose elements are the same formulas are computed once."""
    if m.root.op_type in QUANTIZING:
        return None
    return next((other for other in equal_values(m) if not needs_identity(m.output, other)), None)


def _reads_directly(node: Node) -> bool:
    return node.op_type == "Shape" or (node.op_type == "Gather" and node.operands[0].made_by("Shape") is not None)


@rule(
    _OF_SIZES,
    priority=9,
    shared=True,
    examples=[
        """(float[N,M] x) => (int64[1] y) <int64 i = {1}, int64[1] a = {0}>
            { s = Shape(x) g = Gather(s, i) y = Unsqueeze(g, a) }""",
        """opset11 (float[N,M] x) => (int64[1] y) <int64 i = {1}>
            { s = Shape(x) g = Gather(s, i) y = Unsqueeze<axes=[0]>(g) }""",
    ],
)
def read_sizes_directly(m: Match, new: Builder) -> Replacement:
    """Sizes that are dims of some tensor are read from its shape, however they were computed."""
    dims = _formulas(m.output)
    if dims is None or _reads_directly(m.root):
        return None
    return SizeBuilder(m, new).read(dims)


@rule(
    Call("Shape", Any("x")),
    priority=9,
    examples="(float[N,3] x) => (int64[2] y) { e = Exp(x) y = Shape(e) }",
)
def read_shape_earlier(m: Match, new: Builder) -> Replacement:
    """A shape is read from the first tensor that has it, so that no later one is kept for its shape alone."""
    dims, sizes = _formulas(m.output), SizeBuilder(m, new)
    if not isinstance(dims, tuple):
        return None
    holder = sizes.holder(dims)
    if holder is None or position(m, holder) >= position(m, m["x"]):
        return None
    return sizes.read(dims)


@rule(
    _OF_SIZES,
    priority=8,
    must_shrink=True,
    tentative=True,
    examples="""(float[N,M] x) => (int64[2] y) <int64[1] one = {1}, int64[1] four = {4}>
        { n = Shape<end=1>(x) a = Add(n, one) b = Sub(a, one) c = Concat<axis=0>(b, four) y = Abs(c) }""",
)
def recompute_sizes(m: Match, new: Builder) -> Replacement:
    """Sizes are computed anew from their formulas, where that takes fewer nodes."""
    dims = _formulas(m.output)
    frees_a_node = any(value.node and value.only_user for value in m.root.operands)
    if dims is None or not frees_a_node:
        return None
    return SizeBuilder(m, new).make(dims)
