"""A scale, a bias or a BatchNormalization beside a layer becomes part of the layer's weights."""

from __future__ import annotations

from math import prod
from typing import TypeAlias

import numpy as np
from onnx import TensorProto

from infer.dims import product
from rewrite import Any, Builder, Call, Const, Match, Node, Prim, Value, rule
from rewrite.kit import VIEWS, Replacement

from .affine import AffineStep, affine_step_of
from .examples import example
from .linear import LINEAR, Layer, layer_of
from .operands import fixed_dims, is_private, is_quantized, is_replaceable, with_shape

_MAX_DISTANCE = 6
"""How many nodes may stand between a step and the layer that takes it."""

_FORMULA_DEPTH = 3
"""How many nodes may stand between a step and the Erf, Tanh or Sqrt of the formula that it closes."""


_Path: TypeAlias = list[tuple[Node, int]]
"""The nodes from a layer to a step, each with the position of the input through which the way leads."""


def _normalized(channels: int, inputs: str, layer: str, **weights: tuple[int, ...]) -> str:
    """An example in which a BatchNormalization follows a layer."""
    nodes = f"t = {layer} y = BatchNormalization<epsilon=0.25>(t, gain, bias, mean, var)"
    statistics = dict.fromkeys(("gain", "bias", "mean", "var"), (channels,))
    return example(inputs, nodes, opset=15, **weights, **statistics)


@rule(
    Prim("BatchNormalization"),
    tentative=True,
    examples=[
        _normalized(4, "float[N,2,H,W] x", "Conv<pads=[1,0,0,1]>(x, w, b)", w=(4, 2, 2, 1), b=(4,)),
        _normalized(4, "float[N,4,L] x", "Conv<group=2, strides=[2]>(x, w)", w=(4, 2, 2)),
        _normalized(6, "float[N,4,L] x", "ConvTranspose<group=2>(x, w)", w=(4, 3, 2)),
        _normalized(2, "float[N,3] x", "Gemm<alpha=0.5, beta=3.0, transB=1>(x, w, b)", w=(2, 3), b=(1, 2)),
        _normalized(2, "float[N,3] x", "MatMul(x, w)", w=(3, 2)),
    ],
)
def fold_batch_norm(m: Match, new: Builder) -> Replacement:
    """BatchNormalization goes into the Conv, ConvTranspose, Gemm, MatMul or normalization before it."""
    return _fold_back(m, new)


@rule(
    Prim("Mul", "Div"),
    tentative=True,
    examples=[
        example("float[N,2,H,W] x", "t = Conv(x, w, b) y = Mul(s, t)", w=(3, 2, 1, 2), b=(3,), s=(3, 1, 1)),
        example("float[N,2,L] x", "t = ConvTranspose(x, w) y = Div(t, s)", w=(2, 3, 2), s=4),
        example("float[3,N] x", "t = Gemm<transA=1, beta=2.0>(x, w, b) y = Mul(t, s)", w=(3, 2), b=(1,), s=(2,)),
        example("float[B,N,3] x", "t = MatMul(x, w) u = Add(b, t) y = Mul(u, s)", w=(3, 2), b=(2,), s=(2,)),
        example(
            "float[N,3] x, float[N,M] k",
            "t = MatMul(x, w) q = Transpose(t) u = MatMul(q, k) y = Mul(u, s)",
            w=(3, 2),
            s=0.25,
        ),
        example("float[N,3] x", "t = LayerNormalization(x, w, b) y = Mul(t, s)", w=(3,), b=(3,), s=(3,)),
    ],
)
def fold_scale(m: Match, new: Builder) -> Replacement:
    """A factor for each channel goes into the weights of the layer before it, across changes of layout."""
    return _fold_back(m, new)


@rule(
    Prim("Add", "Sub"),
    tentative=True,
    examples=[
        example("float[N,2,H,W] x, float[3,2,1,2] w", "t = Conv(x, w) y = Add(t, s)", s=(1, 3, 1, 1)),
        example("float[N,2,L] x", "t = ConvTranspose(x, w, b) y = Sub(t, s)", w=(2, 3, 2), b=(3,), s=1.5),
        example("float[N,3] x", "t = Gemm<beta=3.0>(x, w, b) y = Add(s, t)", w=(3, 2), b=(2,), s=(2,)),
        example("float[N,2,L] x", "t = Conv(x, w) u = Transpose<perm=[0,2,1]>(t) y = Add(u, s)", w=(3, 2, 1), s=(3,)),
    ],
)
def fold_bias(m: Match, new: Builder) -> Replacement:
    """An addend for each channel goes into the bias of the layer before it, across changes of layout."""
    return _fold_back(m, new)


