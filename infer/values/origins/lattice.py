"""What is known of one tensor and one input axis. A position along that axis is called a sample here."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from infer.dims import Dim
from infer.solver import Site


class AxisFactor(NamedTuple):
    """A factor of an axis: the axis, reshaped to `[outer, -1, inner]`, has it in the middle."""

    axis: int
    outer: Dim = 1
    inner: Dim = 1


@dataclass(frozen=True)
class Absent:
    """No element depends on an element of the traced inputs."""

    place: AxisFactor | None = None
    """A factor that is as long as the traced axis, and along which the elements repeat."""
    counted_by: Site | None = None
    """If elements may depend on the number of samples or on a position among them: the first node where they do."""


@dataclass(frozen=True)
class Carried:
    """Each element depends only on the sample at its position in `place`."""

    place: AxisFactor
    counted_by: Site | None = None
    """As for `Absent`. If it is None, each sample gives the same as it would alone."""


@dataclass(frozen=True)
class Mixed:
    """`node` has combined elements of different samples, or put them in each other's places."""

    node: Site
    reason: str
    """What the node does, to follow its name: `combines the positions along it`."""
    place: AxisFactor | None = None
    """The factor that stems from the traced axis, if one is left."""
    scattered: tuple[Dim, Site | None] | None = field(default=None, repr=False)
    """If a later Reshape can still undo it: the elements that precede the samples in row-major order, as a count of
    blocks, and `counted_by`."""


@dataclass(frozen=True)
class Untraced:
    """Nothing is known from `node` on."""

    node: Site
    reason: str

    @property
    def by_unknown_operator(self) -> bool:
        return not self.node.operator.known

    @property
    def place(self) -> None:
        return None


AxisOrigin: TypeAlias = Absent | Carried | Mixed | Untraced

FIXED = Absent()
