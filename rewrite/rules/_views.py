"""Views: operators that keep the elements and their order, and change only the shape."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim, eq

from ..ir.graph import Node, Value
from ..match.matching import Match
from ..patch.builder import Builder

VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


def first_input(node: Node) -> Value:
    return node.operands[0]


def view_source(value: Value) -> Value | None:
    """What it is a view of. A Transpose that moves only axes of size 1 is a view too."""
    node = value.made_by(*VIEWS, "Transpose")
    if node is None:
        return None
    source = first_input(node)
    if node.op_type == "Transpose":
        if (dims := source.dims) is None:
            return None
        moved = [axis for axis in node.perm if dims[axis] != 1]
        return source if moved == sorted(moved) else None
    return source


def normal_axes(axes: Sequence[int] | None, rank: int | None) -> list[int] | None:
    """Counted from the front."""
    return None if axes is None or not rank else [axis % rank for axis in axes]


def constant_target(m: Match, source: Sequence[Dim] | None, dims: Sequence[Dim]) -> list[int] | None:
    """A Reshape target without symbols: 0 copies a dim, and one -1 serves where no other dim can be 0."""
    target = []
    for axis, dim in enumerate(dims):
        if isinstance(dim, int) and dim > 0:
            target.append(dim)
        else:
            copies = source is not None and axis < len(source) and m.graph.store.decide(eq(source[axis], dim))
            target.append(0 if copies else -1)
    if -1 not in target:
        return target
    others = [dim >= 1 for dim, entry in zip(dims, target) if entry != -1]
    return target if target.count(-1) == 1 and m.knows(*others) else None


def _added_ones(short: Sequence[Dim], long: Sequence[Dim]) -> list[int] | None:
    """The axes of `long` without which it is `short`, if all of them have size 1."""
    axes, at = [], 0
    for axis, dim in enumerate(long):
        if at < len(short) and short[at] == dim:
            at += 1
        elif dim == 1:
            axes.append(axis)
        else:
            return None
    return axes if at == len(short) else None


def viewed(m: Match, new: Builder, x: Value, dims: Sequence[Dim] | None) -> Value | None:
    """`x` with these dims, by at most one node and with no computed shape."""
    source = x.dims
    if dims is None:
        return None
    if source is not None:
        if tuple(source) == tuple(dims):
            return x
        if axes := _added_ones(source, dims):
            return new.Unsqueeze(x, axes=axes)
        if axes := _added_ones(dims, source):
            return new.Squeeze(x, axes=axes)
    target = constant_target(m, source, dims)
    return None if target is None else new.Reshape(x, target)


def merged_axes(fine: Sequence[Dim], coarse: Sequence[Dim]) -> list[list[int]] | None:
    """For each dim of `coarse`, the run of axes of `fine` whose product it is."""
    groups: list[list[int]] = []
    at = 0
    for dim in coarse:
        group: list[int] = []
        size: Dim = 1
        while size != dim:
            if at == len(fine):
                return None
            group.append(at)
            size, at = size * fine[at], at + 1
        groups.append(group)
    if not groups or any(dim != 1 for dim in fine[at:]):
        return None
    groups[-1] += range(at, len(fine))
    return groups
