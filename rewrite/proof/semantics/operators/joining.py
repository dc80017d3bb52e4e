"""Operators that join, cut, repeat or pad along axes."""

from __future__ import annotations

from itertools import accumulate

from infer.constraints import Assumed
from infer.dims import Cond, Dim, all_of, any_of, ceildiv, eq, implies, maximum, minimum, ne, negate, select

from ...algebra.casts import NUMERIC
from ...algebra.space import Index
from ...algebra.terms import ZERO, Term, number, total
from ..application import Application, nonempty, semantics
from ..reader import Element, Reader, replaced
from ..tensors import SymbolicTensor


@semantics("Concat")
def concat(node: Application) -> Element:
    """ONNX Runtime does not compare the dims of an empty part."""
    inputs, shapes = node.inputs, [node.dims(position) for position in range(len(node.operands))]
    node.only_if(len(set(map(len, shapes))) == 1, "its inputs differ in rank")
    node.only_if(node.opset < 4 or node.attr("axis") is not None, "it has no axis")
    axis = node.axis(1, len(shapes[0]))
    reference = _agreed_dims(node, shapes, axis)
    starts: list[Dim] = list(accumulate([0, *[dims[axis] for dims in shapes]]))
    node.gives(replaced(reference, axis, starts[-1]))
    for dims in shapes:
        leaves_room = dims[axis] != 0 and 0 in dims and replaced(dims, axis, 0) != replaced(reference, axis, 0)
        node.only_if(not leaves_room, "an empty part leaves its room unwritten")

    def piece(at: Reader, point: Index, x: SymbolicTensor, start: Dim) -> Term:
        place = point[axis] - start
        if at.space.dim(x.dims[axis]) == 0:
            return ZERO
        return at.within([place >= 0, place < x.dims[axis]], lambda: at.read(x, replaced(point, axis, place)))

    return lambda at, point: total(piece(at, point, x, start) for x, start in zip(inputs, starts))


def _agreed_dims(node: Application, shapes: list[Index], axis: int) -> Index:
    """Off the joined axis, those of the first part that has elements, or of the very first if none has."""
    first, *_ = others = [replaced(dims, axis, 1) for dims in shapes]
    if len(set(others)) == 1:
        return first
    # A runtime compares even empty parts when it loads the model.
    node.needs(*[eq(dim, wanted) for dims in others for dim, wanted in zip(dims, first)])
    parts = [dims for dims in shapes if not node.knows(negate(nonempty(dims)))]
    if not parts:
        return first
    reference = replaced(parts[0], axis, 1)
    for dims in parts[1:]:
        for dim, wanted in zip(replaced(dims, axis, 1), reference):
            if dim != wanted:
                node.requires_unless_empty(eq(dim, wanted), [*parts[0], *dims])
    has_elements = any_of(*map(nonempty, parts))
    if node.holds(any_of(has_elements, all_of(*map(eq, first, reference))), Assumed.EMPTY):
        return reference
    return tuple(select(has_elements, dim, otherwise) for dim, otherwise in zip(reference, first))


@semantics("Split")
def split(node: Application) -> list[Element]:
    x = node.input(0)
    axis = node.axis(0, x.rank)
    lengths = _split_lengths(node, node.dims(0)[axis], len(node.results))
    for output, length in enumerate(lengths):
        node.gives(replaced(x.dims, axis, length), output)

    def part(start: Dim) -> Element:
        return lambda at, point: at.read(x, replaced(point, axis, point[axis] + start))

    return [part(sum(lengths[:position])) for position in range(len(lengths))]


