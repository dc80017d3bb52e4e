"""Matrix products, with quantized weights or with more work fused into them."""

from __future__ import annotations

from infer.dims import Dim
from infer.facts import type_number
from infer.kit import FLOAT, INT32, Site, Tensor, at_least_rank, like_gemm, like_matmul, matmul_dims, relate
from infer.ops.microsoft import contrib

_TYPES = {
    "DynamicQuantizeMatMul": "float32 Q float32 Q float32 -> float32",
    "GemmFastGelu": "T T T -> T",
    "MatMulIntegerToFloat": "A B T T A B T -> T",
}


@contrib(*_TYPES)
def matmul(node: Site) -> None:
    """As MatMul, with a floating-point result."""
    relate(node, _TYPES[node.op_type])
    like_matmul(node, node.input(0), node.input(1), node.output)


@contrib("MatMulInteger16")
def matmul_integer16(node: Site) -> None:
    """As MatMul; the result is unsigned only if both inputs are."""
    dtypes = {node.input(0).dtype, node.input(1).dtype}
    if type_number("int16") in dtypes:
        node.output.has_type(INT32)
    elif dtypes == {type_number("uint16")}:
        node.output.has_type(type_number("uint32"))
    like_matmul(node, node.input(0), node.input(1), node.output)


def _transposed(node: Site, tensor: Tensor, side: str) -> list[Dim]:
    dims = list(tensor.dims)
    if node.attr(f"transBatch{side}", 0):
        first, *batch, last = at_least_rank(node, tensor, 3)
        dims = [*batch, first, last]
    if node.attr(f"trans{side}", 0):
        dims[-2:] = dims[-2:][::-1]
    return dims


@contrib("FusedMatMul", "FusedMatMulActivation", "TransposeMatMul")
def fused_matmul(node: Site) -> None:
    """As MatMul, after an input's first axis has moved behind its batch axes, and its last two are swapped."""
    relate(node, "T T -> T")
    if not any(node.attr(name, 0) for name in ("transA", "transB", "transBatchA", "transBatchB")):
        like_matmul(node, node.input(0), node.input(1), node.output)
    left, right = (_transposed(node, node.input(index), side) for index, side in enumerate("AB"))
    node.output.has_shape(matmul_dims(node, left, right))


@contrib("FusedGemm")
def fused_gemm(node: Site) -> None:
    """As Gemm."""
    relate(node, "T T T -> T")
    like_gemm(node, node.input(0), node.input(1), node.optional(2), node.output)


@contrib("GemmFloat8")
def gemm_float8(node: Site) -> None:
    """As Gemm, with a result of type `dtype`."""
    node.output.has_type(node.attr("dtype", FLOAT))
    like_gemm(node, node.input(0), node.input(1), None, node.output)


@contrib("QGemm")
def quantized_gemm(node: Site) -> None:
    """As Gemm; the result has its zero point's type, and is float32 without one."""
    relate(node, f"A float32 A B float32 B int32 float32 Y -> {'Y' if node.optional(8) else 'float32'}")
    like_gemm(node, node.input(0), node.input(3), node.optional(6), node.output)


@contrib("SparseToDenseMatMul")
def sparse_matmul(node: Site) -> None:
    """The result has the dense input's type and its number of columns."""
    dense = "columns, ?" if node.attr("transB", 0) else "?, columns"
    relate(node, f"_ T[{dense}] -> T[?, columns]")


@contrib("MatMulNBits")
def matmul_nbits(node: Site) -> None:
    """The last dim goes from `K` to `N`."""
    relate(node, "T[..., K] uint8 T _ int32 T[N] -> T[..., N]")


@contrib("MatMulNBitsQLoRA", "MatMulPacked")
def matmul_packed(node: Site) -> None:
    """The last dim goes from `K` to `N`."""
    relate(node, "T[..., K] uint8 -> T[..., N]")


@contrib("MatMulBnb4")
def matmul_bnb4(node: Site) -> None:
    """The last dim goes from `K` to `N`, or back if `transB` is 0."""
    inner, outer = "KN" if node.attr("transB", 1) else "NK"
    relate(node, f"T[..., {inner}] uint8 T -> T[..., {outer}]")


@contrib("MatMulFpQ4")
def matmul_fpq4(node: Site) -> None:
    """As MatMul, with weights whose shape an input lists."""
    relate(node, "float32 uint8 int64[2] -> float32")
    inner, outer = node.sizes(node.input(2))
    relate(node, "[..., inner] -> [..., outer]", inner=inner, outer=outer)


@contrib("MatMulBlockQuantizedFp4Weight", "MatMulBlockQuantizedFp8Weight")
def matmul_block_quantized(node: Site) -> None:
    """The last dim becomes the weights' number of rows."""
    relate(node, "T[..., ?] [rows, ?] -> T[..., rows]")


@contrib("MatMulNBitsMlp")
def matmul_nbits_mlp(node: Site) -> None:
    """The last dim goes from `K` to `N`; the residual sum has the input's shape."""
    relate(node, "T[..., K] -> T[..., N] T[..., K]")


@contrib("MatMulNBitsQkv")
def matmul_nbits_qkv(node: Site) -> None:
    """The last dim goes from `K` to `Nq` for the queries, and to `Nkv` for the keys and the values."""
    relate(node, "T[..., K] -> T[..., Nq] T[..., Nkv] T[..., Nkv] T[..., K]")


@contrib("QOrderedMatMul")
def ordered_matmul(node: Site) -> None:
    """Keeps the leading dims."""
    relate(node, "int8[..., ?] -> int8[..., ?]")


@contrib("CDist")
def distances(node: Site) -> None:
    """One distance for each pair of rows."""
    relate(node, "T[rows, depth] T[columns, depth] -> T[rows, columns]")


@contrib("Inverse")
def inverse(node: Site) -> None:
    """Keeps the shape, whose last two dims are those of matrices."""
    relate(node, "T[..., rows, columns] -> T[..., rows, columns]")
