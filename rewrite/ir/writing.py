"""Writing a rewritten model out as a protobuf."""

from __future__ import annotations

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto

from infer.graph import called_functions, copy_fields, opset_versions, subgraphs

from .declarations import (
    correct_body_output,
    correct_declarations,
    declarations_to_keep,
    declare_all,
    stacks_open_sizes,
)
from .graph import Graph, Model, Node, Value
from .ir_versions import INITIALIZERS_APART, lowest_ir_version

_CONSTANT_OF_ANY_TYPE = 9
"""The opset from which a Constant node can hold more than floats."""

_FEW_BYTES = 64

_REBUILT = frozenset({"node", "initializer", "sparse_initializer", "input", "output", "value_info"})


def write_model(model: Model) -> ModelProto:
    result = ModelProto()
    copy_fields(model.source, result, {"graph", "functions"})
    result.ir_version = max(result.ir_version, INITIALIZERS_APART)
    writer = _Writer(model)
    writer.graph(model.graph, result.graph)
    for value in dict.fromkeys([*writer.constants, *model.pinned_constants]):
        assert value.stored
        value.stored.write(result.graph.initializer.add(), value.name)
    result.functions.extend(called_functions(model.source, result.graph))
    for domain in sorted(writer.domains & (model.opsets.keys() - model.solution.opsets.keys())):
        result.opset_import.add(domain=domain, version=model.opsets[domain])
    if model.is_converted:
        state_opset(result, model.opset)
    correct_declarations(result, model)
    return result


def state_opset(model: ModelProto, opset: int) -> None:
    """The functions that a conversion has left mean the same in the new opset."""
    imports = [entry for owner in (model, *model.functions) for entry in owner.opset_import]
    for entry in imports:
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
    if "" not in opset_versions(model.opset_import):
        model.opset_import.add(domain="", version=opset)
    model.ir_version = lowest_ir_version(model)


def _would_be_stored_twice(constant: Value) -> bool:
    """A copy of a few bytes is no larger than the Identity that would stand in its place."""
    assert constant.stored
    uses = len(constant.users) + sum(graph.outputs.count(constant) for graph in constant.exits) + constant.is_pinned
    return uses > 1 and constant.stored.size_in_bytes > _FEW_BYTES


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.constants: dict[Value, None] = {}
        """Those that the written graphs read."""
        self.domains: set[str] = set()
        """Those that the written nodes belong to."""
        self._renamed: dict[Value, str] = {}

    def _read(self, value: Value | None) -> str:
        """The name to read a value by. A constant that is read gets an initializer."""
        if value is None:
            return ""
        if value.stored:
            self.constants[value] = None
        return self._renamed.get(value, value.name)

    def graph(self, graph: Graph, target: GraphProto) -> None:
        copy_fields(graph.source, target, _REBUILT)
        self._inputs(graph, target)
        names, copies = self._name_outputs(graph)
        nodes = graph.compact()
        for node in nodes:
            self._node(node, target.node.add())
        target.value_info.extend(declarations_to_keep(graph, nodes))
        for name, value in copies.items():
            self._copy(value, name, target.node.add())
        for value, name, declared in zip(graph.outputs, names, graph.source.output):
            if name not in copies:
                self._read(value)
            target.output.append(declared)
            target.output[-1].name = name
            correct_body_output(target.output[-1], value, graph)
        for value, sparse in self.model.sparse.items():
            if value.graph is graph and (value.is_used or value in graph.inputs):
                target.sparse_initializer.append(sparse)
                target.sparse_initializer[-1].values.name = value.name
        if self.model.limits.static and not stacks_open_sizes(graph):
            made = [value for node in nodes for value in node.outputs if value.name]
            values = {self._renamed.get(value, value.name): value for value in (*graph.inputs, *made)}
            declare_all(target, values | dict(zip(names, graph.outputs)))

    def _copy(self, value: Value, name: str, target: NodeProto) -> None:
        """Writes a node that gives a value a second name."""
        target.output.append(name)
        if value.stored and self.model.opset >= _CONSTANT_OF_ANY_TYPE and not _would_be_stored_twice(value):
            target.op_type = "Constant"
            value.stored.write(target.attribute.add(name="value", type=AttributeProto.TENSOR).t, "")
        else:
            target.op_type = "Identity"
            target.input.append(self._read(value))

    def _inputs(self, graph: Graph, target: GraphProto) -> None:
        by_name = {value.name: value for value in graph.source.input}
        for value, positional in zip(graph.inputs, graph.source.input):
            declared = target.input.add()
            declared.CopyFrom(positional if graph.owner else by_name[value.name])
            declared.name = value.name
            if value in self.model.defaults:
                target.initializer.append(self.model.defaults[value])
                target.initializer[-1].name = value.name

    def _name_outputs(self, graph: Graph) -> tuple[list[str], dict[str, Value]]:
        """The outputs keep their names. A value that cannot take the name is copied; those are returned too."""
        names, copies = list(graph.output_names), dict[str, Value]()
        taken = {value for value, name in zip(graph.outputs, names) if value.name == name}
        for index, (value, name) in enumerate(zip(graph.outputs, graph.output_names)):
            if graph.owner and value.graph is not graph:
                names[index] = self.model.claim(name)
                copies[names[index]] = value
            elif self._renamed.get(value, value.name) != name:
                if value.node and value not in taken and not value.is_pinned:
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
            target.name = node.name
            target.attribute.extend(node.attributes)
            if node.domain:
                target.domain = node.domain
        target.op_type = node.op_type
        self.domains.add(node.domain)
        target.input.extend([self._read(value) for value in node.inputs])
        target.output.extend([self._renamed.get(value, value.name) for value in node.outputs])
        if not node.bodies:
            return
        for attribute in target.attribute:
            for body, inner in zip(node.bodies.get(attribute.name, ()), subgraphs([attribute])):
                inner.Clear()
                self.graph(body, inner)
