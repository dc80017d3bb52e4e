import pytest
from onnx import TensorProto

import infer
from infer.dims import evaluate
from tests.infer.ops.calls import POINTS, build, check_call
from tests.oracle import feeds, parse, session

RESOLVED = [
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24])",
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24], int32[b] = s) -> 2",
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24], int32[2 * b])",
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24], int32[b, p + s] = 1, float[2, b, 2, p, 4]) -> 2",
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24], "
    "int32[b, s, p + s] = 1, float[2, b, 2, p, 4]) -> 2",
    "Attention<num_heads = 2>(float[b, s, 6], float[6, 24], float[24], _, _, float[1, 2, s, s])",
    "Attention<num_heads = 2, qkv_hidden_sizes = [4, 4, 10]>(float[b, s, 6], float[6, 18], float[18]) -> 2",
    "Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 2]>(float[b, s, 6], float[6, 18], float[18]) -> 2",
    "QAttention<num_heads = 2>(uint8[b, s, 6], int8[6, 24], float[24], float[], float[], int32[b] = s, uint8[], "
    "int8[], float[2, b, 2, p, 4]) -> 2 if b >= 1",
    "QAttention<num_heads = 2>(uint8[b, s, 6], uint8[6, 24], float[24], float[], float[24]) if b >= 1",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 8], float[b, k, 12], float[28], int32[b, k] = 1)",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 8], float[b, k, 8], _, _, float[b, 1, s, k]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 8], float[b, k, 12]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 8], float[b, k, 4], _, _, _, float[b, 2, p, 4], "
    "float[b, 2, p, 4]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, s, 8], float[b, s, 8], _, "
    "int32[b, p + s] = 1, float[1, 2, s, p + s], float[b, 2, p, 4], float[b, 2, p, 4]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, k, 8], float[b, k, 8], _, _, _, float[b, 2, p, 4], "
    "float[b, 2, p, 4]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, 2, k, 4], float[b, 2, k, 4])",
    "MultiHeadAttention<num_heads = 2>(float[b, s, 8], float[b, 2, k, 4], float[b, 2, k, 4]) -> 3",
    "MultiHeadAttention<num_heads = 2>(float[b, 1, 8], float[b, 1, 8], float[b, 1, 8], _, _, _, float[b, 2, 16, 4], "
    "float[b, 2, 16, 4], int32[1] = p, int32[b, 1, 16]) -> 3",
    "DecoderMaskedMultiHeadAttention<num_heads = 2, past_present_share_buffer = 1>(float[b, 1, 8], float[b, 1, 8], "
    "float[b, 1, 8], _, _, float[b, 2, 16, 4], float[b, 2, 16, 4], int32[1] = p) -> 3",
    "DecoderMaskedMultiHeadAttention<num_heads = 2>(float[b, 1, 8], float[b, 2, k, 4], float[b, 2, k, 4])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


@pytest.mark.parametrize(
    "state",
    ["float[b, 2, p, 4], float[b, 2, p, 4]", "float[b, 2, 16, 4], float[b, 2, 16, 4], int32[1] := p"],
    ids=["growing", "shared"],
)
def test_scores_have_a_column_for_each_key_so_far(state):
    call = build(f"MultiHeadAttention<num_heads = 2>({'float[b, s, 8], ' * 3}_, _, _, {state}) -> 4")
    # The runtime takes the scores' type from their declaration.
    call.model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
    fact, runner = infer.analyze(call.model).fact("y3"), session(call.model)
    for point in map(call.point, POINTS[:5]):
        (scores,) = runner.run(["y3"], feeds(call.model, point))
        assert tuple(evaluate(dim, point) for dim in fact.dims) == scores.shape


def test_the_output_tells_the_batch_and_the_sequence():
    model = parse(
        """g (float[?, ?, ?] x, float[6, 24] w, float[2, 5, 8] other) => (z) {
        y = com.microsoft.Attention<num_heads = 2>(x, w)
        z = com.microsoft.GatedAdd(y, other, gate)
        gate = ReduceMax<axes = [2]>(other)
    }""",
        13,
    )
    assert infer.analyze(model).fact("x").dims == (2, 5, 6)


def test_a_head_count_of_zero_is_refused():
    with pytest.raises(infer.ModelError, match="num_heads"):
        infer.analyze(build("Attention<num_heads = 0>(float[b, s, 6], float[6, 24])").model)
