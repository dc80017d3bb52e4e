"""A scale, a bias or a BatchNormalization beside a layer becomes part of the layer's weights."""

from __future__ import annotations

from math import prod

from onnx import TensorProto

from infer.dims import product

from ..driver.registry import rule
from ..ir.graph import Node, Value
from ..match.matching import Match
from ..match.patterns import Any, Call, Const, Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ._examples import example
from ._layers import (
    LINEAR,
    Layer,
    Step,
    fixed_dims,
    is_private,
    is_quantized,
    layer_of,
    reshaped,
    step_of,
)

MAX_DISTANCE = 6
"""How many nodes may stand between a step and the layer that takes it."""

_FORMULA_DEPTH = 3
_VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


def _normalized(channels: int, inputs: str, layer: str, **weights: tuple[int, ...]) -> str:
    nodes = f"t = {layer} y = BatchNormalization<epsilon=0.25>(t, gain, bias, mean, var)"
    return example(inputs, nodes, opset=15, **weights, **dict.fromkeys(("gain", "bias", "mean", "var"), (channels,)))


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
    step = step_of(m.output)
    found = step and _find_layer(step)
    if not step or not found:
        return None
    layer, path = found
    scale, shift = step.coefficients(new, layer.channels)
    weights, bias = layer.weights, layer.bias_vector(new)
    if scale:
        weights, bias = _scale_outputs(new, layer, scale), bias and new.Mul(bias, scale)
    if shift:
        bias = new.Add(bias, shift) if bias else shift
    result = layer.rebuilt(new, layer.x, weights, bias)
    for node, index in path:
        result = new.like(node, *node.inputs[:index], result, *node.inputs[index + 1 :])
    return result


def _find_layer(step: Step) -> tuple[Layer, list[tuple[Node, int]]] | None:
    """Also gives the nodes from the layer to the step, each with the input through which the way leads."""
    work: list[tuple[Value, int | None, list[tuple[Node, int]]]] = [(step.x, step.axis, [])]
    while work:
        value, axis, path = work.pop()
        if value.node is None or not is_private(value) or len(path) > MAX_DISTANCE:
            continue
        layer = layer_of(value)
        if layer and axis in (None, layer.axis) and _can_take(layer, step):
            return layer, path
        for index, earlier in _commuting_inputs(value, axis, step):
            work.append((value.node.operands[index], earlier, [(value.node, index), *path]))
    return None


def _can_take(layer: Layer, step: Step) -> bool:
    if not step.scales:
        return layer.takes_bias
    return step.can_scale(layer.weights) and step.can_scale(layer.bias)


def _commuting_inputs(value: Value, axis: int | None, step: Step) -> list[tuple[int, int | None]]:
    """The inputs of a value's producer to which the step could be applied instead, each with its axis there."""
    if (node := value.made_by("MatMul")) and not is_quantized(node):
        # In half precision, the order of a product and its scale is chosen to avoid overflow.
        plain = axis is None and not step.shifts and value.dtype != TensorProto.FLOAT16
        return [(1, None), (0, None)] if plain else []
    node = value.made_by("Transpose", *_VIEWS)
    if node is None or axis is None:
        return [(0, None)] if node else []
    if node.op_type == "Transpose":
        return [(0, node.perm[axis])]
    before, after = node.operands[0].dims or (), value.dims or ()
    stride = product(after[axis + 1 :])
    return [(0, at) for at, size in enumerate(before) if size == after[axis] and product(before[at + 1 :]) == stride]


def _scale_outputs(new: Builder, layer: Layer, scale: Value) -> Value:
    node = layer.node
    if node.op_type == "ConvTranspose":
        return _scale_grouped(new, layer, scale)
    by_column = node.op_type == "MatMul" or (node.op_type == "Gemm" and not node.transB)
    return _scale_axis(new, layer.weights, 1 if by_column else 0, scale)


def _scale_inputs(new: Builder, layer: Layer, weights: Value, scale: Value) -> Value:
    node = layer.node
    if node.op_type == "Conv":
        return _scale_grouped(new, layer._replace(weights=weights), scale)
    return _scale_axis(new, weights, 1 if node.attr("transB") else 0, scale)


def _scale_axis(new: Builder, weights: Value, axis: int, scale: Value) -> Value:
    dims = fixed_dims(weights)
    return new.Mul(weights, reshaped(new, scale, dims[axis], *[1] * (len(dims) - axis - 1)))


def _scale_grouped(new: Builder, layer: Layer, scale: Value) -> Value:
    """Axis 1 of a convolution's weights counts within a group, and axis 0 tells which group that is."""
    dims, groups = fixed_dims(layer.weights), layer.node.group
    if groups == 1:
        return _scale_axis(new, layer.weights, 1, scale)
    grouped = reshaped(new, layer.weights, groups, dims[0] // groups, dims[1], prod(dims[2:]))
    return reshaped(new, new.Mul(grouped, reshaped(new, scale, groups, 1, dims[1], 1)), *dims)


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
    step = step_of(m["step"]) if is_private(m["step"]) else None
    layer = step and layer_of(m.output)
    if not step or not layer or not step.can_scale(layer.weights) or (step.shifts and not _can_shift_input(layer)):
        return None
    if _ends_formula(step):
        return None
    node, dims = layer.node, step.x.dims or ()
    axis = len(dims) - 1 if node.op_type == "MatMul" else 0 if node.attr("transA") else 1
    if not dims or step.axis not in (None, axis) or not isinstance(channels := dims[axis], int):
        return None
    scale, shift = step.coefficients(new, channels)
    weights, bias = layer.weights, layer.bias_vector(new)
    if shift:
        response = _response(new, layer, shift)
        bias = new.Add(bias, response) if bias else response
    if scale:
        weights = _scale_inputs(new, layer, weights, scale)
    return layer.rebuilt(new, step.x, weights, bias)


def _ends_formula(step: Step) -> bool:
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
    unpadded = node.attr("auto_pad") in ("NOTSET", "VALID") and not any(node.attr("pads", ()))
    whole = node.op_type == "Gemm" or (node.op_type == "Conv" and unpadded)
    array = layer.weights.array if whole and layer.x.dtype != TensorProto.FLOAT16 else None
    return array is not None and bool(abs(array).max() < float("inf"))


def _response(new: Builder, layer: Layer, shift: Value) -> Value:
    """What the layer, without its bias, gives for an input that is `shift` everywhere."""
    node, terms = layer.node, _scale_inputs(new, layer, layer.weights, shift)
    kept = 1 if node.op_type == "Gemm" and not node.transB else 0
    total = new.ReduceSum(terms, axes=[axis for axis in range(terms.rank or 0) if axis != kept], keepdims=0)
    return total if node.attr("alpha", 1) == 1 else new.Mul(total, node.alpha)
