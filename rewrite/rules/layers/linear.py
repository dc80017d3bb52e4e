"""Layers: nodes whose output is linear in their weights."""

from __future__ import annotations

from typing import NamedTuple

from rewrite import Builder, Node, Value

from .operands import (
    FLOATS,
    finite_floats,
    fixed_dims,
    is_inference,
    is_private,
    is_quantized,
    per_channel,
    varying_axes,
)

LINEAR = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_NORMS = ("BatchNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization")
_WITHOUT_BIAS = ("MatMul", "RMSNormalization")
_CHANNELS_LAST = ("LayerNormalization", "MatMul", "RMSNormalization")
_BROADCAST_THEIR_BIAS = ("Gemm", "LayerNormalization")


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
        if self.bias is None:
            return None
        bias, beta = per_channel(new, self.bias, self.channels), self.node.attr("beta", 1)
        return bias if beta == 1 else new.Mul(bias, beta)

    def rebuilt(self, new: Builder, x: Value, weights: Value, bias: Value | None) -> Value:
        """The same layer on other operands, with a `bias` that is added as it is."""
        node = self.node
        if node.op_type not in _WITHOUT_BIAS:
            return new.like(node, x, weights, bias, *node.inputs[3:], beta=None)
        product = new.like(node, x, weights)
        return product if bias is None else new.Add(product, bias)


def layer_of(value: Value) -> Layer | None:
    """The layer that makes a value. The Add of a bias to a MatMul is part of one."""
    if adder := value.made_by("Add"):
        return _layer_with_addend(adder)
    node = value.made_by(*LINEAR, *_NORMS)
    layer = None if node is None else _layer_without_bias(node, value)
    if layer is None:
        return None
    bias = layer.node.input(2)
    if bias is None:
        return layer
    if layer.node.op_type in _BROADCAST_THEIR_BIAS:
        return _with_broadcast_bias(layer, bias, value)
    return layer._replace(bias=bias) if bias.is_constant else None


def _layer_with_addend(adder: Node) -> Layer | None:
    left, right = adder.operands
    for product, addend in ((left, right), (right, left)):
        if product.made_by(*_WITHOUT_BIAS) and is_private(product):
            layer = layer_of(product)
            return None if layer is None else _with_broadcast_bias(layer, addend, product)
    return None


def _layer_without_bias(node: Node, output: Value) -> Layer | None:
    dims = output.dims
    if not dims or output.dtype not in FLOATS or not is_inference(node) or is_quantized(node):
        return None
    x, weights = node.operands[:2]
    axis = len(dims) - 1 if node.op_type in _CHANNELS_LAST or len(dims) == 1 else 1
    channels, weight_dims = dims[axis], fixed_dims(weights)
    if not isinstance(channels, int) or not weight_dims or 0 in weight_dims or weights.dtype != output.dtype:
        return None
    if node.op_type == "MatMul" and len(weight_dims) != 2:
        return None
    if node.op_type in _NORMS:
        spans_more_axes = node.op_type in _CHANNELS_LAST and node.axis not in (-1, axis)
        if spans_more_axes or weight_dims != (channels,):
            return None
    return Layer(node, x, weights, None, axis, channels)


def _with_broadcast_bias(layer: Layer, bias: Value, output: Value) -> Layer | None:
    """None unless the bias is a constant that varies along the channels alone."""
    if finite_floats(bias) is None or varying_axes(bias, output) not in ([], [layer.axis]):
        return None
    return layer._replace(bias=bias)
