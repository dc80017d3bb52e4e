"""The runtimes that a model can be rewritten for."""

from __future__ import annotations

from onnx import TensorProto

from infer.solving import no_such

from ..ir.graph import Graph
from ..kit import rounding_matters
from ..kit.attention import is_in_attention, leads_to_attention
from ..operators import FUSING_OPSET

TARGETS = ("onnxruntime",)

_LAYER_NORM_OPSET = 17


def check_target(target: str | None) -> None:
    if target is not None and target not in TARGETS:
        raise no_such("target", str(target), TARGETS)


def opset_for(target: str, graph: Graph) -> int | None:
    """The opset that the target's fusions want. None if the model has no use for it: it asks for a later runtime."""
    if graph.model.opset < FUSING_OPSET and _may_fuse_attention(graph):
        return FUSING_OPSET
    if graph.model.opset < _LAYER_NORM_OPSET and _may_part_skip_layer_norm(graph):
        return _LAYER_NORM_OPSET
    return None


def _may_fuse_attention(graph: Graph) -> bool:
    weights = [node.output for node in graph.find("Softmax")]
    return any(is_in_attention(x) and leads_to_attention(x) and not rounding_matters(x) for x in weights)


def _may_part_skip_layer_norm(graph: Graph) -> bool:
    results = [node.output for node in graph.find("com.microsoft::SkipLayerNormalization")]
    return any(y.dtype == TensorProto.FLOAT and not rounding_matters(y) for y in results)
