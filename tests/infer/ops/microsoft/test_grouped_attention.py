import pytest
from onnxruntime import OrtValue

import infer
from infer.dims import evaluate
from tests.infer.ops.calls import POINTS, build, check_call
from tests.oracle import check, feeds, session

RESOLVED = [
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, s, 16], float[b, s, 16], "
    "float[b, 2, p, 8], float[b, 2, p, 8], int32[b] = p + s - 1, int32[] := p + s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, s, 16], float[b, s, 16], "
    "float[b, 2, 16, 8], float[b, 2, 16, 8], int32[b] = p + s - 1, int32[] := p + s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, s, 16], float[b, s, 16], _, _, "
    "int32[b] = s - 1, int32[] := s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 64], _, _, float[b, 2, p, 8], "
    "float[b, 2, p, 8], int32[b] = p + s - 1, int32[] := p + s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, 0, 16], float[b, 0, 16], "
    "float[b, 2, p + s, 8], float[b, 2, p + s, 8], int32[b] = p + s - 1, int32[] := p + s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2, do_rotary = 1>(float[b, s, 128], _, _, float[b, 2, p, 16], "
    "float[b, 2, p, 16], int32[b] = p + s - 1, int32[] := p + s, float[k + 8, 8], float[k + 8, 8]) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 128], _, _, float[b, 2, p, 16], "
    "float[b, 2, p, 16], int32[b] = p + s - 1, int32[] := p + s, float[k + 8, 8], float[k + 8, 8]) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2, do_rotary = 1>(float[b, s, 128], _, _, float[b, 2, p, 16], "
    "float[b, 2, p, 16], int32[b] = p + s - 1, int32[] := p + s, float[k + 8, 8], float[k + 8, 8], "
    "int64[b, s]) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2, qk_output = 1>(float[b, s, 32], float[b, s, 16], "
    "float[b, s, 16], float[b, 2, 16, 8], float[b, 2, 16, 8], int32[b] = p + s - 1, int32[] := p + s, _, _, _, "
    "float[1, 4, s, p + s], float[4]) -> 4 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2, sliding_window_cache = 1, local_window_size = 2>"
    "(float[b, s, 32], float[b, s, 16], float[b, s, 16], float[b, 2, 3, 8], float[b, 2, 3, 8], "
    "int32[b] = p + s - 1, int32[] := p + s) -> 3 if b >= 1",
    'GroupQueryAttention<num_heads = 4, kv_num_heads = 2, kv_cache_bit_width = 8, k_quant_type = "PER_TENSOR", '
    'v_quant_type = "PER_TENSOR">(float[b, s, 32], float[b, s, 16], float[b, s, 16], int8[b, 2, p, 8], '
    "int8[b, 2, p, 8], int32[b] = p + s - 1, int32[] := p + s, _, _, _, _, _, float[1], float[1]) -> 3 if b >= 1",
    'GroupQueryAttention<num_heads = 4, kv_num_heads = 2, kv_cache_bit_width = 4, k_quant_type = "PER_TENSOR", '
    'v_quant_type = "PER_TENSOR">(float[b, s, 32], float[b, s, 16], float[b, s, 16], uint8[b, 2, p, 4], '
    "uint8[b, 2, p, 4], int32[b] = p + s - 1, int32[] := p + s, _, _, _, _, _, float[1], float[1]) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, s, 16], float[b, s, 16], "
    "float[b, 2, 16, 8], float[b, 2, 16, 8], int32[b] = p + s - 1, int32[] := p + s, _, _, _, _, _, _, _, _, _, "
    "int32[b] = s) -> 3 if b >= 1",
]
OPEN = [
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(float[b, s, 32], float[b, s, 16], float[b, s, 16], "
    "float[b, 2, p, 8], float[b, 2, p, 8], int32[b] = p + s - 1, int32[] = p + s) -> 3 if b >= 1",
    "GroupQueryAttention<num_heads = 4, kv_num_heads = 2, qk_output = 1>(float[b, s, 32], float[b, s, 16], "
    "float[b, s, 16], float[b, 2, k, 8], float[b, 2, k, 8], int32[b] = s - 1, int32[1] = s) -> 4 if b >= 1",
]


@pytest.mark.parametrize("call", RESOLVED)
def test_facts_are_complete_and_hold(call):
    check_call(call)


@pytest.mark.parametrize("call", OPEN)
def test_sizes_that_shapes_do_not_fix_stay_open(call):
    check_call(call, resolved=False)


BUILT_FOR_GENERATION = """
g (float[batch, seq, 64] x, int64[batch, total] mask, float[batch, 2, past, 8] keys, float[batch, 2, past, 8] values)
  => (y, new_keys, new_values) <int64[1] axis = {1}, int64 one = {1}> {
    counts = ReduceSum(mask, axis)
    last = Sub(counts, one)
    last32 = Cast<to = 6>(last)
    shape = Shape(mask)
    length = Gather(shape, one)
    length32 = Cast<to = 6>(length)
    y, new_keys, new_values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>
        (x, "", "", keys, values, last32, length32)
}"""


def test_one_formula_serves_a_growing_and_a_shared_cache():
    steps = [(2, 3, 0, 3), (2, 1, 3, 4), (1, 2, 4, 6), (2, 3, 16, 3), (2, 1, 16, 4), (1, 1, 16, 16)]
    refused = [(2, 2, 4, 6), (1, 1, 3, 9), (1, 3, 4, 2), (1, 0, 0, 0)]
    points = [dict(zip(("batch", "seq", "past", "total"), step)) for step in steps + refused]
    analysis = check(BUILT_FOR_GENERATION, sizes=points, given={"mask": 1}, exact=True)
    length = analysis.fact("new_keys").dims[2]
    assert [evaluate(length, point) for point in points[: len(steps)]] == [3, 4, 6, 16, 16, 16]


def test_sparse_attention_keeps_the_caches_that_it_writes_into():
    cache = "float[b, 2, 16, 8]"
    call = build(
        f"SparseAttention<num_heads = 4, kv_num_heads = 2, sparse_block_size = 16>(float[b, s, 64], _, _, {cache}, "
        f"{cache}, int32[1, 2] {{0, 1}}, int32[1, 1] {{0}}, int32[] = s, int32[b] = s) -> 3"
    )
    analysis, runner = infer.analyze(call.model), session(call.model)
    for point in POINTS[:5]:
        binding = runner.io_binding()
        values = {name: OrtValue.ortvalue_from_numpy(x) for name, x in feeds(call.model, point, call.given).items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("y0")
        binding.bind_ortvalue_output("y1", values["x3"])
        binding.bind_ortvalue_output("y2", values["x4"])
        runner.run_with_iobinding(binding)
        for index, actual in enumerate(binding.copy_outputs_to_cpu()):
            assert tuple(evaluate(dim, point) for dim in analysis.fact(f"y{index}").dims) == actual.shape
