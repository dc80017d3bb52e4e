"""The start and the end of a proof: filling the store from the old side, and comparing the results of both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from onnx import GraphProto

from infer.constraints import Contradiction, satisfy

from ..semantics import MAX_LISTED, SymbolicTensor, TensorFacts
from .advice import Strategy
from .basis import Obstacle
from .equality import difference
from .pool import Pool
from .premises import Premises, with_statements
from .scope import Names, ProofScope
from .side import Side
from .walk import add_graph

VACUOUS = "no sizes could be found at which the first model runs"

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
    for _ in range(MAX_PASSES):
        scope = ProofScope(scope.store, strategy, scope.basis, Pool(scope.basis, MAX_LISTED))
        scope.stated, logged = stated, len(scope.store.log)
        names: Names = {name: input_tensor(scope, tensor) for name, tensor in given.items()}
        add_graph(scope, graph, replace(side, new=False), names)
        learned = any(scope.store.symbols.of_inputs(entry.condition) for entry in scope.store.log[logged:])
        if not (scope.has_gaps and learned):
            break
    return scope, names


def input_tensor(scope: ProofScope, tensor: SymbolicTensor) -> SymbolicTensor:
    """An unknown tensor of a scope, with the name and the facts of one that was made elsewhere."""
    return scope.pool.folded(scope.space, SymbolicTensor(tensor.name, tensor.facts.simplified(scope.space)))


def compare_sides(scope: ProofScope, old: AddSide, new: AddSide) -> Obstacle | None:
    """Adds both sides, and compares their results in pairs. None is a proof, which rests on the scope's basis."""
    try:
        before = old()
    except Contradiction:
        return Obstacle(VACUOUS)
    try:
        after = new()
    except Contradiction as clash:
        return Obstacle(f"{clash.source} cannot run where the first model does")
    for (name, first), (_, second) in zip(before, after, strict=True):
        if problem := difference(scope, first, second):
            scope.obstacles.append(scope.strategy.explain(name, first, second, problem))
            break
    if scope.obstacles:
        return scope.obstacles[0]
    return None if satisfy(scope.store.conditions()).possible else Obstacle(VACUOUS)
