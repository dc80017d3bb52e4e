"""Normalizations that were exported as their formulas.

A formula first becomes a normalization with a scale of ones, which then takes in the Mul and the Add after it.
"""

from __future__ import annotations

import numpy as np

from rewrite import Any, Builder, Call, Const, Imm, Match, Node, OneOf, Value, rule
from rewrite.kit import Pattern, Replacement, reduced_axes

from .affine import affine_step_of
from .examples import example
from .formulas import RUNNABLE, can_fuse, is_number, product
from .operands import is_inference, is_private, per_channel, varying_axes
from .priorities import FUSION, LATE

_X, _SCALE = Any("x"), Any("scale")


def _mean(value: Pattern, name: str) -> Pattern:
    return OneOf(Call("ReduceMean", value, ..., keepdims=1), Call("GlobalAveragePool", value), name=name)


def _normalized(value: Pattern) -> tuple[Pattern, Pattern]:
    """A value over its root mean square, perhaps scaled on the way; and the factor that does that."""
    power = Call("Add", _mean(product(value, value), "power"), Any("epsilon", where=is_number))
    root = OneOf(Call("Sqrt", power), Call("Pow", power, Imm(0.5)))
    inverse = OneOf(Call("Reciprocal", root), Call("Div", Imm(1), root), Call("Pow", power, Imm(-0.5)))
    gain = OneOf(inverse, Call("Mul", inverse, _SCALE), Call("Div", _SCALE, root))
    scaled = Call("Mul", value, _SCALE)
    result = OneOf(Call("Div", OneOf(value, scaled), root), Call("Mul", gain, value), Call("Mul", inverse, scaled))
    return result, gain


_MEAN = _mean(_X, "mean")
_STANDARDIZED, _GAIN = _normalized(Call("Sub", _X, _MEAN))
_DISTRIBUTED = Call("Add", Call("Sub", Any("bias"), Call("Mul", _GAIN, _MEAN)), Call("Mul", _GAIN, _X))
"""As TensorFlow has it: x * gain + (bias - mean * gain)."""

_ROOT = "square = Mul(d, d) power = ReduceMean(square, axes) sum = Add(power, epsilon) root = Sqrt(sum)"
_DEVIATION = f"mean = ReduceMean(x, axes) d = Sub(x, mean) {_ROOT}"


@rule(
    OneOf(_STANDARDIZED, _DISTRIBUTED),
    priority=FUSION,
    since=17,
    examples=[
        example("float[B,N,4] x", f"{_DEVIATION} y = Div(d, root)", axes=[-1], epsilon=1e-5),
        example("float[N,2,3] x", f"{_DEVIATION} i = Reciprocal(root) y = Mul(d, i)", axes=[1, 2], epsilon=0.25),
        example(
            "float[N,3] x, float[3] scale, float[3] bias",
            f"{_DEVIATION} i = Reciprocal(root) g = Mul(i, scale) "
            "a = Mul(x, g) b = Mul(mean, g) c = Sub(bias, b) y = Add(a, c)",
            axes=[1],
            epsilon=0.25,
        ),
    ],
)
def fuse_layer_norm(m: Match, new: Builder) -> Replacement:
    """(x - mean) / sqrt(variance + epsilon) over the last axes is LayerNormalization."""
    return _fuse(m, new, "LayerNormalization", [m.node("mean"), m.node("power")])


@rule(
    _normalized(_X)[0],
    priority=FUSION - 1,
    since=23,
    examples=[
        example(
            "float[B,N,4] d", f"{_ROOT} i = Div(one, root) y = Mul(d, i)", opset=23, axes=[-1], epsilon=1e-6, one=1
        ),
        example("float[N,2,3] d", f"{_ROOT} y = Div(d, root)", opset=23, axes=[-2, -1], epsilon=0.25),
    ],
)
def fuse_rms_norm(m: Match, new: Builder) -> Replacement:
    """x / sqrt(mean(x^2) + epsilon) over the last axes is RMSNormalization."""
    return _fuse(m, new, "RMSNormalization", [m.node("power")])


