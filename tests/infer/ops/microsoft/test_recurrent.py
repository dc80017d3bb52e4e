import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    'DynamicQuantizeLSTM<hidden_size = 3, direction = "bidirectional">(float[s, b, 5], uint8[2, 5, 12], '
    "uint8[2, 3, 12], float[2, 24], _, float[2, b, 3], float[2, b, 3], _, float[2], uint8[2], float[2], "
    "uint8[2]) -> 3 if b >= 1 and s >= 1",
    "AttnLSTM<hidden_size = 3>(float[s, b, 5], float[1, 12, 9], float[1, 12, 3], float[1, 24], _, _, _, _, "
    "float[1, 3, 2], float[1, 4, 2], float[1, 2], float[b, 6, 4]) -> 3 if b >= 1 and s >= 1",
    "CausalConvWithState(float[b, 3, s], float[3, 1, 4], float[3], float[b, 3, 3]) -> 2",
    "CausalConvWithState<dilation = 2>(float[b, 3, s], float[3, 1, k]) -> 2",
    "CausalConvWithState<channels_last = 1>(float[b, s, 2, 3], float[6, 1, 4], _, float[b, 3, 2, 3]) -> 2",
    "VarlenCausalConvWithState(float[1, 3], float[3, 1, k], int32[2] {0, 1}, _, float[1, 3, k - 1]) -> 2 if k >= 1",
    'LinearAttention<q_num_heads = 4, kv_num_heads = 2, update_rule = "linear">(float[b, s, 8], float[b, s, 4], '
    "float[b, s, 6], float[b, 2, 2, 3]) -> 2",
    "LinearAttention<q_num_heads = 1, kv_num_heads = 2>(float[b, s, 4], float[b, s, 4], float[b, s, 6], _, "
    "float[b, s, 2], float[b, s, 2]) -> 2",
    "LinearAttentionGate(float[b, s, k], float[k], float[k], float[b, s, k]) -> 2",
    "GatedDeltaNet(float[b, s, 2, 4], float[b, s, 2, 4], float[b, s, 4, 3], _, float[b, s, 4], float[b, s, 4], "
    "float[b, 4, 3, 4]) -> 2",
    "GatedDeltaNet(float[3, 2, k], float[3, 2, k], float[3, 4, s], int32[3] {0, 1, 3}, float[3, 4], float[3, 4]) -> 2",
    "GatedDeltaNet(float[s, 28], _, _, _, float[s, 4], float[s, 4], float[1, 4, 3, 4]) -> 2",
    "GatedDeltaNet<state_update_capacity = 2>(float[b, s, 2, 4], float[b, s, 2, 4], float[b, s, 4, 3], _, "
    "float[b, s, 4], float[b, s, 4], float[b, 4, 3, 4], _, _, int32[b] = 1) -> 3",
    "GatedDeltaNet<state_update_capacity = 2>(float[b, s, 2, 4], float[b, s, 2, 4], float[b, s, 4, 3], _, "
    "float[b, s, 4, 4], float[b, s, 4], float[b, 4, 3, 4], _, _, int32[b] = 1) -> 3",
    "GatedDeltaNet(float[s, 28], _, _, _, float[s, 4], float[s, 4], float[1, 4, 3, 4]) -> 3",
    "VarlenCausalConvWithState<state_update_capacity = 2, dilation = 2>(float[1, 3], float[3, 1, 2], "
    "int32[2] {0, 1}, _, float[1, 3, 2], int32[1]) -> 3",
    "VarlenCausalConvWithState(float[1, 3], float[3, 1, 2], int32[2] {0, 1}, _, float[1, 3, 1]) -> 3",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
