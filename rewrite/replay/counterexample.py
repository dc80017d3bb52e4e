"""Evidence that two models differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from infer.graph import check_outputs, replacing


class Maker(NamedTuple):
    """A tensor of one model, and the node that makes it."""

    tensor: str
    node: str
    op_type: str


@dataclass(frozen=True)
class Difference:
    """Where two runs part. `index` is None if the types or shapes differ, which `before` and `after` then describe."""

    tensor: str
    index: tuple[int, ...] | None
    before: Any
    after: Any
    makers: tuple[Maker | None, Maker | None] = field(default=(None, None), compare=False)
    """In the first model, where the tensor may have another name, and in the second."""

    def __str__(self) -> str:
        place = "" if self.index is None else str(list(self.index))
        return f"{self.tensor}{place} is {self.before} before and {self.after} after"


@dataclass(frozen=True, repr=False)
class Counterexample:
    """Inputs on which both models were run. The second gave another `output`, or the `failure`."""

    sizes: dict[str, int]
    inputs: dict[str, NDArray[Any]]
    runtime: str
    output: Difference | None = None
    first: Difference | None = None
    """The earliest tensor on the way to `output` that differs from its counterpart."""
    failure: str | None = None
    folders: Sequence[Path | None] = field(default=(), compare=False)
    """Those of the two models, whose files `save` must not overwrite."""
    loads: bool = True
    """If not, `failure` is the reason for which the runtime refuses the second model."""
    odd_mask: str = ""
    """Why its masks are not ordinary, if they are not."""

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the inputs as a `.npz` file, from which `numpy.load` reads them back by name."""
        check_outputs(self.folders, path)
        # `numpy.savez` would take inputs called `file` or `allow_pickle` for its own arguments.
        with replacing(Path(path)) as stream, ZipFile(stream, "w") as archive:
            for name, array in self.inputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    def describe(self, fails: str = "the second model fails") -> str:
        """One line. `fails` are the words for a failure."""
        sizes = ", ".join(f"{name}={size}" for name, size in self.sizes.items())
        problem = self.output or f"{fails} ({self.failure})"
        return f"{problem}, at {sizes}" if sizes else str(problem)

    def __str__(self) -> str:
        return self.describe()

    def __repr__(self) -> str:
        return f"<Counterexample {self}>"
