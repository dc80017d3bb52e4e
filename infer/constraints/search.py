"""Whether conditions can hold together: by trying and repairing sizes first, by z3 as the last resort."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from threading import Event, Thread
from typing import Any, NamedTuple

from ..dims import MAX_SIZE, Cond, Condition, Expr, holds, substitute_in, symbol, symbols_of, to_z3
from ..dims.bounds import Bounds, Interval
from ..dims.conditions import Comparison, conjuncts
from ..dims.expr import from_atom
from ..dims.sets import ALL_SIZES, SizeSet
from ..dims.univariate import solutions
from .bisection import bisect, suits_bisection
from .deadline import check_time

RESOURCE_LIMIT = 2_000_000
"""z3's own count of work per question. Unlike a time limit, it gives the same answer on every machine."""

_STARTS = (1, 2, 0, 7, 64)
_REPAIRS = 8
_ROUNDS = 4
_SECONDS_BETWEEN_LOOKS = 0.05


class Satisfiability(NamedTuple):
    possible: bool | None
    """None if it was not decided."""
    sizes: dict[str, int]
    """If possible, a size for each symbol."""


def satisfy(conditions: Iterable[Cond], effort: int = RESOURCE_LIMIT) -> Satisfiability:
    """`effort` limits z3; at 0 it is not asked."""
    check_time()
    parts = [part for condition in conditions for part in conjuncts(condition)]
    if any(part is False for part in parts):
        return Satisfiability(False, {})
    sizes: dict[str, int] = {}
    possible: bool | None = True
    for group in _independent([part for part in parts if isinstance(part, Condition)]):
        outcome = _by_trial(tuple(group))
        if outcome.possible is None and effort:
            outcome = _by_z3(group, effort)
        if outcome.possible is False:
            return Satisfiability(False, {})
        possible = possible and outcome.possible
        sizes |= outcome.sizes
    return Satisfiability(possible, sizes if possible else {})


def related(conditions: Iterable[Cond], names: Iterable[str]) -> list[Condition]:
    """Those of the conditions that bear on `names`, directly or through each other."""
    wanted = set(names)
    groups = _independent([condition for condition in conditions if isinstance(condition, Condition)])
    return [part for group in groups if any(wanted & part.symbols for part in group) for part in group]


def _independent(conditions: Sequence[Condition]) -> list[list[Condition]]:
    leader: dict[str, str] = {}

    def find(name: str) -> str:
        while (up := leader.setdefault(name, name)) != name:
            leader[name] = name = leader[up]
        return name

    for condition in conditions:
        first, *others = sorted(condition.symbols)
        for name in others:
            leader[find(name)] = find(first)
    groups: dict[str, list[Condition]] = {}
    for condition in conditions:
        groups.setdefault(find(min(condition.symbols)), []).append(condition)
    return list(groups.values())


def sizes_of(name: str, conditions: Iterable[Cond]) -> SizeSet:
    """The sizes that the conditions on `name` alone allow. Those that cannot be solved exactly are passed over."""
    domain = ALL_SIZES
    for condition in conditions:
        if condition is False:
            return SizeSet.between(1, 0)
        if isinstance(condition, Condition) and condition.symbols == {name}:
            own = solutions(condition)
            parts = None if own is None else domain.partition(own)
            domain = parts[0] if parts else domain
    return domain


@lru_cache(maxsize=2**12)
def _by_trial(conditions: tuple[Condition, ...]) -> Satisfiability:
    """A search for sizes asks about one group after another, and each time about all the others again."""
    names = sorted({name for condition in conditions for name in condition.symbols})
    domains = {name: sizes_of(name, conditions) for name in names}
    if not all(domains.values()) or _bounds_clash(conditions, domains):
        return Satisfiability(False, {})
    for start in _STARTS:
        sizes = {name: _near(domains[name], start) for name in names}
        moved: list[str] = []
        for _ in range(_REPAIRS + 2 * len(names)):
            broken = next((condition for condition in conditions if not holds(condition, sizes)), None)
            if broken is None:
                return Satisfiability(True, sizes)
            order = sorted(broken.symbols, key=lambda name: (moved.count(name), name))
            held = [condition for condition in conditions if holds(condition, sizes)]
            own = [condition for condition in held if len(condition.symbols) == 1]
            # Where no move keeps all that holds, one that breaks a joint condition hands the problem on.
            repaired = next((name for kept in (held, own) for name in order if _move(name, broken, kept, sizes)), None)
            if repaired is None:
                break
            moved.append(repaired)
    if suits_bisection(conditions):
        return Satisfiability(*bisect(conditions, domains))
    return Satisfiability(None, {})


