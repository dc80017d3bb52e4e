import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    "RotaryEmbedding(float[b, s, 16], int64[b, s], float[k, 4], float[k, 4])",
    "RotaryEmbedding(float[b, 2, s, 8], int64[1], float[k, 4], float[k, 4])",
    "RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4>(float[b, s, 16], int64[b, s], float[k, 2], float[k, 2])",
    "RotaryEmbedding<is_packed_batching = 1>(float[b, s, 16], int64[b, s], float[k, 4], float[k, 4])",
    "MRotaryEmbedding<mrope_section = [2, 1, 1], num_heads = 2>(float[b, s, 16], int64[3, b, s], float[k, 4], "
    "float[k, 4])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
