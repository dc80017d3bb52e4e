"""Normalizations that were exported as their formulas.

A formula first becomes a normalization with a scale of ones, which then takes in the Mul and the Add after it.
"""

from __future__ import annotations

import numpy as np

from ..driver.registry import rule
from ..ir.graph import Node, Value
from ..match.matching import Match
from ..match.patterns import Any, Call, Const, Imm, OneOf, Pattern
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._examples import example
from ._formulas import FUSION, RUNNABLE, can_fuse, is_number, product
from ._layers import is_inference, is_private, per_channel, step_of, varying_axes
from .weights_products import LATE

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
    return OneOf(Call("Div", OneOf(value, scaled), root), Call("Mul", gain, value), Call("Mul", inverse, scaled)), gain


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
    x = m["x"]
    dims, axes = x.dims or (), _reduced_axes(means[0])
    if not can_fuse(m) or not axes or axes != list(range(len(dims) - len(axes), len(dims))):
        return None
    if not all(_reduced_axes(mean) == axes and m.same_dims(mean.operands[0].dims, dims) for mean in means):
        return None
    # The runtime refuses to normalize no elements.
    shape = [size for size in dims[axes[0] :] if isinstance(size, int) and size]
    scale, bias = m.get("scale"), m.get("bias")
    if len(shape) < len(axes) or not all(_spans(value, x, axes[0]) for value in (scale, bias) if value):
        return None
    scale = _shaped(new, scale, shape) if scale else new.constant(np.ones(shape), x.dtype)
    return new.op(op_type, x, scale, bias and _shaped(new, bias, shape), axis=-len(axes), epsilon=m["epsilon"].uniform)


def _reduced_axes(node: Node) -> list[int] | None:
    rank = node.operands[0].rank
    if not rank or node.op_type == "GlobalAveragePool":
        return list(range(2, rank or 0))
    axes = node.ints("axes", [])
    if axes == [] and not node.attr("noop_with_empty_axes"):
        return list(range(rank))
    return axes and sorted(axis % rank for axis in axes)


def _spans(parameter: Value, x: Value, axis: int) -> bool:
    """Whether a scale or a bias has the shape of the normalized axes, or is a constant that can be given it."""
    if parameter.is_constant:
        varying = varying_axes(parameter, x)
        return varying is not None and min(varying, default=axis) >= axis
    return x.dims is not None and parameter.dims == x.dims[axis:]


def _shaped(new: Builder, parameter: Value, shape: list[int]) -> Value:
    dims = parameter.dims or ()
    if dims == tuple(shape):
        return parameter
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
    node, x, bias = m.node("norm"), m["x"], m.get("bias")
    if not x.rank or not is_inference(node) or not is_private(m["norm"]) or m.output.dtype != x.dtype:
        return None
    axis = node.axis % x.rank
    shape = [size for size in (x.dims or ())[axis:] if isinstance(size, int) and size]
    if len(shape) < x.rank - axis or not _spans(bias or m["scale"], x, axis):
        return None
    parameters = [m["scale"], _shaped(new, bias, shape)] if bias else [_shaped(new, m["scale"], shape)]
    return new.like(node, x, *parameters)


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
    x, steps = m["x"], [step_of(m["scaled"]), step_of(m.output)]
    if x.is_constant or (x.rank or 0) < 3 or x.dtype not in RUNNABLE:
        return None
    if not all(step and step.axis == 1 for step in steps):
        return None
    channels = m["scale"].size
    assert isinstance(channels, int)
    scale, bias = (per_channel(new, m[name], channels) for name in ("scale", "bias"))
    mean, variance = (new.constant([number] * channels, x.dtype) for number in (0, 1 - _EPSILON))
    return new.BatchNormalization(x, scale, bias, mean, variance, epsilon=_EPSILON)
