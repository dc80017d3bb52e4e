"""The types and shapes that a rewritten model declares."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import GraphProto, ModelProto, TensorShapeProto, ValueInfoProto, helper

from infer.solving import has_rule
from infer.writing import correct_interface, keep_loadable, redeclare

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
    if model.limits.static:
        # That gave their names back to the sizes that the nodes fix, which a static model must not have.
        declare_all(written.graph, {value.name: value for value in graph.inputs})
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


def stacks_open_sizes(graph: Graph) -> bool:
    """Whether it is the body of a Loop that may stack nothing. Its declarations then give the result's shape."""
    loop = graph.owner
    if loop is None or loop.operator != "Loop":
        return False
    return any(value.is_used and value.tensor.fixed_shape is None for value in loop.outputs[len(graph.inputs) - 2 :])


def declare_all(target: GraphProto, values: Mapping[str, Value]) -> None:
    """Declares those of a written graph's `values` whose sizes are numbers. What else a declaration says stays."""
    declared = {entry.name for entry in (*target.input, *target.output, *target.value_info)}
    values = {name: value for name, value in values.items() if not contradicts_default(value)}
    shapes = {name: shape for name, x in values.items() if x.dtype and (shape := x.tensor.fixed_shape) is not None}
    target.value_info.extend(ValueInfoProto(name=name) for name in shapes if name not in declared)
    for entry in (*target.input, *target.output, *target.value_info):
        if entry.name in shapes:
            redeclare(entry, helper.make_tensor_type_proto(values[entry.name].dtype, shapes[entry.name]))


def contradicts_default(value: Value) -> bool:
    """Whether it is an input with numbers for its sizes, and a default of other sizes. A runtime refuses that."""
    default = value.graph.model.defaults.get(value)
    return default is not None and value.tensor.fixed_shape not in (None, tuple(default.dims))


def _is_unknown(node: Node) -> bool:
    return bool(node.domain) and not has_rule(node.domain, node.op_type)
