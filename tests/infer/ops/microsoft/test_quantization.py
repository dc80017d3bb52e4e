import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    "QuantizeLinear(float[b, s], float[] = 1, int16[])",
    "QuantizeLinear(float[b, s], float[] = 1)",
    "DequantizeLinear<axis = 1>(uint16[b, s], float[s], uint16[s])",
    "QLinearLeakyRelu(uint8[b, s], float[] = 1, uint8[], float[] = 1, uint8[])",
    "QLinearSigmoid(int8[b, s], float[] = 1, int8[], float[] = 1, _)",
    "QLinearSoftmax<opset = 13>(uint8[b, s, 3], float[] {1}, uint8[], float[] = 1, uint8[])",
    "QLinearAdd(uint8[b, 1, k], float[] = 1, uint8[], uint8[s, k], float[] = 1, uint8[], float[] = 1, uint8[])",
    "QLinearMul(int8[b, s], float[] = 1, int8[], int8[p], float[] = 1, int8[], float[] = 1, int8[])",
    "QLinearWhere(bool[b, 1], uint8[s], float[] = 1, uint8[], uint8[k, 1, 1], float[] = 1, uint8[], "
    "float[] = 1, uint8[])",
    "QLinearConcat<axis = -1>(float[] = 1, uint8[], uint8[b, s], float[] = 1, uint8[], uint8[b, p], "
    "float[] = 1, uint8[])",
    "GatherBlockQuantized<block_size = 16>(uint8[5, 16], int64[b, s], float[5, 2])",
    "GatherBlockQuantized<block_size = 16, bits = 8>(uint8[k, 32], int32[s], float16[k, 2])",
    "GatherBlockQuantized<block_size = 16, bits = 2>(uint8[5, 8], int64[], float[5, 2])",
    "GatherBlockQuantized<block_size = 16, quantize_axis = 2>(uint8[5, 3, 16], int64[s], float[5, 3, 2])",
    "GatherBlockQuantized<block_size = 16, quantize_axis = 0, gather_axis = 1>(int4[2, 2] {1, 1}, int64[b, s], "
    "float[1, 2])",
    "GatherPacked<K = 32, packed_type = 8, output_dtype = 1>(uint8[3, 34], int64[b, s])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
