"""Deciding whether a second model does what a first one does: by a proof, or by a run that tells them apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from infer.constraints import Contradiction
from infer.dims import Cond, Dim
from infer.graph import ModelLike, model_and_folder
from infer.solving import FactLike, Solution, collect

from ..replay import (
    MAX_TRIALS,
    Counterexample,
    CustomOps,
    ExtraOperators,
    LoadCheck,
    Refuter,
    WeightFile,
    check_loading,
    checker_notes,
    libraries,
    start_worker,
)
from .corrections import CORRECTIONS
from .kernel import VACUOUS
from .labels import RunLabels
from .pair import SECOND_CONTRACT, ModelPair
from .verdict import Outcome
from .whole import ModelProof, prove_models

MAX_EXACT_NODES = 60
"""Without the solver's assumptions, the formulas of a larger model grow too fast to be worth trying."""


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
) -> Outcome:
    """Whether `after` runs on all inputs that `before` runs on, and gives the same outputs.

    `inputs`, `facts`, `sizes` and `assume` restrict the runs of `before`, as for `infer.analyze`. So do the contracts
    that the models store, and a statement that breaks one raises ConflictError. `folders` hold the external data, one
    for each model or one for both; by default it lies beside a model that is given by its path. The search for a
    counterexample tries at most `trials` inputs. `custom_ops` is the path of a library of custom operators for ONNX
    Runtime, or several.
    """
    if isinstance(folders, str | PathLike):
        folders = Path(folders), Path(folders)
    start_worker()
    (first, first_folder), (second, second_folder) = _light_models((before, after), folders)
    custom_ops = libraries(custom_ops)
    try:
        pair = ModelPair(first, second, collect(inputs, facts, sizes, assume), (first_folder, second_folder))
    except Contradiction as clash:
        return Outcome("unknown", reason=f"{VACUOUS}: {clash.source} cannot hold")
    return _decide(pair, trials, custom_ops)


def verify_rewrite(
    solution: Solution, after: ModelProto, custom_ops: CustomOps = (), renamed: Mapping[str, str] | None = None
) -> Outcome:
    """As `verify`, for the model that was solved and under the statements that it was solved with.

    `renamed` has the names that the outputs of the random nodes of `after` had before.
    """
    start_worker()
    (first, first_folder), (second, second_folder) = _light_models((solution.model, after), [solution.folder] * 2)
    folders = first_folder, second_folder
    pair = ModelPair(first, second, solution.statements, folders, solution.trust, is_rewrite=True, renamed=renamed)
    return _decide(pair, MAX_TRIALS, custom_ops)


def _light_models(
    models: Sequence[ModelLike], folders: Sequence[Path | None]
) -> Iterator[tuple[ModelProto, Path | None]]:
    """Each with its large weights in one temporary file. No two that are read here are in memory together."""
    file = WeightFile.of(folders[0])
    return (file.lightened(*model_and_folder(model, folder)) for model, folder in zip(models, folders))


def _decide(pair: ModelPair, trials: int, custom_ops: CustomOps) -> Outcome:
    extras = ExtraOperators(libraries(custom_ops), CORRECTIONS)
    loading = check_loading(pair.shipped, pair.folders, extras)
    refuter = Refuter(
        pair.solution, pair.after, pair.folders[1], (), trials, extras, pair.renamed, refusal=loading.refusal
    )
    outcome = _not_loaded(pair, refuter, loading) if loading.refusal else _proved_or_refuted(pair, refuter)
    if outcome:
        outcome = replace(outcome, notes=(*filter(None, [loading.unchecked]), *checker_notes(*pair.shipped)))
    return replace(outcome, contract=pair.texts, from_contract=pair.from_contract, trials=refuter.trials)


def _not_loaded(pair: ModelPair, refuter: Refuter, loading: LoadCheck) -> Outcome:
    """With inputs on which the first model runs, if any are found."""
    if found := refuter.quick_search() or refuter.full_search([], [], proved=False):
        return _refuted(pair, found, refuter)
    return Outcome("refuted", reason=f"the second model does not load: {loading.refusal}")


def _proved_or_refuted(pair: ModelPair, refuter: Refuter) -> Outcome:
    if found := refuter.quick_search():
        return _refuted(pair, found, refuter)
    outcome, assumptions, hints = _prove(pair, RunLabels(refuter))
    if refuter.obstacle and not outcome:
        return replace(outcome, reason=f"{outcome.reason}; the models were not run: {refuter.obstacle}")
    # Few inputs may meet what is stated of inner tensors, and a proof should be held against some run.
    is_settled = bool(outcome) and (not pair.restrictions.inner or refuter.has_run_on_data)
    if found := refuter.full_search(hints, assumptions, proved=is_settled):
        return _refuted(pair, found, refuter)
    # Only a run shows that an inner tensor can have the value that a contract gives it.
    if outcome and (doubted := pair.inner_values_from_contract()) and not refuter.has_run_on_data:
        return Outcome("unknown", reason=f"no input with elements was found that meets {doubted[0]}")
    if outcome and pair.contract_leaves_outputs_empty():
        return Outcome("unknown", reason=f"{SECOND_CONTRACT} leaves only runs whose outputs are empty")
    return outcome


def _refuted(pair: ModelPair, found: Counterexample, refuter: Refuter) -> Outcome:
    return Outcome("refuted", assumes=refuter.notes, counterexample=replace(found, folders=pair.folders))


def _prove(pair: ModelPair, labels: RunLabels) -> ModelProof:
    """A small pair is tried without assumptions too."""
    proof = prove_models(pair, pair.solution, labels)
    if proof.assumptions and len(pair.before.graph.node) + len(pair.after.graph.node) <= MAX_EXACT_NODES:
        with suppress(Contradiction):
            exact = prove_models(pair, pair.solved(exact=True), labels)
            return (exact if exact.outcome else proof)._replace(hints=[*proof.hints, *exact.hints])
    return proof
