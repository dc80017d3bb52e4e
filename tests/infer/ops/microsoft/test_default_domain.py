import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    ".MemcpyFromHost(float[b, s])",
    ".MemcpyToHost(int64[b])",
    ".Affine<alpha = 1.0, beta = 0.0>(float[b, s])",
    ".ImageScaler<bias = [1.0, 2.0], scale = 1.0>(float[b, 2, s, k])",
    ".ParametricSoftplus<alpha = 1.0, beta = 1.0>(float[b, s])",
    ".ImageScaler<bias = [1.0, 2.0], scale = 1.0>(float[b, 2, s, k, 1])",
    ".Scale<scale = 2.0>(float[b, s])",
    ".ScaledTanh<alpha = 1.0, beta = 1.0>(float[b, s])",
    ".Crop<border = [1, 0, 2, 1]>(float[b, 2, s, k])",
    ".Crop<border = [1, 0, 0, 0], scale = [2, 3]>(float[b, 2, s, k])",
    ".DynamicSlice(float[b, k], int64[1] {1}, int64[1] {-1}, int64[1] {1})",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call, opset=9)
