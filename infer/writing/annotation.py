"""Writing inferred facts into a model as declared types."""

from __future__ import annotations

import json
from collections.abc import Collection
from itertools import compress, count
from operator import attrgetter

from onnx import GraphProto, ModelProto, TypeProto, ValueInfoProto

from ..constraints.store import Store
from ..dims import Expr
from ..graph.declarations import tensor_type, write_type
from ..graph.files import FORMAT_KEY, remove_metadata, set_metadata
from ..solver import Scope, Tensor
from ..solving import Solution
from ..solving.inputs import NAMES_KEY, format_of
from .shielding import Shields, is_shield, tensors_of_shield
from .spelling import Spelling

_LENGTH_DELIMITED = 2
"""Protobuf's wire type of strings and messages."""


def annotate(solution: Solution, target: ModelProto) -> None:
    """`target` is the solution's model, or a copy of it."""
    replaced = {statement.subject for statement in solution.statements if statement.kind == "input"}
    _annotate_graph(target.graph, solution.scope, Spelling(solution), replaced)
    Shields(target).add(target.graph, solution.scope)
    set_metadata(target, FORMAT_KEY, format_of(target.graph, solution.names))
    if respelled := solution.names.respelled:
        set_metadata(target, NAMES_KEY, json.dumps({name: declared for declared, name in respelled.items()}))


def forget_annotation(model: ModelProto) -> None:
    """After this, the text of each dim of an input is a name, whatever it looks like."""
    remove_metadata(model, FORMAT_KEY, NAMES_KEY)


class _Types:
    """The declared type of each tensor of one scope. Tensors of one shape share the work."""

    def __init__(self, store: Store, spelling: Spelling) -> None:
        self._store, self._spelling = store, spelling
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
            found = self._texts[dim] = self._spelling.of(dim, self._store)
        return found


def _contradicts_default(tensor: Tensor, graph: GraphProto) -> bool:
    """A runtime refuses an input whose default value does not fit its declaration."""
    default = next((stored.dims for stored in graph.initializer if stored.name == tensor.name), None)
    dims = tensor.current().dims
    if default is None or dims is None:
        return False
    return len(dims) != len(default) or any(isinstance(dim, int) and dim != own for dim, own in zip(dims, default))


def _annotate_graph(graph: GraphProto, scope: Scope, spelling: Spelling, replaced: Collection[str] = ()) -> None:
    types, tensors = _Types(scope.engine.store, spelling), scope.tensors
    done = {""}
    for position in compress(count(), map(attrgetter("bodies"), scope.listed)):
        site = scope.listed[position]
        if is_shield(site):
            done.update(tensors_of_shield(site))
            continue
        for attribute in graph.node[position].attribute:
            if body := (site.bodies or {}).get(attribute.name):
                _annotate_graph(attribute.g, body, spelling)
    for value in graph.input[:]:
        if (tensor := tensors.get(value.name)) and (tensor.is_input or scope.parent):
            if value.name not in replaced or not _contradicts_default(tensor, graph):
                redeclare(value, types.of(tensor))
            if tensor.is_input:
                spelling.restore_names(value)
        done.add(value.name)
    for value in graph.output:
        if scope.parent:
            redeclare(value, types.of(scope[value.name]), keep_rank=False)
        elif value.name not in done or scope[value.name].is_input:
            _replace_output(value, scope[value.name], types, spelling)
        done.add(value.name)
    kept = []
    for value in graph.value_info:
        tensor = None if value.name in done else tensors.get(value.name)
        if tensor and (value.doc_string or value.metadata_props or not tensor.producer or not tensor.state.dtype):
            redeclare(value, types.of(tensor))
            kept.append(value)
            done.add(value.name)
    del graph.value_info[:]
    graph.value_info.extend(kept)
    graph.MergeFromString(_encoded_value_info(scope, types, done))


def _replace_output(value: ValueInfoProto, tensor: Tensor, types: _Types, spelling: Spelling) -> None:
    """Of several input dims that an output's equals, the one that it named before still gives the name."""
    declared = enumerate(zip(value.type.tensor_type.shape.dim[:], tensor.current().dims or ()))
    kept = [(axis, entry.dim_param) for axis, (entry, dim) in declared if spelling.names_it(entry, dim)]
    redeclare(value, types.of(tensor))
    for axis, name in kept:
        value.type.tensor_type.shape.dim[axis].dim_param = name


class _Heads(dict[int, bytes]):
    """By the length of a string or a message, what protobuf puts before it: its field's tag, and that length."""

    def __init__(self, field_number: int) -> None:
        self._tag = _varint(field_number << 3 | _LENGTH_DELIMITED)

    def __missing__(self, length: int) -> bytes:
        head = self[length] = self._tag + _varint(length)
        return head


def _varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first."""
    return bytes((number,)) if number < 0x80 else bytes((number & 0x7F | 0x80,)) + _varint(number >> 7)


def _encoded_value_info(scope: Scope, types: _Types, done: set[str]) -> bytes:
    """A serialized graph that declares the nodes' other outputs. Parsing it is faster than adding them one by one."""
    name_heads = _Heads(ValueInfoProto.NAME_FIELD_NUMBER)
    entry_heads = _Heads(GraphProto.VALUE_INFO_FIELD_NUMBER)
    declarations: dict[object, bytes] = {}
    parts: list[bytes] = []
    for site in scope.sites:
        for tensor in site.results:
            state = tensor.state
            key = (state.dtype, state.dims) if state.dtype else state
            declaration = declarations.get(key)
            if declaration is None:
                declaration = declarations[key] = types.encoded(tensor)
            if declaration and tensor.name not in done:
                name = tensor.name.encode()
                entry = name_heads[len(name)] + name + declaration
                parts.append(entry_heads[len(entry)])
                parts.append(entry)
    return b"".join(parts)


def redeclare(value: ValueInfoProto, inferred: TypeProto | None, keep_rank: bool = True) -> None:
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
