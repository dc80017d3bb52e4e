"""Deciding whether a second model does what a first one does."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from onnx import ModelProto

from infer import FactoidError, UsageError
from infer.constraints import Assumed, Constraint, Contradiction
from infer.dims import Cond, Dim, eq, negate, symbols_of
from infer.facts import InferenceFact
from infer.solving import Solution, State, Statement, Trust, assumed, collect, solve

from ..contract import recorded_contract
from ..replay import (
    MAX_TRIALS,
    Counterexample,
    CustomOps,
    ExtraOperators,
    Hint,
    Refuter,
    declared_inputs,
    libraries,
    without_claims,
)
from .corrections import CORRECTIONS
from .kernel.equality import Lead
from .kernel.pool import Doubt, Labels
from .kernel.regions import VACUOUS, conclude, new_pool
from .kernel.steps import Side
from .semantics.values import Value
from .verdict import Outcome

MAX_EXACT_NODES = 60
"""Without the solver's assumptions, the formulas of a larger model grow too fast to be worth trying."""


def verify(
    before: ModelProto,
    after: ModelProto,
    *,
    inputs: Mapping[str, InferenceFact | str] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] = (),
    folders: tuple[Path | None, Path | None] = (None, None),
    trials: int = MAX_TRIALS,
    custom_ops: CustomOps = (),
) -> Outcome:
    """Whether `after` runs on all inputs that `before` runs on, and gives the same outputs.

    `inputs`, `sizes` and `assume` restrict the inputs, as for `infer.analyze`. `folders` hold the external data.
    The search for a counterexample tries at most `trials` inputs. `custom_ops` is the path of a library of
    custom operators for ONNX Runtime, or several.
    """
    _check_interfaces(before, after)
    custom_ops = libraries(custom_ops)
    try:
        question = _Question(before, after, collect(inputs, None, sizes, assume), folders)
    except Contradiction as clash:
        return Outcome("unknown", reason=f"{VACUOUS}: {clash.source} cannot hold")
    return question.answer(trials, custom_ops)


def verify_rewrite(solution: Solution, after: ModelProto, custom_ops: CustomOps = ()) -> Outcome:
    """As `verify`, for the model that was solved and under the statements that it was solved with."""
    _check_interfaces(solution.model, after)
    question = _Question(solution.model, after, list(solution.statements), (solution.folder,) * 2, solution.trust)
    return question.answer(MAX_TRIALS, custom_ops)


def _free_inputs(model: ModelProto) -> set[str]:
    return {value.name for value in model.graph.input} - {tensor.name for tensor in model.graph.initializer}


def _check_interfaces(before: ModelProto, after: ModelProto) -> None:
    if extra := _free_inputs(after) - _free_inputs(before):
        raise UsageError(f"the second model needs an input that the first does not: '{min(extra)}'")
    if lost := {value.name for value in before.graph.output} - {value.name for value in after.graph.output}:
        raise UsageError(f"the second model lacks the output '{min(lost)}' of the first")


