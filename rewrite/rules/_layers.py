"""What the rules that change weights share: layers, and steps that scale and shift each channel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from ..ir.graph import Node, Value
from ..match.patterns import input_orders, numpy_type
from ..patch.builder import Builder
from .folding import MAX_GROWTH

FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
"""The types in which constant folding computes and Gemm runs."""

LINEAR = ("Conv", "ConvTranspose", "Gemm", "MatMul")
NORMS = ("BatchNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization")
_WITHOUT_BIAS = ("MatMul", "RMSNormalization")


def fixed_dims(value: Value) -> tuple[int, ...]:
    """Empty also if they are not all numbers."""
    return value.tensor.fixed_shape or ()


def is_private(value: Value) -> bool:
    """Whether a node of its own graph reads it once, and nothing else does."""
    user = value.only_user
    return user is not None and user.graph is value.graph and user.inputs.count(value) == 1


def is_replaceable(weights: Value) -> bool:
    """A large constant that others read would have to be stored twice."""
    return weights.stored is not None and (weights.stored.count <= MAX_GROWTH or weights.only_user is not None)


def is_quantized(node: Node) -> bool:
    """Runtimes turn such a node into an integer kernel, if it stays as it is."""
    return any(value.made_by("DequantizeLinear") for value in node.operands)


def is_inference(node: Node) -> bool:
    """Before opset 14, it is by asking for the statistics that a BatchNormalization is put in training mode."""
    alone = not any(value.name for value in node.outputs[1:])
    return alone and not node.attr("training_mode") and node.attr("spatial", 1) == 1


def varying_axes(constant: Value, tensor: Value) -> list[int] | None:
    """The axes of a tensor along which a constant varies. None if broadcasting them could change its shape."""
    own, dims = constant.dims, tensor.dims
    if own is None or dims is None or len(own) > len(dims):
        return None
    varying = [(axis, size) for axis, size in enumerate(own, len(dims) - len(own)) if size != 1]
    return [axis for axis, _ in varying] if all(dims[axis] == size for axis, size in varying) else None


def reshaped(new: Builder, constant: Value, *dims: int) -> Value:
    return constant if constant.dims == dims else new.Reshape(constant, list(dims))


def per_channel(new: Builder, constant: Value, channels: int) -> Value:
    """A vector, from a constant with one element in all or one for each channel."""
    if constant.size == channels:
        return reshaped(new, constant, channels)
    return new.Tile(reshaped(new, constant, 1), [channels])


class Layer(NamedTuple):
    """A node whose output is linear in its weights, plus a constant bias for each channel, if any."""

    node: Node
    x: Value
    weights: Value
    bias: Value | None
    axis: int
    """That of the channels in the output."""
    channels: int

    @property
    def takes_bias(self) -> bool:
        """Whether a bias costs no more nodes."""
        return self.bias is not None or self.node.op_type not in _WITHOUT_BIAS

    def bias_vector(self, new: Builder) -> Value | None:
        """As it is added, so with Gemm's beta."""
        bias, beta = self.bias and per_channel(new, self.bias, self.channels), self.node.attr("beta", 1)
        return bias if bias is None or beta == 1 else new.Mul(bias, beta)

    def rebuilt(self, new: Builder, x: Value, weights: Value, bias: Value | None) -> Value:
        """With a `bias` that is added as it is."""
        node = self.node
        if node.op_type in _WITHOUT_BIAS:
            return new.Add(new.like(node, x, weights), bias) if bias else new.like(node, x, weights)
        return new.like(node, x, weights, bias, *node.inputs[3:], beta=None)


def layer_of(value: Value) -> Layer | None:
    """The layer that makes a value. The Add of a bias to a MatMul is part of one."""
    node, rank = value.made_by(*LINEAR, *NORMS), value.rank
    if adder := value.made_by("Add"):
        for product, addend in input_orders(adder):
            if product and addend and product.made_by(*_WITHOUT_BIAS) and is_private(product):
                return _with_bias(layer_of(product), addend, product)
    if node is None or not rank or value.dtype not in FLOATS or not is_inference(node) or is_quantized(node):
        return None
    x, weights = node.operands[:2]
    last = node.op_type in (*_WITHOUT_BIAS, "LayerNormalization")
    axis = rank - 1 if last or rank == 1 else 1
    channels, dims = (value.dims or ())[axis], fixed_dims(weights)
    if not isinstance(channels, int) or not dims or 0 in dims or weights.dtype != value.dtype:
        return None
    if dims != (channels,) if node.op_type in NORMS else node.op_type == "MatMul" and len(dims) != 2:
        return None
    if node.op_type in NORMS and last and node.axis not in (-1, axis):
        return None
    layer, bias = Layer(node, x, weights, None, axis, channels), node.input(2)
    if bias and node.op_type in ("Gemm", "LayerNormalization"):
        return _with_bias(layer, bias, value)
    return layer._replace(bias=bias) if bias is None or bias.is_constant else None


