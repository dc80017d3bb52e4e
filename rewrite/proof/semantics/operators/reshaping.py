"""Operators that keep all the elements of a tensor, and give them other places."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from infer.constraints import Assumed
from infer.dims import Dim, all_of, any_of, eq, maximum, ne, negate, product, select
from infer.dims.forms import cancel, equal_products

from ...algebra.space import Index, Space
from ...algebra.terms import ONE, Term
from ..application import Application, nonempty, semantics
from ..reader import Element, Reader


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


def _in_same_order(node: Application, dims: Sequence[Dim | None]) -> Element:
    x, shape = node.input(0), node.gives(dims)
    return lambda at, point: at.read(x, regrouped(at.space, point, shape, x.dims))


@semantics("Reshape", since=5)
def reshape(node: Application) -> Element:
    target, zeros_are_sizes = node.entries(1, "sizes") or [], bool(node.attr("allowzero", 0))
    node.only_if(node.input(1).rank == 1 and target.count(-1) <= 1, "its target is malformed")
    node.only_if(not any(isinstance(entry, int) and entry < -1 for entry in target), "its target is malformed")
    dims = [None if entry in (None, -1) else _target_dim(node, axis, entry) for axis, entry in enumerate(target)]
    known = [dim for dim in dims if dim is not None]
    if -1 in target and not zeros_are_sizes:
        node.requires(*[dim >= 1 for dim in known])
    if len(known) == len(dims):
        _requires_same_count(node, node.dims(0), known)
    elif -1 in target and len(known) == len(dims) - 1:
        rest = _rest_beside_zeros if zeros_are_sizes else _rest
        dims[target.index(-1)] = rest(node, node.dims(0), [node.space.dim(dim) for dim in known])
    element = _in_same_order(node, dims)
    same_count = eq(product(node.dims(0)), product(node.results[0].dims or ()))
    if node.has_unknown_sizes:
        node.requires(same_count)
    node.needs(same_count)
    node.only_if(not (zeros_are_sizes and 0 in target and -1 in target), "its target has a 0 and a -1")
    return element


def _target_dim(node: Application, axis: int, entry: Dim | None) -> Dim | None:
    """The size that an entry of the target stands for; None if it may be a -1."""
    assert entry is not None
    source = node.dims(0)
    if node.knows(entry >= 1) or source[axis : axis + 1] == (entry,):
        return entry
    if not node.holds(entry >= 0, Assumed.RESHAPE):
        return None
    if node.attr("allowzero", 0):
        return entry
    if axis >= len(source):
        node.requires(entry >= 1)
        return entry
    copied = source[axis]
    if entry == 0:
        return copied
    # Where the entry is 0 by a factor that the copied dim has too, copying changes nothing.
    own_factors = product(cancel([entry], [copied])[0])
    harmless = any_of(entry >= 1, eq(copied, 0))
    if node.knows(harmless) or node.holds(ne(own_factors, 0), Assumed.RESHAPE) or node.holds(harmless):
        return entry
    return select(eq(entry, 0), copied, entry)


def _requires_same_count(node: Application, before: Sequence[Dim], after: Sequence[Dim]) -> None:
    left, right, shared = cancel(list(before), [node.space.dim(dim) for dim in after])
    if 0 in (left[0], right[0]):
        node.requires(eq(product(before), product(after)))
    else:
        node.requires_unless_empty(equal_products(left, right, node.knows), [shared])


def _rest(node: Application, before: Sequence[Dim], known: Sequence[Dim]) -> Dim:
    """What a -1 stands for, if no known dim is 0."""
    count, divisor = map(product, cancel(list(before), list(known))[:2])
    node.requires(eq(count % divisor, 0))
    return count // divisor


def _rest_beside_zeros(node: Application, before: Sequence[Dim], known: Sequence[Dim]) -> Dim:
    """With a 0 in the target, ONNX Runtime wants an empty input, and leaves the zeros out of both counts."""
    common = Counter(before) & Counter(known)
    only_before, only_known = (list((Counter(dims) - common).elements()) for dims in (before, known))
    filled = nonempty(known)
    zeros_cancel = all_of(nonempty(only_known), any_of(nonempty(list(common)), nonempty(only_before)))
    if node.knows(zeros_cancel) or node.holds(filled, Assumed.RESHAPE) or node.holds(zeros_cancel, Assumed.RESHAPE):
        return _rest(node, only_before, only_known)
    node.requires(any_of(filled, negate(nonempty(before))))
    count = product([select(filled, dim, maximum(dim, 1)) for dim in only_before])
    return _rest(node, [count], [maximum(dim, 1) for dim in only_known])


@semantics("Flatten")
def flatten(node: Application) -> Element:
    dims, axis = node.dims(0), node.attr("axis", 1)
    node.only_if(-len(dims) <= axis <= len(dims), "an axis is out of range")
    return _in_same_order(node, [product(dims[:axis]), product(dims[axis:])])


@semantics("Squeeze")
def squeeze(node: Application) -> Element:
    """Without axes, or with an empty list of them, every dim of 1 goes."""
    dims = node.dims(0)
    if not node.has_ints(1, "axes"):
        node.only_if(len(node.entries(1, "axes") or ()) == 1, "its axes depend on data")
        return _in_same_order(node, [None] * (len(dims) - 1))
    if given := node.ints(1, "axes"):
        axes = node.axes(given, len(dims))
        node.requires(*[eq(dims[axis], 1) for axis in axes])
    else:
        axes = [axis for axis, dim in enumerate(dims) if node.decides(eq(dim, 1))]
    return _in_same_order(node, [dim for axis, dim in enumerate(dims) if axis not in axes])


@semantics("Unsqueeze")
def unsqueeze(node: Application) -> Element:
    given = node.entries(1, "axes")
    node.only_if(given is not None, "it has no axes")
    rank, dims = node.input(0).rank + len(given or ()), iter(node.dims(0))
    if not node.has_ints(1, "axes"):
        return _in_same_order(node, [None] * rank)
    axes = node.axes(node.ints(1, "axes") or (), rank)
    return _in_same_order(node, [1 if axis in axes else next(dims) for axis in range(rank)])


@semantics("Transpose")
def transpose(node: Application) -> Element:
    x = node.input(0)
    order = node.attr("perm", list(reversed(range(x.rank))))
    if order:
        node.requires(len(order) == x.rank)
    node.only_if(sorted(order) == list(range(x.rank)), "its perm is not a permutation of the axes")
    node.gives([x.dims[axis] for axis in order])
    return lambda at, point: at.read(x, [point[order.index(axis)] for axis in range(x.rank)])


@semantics("DepthToSpace")
def depth_to_space(node: Application) -> Element:
    x, block, mode = node.input(0), node.attr("blocksize"), node.attr("mode", "DCR")
    node.only_if(block >= 1 and mode in ("DCR", "CRD"), "it is malformed")
    batch, channels, height, width = node.dims(0)
    node.requires(eq(channels % block**2, 0))
    depth = node.gives([batch, channels // block**2, height * block, width * block])[1]

    def element(at: Reader, point: Index) -> Term:
        (h, row), (w, column) = (at.space.point(point[axis], [x.dims[axis], block]) for axis in (2, 3))
        cell = row * block + column
        channel = point[1] * block**2 + cell if mode == "CRD" else cell * depth + point[1]
        return at.read(x, (point[0], channel, h, w))

    return element


@semantics("SpaceToDepth")
def space_to_depth(node: Application) -> Element:
    x, block = node.input(0), node.attr("blocksize")
    node.only_if(block >= 1, "it is malformed")
    batch, channels, height, width = node.dims(0)
    node.requires(eq(height % block, 0), eq(width % block, 0))
    node.gives([batch, channels * block**2, height // block, width // block])
    node.only_if(node.attr("mode", "DCR") == "DCR", "its mode is not covered")

    def element(at: Reader, point: Index) -> Term:
        row, column, channel = at.space.point(point[1], [block, block, x.dims[1]])
        return at.read(x, (point[0], channel, point[2] * block + row, point[3] * block + column))

    return element


@semantics("Dropout", since=7)
def dropout(node: Application) -> list[Element | None]:
    x, ratio, training = node.input(0), node.optional(1), node.optional(2)
    node.gives(x.dims)
    node.gives(x.dims, output=1)
    node.only_if(training is None or training.listed == (False,), "it may be training")
    if ratio:
        # The runtime checks the ratio even when it does not train.
        fixed = ratio.array
        node.only_if(fixed is not None and fixed.shape == () and 0 <= fixed < 1, "its ratio may be out of range")
    return [lambda at, point: at.read(x, point), (lambda at, point: ONE) if node.opset >= 12 else None]
