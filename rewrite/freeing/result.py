"""What `free` gives back, or raises."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

from onnx import ModelProto

from infer import Analysis, FactoidError
from infer.graph import save
from infer.solving import Requirement, Solution

from ..wording import counted, listed


class Mend(NamedTuple):
    """A place where a size was baked in, and what stands there now."""

    node: str
    op_type: str
    constant: str
    """The tensor or the attribute that held the size."""
    before: str
    after: str


class Blocker(NamedTuple):
    """A node that cannot take another size."""

    node: str
    op_type: str
    reason: str

    def __str__(self) -> str:
        return f"{self.op_type} node '{self.node}' {self.reason}" if self.node else self.reason


class FrozenError(FactoidError):
    """The model cannot take other sizes. `blockers` has every node that is in the way."""

    def __init__(self, sizes: dict[str, int], blockers: list[Blocker]) -> None:
        super().__init__(sizes, blockers)
        self.sizes, self.blockers = sizes, blockers

    def __str__(self) -> str:
        return "\n  ".join([f"{listed(list(self.sizes))} cannot be freed:", *map(str, self.blockers)])


class Blocked(FactoidError):
    """Raised by a mend that finds none for its node. The message follows the node's name."""


@dataclass(frozen=True, repr=False)
class FreedModel:
    """A model that takes other sizes, and what is known of it."""

    model: ModelProto
    sizes: dict[str, int]
    """The value that each freed size had."""
    mends: list[Mend]
    requirements: list[Requirement]
    unproved: list[str]
    """The nodes whose mends were not proved to change nothing at the old sizes."""
    independent: list[str]
    """The freed sizes along which each sample is proved to give what it gives alone."""
    tested_at: dict[str, int]
    """Other sizes, at which the model was run. It is empty if it was not."""
    warnings: list[str]
    analysis: Analysis = field(compare=False)
    """The facts of `model`."""
    _original: Solution = field(compare=False)

    def __repr__(self) -> str:
        return f"<FreedModel: {listed(list(self.sizes))} freed by {counted(len(self.mends), 'mend')}>"

    def save(self, path: str | PathLike[str]) -> list[str]:
        """Writes the model whole or not at all, with its external data if need be. Returns warnings."""
        return save(self.model, path, self._original.folder, original=self._original.model)

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        analysis = self.analysis
        return {
            "verdict": "freed",
            "sizes": self.sizes,
            "inputs": {name: str(analysis.fact(name)) for name in analysis.inputs},
            "outputs": {name: str(analysis.fact(name)) for name in analysis.outputs},
            "mends": [mend._asdict() for mend in self.mends],
            "requires": [{"condition": str(r), "node": r.node, "op_type": r.op_type} for r in self.requirements],
            "unproved": self.unproved,
            "independent": self.independent,
            "tested_at": self.tested_at,
            "warnings": self.warnings,
        }
