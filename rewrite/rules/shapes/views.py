"""Views: nodes that keep the elements and their order, and change only the shape."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim
from rewrite import Value
from rewrite.kit import VIEWS


def view_source(value: Value) -> Value | None:
    """What it is a view of. A Transpose that moves only axes of size 1 is a view too."""
    node = value.made_by(*VIEWS, "Transpose")
    if node is None:
        return None
    source = node.operands[0]
    if node.op_type != "Transpose":
        return source
    dims = source.dims
    if dims is None:
        return None
    # An axis counts as long unless its dim is the number 1.
    long_axes = [axis for axis in node.perm if dims[axis] != 1]
    return source if long_axes == sorted(long_axes) else None


def merged_axes(fine: Sequence[Dim], coarse: Sequence[Dim]) -> list[list[int]] | None:
    """For each dim of `coarse`, the run of axes of `fine` whose product it is. Trailing 1s join the last run."""
    groups: list[list[int]] = []
    axis = 0
    for dim in coarse:
        group: list[int] = []
        size: Dim = 1
        while size != dim:
            if axis == len(fine):
                return None
            group.append(axis)
            size *= fine[axis]
            axis += 1
        groups.append(group)
    if not groups or not all(dim == 1 for dim in fine[axis:]):
        return None
    groups[-1] += range(axis, len(fine))
    return groups
