import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    "DynamicQuantizeMatMul(float[b, s, k], int8[k, 4], float[4], int8[4], float[4])",
    "DynamicQuantizeMatMul(float[k], uint8[b, k, 4], float[])",
    "MatMulIntegerToFloat(uint8[b, s, k], int8[k, 4], float[], float[4], uint8[], int8[4], float[4])",
    "MatMulInteger16(int16[b, s, k], int16[k, p])",
    "FusedMatMul(float[b, s, k], float[k, p])",
    "FusedMatMul<transA = 1>(float[b, k, s], float[k, p])",
    "FusedMatMul<transA = 1, transB = 1>(float[k], float[b, p, k])",
    "FusedMatMul<transB = 1>(float[s, k], float[k])",
    "FusedMatMul<transBatchA = 1, transB = 1>(float[s, b, 2, k], float[b, 2, p, k])",
    "FusedMatMul<transBatchA = 1, transA = 1, transBatchB = 1>(float[k, b, s], float[k, b, p])",
    "TransposeMatMul<transB = 1>(float[b, s, k], float[b, p, k])",
    'FusedGemm<activation = "Relu", transB = 1>(float[s, k], float[p, k], float[p])',
    "QGemm<transA = 1>(uint8[k, s], float[] = 1, uint8[], int8[k, p], float[] = 1, int8[], int32[p])",
    "QGemm(uint8[s, k], float[] = 1, uint8[], uint8[k, p], float[] = 1, uint8[], _, float[] = 1, uint8[])",
    "MatMulNBits<K = 32, N = 3, bits = 4, block_size = 16>(float[b, s, 32], uint8[3, 2, 8], float[3, 2], _, _, "
    "float[3!])",
    "MatMulNBits<K = 32, N = 3, bits = 8, block_size = 16>(float16[32], uint8[3, 2, 16], float16[6], uint8[6])",
    "MatMulBnb4<K = 32, N = 4, quant_type = 1, block_size = 16>(float[b, s, 32], uint8[64], float[8])",
    "MatMulBnb4<K = 32, N = 4, quant_type = 1, block_size = 16, transB = 0>(float[b, s, 4], uint8[64], float[8])",
    'CDist<metric = "euclidean">(float[s, k], float[p, k])',
    "Inverse(float[b, k, k])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
