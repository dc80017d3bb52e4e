"""Index tensors whose elements are a linear function of their position, as Range and broadcasting make them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from infer.dims import Dim, Expr
from infer.facts.types import INT64, INTEGER_RANGES
from infer.solver import Site, Tensor

_MAX_DEPTH = 24
_ADDING_ONES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


class Ramp(NamedTuple):
    """The element at position `p` is `offset + sum(steps[k] * p[k])`. The step along an axis of 1 is 0."""

    offset: Dim
    steps: tuple[Dim, ...]


def ramp_of(tensor: Tensor, depth: int = 0) -> Ramp | None:
    dims, node = tensor.current().dims, tensor.producer
    if dims is None or tensor.dtype not in INTEGER_RANGES or depth > _MAX_DEPTH:
        return None
    if (sketch := tensor.sketch) and sketch.uniform and isinstance(sketch.first, int | Expr):
        return Ramp(sketch.first, (0,) * len(dims))
    if (shape := tensor.fixed_shape) and (elements := tensor.elements) and all(type(e) is int for e in elements):
        return _fitted(np.array(elements, object).reshape(shape))
    if node is None or node.node.domain or tensor.dtype != INT64:
        return None
    return _made_by(node, dims, lambda at: ramp_of(node.input(at), depth + 1))


def component_of(tuples: Tensor, position: int) -> Ramp | None:
    """That of `tuples[..., position]`, where a Concat has stacked the components."""
    node = tuples.producer
    if node is not None and node.op_type == "Concat" and node.attr("axis", 1) in (-1, tuples.rank - 1):
        is_stacked = all(part.known_rank and part.dims[-1] == 1 for part in node.operands)
        found = ramp_of(node.operands[position]) if is_stacked else None
        return found and Ramp(found.offset, found.steps[:-1])
    found = ramp_of(tuples)
    return found and Ramp(found.offset + position * found.steps[-1], found.steps[:-1])


def _fitted(array: np.ndarray) -> Ramp | None:
    offset = array.flat[0]
    steps = [array.take([1], axis).flat[0] - offset if size > 1 else 0 for axis, size in enumerate(array.shape)]
    expected = offset + sum(step * at.astype(object) for step, at in zip(steps, np.indices(array.shape)))
    return Ramp(offset, tuple(steps)) if (array == expected).all() else None


def _made_by(node: Site, dims: Sequence[Dim], operand: Callable[[int], Ramp | None]) -> Ramp | None:
    def stretched(at: int) -> Ramp | None:
        found = operand(at)
        if found is None or any(own not in (1, dim) for own, dim in zip(node.input(at).dims[::-1], dims[::-1])):
            return None
        return Ramp(found.offset, (0,) * (len(dims) - len(found.steps)) + found.steps)

    if node.op_type == "Range":
        start, step = operand(0), operand(2)
        return start and step and Ramp(start.offset, (0 if dims[0] == 1 else step.offset,))
    if node.op_type in ("Cast", "Expand"):
        return stretched(0)
    if node.op_type in _ADDING_ONES and (found := operand(0)):
        kept = [(dim, step) for dim, step in zip(node.input(0).dims, found.steps) if dim != 1]
        if [dim for dim, _ in kept] == [dim for dim in dims if dim != 1]:
            return Ramp(found.offset, tuple(0 if dim == 1 else kept.pop(0)[1] for dim in dims))
    if node.op_type in ("Add", "Sub", "Mul") and (a := stretched(0)) and (b := stretched(1)):
        if node.op_type != "Mul":
            sign = 1 if node.op_type == "Add" else -1
            return Ramp(a.offset + sign * b.offset, tuple(x + sign * y for x, y in zip(a.steps, b.steps)))
        for ramp, factor in ((a, b), (b, a)):
            if all(step == 0 for step in factor.steps):
                return Ramp(ramp.offset * factor.offset, tuple(step * factor.offset for step in ramp.steps))
    return None
