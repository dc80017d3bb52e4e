"""Telling from two graphs alone that the second was made less precise on purpose."""

from __future__ import annotations

import re

from onnx import GraphProto, ModelProto

from infer.facts import type_name
from infer.graph import graphs_in, stored_tensors, type_bits

_QUANTIZED = re.compile(r"[qQ]uantize|^Q[A-Z]|Integer|NBits$|Bnb4$")
"""As in DequantizeLinear, QLinearConv, QGemm, MatMulInteger and MatMulNBits."""


def why_not_equal(first: ModelProto, second: ModelProto) -> str:
    """What shows that two models are not meant to be equal, in words. Empty if nothing does."""
    if lost := lost_precision(first, second):
        return f"only the second model has {lost}"
    ours = {value.name: value.type.tensor_type.elem_type for value in first.graph.input}
    for value in second.graph.input:
        before, after = ours.get(value.name), value.type.tensor_type.elem_type
        if before and after and before != after:
            return f"input '{value.name}' is {type_name(before)} before and {type_name(after)} after"
    return ""


def lost_precision(first: ModelProto, second: ModelProto) -> str:
    """A quantization operator or a narrower float type that only the second model has. Empty if there is none."""
    if operators := _quantization_operators(second) - _quantization_operators(first):
        return min(operators)
    had = float_types(first)
    widest = max((type_bits(dtype) or 0 for dtype in had), default=0)
    narrower = [dtype for dtype in float_types(second) - had if (type_bits(dtype) or 0) < widest]
    return min(map(type_name, narrower), default="")


def is_quantization(op_type: str) -> bool:
    return _QUANTIZED.search(op_type) is not None


def float_types(model: ModelProto) -> set[int]:
    """Those that it takes, gives, stores or casts to."""
    types = {tensor.data_type for tensor in stored_tensors(model)}
    for body in graphs_in(model):
        if isinstance(body, GraphProto):
            types |= {value.type.tensor_type.elem_type for value in (*body.input, *body.output)}
        casts = [node for node in body.node if node.op_type == "Cast"]
        types |= {attribute.i for node in casts for attribute in node.attribute if attribute.name == "to"}
    return {dtype for dtype in types if dtype and "float" in type_name(dtype)}


def _quantization_operators(model: ModelProto) -> set[str]:
    return set(filter(is_quantization, {node.op_type for body in graphs_in(model) for node in body.node}))
