"""The smallest value that a dim can take under conditions."""

from __future__ import annotations

from collections.abc import Sequence

from ..constraints.search import related, satisfy
from ..dims import Cond, Dim, Expr, evaluate, symbols_of
from ..dims.bounds import Bounds


class Undecided(Exception):
    """The solver gave up on a question along the way."""


def is_possible(conditions: Sequence[Cond]) -> bool:
    """Raises Undecided."""
    possible = satisfy(conditions).possible
    if possible is None:
        raise Undecided
    return possible


def least(dim: Dim, conditions: Sequence[Cond]) -> int | None:
    """None if the conditions that bear on the dim cannot hold."""
    if any(condition is False for condition in conditions):
        return None
    if not isinstance(dim, Expr):
        return dim
    bearing = related(conditions, dim.symbols)

    def below(limit: int | None) -> int | None:
        outcome = satisfy([*bearing, limit is None or dim <= limit])
        if outcome.possible is None:
            raise Undecided
        return evaluate(dim, dict.fromkeys(symbols_of(dim), 0) | outcome.sizes) if outcome.possible else None

    best, floor, step = below(None), Bounds().interval(dim)[0], 1
    # Steps grow while they succeed, and never pass the middle of what is left: a near optimum is found at once.
    while best is not None and best > floor:
        limit = max(best - step, (floor + best - 1) // 2)
        found = below(limit)
        best, floor, step = (best, limit + 1, step) if found is None else (found, floor, step * 256)
    return best


def greatest(dim: Dim, conditions: Sequence[Cond]) -> int | None:
    found = least(-dim, conditions)
    return None if found is None else -found


def neighbours(dim: Dim, size: int, conditions: Sequence[Cond]) -> list[int]:
    """The possible values of a dim next below and next above a size, as far as they exist."""
    try:
        sides = greatest(dim, [*conditions, dim < size, dim >= 1]), least(dim, [*conditions, dim > size])
    except Undecided:
        return []
    return [side for side in sides if side is not None]
