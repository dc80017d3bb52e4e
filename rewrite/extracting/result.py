"""What `extract` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from onnx import ModelProto

from infer.dims import Dim
from infer.facts import Fact
from infer.graph import check_outputs, save
from infer.solving import Contract, Solution

from ..wording import counted, listed


@dataclass(frozen=True, repr=False)
class Extraction:
    """A part of a model, and how it fits into the whole."""

    model: ModelProto
    inputs: dict[str, Fact]
    outputs: dict[str, Fact]
    side_inputs: list[str]
    """The inputs that it needs besides those that were asked for."""
    recomputed: list[str]
    """The tensors from before the cut that it computes again."""
    sizes: dict[str, Dim]
    """What each new name of a size stands for in the whole model."""
    contract: Contract
    warnings: list[str]
    _whole: Solution = field(compare=False)

    def __repr__(self) -> str:
        nodes = counted(len(self.model.graph.node), "node")
        return f"<Extraction: {nodes} from {listed(list(self.inputs)) or 'no input'} to {listed(list(self.outputs))}>"

    def save(self, path: str | PathLike[str]) -> list[str]:
        """Writes the part whole or not at all, with the external data that it reads. Returns warnings."""
        check_outputs([self._whole.folder], path)
        return save(self.model, path, self._whole.folder, original=self._whole.model)

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "nodes": len(self.model.graph.node),
            "inputs": list(self.inputs),
            "outputs": list(self.outputs),
            "side_inputs": self.side_inputs,
            "recomputed": self.recomputed,
            "sizes": {name: size if isinstance(size, int) else str(size) for name, size in self.sizes.items()},
            "contract": self.contract.as_json(),
            "warnings": self.warnings,
        }
