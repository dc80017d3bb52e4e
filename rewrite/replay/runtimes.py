"""What runs a model: ONNX Runtime if it is installed, and otherwise onnx's reference evaluator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from onnx import ModelProto, ValueInfoProto

from infer import UsageError

from ..ir.constants import Array
from ..reference import EvaluationError, Evaluator, Override
from .trips import GUARD

RUNTIME, REFERENCE = "ONNX Runtime", "onnx.reference"

Feeds: TypeAlias = Mapping[str, Array]
Loaded: TypeAlias = Callable[[Feeds], list[Any]]
CustomOps: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
"""The path of a shared library of custom operators for ONNX Runtime, or several."""

FIRST_WITH_EMPTY_TENSORS = (1, 32)
"""Earlier releases of ONNX Runtime crash on some empty tensors, and give the wrong shape for others."""

_FATAL_ONLY = 4
_LONGEST_MESSAGE = 400


class Unavailable(Exception):
    """The runtime cannot tell what the model does."""


class Failure(Exception):
    """The model fails on these inputs."""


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
            _session_options([path])
        except Exception as error:  # the runtime's exceptions share no base of their own
            raise UsageError(f"ONNX Runtime cannot load {path} as custom operators: {_one_line(error)}") from None
    return paths


def load(model: ModelProto, names: list[str], runtime: str, extras: ExtraOperators) -> Loaded:
    """A function from inputs to the tensors `names`. Both it and this raise Failure or Unavailable."""
    if runtime == RUNTIME:
        return _load_in_runtime(model, names, extras.libraries)
    return _load_in_reference(model, names, extras.corrections)


def _session_options(paths: Iterable[Path]) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = False
    # An arena would keep the memory of every tensor of a trace for as long as the model is loaded.
    options.enable_cpu_mem_arena = False
    for path in paths:
        options.register_custom_ops_library(str(path))
    return options


def _load_in_runtime(model: ModelProto, names: list[str], paths: Iterable[Path]) -> Loaded:
    import onnxruntime

    # The runtime only hands out graph outputs. They are added in place, as a copy would double the weights.
    declared = [value.name for value in model.graph.output]
    model.graph.output.extend(ValueInfoProto(name=name) for name in names if name not in declared)
    try:
        options = _session_options(paths)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:
        if "InferenceError" in str(error):
            raise Failure(_one_line(error)) from None
        raise Unavailable(_one_line(error)) from None
    finally:
        del model.graph.output[len(declared) :]

    def run(feeds: Feeds) -> list[Any]:
        if not runs_empty_tensors() and any(array.size == 0 for array in feeds.values()):
            raise Unavailable(f"ONNX Runtime {onnxruntime.__version__} cannot be trusted with an empty input")
        try:
            return list(session.run(names, feeds)) if names else []
        except Exception as error:
            if GUARD in str(error):
                raise Unavailable("a loop was cut off, as it made too many trips") from None
            if _is_fault_of_model(str(error)):
                raise Failure(_one_line(error)) from None
            raise Unavailable(_one_line(error)) from None

    return run


def _is_fault_of_model(message: str) -> bool:
    """As opposed to a missing kernel, a lack of memory, or a type that the Python binding cannot convert."""
    is_limit = "NOT_IMPLEMENTED" in message or "Failed to allocate" in message
    return message.startswith("[ONNXRuntimeError]") and not is_limit


def _load_in_reference(model: ModelProto, names: list[str], corrections: Mapping[str, Override]) -> Loaded:
    try:
        evaluator = Evaluator(model, corrections)
    except EvaluationError as error:
        raise Unavailable(_one_line(error)) from None

    def run(feeds: Feeds) -> list[Any]:
        try:
            return evaluator.run(names, feeds)
        except EvaluationError as error:
            if error.unsupported:
                raise Unavailable(_one_line(error)) from None
            raise Failure(_one_line(error)) from None

    return run


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:_LONGEST_MESSAGE]
