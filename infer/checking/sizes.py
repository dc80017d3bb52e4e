"""The sizes that a model's inputs declare, and the values of them that people mean."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..constraints import satisfy
from ..dims import Cond, Dim, evaluate, symbol, symbols_of
from ..queries.region import possible_bounds
from ..solving import Solution


def declared_dims(solution: Solution) -> dict[str, list[Dim]]:
    """By input. A size is still its symbol here if the graph has fixed it."""
    found = {}
    for tensor in solution.inputs:
        dims = [solution.declared_dim(tensor.name, axis) for axis in range(tensor.known_rank or 0)]
        if None not in dims:
            found[tensor.name] = [dim for dim in dims if dim is not None]
    return found


def declared_sizes(solution: Solution) -> list[str]:
    dims = [dim for dims in declared_dims(solution).values() for dim in dims]
    return list(dict.fromkeys(name for dim in dims for name in sorted(symbols_of(dim))))


def at_least(solution: Solution, least: int, conditions: Sequence[Cond]) -> list[Cond]:
    """The conditions, with that bound on each size that can meet it. A bound of 1 spares a cache's length."""
    store = solution.store
    names = [name for name in declared_sizes(solution) if least > 1 or name not in store.symbols.may_be_empty]
    return [*conditions, *possible_bounds(store, names, least, conditions)]


def witness(solution: Solution, condition: Cond = True, least: int = 1) -> dict[str, int] | None:
    """Input sizes that run and meet the condition, by the names that people see. None if none are found."""
    store = solution.store
    found = satisfy([*at_least(solution, least, at_least(solution, 1, store.conditions())), condition])
    if not found.possible:
        return None
    sizes = {name: store.simplify(symbol(name)) for name in declared_sizes(solution)}
    values = {name: 1 for size in sizes.values() for name in symbols_of(size)} | found.sizes
    return {solution.names.name(name): evaluate(size, values) for name, size in sizes.items()}


def in_words(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def conjunction(conditions: Iterable[Cond]) -> str:
    """As they are listed, where one condition would merge and reorder them."""
    parts = list(map(str, conditions))
    return " and ".join(f"({part})" if " or " in part and len(parts) > 1 else part for part in parts)


def assigned(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())
