"""Giving a tensor another shape without computing that shape when the model runs."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim, eq

from ..ir.graph import Value
from ..match.matching import Match
from ..patch.builder import Builder

VIEWS = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
"""They keep the elements and their order, and change only the shape."""


def reshaped(m: Match, new: Builder, x: Value, dims: Sequence[Dim] | None) -> Value | None:
    """`x` with these dims, by at most one node with constant arguments. None if no such node gives them."""
    if dims is None:
        return None
    source = x.dims
    if source is not None:
        if source == tuple(dims):
            return x
        if axes := _added_ones(source, dims):
            return new.Unsqueeze(x, axes=axes)
        if axes := _added_ones(dims, source):
            return new.Squeeze(x, axes=axes)
    target = reshape_target(m, x, dims)
    return None if target is None else new.Reshape(x, target)


def reshape_target(m: Match, x: Value, dims: Sequence[Dim] | None) -> list[int] | None:
    """A constant target by which Reshape gives `x` these dims at all sizes, or None.

    A 0 copies a dim of `x`. A -1 stands for what is left, which is ambiguous if another dim can be 0.
    """
    if dims is None:
        return None
    source = x.dims or ()
    target = []
    for axis, dim in enumerate(dims):
        if isinstance(dim, int) and dim > 0:
            target.append(dim)
        # Most pairs of dims differ, and showing that would cost a call of the full solver for each.
        elif axis < len(source) and m.graph.store.decide(eq(source[axis], dim)):
            target.append(0)
        else:
            target.append(-1)
    if -1 not in target:
        return target
    others_are_filled = [dim >= 1 for dim, entry in zip(dims, target) if entry != -1]
    return target if target.count(-1) == 1 and m.knows(*others_are_filled) else None


def _added_ones(short: Sequence[Dim], long: Sequence[Dim]) -> list[int] | None:
    """The axes of `long` without which it is `short`, if all of them have size 1."""
    axes, matched = [], 0
    for axis, dim in enumerate(long):
        if matched < len(short) and short[matched] == dim:
            matched += 1
        elif dim == 1:
            axes.append(axis)
        else:
            return None
    return axes if matched == len(short) else None
