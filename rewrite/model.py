"""A model that is being rewritten: its graphs with their facts, its constants, and the names in use."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import MutableMapping
from typing import Any

from onnx import GraphProto, SparseTensorProto, TensorProto

from infer import ModelError
from infer.dims import Cond, Expr, negate, symbols_of
from infer.facts import Fact
from infer.facts.containers import map_symbolic
from infer.facts.types import type_number
from infer.graph.constants import comparable, element_limit
from infer.graph.node import Node as SourceNode
from infer.solver.scope import Scope, stored_state
from infer.solver.search import related, satisfy
from infer.solver.store import Store
from infer.solver.tensor import State, Tensor
from infer.solving import Solution

from .constants import SMALL, Array, Stored, literal
from .graph import Graph, Node, Value


class Model:
    """Made from a solved model, which is never changed. Names are unique across all its graphs."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.source = solution, solution.model
        self.opsets = solution.scope.opsets
        self.opset = self.opsets.get("", 0)
        self.defaults: dict[Value, TensorProto] = {}
        """Of the inputs that a caller may leave out."""
        self.sparse: dict[Value, SparseTensorProto] = {}
        self._small: dict[tuple[Any, ...], Value] = {}
        self._proofs: dict[tuple[object, Cond], bool] = {}
        self._assumed = {entry.condition for entry in solution.store.log if entry.assumed}
        self._names: set[str] = {""}
        self._numbers: Counter[str] = Counter()
        self.graph = Graph(self, self.source.graph, solution.engine, None, inferred=True)
        self._read(self.graph, solution.scope, ChainMap())
        for graph in self.graph.walk():
            graph.compact()

    def claim(self, wanted: str) -> str:
        """A name that nothing else has."""
        name = wanted
        while name in self._names:
            self._numbers[wanted] += 1
            name = f"{wanted}_{self._numbers[wanted]}"
        self._names.add(name)
        return name

    def constant(self, data: TensorProto | Array, name: str = "constant", shared: bool = True) -> Value:
        """A small one that is `shared` may be a value that exists already."""
        return self._constant(data, name, shared, None)

    def _constant(self, data: TensorProto | Array, name: str, shared: bool, tensor: Tensor | None) -> Value:
        stored, key = Stored(data, self.solution.folder), None
        is_proto = isinstance(data, TensorProto)
        kind = (
            (data.data_type, tuple(data.dims))
            if isinstance(data, TensorProto)
            else (type_number(data.dtype), data.shape)
        )
        if shared and stored.count <= SMALL and (content := stored.content()) is not None:
            key = (*kind, content)
            if key in self._small:
                return self._small[key]
        if tensor is None:
            state = stored_state(data, stored.folder) if isinstance(data, TensorProto) else _state_of(data, kind[0])
            tensor = Tensor(name, self.graph.engine, None, state)
        value = Value(name if is_proto else self.claim(name), self.graph, tensor)
        value.stored = stored
        if key:
            self._small[key] = value
        return value

    def proves(self, store: Store, condition: Cond) -> bool:
        """Whether what `store` knows implies the condition, by the full solver if need be."""
        remaining = store.view.condition(condition)
        if isinstance(remaining, bool):
            return remaining
        key = (store.view, remaining)
        if key not in self._proofs:
            given = related(store.conditions(), symbols_of(remaining))
            self._proofs[key] = satisfy([*given, negate(remaining)]).possible is False
        return self._proofs[key]

    def assumes(self, condition: Cond) -> bool:
        """Whether the analysis lists this assumption, which it does for some without drawing on them."""
        store = self.graph.store
        return store.view.condition(condition) in {store.view.condition(entry) for entry in self._assumed}

    def show(self, fact: Fact) -> str:
        names = self.solution.names
        return str(
            map_symbolic(fact, lambda item: names.dim(item) if isinstance(item, Expr) else names.condition(item))
        )

    def _read(self, graph: Graph, scope: Scope | None, visible: ChainMap[str, Value]) -> None:
        source, tensors = graph.source, scope.tensors if scope else {}
        own: dict[str, Value] = visible.maps[0]  # type: ignore[assignment]

        def define(name: str, node: Node | None = None, index: int = 0) -> Value:
            tensor = tensors.get(name) or Tensor(name, graph.engine)
            own[name] = value = Value(name and self.claim(name), graph, tensor, node, index)
            return value

        def define_constant(name: str, data: TensorProto | Array) -> None:
            unique = self.claim(name) if isinstance(data, TensorProto) else name
            own[name] = self._constant(data, unique, True, None if graph.owner else tensors.get(name))

        self._read_given(source, graph, tensors, define, own)
        for stored in source.initializer:
            if stored.name not in own:
                define_constant(stored.name, stored)
        listed: list[tuple[Node, SourceNode]] = []
        for entry in scope.nodes if scope else map(SourceNode, source.node):
            if entry.op_type == "Constant" and not entry.domain and len(entry.attributes) == len(entry.outputs) == 1:
                data = literal(entry.attributes[0])
                if data is not None:
                    define_constant(entry.outputs[0], data)
                    continue
            node = Node(graph, entry.op_type, entry.domain, entry.proto.name, entry.attributes)
            node.source, node.order, node.live = entry.proto, len(listed), True
            node.outputs = [define(name, node, index) for index, name in enumerate(entry.outputs)]
            graph.nodes[node] = None
            listed.append((node, entry))
        sites = {site.node: site for site in scope.sites if site.bodies} if scope else {}
        for node, entry in listed:
            node.inputs = [(own.get(name) or _find(name, visible)) if name else None for name in entry.inputs]
            while node.inputs and node.inputs[-1] is None:
                node.inputs.pop()
            for value in node.operands:
                value.users[node] = None
            if entry.signature is None:
                self._read_bodies(node, (sites[entry].bodies or {}) if entry in sites else {}, visible)
        graph.outputs = [_find(value.name, visible) for value in source.output]
        graph.output_names = [value.name for value in (graph.outputs if graph.owner else source.output)]
        for value in dict.fromkeys(graph.outputs):
            value.exits += (graph,)

    def _read_given(
        self, source: GraphProto, graph: Graph, tensors: dict[str, Tensor], define: Any, own: MutableMapping[str, Value]
    ) -> None:
        """An input that the solver took for its initializer is a constant."""
        stored = {tensor.name: tensor for tensor in source.initializer}
        for declared in source.input:
            if declared.name not in stored or graph.owner or tensors[declared.name].is_input:
                graph.inputs.append(value := define(declared.name))
                if declared.name in stored:
                    self.defaults[value] = stored[declared.name]
        for sparse in source.sparse_initializer:
            self.sparse[own.get(sparse.values.name) or define(sparse.values.name)] = sparse

    def _read_bodies(self, node: Node, scopes: dict[str, Scope], visible: ChainMap[str, Value]) -> None:
        for attribute in node.attributes:
            for source in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                scope = scopes.get(attribute.name) if attribute.HasField("g") else None
                body = Graph(self, source, scope.engine if scope else node.graph.engine, node, scope is not None)
                node.bodies.setdefault(attribute.name, []).append(body)
                self._read(body, scope, visible.new_child())


def _find(name: str, visible: ChainMap[str, Value]) -> Value:
    if name not in visible:
        raise ModelError(f"'{name}' is read, but no node, input or initializer defines it")
    return visible[name]


def _state_of(array: Array, dtype: int) -> State:
    if array.size > element_limit(dtype):
        return State(dtype, array.shape)
    elements = array.ravel().tolist()
    return State(dtype, array.shape, tuple(elements) if array.dtype.kind in "iub" else comparable(map(float, elements)))
