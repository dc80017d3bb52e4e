"""The outcome of a proof."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..replay import Counterexample
from .kernel import Basis, Grade, Obstacle


@dataclass(frozen=True, repr=False)
class Outcome:
    """It is true only if the verdict is `proved`."""

    verdict: Literal["proved", "refuted", "unknown"]
    grade: Grade | None = None
    """How equal the two sides were proved to be."""
    rounding: float = 0.0
    """The relative error that folded constants were allowed."""
    reason: str = ""
    """Why it is unknown."""
    region: tuple[str, ...] = ()
    """The tensors of the second model that the undecided part makes, the last of them being the one in question."""
    assumes: tuple[str, ...] = ()
    contract: tuple[str, ...] = ()
    """All that was given: the user's statements, and those of the models' contracts."""
    counterexample: Counterexample | None = None
    trials: int = 0
    """How many inputs both models were run on."""
    from_contract: tuple[str, ...] = ()
    """The part of `contract` that only a model's metadata stated."""
    notes: tuple[str, ...] = ()
    """What was not checked, which limit was met, and what onnx's checker finds wrong."""
    remedy: str = ""
    """What to try, in words."""
    settled_by: tuple[str, ...] = ()
    """For a refutation in a corner, such as at a size of 0: the assumptions under which the pair was proved."""

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return f"{self.verdict}: {gist(self)}"

    def __repr__(self) -> str:
        assuming = f"; see its {len(self.assumes)} assumptions" if len(self.assumes) > 1 else ""
        return f"<Outcome {self}{f'; assumes {self.assumes[0]}' if len(self.assumes) == 1 else assuming}>"


def gist(outcome: Outcome, new_side_fails: str = "the second model fails") -> str:
    """How equal the two sides are, how they differ, or why that is not known."""
    found = outcome.counterexample
    if outcome.verdict == "proved":
        return str(outcome.grade)
    if outcome.verdict == "unknown" or found is None:
        return outcome.reason
    return found.describe(new_side_fails if found.loads else f"{new_side_fails} to load")


def outcome_of(obstacle: Obstacle | None, basis: Basis) -> Outcome:
    """The kernel's answer."""
    if obstacle is None:
        return Outcome("proved", basis.grade, basis.rounding)
    return Outcome("unknown", reason=obstacle.reason, region=obstacle.region)
