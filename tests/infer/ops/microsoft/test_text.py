import pytest

from tests.infer.ops.calls import check_call
from tests.oracle import check

RESOLVED = [
    "NGramRepeatBlock<ngram_size = 2>(int64[b, s], float[b, k])",
    "NGramHashMapping<max_ngram_size = 3, n_head_per_ngram = 2, pad_id = 0>(int64[b, s], "
    "int64[3] = 1, int64[4] = 7, int64[b, 2]) -> 2",
    "VarlenNGramHashMapping<max_ngram_size = 3, n_head_per_ngram = 2, pad_id = 0>(int32[3], "
    "int32[3] = 1, int32[4] = 7, int32[3] {0, 1, 3}) -> 2",
    "WordConvEmbedding(int32[s, 5], float[k, 1, 2, 3], float[k], float[4, 3])",
]
OPEN = [
    "BifurcationDetector(int64[k], int64[s], int64[1]) -> 2",
    "BifurcationDetector(int64[k], int64[s], int64[], int64[k + 1]) -> 2",
    'Tokenizer<mark = 1, mincharnum = 1, pad_value = "#", separators = [" "]>(string[b, s])',
    'Tokenizer<mark = 0, mincharnum = 1, pad_value = "#", separators = [""]>(string[s])',
    "DynamicTimeWarping(float[s, k])",
    "DynamicTimeWarping(float[1, s, k])",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


@pytest.mark.parametrize("call", OPEN)
def test_sizes_that_shapes_do_not_fix_stay_open(call):
    check_call(call, resolved=False)


DECODER = """decoder (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask,
    float[2, b, 2, p, 3] past_0) => (float[b, s, 6] logits, float[2, b, 2, t, 3] present_0)
    <int64[2] square = {6, 6}, int64[2] wide = {6, 18}> {
    table = ConstantOfShape(square)
    weights = ConstantOfShape(wide)
    hidden = Gather(table, input_ids)
    logits, present_0 = com.microsoft.Attention<num_heads = 2>(hidden, weights, "", attention_mask, past_0)
}"""


@pytest.mark.parametrize(
    ("operator", "inputs", "outputs"),
    [
        ("GreedySearch", "ids, length", "y"),
        ("Sampling", "ids, length", "y"),
        ("BeamSearch", "ids, length, beams, beams, returned, penalty", "y, scores, steps"),
    ],
)
def test_generation_pads_to_the_greatest_length(operator, inputs, outputs):
    text = f"""g (int32[batch, seq] ids) => (y) <int32[1] length = {{7}}, int32[1] beams = {{3}},
        int32[1] returned = {{2}}, float[1] penalty = {{1}}> {{
        {outputs} = com.microsoft.{operator}<eos_token_id = 0, pad_token_id = 0, decoder = {DECODER}>({inputs})
    }}"""
    analysis = check(text, sizes=(1, 2, 5), given={"ids": 1}, resolved=False)
    assert str(analysis.fact("y")) == ("int32[batch, 2, 7]" if operator == "BeamSearch" else "int32[batch, 7]")
