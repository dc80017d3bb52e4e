"""Graphs that read tensors which nothing defines yet."""

from __future__ import annotations

from onnx import ModelProto, ValueInfoProto

from ..graph.nesting import free_names


def with_missing_as_inputs(model: ModelProto) -> ModelProto:
    """A copy in which each undefined tensor is a further input, of the type that is declared for it if any is."""
    completed = ModelProto()
    completed.CopyFrom(model)
    declared = {value.name: value for value in (*model.graph.value_info, *model.graph.output)}
    completed.graph.input.extend(
        declared.get(name, ValueInfoProto(name=name)) for name in sorted(free_names(model.graph))
    )
    return completed


def remove_added_inputs(annotated: ModelProto, original: ModelProto) -> None:
    """What is known of them goes into `value_info`."""
    graph, count = annotated.graph, len(original.graph.input)
    outputs = {value.name for value in graph.output}
    graph.value_info.extend(
        value for value in graph.input[count:] if value.HasField("type") and value.name not in outputs
    )
    del graph.input[count:]
