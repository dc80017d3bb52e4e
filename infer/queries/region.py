"""The valid sizes of a model's inputs: how far each can go, and choosing among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..constraints.search import related, satisfy
from ..constraints.store import Constraint, Store
from ..constraints.symbols import Role
from ..dims import Cond, Dim, Expr, evaluate, maximum, negate, substitute_in, symbol, symbols_of
from ..solving import Requirement, Solution, requirements
from .optimum import greatest, least

ENDLESS = 2**48
"""A size that can be so large has no limit."""

UNLIMITED = 2**24
"""A size that can pass this is limited by memory, not by the model."""


class SizeRegion:
    """The sizes that run and meet what was asked. There are some. Any method may raise Undecided."""

    def __init__(
        self, solution: Solution, texts: Sequence[str], asked: Sequence[Cond], targets: Sequence[tuple[Dim, int]]
    ) -> None:
        """`asked` has the condition of each text. `targets` are dims with the numbers that they should be near."""
        self.solution, self.texts, self._asked, self.targets = solution, texts, asked, targets
        self.conditions = _without_empty_tensors(solution.store, [*solution.store.conditions(), *asked])
        self.ranges = self._ranges()
        """By the solver's name of each size, the least and the greatest that it can be."""

    def narrow(self, conditions: Sequence[Cond]) -> bool:
        """Keeps the sizes that also meet these, unless there are none."""
        if not satisfy([*self.conditions, *conditions]).possible:
            return False
        self.conditions += conditions
        self.ranges = self._ranges()
        return True

    def size(self, name: str) -> Dim:
        """Over the free sizes."""
        return self.solution.store.simplify(symbol(name))

    def _ranges(self) -> dict[str, tuple[int, int | None]]:
        return {name: self._range(self.size(name)) for name in input_symbols(self.solution.store)}

    def _range(self, size: Dim) -> tuple[int, int | None]:
        bearing = related(self.conditions, symbols_of(size))
        unlimited = satisfy([*bearing, size >= UNLIMITED]).possible is not False
        return least(size, bearing) or 0, None if unlimited else greatest(size, bearing)

    def smallest(self, further: Sequence[Cond] = ()) -> dict[str, int]:
        return smallest_sizes(self.solution.store, [*self.conditions, *further])

    def restrictions(self) -> list[Requirement]:
        """The requirements and the user's conditions that some sizes within the ranges break."""
        solution, symbols = self.solution, self.solution.store.symbols
        inside = Store(symbols)
        for name, (low, high) in self.ranges.items():
            inside.add(Constraint(symbol(name) >= low, ""))
            inside.add(Constraint(high is None or symbol(name) <= high, ""))
        by_user = {str(statement) for statement in solution.statements if statement.by_user}
        stated = [entry for entry in solution.store.log if entry.source in by_user and not entry.derived]
        asked = map(Constraint, [solution.names.spread(part, solution.store) for part in self._asked], self.texts)
        found: dict[Cond, Requirement] = {}
        for entry in (*requirements.required(solution), *stated, *asked):
            left = inside.view.condition(entry.condition)
            if symbols.of_inputs(left) and satisfy([*inside.conditions(), negate(left)]).possible is not False:
                shown = Constraint(requirements.readable(left), entry.source)
                found.setdefault(left, requirements.show_requirement(solution, shown))
        return list(found.values())


def nearest_sizes(store: Store, targets: Sequence[tuple[Dim, int]]) -> dict[str, int]:
    """The free input sizes at which these dims are nearest to these numbers. Raises Undecided."""
    usual = _without_empty_tensors(store, store.conditions())
    return smallest_sizes(store, [*usual, *closest(targets, usual)])


def closest(targets: Sequence[tuple[Dim, int]], conditions: Sequence[Cond]) -> list[Cond]:
    """The condition that the total distance is the least that it can be."""
    distance = sum([maximum(dim - size, size - dim) for dim, size in targets])
    return [distance <= (least(distance, conditions) or 0)]


def input_symbols(store: Store) -> list[str]:
    """The named ones, and those without a name that the graph leaves free."""
    origins, solved = store.symbols.origins, store.known.solved
    return [n for n, o in origins.items() if o.role is Role.NAMED or (o.role is Role.UNNAMED and n not in solved)]


def free_sizes(store: Store) -> list[str]:
    return [name for name in input_symbols(store) if name not in store.known.solved]


def _without_empty_tensors(store: Store, conditions: Sequence[Cond]) -> list[Cond]:
    return [*conditions, *not_empty(store, conditions)]


def not_empty(store: Store, conditions: Sequence[Cond]) -> list[Cond]:
    """That sizes are positive, as far as the conditions allow. Nobody means a batch of 0; only a cache starts empty."""
    names = [name for name in input_symbols(store) if name not in store.symbols.may_be_empty]
    return possible_bounds(store, names, 1, conditions)


def possible_bounds(store: Store, names: Sequence[str], low: int, conditions: Sequence[Cond]) -> list[Cond]:
    """That each size is at least `low`, if the conditions and the bounds before it allow that."""
    bounds = [store.simplify(symbol(name)) >= low for name in names]
    if satisfy([*conditions, *bounds], effort=0).possible:
        return bounds
    granted: list[Cond] = []
    for bound in bounds:
        if satisfy([*conditions, *granted, bound]).possible:
            granted.append(bound)
    return granted


def smallest_sizes(store: Store, conditions: Sequence[Cond]) -> dict[str, int]:
    """The smallest sizes, taken in the order of the inputs."""
    remaining, sizes = _without_empty_tensors(store, conditions), {}
    for name in free_sizes(store):
        sizes[name] = least(symbol(name), remaining) or 0
        remaining = [substitute_in(condition, sizes) for condition in remaining]
    return sizes


def named_sizes(solution: Solution, store: Store, sizes: Mapping[str, int]) -> dict[str, int]:
    values = {name: store.simplify(symbol(name)) for name in input_symbols(store)}
    known = {
        name: value for name, value in values.items() if not isinstance(value, Expr) or value.symbols <= sizes.keys()
    }
    return {solution.names.name(name): evaluate(value, sizes) for name, value in known.items()}
