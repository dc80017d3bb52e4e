"""Following the columns of a tensor back through the nodes that only move them.

A tensor is read as a matrix: its elements in row-major order, in rows of a given width. A Reshape does not change that
matrix, and a node that cuts, joins or repeats within rows only changes its columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from math import prod
from typing import NamedTuple, TypeAlias

from rewrite import Node, Value
from rewrite.kit import VIEWS

MAX_WIDTH = 4096

_MAX_DEPTH = 24
"""How many nodes a column is followed through."""


class Column(NamedTuple):
    """The entry `at` of each row of `origin`, or its negative."""

    origin: Value
    width: int
    at: int
    sign: int = 1

    def times(self, sign: int) -> Column:
        return self._replace(sign=self.sign * sign)


_Picks: TypeAlias = tuple[int, list[tuple[Value, int]]]
"""An axis of a node's operands, and the operand and the place on that axis of each entry that the node gives."""


class ColumnTracer:
    """It remembers what it has traced."""

    def __init__(self) -> None:
        self.traced: dict[tuple[Value, int], list[Column]] = {}
        """By value and width, each after those that it is made of."""

    def columns(self, value: Value, width: int, depth: int = _MAX_DEPTH) -> list[Column]:
        """Where each column comes from. The rows of the origins correspond to those of the value, one to one."""
        if (value, width) not in self.traced:
            moved = self._moved(value, width, depth - 1) if depth else None
            self.traced[value, width] = moved or [Column(value, width, at) for at in range(width)]
        return self.traced[value, width]

    def _moved(self, value: Value, width: int, depth: int) -> list[Column] | None:
        if node := value.made_by("Identity", *VIEWS):
            return self.columns(node.operands[0], width, depth)
        if node := value.made_by("Neg"):
            return [column.times(-1) for column in self.columns(node.operands[0], width, depth)]
        axis, picks = _picks(value) or (0, [])
        sizes = {operand: _fixed((operand.dims or ())[axis:]) for operand, _ in picks}
        if not picks or not all(sizes.values()):
            return None
        block = prod(sizes[picks[0][0]][1:])
        repeats, rest = divmod(width, len(picks) * block)
        if rest or any(repeats * prod(own) > MAX_WIDTH for own in sizes.values()):
            return None
        moved = []
        for repeat in range(repeats):
            for operand, place in picks:
                start = (repeat * sizes[operand][0] + place) * block
                moved += self.columns(operand, repeats * prod(sizes[operand]), depth)[start : start + block]
        return moved


def _fixed(dims: Sequence[object]) -> list[int]:
    """Empty unless all are numbers, and none is 0 or too large for a row."""
    sizes = [size for size in dims if isinstance(size, int) and 0 < size <= MAX_WIDTH]
    return sizes if len(sizes) == len(dims) else []


def _picks(value: Value) -> _Picks | None:
    """None unless its node rearranges one axis of a known size."""
    node, dims = value.made_by("Concat", "Split", "Slice", "Gather", "Tile", "Expand"), value.dims
    if node is None or dims is None or not (own := node.operands[0].dims):
        return None
    x, axis = node.operands[0], _rearranged_axis(node, len(own))
    if axis is None or not _fixed(own[axis : axis + 1]):
        return None
    if node.op_type == "Concat":
        sizes = _fixed([operand.dims[axis] if operand.dims else None for operand in node.operands])
        return axis, [(operand, place) for operand, size in zip(node.operands, sizes) for place in range(size)]
    return axis, [(x, place) for place in _places(node, value, axis, _fixed(own[axis : axis + 1])[0])]


def _rearranged_axis(node: Node, rank: int) -> int | None:
    if node.op_type == "Slice":
        axes = node.ints("axes", range(len(node.ints("starts") or ()))) or []
    elif node.op_type in ("Tile", "Expand"):
        before, after = node.operands[0].dims or (), node.output.dims or ()
        axes = [axis for axis, (old, new) in enumerate(zip(before, after)) if old != new] if len(after) == rank else []
    else:
        axes = [node.axis]
    return axes[0] % rank if len(axes) == 1 else None


def _places(node: Node, value: Value, axis: int, size: int) -> Sequence[int]:
    """Of the `size` entries of a node's first operand. Empty if they are not known."""
    if node.op_type == "Gather":
        return [index % size for index in node.operands[1].ints or ()]
    if node.op_type == "Slice":
        starts, ends, steps = node.ints("starts"), node.ints("ends"), node.ints("steps", [1])
        return range(size)[starts[0] : ends[0] : steps[0]] if starts and ends and steps and steps[0] > 0 else ()
    pieces = [*takewhile(lambda piece: piece is not value, node.outputs), value]
    sizes = _fixed([piece.dims[axis] if piece.dims else None for piece in pieces])
    return [place % size for place in range(sum(sizes[:-1]), sum(sizes))]
