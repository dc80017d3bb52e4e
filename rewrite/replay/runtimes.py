"""What runs a model: ONNX Runtime if it is installed, and otherwise onnx's reference evaluator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from onnx import ModelProto

from infer import UsageError
from infer.graph import data_file, external_tensors, location_of

from ..ir.constants import Array
from ..reference import Override
from .sessions.errors import Crash, Exhausted, Failure, Unavailable, one_line
from .sessions.onnx_runtime import RuntimeSession, session_options
from .sessions.reference import ReferenceSession
from .sessions.stages import mapped_bytes
from .worker import Remote, WorkerLost

__all__ = [
    "NO_EXTRAS", "NO_LIMITS", "REFERENCE", "RUNTIME", "SEARCH_LIMITS", "Crash", "CustomOps", "Exhausted",
    "ExtraOperators", "Failure", "Feeds", "Loaded", "RunLimits", "Unavailable", "libraries", "load", "require_runtime",
    "runs_empty_tensors", "runtimes",
]  # fmt: skip

RUNTIME, REFERENCE = "ONNX Runtime", "onnx.reference"

Feeds: TypeAlias = Mapping[str, Array]
CustomOps: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
"""The path of a shared library of custom operators for ONNX Runtime, or several."""

FIRST_WITH_EMPTY_TENSORS = (1, 32)
"""Earlier releases of ONNX Runtime crash on some empty tensors, and give the wrong shape for others."""


class RunLimits(NamedTuple):
    """What one run may take, beyond the model's weights."""

    memory: int | None = None
    """In bytes."""
    seconds: float | None = None


NO_LIMITS = RunLimits()
SEARCH_LIMITS = RunLimits(2 * 2**30, 120)
"""For inputs that factoid makes up, on which a size that depends on data can be anything."""


@dataclass(frozen=True)
class ExtraOperators:
    """What the runtimes are given beyond their own operators."""

    libraries: tuple[Path, ...] = ()
    """Custom operators, for ONNX Runtime."""
    corrections: Mapping[str, Override] = field(default_factory=dict)
    """Replacements for the operators of the reference evaluator that depart from ONNX Runtime."""


NO_EXTRAS = ExtraOperators()


def runtimes() -> list[str]:
    """Those that are installed, the better one first."""
    return [RUNTIME, REFERENCE] if find_spec("onnxruntime") else [REFERENCE]


def require_runtime(purpose: str = "comparing the two models") -> None:
    if RUNTIME not in runtimes():
        raise UsageError(f"{purpose} needs ONNX Runtime: pip install onnxruntime")


def runs_empty_tensors() -> bool:
    import onnxruntime

    return tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= FIRST_WITH_EMPTY_TENSORS


def libraries(custom_ops: CustomOps) -> tuple[Path, ...]:
    """Loads them once here, so that a bad library is an error and does not pass for a model that cannot be run."""
    given = [custom_ops] if isinstance(custom_ops, str | PathLike) else custom_ops
    # The system would look for a bare file name in its own folders.
    paths = tuple(dict.fromkeys(Path(path).resolve() for path in given))
    for path in paths:
        if not path.is_file():
            raise UsageError(f"there is no custom-operator library at {path}")
        require_runtime("a custom-operator library")
        try:
            session_options([path])
        except Exception as error:  # the runtime's exceptions share no base of their own
            raise UsageError(f"ONNX Runtime cannot load {path} as custom operators: {one_line(error)}") from None
    return paths


class Loaded:
    """A function from inputs to some tensors of a model, which the worker computes. Raises Failure or Unavailable."""

    def __init__(
        self,
        model: ModelProto,
        names: Sequence[str],
        runtime: str,
        extras: ExtraOperators,
        folder: Path | None,
        limits: RunLimits,
    ) -> None:
        self._runtime, self._limits = runtime, limits
        self._folder = folder
        """It keeps its temporary files alive."""
        external = list(external_tensors(model))
        by_location = {location_of(tensor): tensor for tensor in external}
        files = {name: path for name, tensor in by_location.items() if (path := data_file(tensor, folder))}
        data, weights = model.SerializeToString(), mapped_bytes(external)
        make: Callable[[], object]
        if runtime == RUNTIME:
            make = partial(RuntimeSession, data, names, files, extras.libraries)
        else:
            make = partial(ReferenceSession, data, names, files, extras.corrections)
        self._remote = Remote(make, limits.memory and limits.memory + weights, limits.seconds)

    def check(self, optimized: bool = False) -> None:
        """Has the runtime load the model. Only ONNX Runtime can be asked for its `optimized` form."""
        self._call("load", *[True] * optimized)

    def __call__(self, feeds: Feeds, afresh: bool = False) -> list[Any]:
        """`afresh` starts the random numbers anew, which otherwise go on from run to run."""
        return list(self._call("run", self._allowed(feeds), afresh))

    def summaries(self, feeds: Feeds, names: Sequence[str], summary: Callable[[Any], Any]) -> list[Any]:
        """What a module's function `summary` makes of each of these tensors, which stay in the worker."""
        return list(self._call("summaries", self._allowed(feeds), names, summary))

    def try_as_declared(self, feeds: Feeds) -> None:
        """A run in ONNX Runtime that relies on the declared shapes, as its default settings do."""
        self._call("try_as_declared", self._allowed(feeds))

    def _allowed(self, feeds: Feeds) -> Feeds:
        is_empty = any(getattr(value, "size", None) == 0 for value in feeds.values())
        if is_empty and self._runtime == RUNTIME and not runs_empty_tensors():
            from onnxruntime import __version__

            raise Unavailable(f"ONNX Runtime {__version__} cannot be trusted with an empty input")
        return dict(feeds)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._remote.call(method, *arguments)
        except WorkerLost as loss:
            raise (Crash if loss.crashed else Exhausted)(f"{self._runtime} {loss}") from None
        except MemoryError:
            limit = f"its limit of {memory / 2**30:g} GiB" if (memory := self._limits.memory) else "there is"
            raise Exhausted(f"{self._runtime} needed more memory than {limit}") from None


def load(
    model: ModelProto,
    names: Sequence[str],
    runtime: str,
    extras: ExtraOperators,
    folder: Path | None = None,
    limits: RunLimits = NO_LIMITS,
) -> Loaded:
    """A function from inputs to the tensors `names`. Both it and this raise Failure or Unavailable."""
    loaded = Loaded(model, names, runtime, extras, folder, limits)
    loaded.check()
    return loaded
