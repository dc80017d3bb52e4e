"""What the factoid lattices share: the meet of two dims or elements."""

from __future__ import annotations

from typing import TypeAlias

from ..dims import Cond, Condition, Expr, all_of, eq, implies
from ..errors import ConflictError

Element: TypeAlias = "int | float | str | Expr | Condition | None"
"""One entry of a tensor. A bool that depends on sizes is a `Condition`; None is unknown."""


def meet(left: Element, right: Element, equations: list[Cond] | None) -> Element:
    """Only two different constants clash. Otherwise the simpler side is kept, and `equations` gets their equality."""
    if left is None or right is None or left is right or left == right:
        return right if left is None else left
    if not isinstance(left, Expr | Condition) and not isinstance(right, Expr | Condition):
        raise ConflictError(f"{left!r} is not {right!r}")
    if equations is not None:
        equations.append(equality(left, right))
    return min(left, right, key=lambda side: (side.size, side.key) if isinstance(side, Expr | Condition) else (0, ""))


def equality(left: Element, right: Element) -> Cond:
    if isinstance(left, bool | Condition) and isinstance(right, bool | Condition):
        return all_of(implies(left, right), implies(right, left))
    if isinstance(left, int | Expr) and isinstance(right, int | Expr):
        return eq(left, right)
    return left == right
