"""Axis origins as people see them: where each input axis is in a tensor."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..dims import Dim, Expr
from ..solving import Solution
from ..values import Absent, AxisOrigin, Carried, Mixed, Origins, batch_axes

_WITH_PLACE = {"carried": "carried by", "mixed": "mixed, on", "absent": "repeated along"}
_COUNTED = "may make elements depend on its length or on their position"


@dataclass(frozen=True)
class AxisTrace:
    """What has become of one input axis in one tensor."""

    state: Literal["carried", "mixed", "absent", "unknown"]
    """Each element depends on its own position along the input axis alone; on several, or on another; on none."""
    axis: int | None = None
    """The axis that stems from it. Reshaped to `[outer, -1, inner]`, that has it in the middle."""
    outer: Dim = 1
    inner: Dim = 1
    node: str | None = None
    """Where positions were first mixed or the trace was lost, or else where elements first depend on their count."""
    op_type: str | None = None
    reason: str = ""
    """What that node does."""

    @property
    def place(self) -> str:
        if self.outer == self.inner == 1:
            return f"axis {self.axis}"
        if self.outer == 1:
            return f"the outer factor of axis {self.axis} (inner: {self.inner})"
        if self.inner == 1:
            return f"the inner factor of axis {self.axis} (outer: {self.outer})"
        return f"a factor of axis {self.axis} (outer: {self.outer}, inner: {self.inner})"

    @property
    def summary(self) -> str:
        """Without the node."""
        if self.axis is None or self.state == "unknown":
            return self.state
        return f"{_WITH_PLACE[self.state]} {self.place}"

    def __str__(self) -> str:
        return f"{self.summary}: {self.op_type} '{self.node}' {self.reason}" if self.node else self.summary


def traced(solution: Solution, axes: Iterable[str]) -> dict[str, Origins]:
    """By the name of each size or axis of an input. If none is named, the declared sizes. Raises UsageError."""
    return {name: Origins(solution, group) for name, group in _groups(solution, list(axes)).items()}


def _groups(solution: Solution, named: list[str]) -> dict[str, dict[str, int]]:
    if named:
        return {name.strip(): batch_axes(solution, name) for name in named}
    groups: dict[str, dict[str, int]] = {}
    places = [(tensor.name, axis) for tensor in solution.inputs for axis in range(tensor.known_rank or 0)]
    for name, axis in places:
        declared = solution.declared_dim(name, axis)
        size = solution.scope[name].dims[axis] if declared is None else declared
        if isinstance(size, Expr) and not any(group.get(name) == axis for group in groups.values()):
            shown, place = str(solution.names.dim(size)), f"{name}[{axis}]"
            groups[place if shown in groups else shown] = batch_axes(solution, place)
    # A model without free sizes is followed along the axes of its first input.
    return groups or {f"{name}[{axis}]": {name: axis} for name, axis in places if name == places[0][0]}


def trace_of(solution: Solution, origins: Origins, name: str) -> AxisTrace:
    """`name` is a key of `solution.tensors`."""
    origin: AxisOrigin = origins.of(name)
    state: Literal["carried", "mixed", "absent", "unknown"]
    if isinstance(origin, Absent | Carried):
        state, site = "absent" if isinstance(origin, Absent) else "carried", origin.counted_by
        reason = _COUNTED if site else ""
    else:
        state, site, reason = "mixed" if isinstance(origin, Mixed) else "unknown", origin.node, origin.reason
    axis, outer, inner = origin.place or (None, 1, 1)
    store = solution.tensors[name].engine.store
    outer, inner = (solution.names.dim(store.simplify(dim), store) for dim in (outer, inner))
    node, op_type = (site.name, site.op_type) if site else (None, None)
    return AxisTrace(state, axis, outer, inner, node, op_type, reason)
