"""Evidence that two models differ."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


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
