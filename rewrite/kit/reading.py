"""Reading a value or a node in the form that rules want."""

from __future__ import annotations

from typing import Any

from infer.graph import INTEGER_RANGES

from ..ir.graph import Node, Value

INTEGER_TYPES = frozenset(INTEGER_RANGES)
"""Signed and unsigned, of every width. bool is not among them."""


def fixed_shape(value: Value) -> tuple[int, ...] | None:
    """The dims, if all of them are numbers."""
    return value.tensor.fixed_shape


def given_attributes(node: Node) -> dict[str, Any]:
    """The attributes that a node spells out, without the schema's defaults. They can be passed on to the builder."""
    return {attribute.name: node.attr(attribute.name) for attribute in node.attributes}


def reduced_axes(node: Node) -> list[int] | None:
    """The axes that a reduction or a global pool works on, counted from the front and in order.

    None if they are not known before the model runs.
    """
    rank = node.operands[0].rank
    if rank is None:
        return None
    if node.op_type.startswith("Global"):
        return list(range(2, rank))
    axes = node.ints("axes", [])
    if axes is None:
        return None
    if rank == 0 or (not axes and not node.attr("noop_with_empty_axes")):
        return list(range(rank))
    return sorted(axis % rank for axis in axes)
