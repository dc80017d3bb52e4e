"""Operators and modes without a CPU kernel. The expected facts are worked out from the schemas' text."""

import pytest

from tests.infer.ops.calls import outputs_of

HEADS = "num_heads = 4, kv_num_heads = 2"
BLOCKS = "float16[p, 16, 2, 8]"
CASES = {
    "BiasAdd(float16[b, s, 8], float16[8], float16[b, s, 8])": "float16[b, s, 8]",
    "BiasSplitGelu(float[b, s, 8], float[8])": "float32[b, s, 4]",
    "BiasDropout(float[b, 8], float[8]) -> 2": "float32[b, 8] bool[b, 8]",
    "SwiGLU(float[b, 8])": "float32[b, 4]",
    "GatedAdd(bfloat16[b, 8], bfloat16[b, 8], bfloat16[b, 3], bfloat16[3, 1])": "bfloat16[b, 8]",
    "ComplexMul(float[b, 1, 2], float[s, 2])": "float32[b, s, 2]",
    "GroupNorm<groups = 2>(float16[b, s, p, k], float[8], float[8])": "float16[b, s, p, 8]",
    "SkipGroupNorm<groups = 2, channels_last = 0>(float[b, 8, s, p], float[8], float[8], float[b, 8]) -> 2": (
        "float32[b, 8, s, p] float32[b, 8, s, p]"
    ),
    "MultiHeadAttention<num_heads = 2>(float[b, s, 2, 3, 4])": "float32[b, s, 8]",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 2, 2, 4])": "float32[b, s, 8]",
    "DecoderMaskedSelfAttention<num_heads = 2, past_present_share_buffer = 1>"
    "(float[b, 1, 6], float[6, 24], float[24], _, float[2, b, 2, p, 4], _, int32[1]) -> 2": (
        "float32[b, 1, 8] float32[2, b, 2, p, 4]"
    ),
    "PackedAttention<num_heads = 2>(float[k, 6], float[6, 24], float[24], int32[b, s], int32[p])": "float32[k, 8]",
    "PackedMultiHeadAttention<num_heads = 2>(float[k, 2, 3, 4], _, _, _, int32[b, s], int32[p])": "float32[k, 8]",
    "RestorePadding(float[k, 8], int32[b, s])": "float32[b, s, 8]",
    "LongformerAttention<num_heads = 2, window = 2>(float[b, s, 8])": "float32[b, s, 8]",
    f"PagedAttention<{HEADS}>(float16[k, 64], _, _, {BLOCKS}, {BLOCKS}) -> 2": f"float16[k, 32] {BLOCKS}",
    'PagedAttention<num_heads = 4, kv_num_heads = 1, kv_cache_layout = "LATENT", v_head_size = 6>'
    "(float16[k, 32], float16[k, 8], _, float16[p, 16, 1, 8])": "float16[k, 24]",
    f"DynamicSparseAttention<{HEADS}, output_bf16 = 1>(float16[b, s, 64])": "bfloat16[b, s, 32]",
    'SparseAttentionIndexer<policy_mode = "qsa", token_budget = 8, compress_ratio = 4>'
    "(float[b, 1, 8], _, float[4], _, _, _, _, float[b, p, 4]) -> 2": "int32[b, 1, 11] float32[b, p + 1, 4]",
    'PackedSparseAttentionIndexer<policy_mode = "csa", index_topk = 5>(float[k, 8]) -> 2': "int32[k, 5] int32[k]",
    "RelativePositionBias(float[32, 4], int64[] {3}, int64[] {5})": "float32[1, 4, 3, 5]",
    "GatedRelativePositionBias<num_heads = 2>(float[b, s, 8])": "float32[b, 2, s, s]",
    "RMSNormRotary<flatten_batch = 1>(bfloat16[b, 2, 3, 8], float[4])": "bfloat16[1, 2*b, 12]",
    "GemmFastGelu(float[b, s, 4], float[4, 6])": "float32[b, s, 6]",
    "GemmFloat8<transB = 1, dtype = 10>(float8e4m3fn[s, 4], float8e4m3fn[6, 4])": "float16[s, 6]",
    "MatMulFpQ4(float[b, s, 32], uint8[40], int64[2] {32, 2})": "float32[b, s, 2]",
    "MatMulNBitsQkv<K = 32, Nq = 8, Nkv = 4>(float[b, 32]) -> 3": "float32[b, 8] float32[b, 4] float32[b, 4]",
    "MatMulBlockQuantizedFp4Weight(float16[b, 32], uint8[6, 16])": "float16[b, 6]",
    "RouterGateUpProj<router_size = 4>(float16[b, 8], float16[8, 10]) -> 2": "float16[b, 4] float16[b, 3]",
    "HyperConnectionLowRankMix<num_branches = 2>(float[b, 6]) -> 2": "float32[b, 3] float32[b, 2]",
    "MulInteger(uint8[b, 1], _, uint8[s])": "int32[b, s]",
    "ReduceSumInteger<axes = [1], keepdims = 0>(uint8[b, s, k])": "uint32[b, k]",
    "QLinearReduceMean<axes = [-1], keepdims = 1>(int8[b, s], float[])": "int8[b, 1]",
    "NhwcConv<strides = [2, 2]>(float[b, 9, 7, 3], float[4, 3, 1, 3])": "float32[b, 4, 4, 4]",
    "NhwcFusedConv<strides = [2, 2]>(float[b, 9, 7, 3], float[4, 3, 3, 1])": "float32[b, 4, 4, 4]",
    "CausalConvWithState<state_window = 2>(float[b, 3, s], float[3, 1, 4]) -> 2": (
        "float32[b, 3, s] float32[2, b, 3, 3]"
    ),
    "TorchEmbedding(float[9, 4], int64[b, s])": "float32[b, s, 4]",
    "AllReduce(float[b, s], float[k]) -> 2": "float32[b, s] float32[k]",
    "Rfft(float[b, 8])": "float32[b, 5, 2]",
    "Irfft(float[b, 5, 2])": "float32[b, 8]",
    ".EfficientNMS_TRT<max_output_boxes = 7>(float[b, k, 4], float[b, k, 3]) -> 4": (
        "int32[b, 1] float32[b, 7, 4] float32[b, 7] int32[b, 7]"
    ),
    ".PyramidROIAlign_TRT<pooled_size = 7>(float[b, k, 4], float[b, 3, s, p])": "float32[b, k, 3, 7, 7]",
}


@pytest.mark.parametrize("call", CASES)
def test_outputs_are_as_the_schema_says(call):
    assert outputs_of(call) == CASES[call]
