"""What a rewrite may do to a model, and how much of that it has done."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from infer.dims import Cond

MAX_PATCH_GROWTH = 4096
"""By default, one patch may add so many bytes. What others have saved is no reason to store a weight twice."""

MAX_GROWTH = 12288
"""By default, all patches together may add so many bytes, which leaves room for the contract within 16 KB."""

MAX_REQUIRED_GROWTH = 1 << 28
"""By default, a patch without which a model would not be static may add so many bytes."""

MAX_UNROLL = 1024


@dataclass
class Limits:
    exact: bool = False
    """Whether a patch must leave every bit of the results as it was."""
    max_growth: int | None = None
    """The bytes that the user allows the model to gain."""
    growth: int = 0
    """The bytes that it has gained, once the planned nodes are folded."""
    planned: set[Hashable] = field(default_factory=set)
    """The nodes on constants that patches have added. Folding them was judged and paid for with those patches."""
    target: str | None = None
    """The runtime that the model is meant for, whose own operators may be brought in."""
    assumed: list[Cond] = field(default_factory=list)
    """What patches have added to the contract."""
    static: bool = False
    """Whether every tensor is to be declared."""
    max_unroll: int = MAX_UNROLL
    """The most iterations of a loop that is unrolled, times those of the unrolled loops around it."""
    copies: dict[Hashable, int] = field(default_factory=dict)
    """For a node that came out of unrolled loops, how many like it they made."""

    @property
    def room(self) -> int:
        """The bytes that the next patch may add."""
        if self.max_growth is None:
            return max(min(MAX_PATCH_GROWTH, MAX_GROWTH - self.growth), 0)
        return max(self.max_growth - self.growth, 0)
