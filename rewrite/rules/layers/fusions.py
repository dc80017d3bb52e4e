"""Activation functions that were exported as their formulas."""

from __future__ import annotations

from math import pi, sqrt

from rewrite import Any, Builder, Call, Imm, Match, OneOf, rule
from rewrite.kit import Replacement

from .examples import example
from .formulas import HALF, ROOT_HALF, SIXTH, can_fuse, is_number, plus, product, up_to
from .priorities import FUSION

_X = Any("x")

_ONE_PLUS_ERF = OneOf(
    plus(Call("Erf", product(_X, ROOT_HALF)), 1),
    Call("Sub", Imm(1), Call("Erf", OneOf(product(Call("Neg", _X), ROOT_HALF), product(_X, -ROOT_HALF)))),
)


@rule(
    product(_ONE_PLUS_ERF, _X, HALF),
    priority=FUSION,
    since=20,
    examples=[
        example(
            "float[N,3] x",
            "d = Div(x, root) e = Erf(d) p = Add(e, one) t = Mul(x, p) y = Mul(t, half)",
            root=sqrt(2),
            one=1,
            half=HALF,
        ),
        example(
            "float[N] x",
            "d = Mul(x, root) e = Erf(d) p = Add(one, e) t = Mul(half, x) y = Mul(t, p)",
            root=ROOT_HALF,
            one=1,
            half=HALF,
        ),
    ],
)
def fuse_gelu(m: Match, new: Builder) -> Replacement:
    """x / 2 * (1 + erf(x / sqrt 2)) is Gelu."""
    return new.Gelu(m["x"]) if can_fuse(m) else None


_SLOPE, _CUBIC = sqrt(2 / pi), 0.044715
_POLYNOMIAL = OneOf(
    product(Call("Add", _X, product(_X, _X, _X, _CUBIC)), _SLOPE),
    product(plus(product(_X, _X, _CUBIC), 1), _X, _SLOPE),
)


@rule(
    product(plus(Call("Tanh", _POLYNOMIAL), 1), _X, HALF),
    priority=FUSION,
    since=20,
    examples=[
        example(
            f"float[{dims}] x",
            f"{cube} a = Add(x, c) s = Mul(a, slope) t = Tanh(s) p = Add(t, one) h = Mul(x, half) y = Mul(h, p)",
            k=_CUBIC,
            slope=_SLOPE,
            one=1,
            three=3,
            half=HALF,
        )
        for dims, cube in (
            ("N,3", "u = Pow(x, three) c = Mul(u, k)"),
            ("N", "u = Mul(k, x) v = Mul(x, u) c = Mul(x, v)"),
        )
    ],
)
def fuse_tanh_gelu(m: Match, new: Builder) -> Replacement:
    """x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) is the approximate Gelu."""
    return new.Gelu(m["x"], approximate="tanh") if can_fuse(m) else None


_SHIFTED = plus(_X, 3)
_RELU6 = "s = Add(x, three) c = Clip(s, zero, six)"


@rule(
    OneOf(
        product(up_to(_SHIFTED, 6), SIXTH, _X),
        Call("Mul", Call("HardSigmoid", _X, alpha=SIXTH, beta=HALF, name="gate"), _X),
    ),
    priority=FUSION,
    examples=[
        example("float[N,C] x", f"{_RELU6} t = Mul(x, c) y = Div(t, six)", zero=0, three=3, six=6),
        example("float[N] x", f"{_RELU6} t = Mul(x, c) y = Div(t, six)", opset=11, zero=0, three=3, six=6),
        example("float[N] x", "t = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, t)"),
    ],
)
def fuse_hard_swish(m: Match, new: Builder) -> Replacement:
    """x * clip(x + 3, 0, 6) / 6 is HardSwish, and before opset 14 it is x * HardSigmoid(x)."""
    x = m["x"]
    if not can_fuse(m):
        return None
    if new.has("HardSwish"):
        return new.HardSwish(x)
    return None if "gate" in m else new.Mul(x, new.HardSigmoid(x, alpha=SIXTH, beta=HALF))


_SLOPED = OneOf(Call("Mul", _X, Any("alpha", where=is_number)), Call("Div", _X, Imm(6)))


@rule(
    OneOf(
        product(up_to(_SHIFTED, 6), SIXTH),
        up_to(product(_SHIFTED, SIXTH), 1),
        up_to(Call("Add", _SLOPED, Any("beta", where=is_number)), 1),
        product(up_to(Any("x"), 6), SIXTH),
    ),
    priority=FUSION,
    examples=[
        example("float[N,C] x", f"{_RELU6} y = Div(c, six)", zero=0, three=3, six=6),
        example("float[N] x", "c = Clip<min=0.0, max=6.0>(x) y = Mul(c, sixth)", opset=10, sixth=SIXTH),
        example("float[N] x", "s = Mul(x, a) t = Add(s, b) y = Clip(t, zero, one)", a=0.2, b=0.5, zero=0, one=1),
    ],
)
def fuse_hard_sigmoid(m: Match, new: Builder) -> Replacement:
    """clip(alpha * x + beta, 0, 1) is HardSigmoid, and so is clip(x + 3, 0, 6) / 6."""
    if not can_fuse(m):
        return None
    alpha = m["alpha"].uniform if "alpha" in m else SIXTH
    if "beta" in m:
        beta = m["beta"].uniform
    elif _SHIFTED in m:
        beta = HALF
    else:
        beta = 0
    return new.HardSigmoid(m["x"], alpha=alpha, beta=beta)


_SOFTPLUS = OneOf(Call("Softplus", _X), Call("Log", plus(Call("Exp", _X), 1)))


@rule(
    Call("Mul", Call("Tanh", _SOFTPLUS), _X),
    priority=FUSION,
    since=18,
    examples=[
        example("float[N,C] x", "s = Softplus(x) t = Tanh(s) y = Mul(x, t)"),
        example("float[N] x", "e = Exp(x) p = Add(e, one) s = Log(p) t = Tanh(s) y = Mul(t, x)", one=1),
    ],
)
def fuse_mish(m: Match, new: Builder) -> Replacement:
    """x * tanh(softplus(x)) is Mish."""
    return new.Mish(m["x"]) if can_fuse(m) else None


@rule(
    Call("Mul", Call("Sigmoid", OneOf(_X, Call("Mul", _X, Any("alpha", where=is_number)))), _X),
    priority=FUSION,
    since=24,
    examples=[
        example("float[N,C] x", "s = Sigmoid(x) y = Mul(x, s)", opset=24),
        example("float[N] x", "t = Mul(x, alpha) s = Sigmoid(t) y = Mul(s, x)", opset=24, alpha=1.702),
    ],
)
def fuse_swish(m: Match, new: Builder) -> Replacement:
    """x * sigmoid(alpha * x) is Swish."""
    # ONNX Runtime has no kernel for Swish. It runs the schema's body, and finds that in opset 24 alone.
    if m.opset != 24 or not can_fuse(m):
        return None
    return new.Swish(m["x"], alpha=m["alpha"].uniform if "alpha" in m else None)
