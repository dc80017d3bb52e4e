"""What a rewrite gives back."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from os import PathLike

from onnx import ModelProto

from infer.graph import files
from infer.solving import Solution

from ..contract import Contract
from ..patch.patch import Record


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
    solution: Solution = field(repr=False)
    """The facts of the original model."""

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
        return files.save(self.model, path, self.solution.folder)
