"""Deciding whether a second model does what a first one does: by a proof, or by a run that tells them apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from infer import UsageError
from infer.constraints import Contradiction, OutOfTime, time_limit
from infer.dims import Cond, Dim
from infer.graph import ModelLike, model_and_folder
from infer.solving import FactLike, Solution, collect

from ..replay import (
    MAX_TRIALS,
    CustomOps,
    Progress,
    WeightFile,
)
from .decision import Decision
from .kernel import VACUOUS
from .pair import ModelPair
from .verdict import Outcome


def verify(
    before: ModelLike,
    after: ModelLike,
    *,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    folders: tuple[Path | None, Path | None] | str | PathLike[str] = (None, None),
    trials: int = MAX_TRIALS,
    custom_ops: CustomOps = (),
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Whether `after` runs on all inputs that `before` runs on, and gives the same outputs.

    `inputs`, `facts`, `sizes` and `assume` restrict the runs of `before`, as for `infer.analyze`. So do the contracts
    that the models store, and a statement that breaks one raises ConflictError. `folders` hold the external data, one
    for each model or one for both; by default it lies beside a model that is given by its path. The search for a
    counterexample tries at most `trials` inputs. `custom_ops` is the path of a library of custom operators for ONNX
    Runtime, or several. Among the assumptions may be `"ordinary masks"`. After `timeout` seconds the verdict is
    `unknown`. `progress` is called with the stage of the work, the steps of it that are done, and how many it may have.
    """
    if isinstance(folders, str | PathLike):
        folders = Path(folders), Path(folders)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"the timeout must be a positive number of seconds, not {timeout}")
    decision = Decision(trials, custom_ops, progress)
    try:
        with time_limit(timeout):
            (first, first_folder), (second, second_folder) = _light_models((before, after), folders)
            decision.note("inferring")
            try:
                pair = ModelPair(first, second, collect(inputs, facts, sizes, assume), (first_folder, second_folder))
            except Contradiction as clash:
                return Outcome("unknown", reason=f"{VACUOUS}: {clash.source} cannot hold")
            return decision.with_remedy(pair, decision.outcome(pair))
    except OutOfTime:
        reason = f"the time limit of {timeout:g} s was reached while {decision.stage}"
        return decision.with_context(Outcome("unknown", reason=reason))


def verify_rewrite(
    solution: Solution, after: ModelProto, custom_ops: CustomOps = (), renamed: Mapping[str, str] | None = None
) -> Outcome:
    """As `verify`, for the model that was solved and under the statements that it was solved with.

    `renamed` has the names that the outputs of the random nodes of `after` had before.
    """
    decision = Decision(MAX_TRIALS, custom_ops)
    (first, first_folder), (second, second_folder) = _light_models((solution.model, after), [solution.folder] * 2)
    folders = first_folder, second_folder
    pair = ModelPair(first, second, solution.statements, folders, solution.trust, renamed=renamed)
    return decision.outcome(pair)


def _light_models(
    models: Sequence[ModelLike], folders: Sequence[Path | None]
) -> Iterator[tuple[ModelProto, Path | None]]:
    """Each with its large weights in one temporary file. No two that are read here are in memory together."""
    file = WeightFile.of(folders[0])
    return (file.lightened(*model_and_folder(model, folder)) for model, folder in zip(models, folders))
