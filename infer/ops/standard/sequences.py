"""Sequences of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from infer.dims import Dim, Expr, any_of, ceildiv, eq, implies, minimum, select
from infer.facts import Fact, InferenceFact, SequenceFact, ValueFactoid
from infer.kit import (
    FLOAT,
    Chunks,
    Pending,
    Site,
    Tensor,
    as_sequence,
    common_fact,
    computed_fact,
    element_array,
    element_type,
    fill_value,
    joined_dims,
    kind_of,
    nonempty,
    op,
    with_dim,
)

MAX_ITEMS = 256
"""A longer sequence is not followed item by item."""


def _listed(node: Site, items: Sequence[Fact], element: Fact) -> SequenceFact:
    """The sequence of these items. If there are none, `element` tells its kind."""
    common = common_fact(node, items) if items else kind_of(element)
    return SequenceFact(common, len(items), tuple(items) if len(items) <= MAX_ITEMS else None)


def _position(node: Site, index: int, length: Dim, last: Dim) -> Dim | None:
    """Counted from the front; `last` if it is not given, and None if it depends on data."""
    given = node.optional(index)
    position = fill_value(given) if given else last
    node.require(last >= 0)
    if not isinstance(position, int | Expr):
        return None
    node.require(position >= -length, position <= last)
    position = node.simplify(select(position >= 0, position, position + length))
    number = node.known_constant(position)
    return position if number is None else number


def _resized(fact: InferenceFact, axis: int, size: Dim | None) -> InferenceFact:
    return fact.with_shape(with_dim(fact.shape.dims, axis, size))


@op("SequenceEmpty")
def empty(node: Site) -> None:
    """No items, of the given type."""
    node.output.has_fact(SequenceFact(InferenceFact.of(node.attr("dtype", FLOAT)), 0, ()))


@op("SequenceConstruct")
def construct(node: Site) -> None:
    """The items are the inputs."""
    node.output.has_fact(_listed(node, [tensor.fact for tensor in node.inputs], InferenceFact()))


@op("SequenceLength")
def count_items(node: Site) -> None:
    """The number of items."""
    node.output.has_shape([])
    node.output.has_elements([as_sequence(node, node.input(0))[1]])


@op("SequenceInsert")
def insert(node: Site) -> None:
    """One item more, at the end unless a position is given."""
    sequence, length = as_sequence(node, node.input(0))
    item, position = node.input(1).fact, _position(node, 2, length, length)
    element = common_fact(node, [sequence.element, item])
    if node.decide(eq(length, 0)):
        node.output.has_fact(_listed(node, [item], element))
    elif sequence.items is not None and isinstance(position, int) and len(sequence.items) < MAX_ITEMS:
        items = (*sequence.items[:position], item, *sequence.items[position:])
        node.output.has_fact(SequenceFact(element, len(items), items))
    else:
        node.output.has_fact(SequenceFact(element, length + 1))


@op("SequenceErase")
def erase(node: Site) -> None:
    """One item less: the last, unless a position is given."""
    sequence, length = as_sequence(node, node.input(0))
    position = _position(node, 1, length, length - 1)
    if sequence.items is not None and isinstance(position, int):
        items = [*sequence.items[:position], *sequence.items[position + 1 :]]
        node.output.has_fact(_listed(node, items, sequence.element))
    else:
        node.output.has_fact(SequenceFact(sequence.element, length - 1))


@op("SequenceAt")
def item_at(node: Site) -> None:
    """The item at a position, which may count from the end."""
    sequence, length = as_sequence(node, node.input(0))
    position, item = _position(node, 1, length, length - 1), sequence.element
    if sequence.items is not None and isinstance(position, int):
        item = sequence.items[position]
    elif (chunks := sequence.chunks) and position is not None and isinstance(item, InferenceFact) and item.dims:
        item = _resized(item, chunks.axis, minimum(chunks.size, chunks.total - position * chunks.size))
    computed_fact(node, node.output, item)


@op(
    "SplitToSequence",
    differs="`keepdims=0` also drops the axis when `split` is a scalar. An empty `split` counts as none.",
)
def split_to_sequence(node: Site) -> None:
    """Items of the listed sizes, or of one size but for a smaller last one, that add up to the input."""
    x, split = node.input(0), node.optional(1)
    node.output.has_fact(SequenceFact(kind_of(x.fact)))
    whole, axis = InferenceFact.of(x.dtype or None, x.dims), node.axis("axis", x.rank, 0)
    total, keeps_axis = x.dim(axis), bool(node.attr("keepdims", 1))
    is_list = split is not None and split.rank > 0 and node.decide(split.size >= 1)
    if split and is_list is None:
        # The list may be empty, which counts as none.
        length = select(split.size >= 1, split.size, total)
        node.output.has_fact(SequenceFact(_resized(whole, axis, None) if keeps_axis else kind_of(whole), length))
    elif split and is_list:
        node.output.has_fact(SequenceFact(_resized(whole, axis, None), split.size))
        sizes = node.sizes(split)
        known = [size for size in sizes if size is not None]
        node.require(*[size >= 0 for size in known])
        node.require(eq(sum(known), total) if len(known) == len(sizes) else sum(known) <= total)
        node.output.has_fact(_listed(node, _pieces(x, whole, axis, sizes, True), whole))
    else:
        _split_evenly(node, x, whole, axis, fill_value(split) if split and not split.rank else 1)


def _split_evenly(node: Site, x: Tensor, whole: InferenceFact, axis: int, size: Dim | None) -> None:
    total, keeps_axis = x.dim(axis), bool(node.attr("keepdims", 1))
    others = [*x.dims[:axis], *x.dims[axis + 1 :]]
    if size is None:
        node.output.has_fact(SequenceFact(_resized(whole, axis, None) if keeps_axis else whole.with_shape(others)))
        length = as_sequence(node, node.output)[1]
        node.require(length <= total, length >= minimum(total, 1))
        return
    node.require(size >= 1, keeps_axis or implies(nonempty(others), any_of(eq(size, 1), total <= 1)))
    length = ceildiv(total, size)
    count = node.known_constant(length)
    if count is not None and count <= MAX_ITEMS:
        sizes = [node.simplify(minimum(size, total - index * size)) for index in range(count)]
        node.output.has_fact(_listed(node, _pieces(x, whole, axis, sizes, keeps_axis), whole))
    elif not keeps_axis:
        node.output.has_fact(SequenceFact(whole.with_shape(others), length))
    else:
        element = _resized(whole, axis, size if node.decide(eq(total % size, 0)) else None)
        node.output.has_fact(SequenceFact(element, length, None, Chunks(axis, size, total)))


def _pieces(x: Tensor, whole: InferenceFact, axis: int, sizes: Sequence[Dim | None], keeps_axis: bool) -> list[Fact]:
    squeezed = whole.with_shape([*x.dims[:axis], *x.dims[axis + 1 :]])
    pieces = [_resized(whole, axis, size) if keeps_axis else squeezed for size in sizes]
    numbers = [size for size in sizes if type(size) is int]
    fact, array = x.fact, element_array(x)
    if array is None or len(numbers) < len(sizes) or not isinstance(fact, InferenceFact) or not fact.value.elements:
        return list(pieces)
    array = np.array(fact.value.elements, object).reshape(array.shape)
    parts = np.split(array, list(accumulate(numbers))[:-1], axis)
    return [replace(piece, value=ValueFactoid(tuple(part.ravel()))) for piece, part in zip(pieces, parts)]


@op(
    "ConcatFromSequence",
    differs="An empty item need not agree on the other axes. That one which may be empty does is assumed.",
)
def concat_from_sequence(node: Site) -> None:
    """As Concat, or with `new_axis` as a stack. There must be an item."""
    sequence, length = as_sequence(node, node.input(0))
    output, stacks = node.output, bool(node.attr("new_axis", 0))
    output.has_type(element_type(sequence) or 0)
    node.require(length >= 1)
    items = [item for item in sequence.items or [sequence.element] if isinstance(item, InferenceFact)]
    shapes = [list(item.dims) for item in items if item.dims is not None]
    if not shapes or len(shapes) < len(items):
        raise Pending
    if len({len(shape) for shape in shapes}) > 1:
        node.fail("its items differ in rank")
    axis = node.axis("axis", len(shapes[0]) + stacks)
    # From here on, `shapes` have only the dims that are not joined.
    sizes = [1 if stacks else shape.pop(axis) for shape in shapes]
    if sequence.chunks and sequence.chunks.axis == axis and not stacks:
        total: Dim | None = sequence.chunks.total
    else:
        total = _joined_size(sequence, length, sizes)
    others = _agreed(node, shapes, sizes)
    node.computed_shape(output, [*others[:axis], total, *others[axis:]])
    values = [item.value.elements for item in items]
    if axis == 0 and sequence.items and all(elements is not None for elements in values):
        elements = tuple(element for part in values for element in part or ())
        output.has_fact(InferenceFact(value=ValueFactoid(elements)))


def _joined_size(sequence: SequenceFact, length: Dim, sizes: Sequence[Dim | None]) -> Dim | None:
    """`sizes` has one entry for each listed item, or else one that holds of them all."""
    known = [size for size in sizes if size is not None]
    if len(known) < len(sizes):
        return None
    return sum(known) if sequence.items else known[0] * length


def _agreed(node: Site, shapes: Sequence[list[Dim | None]], sizes: Sequence[Dim | None]) -> list[Dim | None]:
    """The dims that all items share. `sizes` are theirs on the joined axis."""
    if None in sizes or any(None in shape for shape in shapes):
        return [column[0] if len(set(column)) == 1 else None for column in zip(*shapes)]
    full = [[dim for dim in (*shape, size) if dim is not None] for shape, size in zip(shapes, sizes)]
    return list(joined_dims(node, full, len(shapes[0])))
