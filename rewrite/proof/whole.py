"""Putting the question of two whole models to the kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from onnx import ModelProto

from infer.constraints import Assumed, Constraint, Contradiction, Store
from infer.dims import Cond, eq, negate, symbols_of
from infer.facts import ValueFactoid
from infer.solving import Solution, State, assumed

from ..replay import Hint, declared_inputs
from .kernel import (
    VACUOUS,
    Obstacle,
    ProofScope,
    Side,
    Stated,
    add_graph,
    by_cases,
    by_tests,
    compare_sides,
    fill_store,
    input_tensor,
)
from .labels import RunLabels
from .pair import ModelPair
from .reliance import assumption_line, caveats, inference_lines, unlisted_assumptions
from .semantics import SymbolicTensor, TensorFacts
from .shape_rules import side_of
from .statements import premises_of
from .strategy import Search
from .verdict import Outcome, outcome_of

MAX_UNROLLED_NODES = 4096


class ModelProof(NamedTuple):
    outcome: Outcome
    """It is never `refuted`."""
    assumptions: list[Cond]
    """The conditions on sizes that were assumed, and not stated."""
    hints: list[Hint]


def prove_models(pair: ModelPair, solution: Solution, run: RunLabels) -> ModelProof:
    """Under the assumptions that a solution of the first model lists."""
    listed = assumed(solution)
    premises, old = premises_of(solution, listed), side_of(pair.before, pair.folders[0])
    new = replace(side_of(pair.after, pair.folders[1]), new=True, may_assume=not solution.exact, pairs_random=True)
    input_names = [tensor.name for tensor in solution.inputs]
    try:
        filled, tensors = fill_store(premises, pair.before.graph, input_names, old, Search())
    except Contradiction:
        return ModelProof(Outcome("unknown", reason=VACUOUS), [], [])
    basis, old = filled.basis, replace(old, may_assume=not solution.exact)
    basis.no_masked_rows = pair.has_ordinary_masks
    hints: list[Hint] = []

    def compare(known: Store, tests: Mapping[str, bool], unrolls: int) -> Obstacle | None:
        search = Search(run.labels, run.layouts)
        scope = ProofScope.start(known, search, basis)
        cases = {name: [*filled.stated.get(name, ()), Stated(value=ValueFactoid(fill=tests[name]))] for name in tests}
        scope.stated = {**filled.stated, **cases}
        inputs = {name: input_tensor(scope, tensors[name]) for name in input_names}
        obstacle = _compare_models(scope, pair, inputs, replace(old, unrolls=unrolls), replace(new, unrolls=unrolls))
        hints.extend(search.spending.hints)
        return obstacle

    def in_all_cases(unrolls: int) -> Obstacle | None:
        return by_tests(lambda tests: by_cases(filled.store, lambda known: compare(known, tests, unrolls)), tensors, {})

    obstacle = in_all_cases(unrolls=0)
    if obstacle and obstacle.has_loops and in_all_cases(unrolls=MAX_UNROLLED_NODES) is None:
        obstacle = None
    outcome = outcome_of(obstacle, basis)
    entries = [*listed, *unlisted_assumptions(premises.store(), listed, basis)]
    entries = [e for e in entries if e.assumed is Assumed.DEFAULT or e.condition not in pair.conditions]
    if outcome:
        lines = [assumption_line(solution, entry) for entry in entries]
        lines += inference_lines(solution, basis.borrowed)
        lines += caveats(basis)
        outcome = replace(outcome, assumes=tuple(dict.fromkeys(lines)))
    return ModelProof(outcome, _conditions_on_sizes(entries), hints)


def _compare_models(
    scope: ProofScope, pair: ModelPair, inputs: Mapping[str, SymbolicTensor], old: Side, new: Side
) -> Obstacle | None:
    def outputs(model: ModelProto, side: Side) -> list[tuple[str, SymbolicTensor]]:
        names = {value.name: inputs[value.name] for value in model.graph.input if value.name in inputs}
        add_graph(scope, model.graph, side, names)
        return [(value.name, names[value.name]) for value in pair.before.graph.output]

    _check_declarations(scope, pair.after, inputs)
    return compare_sides(scope, lambda: outputs(pair.before, old), lambda: outputs(pair.after, new))


def _conditions_on_sizes(entries: list[Constraint]) -> list[Cond]:
    return list(dict.fromkeys(entry.condition for entry in entries if symbols_of(entry.condition)))


def _check_declarations(scope: ProofScope, after: ModelProto, inputs: Mapping[str, SymbolicTensor]) -> None:
    for name, declared in declared_inputs(after).items():
        for condition in _accepts(declared, inputs[name].facts):
            if not scope.store.implies(condition):
                scope.strategy.note_hint([negate(condition)])
                scope.obstacles.append(Obstacle(f"the second model declares input '{name}' more narrowly", (name,)))


def _accepts(declared: State, given: TensorFacts) -> list[Cond]:
    """When a runtime lets an input pass. It checks the type, the rank and fixed sizes, but not names."""
    if declared.container or given.container:
        return [declared.container == given.container]
    if declared.dims is None:
        return [declared.dtype == given.dtype]
    if given.dims is None or (declared.dtype, len(declared.dims)) != (given.dtype, len(given.dims)):
        return [False]
    return [eq(dim, size) for dim, size in zip(given.dims, declared.dims) if isinstance(size, int)]