class _Question:
    def __init__(
        self,
        before: ModelProto,
        after: ModelProto,
        statements: list[Statement],
        folders: Sequence[Path | None],
        trust: Trust = "inputs",
    ) -> None:
        self.before, self.after, self.folders = without_claims(before), without_claims(after), folders
        if trust != "inputs":
            self.before = before
        self.statements, self.trust = statements, trust
        self.solution = self._solve(self.before, exact=False)
        contract = [text for text in recorded_contract(after).assumes if self._condition(text) is not None]
        if contract:
            self.statements = [*statements, *[Statement("assume", "", text) for text in contract]]
            self.solution = self._solve(self.before, exact=False)
        self.texts = tuple(
            entry.content if entry.kind == "assume" else f"{entry.subject} == {entry.content}"
            for entry in self.statements
            if entry.kind != "input"
        )
        self.stated = [condition for text in self.texts if (condition := self._condition(text)) is not None]
        self.leads: list[Lead] = []

    def _solve(self, model: ModelProto, exact: bool, statements: Sequence[Statement] | None = None) -> Solution:
        statements = self.statements if statements is None else statements
        return solve(model, statements, self.trust, self.folders[0], exact=exact)

    def _condition(self, text: str) -> Cond | None:
        """None for one that is not about the sizes of the inputs."""
        with suppress(UsageError):
            condition = self.solution.parse_condition(text)
            return condition if self.solution.store.symbols.of_inputs(condition) else None
        return None

    def answer(self, trials: int, custom_ops: CustomOps) -> Outcome:
        extras = ExtraOperators(libraries(custom_ops), CORRECTIONS)
        outcome = self._answer(Refuter(self.solution, self.after, self.folders[1], self.stated, trials, extras))
        return replace(outcome, contract=self.texts)

    def _answer(self, refuter: Refuter) -> Outcome:
        if found := refuter.quick_search():
            return self._refuted(found, refuter)
        marks = refuter.fingerprints()

        def labels(new: bool, name: str) -> list[Hashable]:
            """Of the tensors that look alike, the namesake comes first."""
            return [(name, marks[new][name]), marks[new][name]] if name in marks[new] else [name]

        outcome, assumptions = self._prove(self.solution, labels)
        if assumptions and len(self.before.graph.node) + len(self.after.graph.node) <= MAX_EXACT_NODES:
            with suppress(Contradiction):
                exact = self._prove(self._solve(self.before, exact=True), labels)
                outcome, assumptions = exact if exact[0].verdict == "proved" else (outcome, assumptions)
        if refuter.obstacle and outcome.verdict == "unknown":
            return replace(outcome, reason=f"{outcome.reason}; the models were not run: {refuter.obstacle}")
        hints = [Hint(lead.conditions, lead.values) for lead in self.leads]
        found = refuter.full_search(hints, assumptions, proved=outcome.verdict == "proved")
        return self._refuted(found, refuter) if found else replace(outcome, trials=refuter.trials)

    def _refuted(self, found: Counterexample, refuter: Refuter) -> Outcome:
        return Outcome("refuted", assumes=refuter.notes, counterexample=found, trials=refuter.trials)

    def _prove(self, solution: Solution, labels: Labels) -> tuple[Outcome, list[Cond]]:
        """The outcome, and the assumptions on sizes that it rests on."""
        exact = solution.engine.context.exact
        old, new = (Side.of(m, f, m is self.after, exact) for m, f in zip((self.before, self.after), self.folders))
        pool = new_pool(old, solution.store)
        pool.labels = labels
        inputs = {tensor.name: Value(tensor.name, tensor.current()) for tensor in solution.inputs}
        outputs = list(dict.fromkeys(value.name for value in self.before.graph.output))

        def results(model: ModelProto, side: Side) -> dict[str, Value]:
            names = {name: value for name, value in inputs.items() if name in {x.name for x in model.graph.input}}
            pool.add_graph(model.graph, side, names)
            return {name: names[name] for name in outputs}

        for name, state in declared_inputs(self.after).items():
            for condition in _accepts(state, inputs[name].state):
                if not pool.engine.store.implies(condition):
                    pool.findings.leads.append(Lead((negate(condition),)))
                    pool.doubts.append(Doubt(f"the second model declares input '{name}' more narrowly", (name,)))
        outcome = conclude(pool, lambda: list(results(self.before, old).values()), lambda: results(self.after, new))
        self.leads += pool.findings.leads
        entries = [*assumed(solution), *pool.assumptions]
        entries = [entry for entry in entries if entry.assumed is Assumed.DEFAULT or not self._is_stated(entry)]
        texts = [self._text(solution, entry) for entry in entries]
        if pool.absent:
            texts.append("tensors that name the same place in an absent file are equal")
        assumptions = list(dict.fromkeys(entry.condition for entry in entries if symbols_of(entry.condition)))
        return replace(outcome, assumes=tuple(dict.fromkeys(texts)) if outcome.verdict == "proved" else ()), assumptions

    def _is_stated(self, entry: Constraint) -> bool:
        return entry.condition in self.stated

    @staticmethod
    def _text(solution: Solution, entry: Constraint) -> str:
        if entry.condition is not True:
            with suppress(KeyError, FactoidError):
                return f"{solution.names.condition(entry.condition)} ({entry.assumed})"
        return str(entry.assumed)


def _accepts(declared: State, given: State) -> list[Cond]:
    """When a runtime lets an input pass. It checks the type, the rank and fixed sizes, but not names."""
    if declared.container or given.container:
        return [declared.container == given.container]
    if declared.dims is None:
        return [declared.dtype == given.dtype]
    if given.dims is None or (declared.dtype, len(declared.dims)) != (given.dtype, len(given.dims)):
        return [False]
    return [eq(dim, size) for dim, size in zip(given.dims, declared.dims) if isinstance(size, int)]
