"""Requirements that hold only of tensors that are not empty, or that rest on the elements of an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..constraints.store import Assumed, Constraint, Contradiction
from ..dims import Cond, Dim, Expr, all_of, any_of, eq, implies
from ..dims.conditions import as_condition, conjuncts, with_premise
from ..solver import Site, Tensor
from .shapes import nonempty


def simplify_condition(node: Site, condition: Cond) -> Cond:
    """What is left of a condition, given all that is known by now."""
    return node.scope.engine.store.view.condition(as_condition(condition))


def require_one_element(node: Site, *tensors: Tensor | None) -> None:
    """Each that is given has one element. Its rank stays open, as runtimes take `[1]` in place of a scalar."""
    for tensor in tensors:
        if tensor and tensor.known_rank is not None:
            node.require(*[eq(dim, 1) for dim in tensor.dims])


def require_unless_empty(node: Site, condition: Cond, dims: Sequence[Dim]) -> None:
    """For what the runtime checks only where none of `dims` is 0: it is assumed to hold of empty tensors as well."""
    premise, (meant,) = with_premise(condition)
    condition = meant if premise is True else implies(premise, meant)
    if node.knows(condition):
        return
    is_checked = nonempty(dims)
    holds_if_unchecked = any_of(condition, is_checked)
    if node.decide(holds_if_unchecked) is False and node.decide(is_checked) is False:
        # The tensor is empty and breaks the condition, which the runtime allows.
        return
    node.rely_on(holds_if_unchecked, Assumed.EMPTY)
    node.require(condition)


def require_in_range(
    node: Site, indices: Tensor, size: Dim, *, last_size: Dim | None = None, unless_empty: Sequence[Dim] = ()
) -> None:
    """The indices, which may count from the end, stay inside an axis of this size.

    Among tuples of indices, the first index belongs to an axis of `size` and the last to one of `last_size`.
    `unless_empty` are the dims for `require_unless_empty`.
    """
    conditions: list[Cond] = []
    elements = indices.elements
    if elements is not None and last_size is None:
        conditions = [_is_inside(index, size) for index in _extreme_indices(elements)]
    elif (sketch := indices.sketch) and indices.known_rank is not None:
        first_fits = _is_inside(sketch.first, size)
        last_fits = _is_inside(sketch.last, size if last_size is None else last_size)
        conditions = [_implication(node, nonempty(indices.dims), fits) for fits in (first_fits, last_fits)]
    if not conditions and isinstance(size, Expr) and indices.known_rank is not None:
        conditions = [implies(nonempty(indices.dims), size >= 1)]
    for condition in conditions:
        if unless_empty:
            require_unless_empty(node, condition, unless_empty)
        else:
            node.require(condition)


def _extreme_indices(elements: Sequence[Any]) -> list[Dim]:
    """Those that may be the least or the greatest: two of the numbers, and every formula."""
    numbers = [index for index in elements if type(index) is int]
    formulas: list[Dim] = [index for index in elements if type(index) is Expr]
    return [min(numbers), max(numbers), *formulas] if numbers else formulas


def _is_inside(index: Any, size: Dim) -> Cond:
    """True of an index that is unknown."""
    if type(index) is int and type(size) is int:
        return -size <= index < size
    if isinstance(index, int | Expr):
        return all_of(index >= -size, index < size)
    return True


def _implication(node: Site, premise: Cond, conclusion: Cond) -> Cond:
    """`implies(premise, conclusion)`, without those parts of the conclusion that follow from the premise."""
    whole = implies(premise, conclusion)
    if node.knows(premise) or node.knows(whole):
        return whole
    supposed = node.scope.engine.store.fork()
    try:
        supposed.add(Constraint(premise, node))
    except Contradiction:
        return True
    return implies(premise, all_of(*[part for part in conjuncts(conclusion) if not supposed.decide(part)]))