def _fold_back(m: Match, new: Builder) -> Value | None:
    """Folds the matched step into a layer before it, and repeats the nodes between the two."""
    step = affine_step_of(m.output)
    found = None if step is None else _find_layer(step)
    if step is None or found is None:
        return None
    layer, path = found
    scale, shift = step.coefficients(new, layer.channels)
    weights, bias = layer.weights, layer.bias_vector(new)
    if scale is not None:
        weights = _scale_outputs(new, layer, scale)
        if bias is not None:
            bias = new.Mul(bias, scale)
    if shift is not None:
        bias = shift if bias is None else new.Add(bias, shift)
    result = layer.rebuilt(new, layer.x, weights, bias)
    for node, index in path:
        result = new.like(node, *node.inputs[:index], result, *node.inputs[index + 1 :])
    return result


def _find_layer(step: AffineStep) -> tuple[Layer, _Path] | None:
    """Searches back from a step, through nodes that it commutes with, for a layer that can take it."""
    work: list[tuple[Value, int | None, _Path]] = [(step.x, step.axis, [])]
    while work:
        value, axis, path = work.pop()
        node = value.node
        if node is None or not is_private(value) or len(path) > _MAX_DISTANCE:
            continue
        layer = layer_of(value)
        if layer is not None and axis in (None, layer.axis) and _can_take(layer, step):
            return layer, path
        for index, input_axis in _commuting_inputs(value, axis, step):
            work.append((node.operands[index], input_axis, [(node, index), *path]))
    return None


def _can_take(layer: Layer, step: AffineStep) -> bool:
    return is_replaceable(layer.weights) if step.scales else layer.takes_bias


def _commuting_inputs(value: Value, axis: int | None, step: AffineStep) -> list[tuple[int, int | None]]:
    """The inputs of a value's producer to which the step could be applied instead, each with its axis there."""
    node = value.made_by("MatMul", "Transpose", *VIEWS)
    if node is None:
        return []
    if node.op_type == "MatMul":
        is_one_factor = axis is None and not step.shifts
        # In half precision, the order of a product and its scale is chosen to avoid overflow.
        if not is_one_factor or is_quantized(node) or value.dtype == TensorProto.FLOAT16:
            return []
        return [(1, None), (0, None)]
    if axis is None:
        return [(0, None)]
    if node.op_type == "Transpose":
        return [(0, node.perm[axis])]
    return [(0, source_axis) for source_axis in _same_axes(node.operands[0], value, axis)]


def _same_axes(source: Value, view: Value, axis: int) -> list[int]:
    """The axes of a view's source that are one of the view's own: those with its size and its stride."""
    before, after = source.dims or (), view.dims or ()
    size, stride = after[axis], product(after[axis + 1 :])
    return [index for index, dim in enumerate(before) if dim == size and product(before[index + 1 :]) == stride]


def _scale_outputs(new: Builder, layer: Layer, scale: Value) -> Value:
    """The layer's weights, with a factor for each output channel."""
    node = layer.node
    if node.op_type == "ConvTranspose":
        return _scale_grouped(new, layer, scale)
    by_column = node.op_type == "MatMul" or (node.op_type == "Gemm" and not node.transB)
    return _scale_axis(new, layer.weights, 1 if by_column else 0, scale)


def _scale_inputs(new: Builder, layer: Layer, scale: Value) -> Value:
    """The layer's weights, with a factor for each input channel."""
    node = layer.node
    if node.op_type == "Conv":
        return _scale_grouped(new, layer, scale)
    return _scale_axis(new, layer.weights, 1 if node.attr("transB") else 0, scale)


def _scale_axis(new: Builder, weights: Value, axis: int, scale: Value) -> Value:
    dims = fixed_dims(weights)
    trailing_ones = [1] * (len(dims) - axis - 1)
    return new.Mul(weights, with_shape(new, scale, dims[axis], *trailing_ones))


