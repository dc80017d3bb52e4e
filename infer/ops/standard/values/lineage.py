"""What a tensor's facts cannot hold, read off the nodes that made it."""

from __future__ import annotations

from itertools import pairwise

from infer.dims import Dim, Expr
from infer.kit import INT32, INT64, Pending, Site, Tensor, ancestors

KEEP_ORDER = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
"""The output has the elements of the first input, in the same order."""


def counted_dims(node: Site, tensor: Tensor) -> tuple[Dim, ...]:
    """Dims whose product is the number of elements, which may be known although the rank is not. Waits for them."""
    if tensor.known_rank is None:
        for producer, source in ancestors(node, tensor):
            if producer.op_type not in KEEP_ORDER:
                raise Pending
            if source.known_rank is not None:
                return source.dims
    return tensor.dims


def common_difference(node: Site, tensor: Tensor) -> Dim | None:
    """By how much each element of an int64 tensor exceeds the one before it, if that is always the same."""
    if tensor.dtype != INT64:
        return None
    if (step := _listed_difference(tensor)) is not None:
        return step
    for producer, source in ancestors(node, tensor):
        if producer.op_type == "Range":
            delta = producer.input(2).sketch
            return delta.first if delta and isinstance(delta.first, int | Expr) else None
        if not _keeps_differences(producer, source):
            return None
        if (step := _listed_difference(source)) is not None:
            return step
    return None


def _keeps_differences(node: Site, source: Tensor) -> bool:
    """Whether neighbouring elements of a node's output differ by as much as those of its first input."""
    result = node.output
    if node.op_type in ("Add", "Sub"):
        offset = node.input(1).sketch
        return result.dtype == INT64 and offset is not None and offset.uniform and same_count(source, result)
    if node.op_type == "Cast":
        return result.dtype == INT64 and source.dtype in (INT32, INT64)
    return node.op_type in KEEP_ORDER or (node.op_type == "Expand" and same_count(source, result))


def _listed_difference(tensor: Tensor) -> Dim | None:
    elements = tensor.elements or ()
    if None in elements:
        return None
    steps: set[Dim] = {after - before for before, after in pairwise(elements)}
    return steps.pop() if len(steps) == 1 else None


def same_count(first: Tensor, second: Tensor) -> bool:
    return first.known_rank is not None and second.known_rank is not None and first.size == second.size
