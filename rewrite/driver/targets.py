"""The runtimes that a model can be rewritten for."""

from __future__ import annotations

from infer.solving import no_such

from ..ir.graph import Graph

TARGETS = ("onnxruntime",)

_WITH_ATTENTION = 23


def check_target(target: str | None) -> None:
    if target is not None and target not in TARGETS:
        raise no_such("target", str(target), TARGETS)


def opset_for(target: str, graph: Graph) -> int | None:
    """The opset that the target's fusions want, or None if the model's own will do."""
    return _WITH_ATTENTION if graph.model.opset < _WITH_ATTENTION and graph.find("Softmax") else None