def _scale_grouped(new: Builder, layer: Layer, scale: Value) -> Value:
    """Axis 1 of a convolution's weights counts within a group, and axis 0 tells which group that is."""
    dims, groups = fixed_dims(layer.weights), layer.node.group
    if groups == 1:
        return _scale_axis(new, layer.weights, 1, scale)
    grouped = with_shape(new, layer.weights, groups, dims[0] // groups, dims[1], prod(dims[2:]))
    factors = with_shape(new, scale, groups, 1, dims[1], 1)
    return with_shape(new, new.Mul(grouped, factors), *dims)


def _layer_after(*steps: str) -> Call:
    return Call(LINEAR, Prim(*steps, name="step"), Const(), Any(optional=True))


@rule(
    _layer_after("Mul", "Div"),
    examples=[
        example("float[N,2,H,W] x", "t = Mul(x, s) y = Conv<pads=[1,1,0,0]>(t, w)", w=(3, 2, 2, 1), s=(2, 1, 1)),
        example("float[N,4,L] x", "t = Mul(x, s) y = Conv<group=2>(t, w, b)", w=(6, 2, 1), b=(6,), s=(4, 1)),
        example("float[N,4,L] x", "t = Mul(x, s) y = ConvTranspose<group=2>(t, w)", w=(4, 1, 2), s=(4, 1)),
        example("float[3,N] x", "t = Mul(s, x) y = Gemm<transA=1, transB=1>(t, w)", w=(2, 3), s=(3, 1)),
        example("float[B,N,3] x", "t = Div(x, s) y = MatMul(t, w)", w=(3, 2), s=4),
    ],
)
def fold_input_scale(m: Match, new: Builder) -> Replacement:
    """A factor for each channel goes into the weights of the Conv, ConvTranspose, Gemm or MatMul after it."""
    return _fold_forward(m, new)


@rule(
    _layer_after("Add", "Sub", "BatchNormalization"),
    examples=[
        example("float[N,4,L] x", "t = Sub(x, s) y = Conv<group=2>(t, w, b)", w=(2, 2, 2), b=(2,), s=(4, 1)),
        example("float[N,3] x", "t = Add(x, s) y = Gemm<alpha=0.5, beta=2.0>(t, w, b)", w=(3, 2), b=(2,), s=(3,)),
        example(
            "float[N,2,H,W] x",
            "t = BatchNormalization(x, gain, bias, mean, var) y = Conv(t, w)",
            w=(3, 2, 1, 1),
            gain=(2,),
            bias=(2,),
            mean=(2,),
            var=(2,),
        ),
    ],
)
def fold_input_shift(m: Match, new: Builder) -> Replacement:
    """An addend or a BatchNormalization goes into the Gemm after it, or into a Conv that does not pad."""
    return _fold_forward(m, new)


def _fold_forward(m: Match, new: Builder) -> Value | None:
    """Folds the captured step into the matched layer, which reads it."""
    step = affine_step_of(m["step"]) if is_private(m["step"]) else None
    layer = None if step is None else layer_of(m.output)
    if step is None or layer is None or (step.scales and not is_replaceable(layer.weights)):
        return None
    if (step.shifts and not _can_shift_input(layer)) or _ends_formula(step):
        return None
    channels = _input_channels(layer, step)
    if channels is None:
        return None
    scale, shift = step.coefficients(new, channels)
    bias = layer.bias_vector(new)
    if shift is not None:
        response = _response(new, layer, shift)
        bias = response if bias is None else new.Add(bias, response)
    weights = layer.weights if scale is None else _scale_inputs(new, layer, scale)
    return layer.rebuilt(new, step.x, weights, bias)


def _input_channels(layer: Layer, step: AffineStep) -> int | None:
    """How many channels the layer sums over, if that is a number and the step varies along no other axis."""
    dims = step.x.dims
    if not dims:
        return None
    if layer.node.op_type == "MatMul":
        axis = len(dims) - 1
    elif layer.node.attr("transA"):
        axis = 0
    else:
        axis = 1
    channels = dims[axis]
    return channels if step.axis in (None, axis) and isinstance(channels, int) else None


def _ends_formula(step: AffineStep) -> bool:
    """Whether it may close a Gelu or a normalization that the opset lacks. Runtimes fuse those, but only if whole."""
    values = [step.x]
    for _ in range(_FORMULA_DEPTH):
        nodes = [value.made_by("Add", "Mul", "Div", "Reciprocal", "Cast") for value in values]
        values = [operand for node in nodes if node for operand in node.operands]
        if any(value.made_by("Erf", "Tanh", "Sqrt") for value in values):
            return True
    return False


def _can_shift_input(layer: Layer) -> bool:
    """Each output must see every weight, which padding prevents. Half precision is too coarse for the sum."""
    node = layer.node
    is_unpadded = node.attr("auto_pad") in ("NOTSET", "VALID") and not any(node.attr("pads", ()))
    sees_every_weight = node.op_type == "Gemm" or (node.op_type == "Conv" and is_unpadded)
    if not sees_every_weight or layer.x.dtype == TensorProto.FLOAT16:
        return False
    array = layer.weights.array
    return array is not None and bool(np.isfinite(array).all())


def _response(new: Builder, layer: Layer, shift: Value) -> Value:
    """What the layer, without its bias, gives for an input that is `shift` everywhere."""
    node, terms = layer.node, _scale_inputs(new, layer, shift)
    output_axis = 1 if node.op_type == "Gemm" and not node.transB else 0
    other_axes = [axis for axis in range(terms.rank or 0) if axis != output_axis]
    total = new.ReduceSum(terms, axes=other_axes, keepdims=0)
    return total if node.attr("alpha", 1) == 1 else new.Mul(total, node.alpha)
