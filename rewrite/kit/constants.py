"""Comparing constants, and computing a node on them within a bound on the size of the result."""

from __future__ import annotations

from ..ir.graph import Node, Value
from .evaluation import evaluate

MAX_GROWTH = 1 << 18
"""How many elements of constants one patch may add to a model."""


def constant_bytes(value: Value) -> bytes | None:
    """Equal for equal constants of one type and shape. None for strings, and for data in a file, which is not read."""
    return value.stored.content() if value.stored else None


def fold(node: Node) -> list[Value] | None:
    """A constant for each output of a node whose inputs are constants.

    None if an input is not a constant, if runtimes may differ on the result, or if that is much larger than the inputs.
    """
    for value in node.inputs:
        if value is not None and not value.is_constant:
            return None
    arrays = evaluate(node) if _stays_small(node) else None
    if arrays is None:
        return None
    return [node.graph.model.constant(array, value.name) for array, value in zip(arrays, node.outputs)]


def _stays_small(node: Node) -> bool:
    given = sum(value.stored.count for value in node.operands if value.stored)
    # Without the second bound, a chain of Concats could double a constant at every link.
    given = min(given, node.graph.model.weight_count)
    if node.op_type in ("NonZero", "Compress"):
        # Their sizes are not known until they are computed.
        return given <= MAX_GROWTH
    sizes = [size for value in node.outputs if isinstance(size := value.size, int)]
    return len(sizes) == len(node.outputs) and sum(sizes) <= given + MAX_GROWTH
