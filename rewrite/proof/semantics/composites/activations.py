"""ONNX Runtime's fused activations."""

from __future__ import annotations

from onnx import TensorProto

from ..application import Application
from .body import MICROSOFT, Composition, common_type, composite, requires_dims


@composite(MICROSOFT, "QuickGelu")
def quick_gelu(node: Application, body: Composition) -> str:
    x = body.input(0)
    return body.add("Mul", x, body.add("Sigmoid", body.times(x, node.attr("alpha", 1.702), common_type(node))))


@composite(MICROSOFT, "Gelu")
def gelu(node: Application, body: Composition) -> str:
    common_type(node)
    return body.add("Gelu", body.input(0))


@composite(MICROSOFT, "BiasGelu", "FastGelu")
def biased_gelu(node: Application, body: Composition) -> str:
    """The bias does not broadcast, and only FastGelu may do without one."""
    dtype, is_fast = common_type(node), node.op_type == "FastGelu"
    node.only_if(node.input(0).rank and (is_fast or node.optional(1)), "it is malformed")
    width = node.dims(0)[-1]
    if node.optional(1):
        # Without a kernel for the type, the runtime runs a graph of its own, which does broadcast.
        node.only_if(dtype == TensorProto.FLOAT or node.dims(1) == (width,), "its bias may broadcast")
        requires_dims(node, 1, width)
        # Some releases divide by the length of the bias.
        node.needs(width >= 1)
    x = body.plus(body.input(0), body.input(1))
    return body.add("Gelu", x, approximate="tanh" if is_fast else "none")
