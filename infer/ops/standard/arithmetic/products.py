"""Matrix products."""

from __future__ import annotations

from infer.kit import Site, at_least_rank, broadcasts_to, like_gemm, like_matmul, matmul_dims, op


@op("MatMul", "MatMulInteger")
def matmul(node: Site) -> None:
    """The inner dims agree and the leading ones broadcast."""
    like_matmul(node, node.input(0), node.input(1), node.output)


@op("QLinearMatMul")
def quantized_matmul(node: Site) -> None:
    """As MatMul."""
    like_matmul(node, node.input(0), node.input(3), node.output)


@op("Gemm", differs="A vector counts as a matrix of one row, where its rank is not known at load time.")
def gemm(node: Site) -> None:
    """The inner dims agree after the transposes, and the addend broadcasts to the product."""
    a, b, addend = node.input(0), node.input(1), node.optional(2)
    if node.opset < 29:
        like_gemm(node, a, b, addend, node.output)
        return
    # From this opset on, the first operand may have any rank.
    node.rank_of(a, node.output)
    right = b.has_rank(2)
    left = list(at_least_rank(node, a, 1))
    if node.attr("transA", 0):
        left[-2:] = reversed(left[-2:])
    dims = matmul_dims(node, left, right[::-1] if node.attr("transB", 0) else right)
    node.output.has_shape(dims)
    if addend:
        broadcasts_to(node, addend.dims, dims)
