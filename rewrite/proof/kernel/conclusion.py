"""The start and the end of a proof: filling the store from the old side, and comparing the results of both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from onnx import GraphProto

from infer.constraints import Constraint, Contradiction, Store, satisfy
from infer.dims import negate

from ..semantics import MAX_LISTED, SymbolicTensor, TensorFacts
from .advice import Strategy
from .basis import VACUOUS, Basis, Obstacle
from .borrowing import RefusedByShapeRule
from .cases import MAX_SPLITS, in_case
from .equality import difference
from .pool import Pool
from .premises import Premises, with_statements, with_value
from .scope import Names, ProofScope
from .side import Side
from .walk import add_graph

MAX_PASSES = 3

AddSide: TypeAlias = Callable[[], Sequence[tuple[str, SymbolicTensor]]]
"""Adds the nodes of one side, and returns its results with their names."""


def fill_store(
    premises: Premises, graph: GraphProto, inputs: Sequence[str], side: Side, strategy: Strategy
) -> tuple[ProofScope, Names]:
    """A scope that knows what the graph requires of the sizes, and the graph's tensors. No weight is read.

    One pass does it, unless a shape was left open that a later node's requirement may settle. Raises Contradiction.
    """
    scope = ProofScope.start(premises.store(), strategy, max_elements=MAX_LISTED)
    stated = premises.stated or {}
    given = {
        name: with_statements(scope.store, SymbolicTensor(name, TensorFacts()), stated.get(name, ())) for name in inputs
    }

    def walk(scope: ProofScope) -> Names:
        scope.stated = stated
        names: Names = {name: input_tensor(scope, tensor) for name, tensor in given.items()}
        add_graph(scope, graph, replace(side, new=False), names)
        return names

    for passes in range(1, MAX_PASSES + MAX_SPLITS):
        scope = ProofScope(scope.store, strategy, scope.basis, Pool(scope.basis, MAX_LISTED))
        logged = len(scope.store.log)
        names = walk(scope)
        if _rule_out_case(scope, walk):
            continue
        learned = any(scope.store.symbols.of_inputs(entry.condition) for entry in scope.store.log[logged:])
        if passes >= MAX_PASSES or not (scope.has_gaps and learned):
            break
    return scope, names


def _rule_out_case(scope: ProofScope, walk: Callable[[ProofScope], object]) -> bool:
    """If a rank was left open and the graph cannot run in one of its cases, the other one is required."""
    case, basis = scope.open_case, Basis()
    if case is None or not scope.store.symbols.of_inputs(case):
        return False

    def runs(store: Store) -> Obstacle | None:
        trial = ProofScope.start(store, scope.strategy, basis, MAX_LISTED)
        try:
            walk(trial)
        except Contradiction as clash:
            return _cannot_run(clash)
        return None if trial.open_case is None else Obstacle("a rank is open", open_case=trial.open_case)

    for excluded in (case, negate(case)):
        if in_case(scope.store, excluded, runs) == Obstacle(VACUOUS):
            scope.basis.rely_on(basis)
            scope.store.add(Constraint(negate(excluded), "a rank that a later node needs"))
            return True
    return False


def _cannot_run(clash: Contradiction) -> Obstacle:
    if isinstance(clash, RefusedByShapeRule):
        return Obstacle(f"at some sizes only its shape rule says that {clash.source} cannot run")
    return Obstacle(VACUOUS)


def input_tensor(scope: ProofScope, tensor: SymbolicTensor) -> SymbolicTensor:
    """A tensor with the name and the facts of one that was made elsewhere, unknown but for its stated value."""
    unknown = SymbolicTensor(tensor.name, tensor.facts.simplified(scope.space), is_input=True)
    unknown = scope.pool.folded(scope.space, unknown)
    return with_value(scope.store, scope.pool, unknown, scope.stated.get(tensor.name, ()))


def compare_sides(scope: ProofScope, old: AddSide, new: AddSide) -> Obstacle | None:
    """Adds both sides, and compares their results in pairs. None is a proof, which rests on the scope's basis."""
    try:
        before = old()
    except Contradiction as clash:
        return _cannot_run(clash)
    try:
        after = new()
    except Contradiction as clash:
        return _with_ways_on(scope, Obstacle(f"{clash.source} cannot run where the first model does"))
    for (name, first), (_, second) in zip(before, after, strict=True):
        if problem := difference(scope, first, second):
            scope.obstacles.append(scope.strategy.explain(name, first, second, problem))
            break
    if scope.obstacles:
        return _with_ways_on(scope, scope.obstacles[0])
    return None if satisfy(scope.store.conditions()).possible else Obstacle(VACUOUS)


def _with_ways_on(scope: ProofScope, obstacle: Obstacle) -> Obstacle:
    return obstacle._replace(open_case=scope.open_case, open_test=scope.open_test, has_loops=scope.has_loops)
