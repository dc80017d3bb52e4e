"""The lattice of values."""

from __future__ import annotations

from dataclasses import dataclass

from ..dims import Cond, Condition, Expr
from ..errors import ConflictError
from .display import ShownAsText
from .lattice import Element, meet


@dataclass(frozen=True, repr=False)
class ValueFactoid(ShownAsText):
    """A tensor's `elements` in row-major order, or a `fill` that every element equals, or nothing."""

    elements: tuple[Element, ...] | None = None
    fill: Element = None

    def unify(self, other: ValueFactoid, equations: list[Cond] | None = None) -> ValueFactoid:
        """The meet. Elements that may be equal do not clash: their equality is appended to `equations`."""
        fill = meet(self.fill, other.fill, equations)
        known = [side.elements for side in (self, other) if side.elements is not None]
        if not known:
            return ValueFactoid(None, fill)
        if len(known[0]) != len(known[-1]):
            raise ConflictError(f"{self} and {other} differ in length")
        return ValueFactoid(
            tuple(meet(meet(a, b, equations), fill, equations) for a, b in zip(*known[:1], known[-1])), fill
        )

    def concretize(self) -> tuple[Element, ...] | None:
        """The elements, once each is a constant."""
        return self.elements if self.elements is not None and all(map(is_constant, self.elements)) else None

    def __str__(self) -> str:
        if self.elements is not None:
            return f"[{', '.join('?' if element is None else repr(element) for element in self.elements)}]"
        return "?" if self.fill is None else f"all({self.fill!r})"


def is_constant(element: Element) -> bool:
    return element is not None and not isinstance(element, Expr | Condition)
