"""The runtimes that a model can be rewritten for."""

from __future__ import annotations

from infer.solving import no_such

from ..ir.graph import Graph
from ..kit import rounding_matters
from ..kit.attention import is_in_attention, leads_to_attention
from ..operators import FUSING_OPSET

TARGETS = ("onnxruntime",)


def check_target(target: str | None) -> None:
    if target is not None and target not in TARGETS:
        raise no_such("target", str(target), TARGETS)


def opset_for(target: str, graph: Graph) -> int | None:
    """The opset that the target's fusions want. None if the model has no use for it: it asks for a later runtime."""
    if graph.model.opset >= FUSING_OPSET:
        return None
    weights = [node.output for node in graph.find("Softmax")]
    may_fuse = any(is_in_attention(x) and leads_to_attention(x) and not rounding_matters(x) for x in weights)
    return FUSING_OPSET if may_fuse else None
