"""ONNX Runtime's fused activations."""

from __future__ import annotations

from onnx import TensorProto

from ..application import Application
from .body import Composition, composite


@composite("com.microsoft", "QuickGelu")
def quick_gelu(node: Application, body: Composition) -> str:
    x, dtype = body.input(0), node.input(0).dtype
    node.only_if(dtype == TensorProto.FLOAT, "its type is not covered")
    scaled = body.add("Mul", x, body.constant(node.attr("alpha", 1.702), dtype))
    return body.add("Mul", x, body.add("Sigmoid", scaled))
