"""The store's log as short lists for people: what the model requires of its inputs, and what was assumed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..constraints.search import related, satisfy
from ..constraints.store import Assumed, Constraint, Contradiction, Source, Store
from ..constraints.symbols import Role
from ..dims import MAX_SIZE, Cond, Condition, negate, substitute_in, symbol, symbols_of
from ..dims.conditions import conjuncts, disjuncts
from ..dims.sets import ALL_SIZES, SizeSet
from ..dims.univariate import solutions
from ..solver import tensor_of
from .solution import Solution

MAX_COMPARED = 48
"""Longer lists are not searched for conditions that the others imply."""

_PRUNING_EFFORT = 20_000


@dataclass(frozen=True)
class Requirement:
    """A condition on the input sizes without which the run fails, and the node that imposes it."""

    condition: Cond
    node: str
    op_type: str

    def __str__(self) -> str:
        return str(self.condition)


@dataclass(frozen=True)
class Assumption:
    """A condition that rules out a degenerate run. Facts need not hold of runs that break it."""

    condition: Cond
    node: str
    op_type: str
    reason: str

    def __str__(self) -> str:
        return str(self.condition)


def required(solution: Solution) -> list[Constraint]:
    """Over the solver's symbols, with neither duplicates nor conditions that the others imply.

    The conditions of a contract are among them, since the user has not stated those and must learn of them.
    """
    log = _current(solution)
    stored = {str(statement): statement.contract for statement in solution.statements if statement.contract}

    def is_stated(entry: Constraint) -> bool:
        return isinstance(entry.source, str) and entry.source not in stored

    stated = [entry for entry in log if is_stated(entry) and not entry.assumed]
    context = [entry for entry in log if entry.assumed not in (None, Assumed.EMPTY)] + stated
    of_inputs = solution.store.symbols.of_inputs
    entries = [e for e in log if not e.assumed and not is_stated(e) and of_inputs(e.condition)]
    entries = [replace(e, source=stored[e.source]) if isinstance(e.source, str) else e for e in entries]
    while True:
        single = _merge_by_symbol([entry for entry in entries if _sizes(entry) is not None])
        view = _store_of(solution, [entry for entry in (*single, *context) if _sizes(entry) is not None])
        joint = [entry for entry in entries if _sizes(entry) is None]
        simpler = [
            replace(entry, condition=part)
            for entry in joint
            for part in conjuncts(solution.names.spread(view.view.condition(entry.condition), view))
            if isinstance(part, Condition)
        ]
        entries = [*single, *{entry.condition: entry for entry in reversed(simpler)}.values()]
        if all(_sizes(entry) is None for entry in simpler):
            return _in_order(solution, _without_implied(solution, entries, stated))


def required_of_data(solution: Solution) -> list[Constraint]:
    """What nodes need of the sizes that depend on data, beyond the bounds that those have anyway."""
    symbols = solution.store.symbols
    given: list[Constraint] = []
    needed: list[Constraint] = []
    for entry in solution.store.log:
        role = symbols.role(entry.condition)
        if role <= Role.DATA and not entry.derived and entry.condition is not True:
            origins = [symbols.origins.get(name) for name in symbols_of(entry.condition)]
            tensors = [tensor_of(origin) for origin in origins if origin and origin.role is Role.DATA]
            is_bound = any(tensor and tensor.producer is entry.source for tensor in tensors)
            is_need = tensors and not is_bound and not entry.assumed and not isinstance(entry.source, str)
            (needed if is_need else given).append(entry)
    single = _merge_by_symbol([entry for entry in needed if _sizes(entry) is not None])
    view = _store_of(solution, [*given, *single]) if needed else solution.store
    joint = {e.condition: e for e in reversed(needed) if _sizes(e) is None and not view.decide(e.condition)}
    return _in_order(solution, _without_implied(solution, [*single, *joint.values()], given))


def assumed(solution: Solution) -> list[Constraint]:
    """Requirements that came later rest on these, so none of them is used to drop one."""
    entries = [part for entry in _current(solution) if entry.assumed for part in _plainer(solution, entry)]
    single = [
        merged
        for kind in Assumed
        for merged in _merge_by_symbol([e for e in entries if e.assumed is kind and _sizes(e) is not None])
    ]
    view = _store_of(solution, [entry for entry in single if entry.assumed is not Assumed.EMPTY])
    joint: dict[object, Constraint] = {}
    for entry in entries:
        if entry.condition is True or (_sizes(entry) is None and not view.decide(entry.condition)):
            joint.setdefault((entry.condition, entry.assumed), entry)
    return _in_order(solution, [*single, *joint.values()])


def _plainer(solution: Solution, entry: Constraint) -> list[Constraint]:
    """`batch >= 1 or <the dims agree>` becomes `batch >= 1` if the model is found to need that anyway."""
    if entry.assumed is not Assumed.EMPTY:
        return [entry]
    for case in disjuncts(entry.condition):
        parts = [replace(entry, condition=part) for part in conjuncts(case)]
        if all(_sizes(part) == SizeSet.between(1, MAX_SIZE) for part in parts) and solution.store.decide(case):
            return parts
    return [entry]


def readable(condition: Cond) -> Cond:
    """A condition on one symbol as the set of sizes that it allows, where that is shorter."""
    sizes = solutions(condition) if isinstance(condition, Condition) else None
    if sizes is None:
        return condition
    return min(sizes.condition(symbol(min(symbols_of(condition)))), condition, key=lambda form: len(str(form)))


def show_requirement(solution: Solution, entry: Constraint) -> Requirement:
    return Requirement(solution.names.condition(entry.condition), *_node(entry.source))


def show_assumption(solution: Solution, entry: Constraint) -> Assumption:
    return Assumption(solution.names.condition(entry.condition), *_node(entry.source), str(entry.assumed))


def _node(source: Source) -> tuple[str, str]:
    return (source, "") if isinstance(source, str) else (source.name, source.op_type)


def _current(solution: Solution) -> list[Constraint]:
    """Without what was derived, and with the made-up symbols that were solved replaced by their values."""
    store = solution.store
    gone = {n: value for n, value in store.known.solved.items() if store.symbols.precedence(n)[0] is not Role.NAMED}
    entries = []
    for entry in (entry for entry in store.log if not entry.derived):
        if not any(name in gone for name in symbols_of(entry.condition)):
            entries.append(entry)
        elif entry.assumed:
            # The store has restated the rest. An assumption that helped to solve a symbol is now true on its face,
            # but is still relied on. It stays as it was, or as its reason alone if nobody could read it.
            on_its_face = substitute_in(entry.condition, store.known.solved) is True
            restated = on_its_face or substitute_in(entry.condition, gone)
            if entry.assumed is Assumed.EMPTY or restated is True:
                legible = entry.assumed is not Assumed.EMPTY and store.symbols.of_inputs(entry.condition)
                entries.append(entry if legible else replace(entry, condition=restated))
    return entries


def _sizes(entry: Constraint) -> SizeSet | None:
    return solutions(entry.condition) if isinstance(entry.condition, Condition) else None


def _merge_by_symbol(entries: Sequence[Constraint]) -> list[Constraint]:
    """For each symbol, the set that its conditions leave. Each part of it goes to the entry that completed it."""
    steps: dict[str, list[tuple[SizeSet, Constraint]]] = {}
    merged = []
    for entry in entries:
        history, own = steps.setdefault(min(symbols_of(entry.condition)), []), _sizes(entry)
        parts = None if own is None else (history[-1][0] if history else ALL_SIZES).partition(own)
        if parts is None or not parts[0]:
            merged.append(entry)
        elif parts[1]:
            history.append((parts[0], entry))
    for name, history in steps.items():
        if history:
            allowed = history[-1][0].condition(symbol(name))
            merged += [replace(_completed_by(part, history), condition=part) for part in conjuncts(allowed)]
    return merged


def _completed_by(part: Cond, history: Sequence[tuple[SizeSet, Constraint]]) -> Constraint:
    """The first entry after which only sizes that meet `part` were left; failing that, the last."""
    wanted = solutions(part) if isinstance(part, Condition) else None
    if wanted:
        for left, entry in history:
            cut = left.partition(wanted)
            if cut and not cut[1]:
                return entry
    return history[-1][1]


def _store_of(solution: Solution, entries: Iterable[Constraint]) -> Store:
    store = Store(solution.store.symbols)
    for entry in entries:
        trial = store.fork()
        try:
            trial.add(entry)
        except Contradiction:
            continue
        store = trial
    return store


def _without_implied(solution: Solution, entries: list[Constraint], given: list[Constraint]) -> list[Constraint]:
    if len(entries) > MAX_COMPARED:
        return entries
    # The longest are tried first, so that of two equivalent conditions the shorter stays.
    for entry in sorted(entries, key=lambda entry: -len(str(entry.condition))):
        if _is_implied(solution, entry.condition, [other for other in (*given, *entries) if other is not entry]):
            entries = [other for other in entries if other is not entry]
    return entries


def _is_implied(solution: Solution, condition: Cond, others: list[Constraint]) -> bool:
    """By the cheapest means that decides it. Conditions on one symbol alone have been merged already."""
    bearing = related([other.condition for other in others], symbols_of(condition))
    if not bearing or all(len(symbols_of(part)) <= 1 for part in (*bearing, condition)):
        return False
    exception = [*bearing, negate(condition)]
    possible = satisfy(exception, effort=0).possible
    if possible is not None:
        return not possible
    if _store_of(solution, [other for other in others if other.condition in bearing]).decide(condition):
        return True
    return satisfy(exception, _PRUNING_EFFORT).possible is False


def _in_order(solution: Solution, entries: list[Constraint]) -> list[Constraint]:
    """Conditions on one symbol first, as the inputs list the symbols."""
    precedence = solution.store.symbols.precedence

    def place(entry: Constraint) -> tuple[object, ...]:
        names = sorted(map(precedence, symbols_of(entry.condition)))
        words = str(entry.condition)
        return len(names), names, "%" in words, "<" in words, len(words), words

    return sorted(entries, key=place)
