"""Relations that rules of several families state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from infer.constraints.store import Assumed, Constraint, Contradiction
from infer.dims import Cond, Dim, Expr, all_of, any_of, eq, implies
from infer.dims.conditions import conjuncts
from infer.graph.constants import element_limit
from infer.solver.site import Site
from infer.solver.state import Sketch
from infer.solver.tensor import Tensor


def identical(source: Tensor, copy: Tensor) -> None:
    """The two are one value, of whatever kind."""
    for known, other in ((source, copy), (copy, source)):
        state = known.current()
        if state != other.current():
            if state.container or state.prefix:
                other.has_fact(known.fact)
            other.has_type(state.dtype)
            if state.dims is not None:
                other.has_shape(state.dims)
            if known is source:
                other.has_values_of(known)


def rank_differs(source: Tensor, result: Tensor, by: int) -> int:
    """The result's rank is the source's plus `by`. Returns the source's."""
    if source.known_rank is None:
        if result.rank < by:
            raise source.engine.clash(f"'{result.name}' must have rank {by} or more, but has rank {result.rank}")
        source.has_rank(result.rank - by)
    return source.rank


def at_least_rank(node: Site, tensor: Tensor, rank: int) -> tuple[Dim, ...]:
    if tensor.rank < rank:
        node.fail(f"'{tensor.name}' must have rank {rank} or more, but has rank {tensor.rank}")
    return tensor.dims


def listed(node: Site, index: int, attribute: str) -> list[Dim | None] | None:
    """Integers that are an attribute in early opsets and an input in later ones; None if they are not given."""
    tensor = node.optional(index)
    values: list[Dim | None] | None = node.sizes(tensor) if tensor else node.attr(attribute, None)
    return values


def numbers(node: Site, dims: Sequence[Dim | None]) -> list[int] | None:
    """The dims if all are plain numbers."""
    found = [number for dim in dims if dim is not None and (number := node.known_constant(dim)) is not None]
    return found if len(found) == len(dims) else None


def scalar(tensor: Tensor) -> Any:
    """The only element of a tensor, or None."""
    elements = tensor.elements
    return elements[0] if elements and len(elements) == 1 else None


def positive_ints(node: Site, attribute: str, count: int, default: int | None = 1) -> list[int]:
    """An attribute with one positive entry per axis."""
    values: list[int] = node.attr(attribute) if default is None else node.attr(attribute, None) or [default] * count
    if len(values) != count:
        node.fail(f"'{attribute}' has {len(values)} entries for {count} axes")
    if min(values, default=1) < 1:
        node.malformed(f"'{attribute}' must be positive, but is {values}")
    return values


def nonempty(dims: Sequence[Dim]) -> Cond:
    return all_of(*[dim >= 1 for dim in dims])


def broadcasts_to(node: Site, shape: Sequence[Dim], target: Sequence[Dim]) -> None:
    """One-way broadcasting: `shape` may not enlarge `target`."""
    if len(shape) > len(target):
        node.fail(f"a shape of rank {len(shape)} cannot be broadcast to one of rank {len(target)}")
    for dim, wanted in zip(reversed(shape), reversed(target)):
        if dim != wanted and dim != 1:
            node.require(any_of(eq(dim, wanted), eq(dim, 1)))


def require_unless_empty(node: Site, condition: Cond, dims: Sequence[Dim]) -> None:
    """For what the runtime checks only where none of `dims` is 0: it is taken to hold of empty tensors as well."""
    if not node.knows(condition):
        filled = nonempty(dims)
        if node.decide(any_of(condition, filled)) is not False or node.decide(filled) is not False:
            node.rely_on(any_of(condition, filled), Assumed.EMPTY)
            node.require(condition)


def require_in_range(
    node: Site, indices: Tensor, first_size: Dim, last_size: Dim | None = None, unless_empty: Sequence[Dim] = ()
) -> None:
    """Indices, which may count from the end, stay inside their axis. The last may index another than the first."""

    def inside(index: Any, size: Dim) -> Cond:
        if type(index) is int and type(size) is int:
            return -size <= index < size
        return all_of(index >= -size, index < size) if isinstance(index, int | Expr) else True

    conditions: list[Cond] = []
    if (elements := indices.elements) is not None and last_size is None:
        known = [index for index in elements if type(index) is int]
        for index in (*([min(known), max(known)] if known else ()), *(i for i in elements if type(i) is Expr)):
            conditions.append(inside(index, first_size))
    elif (sketch := indices.sketch) and indices.known_rank is not None:
        for index, size in ((sketch.first, first_size), (sketch.last, first_size if last_size is None else last_size)):
            conditions.append(_provided(node, nonempty(indices.dims), inside(index, size)))
    if not conditions and isinstance(first_size, Expr) and indices.known_rank is not None:
        conditions.append(implies(nonempty(indices.dims), first_size >= 1))
    for condition in conditions:
        if unless_empty:
            require_unless_empty(node, condition, unless_empty)
        else:
            node.require(condition)


def _provided(node: Site, premise: Cond, conclusion: Cond) -> Cond:
    """The implication, without those parts of the conclusion that follow from the premise."""
    whole = implies(premise, conclusion)
    if node.knows(premise) or node.knows(whole):
        return whole
    supposed = node.scope.engine.store.fork()
    try:
        supposed.add(Constraint(premise, node))
    except Contradiction:
        return True
    return implies(premise, all_of(*[part for part in conjuncts(conclusion) if not supposed.decide(part)]))


def as_array(tensor: Tensor) -> NDArray[Any] | None:
    """The elements as an object array, with None for unknown ones; None if the tensor is not small."""
    shape = tensor.fixed_shape
    if shape is None or prod(shape) > element_limit(tensor.dtype):
        return None
    array = np.empty(prod(shape), object)
    for index, element in enumerate(tensor.elements or ()):
        array[index] = element
    return array.reshape(shape)


def rearranged(output: Tensor, sources: Sequence[Tensor], move: Callable[..., Any]) -> bool:
    """The output's elements are those of `sources`, moved about as `move` moves arrays. True if they are listed."""
    shape = output.fixed_shape
    if shape is not None and 0 < prod(shape) <= element_limit(output.dtype):
        arrays = [as_array(source) for source in sources] if any(source.elements for source in sources) else [None]
        if all(array is not None for array in arrays):
            output.has_elements(np.asarray(move(*arrays), object).ravel().tolist())
            return True
    first = sources[0].sketch
    if first and first.uniform and all(source.sketch == first for source in sources[1:]):
        output.has_sketch(first)
    return False


def keeps_corners(output: Tensor, source: Tensor) -> None:
    """The output, unless it is empty, starts and ends with the same elements as the source."""
    output.has_sketch(source.sketch)


def filled_with(tensor: Tensor, element: Any) -> None:
    tensor.has_sketch(Sketch(element, element, True))
