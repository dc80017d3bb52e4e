"""The multiply-adds of one node: those of the dense products that it stands for, without biases and activations."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..dims import Dim, broadcast, product
from ..kit import Site, Tensor, only_int
from ..kit.einsum import einsum_labels
from ..ops.families import MICROSOFT, find_rule
from ..ops.signatures import signature
from .caveats import Uncountable
from .exempt import ALGORITHMS, WITHOUT_PRODUCTS


class AtMost(NamedTuple):
    macs: Dim
    reason: str


Count = Callable[[Site], "Dim | AtMost"]

_COUNTS: dict[tuple[str, str], Count] = {}


def _counts(standard: str = "", microsoft: str = "", domain: str = "") -> Callable[[Count], Count]:
    """Registers a count for the operators named: of `domain`, by default the standard one, and of Microsoft's."""

    def register(count: Count) -> Count:
        _COUNTS.update({(domain, name): count for name in standard.split()})
        _COUNTS.update({(MICROSOFT, name): count for name in microsoft.split()})
        return count

    return register


def count_for(site: Site) -> Count | None:
    """None for an operator that has no products. Raises Uncountable if it may have some."""
    domain, op_type = site.node.domain, site.op_type
    name = f"{domain}::{op_type}" if domain else op_type
    if not site.operator.known:
        raise Uncountable(f"there is no rule for {name}")
    if count := _COUNTS.get((domain, op_type)):
        return count
    if op_type in ALGORITHMS:
        raise Uncountable(f"the work of {name} depends on the runtime's algorithm")
    is_standard = not domain and signature(domain, op_type, site.opset) and find_rule(domain, op_type)
    if is_standard or op_type in WITHOUT_PRODUCTS.get(domain, ()):
        return None
    raise Uncountable(f"there is no count for {name}")


def _rows(tensor: Tensor) -> Dim:
    return product(tensor.dims[:-1])


@_counts(
    "MatMul MatMulInteger QLinearMatMul GroupedMatMul",
    "CDist DynamicQuantizeMatMul GemmFastGelu MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight MatMulBnb4 "
    "MatMulFpQ4 MatMulInteger16 MatMulIntegerToFloat MatMulNBits MatMulPacked",
)
def _matmul(node: Site) -> Dim:
    return product([*node.output.dims, node.input(0).dim(-1)])


@_counts(microsoft="FusedMatMul FusedMatMulActivation TransposeMatMul")
def _transposed_matmul(node: Site) -> Dim:
    left = node.input(0)
    rows_axis = 0 if node.attr("transBatchA", 0) else -2
    return product([*node.output.dims, left.dim(rows_axis if node.attr("transA", 0) and left.rank > 1 else -1)])


@_counts("Gemm", "FusedGemm GemmFloat8 QGemm")
def _gemm(node: Site) -> Dim:
    return product([*node.input(0).dims, node.output.dim(1)])


@_counts(microsoft="MatMulNBitsMlp")
def _gate_and_up_projections(node: Site) -> Dim:
    return product([2, *node.input(0).dims, node.attr("N")])


@_counts(microsoft="MatMulNBitsQkv")
def _query_key_value_projections(node: Site) -> Dim:
    return product([*node.input(0).dims, node.attr("Nq") + 2 * node.attr("Nkv")])


@_counts(microsoft="RouterGateUpProj")
def _router_projection(node: Site) -> Dim:
    return node.input(0).size * node.input(1).dim(1)


@_counts("LinearClassifier LinearRegressor", domain="ai.onnx.ml")
def _linear_model(node: Site) -> Dim:
    return _rows(node.input(0)) * len(node.attr("coefficients"))


