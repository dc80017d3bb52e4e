"""What the solver knows of one value, as an immutable tuple that can key a cache."""

from __future__ import annotations

from typing import Any, NamedTuple, cast

from ..constraints.simplifier import Simplifier
from ..dims import Condition, Dim, Expr
from ..facts import Container, Element, Fact, InferenceFact, ShapeFactoid, TypeFactoid, ValueFactoid
from ..facts.containers import map_symbolic


class Sketch(NamedTuple):
    """What is followed of a tensor that is too large to list: its first and last element, unless it is empty.

    Both are really reached, so a bound that an index must keep gives a requirement that is never too strict.
    """

    first: Any
    last: Any
    uniform: bool = False


class State(NamedTuple):
    dtype: int = 0
    dims: tuple[Dim, ...] | None = None
    """An unknown dim is a made-up symbol; None is an unknown rank."""
    elements: tuple[Any, ...] | None = None
    """In row-major order, None where unknown. Rules may keep objects of their own here, for floats."""
    sketch: Sketch | None = None
    prefix: tuple[Dim | None, ...] = ()
    """Leading dims, while the rank is unknown."""
    container: Container | None = None


BLANK = State()


PLAIN = frozenset({int, float, bool, type(None)})


def simplified(state: State, view: Simplifier) -> State:
    """The same object if there is nothing to simplify."""
    dtype, dims, elements, sketch, prefix, container = state
    if dims and not PLAIN.issuperset(map(type, dims)):
        dims = tuple(map(view.dim, dims))
    if not (sketch or prefix or container) and (not elements or PLAIN.issuperset(map(type, elements))):
        return state if dims == state.dims else State(dtype, dims, elements)

    def one(item: Any) -> Any:
        return (
            view.dim(item) if isinstance(item, Expr) else view.condition(item) if isinstance(item, Condition) else item
        )

    return State(
        dtype,
        dims,
        elements and tuple([item if type(item) is int else one(item) for item in elements]),
        sketch and Sketch(one(sketch.first), one(sketch.last), sketch.uniform),
        prefix and tuple(map(one, prefix)),
        container and cast("Container", map_symbolic(container, one)),
    )


def fact_of(state: State) -> Fact:
    def public(item: Any) -> Element:
        return item if isinstance(item, int | float | Expr | Condition) else None

    if state.container:
        return state.container
    shape = ShapeFactoid(state.prefix) if state.dims is None else ShapeFactoid(state.dims, False)
    elements = None if state.elements is None else tuple(map(public, state.elements))
    if elements and all(element is None for element in elements):
        elements = None
    fill = public(state.sketch.first) if elements is None and state.sketch and state.sketch.uniform else None
    return InferenceFact(TypeFactoid(state.dtype), shape, ValueFactoid(elements, fill))
