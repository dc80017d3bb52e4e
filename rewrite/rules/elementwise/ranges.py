"""Clamps and choices that do nothing, given what their operands lie between."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from rewrite import Any, Builder, Call, Match, Prim, Value, rule
from rewrite.kit import INTEGER_TYPES, VIEWS, Replacement, sign_of_zero_matters, value_range

_LAST = -1
"""A range is that of the arithmetic as it stands, so the rules that may change how it rounds go first."""

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def _has_shape_of_result(m: Match, x: Value) -> bool:
    return m.same_dims(x.dims, m.output.dims)


def _has_no_negative_zero(value: Value) -> bool:
    while node := value.made_by(*VIEWS, "Transpose"):
        value = node.operands[0]
    if value.size == 1 and value.uniform is not None:
        return not np.signbit(value.uniform)
    cast = value.made_by("Cast")
    is_whole = cast is not None and cast.operands[0].dtype in (*INTEGER_TYPES, TensorProto.BOOL)
    return is_whole or value.made_by("Abs", "Exp", "Softmax", "Softplus") is not None


def _stays_within(m: Match, x: Value, bound: Value | float, is_lower: bool) -> bool:
    """Whether no element of `x` passes a bound. Where two zeros meet, a kernel may give the sign of either."""
    own = value_range(x)
    if isinstance(bound, Value):
        other = value_range(bound)
        if other.nan:
            return False
        limit, is_plain = other.high if is_lower else other.low, _has_no_negative_zero(bound)
    else:
        limit, is_plain = bound, not np.signbit(bound)
    end = own.low if is_lower else own.high
    if not m.knows(end >= limit if is_lower else end <= limit):
        return False
    if x.dtype in INTEGER_TYPES or end != 0 or limit != 0:
        return True
    return (is_plain and _has_no_negative_zero(x)) or not sign_of_zero_matters(m.output)


@rule(
    Call(("Abs", "Relu"), Any("x")),
    priority=_LAST,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) { e = Exp(x) r = Relu(e) y = Neg(r) }",
        "(float[N] x) => (float[N] y) { s = Mul(x, x) a = Abs(s) y = Exp(a) }",
        "(uint8[N] x) => (int64[N] y) { c = Cast<to=7>(x) a = Abs(c) y = Neg(a) }",
    ],
)
def remove_idle_rectifier(m: Match, new: Builder) -> Replacement:
    """Abs and Relu do nothing to what is never negative."""
    x = m["x"]
    return x if _stays_within(m, x, 0, is_lower=True) and _has_shape_of_result(m, x) else None


@rule(
    Call("Clip", Any("x"), ...),
    priority=_LAST,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) <float a = {-2}, float b = {2}> { t = Tanh(x) c = Clip(t, a, b) y = Exp(c) }",
        "opset10 (float[N] x) => (float[N] y) { h = HardSigmoid(x) c = Clip<min=0.0, max=1.0>(h) y = Exp(c) }",
        """(float[N] x) => (int64[N] y) <int64 zero = {0}, int64 one = {1}> { n = Size(x) r = Range(zero, n, one)
            last = Sub(n, one) c = Clip(r, zero, last) y = Neg(c) }""",
    ],
)
def remove_idle_clip(m: Match, new: Builder) -> Replacement:
    """A Clip does nothing to what lies between its bounds."""
    x = m["x"]
    for name, is_lower in (("min", True), ("max", False)):
        bound = m.root.input(name) or m.root.attr(name)
        if bound is None and x.dtype in INTEGER_TYPES:
            continue
        if bound is None:
            # A bound that is left out still makes an infinity finite.
            bound = -_LARGEST_FLOAT if is_lower else _LARGEST_FLOAT
        if not _stays_within(m, x, bound, is_lower):
            return None
    return x if _has_shape_of_result(m, x) else None


@rule(
    Prim("Max", "Min"),
    priority=_LAST,
    exact=True,
    examples=[
        "(float[N] x) => (float[N] y) <float top = {2}> { s = Sigmoid(x) m = Min(top, s) y = Exp(m) }",
        "(float[N,3] x) => (int64[N,1] y) <int64 a = {0}> { i = ArgMax<axis=1>(x) m = Max(i, a) y = Neg(m) }",
    ],
)
def remove_idle_extreme(m: Match, new: Builder) -> Replacement:
    """A Max or a Min is the operand that no other ever passes."""
    operands, is_max = m.root.operands, m.root.op_type == "Max"
    for x in operands:
        others = [other for other in operands if other is not x]
        if _has_shape_of_result(m, x) and all(_stays_within(m, x, other, is_max) for other in others):
            return x
    return None


@rule(
    Call("Where", Any("test"), Any("then"), Any("otherwise")),
    priority=_LAST,
    exact=True,
    examples=[
        """(float[N,3] x) => (int64[N,1] y) <int64 zero = {0}, int64 size = {3}> { i = ArgMax<axis=1>(x)
            back = Less(i, zero) front = Add(i, size) w = Where(back, front, i) y = Neg(w) }""",
        """(float[N] x, float[N] z) => (float[N] y) <float top = {2}>
            { t = Tanh(x) c = Greater(t, top) w = Where(c, z, x) y = Exp(w) }""",
    ],
)
def remove_idle_where(m: Match, new: Builder) -> Replacement:
    """A Where whose test has one outcome is one operand, as in the wrap of an index that is never negative."""
    test = value_range(m["test"])
    x = m["then"] if test.low == 1 else m["otherwise"] if test.high == 0 else None
    return x if x is not None and _has_shape_of_result(m, x) else None


@rule(
    Call("Mod", Any("x"), Any("size"), fmod=0),
    priority=_LAST,
    exact=True,
    examples="(float[N,3] x) => (int64[N,1] y) <int64 n = {3}> { i = ArgMax<axis=1>(x) m = Mod(i, n) y = Neg(m) }",
)
def remove_idle_remainder(m: Match, new: Builder) -> Replacement:
    """An integer from 0 up to below the divisor is its own remainder."""
    x = m["x"]
    if x.dtype not in INTEGER_TYPES or not _has_shape_of_result(m, x):
        return None
    own, size = value_range(x), value_range(m["size"])
    return x if m.knows(own.low >= 0, own.high < size.low) else None
