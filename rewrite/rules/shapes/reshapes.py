"""Reshape, Flatten, Squeeze and Unsqueeze."""

from __future__ import annotations

from math import prod

from infer.dims import ne
from rewrite import Any, Builder, Call, Const, Match, NoneOf, Prim, Value, rule
from rewrite.kit import INTEGER_TYPES, UNARY, VIEWS, Replacement, reshape_target, reshaped

from .views import view_source


@rule(
    Call(VIEWS, Any("x"), ...),
    priority=10,
    examples=[
        "(float[N,M] x) => (float[N,M] y) { s = Shape(x) r = Reshape(x, s) y = Relu(r) }",
        "(float[N,M] x) => (float[N,M] y) { r = Flatten(x) y = Relu(r) }",
    ],
)
def remove_reshape(m: Match, new: Builder) -> Replacement:
    """A reshape to the shape that its input has does nothing."""
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@rule(
    Call((*VIEWS, "Transpose"), Prim(*VIEWS, "Transpose", name="inner"), ...),
    priority=7,
    shared=True,
    tentative=True,
    examples=[
        """(float[N] x) => (float[1,N,1] y) <int64[1] a = {0}, int64[1] b = {2}>
            { u = Unsqueeze(x, a) y = Unsqueeze(u, b) }""",
        "(float[N,2,6] x) => (float[N,3,4] y) <int64[3] s = {-1,3,4}> { f = Flatten(x) y = Reshape(f, s) }",
        "opset11 (float[N,1] x) => (float[1,N] y) { s = Squeeze<axes=[1]>(x) y = Unsqueeze<axes=[0]>(s) }",
    ],
)
def merge_reshapes(m: Match, new: Builder) -> Replacement:
    """Of two changes of shape in a row, only the last counts."""
    source = view_source(m["inner"])
    if source is None or view_source(m.output) is None:
        return None
    return reshaped(m, new, source, m.output.dims)


@rule(
    Call("Reshape", Any("x"), NoneOf(Const())),
    priority=6,
    tentative=True,
    examples=[
        """(float[B,S,6] x) => (float[B,S,2,3] y) <int64[2] tail = {2,3}>
            { head = Shape<end=2>(x) s = Concat<axis=0>(head, tail) y = Reshape(x, s) }""",
        """(float[B,4] x) => (float[4,B] y) <int64[1] four = {4}>
            { b = Shape<end=1>(x) s = Concat<axis=0>(four, b) y = Reshape<allowzero=1>(x, s) }""",
    ],
)
def constant_reshape_target(m: Match, new: Builder) -> Replacement:
    """A computed target becomes a constant, with -1 for one free dim, and 0 for further ones that stay."""
    target = reshape_target(m, m["x"], m.output.dims)
    if target is None:
        return None
    # A 0 would show ONNX Runtime the whole shape, which the computed target hid. It then sets a buffer aside for each
    # shape that recurs, and those crowd the processor's cache more than tensors that it packs by their lifetimes.
    if sum(entry <= 0 for entry in target) == 1:
        target = [entry or -1 for entry in target]
    return new.Reshape(m["x"], target)


def _has_no_zero(m: Match, target: Value) -> bool:
    entries = target.elements
    return entries is not None and None not in entries and m.knows(*[ne(entry, 0) for entry in entries])


@rule(
    Call("Reshape", Prim(*VIEWS, name="inner"), Any("target")),
    priority=5,
    shared=True,
    tentative=True,
    examples="""(float[N,M,K] x) => (float[M,N,K] y) <int64[1] flat = {-1}, int64[3] order = {1,0,2}>
        { s = Shape(x) t = Gather(s, order) line = Reshape(x, flat) y = Reshape<allowzero=1>(line, t) }""",
)
def skip_reshape(m: Match, new: Builder) -> Replacement:
    """A target that copies no dim does not care what shape its input has."""
    if not m.root.attr("allowzero") and not _has_no_zero(m, m["target"]):
        return None
    return new.like(m.root, m.node("inner").operands[0], m["target"])


@rule(
    Call(VIEWS, Call(UNARY, Prim(*VIEWS, name="inner"), name="middle"), ...),
    must_shrink=True,
    tentative=True,
    exact=True,
    examples="""(float[N,3] x) => (float[N,3] y) <int64[1] a = {1}>
        { u = Unsqueeze(x, a) r = Relu(u) y = Squeeze(r, a) }""",
)
def merge_reshapes_around_unary(m: Match, new: Builder) -> Replacement:
    """An operator on single elements does not care about the shape."""
    result = new.like(m.node("middle"), m.node("inner").operands[0])
    return reshaped(m, new, result, m.output.dims)


@rule(
    Call(VIEWS, Call("Gather", Any("x"), Const("indices"), name="gather"), ...),
    examples="""(float[N,3,M] x) => (float[N,1,M] y) <int64 i = {-1}, int64[1] a = {1}>
        { g = Gather<axis=1>(x, i) y = Unsqueeze(g, a) }""",
)
def reshape_into_gather(m: Match, new: Builder) -> Replacement:
    """A reshape of just the axes that Gather's constant indices make is a reshape of the indices."""
    source, dims = m["x"].dims, m.output.dims
    if not source or dims is None or len(dims) < len(source) - 1:
        return None
    axis = m["gather"].axis % len(source)
    before, after = source[:axis], source[axis + 1 :]
    between = dims[len(before) : len(dims) - len(after)]
    index_shape = [dim for dim in between if isinstance(dim, int) and dim > 0]
    if (*before, *index_shape, *after) != dims or prod(index_shape) != m["indices"].size:
        return None
    return new.Gather(m["x"], new.Reshape(m["indices"], index_shape), axis=axis)


def _is_one_row(value: Value) -> bool:
    return value.dims is not None and all(dim == 1 for dim in value.dims[:-1])


@rule(
    Call(
        "Reshape",
        Call("Gemm", Prim(*VIEWS, name="rows"), Any("w"), Any("bias", optional=True), name="gemm", transA=0, alpha=1),
        Any(),
    ),
    must_shrink=True,
    tentative=True,
    examples="""(float[B,S,2] x) => (float[B,S,3] y)
        <int64[2] rows = {-1,2}, int64[1] three = {3}, float[2,3] w = {1,2,3,4,5,6}, float[3] b = {7,8,9}>
        { r = Reshape(x, rows) g = Gemm(r, w, b)
          h = Shape<end=2>(x) s = Concat<axis=0>(h, three) y = Reshape(g, s) }""",
)
def unflatten_gemm(m: Match, new: Builder) -> Replacement:
    """A Gemm whose rows are flattened before it and restored after it is a MatMul."""
    x, gemm, weights, bias = m.node("rows").operands[0], m.node("gemm"), m["w"], m.get("bias")
    flat, restored = m["rows"].dims, m.output.dims
    if not flat or not restored or not gemm.output.only_user:
        return None
    columns = flat[-1]
    if not m.same_dims(x.dims, (*restored[:-1], columns)):
        return None
    # Gemm and MatMul need not agree on integers, nor on a sum of no terms.
    if x.dtype in INTEGER_TYPES or not m.knows(columns >= 1):
        return None
    if gemm.transB and not weights.is_constant:
        return None
    if bias is not None and (gemm.beta != 1 or not _is_one_row(bias)):
        return None
    product = new.MatMul(x, new.Transpose(weights) if gemm.transB else weights)
    return product if bias is None else new.Add(product, bias)
