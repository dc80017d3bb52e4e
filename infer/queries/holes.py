"""Whether a model takes every size in a range, and if not, one that it refuses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..constraints.search import related, satisfy
from ..constraints.store import Constraint, Contradiction
from ..dims import Cond, Dim, all_of, eq, holds, negate, substitute_in, symbol, symbols_of
from ..dims.conditions import Comparison, conjuncts, disjuncts
from ..dims.expr import intern_atom, split
from ..errors import UsageError
from ..solving import Requirement, Solution, Statement, Vocabulary, requirements, stated_condition
from ..solving.retries import solve_problem
from .gaps import all_sites, data_sizes, gaps
from .optimum import Undecided, greatest, is_possible, least
from .questions import UNLIMITED

_MOST_ROUNDS = 8


@dataclass(frozen=True)
class RangeVerdict:
    """How a model takes a range of sizes. All names are those that people see."""

    verdict: Literal["runs", "refused", "unknown"]
    reason: str = ""
    """Why it is unknown."""
    sizes: dict[str, int] = field(default_factory=dict)
    """Sizes in the range that are refused, whatever the others are. Only those that the range mentions are here."""
    others: dict[str, int] = field(default_factory=dict)
    """The other input sizes, chosen to meet as many requirements as they can."""
    refusal: Requirement | None = None
    """The first requirement that those sizes break, with its node."""
    pattern: tuple[Requirement, ...] = ()
    """The requirements that cut into the range. The sizes in it that meet them run."""


class _InputAxes(Vocabulary):
    """An input's axis is the size that was declared for it, even if the graph has since fixed that size."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution.names, solution.tensors)
        self._solution = solution

    def axis(self, tensor: str, axis: int) -> Dim:
        inferred = super().axis(tensor, axis)
        declared = self._solution.declared_dim(tensor, axis % self._solution.tensors[tensor].rank)
        return inferred if declared is None else declared


def judge_range(solution: Solution, ranges: Sequence[str] = ()) -> RangeVerdict:
    """The range is the conditions in `ranges`, such as `1 <= batch <= 32`, with what the user has set and assumed.

    A size that it does not mention may be chosen to suit. No size is 0, but for a cache's length and where the range
    says so. Prefer `ranges` to assumptions: those simplify the requirements, and make a conflict if no size runs.
    """
    try:
        answer, broken = _within_assumptions(solution, ranges)
        if answer.verdict == "runs" and broken:
            kinds = frozenset(entry.assumed for entry in broken if entry.assumed)
            exact = solve_problem(solution.problem, solution.refused | kinds)
            if kinds <= solution.refused or len(data_sizes(exact)) > len(data_sizes(solution)):
                return RangeVerdict("unknown", f"facts are only known where {' and '.join(sorted(kinds))}")
            return judge_range(exact, ranges)
    except (Undecided, Contradiction):
        return RangeVerdict("unknown", "the solver reached its resource limit")
    if answer.verdict == "runs":
        if opaque := next((site for site in all_sites(solution.scope) if not site.operator.known), None):
            return RangeVerdict("unknown", f"{opaque}, which has no rule, may refuse some of the sizes")
        if open_ := gaps(solution):
            return RangeVerdict("unknown", open_[0].cause)
    return answer


def _within_assumptions(solution: Solution, ranges: Sequence[str]) -> tuple[RangeVerdict, list[Constraint]]:
    """The answer for the sizes that meet the assumptions, and the assumptions that some sizes in the range break."""
    symbols, names = solution.store.symbols, solution.names
    stated = stated_range(solution, ranges)
    mentioned = sorted({name for condition in stated for name in symbols_of(condition)}, key=symbols.precedence)
    if open_ := [name for name in mentioned if not symbols.of_inputs(symbol(name))]:
        return RangeVerdict("unknown", f"it depends on {names.name(open_[0])}, which the input sizes do not tell"), []
    required = requirements.required(solution)
    assumed = [entry for entry in requirements.assumed(solution) if symbols.of_inputs(entry.condition)]
    involved = {name for entry in (*required, *assumed) for name in symbols_of(entry.condition)}.union(mentioned)
    region = _usual(stated, sorted(involved, key=symbols.precedence), symbols.may_be_empty)
    own = [condition for condition in region if symbols_of(condition) <= set(mentioned)]
    trusted = [entry.condition for entry in assumed if symbols_of(entry.condition) <= set(mentioned)]
    given = [condition for condition in (*region, *(e.condition for e in assumed)) if condition not in own]
    sizes = _refused([*own, *trusted], mentioned, [*given, *(entry.condition for entry in required)])
    if sizes is None:
        for branch, needs in _of_branches(solution):
            if sizes := _refused([*own, *trusted], mentioned, [*given, *(e.condition for e in required), *needs]):
                at = " ".join(f"{names.name(name)}={size}" for name, size in sizes.items())
                return RangeVerdict("unknown", f"{at} fails if the data selects {branch}"), []
        doubted = [entry for entry in assumed if entry.condition in trusted]
        return RangeVerdict("runs"), [entry for entry in doubted if is_possible([*region, negate(entry.condition)])]
    others = _to_suit(sizes, [*given, *(entry.condition for entry in required)])
    bearing = related([entry.condition for entry in required], mentioned)
    cutting = [e for e in required if e.condition in bearing and is_possible([*region, negate(e.condition)])]
    refusal = _first_broken(solution, required, sizes | others)
    if refusal is None:
        return RangeVerdict("unknown", "some of the sizes break an assumption, and facts are not known there"), []
    return RangeVerdict(
        "refused",
        sizes={names.name(name): size for name, size in sizes.items()},
        others={names.name(name): others[name] for name in sorted(others, key=symbols.precedence)},
        refusal=requirements.show_requirement(solution, refusal),
        pattern=tuple(requirements.show_requirement(solution, entry) for entry in cutting),
    ), []


