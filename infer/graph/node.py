"""A node with its fields read out of the protobuf once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any, AnyStr

from onnx import AttributeProto, NodeProto, helper

from .nesting import free_names, may_hold_graphs, subgraphs

MAX_SIGNED_ELEMENTS = 256


@lru_cache(1024)
def _shared(text: AnyStr) -> AnyStr:
    """One copy of what many nodes repeat."""
    return text


class SourceNode:
    """`captures` are the outer values that its subgraphs read. Equal `signature`s mean equal attributes."""

    __slots__ = ("_attributes", "captures", "domain", "inputs", "op_type", "outputs", "proto", "signature")

    def __init__(self, proto: NodeProto, bindings: Mapping[str, AttributeProto] | None = None) -> None:
        """`bindings` are the attributes of the function call that this node is part of."""
        self.proto = proto
        op_type: str = _shared(proto.op_type)
        self.op_type = op_type
        self.domain = domain = proto.domain
        self.inputs: list[str] = proto.input[:]
        self.outputs: list[str] = proto.output[:]
        self.captures: Sequence[str] = ()
        self.signature: bytes | None = b""
        if domain == "ai.onnx":
            self.domain = domain = ""
        attributes = proto.attribute[:]
        self._attributes: list[AttributeProto] | None = None
        if bindings is not None:
            self._attributes = attributes = list(_bind(attributes, bindings))
        if not attributes:
            return
        if may_hold_graphs(domain, op_type) and (graphs := list(subgraphs(attributes))):
            self.captures = sorted(set().union(*map(free_names, graphs)))
            self.signature = None
        elif op_type == "Constant" and prod(attributes[0].t.dims[:]) > MAX_SIGNED_ELEMENTS:
            self.signature = None
        elif len(attributes) == 1:
            self.signature = _shared(attributes[0].SerializeToString())
        else:
            self.signature = _shared(b"".join([attribute.SerializeToString() for attribute in attributes]))

    @property
    def attributes(self) -> list[AttributeProto]:
        """Read again on demand: most nodes repeat an earlier one, and their rule never runs."""
        if self._attributes is None:
            self._attributes = self.proto.attribute[:]
        return self._attributes

    @property
    def name(self) -> str:
        """Its own name, or for a node without one, that of its first output."""
        return self.proto.name or next(filter(None, self.outputs), self.op_type)

    def __str__(self) -> str:
        return f"{self.op_type} node '{self.name}'"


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
