"""Valid sizes at which to plot a formula: a ladder of values for each size, with the others held where they can be."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from infer.checking.sizes import at_least
from infer.constraints.search import related
from infer.dims import Cond, substitute_in, symbol, symbols_of
from infer.dims.evaluation import holds
from infer.queries.optimum import Undecided, greatest, least
from infer.solving import Solution
from infer.values import batch_axes

MOST_LADDERS = 8
"""Each takes some searches for every point."""

_USUAL_SIZE = 256
_LADDER_END = 4096
_LEAST_SPAN = 256
"""A size that starts high, such as a number of audio samples, goes on to about this many times its least value."""


def valid_ladders(solution: Solution, names: Collection[str]) -> dict[str, list[dict[str, int]]]:
    """All are over the solver's symbols. Each point has all the `names`, and meets the requirements and assumptions."""
    store = solution.store
    ordered = sorted(names, key=store.symbols.precedence)
    batch = {solution.declared_dim(name, axis) for name, axis in batch_axes(solution).items()}
    conditions = related(at_least(solution, 1, store.conditions()), frozenset(names))
    ladders = {}
    with suppress(Undecided):
        usual = _nearest({name: 1 if symbol(name) in batch else _USUAL_SIZE for name in ordered}, conditions)
        # The batch comes last: cost is nearly always linear in it.
        for name in sorted(ordered[:MOST_LADDERS], key=lambda name: symbol(name) in batch):
            others = {other: size for other, size in usual.items() if other != name}
            points = [_nearest({name: rung} | others, conditions) for rung in _rungs(name, usual[name], conditions)]
            distinct = {point[name]: {key: point[key] for key in ordered} for point in points if point[name]}
            if len(distinct) > 1:
                ladders[name] = [distinct[size] for size in sorted(distinct)]
    return ladders


def _rungs(name: str, usual: int, conditions: Sequence[Cond]) -> list[int]:
    first = least(symbol(name), [*conditions, symbol(name) >= 1]) or 1
    last = max(_LADDER_END, first * _LEAST_SPAN, usual)
    return [first, *(2**power for power in range(first.bit_length(), last.bit_length()))]


def _nearest(wanted: Mapping[str, int], conditions: Sequence[Cond]) -> dict[str, int]:
    """Each size in turn takes the first valid value from the wanted one up, or else the last below it."""
    if all(symbols_of(part) <= wanted.keys() and holds(part, wanted) for part in conditions):
        return dict(wanted)
    sizes = {}
    for name, value in wanted.items():
        size = symbol(name)
        found = least(size, [*conditions, size >= value])
        found = greatest(size, [*conditions, size < value]) if found is None else found
        if found is None:
            raise Undecided
        sizes[name] = found
        conditions = [substitute_in(part, {name: found}) for part in conditions]
    return sizes
