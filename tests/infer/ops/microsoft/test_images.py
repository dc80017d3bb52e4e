import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    'FusedConv<activation = "Relu", strides = [2, 1], pads = [1, 0, 1, 0]>(float[b, 2, s, k], '
    "float[4, 2, 3, 2], float[4])",
    'FusedConv<activation = "Relu">(float[b, 2, s], float[4, 2, 1], _, float[b, 4, s])',
    "QLinearConv<channels_last = 1, strides = [2, 2]>(uint8[b, s, k, 2], float[] = 1, uint8[], "
    "uint8[4, 2, 1, 2], float[] = 1, uint8[], float[] = 1, uint8[], int32[4])",
    "QLinearConv(uint8[b, 2, s], float[] = 1, uint8[], int8[4, 2, 2], float[] = 1, int8[], float[] = 1, uint8[])",
    "ConvTransposeWithDynamicPads<strides = [2, 3], output_padding = [1, 0]>(float[b, 2, s, k], "
    "float[2, 3, 3, 3], int64[4] {1, 0, 1, 2})",
    "MaxpoolWithMask<kernel_shape = [2, 2], strides = [2, 1]>(float[b, 2, s, k], int32[b, 2, s, k] = 1)",
    "NhwcMaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(uint8[b, s, k, 3])",
    'NhwcMaxPool<kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_UPPER">(int8[b, s, k, 3])',
    "QLinearAveragePool<kernel_shape = [2, 2], strides = [2, 2], pads = [1, 0, 1, 0]>(uint8[b, 3, s, k], "
    "float[] = 1, uint8[], float[] = 1, uint8[])",
    "QLinearAveragePool<kernel_shape = [2], ceil_mode = 1, strides = [2], channels_last = 1>(uint8[b, k, 3], "
    "float[] = 1, uint8[], float[] = 1, uint8[])",
    "QLinearGlobalAveragePool(uint8[b, 3, s, k], float[] = 1, uint8[], float[] = 1, uint8[])",
    "QLinearGlobalAveragePool<channels_last = 1>(uint8[b, s, k, 3], float[] = 1, uint8[], float[] = 1, uint8[])",
    "CropAndResize(float[1, 2, 4, 4], float[s, 4], int32[s], int32[2] {3, 5})",
    "GridSample(float[b, 2, 4, 4], float[b, s, k, 2])",
    "com.microsoft.nchwc.Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(float[b, 16, s, k], float[32, 16, 3, 3], "
    "float[32])",
    "com.microsoft.nchwc.MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(float[b, 16, s, k])",
    "com.microsoft.nchwc.AveragePool<kernel_shape = [1, 2]>(float[b, 16, s, k])",
    "com.microsoft.nchwc.GlobalMaxPool(float[b, 16, s, k])",
    "com.microsoft.nchwc.GlobalAveragePool(float[b, 16, s, k])",
    "com.microsoft.nchwc.ReorderOutput<channels = 13>(float[b, 16, s, k])",
    "com.microsoft.nchwc.ReorderOutput<channels = 13, channels_last = 1>(float[b, 16, s, k])",
    "com.microsoft.nchwc.Upsample<scales = [1, 1, 2, 3]>(float[b, 16, s, k])",
]
OPEN = [
    "ConvTransposeWithDynamicPads(float[b, 2, s, k], float[2, 3, 3, 3], int64[4] = 1)",
    "com.microsoft.nchwc.ReorderInput(float[b, 4, s, k])",
    "com.microsoft.nchwc.ReorderInput<channels_last = 1>(float[b, s, k, 20])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


@pytest.mark.parametrize("call", OPEN)
def test_sizes_that_shapes_do_not_fix_stay_open(call):
    check_call(call, resolved=False)
