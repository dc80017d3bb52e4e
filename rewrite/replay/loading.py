"""Whether the second model loads and runs as it would be shipped, with all that it declares."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto
from onnx.checker import ValidationError

from infer.graph import external_tensors, graphs_in, point_to

from .preparing import fill_absent_weights
from .runtimes import RUNTIME, SEARCH_LIMITS, Exhausted, ExtraOperators, Failure, Feeds, Loaded, Unavailable, runtimes
from .sessions.errors import one_line
from .sessions.weights import WeightFile
from .worker import Remote, WorkerLost

_BUILT_IN_DOMAINS = ("ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc", "")
_NOT_CHECKED = "it was not checked that the second model loads"


class LoadCheck(NamedTuple):
    refusal: str = ""
    """The loader's reason, if it takes the first model and not the second."""
    unchecked: str = ""
    """A sentence on why nothing can be said."""


def check_loading(models: Sequence[ModelProto], folders: Sequence[Path | None], extras: ExtraOperators) -> LoadCheck:
    """Of a first and a second model. Weights whose file is absent are made up, so that the rest is still checked."""
    if RUNTIME not in runtimes():
        return LoadCheck(unchecked=f"{_NOT_CHECKED}: ONNX Runtime is not installed")
    try:
        if not (refusal := _refusal(models[1], folders[1], extras)):
            return LoadCheck()
        if of_first := _refusal(models[0], folders[0], extras):
            return LoadCheck(unchecked=f"{_NOT_CHECKED}, as ONNX Runtime does not load the first either: {of_first}")
    except Exhausted as error:
        return LoadCheck(unchecked=f"{_NOT_CHECKED}: {error}")
    if lacking := _custom_operator_in(refusal, models[1]):
        return LoadCheck(unchecked=f"{_NOT_CHECKED}: it needs a library with the custom operator {lacking}")
    return LoadCheck(refusal)


def _as_shipped(model: ModelProto, folder: Path | None, extras: ExtraOperators) -> Loaded:
    file, model = WeightFile.of(folder), deepcopy(model)
    fill_absent_weights(model, folder, file)
    return Loaded(model, [], RUNTIME, extras, file.added_to(folder), SEARCH_LIMITS)


def _refusal(model: ModelProto, folder: Path | None, extras: ExtraOperators) -> str:
    """Empty if it loads, be it only with the runtime's optimizations, which may remove a node without a kernel."""
    loaded, reasons = _as_shipped(model, folder, extras), []
    for optimized in (False, True):
        try:
            loaded.check(optimized)
        except Exhausted:
            raise
        except (Failure, Unavailable) as error:
            reasons.append(str(error))
        else:
            return ""
    return reasons[0]


def _custom_operator_in(refusal: str, model: ModelProto) -> str | None:
    nodes = (node for body in graphs_in(model) for node in body.node if node.domain not in _BUILT_IN_DOMAINS)
    lacking = (node for node in nodes if f"{node.domain}:{node.op_type}(-1) is not a registered" in refusal)
    return next((f"{node.domain}::{node.op_type}" for node in lacking), None)


def failure_by_declarations(
    models: Sequence[ModelProto], folders: Sequence[Path | None], extras: ExtraOperators, feeds: Feeds
) -> str:
    """The error of the second model, if a false `value_info` makes only it fail. Both must run on `feeds` without."""

    def run(at: int) -> None:
        own = {value.name for value in models[at].graph.input} & feeds.keys()
        _as_shipped(models[at], folders[at], extras).try_as_declared({name: feeds[name] for name in own})

    if any(graph.value_info for graph in graphs_in(models[1].graph)):
        with suppress(Failure, Unavailable):
            try:
                run(1)
            except Failure as failure:
                run(0)
                return str(failure)
    return ""


def checker_notes(before: ModelProto, after: ModelProto) -> list[str]:
    """What onnx's checker finds wrong with the second model, if it accepts the first."""
    checker = Remote(partial(import_module, "onnx.checker"), *SEARCH_LIMITS)
    with suppress(WorkerLost, MemoryError, ValueError):
        if (complaint := _complaint(checker, after)) and not _complaint(checker, before):
            return [f"onnx's checker refuses the second model: {complaint}"]
    return []


def _complaint(checker: Remote, model: ModelProto) -> str:
    model = deepcopy(model)
    for tensor in external_tensors(model):
        # The checker looks for no file whose name starts so.
        point_to(tensor, Path("#"), 0, 0)
    try:
        checker.call("check_model", model.SerializeToString())
    except ValidationError as error:
        return one_line(error)
    return ""
