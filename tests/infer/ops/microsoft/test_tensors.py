import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    "GatherND(float[2, s, k], int32[b, 1])",
    "ExpandDims(float[b, s], int32[] {-1})",
    "ExpandDims(float[b, s], int32[] {1})",
    "Pad(float[b, s], int64[4] {1, 0, 2, 3})",
    "Pad(float[b, s], int64[1, 4] {1, 0, 2, 3}, float[1])",
    "Range(int64[] := p, int64[] := k)",
    "Range(int32[1] := k, int32[1] := s, int32[1] {-2})",
    "Trilu(float[b, s, k], int64[])",
    "UnfoldTensor<size = 2, step = 2>(float[b, k])",
    "UnfoldTensor<size = 3, dim = 1>(float[b, s, k])",
]
OPEN = [
    "ExpandDims(float[b, s], int32[] = 1)",
    "Range(float[] = 0, float[] = k)",
    "Unique(float[s]) -> 3",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


@pytest.mark.parametrize("call", OPEN)
def test_sizes_that_shapes_do_not_fix_stay_open(call):
    check_call(call, resolved=False)