def _split_lengths(node: Application, size: Dim, count: int) -> list[Dim]:
    if given := node.entries(1, "split"):
        node.only_if(len(given) == count, "it lists another number of sizes than it has outputs")
        node.needs(node.attr("num_outputs") is None)
        lengths = [node.unknown_size() if length is None else length for length in given]
        node.requires(*[length >= 0 for length in lengths], eq(sum(lengths), size))
        return lengths
    if node.attr("num_outputs") is None:
        node.requires(eq(size % count, 0))
        return [size // count] * count
    node.only_if(node.attr("num_outputs") == count, "it has another number of outputs than it says")
    chunk = ceildiv(size, count)
    last = size - (count - 1) * chunk
    node.requires(last >= 0)
    node.needs(last >= 1)
    return [*[chunk] * (count - 1), last]


@semantics("Expand")
def expand(node: Application) -> Element:
    x, target = node.input(0), node.entries(1, "sizes") or []
    node.requires(*[size >= 0 for size in target if size is not None])
    dims = node.broadcast(x.dims, [1 if size is None else size for size in target])
    for axis, size in enumerate(target, len(dims) - len(target)):
        if size is None and not node.knows(ne(dims[axis], 1)):
            dims[axis] = node.unknown_size()
    shape = node.gives(dims)
    node.formulas(1, "sizes")
    return lambda at, point: at.broadcast(x, point, shape)


@semantics("Tile", since=6)
def tile(node: Application) -> Element:
    x, given = node.input(0), node.entries(1, "repeats") or []
    node.only_if(node.input(1).rank == 1 and len(given) == x.rank, "it lacks a repeat for an axis")
    node.requires(*[count >= 0 for count in given if count is not None])
    node.gives([None if count is None else dim * count for dim, count in zip(x.dims, given)])
    repeats = node.formulas(1, "repeats") or []

    def element(at: Reader, point: Index) -> Term:
        return at.read(x, [at.space.point(i, [count, dim])[1] for i, count, dim in zip(point, repeats, x.dims)])

    return element


@semantics("Pad", since=2)
def pad(node: Application) -> Element:
    x, fill, mode = node.input(0), node.optional(2), node.attr("mode", "constant")
    padded = _padded_axes(node, mode)
    node.only_if(mode in ("constant", "edge", "reflect", "wrap"), "its mode is unknown")
    node.only_if(fill is None or fill.dims in ((), (1,)), "its value is not a scalar")
    node.only_if(node.dtype in NUMERIC or fill, "its type is not covered")
    for axis, before, after in padded:
        size = x.dims[axis]
        node.needs(size + minimum(before, 0) + minimum(after, 0) >= 0)
        if mode != "constant" and (before, after) != (0, 0):
            node.only_if(node.knows(all_of(before >= 0, after >= 0)), "it crops as well")
            node.needs(size >= 1, mode != "reflect" or maximum(before, after) < size)
    value = number(node.attr("value", 0))

    def element(at: Reader, point: Index) -> Term:
        inside: list[Cond] = []
        for axis, before, after in padded:
            place, last = point[axis] - before, x.dims[axis] - 1
            if mode == "constant":
                inside += [at.space.knows(before <= 0) or place >= 0, at.space.knows(after <= 0) or place <= last]
            elif (before, after) != (0, 0):
                place = _source_of_padding(mode, place, last)
            point = replaced(point, axis, place)
        return at.within(inside, lambda: at.read(x, point), at.read(fill, [0] * fill.rank) if fill else value)

    return element


def _padded_axes(node: Application, mode: str) -> list[tuple[int, Dim, Dim]]:
    """States the dims of a Pad. Returns each axis whose two pads are known, with them."""
    source, pads = node.dims(0), node.entries(1, "pads") or []
    if not node.has_ints(3, "axes"):
        node.gives([None] * len(source))
    given = node.ints(3, "axes")
    axes = node.axes(range(len(source)) if given is None else given, len(source))
    node.only_if(len(pads) == 2 * len(axes), "it lacks two pads for an axis")
    dims: list[Dim | None] = list(source)
    padded = []
    for axis, before, after in zip(axes, pads, pads[len(axes) :]):
        if before is None or after is None:
            dims[axis] = None
            continue
        dims[axis] = size = source[axis] + before + after
        node.requires(size >= 0)
        if mode in ("edge", "reflect", "wrap") and (before, after) != (0, 0):
            kept = source[axis] + minimum(before, 0) + minimum(after, 0)
            copied = maximum(before, after, 0) if mode == "reflect" else 0
            node.requires(implies(nonempty(source), kept > copied), implies(eq(source[axis], 0), eq(size, 0)))
        padded.append((axis, before, after))
    node.gives(dims)
    return padded


def _source_of_padding(mode: str, place: Dim, last: Dim) -> Dim:
    if mode == "edge":
        return minimum(maximum(place, 0), last)
    return place % (last + 1) if mode == "wrap" else select(place < 0, -place, minimum(place, 2 * last - place))
