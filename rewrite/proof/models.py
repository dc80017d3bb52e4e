"""Deciding whether a second model does what a first one does: by a proof, or by a run that tells them apart."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from infer import UsageError
from infer.constraints import Contradiction, OutOfTime, time_limit
from infer.dims import Cond, Dim
from infer.graph import ModelFolder, ModelLike, model_and_folder
from infer.solving import FactLike, Solution, collect

from ..replay import (
    MAX_TRIALS,
    Counterexample,
    CustomOps,
    ExtraOperators,
    LoadCheck,
    Progress,
    Refuter,
    WeightFile,
    check_loading,
    checker_notes,
    libraries,
    start_worker,
)
from .corrections import CORRECTIONS
from .kernel import VACUOUS, Grade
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
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Whether `after` runs on all inputs that `before` runs on, and gives the same outputs.

    `inputs`, `facts`, `sizes` and `assume` restrict the runs of `before`, as for `infer.analyze`. So do the contracts
    that the models store, and a statement that breaks one raises ConflictError. `folders` hold the external data, one
    for each model or one for both; by default it lies beside a model that is given by its path. The search for a
    counterexample tries at most `trials` inputs. `custom_ops` is the path of a library of custom operators for ONNX
    Runtime, or several. After `timeout` seconds the verdict is `unknown`. `progress` is called with the stage of the
    work, the steps of it that are done, and how many it may have.
    """
    if isinstance(folders, str | PathLike):
        folders = Path(folders), Path(folders)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"the timeout must be a positive number of seconds, not {timeout}")
    decision = _Decision(trials, custom_ops, progress)
    try:
        with time_limit(timeout):
            (first, first_folder), (second, second_folder) = _light_models((before, after), folders)
            decision.note("inferring")
            try:
                pair = ModelPair(first, second, collect(inputs, facts, sizes, assume), (first_folder, second_folder))
            except Contradiction as clash:
                return Outcome("unknown", reason=f"{VACUOUS}: {clash.source} cannot hold")
            return decision.outcome(pair)
    except OutOfTime:
        reason = f"the time limit of {timeout:g} s was reached while {decision.stage}"
        return decision.with_context(Outcome("unknown", reason=reason))


def verify_rewrite(
    solution: Solution, after: ModelProto, custom_ops: CustomOps = (), renamed: Mapping[str, str] | None = None
) -> Outcome:
    """As `verify`, for the model that was solved and under the statements that it was solved with.

    `renamed` has the names that the outputs of the random nodes of `after` had before.
    """
    decision = _Decision(MAX_TRIALS, custom_ops)
    (first, first_folder), (second, second_folder) = _light_models((solution.model, after), [solution.folder] * 2)
    folders = first_folder, second_folder
    pair = ModelPair(first, second, solution.statements, folders, solution.trust, is_rewrite=True, renamed=renamed)
    return decision.outcome(pair)


def _light_models(
    models: Sequence[ModelLike], folders: Sequence[Path | None]
) -> Iterator[tuple[ModelProto, Path | None]]:
    """Each with its large weights in one temporary file. No two that are read here are in memory together."""
    file = WeightFile.of(folders[0])
    return (file.lightened(*model_and_folder(model, folder)) for model, folder in zip(models, folders))


class _Decision:
    """The steps from a pair of models to a verdict, and how far they have come."""

    def __init__(self, trials: int, custom_ops: CustomOps, progress: Progress | None = None) -> None:
        start_worker()
        self.stage = "reading the models"
        self._trials, self._progress = trials, progress
        self._extras = ExtraOperators(libraries(custom_ops), CORRECTIONS)
        self._pair: ModelPair | None = None
        self._refuter: Refuter | None = None

    def note(self, stage: str, done: int = 0, total: int = 1) -> None:
        self.stage = stage
        if self._progress:
            self._progress(stage, done, total)

    def with_context(self, outcome: Outcome) -> Outcome:
        """With what was given and what was tried."""
        if self._pair:
            outcome = replace(outcome, contract=self._pair.texts, from_contract=self._pair.from_contract)
        return replace(outcome, trials=self._refuter.trials if self._refuter else 0)

    def outcome(self, pair: ModelPair) -> Outcome:
        self._pair = pair
        self.note("loading both models")
        loading = check_loading(pair.shipped, pair.folders, self._extras)
        refuter = self._refuter = Refuter(
            pair.solution,
            pair.after,
            pair.folders[1],
            trials=self._trials,
            extras=self._extras,
            renamed=pair.renamed,
            refusal=loading.refusal,
            progress=self.note,
            restrictions=pair.restrictions,
        )
        if found := refuter.quick_search() or refuter.run_as_shipped(pair.shipped, pair.folders, self._extras):
            outcome = _refuted(pair, found, refuter)
        elif loading.refusal:
            outcome = _not_loaded(pair, refuter, loading)
        else:
            self.note("pairing their tensors")
            outcome = _held_against_runs(pair, refuter, _prove(pair, _CountingLabels(refuter, pair, self.note)))
        if outcome:
            notes = (*filter(None, [loading.unchecked]), *outcome.notes, *checker_notes(*pair.shipped))
            outcome = replace(outcome, notes=notes)
        elif outcome.verdict == "unknown":
            outcome = replace(outcome, notes=tuple(filter(None, [refuter.limit_met])))
        return self.with_context(outcome)


