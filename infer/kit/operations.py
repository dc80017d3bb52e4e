"""The shapes of matrix products and of concatenation, for the operators that contain one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from ..constraints.store import Assumed
from ..dims import Dim, all_of, any_of, eq, implies, negate, select
from ..solver import Pending, Site, Tensor
from .conditions import require_unless_empty
from .shapes import broadcasts_to, nonempty


def matmul_dims(node: Site, left: Sequence[Dim], right: Sequence[Dim]) -> list[Dim]:
    """As numpy multiplies: the inner dims agree, the leading ones broadcast, and a vector loses its axis."""
    if not left or not right:
        node.fail("a scalar cannot be multiplied as a matrix")
    rows = left[-2:-1]
    inner, *columns = right[-2:]
    node.equal(left[-1], inner)
    return [*node.broadcast(left[:-2], right[:-2]), *rows, *columns]


def like_matmul(node: Site, left: Tensor, right: Tensor, output: Tensor) -> None:
    """Relates the shapes as MatMul does."""
    for unranked, other in ((left, right), (right, left)):
        # The output's rank tells the missing one, unless the other operand accounts for it.
        if unranked.known_rank is None and (output.rank > other.rank or other.rank == 2):
            unranked.has_rank(output.rank + 1 if other.rank == 1 else output.rank)
    output.has_shape(matmul_dims(node, left.dims, right.dims))


def like_gemm(node: Site, left: Tensor, right: Tensor, addend: Tensor | None, output: Tensor) -> None:
    """Relates the shapes as Gemm does for matrices, by the attributes `transA` and `transB`."""
    right_dims = right.has_rank(2)
    if node.attr("transB", 0):
        right_dims = right_dims[::-1]
    # The runtime checks the rank of a graph input when it loads the model. A computed vector passes as one row.
    if left.known_rank is None and not left.is_input:
        output.has_shape([None, right_dims[1]])
        raise Pending
    left_dims = (1, *left.dims) if left.known_rank == 1 and not left.is_input else left.has_rank(2)
    if node.attr("transA", 0):
        left_dims = left_dims[::-1]
    dims = matmul_dims(node, left_dims, right_dims)
    output.has_shape(dims)
    if addend:
        broadcasts_to(node, addend.dims, dims)


def like_concat(node: Site, parts: Sequence[Tensor], output: Tensor, axis: int) -> None:
    """Relates the shapes as Concat does. The axis may count from the end."""
    axis = node.axis(operator.index(axis), node.rank_of(*parts, output))
    shapes = [part.dims for part in parts]
    others = joined_dims(node, shapes, axis)
    output.has_shape([*others[:axis], sum([dims[axis] for dims in shapes]), *others[axis:]])


def joined_dims(node: Site, shapes: Sequence[Sequence[Dim]], axis: int) -> list[Dim]:
    """The dims of a concatenation on all axes but the joined one, on which the parts that have elements must agree.

    The runtime takes them from the first part that has elements, and from the very first if none has.
    """
    others = [[*dims[:axis], *dims[axis + 1 :]] for dims in shapes]
    first = others[0]
    if others.count(first) == len(others):
        return first
    parts = [_Part(dims, rest) for dims, rest in zip(shapes, others) if not node.knows(negate(nonempty(dims)))]
    if not parts:
        return first
    if Assumed.EMPTY in node.engine.context.refused:
        return _joined_exactly(node, parts, first)
    reference = parts[0]
    for part in parts[1:]:
        for dim, wanted in zip(part.others, reference.others):
            if dim != wanted:
                require_unless_empty(node, eq(wanted, dim), [*reference.dims, *part.dims])
    if reference.others != first:
        # A first part that is always empty has its say only if all the others are empty too.
        agrees = all_of(*map(eq, first, reference.others))
        node.rely_on(any_of(agrees, *[nonempty(part.dims) for part in parts]), Assumed.EMPTY)
    return reference.others


class _Part(NamedTuple):
    dims: Sequence[Dim]
    others: list[Dim]
    """Its dims without that of the joined axis."""


def _joined_exactly(node: Site, parts: Sequence[_Part], if_all_empty: list[Dim]) -> list[Dim]:
    joined = if_all_empty
    for part in reversed(parts):
        joined = [node.simplify(select(nonempty(part.dims), own, later)) for own, later in zip(part.others, joined)]
    for part, other in combinations(parts, 2):
        node.require(implies(nonempty([*part.dims, *other.dims]), all_of(*map(eq, part.others, other.others))))
    return joined
