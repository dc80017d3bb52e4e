"""What the solver knows of one value, as an immutable tuple that can key a cache."""

from __future__ import annotations

from functools import partial
from itertools import zip_longest
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, cast

from onnx import SparseTensorProto, TensorProto

from ..constraints.simplifier import Simplifier
from ..dims import Cond, Condition, Dim, Expr
from ..errors import ModelError
from ..facts import Container, Element, Fact, InferenceFact, ShapeFactoid, TypeFactoid, ValueFactoid
from ..facts.containers import map_symbolic, unify
from ..facts.values import is_constant
from ..graph.constants import read_elements, read_sparse_elements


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

state_from = partial(tuple.__new__, State)
"""Takes a tuple of all the fields. It spares the Python function that `State(...)` runs, for the hottest paths."""

PLAIN = frozenset({int, float, bool, type(None)})
"""The types of the dims and elements that hold no symbol."""


def stored_state(tensor: TensorProto | SparseTensorProto, folder: Path | None) -> State:
    """Of an initializer or a Constant's tensor. `folder` holds the external data."""
    dims = tuple(tensor.dims[:])
    if dims and min(dims) < 0:
        name = tensor.name if isinstance(tensor, TensorProto) else tensor.values.name
        raise ModelError(f"tensor '{name}' has the negative shape {list(dims)}")
    if isinstance(tensor, TensorProto):
        return state_from((tensor.data_type, dims, read_elements(tensor, prod(dims), folder), None, (), None))
    return State(tensor.values.data_type, dims, read_sparse_elements(tensor, folder))


def simplified(state: State, view: Simplifier) -> State:
    """The same object if there is nothing to simplify."""
    dtype, dims, elements, sketch, prefix, container = state
    if dims and not PLAIN.issuperset(map(type, dims)):
        dims = tuple(map(view.dim, dims))
    if not (sketch or prefix or container) and (not elements or PLAIN.issuperset(map(type, elements))):
        return state if dims == state.dims else State(dtype, dims, elements)

    def one(item: Any) -> Any:
        if isinstance(item, Expr):
            return view.dim(item)
        return view.condition(item) if isinstance(item, Condition) else item

    return State(
        dtype,
        dims,
        elements and tuple([item if type(item) is int else one(item) for item in elements]),
        sketch and Sketch(one(sketch.first), one(sketch.last), sketch.uniform),
        prefix and tuple(map(one, prefix)),
        container and cast("Container", map_symbolic(container, one)),
    )


def fact_of(state: State) -> Fact:
    if state.container:
        return state.container
    elements = None if state.elements is None else tuple(map(_public, state.elements))
    if elements and all(element is None for element in elements):
        elements = None
    fill = _public(state.sketch.first) if elements is None and state.sketch and state.sketch.uniform else None
    return InferenceFact(TypeFactoid(state.dtype), _shape_of(state), ValueFactoid(elements, fill))


def unify_states(known: State, given: State, equations: list[Cond]) -> State:
    """The meet, by the lattices of facts. Raises ConflictError. What must hold of the symbols joins `equations`.

    Of two formulas for one dim or element the known one stays, since all that was inferred from it is spelt that way.
    """
    if known.container or given.container:
        return State(container=cast("Container", unify(fact_of(known), fact_of(given), equations)))
    dtype = TypeFactoid(known.dtype).unify(TypeFactoid(given.dtype)).dtype
    known_shape = _shape_of(known)
    shape = known_shape.unify(_shape_of(given), equations)
    dims: Any = tuple([met if old is None else old for old, met in zip_longest(known_shape.dims, shape.dims)])
    elements = _unify_elements(known.elements, given.elements, equations)
    sketch = (known.sketch or given.sketch) if elements is None else None
    return State(dtype, None, elements, sketch, dims) if shape.open else State(dtype, dims, elements, sketch)


def _unify_elements(
    known: tuple[Any, ...] | None, given: tuple[Any, ...] | None, equations: list[Cond]
) -> tuple[Any, ...] | None:
    if known is None or given is None:
        return given if known is None else known
    left, right = (ValueFactoid(tuple(map(_public, side))) for side in (known, given))
    merged = []
    for old, new, met in zip(known, given, left.unify(right, equations).elements or ()):
        if is_constant(met):
            merged.append(met)
        else:
            merged.append(new if old is None else old)
    return tuple(merged)


def _shape_of(state: State) -> ShapeFactoid:
    return ShapeFactoid(state.prefix) if state.dims is None else ShapeFactoid(state.dims, False)


def _public(element: Any) -> Element:
    """The objects that rules keep for floats are no part of a fact."""
    return element if isinstance(element, int | float | Expr | Condition) else None