def _with_bias(layer: Layer | None, bias: Value, output: Value) -> Layer | None:
    if layer and _numbers(bias) is not None and varying_axes(bias, output) in ([], [layer.axis]):
        return layer._replace(bias=bias)
    return None


class Step(NamedTuple):
    """A Mul, Div, Add or Sub by a constant, or a BatchNormalization: `x * scale + shift` along one axis."""

    node: Node
    x: Value
    constants: list[Value]
    axis: int | None
    """None if all elements are treated alike."""
    largest_scale: float

    @property
    def scales(self) -> bool:
        return self.node.op_type not in ("Add", "Sub")

    @property
    def shifts(self) -> bool:
        return self.node.op_type not in ("Mul", "Div")

    def can_scale(self, weights: Value | None) -> bool:
        """The largest scaled weight must neither overflow nor be too small to keep its precision."""
        if weights is None or not self.scales:
            return True
        array = weights.array if is_replaceable(weights) else None
        if array is None:
            return False
        largest, limits = float(np.maximum(array.max(), -array.min())), np.finfo(numpy_type(weights.dtype))
        return largest == 0 or float(limits.tiny) <= largest * self.largest_scale <= float(limits.max)

    def coefficients(self, new: Builder, channels: int) -> tuple[Value | None, Value | None]:
        """The scale and the shift, as vectors. None stands for no change."""
        if self.node.op_type != "BatchNormalization":
            vector = per_channel(new, self.constants[0], channels)
            if self.scales:
                return new.Reciprocal(vector) if self.node.op_type == "Div" else vector, None
            return None, new.Neg(vector) if self.node.op_type == "Sub" else vector
        # Half precision cannot hold the usual epsilon.
        dtype = self.x.dtype
        wide = TensorProto.FLOAT if dtype == TensorProto.FLOAT16 else dtype
        gain, bias, mean, variance = (_cast(new, value, wide) for value in self.constants)
        scale = new.Div(gain, new.Sqrt(new.Add(variance, self.node.epsilon)))
        return _cast(new, scale, dtype), _cast(new, new.Sub(bias, new.Mul(mean, scale)), dtype)


def step_of(value: Value) -> Step | None:
    """The step that makes a value, if its coefficients are finite in the value's type."""
    node = value.made_by("Add", "Sub", "Mul", "Div", "BatchNormalization")
    if node is None or value.dtype not in FLOATS or not is_inference(node):
        return None
    x, *constants = node.operands
    if x.is_constant and node.op_type in ("Add", "Mul"):
        x, constants = constants[0], [x]
    axes = varying_axes(constants[0], x) if len(constants) == 1 else [1] if (x.rank or 0) >= 2 else None
    if axes is None or len(axes) > 1:
        return None
    arrays = [array for constant in constants if (array := _numbers(constant)) is not None]
    if len(arrays) < len(constants):
        return None
    scale, shift = np.ones(1), np.zeros(1)
    with np.errstate(all="ignore"):
        if node.op_type == "BatchNormalization":
            scale = arrays[0] / np.sqrt(arrays[3] + node.epsilon)
            shift = arrays[1] - arrays[2] * scale
        elif node.op_type in ("Mul", "Div"):
            scale = arrays[0] if node.op_type == "Mul" else 1 / arrays[0]
    largest, limits = float(np.abs(scale).max()), np.finfo(numpy_type(value.dtype))
    # A huge addend takes the low bits of a sum with it, which may be what it is there for.
    if node.op_type in ("Add", "Sub") and np.abs(arrays[0]).max() > float(limits.eps) ** -0.5:
        return None
    fits = float(limits.tiny) <= largest <= float(limits.max) and np.abs(shift).max() <= float(limits.max)
    return Step(node, x, constants, axes[0] if axes else None, largest) if fits else None


def _numbers(constant: Value) -> np.typing.NDArray[np.float64] | None:
    """The elements of a constant that has some, if all are finite."""
    array = constant.array if constant.dtype in FLOATS else None
    return array.astype(np.float64) if array is not None and array.size and np.isfinite(array).all() else None


def _cast(new: Builder, value: Value, dtype: int) -> Value:
    return value if value.dtype == dtype else new.Cast(value, to=dtype)
