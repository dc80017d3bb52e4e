"""Answering `why`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from ..constraints.cores import unsatisfiable_core
from ..constraints.store import Constraint
from ..dims import Cond, Condition, Dim, negate, parse_condition, parse_dim, symbols_of, text
from ..errors import ParseError, UsageError
from ..solver import Halt, Site, Tensor
from ..solving import Solution, Vocabulary, requirements, tensors_named
from ..solving.retries import replay
from ..values.ranges.lookups import LOOKING_UP
from ..values.ranges.needs import Need, needs
from .chains import Chain
from .constants import StoredSize
from .local import Place
from .ranges import need_step
from .step import Step


def why(solution: Solution, subject: str) -> list[Step]:
    """`subject` is a tensor, one axis of it, a node, a required condition, or a size that the model restricts."""
    if subject in solution.tensors and solution.names.lookup(subject) is None:
        tensor = solution.tensors[subject]
        if tensor.producer and tensor.producer.node.proto.name == subject:
            return _why_nodes(solution, [tensor])
        if tensor.known_rank is None:
            raise UsageError(f"the rank of '{subject}' is unknown")
        return _why_dims(solution, _axes([tensor]))
    vocabulary = solution.vocabulary()
    is_condition = any(sign in subject for sign in "<>=")
    try:
        asked = _parsed(subject, vocabulary, is_condition)
    except UsageError as error:
        # As a glob, `x[9]` would stand for `x9`.
        if "[" in subject and subject.partition("[")[0].strip() in solution.tensors:
            raise
        try:
            names = tensors_named(solution, subject)
        except UsageError as missing:
            is_name = isinstance(error, ParseError) and (
                "Name:" in subject or (not is_condition and "[" not in subject)
            )
            raise (missing if is_name else error) from None
        return _why_nodes(solution, [solution.tensors[name] for name in names])
    if isinstance(asked, Condition | bool):
        return _why_required(solution, [asked])
    if vocabulary.places:
        return _why_dims(solution, vocabulary.places)
    conditions = [entry.condition for entry in requirements.required(solution)]
    return _why_required(solution, [condition for condition in conditions if symbols_of(condition) & symbols_of(asked)])


def _parsed(subject: str, vocabulary: Vocabulary, may_be_condition: bool) -> Dim | Cond:
    try:
        return parse_dim(subject, vocabulary)
    except ParseError:
        if not may_be_condition:
            raise
    return parse_condition(subject, vocabulary)


def constants_behind(solution: Solution, entry: Constraint) -> list[StoredSize]:
    """The constants that `why` shows for an entry of the store's log."""
    return _add_entry(solution, entry, [])[1]


def constants_behind_dim(solution: Solution, tensor: Tensor, axis: int) -> list[StoredSize]:
    chain = Chain(solution, with_constants=True)
    chain.explain(Place(tensor, axis))
    return chain.constants


def _axes(tensors: Sequence[Tensor]) -> list[tuple[Tensor, int]]:
    return [(tensor, axis) for tensor in tensors for axis in range(tensor.known_rank or 0)]


def _why_nodes(solution: Solution, outputs: Sequence[Tensor]) -> list[Step]:
    """What the nodes that make these tensors require, and then the dims that they give."""
    steps: list[Step] = []
    for site in dict.fromkeys(tensor.producer for tensor in outputs if tensor.producer):
        for entry in site.engine.store.log:
            is_own = entry.source is site and not entry.derived and not entry.assumed
            if is_own and solution.store.symbols.of_inputs(entry.condition):
                _add_entry(solution, entry, steps)
    return _why_dims(solution, _axes(outputs), steps)


def every_dim(solution: Solution) -> tuple[list[Step], dict[str, list[int]]]:
    """One shared list of steps, and for each dim of each tensor the number of the step that gives it."""
    chain = Chain(solution)
    numbers = {
        name: [chain.explain(Place(tensor, axis)) for axis in range(tensor.known_rank or 0)]
        for name, tensor in solution.tensors.items()
    }
    return chain.steps, numbers


def _why_dims(solution: Solution, axes: Sequence[tuple[Tensor, int]], steps: Sequence[Step] = ()) -> list[Step]:
    chain = Chain(solution, steps, with_constants=True)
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
            numbers[entry] = _add_entry(solution, entry, steps)[0]
        if len(core) != 1 or steps[numbers[core[0]] - 1].claim != shown:
            uses = tuple(numbers[entry] for entry in core)
            steps.append(
                Step(shown, "follows" if core else "true of all sizes", " and ".join(f"#{n}" for n in uses), uses)
            )
    return steps


def _need_behind(before: Solution, halt: Halt) -> Need | None:
    """If it is a range that a run was about to require something for."""
    if before.engine.queue or not isinstance(halt.source, Site) or halt.source.op_type not in LOOKING_UP:
        return None
    return next(
        (need for need in needs(before) if (need.source, need.condition) == (halt.source, halt.condition)), None
    )


def _add_entry(solution: Solution, entry: Constraint, steps: list[Step]) -> tuple[int, list[StoredSize]]:
    """Returns the number of its step, and the constants on the way.

    A requirement is shown with the facts as they were before it: afterwards it would read `a == a`.
    """
    log = solution.store.log
    mark = bisect_right(solution.engine.marks, log.index(entry)) - 1 if entry in log else -1
    shown = text(solution.names.condition(requirements.readable(entry.condition)))
    if not entry.assumed and not isinstance(entry.source, str) and mark >= 0:
        before, halt = replay(solution, mark)
        if str(halt.source) == str(entry.source):
            if before.problem.refine and (need := _need_behind(before, halt)):
                return need_step(before, need, shown, steps), []
            chain = Chain(before, steps, symbols_of(entry.condition), with_constants=True)
            number = chain.require(halt.source, halt.condition)
            steps[:] = chain.steps
            steps[number - 1] = replace(steps[number - 1], claim=shown)
            return number, chain.constants
    steps.append(Step(shown, f"assumed at {entry.source}" if entry.assumed else str(entry.source)))
    return len(steps), []
