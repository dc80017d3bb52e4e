"""A node with its fields read out of the protobuf once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

from onnx import AttributeProto, NodeProto, helper

from .nesting import WITH_GRAPHS, free_names, may_hold_graphs, subgraphs

MAX_SIGNED_ELEMENTS = 256


class SourceNode:
    """`captures` are the outer values that its subgraphs read. Equal `signature`s mean equal attributes."""

    __slots__ = ("attributes", "captures", "domain", "inputs", "op_type", "outputs", "proto", "signature")

    def __init__(self, proto: NodeProto, bindings: Mapping[str, AttributeProto] | None = None) -> None:
        """`bindings` are the attributes of the function call that this node is part of."""
        self.proto = proto
        self.op_type = proto.op_type
        self.domain = "" if proto.domain == "ai.onnx" else proto.domain
        self.inputs: list[str] = proto.input[:]
        self.outputs: list[str] = proto.output[:]
        self.attributes: list[AttributeProto] = proto.attribute[:]
        if bindings is not None:
            self.attributes = list(_bind(self.attributes, bindings))
        self.captures: Sequence[str] = ()
        self.signature: bytes | None = None
        if may_hold_graphs(self.domain, self.op_type) and (graphs := list(subgraphs(self.attributes))):
            self.captures = sorted(set().union(*map(free_names, graphs)))
        else:
            self.signature = _signature(self.op_type, self.attributes)

    @property
    def name(self) -> str:
        """Its own name, or for a node without one, that of its first output."""
        return self.proto.name or next(filter(None, self.outputs), self.op_type)

    def __str__(self) -> str:
        return f"{self.op_type} node '{self.name}'"


def form_key(proto: NodeProto) -> object:
    """Equal for nodes of one operator with the same attributes. None for one that is not worth comparing."""
    op_type, domain, attributes = proto.op_type, proto.domain, proto.attribute[:]
    if not domain and not attributes:
        return op_type
    if (domain or op_type in WITH_GRAPHS) and list(subgraphs(attributes)):
        return None
    signature = _signature(op_type, attributes)
    return None if signature is None else (op_type, signature, domain, domain and proto.overload)


def _signature(op_type: str, attributes: list[AttributeProto]) -> bytes | None:
    """None for a large constant, which would be copied for it."""
    if len(attributes) != 1:
        return b"".join([attribute.SerializeToString() for attribute in attributes])
    if op_type == "Constant" and prod(attributes[0].t.dims[:]) > MAX_SIGNED_ELEMENTS:
        return None
    signature: bytes = attributes[0].SerializeToString()
    return signature


def attribute_value(attribute: AttributeProto) -> Any:
    """With strings decoded."""
    kind = attribute.type
    if kind == AttributeProto.INT:
        return attribute.i
    if kind == AttributeProto.INTS:
        return attribute.ints[:]
    if kind == AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    if kind == AttributeProto.STRINGS:
        return [item.decode(errors="replace") for item in attribute.strings]
    return helper.get_attribute_value(attribute)


def _bind(attributes: list[AttributeProto], bindings: Mapping[str, AttributeProto]) -> Iterator[AttributeProto]:
    for attribute in attributes:
        if not attribute.ref_attr_name:
            yield attribute
        elif attribute.ref_attr_name in bindings:
            bound = AttributeProto()
            bound.CopyFrom(bindings[attribute.ref_attr_name])
            bound.name = attribute.name
            yield bound
