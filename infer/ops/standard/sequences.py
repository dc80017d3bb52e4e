"""Sequences of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any, cast

import numpy as np

from infer.constraints.symbols import Role
from infer.dims import Dim, Expr, any_of, ceildiv, eq, implies, minimum, select
from infer.facts import Fact, InferenceFact, SequenceFact, ValueFactoid
from infer.facts.containers import Chunks, element_type, join, kind_of
from infer.facts.lattice import equality
from infer.facts.types import FLOAT
from infer.kit.common import as_array, nonempty, require_unless_empty
from infer.kit.registry import op
from infer.ops.control.bodies import Body, computed, subgraph
from infer.ops.control.branches import sole_element
from infer.solver.site import Site
from infer.solver.tensor import Pending, Tensor

MAX_ITEMS = 256
"""A longer sequence is not followed item by item."""


def _read(node: Site, tensor: Tensor) -> tuple[SequenceFact, Dim]:
    """A sequence and its length. One that is not known gets a symbol here, for all readers to share."""
    tensor.has_fact(SequenceFact())
    fact = cast("SequenceFact", tensor.container)
    if fact.length is not None:
        return fact, fact.length
    length = node.scope.engine.fresh(Role.DATA, tensor)
    tensor.has_fact(SequenceFact(length=length))
    return replace(fact, length=length), length


def _common(node: Site, facts: Sequence[Fact]) -> Fact:
    """What holds of each."""
    if len({element_type(fact) for fact in facts} - {None}) > 1:
        node.fail("the items of a sequence must have one element type")

    def either(a: Any, b: Any) -> Any:
        return a if node.decide(equality(a, b)) else None

    return reduce(lambda left, right: join(left, right, either), facts)


def _listed(node: Site, items: Sequence[Fact], element: Fact) -> SequenceFact:
    """`element` serves if there are no items."""
    common = _common(node, items) if items else kind_of(element)
    return SequenceFact(common, len(items), tuple(items) if len(items) <= MAX_ITEMS else None)


def _position(node: Site, index: int, length: Dim, last: Dim) -> Dim | None:
    """Counted from the front; `last` if it is not given, and None if it depends on data."""
    given = node.optional(index)
    position = sole_element(given) if given else last
    node.require(last >= 0)
    if not isinstance(position, int | Expr):
        return None
    node.require(position >= -length, position <= last)
    position = node.simplify(select(position >= 0, position, position + length))
    number = node.known_constant(position)
    return position if number is None else number


def _with_dim(fact: InferenceFact, axis: int, size: Dim | None) -> InferenceFact:
    return fact.with_shape([size if index == axis else dim for index, dim in enumerate(fact.shape.dims)])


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
    node.output.has_elements([_read(node, node.input(0))[1]])


@op("SequenceInsert")
def insert(node: Site) -> None:
    """One item more, at the end unless a position is given."""
    sequence, length = _read(node, node.input(0))
    item, position = node.input(1).fact, _position(node, 2, length, length)
    element = _common(node, [sequence.element, item])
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
    sequence, length = _read(node, node.input(0))
    position = _position(node, 1, length, length - 1)
    if sequence.items is not None and isinstance(position, int):
        items = [*sequence.items[:position], *sequence.items[position + 1 :]]
        node.output.has_fact(_listed(node, items, sequence.element))
    else:
        node.output.has_fact(SequenceFact(sequence.element, length - 1))


@op("SequenceAt")
def item_at(node: Site) -> None:
    """The item at a position, which may count from the end."""
    sequence, length = _read(node, node.input(0))
    position, item = _position(node, 1, length, length - 1), sequence.element
    if sequence.items is not None and isinstance(position, int):
        item = sequence.items[position]
    elif (chunks := sequence.chunks) and position is not None and isinstance(item, InferenceFact) and item.dims:
        item = _with_dim(item, chunks.axis, minimum(chunks.size, chunks.total - position * chunks.size))
    computed(node, node.output, item)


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
        length = select(split.size >= 1, split.size, total)
        node.output.has_fact(SequenceFact(_with_dim(whole, axis, None) if keeps_axis else kind_of(whole), length))
    elif split and is_list:
        node.output.has_fact(SequenceFact(_with_dim(whole, axis, None), split.size))
        sizes = node.sizes(split)
        known = [size for size in sizes if size is not None]
        node.require(*[size >= 0 for size in known])
        node.require(eq(sum(known), total) if len(known) == len(sizes) else sum(known) <= total)
        node.output.has_fact(_listed(node, _pieces(x, whole, axis, sizes, True), whole))
    else:
        _split_evenly(node, x, whole, axis, sole_element(split) if split and not split.rank else 1)


def _split_evenly(node: Site, x: Tensor, whole: InferenceFact, axis: int, size: Dim | None) -> None:
    total, keeps_axis = x.dim(axis), bool(node.attr("keepdims", 1))
    others = [*x.dims[:axis], *x.dims[axis + 1 :]]
    if size is None:
        node.output.has_fact(SequenceFact(_with_dim(whole, axis, None) if keeps_axis else whole.with_shape(others)))
        length = _read(node, node.output)[1]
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
        element = _with_dim(whole, axis, size if node.decide(eq(total % size, 0)) else None)
        node.output.has_fact(SequenceFact(element, length, None, Chunks(axis, size, total)))


def _pieces(x: Tensor, whole: InferenceFact, axis: int, sizes: Sequence[Dim | None], keeps_axis: bool) -> list[Fact]:
    squeezed = whole.with_shape([*x.dims[:axis], *x.dims[axis + 1 :]])
    pieces = [_with_dim(whole, axis, size) if keeps_axis else squeezed for size in sizes]
    numbers = [size for size in sizes if type(size) is int]
    fact, array = x.fact, as_array(x)
    if array is None or len(numbers) < len(sizes) or not isinstance(fact, InferenceFact) or not fact.value.elements:
        return list(pieces)
    array = np.array(fact.value.elements, object).reshape(array.shape)
    parts = np.split(array, list(accumulate(numbers))[:-1], axis)
    return [replace(piece, value=ValueFactoid(tuple(part.flat))) for piece, part in zip(pieces, parts)]


@op(
    "ConcatFromSequence",
    differs="An empty item need not agree on the other axes. That it does is a listed assumption.",
)
def concat_from_sequence(node: Site) -> None:
    """As Concat, or with `new_axis` as a stack. There must be an item."""
    sequence, length = _read(node, node.input(0))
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
    sizes = [1 if stacks else shape.pop(axis) for shape in shapes]
    known = [size for size in sizes if size is not None]
    total = None if len(known) < len(sizes) else sum(known) * (1 if sequence.items else length)
    if sequence.chunks and sequence.chunks.axis == axis and not stacks:
        total = sequence.chunks.total
    others = _agreed(node, shapes, sizes)
    node.computed_shape(output, [*others[:axis], total, *others[axis:]])
    values = [item.value.elements for item in items]
    if axis == 0 and sequence.items and all(elements is not None for elements in values):
        elements = tuple(element for part in values for element in part or ())
        output.has_fact(InferenceFact(value=ValueFactoid(elements)))


def _agreed(node: Site, shapes: Sequence[list[Dim | None]], sizes: Sequence[Dim | None]) -> list[Dim | None]:
    """The dims that all items share. `sizes` are theirs on the joined axis."""
    full = [[dim for dim in (*shape, size) if dim is not None] for shape, size in zip(shapes, sizes)]
    if any(len(dims) <= len(shape) for dims, shape in zip(full, shapes)):
        return [column[0] if len(set(column)) == 1 else None for column in zip(*shapes)]
    model = next((dims for dims in full if 0 not in dims), full[0])
    for dims in full:
        for dim, wanted in zip(dims[:-1], model):
            require_unless_empty(node, eq(wanted, dim), [*model, *dims])
    return list(model[:-1])


@op("SequenceMap", differs="A further sequence may be longer than the first.")
def sequence_map(node: Site) -> None:
    """Each output has one item for each of the first input's, as the body makes it."""
    subgraph(node, "body", len(node.operands), len(node.outputs))
    length = _read(node, node.input(0))[1]
    arguments = []
    for tensor in node.inputs:
        fact = tensor.fact
        if isinstance(fact, SequenceFact):
            node.require(_read(node, tensor)[1] >= length)
        arguments.append(fact.element if isinstance(fact, SequenceFact) else fact)
    body = Body.reusable(node, "body") or Body(node, "body").infer(length >= 1, arguments)
    body.require_outside(length >= 1)
    for index, output in enumerate(node.outputs):
        output.has_fact(SequenceFact(body.result(index), length))
