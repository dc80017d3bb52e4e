"""ONNX Runtime's layer normalizations, with what is fused into them."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import any_of, eq

from ..application import Application
from .body import FLOATS, MICROSOFT, Composition, common_type, composite, requires_dims


def normalized(body: Composition, x: str, scale: str, bias: str, epsilon: float, axis: int = -1) -> str:
    """Simplified means that the mean is not taken off."""
    op_type = "RMSNormalization" if "Simplified" in body.node.op_type else "LayerNormalization"
    return body.add(op_type, x, scale, bias, axis=axis, epsilon=epsilon)


@composite("", "SimplifiedLayerNormalization", rounds=False)
@composite("", "LayerNormalization", rounds=False, before=17)
def layer_normalization(node: Application, body: Composition) -> str:
    """They share their kernel with the standard operators."""
    common_type(node, [*FLOATS, TensorProto.DOUBLE])
    rank = node.input(0).rank
    axis, bias = node.axis(-1, rank), body.input(2) if node.op_type == "LayerNormalization" else ""
    node.only_if(node.attr("stash_type", 1) == TensorProto.FLOAT, "its stash_type is not covered")
    # Some releases read a parameter of another rank as a flat list, where others broadcast it.
    node.only_if({x.rank for x in node.inputs[1:]} == {rank - axis}, "the rank of a parameter is not covered")
    # The axis is counted from the end, as exporters write it.
    return normalized(body, body.input(0), body.input(1), bias, node.attr("epsilon", 1e-5), axis - rank)


@composite(MICROSOFT, "SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_normalization(node: Application, body: Composition) -> list[str]:
    common_type(node)
    dims, skip, epsilon = node.dims(0), node.dims(1), node.attr("epsilon", 1e-12)
    node.only_if(2 <= len(skip) <= len(dims) <= 3 and epsilon >= 0, "its ranks or its epsilon are not covered")
    node.only_if(node.optional(2), "it lacks a scale")
    node.requires(*map(eq, skip[-2:], dims[-2:]))
    for position in (2, 3, 4):
        requires_dims(node, position, dims[-1])
    node.only_if(node.holds(dims[-1] >= 1), "its rows may be empty")
    # The kernel repeats or cuts a batch of any other size.
    broadcasts = len(skip) == 2 or node.holds(any_of(eq(skip[0], dims[0]), eq(skip[0], 1)))
    node.only_if(broadcasts, "its skip input may have another batch size")
    shift, bias = ("", body.input(3)) if "Simplified" in node.op_type else (body.input(3), body.input(4))
    # The bias is added first, as in the graphs that this operator replaces.
    total = body.add("Add", body.plus(body.input(0), bias), body.input(1))
    return [normalized(body, total, body.input(2), shift, epsilon), body.unwritten(), body.unwritten(), total]
