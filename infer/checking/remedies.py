"""The commands that findings offer."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath

from ..dims import symbols_of, text
from ..solving import Solution
from ..values import batch_axes
from .sizes import declared_dims


class Remedies:
    """Each command repeats the inputs that the user has declared anew."""

    def __init__(self, solution: Solution, path: str) -> None:
        self._solution = solution
        self._path = f"./{path}" if path.startswith("-") else path
        self._inputs = {s.subject: s.content for s in solution.statements if s.kind == "input" and s.by_user}

    def free(self, sizes: Collection[str]) -> str:
        """`free` finds the batch by itself. Any other size is named by declaring the inputs that have it."""
        inputs, batch = dict(self._inputs), batch_axes(self._solution)
        for name, dims in declared_dims(self._solution).items():
            if any(symbols_of(dim) & set(sizes) and batch.get(name) != axis for axis, dim in enumerate(dims)):
                inputs[name] = f"[{','.join(text(self._solution.names.dim(dim)) for dim in dims)}]"
        return self._command("free", inputs, "-o", self._output("free"))

    def declare(self, sizes: Mapping[str, int] | None = None) -> str:
        """Writes what is inferred, at these sizes, in the place of the declarations."""
        return self._command("infer", self._inputs, *_option("--set", sizes), "-o", self._output("declared"))

    def nearest(self, sizes: Mapping[str, int]) -> str:
        return self._command("solve", self._inputs, *_option("--nearest", sizes))

    def make_static(self, sizes: Mapping[str, int]) -> str:
        words = "--static", *_option("--set", sizes), "-o", self._output("static")
        return self._command("rewrite", self._inputs, *words)

    def cut_before(self, tensors: Iterable[str]) -> str:
        return self._command("extract", self._inputs, *[f"--to={name}" for name in tensors], "-o", self._output("part"))

    def _output(self, kind: str) -> str:
        """In the working folder, since the model's own may be a cache."""
        return f"{PurePath(self._path).stem}.{kind}.onnx"

    def _command(self, name: str, inputs: Mapping[str, str], *words: str) -> str:
        stated = [word for tensor, fact in inputs.items() for word in ("--input", f"{tensor}={fact}")]
        return shlex.join(["factoid", name, self._path, *stated, *words])


def _option(flag: str, sizes: Mapping[str, int] | None) -> list[str]:
    return [flag, ",".join(f"{name}={size}" for name, size in sizes.items())] if sizes else []
