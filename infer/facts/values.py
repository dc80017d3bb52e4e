"""The lattice of values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, floor, isfinite
from typing import Any

from numpy.typing import NDArray

from ..dims import Cond, Condition, Expr, all_of, maximum
from ..errors import ConflictError
from .display import ShownAsText
from .lattice import Element, meet

BETWEEN = "between("


@dataclass(frozen=True, repr=False)
class ValueFactoid(ShownAsText):
    """A tensor's `elements` in row-major order, or a `fill` that every element equals, or nothing."""

    elements: tuple[Element, ...] | None = None
    fill: Element = None
    between: tuple[Any, Any] | None = None
    """A stated range: each element is at least the first and at most the second, both numbers or dims."""

    def mapped(self, change: Callable[[Element], Element]) -> ValueFactoid:
        """With each element and bound passed through `change`, which may forget one by giving None."""
        low, high = map(change, self.between or (None, None))
        between = None if low is None or high is None else (low, high)
        return ValueFactoid(self.elements and tuple(map(change, self.elements)), change(self.fill), between)

    def unify(self, other: ValueFactoid, equations: list[Cond] | None = None) -> ValueFactoid:
        """The meet. Elements that may be equal do not clash: their equality is appended to `equations`."""
        met = self._unify_elements(other, equations)
        ranges = [side.between for side in (self, other) if side.between]
        if not ranges:
            return met
        low, high = _tighter(1, ranges[0][0], ranges[-1][0]), _tighter(-1, ranges[0][1], ranges[-1][1])
        listed = [item for item in (met.fill, *(met.elements or ())) if isinstance(item, int | float | Expr)]
        conditions = [is_between(item, low, high) for item in listed]
        if any(condition is False for condition in (*conditions, _ordered(low, high))):
            raise ConflictError(f"{self} is not {other}")
        if equations is not None:
            equations += [condition for condition in conditions if condition is not True]
        return replace(met, between=(low, high))

    def _unify_elements(self, other: ValueFactoid, equations: list[Cond] | None) -> ValueFactoid:
        fill = meet(self.fill, other.fill, equations)
        known = [side.elements for side in (self, other) if side.elements is not None]
        if not known:
            return ValueFactoid(None, fill)
        if len(known[0]) != len(known[-1]):
            raise ConflictError(f"{self} and {other} differ in length")
        return ValueFactoid(
            tuple(meet(meet(a, b, equations), fill, equations) for a, b in zip(*known[:1], known[-1])), fill
        )

    def keeps_range(self, array: NDArray[Any]) -> list[Cond]:
        """The conditions on sizes under which an array's elements are `between` the bounds."""
        if self.between is None or not array.size:
            return []
        if array.dtype.kind in "OUSc":
            return [False]
        return [is_between(extreme.item() + 0, *self.between) for extreme in (array.min(), array.max())]

    def concretize(self) -> tuple[Element, ...] | None:
        """The elements, once each is a constant."""
        return self.elements if self.elements is not None and all(map(is_constant, self.elements)) else None

    def __str__(self) -> str:
        if self.elements is not None:
            return f"[{', '.join('?' if element is None else repr(element) for element in self.elements)}]"
        if self.fill is not None:
            return f"all({self.fill!r})"
        return "?" if self.between is None else f"{BETWEEN}{self.between[0]!r}, {self.between[1]!r})"


def is_between(item: Any, low: Any, high: Any) -> Cond:
    """Of numbers and dims. NaN is between none."""
    return all_of(_ordered(low, item), _ordered(item, high))


def _ordered(first: Any, second: Any) -> Cond:
    """`first <= second`, where a dim may meet a float."""
    if isinstance(first, float) and isinstance(second, Expr):
        return ceil(first) <= second if isfinite(first) else first < 0
    if isinstance(first, Expr) and isinstance(second, float):
        return first <= floor(second) if isfinite(second) else second > 0
    found: Cond = first <= second
    return found


def _tighter(sign: int, first: Any, second: Any) -> Any:
    """The greater of two lower bounds, or with the sign -1 the lesser of two upper ones."""
    if isinstance(is_second := _ordered(sign * first, sign * second), bool):
        return second if is_second else first
    return sign * maximum(*[ceil(sign * b) if isinstance(b, float) else sign * b for b in (first, second)])


def is_constant(element: Element) -> bool:
    return element is not None and not isinstance(element, Expr | Condition)
