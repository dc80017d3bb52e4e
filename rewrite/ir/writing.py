"""Writing a rewritten model out as a protobuf."""

from __future__ import annotations

from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, TensorShapeProto, ValueInfoProto, helper

from infer.dims import eq, text
from infer.solving import has_rule

from .graph import Graph, Model, Node, Value

_INITIALIZERS_APART = 4
"""The IR version from which an initializer need not be an input."""

_REBUILT = frozenset({"node", "initializer", "sparse_initializer", "input", "output", "value_info"})


def write_model(model: Model) -> ModelProto:
    result = ModelProto()
    _copy_fields(model.source, result, {"graph", "functions"})
    result.ir_version = max(result.ir_version, _INITIALIZERS_APART)
    writer = _Writer(model)
    writer.graph(model.graph, result.graph)
    for value, name in writer.constants.items():
        assert value.stored
        value.stored.write(result.graph.initializer.add(), name)
    result.functions.extend(_called_functions(model.source, result.graph))
    return result


def _copy_fields(source: Any, target: Any, but: frozenset[str] | set[str]) -> None:
    for field, content in source.ListFields():
        if field.name in but:
            continue
        if hasattr(content, "extend") and not isinstance(content, str | bytes):
            getattr(target, field.name).extend(content)
        elif hasattr(content, "CopyFrom"):
            getattr(target, field.name).CopyFrom(content)
        else:
            # A description that is not UTF-8 is read as bytes, and cannot be set again as it is.
            damaged = field.type == field.TYPE_STRING and isinstance(content, bytes)
            setattr(target, field.name, content.decode(errors="replace") if damaged else content)


def _called_functions(source: ModelProto, graph: GraphProto) -> list[Any]:
    unseen = {(function.domain, function.name, function.overload): function for function in source.functions}
    bodies: list[Any] = [graph] if unseen else []
    while bodies:
        body = bodies.pop()
        attributes = [*getattr(body, "attribute_proto", ())]
        for node in body.node:
            attributes += node.attribute
            if function := unseen.pop((node.domain, node.op_type, node.overload), None):
                bodies.append(function)
        bodies += [inner for attribute in attributes for inner in (attribute.g, *attribute.graphs) if inner.node]
    return [f for f in source.functions if (f.domain, f.name, f.overload) not in unseen]


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.constants: dict[Value, str] = {}
        self._renamed: dict[Value, str] = {}

    def name(self, value: Value | None) -> str:
        if value is None:
            return ""
        if value.stored:
            self.constants[value] = value.name
        return self._renamed.get(value, value.name)

    def graph(self, graph: Graph, target: GraphProto) -> None:
        source, model = graph.source, self.model
        _copy_fields(source, target, _REBUILT)
        self._inputs(graph, target)
        names, copies = self._name_outputs(graph)
        declared = {value.name: value for value in source.value_info}
        for node in graph.compact():
            self._node(node, target.node.add())
            if declared and node.domain and not has_rule(node.domain, node.op_type):
                # Nothing else can tell a runtime what an operator of one's own gives.
                kept = [value for value in node.outputs if value.name in declared and not value.exits]
                target.value_info.extend(declared[value.name] for value in kept)
        for name, value in copies.items():
            if value.stored and model.opset >= 9:
                constant = target.node.add(op_type="Constant", output=[name]).attribute.add(name="value")
                constant.type = constant.TENSOR
                value.stored.write(constant.t, "")
            else:
                target.node.append(helper.make_node("Identity", [self.name(value)], [name]))
        for value, name, old in zip(graph.outputs, names, source.output):
            if name not in copies:
                self.name(value)
            output = target.output.add()
            output.CopyFrom(old)
            output.name = name
            if graph.owner is None:
                self._correct(output, value)
            elif graph.owner.op_type == "If" and output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
        for value, sparse in model.sparse.items():
            if value.graph is graph and (value.is_used or value in graph.inputs):
                target.sparse_initializer.append(sparse)
                target.sparse_initializer[-1].values.name = value.name

    def _inputs(self, graph: Graph, target: GraphProto) -> None:
        by_name = {value.name: value for value in graph.source.input}
        stated = graph.owner is None and bool(self.model.solution.statements)
        for value, positional in zip(graph.inputs, graph.source.input):
            declared = target.input.add()
            declared.CopyFrom(positional if graph.owner else by_name[value.name])
            declared.name = value.name
            if stated and self._was_restated(value):
                self._correct(declared, value, keep_names=not self._was_replaced(value))
            if value in self.model.defaults:
                target.initializer.append(self.model.defaults[value])
                target.initializer[-1].name = value.name

    def _was_replaced(self, value: Value) -> bool:
        return any(entry.kind == "input" and entry.subject == value.name for entry in self.model.solution.statements)

    def _was_restated(self, value: Value) -> bool:
        statements = self.model.solution.statements
        return value not in self.model.defaults and (
            self._was_replaced(value) or any(entry.kind in ("set", "fact") for entry in statements)
        )

    def _name_outputs(self, graph: Graph) -> tuple[list[str], dict[str, Value]]:
        """The outputs keep their names. A value that cannot take the name is copied; those are returned too."""
        names, copies = list(graph.output_names), dict[str, Value]()
        taken = {value for value, name in zip(graph.outputs, names) if value.name == name}
        for index, (value, name) in enumerate(zip(graph.outputs, graph.output_names)):
            if graph.owner and value.graph is not graph:
                names[index] = self.model.claim(name)
                copies[names[index]] = value
            elif self._renamed.get(value, value.name) != name:
                if value.node and value not in taken:
                    taken.add(value)
                    self._renamed[value] = name
                else:
                    copies[name] = value
        return names, copies

    def _node(self, node: Node, target: NodeProto) -> None:
        if node.source is not None:
            target.CopyFrom(node.source)
            del target.input[:], target.output[:]
        else:
            target.op_type, target.name = node.op_type, node.name
            target.attribute.extend(node.attributes)
            if node.domain:
                target.domain = node.domain
        target.input.extend([self.name(value) for value in node.inputs])
        target.output.extend([self._renamed.get(value, value.name) for value in node.outputs])
        for attribute in target.attribute if node.bodies else ():
            sources = [attribute.g] if attribute.HasField("g") else attribute.graphs
            for body, inner in zip(node.bodies.get(attribute.name, ()), sources):
                inner.Clear()
                self.graph(body, inner)

    def _correct(self, declared: ValueInfoProto, value: Value, keep_names: bool = True) -> None:
        """What the facts do not bear out is replaced. The names that the model gives its sizes stay."""
        dims, solution = value.dims, self.model.solution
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
            meant = solution.names.declared(entry.dim_param) if entry.dim_param else None
            if keep_names and entry.dim_param and (meant is None or solution.store.decide(eq(meant, dim))):
                if isinstance(dim, int) and meant is not None:
                    entry.dim_value = dim
            elif isinstance(dim, int):
                entry.dim_value = dim
            elif entry.HasField("value") or not keep_names:
                entry.dim_param = text(solution.names.dim(dim, solution.store))