class _CountingLabels(RunLabels):
    """The prover asks for the labels of each tensor as it comes to it, which tells how far it is."""

    def __init__(self, refuter: Refuter, pair: ModelPair, progress: Progress) -> None:
        super().__init__(refuter)
        self._total = sum(len(node.output) for model in (pair.before, pair.after) for node in model.graph.node)
        self._seen: set[tuple[bool, str]] = set()
        self._progress = progress
        progress("proving", 0, self._total)

    def labels(self, new: bool, name: str) -> list[Hashable]:
        self._seen.add((new, name))
        self._progress("proving", min(len(self._seen), self._total), self._total)
        return super().labels(new, name)


def _not_loaded(pair: ModelPair, refuter: Refuter, loading: LoadCheck) -> Outcome:
    """With inputs on which the first model runs, if any are found."""
    with suppress(OutOfTime):
        if found := refuter.full_search([], [], proved=False):
            return _refuted(pair, found, refuter)
    return Outcome("refuted", reason=f"the second model does not load: {loading.refusal}")


def _held_against_runs(pair: ModelPair, refuter: Refuter, proof: ModelProof) -> Outcome:
    outcome = proof.outcome
    if refuter.obstacle and not outcome:
        return replace(outcome, reason=f"{outcome.reason}; the models were not run: {refuter.obstacle}")
    if outcome.grade is not Grade.EXACT and (found := refuter.rounding_search()):
        refuted = _refuted(pair, found, refuter)
        return replace(refuted, notes=(f"the models are equal {outcome.grade}, but not in floats",) if outcome else ())
    # Few inputs may meet what is stated of inner tensors, and a proof should be held against some run.
    is_settled = bool(outcome) and (not pair.restrictions.inner or refuter.has_run_on_data)
    if found := refuter.full_search(proof.hints, proof.assumptions, proved=is_settled):
        return _refuted(pair, found, refuter)
    # Only a run shows that an inner tensor can have the value that a contract gives it.
    if outcome and (doubted := pair.inner_values_from_contract()) and not refuter.has_run_on_data:
        return Outcome("unknown", reason=f"no input with elements was found that meets {doubted[0]}")
    if outcome and pair.contract_leaves_outputs_empty():
        return Outcome("unknown", reason=f"{SECOND_CONTRACT} leaves only runs whose outputs are empty")
    if outcome and outcome.grade is not Grade.EXACT and not refuter.trials:
        why = refuter.obstacle or refuter.limit_met or "no inputs were found on which both run"
        return replace(outcome, notes=(f"the proof was not held against a run: {why}",))
    return outcome


def _refuted(pair: ModelPair, found: Counterexample, refuter: Refuter) -> Outcome:
    folders = list(map(_without_temporary_files, pair.folders))
    return Outcome("refuted", assumes=refuter.notes, counterexample=replace(found, folders=folders))


def _without_temporary_files(folder: Path | None) -> Path | None:
    """They would last as long as the outcome."""
    return ModelFolder.of(folder, folder.model_file, folder.locations) if isinstance(folder, ModelFolder) else folder


def _prove(pair: ModelPair, labels: RunLabels) -> ModelProof:
    """A small pair is tried without assumptions too."""
    proof = prove_models(pair, pair.solution, labels)
    if proof.assumptions and len(pair.before.graph.node) + len(pair.after.graph.node) <= MAX_EXACT_NODES:
        with suppress(Contradiction):
            exact = prove_models(pair, pair.solved(exact=True), labels)
            return (exact if exact.outcome else proof)._replace(hints=[*proof.hints, *exact.hints])
    return proof
