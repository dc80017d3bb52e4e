"""The outcome of a proof."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from ..replay import Counterexample


class Grade(IntEnum):
    """How equal two tensors are. A proof is as weak as its weakest step."""

    EXACT = 0
    REALS = 1
    ROUNDED = 2

    def __str__(self) -> str:
        return ("exact", "over the reals", "over the reals, with folded constants rounded")[self]


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["proved", "refuted", "unknown"]
    grade: Grade | None = None
    """Of a proof."""
    rounding: float = 0.0
    """The relative error that folded constants were allowed."""
    reason: str = ""
    """Why it is unknown."""
    region: tuple[str, ...] = ()
    """The tensors of the second model that the undecided part makes, the last of them being the one in question."""
    assumes: tuple[str, ...] = ()
    contract: tuple[str, ...] = ()
    """The conditions that the user or the second model's metadata stated."""
    counterexample: Counterexample | None = None
    trials: int = 0
    """How many inputs both models were run on."""
