"""Facts of the values that are not tensors: sequences, optionals and maps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, cast

from ..dims import Cond, Condition, Dim, Expr, eq, text
from ..errors import ConflictError
from .display import ShownAsText
from .lattice import Element, meet
from .shapes import ShapeFactoid
from .tensor import InferenceFact
from .types import TypeFactoid
from .values import ValueFactoid

Container: TypeAlias = "SequenceFact | OptionalFact | MapFact"
Fact: TypeAlias = "InferenceFact | Container"
Either: TypeAlias = Callable[[Any, Any], Any]
"""Joins two known dims or elements; gives None if nothing holds of both."""


class Chunks(NamedTuple):
    """On `axis`, the items of a sequence add up to `total`, and all but the last have `size`."""

    axis: int
    size: Dim
    total: Dim


@dataclass(frozen=True, repr=False)
class SequenceFact(ShownAsText):
    """`element` holds of every item, so it says nothing where there is none. `items` lists them when it can."""

    element: Fact = field(default_factory=InferenceFact)
    length: Dim | None = None
    items: tuple[Fact, ...] | None = None
    chunks: Chunks | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"sequence({self.element})" + ("" if self.length is None else f"[{text(self.length)}]")


@dataclass(frozen=True, repr=False)
class OptionalFact(ShownAsText):
    """`element` holds of the content where there is one."""

    element: Fact = field(default_factory=InferenceFact)
    present: Cond | None = None

    def __str__(self) -> str:
        return f"optional({self.element})"


@dataclass(frozen=True, repr=False)
class MapFact(ShownAsText):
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
        return SequenceFact(_unify_content(left.element, right.element), length, items, left.chunks or right.chunks)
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
        return InferenceFact(fact.type, ShapeFactoid(dims, fact.shape.open), fact.value.mapped(one))
    element = map_symbolic(fact.element, change)
    if isinstance(fact, SequenceFact):
        items = None if fact.items is None else tuple(map_symbolic(item, change) for item in fact.items)
        chunks = fact.chunks and cast("Any", tuple(map(one, fact.chunks)))
        chunks = Chunks(*chunks) if chunks and None not in chunks else None
        return SequenceFact(element, cast("Dim | None", one(fact.length)), items, chunks)
    if isinstance(fact, OptionalFact):
        return OptionalFact(element, cast("Cond | None", one(fact.present)))
    return MapFact(fact.key, element)


def join(left: Fact, right: Fact, either: Either, either_item: Either | None = None) -> Fact:
    """What holds of a value that meets one of two facts. `either_item` serves for what is said of all items at once."""

    def pairs(a: Sequence[Any], b: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(None if x is None or y is None else either(x, y) for x, y in zip(a, b))

    if InferenceFact() in (left, right):
        return kind_of(right if left == InferenceFact() else left)
    if isinstance(left, InferenceFact) and isinstance(right, InferenceFact):
        shape = ShapeFactoid(pairs(left.shape.dims, right.shape.dims), left.rank is None or left.rank != right.rank)
        a, b = left.value.elements, right.value.elements
        elements = pairs(a, b) if a is not None and b is not None and left.shape == right.shape else ()
        known = any(element is not None for element in elements)
        value = ValueFactoid(elements if known else None, *pairs([left.value.fill], [right.value.fill]))
        return InferenceFact(left.type if left.dtype else right.type, shape, value)
    if isinstance(left, OptionalFact) or isinstance(right, OptionalFact):
        first, second = (side if isinstance(side, OptionalFact) else OptionalFact(side, True) for side in (left, right))
        content = _only_content(first, second) or join(first.element, second.element, either, either_item)
        return OptionalFact(content, *pairs([first.present], [second.present]))
    if isinstance(left, SequenceFact) and isinstance(right, SequenceFact):
        items = None
        if left.items is not None and right.items is not None and len(left.items) == len(right.items):
            items = tuple(join(x, y, either) for x, y in zip(left.items, right.items))
        content = _only_content(left, right) or join(left.element, right.element, either_item or either)
        return SequenceFact(content, pairs([left.length], [right.length])[0], items)
    if isinstance(left, MapFact) and isinstance(right, MapFact):
        return MapFact(left.key, join(left.element, right.element, either_item or either))
    return InferenceFact()


def _only_content(left: SequenceFact | OptionalFact, right: SequenceFact | OptionalFact) -> Fact | None:
    """An empty container puts no limit on what can be said of its content."""
    no_left, no_right = (
        side.length == 0 if isinstance(side, SequenceFact) else side.present is False for side in (left, right)
    )
    return left.element if no_right else right.element if no_left else None


def kind_of(fact: Fact) -> Fact:
    """The part of a fact that is the same in every run of a valid model: its container and its element type."""
    if isinstance(fact, InferenceFact):
        return InferenceFact(fact.type)
    element = kind_of(fact.element)
    return MapFact(fact.key, element) if isinstance(fact, MapFact) else type(fact)(element)


def element_type(fact: Fact) -> int | None:
    return fact.dtype if isinstance(fact, InferenceFact) else element_type(fact.element)
