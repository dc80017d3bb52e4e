import pytest

from tests.infer.ops.calls import check_call

RESOLVED = [
    'MoE<k = 1, activation_type = "swiglu", swiglu_fusion = 1>(float[b, s, 4], float[b * s, 2], '
    "float[2, 12, 4], _, float[2, 4, 6])",
    'MoE<k = 1, activation_type = "relu">(float[s, 4], float[s, 2], float[2, 6, 4], _, float[2, 4, 6])',
    'QMoE<k = 1, activation_type = "swiglu", swiglu_fusion = 1, expert_weight_bits = 8>(float[b, s, 8], '
    "float[b * s, 2], uint8[2, 32, 8], float[2, 32], _, uint8[2, 8, 16], float[2, 8])",
    "MoEGroupRouter<n_group = 2, topk_group = 1, group_topk = 1, top_k = 1>(float[b, s, 4], float[4])",
    "MoEGroupRouter<n_group = 2, topk_group = 1, group_topk = 1, top_k = 1>(float[s, 4], float[1, 4])",
    "HyperConnectionPreMix(float[b, s, 2, k], float[b, s, 2])",
    "HyperConnectionPreMix<num_branches = 2>(float[b, s, 8], float[b, s, 2])",
    "HyperConnectionPostMix(float[b, 2, k], float[b, k], float[b, 2])",
    "HyperConnectionPostMix<num_branches = 2>(float[b, 8], float[b, 4], float[b, 2])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)
