"""The types and shapes that a rewritten model declares."""

from __future__ import annotations

from onnx import ModelProto, TensorShapeProto, ValueInfoProto

from infer.solving import has_rule
from infer.writing import correct_interface, keep_loadable

from .graph import Graph, Model, Node, Value


def correct_declarations(written: ModelProto, model: Model) -> None:
    """Brings them up to date, and sees to it that a runtime does not stumble over their sizes."""
    graph = model.graph
    tensors = {value.name: value.tensor for value in graph.inputs if value not in model.defaults}
    if written.graph.value_info:
        inner = [value for node in graph.nodes if not _is_unknown(node) for value in node.outputs]
        tensors |= {value.name: value.tensor for value in inner}
    tensors |= {name: value.tensor for name, value in zip(graph.output_names, graph.outputs)}
    correct_interface(written.graph, model.solution, tensors)
    keep_loadable(written, model.solution.folder)


def correct_body_output(declared: ValueInfoProto, value: Value, graph: Graph) -> None:
    if graph.owner is None or not declared.type.HasField("tensor_type"):
        return
    tensor = declared.type.tensor_type
    if graph.owner.op_type == "If":
        tensor.ClearField("shape")
    elif graph.owner.op_type == "Scan" and not tensor.HasField("shape") and value.rank is not None:
        # The runtime needs this rank, and may have had it from a node that is gone.
        tensor.shape.SetInParent()
        tensor.shape.dim.extend(TensorShapeProto.Dimension() for _ in range(value.rank))


def declarations_to_keep(graph: Graph, nodes: list[Node]) -> list[ValueInfoProto]:
    """Of a subgraph, only those after an operator without a rule: nothing else can tell a runtime what it gives."""
    declared = {value.name: value for value in graph.source.value_info}
    if not declared:
        return []
    made = [value for node in nodes if graph.owner is None or _is_unknown(node) for value in node.outputs]
    return [declared[value.name] for value in made if value.name in declared and not value.exits]


def _is_unknown(node: Node) -> bool:
    return bool(node.domain) and not has_rule(node.domain, node.op_type)
