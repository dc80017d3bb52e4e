"""The shapes of matrix products and of concatenation, for the operators that contain one."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ..dims import Dim, eq
from ..solver import Pending, Site, Tensor
from .conditions import require_unless_empty
from .shapes import broadcasts_to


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
    # An empty part need not agree with the others, so it cannot speak for them.
    reference = next((dims for dims in shapes if 0 not in dims), shapes[0])
    before, after = reference[:axis], reference[axis + 1 :]
    for dims in shapes:
        if dims[:axis] == before and dims[axis + 1 :] == after:
            continue
        for index, (dim, wanted) in enumerate(zip(dims, reference)):
            if index != axis and dim != wanted:
                require_unless_empty(node, eq(wanted, dim), [*reference, *dims])
    output.has_shape([*before, sum([dims[axis] for dims in shapes]), *after])
