"""The bytes that nodes and constants take up in a model's files."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .constants import data_bytes
from .graph import Node, Value

_FIELD = 3
"""Protobuf spends about so many bytes on the tag and the length of a field."""


def node_bytes(node: Node) -> int:
    """Without its subgraphs."""
    names = [node.name, node.op_type, node.domain, *[value.name for value in (*node.operands, *node.outputs)]]
    attributes = [] if node.bodies else [attribute.ByteSize() for attribute in node.attributes]
    return sum(map(len, names)) + sum(attributes) + _FIELD * (len(names) + len(attributes))


def constant_bytes_of(value: Value) -> int | None:
    """Of a constant, or of the one that a value would be folded to. None if its size is not a number."""
    size = value.size
    if not isinstance(size, int):
        return None
    data = value.stored.size_in_bytes if value.stored else data_bytes(value.dtype, size)
    return data + len(value.name) + _FIELD * (4 + (value.rank or 0))


def freed_bytes(nodes: Collection[Node], kept: Collection[Value] = ()) -> int:
    """Of nodes that go, and of the constants that only they read, but for the `kept` ones."""
    operands = {value for node in nodes for value in node.operands if value not in kept}
    constants = [value for value in operands if value.stored and not value.stored.shares_data]
    return sum(map(node_bytes, nodes)) + total_bytes(value for value in constants if _only_read_by(value, nodes))


def total_bytes(values: Iterable[Value]) -> int:
    return sum(constant_bytes_of(value) or 0 for value in values)


def _only_read_by(value: Value, nodes: Collection[Node]) -> bool:
    is_private = not value.exits and not value.is_pinned and len(value.users) <= len(nodes)
    return is_private and all(user in nodes for user in value.users)