@_counts(microsoft="MoE QMoE")
def _mixture_of_experts(node: Site) -> Dim:
    """Each token goes through the matrices of `k` experts."""
    places, packed = ((2, 4, 6), 1) if node.op_type == "MoE" else ((2, 5, 8), 8 // node.attr("expert_weight_bits", 4))
    weights = sum(product(matrices.dims[1:]) for place in places if (matrices := node.optional(place)))
    return product([_rows(node.input(0)), node.attr("k", 1), weights, packed])


@_counts("Einsum")
def _einsum(node: Site) -> Dim:
    """Operands are multiplied from left to right. An axis that only one of a pair has is summed first, if it goes."""
    inputs, result = einsum_labels(node)
    operands = [dict(zip(labels, tensor.dims)) for labels, tensor in zip(inputs, node.inputs)]
    total: Dim = 0
    held = operands[0]
    for at, operand in enumerate(operands[1:], 2):
        needed = set(result).union(*operands[at:])
        joined = {label: broadcast(held.get(label, 1), operand.get(label, 1)) for label in (*held, *operand)}
        total += product(
            dim for label, dim in joined.items() if label in needed or (label in held and label in operand)
        )
        held = {label: dim for label, dim in joined.items() if label in needed}
    return total


@_counts("Conv", domain=f"{MICROSOFT}.nchwc")
@_counts("Conv ConvInteger DeformConv QLinearConv", "FusedConv NhwcConv NhwcFusedConv QLinearConv")
def _conv(node: Site) -> Dim:
    return product([*node.output.dims, *node.input(3 if node.op_type == "QLinearConv" else 1).dims[1:]])


@_counts("ConvTranspose", "ConvTransposeWithDynamicPads")
def _conv_transpose(node: Site) -> Dim:
    return product([*node.input(0).dims, *node.input(1).dims[1:]])


@_counts("CausalConvWithState", "CausalConvWithState VarlenCausalConvWithState")
def _causal_conv(node: Site) -> Dim:
    return node.output.size * product(node.input(1).dims[1:])


@_counts("GRU LSTM RNN", "DynamicQuantizeLSTM")
def _recurrent(node: Site) -> Dim:
    """Each step of each sequence meets every entry of both weight tensors once."""
    return _rows(node.input(0)) * (node.input(1).size + node.input(2).size)


def _attending(query_elements: Dim, result: Tensor, keys: Dim) -> Dim:
    """Each element of the queries meets each key once, and each element of the result sums over the values."""
    return (query_elements + result.size) * keys


def _length(cache: Tensor | None) -> Dim:
    return cache.dim(-2) if cache else 0


@_counts("FlexAttention", domain="ai.onnx.preview")
@_counts("Attention")
def _attention(node: Site) -> Dim:
    return _attending(node.input(0).size, node.output, _length(node.input(1)) + _length(node.optional(4)))


@_counts(microsoft="Attention QAttention DecoderMaskedSelfAttention")
def _projected_attention(node: Site) -> Dim | AtMost:
    x, weights = node.input(0), node.input(1)
    past, filled = (node.optional(8), None) if node.op_type == "QAttention" else (node.optional(4), node.optional(6))
    query_width = (node.attr("qkv_hidden_sizes", None) or [weights.dim(1) // 3])[0]

    def macs(keys: Dim) -> Dim:
        return _rows(x) * weights.size + _attending(_rows(x) * query_width, node.output, keys)

    if past and node.attr("past_present_share_buffer", 0):
        return _in_shared_buffer(macs, x.dim(1), filled, past)
    return macs(x.dim(1) + _length(past))


@_counts(microsoft="MultiHeadAttention DecoderMaskedMultiHeadAttention")
def _multi_head_attention(node: Site) -> Dim | AtMost:
    """Where queries, keys and values are packed into one tensor, they are equally wide."""
    query, key = node.input(0), node.optional(1)
    new = key.dim(2 if key.rank == 4 else 1) if key else query.dim(1)
    past, filled = map(node.optional, (6, 8) if node.op_type == "MultiHeadAttention" else (5, 7))

    def macs(keys: Dim) -> Dim:
        return _attending((query if key else node.output).size, node.output, keys)

    return _in_shared_buffer(macs, new, filled, past) if past and filled else macs(new + _length(past))


def _in_shared_buffer(macs: Callable[[Dim], Dim], new: Dim, filled: Tensor | None, buffer: Tensor) -> Dim | AtMost:
    if (length := only_int(filled)) is not None:
        return macs(length + new)
    return AtMost(macs(_length(buffer)), "the data says how much of its cache is filled, and all of it is counted")


@_counts(microsoft="GroupQueryAttention")
def _group_query_attention(node: Site) -> Dim | AtMost:
    if node.attr("sliding_window_cache", 0):
        raise Uncountable("its cache is a sliding window")
    each_key = 2 * node.output.size
    if (total := only_int(node.optional(6))) is not None:
        return each_key * total
    new = (node.optional(1) or node.input(0)).dim(1)
    most = each_key * (_length(node.optional(3)) + new)
    return AtMost(most, "the data gives its total length, and the whole cache with the new keys is counted")
