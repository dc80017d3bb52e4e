"""Reading a solved protobuf into mutable graphs."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping

from onnx import GraphProto, NodeProto, TensorProto

from infer import ModelError
from infer.graph import SourceNode, constant_tensor, subgraphs
from infer.solving import Scope, Solution, Tensor

from .graph import Graph, Model, Node, Value


def read_model(solution: Solution) -> Model:
    model = Model(solution)
    _GraphReader(model.graph, solution.scope, ChainMap()).read()
    for graph in model.graph.walk():
        for node in graph.compact():
            node.sealed = True
    model.reserve_node_names()
    # The guard has counted the wiring of the graphs.
    model.guard.direct_edits = 0
    return model


def read_copy(source: GraphProto, root: Node, visible: Mapping[str, Value]) -> Graph:
    """New nodes that are to stand for `root`. They have no facts, and the `visible` values do not know them yet."""
    model = root.graph.model
    copy = Graph(model, source, root.graph.engine, root, inferred=False)
    _GraphReader(copy, None, ChainMap({}, dict(visible)), links=False).read()
    for node in [node for graph in copy.walk() for node in graph.nodes]:
        node.name = node.name and model.claim(f"{root.label}/{node.name.lstrip('/')}")
        # Only a source can say which overload of a function is called.
        overload, node.source = node.source and node.source.overload, None
        if overload:
            node.source = NodeProto(name=node.name, domain=node.domain, overload=overload, attribute=node.attributes)
        node.sealed = True
    return copy


class _GraphReader:
    """Reads one graph. It names its own values before any subgraph can, so those of the main graph keep their names."""

    def __init__(self, graph: Graph, scope: Scope | None, visible: ChainMap[str, Value], links: bool = True) -> None:
        """If it `links`, each value is told of its users."""
        self.graph, self.scope, self.visible, self.links = graph, scope, visible, links
        self.model, self.own = graph.model, visible.maps[0]
        self.tensors = scope.tensors if scope else {}
        self.sites = scope.sites if scope else []

    def read(self) -> None:
        graph, source = self.graph, self.graph.source
        self._read_given()
        listed = self._read_nodes()
        if graph.owner is None:
            # A constant that is shared has another name, and the output's must stay free for it.
            for declared in source.output:
                self.model.claim(declared.name)
        bodies = {site.node: site.bodies for site in self.sites if site.bodies}
        for node, entry in listed:
            self._connect(node, entry.inputs)
            # Only a node with a subgraph or a large tensor lacks a signature.
            if entry.signature is None:
                self._read_bodies(node, bodies.get(entry) or {})
        graph.outputs = [self._find(value.name) for value in source.output]
        # Only the names of the main graph's outputs are seen from outside.
        named = graph.outputs if graph.owner else source.output
        graph.output_names = [value.name for value in named]
        if self.links:
            for value in dict.fromkeys(graph.outputs):
                value.exits += (graph,)

    def _connect(self, node: Node, names: list[str]) -> None:
        inputs = [self._find(name) if name else None for name in names]
        while inputs and inputs[-1] is None and len(inputs) > node.schema.fewest_inputs:
            inputs.pop()
        node.inputs = inputs
        if self.links:
            for value in node.operands:
                value.users[node] = None

    def _define_constant(self, name: str, tensor: TensorProto) -> None:
        self.own[name] = value = self.model.constant(tensor, name)
        if value.name != name:
            self.model.shared_constants.setdefault(name, value)

    def _define(self, name: str, node: Node | None = None, index: int = 0) -> Value:
        tensor = self.tensors.get(name) or Tensor(name, self.graph.engine)
        self.own[name] = value = Value(name and self.model.claim(name), self.graph, tensor, node, index)
        return value

    def _find(self, name: str) -> Value:
        value = self.own.get(name) or self.visible.get(name)
        if value is None:
            raise ModelError(f"'{name}' is read, but no node, input or initializer defines it")
        return value

    def _read_given(self) -> None:
        """An input that the solver took for its initializer is a constant."""
        graph, model, source = self.graph, self.model, self.graph.source
        stored = {tensor.name: tensor for tensor in source.initializer}
        for declared in source.input:
            if declared.name not in stored or graph.owner or self.tensors[declared.name].is_input:
                graph.inputs.append(value := self._define(declared.name))
                if declared.name in stored:
                    model.defaults[value] = stored[declared.name]
        for sparse in source.sparse_initializer:
            model.sparse[self.own.get(sparse.values.name) or self._define(sparse.values.name)] = sparse
        for name, tensor in stored.items():
            if name not in self.own:
                self._define_constant(name, tensor)

    def _read_nodes(self) -> list[tuple[Node, SourceNode]]:
        graph, listed = self.graph, list[tuple[Node, SourceNode]]()
        entries = self.scope.nodes if self.scope else map(SourceNode, graph.source.node)
        for entry in entries:
            if (tensor := _constant_of(entry)) is not None:
                self._define_constant(entry.outputs[0], tensor)
                continue
            node = Node(graph, entry.op_type, entry.domain, entry.proto.name, entry.attributes)
            node.source, node.order, node.live = entry.proto, len(listed), True
            node.outputs = [self._define(name, node, index) for index, name in enumerate(entry.outputs)]
            graph.nodes[node] = None
            listed.append((node, entry))
        return listed

    def _read_bodies(self, node: Node, scopes: dict[str, Scope]) -> None:
        for attribute in node.attributes:
            for source in subgraphs([attribute]):
                scope = scopes.get(attribute.name) if attribute.HasField("g") else None
                body = Graph(self.model, source, scope.engine if scope else node.graph.engine, node, scope is not None)
                node.bodies.setdefault(attribute.name, []).append(body)
                _GraphReader(body, scope, self.visible.new_child(), self.links).read()


def _constant_of(node: SourceNode) -> TensorProto | None:
    """What a Constant node holds. A sparse one stays a node."""
    if node.op_type == "Constant" and not node.domain and len(node.attributes) == len(node.outputs) == 1:
        return constant_tensor(node.attributes[0])
    return None
