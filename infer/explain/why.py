"""Answering `why`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from ..constraints.cores import unsatisfiable_core
from ..constraints.store import Constraint
from ..dims import Cond, negate, parse_condition, parse_dim, symbols_of, text
from ..errors import ParseError, UsageError
from ..solver import Tensor
from ..solving import Solution, requirements
from ..solving.retries import replay
from .chains import Chain
from .local import Place
from .step import Step


def why(solution: Solution, subject: str) -> list[Step]:
    """`subject` is a tensor, one axis of it, a condition that the model requires, or a size that it restricts."""
    vocabulary = solution.vocabulary()
    if subject in solution.tensors and solution.names.lookup(subject) is None:
        tensor = solution.tensors[subject]
        if tensor.known_rank is None:
            raise UsageError(f"the rank of '{subject}' is unknown")
        return _why_dims(solution, [(tensor, axis) for axis in range(tensor.rank)])
    try:
        size = parse_dim(subject, vocabulary)
    except ParseError as error:
        if not any(sign in subject for sign in "<>="):
            raise error from None
        return _why_required(solution, [parse_condition(subject, vocabulary)])
    if vocabulary.places:
        return _why_dims(solution, vocabulary.places)
    conditions = [entry.condition for entry in requirements.required(solution)]
    return _why_required(solution, [condition for condition in conditions if symbols_of(condition) & symbols_of(size)])


def every_dim(solution: Solution) -> tuple[list[Step], dict[str, list[int]]]:
    """One shared list of steps, and for each dim of each tensor the number of the step that gives it."""
    chain = Chain(solution)
    numbers = {
        name: [chain.explain(Place(tensor, axis)) for axis in range(tensor.known_rank or 0)]
        for name, tensor in solution.tensors.items()
    }
    return chain.steps, numbers


def _why_dims(solution: Solution, axes: Sequence[tuple[Tensor, int]]) -> list[Step]:
    chain = Chain(solution)
    for place in (Place(*axis) for axis in axes):
        number = chain.explain(place)
        claim = f"{place} = {chain.shown(place)}"
        if chain.steps[number - 1].claim != claim:
            same = chain.steps[number - 1].claim.endswith(f" = {chain.shown(place)}")
            chain.add(
                Step(claim, "passed along" if same else "at the sizes that the model accepts", f"#{number}", (number,))
            )
    return chain.steps


def _why_required(solution: Solution, conditions: Sequence[Cond]) -> list[Step]:
    log, steps = solution.store.log, list[Step]()
    entries = [entry for entry in log if not entry.derived and solution.store.symbols.of_inputs(entry.condition)]
    numbers: dict[Constraint, int] = {}
    for condition in conditions:
        core = unsatisfiable_core(entries, negate(condition))
        shown = text(solution.names.condition(condition))
        if core is None:
            raise UsageError(f"{shown} is not known to be required; `prove` looks for sizes that break it")
        for entry in (entry for entry in core if entry not in numbers):
            numbers[entry] = _add_entry(solution, entry, steps)
        if len(core) != 1 or steps[numbers[core[0]] - 1].claim != shown:
            uses = tuple(numbers[entry] for entry in core)
            steps.append(
                Step(shown, "follows" if core else "true of all sizes", " and ".join(f"#{n}" for n in uses), uses)
            )
    return steps


def _add_entry(solution: Solution, entry: Constraint, steps: list[Step]) -> int:
    """A requirement is shown with the facts as they were before it: afterwards it would read `a == a`."""
    mark = bisect_right(solution.engine.marks, solution.store.log.index(entry)) - 1
    shown = text(solution.names.condition(requirements.readable(entry.condition)))
    if not entry.assumed and not isinstance(entry.source, str) and mark >= 0:
        before, halt = replay(solution, mark)
        if str(halt.source) == str(entry.source):
            chain = Chain(before, steps, symbols_of(entry.condition))
            number = chain.require(halt.source, halt.condition)
            steps[:] = chain.steps
            steps[number - 1] = replace(steps[number - 1], claim=shown)
            return number
    steps.append(Step(shown, f"assumed at {entry.source}" if entry.assumed else str(entry.source)))
    return len(steps)
