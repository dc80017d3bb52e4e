"""Writing inferred facts into a model as declared types."""

from __future__ import annotations

import json
from itertools import count

from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto

from ..constraints.store import Store
from ..dims import Expr, text
from ..graph.declarations import tensor_type, write_type
from ..graph.files import FORMAT, FORMAT_KEY, set_metadata
from ..graph.nesting import graphs_in
from ..solver import Scope, Tensor
from ..solving import Solution
from ..solving.symbol_names import SymbolNames
from .portable import portable
from .shielding import shield

NAMES_KEY = "factoid.declared_names"

_LENGTH_DELIMITED = 2
"""Protobuf's wire type of strings and messages."""


def annotate(solution: Solution, target: ModelProto) -> None:
    """`target` is the solution's model, or a copy of it."""
    _annotate_graph(target.graph, solution.scope, solution.names)
    set_metadata(target, FORMAT_KEY, FORMAT)
    if respelled := solution.names.respelled:
        set_metadata(target, NAMES_KEY, json.dumps({name: declared for declared, name in respelled.items()}))


class _Types:
    """The declared type of each tensor of one scope. Tensors of one shape share the work."""

    def __init__(self, store: Store, names: SymbolNames) -> None:
        self._store, self._names = store, names
        self._types: dict[object, TypeProto] = {}
        self._pieces: dict[object, bytes] = {}
        self._texts: dict[Expr, str] = {}
        # These are written to and serialized again and again, which is quicker than making new ones.
        self._element_type, self._one_dim = ValueInfoProto(), ValueInfoProto()
        self._dim = self._one_dim.type.tensor_type.shape.dim.add()

    def of(self, tensor: Tensor) -> TypeProto | None:
        dtype, dims = tensor.state[:2]
        if not dtype:
            return write_type(tensor.fact, self._spell) if tensor.state.container else None
        key = dtype, dims and tuple(map(self._store.view.dim, dims))
        found = self._types.get(key)
        if found is None:
            found = self._types[key] = tensor_type(*key, self._spell)
        return found

    def encoded(self, tensor: Tensor) -> bytes:
        """A serialized ValueInfoProto without its name; empty if there is nothing to declare.

        Protobuf merges messages that are laid end to end, so a shape is the join of its dims, each encoded once.
        """
        dtype, dims = tensor.state[:2]
        if not dtype or not dims:
            declared = self.of(tensor)
            return b"" if declared is None else ValueInfoProto(type=declared).SerializeToString()
        pieces = self._pieces
        for key in (dtype,), *dims:
            if key not in pieces:
                if isinstance(key, tuple):
                    self._element_type.type.tensor_type.elem_type = dtype
                    pieces[key] = self._element_type.SerializeToString()
                    continue
                if isinstance(dim := self._store.view.dim(key), int):
                    self._dim.dim_value = dim
                else:
                    self._dim.dim_param = self._spell(dim)
                pieces[key] = self._one_dim.SerializeToString()
        return pieces[dtype,] + b"".join(map(pieces.__getitem__, dims))

    def _spell(self, dim: Expr) -> str:
        found = self._texts.get(dim)
        if found is None:
            found = self._texts[dim] = text(self._names.dim(portable(dim, self._store), self._store))
        return found


def _annotate_graph(graph: GraphProto, scope: Scope, names: SymbolNames) -> None:
    types, tensors = _Types(scope.engine.store, names), scope.tensors
    done = {""}
    for value in graph.input[:]:
        if (tensor := tensors.get(value.name)) and (tensor.is_input or scope.parent):
            _replace(value, types.of(tensor))
        done.add(value.name)
    for value in graph.output:
        if value.name not in done or scope[value.name].is_input or scope.parent:
            _replace(value, types.of(scope[value.name]), keep_rank=scope.parent is None)
        done.add(value.name)
    kept = []
    for value in graph.value_info:
        tensor = None if value.name in done else tensors.get(value.name)
        if tensor and (value.doc_string or value.metadata_props or not tensor.producer or not tensor.state.dtype):
            _replace(value, types.of(tensor))
            kept.append(value)
            done.add(value.name)
    del graph.value_info[:]
    graph.value_info.extend(kept)
    graph.MergeFromString(_encoded_value_info(scope, types, done))
    _annotate_nodes(graph, scope, names)


class _Varints(dict[int, bytes]):
    """Numbers as protobuf encodes them: seven bits to a byte, the lowest first."""

    def __missing__(self, number: int) -> bytes:
        self[number] = bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + self[number >> 7]
        return self[number]


def _encoded_value_info(scope: Scope, types: _Types, done: set[str]) -> memoryview:
    """A serialized graph that declares the nodes' other outputs. Parsing it is faster than adding them one by one."""
    varints, declarations = _Varints(), dict[object, bytes]()
    name_tag = varints[ValueInfoProto.NAME_FIELD_NUMBER << 3 | _LENGTH_DELIMITED]
    entry_tag = varints[GraphProto.VALUE_INFO_FIELD_NUMBER << 3 | _LENGTH_DELIMITED]
    encoded = bytearray()
    for site in scope.sites:
        for tensor in site.results:
            state = tensor.state
            key = (state.dtype, state.dims) if state.dtype else state
            declaration = declarations.get(key)
            if declaration is None:
                declaration = declarations[key] = types.encoded(tensor)
            if declaration and tensor.name not in done:
                name = tensor.name.encode()
                entry = b"".join((name_tag, varints[len(name)], name, declaration))
                encoded += entry_tag
                encoded += varints[len(entry)]
                encoded += entry
    return memoryview(encoded)


def _annotate_nodes(graph: GraphProto, scope: Scope, names: SymbolNames) -> None:
    for position, site in enumerate(scope.listed):
        if site.form.results is None and site.op_type != "Constant":
            for attribute in graph.node[position].attribute:
                if body := (site.bodies or {}).get(attribute.name):
                    _annotate_graph(attribute.g, body, names)
                elif site.operator.known and attribute.HasField("g"):
                    forget_shapes(attribute.g)
                    shield(attribute.g, scope)
    if not scope.is_sorted:
        position_of = dict(zip(scope.listed, count()))
        nodes = [NodeProto() for _ in scope.sites]
        for node, site in zip(nodes, scope.sites):
            node.CopyFrom(graph.node[position_of[site]])
        del graph.node[:]
        graph.node.extend(nodes)


def forget_shapes(graph: GraphProto) -> None:
    """Of a subgraph that cannot run, whose declarations were never checked."""
    for inner in graphs_in(graph):
        del inner.value_info[:]
        for value in inner.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")


def _replace(value: ValueInfoProto, inferred: TypeProto | None, keep_rank: bool = True) -> None:
    """A graph's inputs and outputs must have a rank, so the declared one stays where none is known."""
    old = value.type
    if old.HasField("sparse_tensor_type"):
        return
    if inferred is None or not inferred.HasField("tensor_type"):
        if inferred is not None:
            old.CopyFrom(inferred)
        return
    tensor, new = old.tensor_type, inferred.tensor_type
    tensor.elem_type = new.elem_type
    if not new.HasField("shape") and not keep_rank:
        tensor.ClearField("shape")
    elif not new.HasField("shape"):
        for dim in tensor.shape.dim:
            dim.ClearField("value")
    else:
        denotations = [dim.denotation for dim in tensor.shape.dim]
        tensor.shape.CopyFrom(new.shape)
        if any(denotations) and len(denotations) == len(new.shape.dim):
            for dim, denotation in zip(tensor.shape.dim, denotations):
                if denotation:
                    dim.denotation = denotation
