"""The outcome of a proof."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from numpy.typing import NDArray


class Grade(IntEnum):
    """How equal two tensors are. A proof is as weak as its weakest step."""

    EXACT = 0
    REALS = 1
    ROUNDED = 2

    def __str__(self) -> str:
        return ("exact", "over the reals", "over the reals, with folded constants rounded")[self]


@dataclass(frozen=True)
class Difference:
    """Where two runs part. `index` is None if the types or shapes differ, which `before` and `after` then describe."""

    tensor: str
    index: tuple[int, ...] | None
    before: Any
    after: Any

    def __str__(self) -> str:
        place = "" if self.index is None else str(list(self.index))
        return f"{self.tensor}{place} is {self.before} before and {self.after} after"


@dataclass(frozen=True)
class Counterexample:
    """Inputs on which both models were run. The second gave another `output`, or the `failure`."""

    sizes: dict[str, int]
    inputs: dict[str, NDArray[Any]] = field(repr=False)
    runtime: str
    output: Difference | None = None
    first: Difference | None = None
    """The earliest tensor on the way to `output` that both models name and that differs."""
    failure: str | None = None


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
