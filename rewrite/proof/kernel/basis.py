"""What a proof rests on, and what stands in the way of one."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from infer.constraints import Constraint
from infer.dims import Cond

from ..algebra.casts import tolerance
from ..semantics import SymbolicTensor, TensorFacts

VACUOUS = "no sizes could be found at which the first model runs"
AMPLIFIES = "may turn a difference in the last bits of its input into a whole step"


class Grade(IntEnum):
    """How equal two tensors are. A proof is as weak as its weakest step."""

    EXACT = 0
    REALS = 1
    ROUNDED = 2

    def __str__(self) -> str:
        return ("exact", "over the reals", "over the reals, with folded constants rounded")[self]


class Obstacle(NamedTuple):
    reason: str
    region: tuple[str, ...] = ()
    """The tensors of the new side that it concerns."""
    open_case: Cond | None = None
    """A condition on sizes that a rank depends on. With it, or with its negation, the obstacle may go."""
    open_test: str | None = None
    """The name of the condition of an If. The obstacle may go in each of its two cases."""
    has_loops: bool = False
    """The obstacle may go if loops are unrolled."""


@dataclass
class Borrowed:
    """What was taken, unchecked, from the shape rule of one operator."""

    facts: dict[str, TensorFacts] = field(default_factory=dict)
    """By the name of the tensor."""
    requirements: dict[Cond, None] = field(default_factory=dict)


@dataclass
class Basis:
    """Shared by all the scopes of one proof."""

    no_masked_rows: bool = False
    """It is given that each row of a softmax has an element that no mask hides."""
    grade: Grade = Grade.EXACT
    rounding: float = 0.0
    """The relative error that folded constants were allowed."""
    rounded: set[SymbolicTensor] = field(default_factory=set)
    """The tensors that the two sides compute only to within rounding."""
    assumptions: list[Constraint] = field(default_factory=list)
    """Those that the semantics took, beyond the premises."""
    borrowed: dict[str, Borrowed] = field(default_factory=dict)
    """By operator."""
    has_absent_weights: bool = False
    pairs_random: bool = False
    reads_masks: bool = False
    """A mask was taken to hide its element from a softmax altogether."""
    reads_flags: bool = False
    """An input that is scaled into a mask was taken to hold only 0 and 1."""

    def weaken(self, grade: Grade, dtype: int) -> None:
        self.grade = max(self.grade, grade)
        if grade is Grade.ROUNDED:
            self.rounding = max(self.rounding, tolerance(dtype))

    def rely_on(self, other: Basis) -> None:
        """Adds what another proof took for granted. Of a shape rule that is listed already, only requirements."""
        self.assumptions += other.assumptions
        self.reads_masks |= other.reads_masks
        self.reads_flags |= other.reads_flags
        for operator, borrowed in other.borrowed.items():
            self.borrowed.setdefault(operator, borrowed).requirements |= borrowed.requirements
