"""What ranges require of sizes: an index that is attained must fit its table, and a stated range must be kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf
from typing import NamedTuple

from infer.constraints.store import Assumed, Constraint, Contradiction, Source, Store
from infer.dims import Cond, Condition, Expr, all_of, any_of, implies, negate
from infer.dims.conditions import conjuncts
from infer.dims.sets import ALL_SIZES
from infer.dims.univariate import solutions
from infer.facts.values import is_between
from infer.kit.shapes import nonempty
from infer.solver import Site, Tensor
from infer.solving import Solution
from infer.solving.retries import solve_problem

from .lattice import Bound, ValueRange, at_most, element_bound, follows
from .lookups import LOOKING_UP, Lookup, lookups
from .padding import unpadded
from .tracing import Ranges, scopes_in, stated_range


class Need(NamedTuple):
    """Where `checked` holds, the elements of `tensor` stay inside what `source` allows only if `fits` holds too."""

    checked: Cond
    fits: Cond
    source: Source
    tensor: Tensor
    ranges: Ranges
    unpadded: bool
    """Padding may let a run break it."""
    problem: str
    """In words, for when it cannot hold."""

    @property
    def condition(self) -> Cond:
        """Without the cases of an empty tensor in which it `fits` anyway."""
        cases = [negate(part) for part in conjuncts(self.checked)]
        return any_of(self.fits, *[case for case in cases if not _is_within(case, self.fits)])


def _is_within(case: Cond, condition: Cond) -> bool:
    sizes = solutions(either) if isinstance(either := implies(case, condition), Condition) else None
    return either is True or sizes == ALL_SIZES


def with_range_requirements(solution: Solution) -> Solution:
    """The same problem, solved with what ranges require. That is `solution` itself where they add nothing.

    Either way, every later solution of its problem has them too. Raises Unsolvable.
    """
    if solution.problem.refine is not None:
        return solution
    problem = replace(solution.problem, refine=_require)
    if next(needs(solution), None) is None:
        solution.problem = problem
        return solution
    refined = solve_problem(problem, solution.refused)
    refined.hold_nodes()
    for warning in solution.warnings:
        refined.engine.warn(warning)
    return refined


def with_padding(solution: Solution) -> Solution:
    """The same problem without the limits that padding can escape. That is `solution` itself if it has none."""
    if not any(entry.assumed is Assumed.PADDING for entry in solution.store.log):
        return solution
    return solve_problem(solution.problem, solution.refused | {Assumed.PADDING})


def conditions_to_run(solution: Solution) -> list[Cond]:
    """The solution's conditions and what ranges add to them, for choosing sizes at which the model runs unpadded."""
    found = [need.condition for need in needs(solution) if _is_possible(solution.store, need)]
    return [*solution.store.conditions(), *found]


def _require(solution: Solution) -> None:
    engine = solution.engine
    for need in list(needs(solution)):
        engine.source = need.source
        if not need.unpadded:
            if need.condition is False:
                raise engine.clash(need.problem)
            engine.require(need.condition)
        elif not _is_possible(engine.store, need):
            engine.warn(f"at these sizes {need.source} fails unless the inputs are padded: {need.problem}")
        elif Assumed.PADDING not in solution.refused and not engine.store.decide(need.condition):
            engine.store.note(Constraint(True, need.source, Assumed.PADDING))
            engine.require(need.condition)


def _is_possible(store: Store, need: Need) -> bool:
    """To run on empty tensors alone is not to run."""
    try:
        store.fork().add(Constraint(all_of(need.checked, need.fits), need.source))
    except Contradiction:
        return False
    return True


def needs(solution: Solution, given: Mapping[Tensor, ValueRange] | None = None) -> Iterator[Need]:
    """Those that the solution does not imply, with these further ranges. A node that a run may skip has none."""
    scopes = [scope for scope, _ in scopes_in(solution.scope) if scope.engine is solution.engine]
    nodes = [node for scope in scopes for node in scope.sites]
    found = [lookup for node in nodes if node.op_type in LOOKING_UP for lookup in _computed_lookups(node)]
    if not found and not solution.stated_values:
        return
    ranges = Ranges(solution, given)
    for lookup in found:
        yield from _of_lookup(solution, lookup, ranges, False)
    yield from _of_statements(solution)
    if found and (full := unpadded(solution, nodes, ranges)):
        for lookup in found:
            if full.of(lookup.indices) != ranges.of(lookup.indices):
                yield from _of_lookup(solution, lookup, full, True)


def _computed_lookups(node: Site) -> list[Lookup]:
    """The operator's rule has seen to indices that are listed."""
    indices = node.optional(1)
    return [] if indices and indices.elements and None not in indices.elements else lookups(node)


def _of_lookup(solution: Solution, lookup: Lookup, ranges: Ranges, is_unpadded: bool) -> Iterator[Need]:
    allowed, sketch = ValueRange(lookup.lowest, lookup.length - 1), lookup.indices.sketch
    # So it has to the first and the last index.
    seen = [element_bound(sketch.first), element_bound(sketch.last)] if sketch else []
    seen = seen if lookup.indices is lookup.node.optional(1) else []
    for bound, fits, verb in _to_fit(solution.store, ranges.of(lookup.indices), allowed):
        if bound not in seen and not follows(solution.store, lookup.checked, fits):
            value, length = (solution.names.dim(dim) for dim in (bound, lookup.length))
            problem = f"'{lookup.indices.name}' {verb} {value}, and indexes an axis of {length}"
            yield Need(lookup.checked, fits, lookup.node, lookup.indices, ranges, is_unpadded, problem)


def _of_statements(solution: Solution) -> Iterator[Need]:
    unstated = Ranges(solution, ignored=[name for name in solution.stated_values if not solution.scope[name].is_input])
    for statement in solution.statements:
        tensor = solution.scope.tensors.get(statement.subject) if statement.kind == "fact" else None
        if tensor and tensor.known_rank is not None and (stated := stated_range(solution, tensor)):
            for bound, fits, verb in _to_fit(solution.store, unstated.of(tensor), stated):
                if not follows(solution.store, nonempty(tensor.dims), fits):
                    problem = f"'{tensor.name}' {verb} {solution.names.dim(bound) if type(bound) is Expr else bound}"
                    yield Need(nonempty(tensor.dims), fits, str(statement), tensor, unstated, False, problem)


def _to_fit(store: Store, found: ValueRange, allowed: ValueRange) -> Iterator[tuple[Bound, Cond, str]]:
    bottom, top = found.sure_ends
    if not at_most(store, top, allowed.high):
        yield top, is_between(top, -inf, allowed.high), "reaches" if found.high_attained else "is at least"
    if not at_most(store, allowed.low, bottom):
        yield bottom, is_between(bottom, allowed.low, inf), "reaches" if found.low_attained else "is at most"
