"""Operators that move elements without changing them, and those that make them from sizes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from onnx import numpy_helper

from infer.dims import Condition, Dim, all_of, eq, maximum, minimum, product, select

from ..algebra.casts import INTEGERS, NUMERIC, PRECISION
from ..algebra.space import Index, Space
from ..algebra.terms import ONE, ZERO, Beyond, Term, number, total
from .call import Call, Risk, meaning
from .values import Element, Reader, Value, replaced


def regrouped(space: Space, point: Index, sizes: Sequence[Dim], dims: Sequence[Dim]) -> Index:
    """The point under `dims` with the same offset as `point` under `sizes`. Runs of axes that match stay apart."""
    sizes, dims = [space.dim(size) for size in sizes], [space.dim(dim) for dim in dims]
    for taken in range(1, len(sizes)):
        count = product(sizes[:taken])
        for given in range(1, len(dims)):
            if product(dims[:given]) == count and product(dims[given:]) == product(sizes[taken:]):
                front = space.point(space.offset(point[:taken], sizes[:taken]), dims[:given])
                return (*front, *regrouped(space, point[taken:], sizes[taken:], dims[given:]))
    return space.point(space.offset(point, sizes), dims)


@meaning("Reshape", "Flatten", "Squeeze", "Unsqueeze")
def reshape(node: Call) -> Element:
    x, shape = node.input(0), node.shape
    if node.optional(1):
        target = node.dims(1, "shape") or ()
        node.only_if(not (node.attr("allowzero", 0) and 0 in target and -1 in target), "its target has a 0 and a -1")
    node.needs(eq(product(x.dims), product(shape)))
    return lambda at, point: at.read(x, regrouped(at.space, point, shape, x.dims))


@meaning("Transpose")
def transpose(node: Call) -> Element:
    x = node.input(0)
    order = node.attr("perm", list(reversed(range(x.rank))))
    return lambda at, point: at.read(x, [point[order.index(axis)] for axis in range(x.rank)])


@meaning("Expand")
def expand(node: Call) -> Element:
    x, shape = node.input(0), node.shape
    node.dims(1, "sizes")
    return lambda at, point: at.broadcast(x, point, shape)


@meaning("Tile", since=6)
def tile(node: Call) -> Element:
    x, repeats = node.input(0), node.dims(1, "repeats") or []
    node.only_if(len(repeats) == x.rank, "it lacks a repeat for an axis")
    node.needs(*[count >= 0 for count in repeats])

    def element(at: Reader, point: Index) -> Term:
        return at.read(x, [at.space.point(i, [count, dim])[1] for i, count, dim in zip(point, repeats, x.dims)])

    return element


@meaning("Slice")
def slice_(node: Call) -> Element:
    x, starts = node.input(0), node.dims(1, "starts") or []
    node.dims(2, "ends")
    axes = node.axes(node.ints(3, "axes") or range(len(starts)), x.rank)
    steps = node.ints(4, "steps") or [1] * len(starts)

    def element(at: Reader, point: Index) -> Term:
        for axis, start, step in zip(axes, starts, steps):
            first = at.space.dim(maximum(select(start < 0, start + x.dims[axis], start), 0))
            if step < 0:
                first = x.dims[axis] - 1 if start == 2**63 - 1 else minimum(first, x.dims[axis] - 1)
            point = replaced(point, axis, first + step * point[axis])
        return at.read(x, point)

    return element


@meaning("Concat")
def concat(node: Call) -> Element:
    inputs, axis = node.inputs, node.axis(1, len(node.shape))
    node.needs(*[eq(a, b) for x in inputs for i, (a, b) in enumerate(zip(x.dims, node.shape)) if i != axis])
    starts: list[Dim] = list(accumulate([0, *[x.dims[axis] for x in inputs]]))

    def piece(at: Reader, point: Index, x: Value, start: Dim) -> Term:
        place = point[axis] - start
        if at.space.dim(x.dims[axis]) == 0:
            return ZERO
        return at.within([place >= 0, place < x.dims[axis]], lambda: at.read(x, replaced(point, axis, place)))

    return lambda at, point: total(piece(at, point, x, start) for x, start in zip(inputs, starts))


@meaning("Split")
def split(node: Call) -> list[Element]:
    x = node.input(0)
    axis = node.axis(0, x.rank)
    lengths = [(state.dims or ())[axis] for state in node.results]
    if not node.dims(1, "split"):
        node.needs(*[length >= 1 for length in lengths if node.attr("num_outputs")])
    node.needs(eq(sum(lengths), x.dims[axis]))

    def part(start: Dim) -> Element:
        return lambda at, point: at.read(x, replaced(point, axis, point[axis] + start))

    return [part(sum(lengths[:position])) for position in range(len(lengths))]


@meaning("Pad", since=2)
def pad(node: Call) -> Element:
    x, fill, mode = node.input(0), node.optional(2), node.attr("mode", "constant")
    pads, axes = node.dims(1, "pads") or [], node.ints(3, "axes")
    padded = list(zip(node.axes(range(x.rank) if axes is None else axes, x.rank), pads, pads[len(pads) // 2 :]))
    node.only_if(mode in ("constant", "edge", "reflect", "wrap"), "its mode is unknown")
    node.only_if(fill is None or fill.dims in ((), (1,)), "its value is not a scalar")
    node.only_if(node.dtype in NUMERIC or fill, "its type is not covered")
    for axis, before, after in padded:
        size = x.dims[axis]
        node.needs(size + minimum(before, 0) + minimum(after, 0) >= 0)
        if mode != "constant" and (before, after) != (0, 0):
            node.only_if(node.space.knows(all_of(before >= 0, after >= 0)), "it crops as well")
            node.needs(size >= 1, mode != "reflect" or maximum(before, after) < size)
    value = number(node.attr("value", 0))

    def element(at: Reader, point: Index) -> Term:
        inside = []
        for axis, before, after in padded:
            place, last = point[axis] - before, x.dims[axis] - 1
            if mode == "constant":
                inside += [at.space.knows(before <= 0) or place >= 0, at.space.knows(after <= 0) or place <= last]
            elif (before, after) != (0, 0):
                place = _folded(mode, place, last)
            point = replaced(point, axis, place)
        return at.within(inside, lambda: at.read(x, point), at.read(fill, [0] * fill.rank) if fill else value)

    return element


def _folded(mode: str, place: Dim, last: Dim) -> Dim:
    if mode == "edge":
        return minimum(maximum(place, 0), last)
    return place % (last + 1) if mode == "wrap" else select(place < 0, -place, minimum(place, 2 * last - place))


def _needs_inside(node: Call, indices: Value, size: Dim) -> None:
    if indices.array is not None:
        if indices.array.size:
            node.needs(int(indices.array.max()) < size, int(indices.array.min()) >= -size)
    elif indices.listed is not None:
        node.needs(*[all_of(i >= -size, i < size) for i in indices.listed if not isinstance(i, Condition)])
    else:
        node.risks.append(Risk("index", indices, size))


@meaning("Gather")
def gather(node: Call) -> Element:
    data, indices = node.input(0), node.input(1)
    axis = node.axis(0, data.rank)
    _needs_inside(node, indices, data.dims[axis])

    def element(at: Reader, point: Index) -> Term:
        front, middle, back = point[:axis], point[axis : axis + indices.rank], point[axis + indices.rank :]
        return at.pick(data.dims[axis], at.read(indices, middle), lambda at, i: at.read(data, (*front, i, *back)))

    return element


@meaning("GatherElements")
def gather_elements(node: Call) -> Element:
    data, indices = node.input(0), node.input(1)
    axis = node.axis(0, data.rank)
    _needs_inside(node, indices, data.dims[axis])
    return lambda at, point: at.pick(
        data.dims[axis], at.read(indices, point), lambda at, i: at.read(data, replaced(point, axis, i))
    )


@meaning("DepthToSpace")
def depth_to_space(node: Call) -> Element:
    x, block, depth = node.input(0), node.attr("blocksize"), node.shape[1]

    def element(at: Reader, point: Index) -> Term:
        (h, row), (w, column) = (at.space.point(point[axis], [x.dims[axis], block]) for axis in (2, 3))
        cell = row * block + column
        channel = point[1] * block**2 + cell if node.attr("mode", "DCR") == "CRD" else cell * depth + point[1]
        return at.read(x, (point[0], channel, h, w))

    return element


@meaning("SpaceToDepth")
def space_to_depth(node: Call) -> Element:
    x, block = node.input(0), node.attr("blocksize")
    node.only_if(node.attr("mode", "DCR") == "DCR", "its mode is not covered")

    def element(at: Reader, point: Index) -> Term:
        row, column, channel = at.space.point(point[1], [block, block, x.dims[1]])
        return at.read(x, (point[0], channel, point[2] * block + row, point[3] * block + column))

    return element


@meaning("Trilu")
def trilu(node: Call) -> Element:
    node.only_numbers()
    x, shift, upper = node.input(0), (node.dims(1, "diagonals") or [0])[0], node.attr("upper", 1)

    def element(at: Reader, point: Index) -> Term:
        above = point[-1] - point[-2] - shift
        return at.within([above >= 0 if upper else above <= 0], lambda: at.read(x, point))

    return element


@meaning("Dropout", since=7)
def dropout(node: Call) -> list[Element | None]:
    """Only nodes that are not training come here."""
    x = node.input(0)
    return [lambda at, point: at.read(x, point), (lambda at, point: ONE) if node.opset >= 12 else None]


@meaning("Shape", "Size")
def measure(node: Call) -> list[None]:
    """The solver lists the elements."""
    return [None]


@meaning("ConstantOfShape")
def constant_of_shape(node: Call) -> Element:
    node.only_numbers()
    node.dims(0, "sizes")
    given = node.attr("value")
    if given is not None and (given.external_data or product(given.dims) != 1):
        raise Beyond("its value cannot be read")
    item = 0 if given is None else numpy_helper.to_array(given).flat[0]
    fill = number(float(item) if node.dtype in PRECISION else int(item))
    return lambda at, point: fill


@meaning("Range", rounds=True)
def range_(node: Call) -> Element:
    node.only_if(node.dtype in INTEGERS, "a range of floats gathers rounding errors")
    [start], _, [step] = (node.dims(position, "limits") or [] for position in range(3))
    node.only_if(isinstance(step, int) and step, "its step is not fixed")
    return lambda at, point: at.index(start + step * point[0])
