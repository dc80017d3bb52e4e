"""What a model stores, from the types and dims of its tensors alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto

from ..graph import constant_tensor, graphs_in, type_bits
from .groups import CostGroup, ModulePath, groups_of, module_of

_PREPARING = frozenset({"Cast", "DequantizeLinear", "Identity", "QuantizeLinear", "Reshape", "Transpose"})
"""A weight that goes through these belongs to the node that reads the result."""

_PACKING = frozenset({"MatMulBnb4", "MatMulNBits"})
"""Their second input has several of the `K * N` weights in each byte."""

_UNREAD = NodeProto(op_type="(not read)")


@dataclass
class StoredWeights:
    bytes: Counter[CostGroup] = field(default_factory=Counter)
    parameters: Counter[CostGroup] = field(default_factory=Counter)


def stored_weights(model: ModelProto) -> StoredWeights:
    """Each initializer, constant and attribute of weights, once. It is booked to the first node that reads it."""
    found = StoredWeights()
    sizes: Counter[tuple[str, ModulePath]] = Counter()
    counts: Counter[tuple[str, ModulePath]] = Counter()
    for body in graphs_in(model):
        readers = _first_readers(body)
        for name, holder, tensor in _stored_in(body):
            reader = _user(name, readers) or holder
            size, count = _measure(tensor)
            if reader.op_type in _PACKING and name in reader.input[1:2]:
                count = prod(attribute.i for attribute in reader.attribute if attribute.name in ("K", "N"))
            place = reader.op_type, module_of(reader)
            sizes[place] += size
            counts[place] += count
    for place, size in sizes.items():
        for group in groups_of(*place):
            found.bytes[group] += size
            found.parameters[group] += counts[place]
    return found


def _stored_in(body: GraphProto | FunctionProto) -> Iterator[tuple[str, NodeProto, TensorProto | SparseTensorProto]]:
    """Each tensor with the name by which nodes read it, and the node that has it if none does."""
    if isinstance(body, GraphProto):
        yield from ((tensor.name, _UNREAD, tensor) for tensor in body.initializer)
        yield from ((sparse.values.name, _UNREAD, sparse) for sparse in body.sparse_initializer)
    for node in body.node:
        is_constant = node.op_type == "Constant"
        if is_constant or node.domain:
            for attribute in node.attribute:
                for tensor in _in_attribute(node, attribute):
                    yield node.output[0] if is_constant else "", node, tensor


def _in_attribute(node: NodeProto, attribute: AttributeProto) -> list[TensorProto | SparseTensorProto]:
    if attribute.ref_attr_name:
        return []
    if attribute.HasField("sparse_tensor"):
        return [attribute.sparse_tensor]
    if attribute.HasField("t"):
        return [attribute.t]
    if node.op_type == "Constant":
        return [tensor] if (tensor := constant_tensor(attribute)) else []
    if node.domain == "ai.onnx.ml":
        # Linear models and trees keep their weights as lists.
        lists = ((TensorProto.FLOAT, attribute.floats), (TensorProto.INT64, attribute.ints))
        return [TensorProto(data_type=dtype, dims=[len(items)]) for dtype, items in lists if items]
    return list(attribute.tensors)


def _measure(tensor: TensorProto | SparseTensorProto) -> tuple[int, int]:
    """The bytes and the elements."""
    if isinstance(tensor, SparseTensorProto):
        size, count = _measure(tensor.values)
        return size + _measure(tensor.indices)[0], count
    count, bits = prod(tensor.dims), type_bits(tensor.data_type)
    return sum(map(len, tensor.string_data)) if bits is None else (count * bits + 7) // 8, count


def _first_readers(body: GraphProto | FunctionProto) -> dict[str, NodeProto]:
    readers: dict[str, NodeProto] = {"": NodeProto()}
    for inner in graphs_in(body):
        for node in inner.node:
            for name in node.input[:]:
                readers.setdefault(name, node)
    del readers[""]
    return readers


def _user(name: str, readers: Mapping[str, NodeProto]) -> NodeProto | None:
    reader, seen = readers.get(name), {name}
    while reader and reader.op_type in _PREPARING and reader.input[0] in seen:
        result = reader.output[0]
        if result in seen or result not in readers:
            break
        seen.add(result)
        reader = readers[result]
    return reader
