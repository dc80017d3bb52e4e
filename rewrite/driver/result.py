"""What a rewrite gives back."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from onnx import ModelProto

from infer import FactoidError
from infer.graph import save
from infer.solving import Solution

from ..contract import Contract
from ..patch.patch import Record
from ..static.obstacles import OpenPart
from ..wording import counted

if TYPE_CHECKING:
    from ..proof.verdict import Outcome
    from ..replay import RunCheck


@dataclass(frozen=True)
class Result:
    """The rewritten model, and what was done to it."""

    model: ModelProto
    before: Counter[str]
    """How often each operator stood in the model, subgraphs and functions included and Constant aside."""
    after: Counter[str]
    records: list[Record]
    """The patches that were applied or rejected, in order."""
    contract: Contract
    explanations: list[tuple[str, str]]
    """For the rule to `explain`: each node that it left, and why."""
    warnings: list[str]
    solution: Solution
    """The facts of the original model."""
    outcome: Outcome | None = None
    """The verdict on the whole model, if it was verified."""
    check: RunCheck | None = None
    """What came of running both models, if that was asked for."""
    open_parts: list[OpenPart] | None = None
    """What keeps the model from being static, if it was to be."""

    def __repr__(self) -> str:
        parts = [f"{self.before.total():,} -> {counted(self.after.total(), 'node')}"]
        parts.append(f"{counted(len(self.applied), 'patch')} applied")
        if self.rejected:
            parts.append(f"{len(self.rejected):,} rejected")
        if self.outcome is not None:
            parts.append(self.outcome.verdict)
        if self.check is not None:
            parts.append(f"check: {self.check.verdict}")
        return f"<Result: {', '.join(parts)}>"

    @property
    def applied(self) -> list[Record]:
        return [record for record in self.records if record.applied]

    @property
    def rejected(self) -> list[Record]:
        return [record for record in self.records if not record.applied]

    @property
    def fired(self) -> Counter[str]:
        return Counter(record.rule for record in self.applied)

    def save(self, path: str | PathLike[str]) -> list[str]:
        """Writes the model whole or not at all, with its external data if need be. Returns warnings."""
        return save(self.model, path, self.solution.folder, original=self.solution.model)


class _ResultError(FactoidError):
    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class RefutedError(_ResultError):
    """The rewritten model is not equivalent to the original. `result` holds it, for finding out why."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.outcome = result.outcome
        """The refutation; None if the model was checked and not verified."""


class NotStaticError(_ResultError):
    """The model could not be made static. `result` has it as far as it got, and its `open_parts` say why."""