def _bounds_clash(conditions: Sequence[Condition], domains: dict[str, SizeSet]) -> bool:
    """Whether passing bounds from term to term, through the joint comparisons, leaves some size without a value."""
    ranges = {symbol(name): (domain.low, domain.high) for name, domain in domains.items()}
    joint = [c for c in conditions if isinstance(c, Comparison) and c.relation != "!=" and len(c.symbols) > 1]
    nonnegatives = [c.expr for c in joint] + [-c.expr for c in joint if c.relation == "=="]
    for _ in range(_ROUNDS):
        bounds, before = Bounds(dict(ranges)), dict(ranges)
        for dim in nonnegatives:
            slack = bounds.interval(dim)[1]
            if slack < 0:
                return True
            if isinstance(dim, Expr):
                _narrow_terms(dim, slack, before, ranges)
        if any(low > high for low, high in ranges.values()):
            return True
        if ranges == before:
            break
    return False


def _narrow_terms(dim: Expr, slack: int, before: dict[Expr, Interval], ranges: dict[Expr, Interval]) -> None:
    """`dim` is at most `slack` within the ranges `before`. As it is not negative, no term may lose more than that."""
    for (atom, *others), coefficient in dim.terms:
        if atom.name and not others:
            size = from_atom(atom)
            low, high = before[size]
            if coefficient > 0:
                low = high - slack // coefficient
            else:
                high = low + slack // -coefficient
            ranges[size] = (max(low, ranges[size][0]), min(high, ranges[size][1]))


def _move(name: str, broken: Condition, kept: list[Condition], sizes: dict[str, int]) -> bool:
    """Change one size so that `broken` holds along with `kept`."""
    others = {other: size for other, size in sizes.items() if other != name}
    domain = sizes_of(name, [substitute_in(c, others) for c in (broken, *kept) if name in c.symbols])
    if not domain or sizes[name] in domain:
        return False
    sizes[name] = _near(domain, sizes[name])
    return True


def _near(domain: SizeSet, size: int) -> int:
    above = domain.at_least(size)
    return domain.high if above is None else above


def z3_solver(conditions: Iterable[Cond]) -> Any:
    """A fresh z3 solver, under the resource limit, that holds the conditions and the range of each size."""
    import z3

    conditions = list(conditions)
    solver = z3.Solver(ctx=z3.Context())
    solver.set("rlimit", RESOURCE_LIMIT)
    # z3 would take Ctrl-C for a reason to answer "unknown", and its handler of the signal can crash.
    solver.set("ctrl_c", False)
    solver.add(*[to_z3(condition, solver.ctx) for condition in conditions])
    for name in sorted({name for condition in conditions for name in symbols_of(condition)}):
        solver.add(z3.Int(name, solver.ctx) >= 0, z3.Int(name, solver.ctx) <= MAX_SIZE)
    return solver


def z3_check(solver: Any) -> Any:
    """z3 works in a thread of its own, so that this one can see Ctrl-C and the time limit."""
    results: list[Any] = []
    done = Event()

    def check() -> None:
        try:
            results.append(solver.check())
        except Exception as error:
            results.append(error)
        done.set()

    thread = Thread(target=check, daemon=True)
    try:
        thread.start()
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            check_time()
    finally:
        while thread.is_alive() and not done.is_set():
            solver.ctx.interrupt()
            done.wait(_SECONDS_BETWEEN_LOOKS)
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]


def _by_z3(conditions: list[Condition], effort: int = RESOURCE_LIMIT) -> Satisfiability:
    import z3

    solver = z3_solver(conditions)
    solver.set("rlimit", effort)
    answer = z3_check(solver)
    if answer != z3.sat:
        return Satisfiability(False if answer == z3.unsat else None, {})
    model, names = solver.model(), sorted({name for condition in conditions for name in condition.symbols})
    sizes = {name: model.eval(z3.Int(name, solver.ctx), model_completion=True).as_long() for name in names}
    # z3 gives a division by zero whatever value suits it.
    return (
        Satisfiability(True, sizes)
        if all(holds(condition, sizes) for condition in conditions)
        else Satisfiability(None, {})
    )
