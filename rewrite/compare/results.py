"""What a comparison finds. The names of the fields are the keys of its JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..ir.constants import Array
from ..replay import Counterexample
from ..replay.runtimes import RUNTIME

_MOST_BLAMED = 5
_LEAST_SHARE = 0.01
"""Growth below this share of the greatest is not worth a mention."""


@dataclass(frozen=True)
class ComparedRun:
    source: str
    """The file that its inputs came from, or how they were generated."""
    shapes: dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class WorstElement:
    """The element that is furthest past the tolerance. In a sequence, `index` begins with the place of the item."""

    run: int
    index: tuple[int, ...]
    first: Any
    second: Any


@dataclass(frozen=True)
class OutputError:
    """How far apart one output is. A figure that does not apply, or for which there is no finite element, is None."""

    name: str
    second_name: str
    elements: int = 0
    """How many were compared, in all runs together. One that is NaN in both models is not."""
    beyond: int = 0
    """How many of those are past the tolerance."""
    absolute: float | None = None
    """The largest difference between two finite elements."""
    relative: float | None = None
    """The norm of the difference over the norm of the first model's output, in the run where it is largest."""
    cosine: float | None = None
    """In the run where it is least."""
    top1: float | None = None
    """The share of all rows in which both models have their largest element in the same place."""
    not_finite: int = 0
    """How many elements are NaN or infinite in one model, and not the same in the other."""
    both_nan: int = 0
    mismatch: str | None = None
    """How the shapes or kinds differed, in the first run in which they did."""
    worst: WorstElement | None = None

    @property
    def within(self) -> bool:
        return not self.beyond and not self.mismatch


@dataclass(frozen=True)
class GraphPlace:
    """A tensor and the node that makes it. An input has no node."""

    tensor: str
    node: str | None = None
    op_type: str | None = None

    def __str__(self) -> str:
        return f"{self.op_type} '{self.node}'" if self.op_type else f"input '{self.tensor}'"


@dataclass(frozen=True)
class TensorError:
    """A tensor of the second model, and the one of the first that it stands for."""

    first: GraphPlace
    second: GraphPlace
    paired_by: Literal["name", "conversion", "values"]
    relative: float
    """The norm of the difference over the larger of the two norms, so that it is at most 2."""
    incoming: float
    """The largest such error among the nearest paired tensors that it is computed from."""
    converted: bool
    """Whether it is made by quantized operators or in another type. If not, the node may only amplify the error."""

    @property
    def growth(self) -> float:
        return self.relative - self.incoming


@dataclass(frozen=True)
class Onset:
    """The first tensor of a model to hold NaN or infinity, to pass float16's range, or to have another shape."""

    kind: Literal["nan", "infinity", "float16_range", "shape"]
    model: Literal["first", "second"]
    at: GraphPlace
    detail: str = ""

    def __str__(self) -> str:
        words = {"nan": "NaN", "infinity": "infinity", "float16_range": "past float16's range", "shape": "other shape"}
        return words[self.kind]


@dataclass(frozen=True, repr=False)
class ModelComparison:
    """How far the second model's results are from the first's. It is true only if they are `within` the tolerance."""

    verdict: Literal["within", "beyond", "failed", "unknown"]
    reason: str
    atol: float
    rtol: float
    runs: Sequence[ComparedRun] = ()
    outputs: Sequence[OutputError] = ()
    worst_run: int | None = None
    """The run in which the second model failed or was furthest off. It is the one that is traced."""
    tensors: Sequence[TensorError] = ()
    """In an order in which the second model can compute them."""
    onsets: Sequence[Onset] = ()
    given: Sequence[str] = ()
    notes: Sequence[str] = ()
    inputs: dict[str, Array] = field(default_factory=dict, compare=False, metadata={"json": False})
    """Those of the worst run."""
    folders: Sequence[Path | None] = field(default=(), compare=False, metadata={"json": False})
    """Those of the two models, whose files nothing that is written may overwrite."""

    @property
    def growth(self) -> list[TensorError]:
        """The few tensors at which the error grows most, and the few converted ones. A node is listed once."""
        by_node: dict[str, TensorError] = {}
        for tensor in sorted(self.tensors, key=lambda tensor: -tensor.growth):
            by_node.setdefault(str(tensor.first), tensor)
        ranked = list(by_node.values())
        ranked = [tensor for tensor in ranked if tensor.growth > max(_LEAST_SHARE * ranked[0].growth, 0)]
        converted = [tensor for tensor in ranked if tensor.converted]
        return list(dict.fromkeys([*ranked[:_MOST_BLAMED], *converted[:_MOST_BLAMED]]))

    def save_inputs(self, path: str | PathLike[str]) -> None:
        """Writes the inputs of the worst run as a `.npz` file."""
        arrays = {name: array.astype(str) if array.dtype == object else array for name, array in self.inputs.items()}
        Counterexample({}, arrays, RUNTIME, folders=self.folders).save(path)

    def as_json(self) -> dict[str, Any]:
        data: dict[str, Any] = _plain(self)
        return data | {"growth": _plain(self.growth)}

    def __bool__(self) -> bool:
        return self.verdict == "within"

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def __repr__(self) -> str:
        return f"<ModelComparison {self}>"


def _plain(value: Any) -> Any:
    """A number that JSON lacks becomes a text."""
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.metadata.get("json", True)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    is_lacking = isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_lacking else value
