"""Facts of the values that are not tensors: sequences, optionals and maps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias, cast

from ..dims import Cond, Condition, Dim, Expr, eq, text
from ..errors import ConflictError
from .lattice import Element, meet
from .shapes import ShapeFactoid
from .tensor import InferenceFact
from .types import TypeFactoid
from .values import ValueFactoid

Container: TypeAlias = "SequenceFact | OptionalFact | MapFact"
Fact: TypeAlias = "InferenceFact | Container"


@dataclass(frozen=True)
class SequenceFact:
    """`element` holds of every item, so it says nothing where there is none. `items` lists them when it can."""

    element: Fact = field(default_factory=InferenceFact)
    length: Dim | None = None
    items: tuple[Fact, ...] | None = None

    def __str__(self) -> str:
        return f"sequence({self.element})" + ("" if self.length is None else f"[{text(self.length)}]")


@dataclass(frozen=True)
class OptionalFact:
    """`element` holds of the content where there is one."""

    element: Fact = field(default_factory=InferenceFact)
    present: Cond | None = None

    def __str__(self) -> str:
        return f"optional({self.element})"


@dataclass(frozen=True)
class MapFact:
    key: TypeFactoid = field(default_factory=TypeFactoid)
    element: Fact = field(default_factory=InferenceFact)

    def __str__(self) -> str:
        return f"map({self.key}, {self.element})"


def unify(left: Fact, right: Fact, equations: list[Cond] | None = None) -> Fact:
    """The meet of any two facts. A container may be empty, so its element's dims give no equations."""
    if InferenceFact() in (left, right):
        return right if left == InferenceFact() else left
    if isinstance(left, InferenceFact) and isinstance(right, InferenceFact):
        return left.unify(right, equations)
    if isinstance(left, SequenceFact) and isinstance(right, SequenceFact):
        items = left.items if right.items is None else right.items
        if left.items is not None and right.items is not None:
            if equations is not None:
                equations.append(eq(len(left.items), len(right.items)))
            items = tuple(unify(a, b, equations) for a, b in zip(left.items, right.items))
        length = cast("Dim | None", meet(left.length, right.length, equations))
        return SequenceFact(_unify_content(left.element, right.element), length, items)
    if isinstance(left, OptionalFact) and isinstance(right, OptionalFact):
        present = cast("Cond | None", meet(left.present, right.present, equations))
        return OptionalFact(_unify_content(left.element, right.element), present)
    if isinstance(left, MapFact) and isinstance(right, MapFact):
        return MapFact(left.key.unify(right.key), _unify_content(left.element, right.element))
    raise ConflictError(f"{left} is not {right}")


def _unify_content(left: Fact, right: Fact) -> Fact:
    try:
        return unify(left, right)
    except ConflictError:
        if isinstance(left, InferenceFact) and isinstance(right, InferenceFact):
            left.type.unify(right.type)
            return left
        raise


def map_symbolic(fact: Fact, change: Callable[[Expr | Condition], Element]) -> Fact:
    """The fact with each symbolic dim and element passed through `change`, which may forget one by giving None."""

    def one(element: Element) -> Element:
        return change(element) if isinstance(element, Expr | Condition) else element

    if isinstance(fact, InferenceFact):
        dims = cast("tuple[Dim | None, ...]", tuple(map(one, fact.shape.dims)))
        elements = None if fact.value.elements is None else tuple(map(one, fact.value.elements))
        return InferenceFact(
            fact.type, ShapeFactoid(dims, fact.shape.open), ValueFactoid(elements, one(fact.value.fill))
        )
    element = map_symbolic(fact.element, change)
    if isinstance(fact, SequenceFact):
        items = None if fact.items is None else tuple(map_symbolic(item, change) for item in fact.items)
        return SequenceFact(element, cast("Dim | None", one(fact.length)), items)
    if isinstance(fact, OptionalFact):
        return OptionalFact(element, cast("Cond | None", one(fact.present)))
    return MapFact(fact.key, element)
