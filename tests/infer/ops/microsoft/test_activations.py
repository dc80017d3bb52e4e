import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    "Gelu(float[b, s])",
    "QuickGelu(float[b, s, 4])",
    "SampleOp(float[b, s])",
    "ScaledSiLU(float[b, s], float[])",
    "BiasGelu(float[b, s, k], float[k])",
    "BiasGelu(float[k], float[k])",
    "FastGelu(float[b, s, k], float[k])",
    "FastGelu(float[b, k])",
    "GatedAdd(float[b, s, k], float[b, s, k], float[b, s, 1])",
    "MurmurHash3(int32[b, s])",
    "MurmurHash3<positive = 0>(float[b])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
