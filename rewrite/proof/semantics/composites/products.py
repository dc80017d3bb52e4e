"""Convolutions and matrix products, with what ONNX Runtime fuses into them."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import eq
from infer.graph import SourceNode

from ...algebra.terms import Unsupported
from ..application import Application
from ..definition import define
from .body import MICROSOFT, OPSET, Composition, common_type, composite, flag

_CONV_ATTRIBUTES = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")

_ACTIVATIONS = {"Relu": (), "Tanh": (), "Sigmoid": (), "LeakyRelu": ("alpha",), "HardSigmoid": ("alpha", "beta")}
"""With their parameters, for which the fused operators have no defaults."""
_AFTER_CONV = _ACTIVATIONS | {"Clip": ("min", "max")}
_AFTER_GEMM = _ACTIVATIONS | {
    "Softplus": (),
    "Softsign": (),
    "Elu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
    "Selu": ("alpha", "gamma"),
}


@composite(MICROSOFT, "FusedConv")
def fused_conv(node: Application, body: Composition) -> str:
    """The fourth input is added ahead of the activation, and does not broadcast."""
    dtype = common_type(node, [TensorProto.FLOAT])
    y = body.add("Conv", *map(body.input, range(3)), **{name: node.attr(name) for name in _CONV_ATTRIBUTES})
    if addend := node.optional(3):
        conv = define(SourceNode(body.nodes[-1], None), OPSET, node.operands[:3], node.conditions, None)
        if conv.results is None or conv.results[0].rank != addend.rank:
            raise Unsupported("its addend may have another rank")
        for dim, size in zip(addend.dims, conv.results[0].dims):
            node.requires_unless_empty(eq(dim, size), conv.results[0].dims)
    y = body.plus(y, body.input(3))
    if (activation := node.attr("activation")) is None:
        return y
    node.only_if(activation in _AFTER_CONV, "its activation is not covered")
    parameters = dict(zip(_AFTER_CONV[activation], node.attr("activation_params", []), strict=True))
    if activation == "Clip":
        return body.add("Clip", y, *[body.constant(bound, dtype) for bound in parameters.values()])
    return body.add(activation, y, **parameters)


@composite(MICROSOFT, "FusedGemm")
def fused_gemm(node: Application, body: Composition) -> str:
    common_type(node, [TensorProto.FLOAT])
    activation = node.attr("activation", "")
    node.only_if(activation in _AFTER_GEMM, "its activation is not covered")
    parameters = {name: node.attr(f"activation_{name}") for name in _AFTER_GEMM[activation]}
    node.only_if(all(isinstance(value, float) for value in parameters.values()), "its activation lacks a parameter")
    attributes = {name: node.attr(name, 1.0) for name in ("alpha", "beta")}
    attributes |= {name: int(flag(node, name)) for name in ("transA", "transB")}
    y = body.add("Gemm", *map(body.input, range(3)), **attributes)
    return body.add(activation, y, **parameters)


def _transposed(node: Application, body: Composition, position: int) -> str:
    """`transBatch` moves the first axis behind the batch axes, and then `trans` swaps the last two."""
    rank, side = node.input(position).rank, "AB"[position]
    order = list(range(rank))
    if flag(node, f"transBatch{side}"):
        node.only_if(node.input(0).rank == node.input(1).rank >= 3, "its ranks are not covered")
        order = [*order[1:-1], 0, rank - 1]
    if flag(node, f"trans{side}"):
        node.only_if(min(x.rank for x in node.inputs) >= 2, "it transposes next to a vector")
        order[-2:] = rank - 1, order[-2]
    return body.input(position) if order == sorted(order) else body.add("Transpose", body.input(position), perm=order)


@composite(MICROSOFT, "FusedMatMul")
def fused_matmul(node: Application, body: Composition) -> str:
    dtype = common_type(node)
    product = body.add("MatMul", _transposed(node, body, 0), _transposed(node, body, 1))
    return body.times(product, node.attr("alpha", 1.0), dtype)
