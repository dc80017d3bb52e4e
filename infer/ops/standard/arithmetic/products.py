"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim
from infer.kit.common import at_least_rank, broadcasts_to
from infer.kit.registry import op
from infer.solver.site import Site
from infer.solver.tensor import Pending, Tensor


def matmul_dims(node: Site, left: Sequence[Dim], right: Sequence[Dim]) -> list[Dim]:
    """As numpy multiplies: the inner dims agree, the leading ones broadcast, and a vector loses its axis."""
    if not left or not right:
        node.fail("a scalar cannot be multiplied as a matrix")
    node.equal(left[-1], right[-2 if len(right) > 1 else 0])
    return [*node.broadcast(left[:-2], right[:-2]), *left[-2:-1], *right[1:][-1:]]


def multiply_matrices(node: Site, left: Tensor, right: Tensor, output: Tensor) -> None:
    for unranked, other in ((left, right), (right, left)):
        # The output's rank tells the missing one, unless the other operand accounts for it.
        if unranked.known_rank is None and (output.rank > other.rank or other.rank == 2):
            unranked.has_rank(output.rank + (other.rank == 1))
    output.has_shape(matmul_dims(node, left.dims, right.dims))


@op("MatMul", "MatMulInteger")
def matmul(node: Site) -> None:
    """The inner dims agree and the leading ones broadcast."""
    multiply_matrices(node, node.input(0), node.input(1), node.output)


@op("QLinearMatMul")
def quantized_matmul(node: Site) -> None:
    """As MatMul."""
    multiply_matrices(node, node.input(0), node.input(3), node.output)


@op("Gemm", differs="A vector counts as a matrix of one row, where its rank is not known at load time.")
def gemm(node: Site) -> None:
    """The inner dims agree after the transposes, and the addend broadcasts to the product."""
    general_product(node, node.input(0), node.input(1), node.optional(2), any_rank=node.opset >= 29)


def general_product(node: Site, a: Tensor, b: Tensor, addend: Tensor | None, any_rank: bool = False) -> None:
    if any_rank:
        node.rank_of(a, node.output)
    right = b.has_rank(2)
    left = list(
        at_least_rank(node, a, 1) if any_rank else _as_matrix(node, a, right[0 if node.attr("transB", 0) else 1])
    )
    if node.attr("transA", 0):
        left[-2:] = left[-2:][::-1]
    dims = matmul_dims(node, left, right[::-1] if node.attr("transB", 0) else right)
    node.output.has_shape(dims)
    if addend:
        broadcasts_to(node, addend.dims, dims)


def _as_matrix(node: Site, a: Tensor, columns: Dim) -> tuple[Dim, ...]:
    if a.known_rank is None and not a.is_input:
        node.output.has_shape([None, columns])
        raise Pending
    return (1, *a.dims) if a.known_rank == 1 and not a.is_input else a.has_rank(2)
