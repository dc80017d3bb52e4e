"""Arithmetic that does nothing, or that one operator can do."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from rewrite import Any, Builder, Call, Const, Imm, Match, Node, OneOf, Prim, Value, rule
from rewrite.kit import INTEGER_TYPES, Replacement, is_moderate, sign_of_zero_matters

_WIDE_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
"""The types that are precise enough for operations to be done in another order."""

_MAX_COMBINED = 1024
"""Constants of up to this many elements are read to see whether they can be combined."""


def _unchanged(m: Match) -> Value | None:
    """The capture `x`, unless the result has another type or shape: a neutral operand can still add axes."""
    x = m["x"]
    return x if x.dtype == m.output.dtype and m.same_dims(x.dims, m.output.dims) else None


def _is_float(value: Value) -> bool:
    return value.dtype in (*_WIDE_FLOATS, TensorProto.FLOAT16, TensorProto.BFLOAT16)


@rule(
    Call(("Mul", "Div", "Pow"), Any("x"), Imm(1)),
    priority=10,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) <float one = {1}> { p = Mul(one, x) y = Relu(p) }",
        "(int64[N,2] x) => (int64[N,2] y) <int64[2] one = {1,1}> { p = Div(x, one) y = Neg(p) }",
    ],
)
def remove_times_one(m: Match, new: Builder) -> Replacement:
    """Multiplying or dividing by exactly 1, or raising a float to that power, does nothing."""
    return _unchanged(m) if m.root.op_type != "Pow" or _is_float(m["x"]) else None


@rule(
    Call(("Add", "Sub"), Any("x"), OneOf(Imm(0.0), Imm(-0.0), name="zero")),
    priority=10,
    exact=True,
    examples=[
        "(int64[N] x) => (int64[N] y) <int64 zero = {0}> { p = Add(zero, x) y = Neg(p) }",
        "(float[N] x) => (float[N] y) <float zero = {0}> { p = Add(x, zero) y = Exp(p) }",
    ],
)
def remove_plus_zero(m: Match, new: Builder) -> Replacement:
    """Adding or subtracting exactly 0 does nothing, unless it turns a -0.0 into a 0.0 where that can be seen."""
    # Adding -0.0 and subtracting 0.0 keep the sign of a zero.
    is_negative = bool(np.signbit(m["zero"].uniform))
    keeps_signs = m["x"].dtype in INTEGER_TYPES or is_negative == (m.root.op_type == "Add")
    return _unchanged(m) if keeps_signs or not sign_of_zero_matters(m.output) else None


@rule(
    OneOf(
        Call("Max", Any("x"), Imm(-np.inf)),
        Call("Min", Any("x"), Imm(np.inf)),
        Call(("Max", "Min", "Sum", "Mean"), Any("x")),
    ),
    priority=10,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) <float low = {-inf}> { p = Max(low, x) y = Exp(p) }",
        "(float[N] x) => (float[N] y) { p = Sum(x) y = Exp(p) }",
    ],
)
def remove_lone_extreme(m: Match, new: Builder) -> Replacement:
    """The maximum, minimum, sum or mean of one tensor is that tensor, and an infinite bound changes nothing."""
    return _unchanged(m)


@rule(
    Call("Neg", Call("Neg", Any("x"))),
    exact=True,
    examples="(float[N] x) => (float[N] y) { a = Neg(x) b = Neg(a) y = Exp(b) }",
)
def remove_double_negation(m: Match, new: Builder) -> Replacement:
    """Negating twice does nothing."""
    return _unchanged(m)


@rule(
    Call(("Abs", "Ceil", "Floor", "Relu", "Round", "Sign"), Prim(name="x")),
    exact=True,
    examples="(float[N] x) => (float[N] y) { a = Relu(x) y = Relu(a) }",
)
def remove_repetition(m: Match, new: Builder) -> Replacement:
    """Abs, Ceil, Floor, Relu, Round and Sign change nothing the second time."""
    return _unchanged(m) if m["x"].made_by(m.root.op_type) else None


@rule(
    Call(("Add", "Sub"), Any("a"), Call("Neg", Any("b"))),
    tentative=True,
    exact=True,
    examples=[
        "(float[N] a, float[N] b) => (float[N] y) { n = Neg(b) y = Add(n, a) }",
        "(float[N] a, float[N] b) => (float[N] y) { n = Neg(b) y = Sub(a, n) }",
    ],
)
def absorb_negation(m: Match, new: Builder) -> Replacement:
    """Adding a negation is subtracting, and the other way round."""
    return new.op("Sub" if m.root.op_type == "Add" else "Add", m["a"], m["b"])


@rule(
    Call("Mul", Any("a"), OneOf(Call("Reciprocal", Any("b")), Call("Div", Imm(1, "one"), Any("b")))),
    tentative=True,
    examples=[
        "(float[N,3] a, float[N,1] b) => (float[N,3] y) { r = Reciprocal(b) y = Mul(r, a) }",
        "(float[N] a, float[N] b) => (float[N] y) <float one = {1}> { r = Div(one, b) y = Mul(a, r) }",
    ],
)
def divide_directly(m: Match, new: Builder) -> Replacement:
    """Multiplying a float by a reciprocal is dividing."""
    if m["a"].dtype not in _WIDE_FLOATS:
        return None
    return new.Div(m["a"], m["b"])


def _small_constants(m: Match) -> tuple[np.ndarray, np.ndarray] | None:
    """The data of `a` and `b`, if combining them gives nothing larger and their type is precise enough."""
    a, b = m["a"], m["b"]
    if a.dtype not in _WIDE_FLOATS and a.dtype not in INTEGER_TYPES:
        return None
    if a.dims != b.dims and 1 not in (a.size, b.size):
        return None
    if not all(isinstance(value.size, int) and value.size <= _MAX_COMBINED for value in (a, b)):
        return None
    first, second = a.array, b.array
    return None if first is None or second is None else (first, second)


@rule(
    Call("Mul", Call("Mul", Any("x"), Const("a")), Const("b")),
    tentative=True,
    examples="(float[N,2] x) => (float[N,2] y) <float a = {3}, float[2] b = {2,5}> { p = Mul(a, x) y = Mul(p, b) }",
)
def merge_factors(m: Match, new: Builder) -> Replacement:
    """Two constant factors are one, unless they are so large or small that the order could matter."""
    constants = _small_constants(m)
    if constants is None or (_is_float(m["a"]) and not all(map(is_moderate, np.append(*constants).tolist()))):
        return None
    return new.Mul(m["x"], new.Mul(m["a"], m["b"]))


def _add_without_loss(a: np.ndarray, b: np.ndarray) -> bool:
    """An epsilon that the sum would swallow still counts where `x` cancels the other term."""
    with np.errstate(all="ignore"):
        total = a + b
        return bool(np.all((np.sign(a) == np.sign(b)) & (total - a == b) & (total - b == a)))


@rule(
    Call("Add", Call("Add", Any("x"), Const("a")), Const("b")),
    tentative=True,
    examples="(float[N,2] x) => (float[N,2] y) <float a = {3}, float[2] b = {2,5}> { p = Add(a, x) y = Add(p, b) }",
)
def merge_terms(m: Match, new: Builder) -> Replacement:
    """Two constant terms are one. Floats must have one sign, since a sum that cancels may be there to round."""
    constants = _small_constants(m)
    if constants is None or (_is_float(m["a"]) and not _add_without_loss(*constants)):
        return None
    return new.Add(m["x"], new.Add(m["a"], m["b"]))


def _bound(clip: Node, name: str, default: float) -> float | None:
    """None if it is not known."""
    value = clip.input(name)
    bound: float | None = clip.attr(name, default) if value is None else value.uniform
    return bound


def _bounds(node: Node) -> tuple[float, float] | None:
    """The range to which a Clip or a Relu clamps, if it is known and not empty."""
    if node.op_type == "Relu":
        return 0.0, np.inf
    # A bound that is left out is the largest finite number, which an infinite one is not.
    if any(value.uniform in (np.inf, -np.inf) for value in node.operands[1:]):
        return None
    low, high = _bound(node, "min", -np.inf), _bound(node, "max", np.inf)
    return (low, high) if low is not None and high is not None and low <= high else None


@rule(
    Call(("Clip", "Relu"), Call(("Clip", "Relu"), Any("x", where=_is_float), ..., name="inner"), ...),
    tentative=True,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) <float a = {-1}, float b = {0.5}> { r = Relu(x) y = Clip(r, a, b) }",
        "opset10 (float[N] x) => (float[N] y) { c = Clip<min=-1.0, max=0.5>(x) y = Clip<min=-0.5, max=2.0>(c) }",
    ],
)
def merge_clips(m: Match, new: Builder) -> Replacement:
    """Two clamps to ranges that overlap are one, to their overlap."""
    inner, outer = m.node("inner"), m.root
    first, second = _bounds(inner), _bounds(outer)
    if first is None or second is None or inner.op_type == outer.op_type == "Relu":
        return None
    low, high = max(first[0], second[0]), min(first[1], second[1])
    if low > high:
        return None
    return new.Clip(m["x"], min=None if low == -np.inf else low, max=None if high == np.inf else high)
