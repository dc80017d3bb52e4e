"""The types and shapes that a rewritten model declares."""

from __future__ import annotations

from onnx import TensorShapeProto, ValueInfoProto

from infer.dims import Dim, eq, text
from infer.solving import Solution, has_rule

from .graph import Graph, Node, Value


def correct_input(declared: ValueInfoProto, value: Value, graph: Graph) -> None:
    """An input keeps its declaration unless a statement bears on it."""
    statements = graph.model.solution.statements
    if graph.owner is not None or value in graph.model.defaults:
        return
    was_replaced = any(entry.kind == "input" and entry.subject == value.name for entry in statements)
    if was_replaced or any(entry.kind in ("set", "fact") for entry in statements):
        _correct(declared, value, keep_names=not was_replaced)


def correct_output(declared: ValueInfoProto, value: Value, graph: Graph) -> None:
    if graph.owner is None:
        _correct(declared, value)
    elif graph.owner.op_type == "If" and declared.type.HasField("tensor_type"):
        declared.type.tensor_type.ClearField("shape")


def _correct(declared: ValueInfoProto, value: Value, keep_names: bool = True) -> None:
    """What the facts do not bear out is replaced. The names that the model gives its sizes stay."""
    dims = value.dims
    if not value.dtype or declared.type.WhichOneof("value") not in (None, "tensor_type"):
        return
    tensor = declared.type.tensor_type
    tensor.elem_type = value.dtype
    if dims is None:
        return
    if len(tensor.shape.dim) != len(dims):
        del tensor.shape.dim[:]
        tensor.shape.dim.extend(TensorShapeProto.Dimension() for _ in dims)
    tensor.shape.SetInParent()
    for entry, dim in zip(tensor.shape.dim, dims):
        _correct_dim(entry, dim, value.graph.model.solution, keep_names)


def _correct_dim(entry: TensorShapeProto.Dimension, dim: Dim, solution: Solution, keep_name: bool) -> None:
    if keep_name and entry.dim_param:
        meant = solution.names.declared(entry.dim_param)
        # A name that no input has claims nothing.
        if meant is None:
            return
        if not isinstance(dim, int) and solution.store.decide(eq(meant, dim)):
            return
    if isinstance(dim, int):
        entry.dim_value = dim
    elif entry.HasField("value") or not keep_name:
        entry.dim_param = text(solution.names.dim(dim, solution.store))


def declarations_to_keep(graph: Graph, nodes: list[Node]) -> list[ValueInfoProto]:
    """Those after an operator without a rule: nothing else can tell a runtime what it gives."""
    declared = {value.name: value for value in graph.source.value_info}
    if not declared:
        return []
    unknown = [node for node in nodes if node.domain and not has_rule(node.domain, node.op_type)]
    made = [value for node in unknown for value in node.outputs]
    return [declared[value.name] for value in made if value.name in declared and not value.exits]
