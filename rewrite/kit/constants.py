"""Comparing constants, and computing nodes on them."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.constants import Array
from ..ir.graph import Node, Value
from ..ir.weighing import constant_bytes_of, freed_bytes, total_bytes
from ..numerics.evaluation import evaluate
from ..numerics.sensitivity import rounding_matters
from ..rounding import CARRIED_WIDER

_MAX_SEARCHED = 1 << 20
"""The bytes of a constant in which NonZero or Compress is run to learn the size of the result."""


def constant_bytes(value: Value) -> bytes | None:
    """Equal for equal constants of one type and shape. None for strings, and for data in a file, which is not read."""
    return value.stored.content() if value.stored else None


def fold(*nodes: Node) -> dict[Value, Value] | None:
    """A constant for each output of nodes whose inputs are constants.

    None if an input is not a constant, if the runtime may give another result, or if the model would grow.
    """
    if not all(value.is_constant for node in nodes for value in node.operands) or not _fits(nodes):
        return None
    results: dict[Value, Array] = {}
    for node in nodes:
        if (arrays := _outputs(node)) is None:
            return None
        results.update(zip(node.outputs, arrays))
    return {value: value.graph.model.constant(array, value.name) for value, array in results.items()}


def _fits(nodes: Sequence[Node]) -> bool:
    """The check of the patch has the last word. This keeps a huge result from being computed in vain."""
    limits, outputs = nodes[0].graph.model.limits, [value for node in nodes for value in node.outputs]
    if limits.planned.issuperset(nodes):
        return True
    if None in map(constant_bytes_of, outputs):
        return all(n.op_type in ("NonZero", "Compress") and total_bytes(n.operands) <= _MAX_SEARCHED for n in nodes)
    return total_bytes(outputs) - freed_bytes(nodes) <= limits.room


def _outputs(node: Node) -> list[Array] | None:
    computed = evaluate(node, [None if value is None else value.array for value in node.inputs])
    if computed is None:
        return None
    if computed.exact or node in node.graph.model.limits.planned:
        return computed.arrays
    # A chain in half precision would be rounded after each step here, and only at its end in the runtime.
    rounds_early = node.output.dtype == CARRIED_WIDER
    return None if computed.loss or rounds_early or rounding_matters(node.output) else computed.arrays
