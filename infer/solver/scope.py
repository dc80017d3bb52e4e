"""The named values of one graph or function body, and the sites that relate them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto

from ..errors import ModelError
from ..graph.constants import read_elements, read_sparse_elements
from ..graph.nesting import MAX_NESTING
from ..graph.node import SourceNode
from ..graph.order import evaluation_order
from .engine import Engine
from .site import Operator, Site
from .state import State
from .tensor import Tensor


def stored_state(tensor: TensorProto | SparseTensorProto, folder: Path | None) -> State:
    dims = tuple(tensor.dims[:])
    if isinstance(tensor, SparseTensorProto):
        stored, elements = tensor.values, None if min(dims, default=0) < 0 else read_sparse_elements(tensor, folder)
    elif dims and min(dims) < 0:
        stored, elements = tensor, None
    else:
        return State(tensor.data_type, dims, read_elements(tensor, prod(dims), folder))
    if min(dims, default=0) < 0:
        raise ModelError(f"tensor '{stored.name}' has the negative shape {list(dims)}")
    return State(stored.data_type, dims, elements)


class Scope:
    """A scope on another engine than its `parent` sees copies of the outer tensors: what it learns stays inside."""

    def __init__(
        self,
        engine: Engine,
        opsets: Mapping[str, int],
        parent: Scope | None = None,
        owner: Site | None = None,
        bindings: Mapping[str, AttributeProto] | None = None,
    ) -> None:
        """`owner` is the node whose body this is. `bindings` are the attributes of the enclosing function call."""
        self.engine, self.opsets, self.parent, self.owner, self.bindings = engine, opsets, parent, owner, bindings
        self.depth: int = owner.scope.depth + 1 if owner else 0
        if self.depth > MAX_NESTING:
            raise ModelError(f"{owner}: subgraphs and function calls are nested more than {MAX_NESTING} deep")
        self.tensors: dict[str, Tensor] = {}
        """The values defined here."""
        self.captured: dict[str, Tensor] = {"": Tensor("", engine)}
        self.nodes: list[SourceNode] = []
        """As the file lists them."""
        self.sites: list[Site] = []
        """In evaluation order."""
        self._operators: dict[object, Operator] = {}

    def child(self, engine: Engine, owner: Site | None = None) -> Scope:
        return Scope(engine, self.opsets, self, owner, self.bindings)

    def __contains__(self, name: object) -> bool:
        return name in self.tensors or (self.parent is not None and name in self.parent)

    def __getitem__(self, name: str) -> Tensor:
        tensor = self.tensors.get(name) or self.captured.get(name)
        if tensor is None:
            if self.parent is None:
                raise KeyError(name)
            tensor = outer = self.parent[name]
            if outer.engine is not self.engine:
                tensor = Tensor(name, self.engine, None, outer.state)
                if self.owner and self.owner not in outer.readers:
                    outer.readers.append(self.owner)
            self.captured[name] = tensor
        return tensor

    def define(self, name: str) -> Tensor:
        if name in self.tensors:
            raise ModelError(f"'{name}' is defined twice")
        tensor = self.tensors[name] = Tensor(name, self.engine)
        return tensor

    def add_initializers(self, graph: GraphProto) -> None:
        """All but those whose name is already defined, as that of an input."""
        engine, tensors, folder = self.engine, self.tensors, self.engine.context.folder
        inputs = set(tensors)
        stored: list[tuple[str, TensorProto | SparseTensorProto]] = [
            (tensor.name, tensor) for tensor in graph.initializer
        ]
        stored += [(sparse.values.name, sparse) for sparse in graph.sparse_initializer]
        for name, tensor in stored:
            if name not in tensors:
                tensors[name] = Tensor(name, engine, None, stored_state(tensor, folder))
            elif name not in inputs:
                raise ModelError(f"'{name}' is defined twice, by two initializers")

    def add_nodes(self, protos: Iterable[NodeProto], outputs: Iterable[str]) -> None:
        """Queues a graph's nodes ahead of all else. `outputs` are the values that the graph is there to make."""
        bindings = self.bindings
        nodes = [SourceNode(proto, bindings) for proto in protos]
        self.nodes += nodes
        self.add_ordered(evaluation_order(nodes, outputs, self))

    def add_ordered(self, nodes: Sequence[SourceNode]) -> list[Site]:
        engine, tensors, operators = self.engine, self.tensors, self._operators
        sites = []
        find: Callable[[str], Any] = tensors.get
        for node in nodes:
            key = (node.domain, node.op_type, node.proto.overload) if node.domain else node.op_type
            operator = operators.get(key)
            if operator is None:
                operator = operators[key] = engine.context.catalog.operator(node, self.opsets.get(node.domain))
            operands = list(map(find, node.inputs))
            site = Site(node, self, operator, operands if all(operands) else [self[name] for name in node.inputs])
            site.results = results = []
            for name in node.outputs:
                results.append(tensor := Tensor(name, engine, site))
                if name and tensors.setdefault(name, tensor) is not tensor:
                    raise ModelError(f"'{name}' is defined twice: by {node}, and as an input or initializer")
            sites.append(site)
        self.sites += sites
        engine.queue.extendleft(reversed(sites))
        return sites
