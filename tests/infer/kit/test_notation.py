import pytest

import infer
from tests.infer.ops.calls import build, outputs_of
from tests.oracle import parse


def test_an_input_of_unknown_type_and_rank_is_told_by_the_output():
    model = parse("""g (x, float[3, 2, 8] other, float[3, 2, 1] gate, uint8[8, 2, 8] w, float[8, 2] scales) => (z) {
        y = com.microsoft.MatMulNBits<K = 32, N = 8>(x, w, scales)
        z = com.microsoft.GatedAdd(other, y, gate)
    }""")
    assert str(infer.analyze(model).fact("x")) == "float32[3, 2, 32]"


def test_the_models_names_do_not_mix_with_a_signatures():
    call = "PackedMultiHeadAttention<num_heads = 2>(float[head, 2, 3, tokens])"
    assert outputs_of(call) == "float32[head, 2*tokens]"


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ("BiasGelu(float[b, 4], float16[4])", "must be float32"),
        ("BiasGelu(float[b, 4], float[5])", "cannot run"),
        ("BiasGelu(float[], float[1])", "rank 1 or more"),
        ("RotaryEmbedding(float[b, 8], int64[1], float[4, 4], float[4, 4])", "rank 3 or 4"),
    ],
)
def test_a_mismatch_is_a_conflict(call, problem):
    with pytest.raises(infer.ConflictError, match=problem):
        infer.analyze(build(call).model)