def _of_branches(solution: Solution) -> Iterator[tuple[str, list[Cond]]]:
    """Each branch that the data selects, with what it needs. The model only requires that one of them can run."""
    of_inputs = solution.store.symbols.of_inputs
    for site in all_sites(solution.scope):
        if site.op_type == "If" and site.bodies and None in (site.operands[0].current().elements or (None,)):
            for attribute, body in site.bodies.items():
                log = [] if body.engine is site.engine else body.engine.store.log
                if needs := [entry.condition for entry in log if not entry.assumed and of_inputs(entry.condition)]:
                    yield f"the {attribute} of {site}", needs


def stated_range(solution: Solution, ranges: Sequence[str]) -> list[Cond]:
    """What the user has set and assumed, and then `ranges`, over the sizes that the inputs declare."""
    statements = [statement for statement in solution.statements if statement.by_user and statement.is_condition]
    statements += [Statement("assume", "", text) for text in ranges]
    stated = [stated_condition(solution, statement, _InputAxes(solution)) for statement in statements]
    if not is_possible(stated):
        raise UsageError(f"no sizes meet {' and '.join(statement.text for statement in statements)}")
    return stated


def _usual(stated: Sequence[Cond], names: Sequence[str], caches: set[str]) -> list[Cond]:
    """Nobody means a length of 0 by `seq <= 2048`, nor one past all memory by `seq >= 1`."""
    region = list(stated)
    for name in names:
        size = symbol(name)
        if name not in caches and is_possible([*region, size >= 1]):
            region.append(size >= 1)
        is_open = any(name in symbols_of(part) for part in stated) and is_possible([*region, size >= 2**62])
        if is_open and is_possible([*region, size <= UNLIMITED]):
            region.append(size <= UNLIMITED)
    return region


def _refused(region: list[Cond], mentioned: Sequence[str], needs: Sequence[Cond]) -> dict[str, int] | None:
    """Values of the mentioned sizes in the region, with which no values of the other sizes meet the needs."""
    joint = []
    for need in related(needs, mentioned):
        if not need.symbols <= set(mentioned):
            joint.append(need)
        elif is_possible([*region, negate(need)]):
            return _extreme(mentioned, [*region, negate(need)], largest=False)
    # Each choice of the other sizes clears the part of the region that runs with it. Large sizes clear the most.
    left = list(region)
    for _ in range(_MOST_ROUNDS):
        if not joint or not is_possible(left):
            return None
        sizes = _extreme(mentioned, left, largest=True)
        rest = [substitute_in(need, sizes) for need in joint]
        if not is_possible(rest):
            return _shrunk(sizes, region, joint)
        choice = _extreme(sorted(symbols_of(all_of(*joint)) - sizes.keys()), rest, largest=False)
        left.append(negate(_cleared(all_of(*joint), sizes, choice)))
    raise Undecided


def _cleared(need: Cond, sizes: Mapping[str, int], choice: Mapping[str, int]) -> Cond:
    """Where `need` is met by the chosen sizes. One that is just large enough, as `total` for `past + seq`, follows."""
    for name, chosen in choice.items():
        value: Dim = chosen
        for case in (case for part in conjuncts(need) for case in disjuncts(part)):
            if isinstance(case, Comparison) and case.relation != "!=" and not case.symbols.isdisjoint(sizes):
                coefficient, rest = split(case.expr, intern_atom("symbol", (), name))
                is_tight = holds(eq(case.expr, 0), {**sizes, **choice})
                if coefficient in (1, -1) and is_tight and name not in symbols_of(rest):
                    value = -coefficient * rest
        need = all_of(substitute_in(need, {name: value}), value >= 0)
    return need


def _extreme(names: Sequence[str], conditions: Sequence[Cond], largest: bool) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for name in names:
        sizes[name] = (greatest if largest else least)(symbol(name), conditions) or 0
        conditions = [substitute_in(condition, sizes) for condition in conditions]
    return sizes


def _shrunk(sizes: dict[str, int], region: Sequence[Cond], needs: Sequence[Cond]) -> dict[str, int]:
    """Halves its way to refused sizes that lie next to some that are not. One size can make room for another."""
    for name in [*sizes] * 2:
        low = -1
        while sizes[name] - low > 1:
            trial = sizes | {name: (low + sizes[name]) // 2}
            inside = all(holds(condition, trial) for condition in region)
            if inside and satisfy([substitute_in(need, trial) for need in needs]).possible is False:
                sizes = trial
            else:
                low = trial[name]
    return sizes


def _to_suit(sizes: Mapping[str, int], needs: Sequence[Cond]) -> dict[str, int]:
    kept: list[Cond] = []
    for need in needs:
        if satisfy([*kept, rest := substitute_in(need, sizes)]).possible:
            kept.append(rest)
    names = sorted({name for need in needs for name in symbols_of(need)} - sizes.keys())
    return _extreme(names, kept, largest=False)


def _first_broken(solution: Solution, required: Sequence[Constraint], sizes: Mapping[str, int]) -> Constraint | None:
    """The log has the nodes in an order in which they can run, while a listed requirement may sum up several."""
    of_nodes = [e for e in solution.store.log if not e.assumed and not e.derived and not isinstance(e.source, str)]
    for entry in (*of_nodes, *required):
        if symbols_of(entry.condition) <= sizes.keys() and not holds(entry.condition, sizes):
            return Constraint(requirements.readable(entry.condition), entry.source)
    return None
