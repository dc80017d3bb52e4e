"""Telling cases apart where the rank of a tensor depends on a condition on sizes, or a branch on data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from infer.constraints import Constraint, Contradiction, Store
from infer.dims import Cond, negate, symbols_of

from ..semantics import SymbolicTensor
from .basis import VACUOUS, Obstacle

MAX_SPLITS = 5
"""How many conditions one case may rest on."""

Question: TypeAlias = Callable[[Store], Obstacle | None]
"""Tries a proof under what a store knows, and leaves the store as it is."""


def by_cases(store: Store, question: Question, splits: int = MAX_SPLITS) -> Obstacle | None:
    """None if each case is proved or vacuous, and one at least is proved."""
    obstacle = question(store)
    if obstacle is None or obstacle.open_case is None or not splits:
        return obstacle
    # A size that one attempt made up may stand for another in the next.
    if not symbols_of(obstacle.open_case) <= store.symbols.origins.keys():
        return obstacle
    cases = obstacle.open_case, negate(obstacle.open_case)
    return _in_both(in_case(store, case, question, splits - 1) for case in cases)


def by_tests(
    question: Callable[[Mapping[str, bool]], Obstacle | None],
    tensors: Mapping[str, SymbolicTensor],
    given: Mapping[str, bool],
) -> Obstacle | None:
    """As `by_cases`, on the truth values among the old side's `tensors` that decide an If."""
    obstacle = question(given)
    name = obstacle and obstacle.open_test
    if not name or name in given or name not in tensors or len(given) == MAX_SPLITS:
        return obstacle
    test = tensors[name]
    if not (test.is_bool and test.is_typed and all(dim == 1 for dim in test.dims)):
        return obstacle
    return _in_both(by_tests(question, tensors, {**given, name: value}) for value in (True, False))


def _in_both(answers: Iterable[Obstacle | None]) -> Obstacle | None:
    is_vacuous = True
    for found in answers:
        if found is None:
            is_vacuous = False
        elif found.reason != VACUOUS:
            return found
    return Obstacle(VACUOUS) if is_vacuous else None


def in_case(store: Store, case: Cond, question: Question, splits: int = MAX_SPLITS - 1) -> Obstacle | None:
    narrowed = store.fork()
    try:
        narrowed.add(Constraint(case, "a case"))
    except Contradiction:
        return Obstacle(VACUOUS)
    return by_cases(narrowed, question, splits)
