"""Sequences whose items can be listed give way to operators on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeAlias

from ..ir.graph import Node, Value
from ..match.matching import Match
from ..match.patterns import Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from .definition import required

Item: TypeAlias = Callable[[], Value]
"""Gives an item of a sequence. The nodes that cut out a part are built only if it is asked for."""


def only_int(value: Value | None) -> int | None:
    numbers = value.ints if value else None
    return numbers[0] if numbers and len(numbers) == 1 else None


def stack(new: Builder, parts: Sequence[Value], axis: int) -> Value:
    """Along a new axis."""
    rank = parts[0].rank
    axis += rank + 1 if axis < 0 and rank is not None else 0
    return new.Concat(*[new.Unsqueeze(part, axes=[axis]) for part in parts], axis=axis)


def items_of(new: Builder, sequence: Value) -> list[Item] | None:
    """None if a length or a position on the way to the sequence is not known."""
    edits = []
    while node := sequence.made_by("SequenceInsert", "SequenceErase", "Identity"):
        edits.append(node)
        sequence = node.operands[0]
    items = _first_items(new, sequence)
    if items is None or not all(_edit(items, node) for node in reversed(edits)):
        return None
    return items


def _given(value: Value) -> Item:
    return lambda: value


def _first_items(new: Builder, sequence: Value) -> list[Item] | None:
    if node := sequence.made_by("SequenceConstruct", "SequenceEmpty"):
        return list(map(_given, node.operands))
    node = sequence.made_by("SplitToSequence")
    return _parts(new, node) if node else None


def _edit(items: list[Item], node: Node) -> bool:
    """False if the position is not known, or is out of range."""
    if node.op_type == "Identity":
        return True
    inserts, position = node.op_type == "SequenceInsert", node.input("position")
    last = len(items) if inserts else len(items) - 1
    index = only_int(position) if position else last
    if index is None or not -len(items) <= index <= last:
        return False
    if inserts:
        items.insert(index, _given(node.operands[1]))
    else:
        del items[index]
    return True


def _parts(new: Builder, node: Node) -> list[Item] | None:
    x, split, dims = node.operands[0], node.input("split"), node.operands[0].dims
    if not dims or not isinstance(total := dims[node.axis], int):
        return None
    axis = node.axis % len(dims)
    # The runtime takes an empty list for none, and heeds `keepdims` unless it has a list.
    if split and split.rank != 0 and split.size != 0:
        sizes = split.array.tolist() if split.array is not None else split.ints
        keeps_axis = True
    else:
        size = only_int(split) if split and split.rank == 0 else 1
        sizes = [min(size, total - start) for start in range(0, total, size)] if size else None
        keeps_axis = bool(node.keepdims)
    if sizes is None or sum(sizes) != total:
        return None

    def part(start: int, end: int) -> Value:
        piece = new.Slice(x, starts=[start], ends=[end], axes=[axis])
        return piece if keeps_axis else new.Squeeze(piece, axes=[axis])

    return [partial(part, end - size, end) for size, end in zip(sizes, accumulate(sizes))]


@required(Prim("SequenceAt"))
def read_item(m: Match, new: Builder) -> Replacement:
    """An item is the tensor that went in. At a position that depends on data, it is gathered from all of them."""
    sequence, position = m.root.operands
    items, index = items_of(new, sequence), only_int(position)
    if not items:
        return None
    if index is not None:
        return items[index]() if -len(items) <= index < len(items) else None
    parts = [item() for item in items]
    if position.rank != 0 or any(part.dims is None or part.dims != parts[0].dims for part in parts):
        return None
    return new.Gather(stack(new, parts, 0), position)


@required(Prim("ConcatFromSequence"))
def join_items(m: Match, new: Builder) -> Replacement:
    """Joining a sequence is a Concat of its items."""
    parts = [item() for item in items_of(new, m.root.operands[0]) or ()]
    if not parts:
        return None
    return stack(new, parts, m.root.axis) if m.root.new_axis else new.Concat(*parts, axis=m.root.axis)


@required(Prim("SequenceLength"))
def count_items(m: Match, new: Builder) -> Replacement:
    """The length of a sequence is a constant."""
    items = items_of(new, m.root.operands[0])
    length = only_int(m.output) if items is None else len(items)
    return None if length is None else new.constant(length, name=m.output.name)


@required(Prim("OptionalGetElement"))
def unwrap_optional(m: Match, new: Builder) -> Replacement:
    """The content of an optional is the value that went in."""
    wrapper = m.root.operands[0].made_by("Optional")
    return wrapper.input(0) if wrapper else None
