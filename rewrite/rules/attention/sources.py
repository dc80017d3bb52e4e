"""Following the queries, the keys or the values back through the nodes that only scale, move, repeat or cache them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from math import isfinite
from typing import NamedTuple

from infer.dims import Dim
from rewrite import Node, Value
from rewrite.kit import VIEWS

from .layouts import AxisPart, AxisRole, Layout, by_axis, joined, places, without_repeats


class Cache(NamedTuple):
    past: Value
    present: Value
    layout: Layout
    """That of `present`."""


class OperandSource(NamedTuple):
    """A tensor from which a kernel could make the operand."""

    value: Value
    layout: Layout
    scale: float = 1.0
    repeats: int = 1
    """How many neighbouring heads of the queries share each of its heads."""
    cache: Cache | None = None
    """What it is appended to."""

    def length(self, role: AxisRole) -> Dim:
        total: Dim = 1
        for part in self.layout:
            total *= part.size if part.role is role else 1
        return total


def scaled_operand(node: Node) -> tuple[Value, float] | None:
    """For a product with a positive number, or a division by one: the other operand, and the factor."""
    if node.operator not in ("Mul", "Div"):
        return None
    first, second = node.operands
    for x, factor in [(first, second)] + [(second, first)] * (node.operator == "Mul"):
        number = factor.uniform
        if isinstance(number, float) and isfinite(number) and number > 0 and x.dims == node.output.dims:
            return x, number if node.operator == "Mul" else 1 / number
    return None


def sources_of(operand: OperandSource) -> Iterator[OperandSource]:
    """The operand itself, and then each earlier tensor."""
    source: OperandSource | None = operand
    while source is not None:
        yield source
        source = _earlier(source)


def unrepeated(source: OperandSource, dims: Sequence[Dim], fewer: Sequence[Dim]) -> OperandSource | None:
    """For a tensor that is broadcast from the dims `fewer` to `dims`, where it has the layout of `source`."""
    axes = by_axis(source.layout, dims)
    if axes is None:
        return None
    is_copy = [old == 1 for old in (*[1] * (len(dims) - len(fewer)), *fewer)]
    copies = joined(chain(*[parts for parts, copied in zip(axes, is_copy) if copied]))
    if not copies:
        return source
    repeats = copies[0].size
    if not isinstance(repeats, int) or copies != (AxisPart(AxisRole.GROUP, 1, repeats),):
        return None
    layout = without_repeats(tuple(chain(*[parts for parts, copied in zip(axes, is_copy) if not copied])), repeats)
    return None if layout is None else source._replace(layout=layout, repeats=source.repeats * repeats)


def _earlier(source: OperandSource) -> OperandSource | None:
    node, dims = source.value.node, source.value.dims
    if node is None or dims is None or not node.operands or any(x.dims is None for x in node.operands):
        return None
    first = node.operands[0]
    if node.operator in VIEWS:
        return source._replace(value=first)
    if node.operator == "Transpose":
        axes = by_axis(source.layout, dims)
        if axes is None:
            return None
        before = [axes[at] for at in places(range(len(dims)), node.perm)]
        return source._replace(value=first, layout=joined(chain(*before)))
    # The present cache holds what is appended to it, so nothing before the Concat can be left to the kernel.
    if source.cache is not None:
        return None
    if scaled := scaled_operand(node):
        return source._replace(value=scaled[0], scale=source.scale * scaled[1])
    if node.operator in ("Expand", "Tile"):
        fewer = first.dims or ()
        is_broadcast = all(old in (1, new) for old, new in zip(reversed(fewer), reversed(dims)))
        return unrepeated(source._replace(value=first), dims, fewer) if is_broadcast else None
    return _appended(source, node, dims) if node.operator == "Concat" and len(node.operands) == 2 else None


def _appended(source: OperandSource, concat: Node, dims: Sequence[Dim]) -> OperandSource | None:
    (past, fresh), axis = concat.operands, concat.axis % len(dims)
    axes = by_axis(source.layout, dims)
    if axes is None or axes[axis] != (AxisPart(AxisRole.POSITION, 1, source.length(AxisRole.POSITION)),):
        return None
    axes[axis] = (AxisPart(AxisRole.POSITION, 1, (fresh.dims or ())[axis]),)
    return source._replace(value=fresh, layout=joined(chain(*axes)), cache=Cache(past, source.value, source.layout))
