"""What the factoid lattices share: the meet of two dims or elements."""

from __future__ import annotations

from typing import TypeAlias

from ..dims import Cond, Condition, Expr, all_of, eq, implies, select
from ..errors import ConflictError

Element: TypeAlias = "int | float | str | Expr | Condition | None"
"""One entry of a tensor. A bool that depends on sizes is a `Condition`; None is unknown."""


def meet(left: Element, right: Element, equations: list[Cond] | None) -> Element:
    """Only two different constants clash. Otherwise the simpler side is kept, and `equations` gets their equality."""
    if left is None or right is None or left is right or left == right or (left != left and right != right):
        return right if left is None else left
    if not isinstance(left, Expr | Condition) and not isinstance(right, Expr | Condition):
        raise ConflictError(f"{left!r} is not {right!r}")
    if equations is not None:
        equations.append(equality(left, right))
    return simplest(left, right)


def simplest(*elements: Element) -> Element:
    return min(elements, key=lambda e: (e.size, e.key) if isinstance(e, Expr | Condition) else (0, repr(e)))


def equality(left: Element, right: Element) -> Cond:
    """The condition that two elements are the same; a NaN is the same as a NaN."""
    if isinstance(left, bool | Condition) and isinstance(right, bool | Condition):
        return all_of(implies(left, right), implies(right, left))
    left, right = _as_integer(left), _as_integer(right)
    if isinstance(left, int | Expr) and isinstance(right, int | Expr):
        return eq(left, right)
    return left == right or (left != left and right != right)


def _as_integer(element: Element) -> Element:
    if isinstance(element, Condition):
        return select(element, 1, 0)
    return int(element) if isinstance(element, float) and element.is_integer() else element