def _fuse(m: Match, new: Builder, op_type: str, means: list[Node]) -> Value | None:
    """The normalization of `x`, if all the means are taken over the same last axes of its shape."""
    x, axes = m["x"], reduced_axes(means[0])
    if not can_fuse(m) or not axes or x.rank is None:
        return None
    first_axis = x.rank - len(axes)
    if axes != list(range(first_axis, x.rank)):
        return None
    for mean in means:
        if reduced_axes(mean) != axes or not m.same_dims(mean.operands[0].dims, x.dims):
            return None
    shape, scale, bias = _normalized_shape(x, first_axis), m.get("scale"), m.get("bias")
    if shape is None or not all(_spans(value, x, first_axis) for value in (scale, bias) if value is not None):
        return None
    scale = new.constant(np.ones(shape), x.dtype) if scale is None else _shaped(new, scale, shape)
    if bias is not None:
        bias = _shaped(new, bias, shape)
    return new.op(op_type, x, scale, bias, axis=-len(axes), epsilon=m["epsilon"].uniform)


def _normalized_shape(x: Value, axis: int) -> list[int] | None:
    """The dims from `axis` on, if they are numbers. The runtime refuses to normalize no elements, so none may be 0."""
    dims = (x.dims or ())[axis:]
    shape = [size for size in dims if isinstance(size, int) and size > 0]
    return shape if len(shape) == len(dims) else None


def _spans(parameter: Value, x: Value, axis: int) -> bool:
    """Whether a scale or a bias has the shape of the normalized axes, or is a constant that can be given it."""
    if parameter.is_constant:
        varying = varying_axes(parameter, x)
        return varying is not None and min(varying, default=axis) >= axis
    return x.dims is not None and parameter.dims == x.dims[axis:]


def _shaped(new: Builder, parameter: Value, shape: list[int]) -> Value:
    """A parameter that `_spans` the normalized axes, with exactly their shape."""
    dims = parameter.dims or ()
    if len(dims) > len(shape):
        parameter = new.Reshape(parameter, list(dims[-len(shape) :]))
    return parameter if parameter.dims == tuple(shape) else new.Expand(parameter, shape)


@rule(
    OneOf(
        Call("Mul", Call(("LayerNormalization", "RMSNormalization"), _X, Imm(1), name="norm"), _SCALE),
        Call("Add", Call("LayerNormalization", _X, _SCALE, name="norm"), Any("bias")),
    ),
    priority=FUSION,
    since=17,
    examples=[
        example("float[N,3] x, float[3] s, float[3] b", "t = LayerNormalization(x, s) y = Add(t, b)"),
        example("float[N,2,3] x, float[2,3] s", "t = LayerNormalization<axis=1>(x, one) y = Mul(s, t)", one=1),
        example("float[N,3] x", "t = RMSNormalization(x, one) y = Mul(t, s)", opset=23, one=1, s=(1, 3)),
    ],
)
def complete_norm(m: Match, new: Builder) -> Replacement:
    """A normalization that has no scale or no bias yet takes the one after it, constant or not."""
    node, x, scale, bias = m.node("norm"), m["x"], m["scale"], m.get("bias")
    if not x.rank or not is_inference(node) or not is_private(m["norm"]) or m.output.dtype != x.dtype:
        return None
    axis = node.axis % x.rank
    shape = _normalized_shape(x, axis)
    if shape is None or not _spans(scale if bias is None else bias, x, axis):
        return None
    if bias is None:
        return new.like(node, x, _shaped(new, scale, shape))
    return new.like(node, x, scale, _shaped(new, bias, shape))


_EPSILON = 2.0**-10
"""Some runtimes refuse 0. This one and 1 minus it are exact in every float type."""


@rule(
    Call("Add", Call("Mul", _X, Const("scale"), name="scaled"), Const("bias")),
    priority=LATE,
    examples=[
        example("float[N,3,L] x", "t = Mul(x, s) y = Add(t, b)", s=(3, 1), b=(3, 1)),
        example("float[N,2,H,W] x", "t = Mul(s, x) y = Add(b, t)", s=(1, 2, 1, 1), b=(2, 1, 1)),
    ],
)
def fuse_channel_affine(m: Match, new: Builder) -> Replacement:
    """A scale and a bias for each channel, which no layer could take, are one BatchNormalization."""
    x, channels = m["x"], m["scale"].size
    if x.is_constant or (x.rank or 0) < 3 or x.dtype not in RUNNABLE or not isinstance(channels, int):
        return None
    for value in (m["scaled"], m.output):
        step = affine_step_of(value)
        if step is None or step.axis != 1:
            return None
    scale = per_channel(new, m["scale"], channels)
    bias = per_channel(new, m["bias"], channels)
    mean = new.constant([0] * channels, x.dtype)
    variance = new.constant([1 - _EPSILON] * channels, x.dtype)
    return new.BatchNormalization(x, scale, bias, mean, variance, epsilon=_EPSILON)
