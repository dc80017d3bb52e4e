"""The axis rules of operators that move elements. Those that only regroup axes, as Reshape does, have none."""

from __future__ import annotations

from infer.dims import eq
from infer.kit import Pending, Site

from .axis_map import AxisMap, Labels, axes, numbers, own_labels, plain

REGROUPING = frozenset({"Reshape", "Flatten", "Squeeze"})
"""These keep the order of the elements, so the factors of their axes tell where an axis goes."""


@axes("Transpose")
def transpose(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    return AxisMap({0: labels}, {0: tuple(node.attr("perm", labels[::-1]))})


@axes("Unsqueeze")
def unsqueeze(node: Site) -> AxisMap:
    labels = plain(node.output)
    added = {labels[axis] for axis in numbers(node, 1, "axes") or ()}
    return AxisMap({0: tuple(label for label in labels if label not in added)}, {0: labels})


@axes("Concat", microsoft="QLinearConcat")
def concat(node: Site) -> AxisMap:
    labels = plain(node.output)
    parts = range(2, len(node.operands), 3) if node.node.domain else range(len(node.operands))
    moved = [labels[node.attr("axis", 1)]] if len(parts) > 1 else []
    return AxisMap(dict.fromkeys(parts, labels), {0: labels}, moved=moved)


@axes("Split")
def split(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    moved = [labels[node.attr("axis", 0)]] if len(node.results) > 1 else []
    return AxisMap({0: labels}, dict.fromkeys(range(len(node.results)), labels), moved=moved, shapes=[1])


def sliced_axes(node: Site) -> dict[int, int]:
    """The step of a Slice along each axis that it lists, in its order."""
    starts = node.optional(1)
    count = len(node.attr("starts")) if starts is None else starts.size
    if not isinstance(count, int):
        raise Pending
    listed, steps = numbers(node, 3, "axes") or range(count), numbers(node, 4, "steps") or [1] * count
    return {axis % node.input(0).rank: step for axis, step in zip(listed, steps)}


@axes("Slice")
def slice_(node: Site) -> AxisMap:
    """An axis that comes out whole is not moved, whatever its bounds are."""
    x, store = node.input(0), node.engine.store
    whole = [store.decide(eq(before, after)) for before, after in zip(x.dims, node.output.dims)]
    moved = [axis for axis, step in sliced_axes(node).items() if step != 1 or not whole[axis]]
    return AxisMap({0: plain(x)}, {0: plain(x)}, moved=moved, shapes=[2] if moved else [1, 2])


@axes("Pad", microsoft="Pad")
def pad(node: Site) -> AxisMap:
    labels, given = plain(node.input(0)), node.optional(1)
    pads = node.attr("pads", None) if given is None else given.elements
    if pads is None:
        raise Pending
    listed = numbers(node, 3, "axes") or range(len(labels))
    moved = [
        labels[axis] for axis, before, after in zip(listed, pads, pads[len(listed) :]) if before != 0 or after != 0
    ]
    return AxisMap({0: labels}, {0: labels}, moved=moved)


@axes("ReverseSequence")
def reverse_sequence(node: Site) -> AxisMap:
    labels, steps = plain(node.input(0)), [node.attr("time_axis", 0)]
    return AxisMap({0: labels, 1: (node.attr("batch_axis", 1),)}, {0: labels}, mixed=steps)


@axes("Tile")
def tile(node: Site) -> AxisMap:
    x = node.input(0)
    moved = [axis for axis, (before, after) in enumerate(zip(x.dims, node.output.dims)) if before != after]
    return AxisMap({0: plain(x)}, {0: plain(x)}, moved=moved, shapes=[1])


@axes("Gather", microsoft="GatherBlockQuantized")
def gather(node: Site) -> AxisMap:
    labels, indices = plain(node.input(0)), own_labels(node, 1)
    axis = node.attr("gather_axis", node.attr("axis", 0)) % len(labels)
    result = (*labels[:axis], *indices, *labels[axis + 1 :])
    return AxisMap({0: labels, 1: indices}, {0: result}, moved=[axis])


def _with_index_axes(node: Site) -> tuple[Labels, Labels, set[int]]:
    """Of the data and the indices, which may be shorter than the data on any axis. The set has the data's own."""
    x, indices = node.input(0), node.input(1)
    apart = {axis for axis, (a, b) in enumerate(zip(x.dims, indices.dims)) if a != b}
    apart.add(node.attr("axis", 0) % x.rank)
    return plain(x), tuple(("index", axis) if axis in apart else axis for axis in range(x.rank)), apart


@axes("GatherElements")
def gather_elements(node: Site) -> AxisMap:
    labels, indices, apart = _with_index_axes(node)
    return AxisMap({0: labels, 1: indices}, {0: indices}, moved=apart)


@axes("ScatterElements Scatter")
def scatter_elements(node: Site) -> AxisMap:
    labels, indices, apart = _with_index_axes(node)
    return AxisMap({0: labels, 1: indices, 2: indices}, {0: labels}, moved={*apart, *set(indices).difference(labels)})


def indexed_axes(node: Site) -> range:
    """The axes of the data that the index tuples of a GatherND or a ScatterND address."""
    shared, length = node.attr("batch_dims", 0), node.input(1).dims[-1]
    if not isinstance(length, int):
        raise Pending
    return range(shared, shared + length)


@axes("GatherND ScatterND", microsoft="GatherND")
def by_tuples(node: Site) -> AxisMap:
    labels, indexed = plain(node.input(0)), indexed_axes(node)
    indices = (*labels[: indexed.start], *own_labels(node, 1)[indexed.start :])
    picked = (*indices[:-1], *labels[indexed.stop :])
    if node.op_type == "GatherND":
        return AxisMap({0: labels, 1: indices}, {0: picked}, moved=[*indexed, indices[-1]])
    return AxisMap({0: labels, 1: indices, 2: picked}, {0: labels}, moved=[*indexed, *indices])


@axes("OneHot")
def one_hot(node: Site) -> AxisMap:
    labels = plain(node.output)
    classes = labels[node.attr("axis", -1)]
    return AxisMap({0: tuple(label for label in labels if label != classes)}, {0: labels}, shapes=[1])
