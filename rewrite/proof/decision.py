"""The steps from a pair of models to a verdict: loading, runs, the proof, and runs again."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from infer.constraints import Contradiction, OutOfTime
from infer.graph import ModelFolder

from ..replay import (
    Counterexample,
    CustomOps,
    ExtraOperators,
    LoadCheck,
    Progress,
    Refuter,
    check_loading,
    checker_notes,
    libraries,
    start_worker,
)
from .corrections import CORRECTIONS
from .kernel import Grade
from .labels import RunLabels
from .pair import SECOND_CONTRACT, ModelPair
from .remedies import with_remedy
from .verdict import Outcome
from .whole import ModelProof, prove_models

MAX_EXACT_NODES = 60
"""Without the solver's assumptions, the formulas of a larger model grow too fast to be worth trying."""


class Decision:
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

    def with_remedy(self, pair: ModelPair, outcome: Outcome) -> Outcome:
        """The verdict stands, whatever becomes of the search for a remedy."""
        with suppress(OutOfTime):
            return with_remedy(pair, outcome, self.outcome)
        return outcome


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
