import pytest

import infer
from tests.infer.ops.single_node import check_node, refused, shapes
from tests.oracle import check

BY_HEAD = "[2,4,3,5] q, [2,2,6,5] k, [2,2,6,7] v"
PAST = "[2,2,8,5] pk, [2,2,8,7] pv"
HEADS = "<q_num_heads=4, kv_num_heads=2>"


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (BY_HEAD, "y = Attention(q, k, v)"),
        (f"{BY_HEAD}, {PAST}", "y, nk, nv, qk = Attention(q, k, v, , pk, pv)"),
        ("[9,3,20] q, [9,6,10] k, [9,6,14] v", f"y = Attention{HEADS}(q, k, v)"),
        (f"[2,3,20] q, [2,6,10] k, [2,6,14] v, {PAST}", f"y, nk, nv = Attention{HEADS}(q, k, v, , pk, pv)"),
    ],
)
def test_attention(inputs, body):
    assert not check_node(inputs, body, opset=23).assumptions


@pytest.mark.parametrize("mask", ["[3,6] m", "bool[4,3,6] m", "[2,1,3,6] m"])
def test_attention_mask(mask):
    check_node(f"{BY_HEAD}, {mask}", "y = Attention(q, k, v, m)", opset=23, exact=False)


def test_attention_over_a_padded_cache():
    check_node(f"{BY_HEAD}, int64[2] n", "y = Attention(q, k, v, , , , n)", opset=24, given={"n": 1})


def test_attention_with_a_sliding_window():
    text = """g(float[b,4,s,8] q, float[b,2,s,8] k, float[b,2,s,8] v, float[b,2,p,8] pk, float[b,2,p,8] pv) => () {
        y, nk, nv = Attention<left_window_size=2>(q, k, v, , pk, pv) }"""
    assert str(check(text, opset=25, sizes=(0, 1, 3)).fact("nk")) == "float32[b, 2, p + s, 8]"


def test_attention_without_a_kernel_may_share_its_keys():
    check_node(BY_HEAD, "y = Attention(q, k, v)", opset=25, least=1, exact=False)


def test_half_precision_has_kernels_too():
    body = "y = Attention(q, k, v)  z = RotaryEmbedding<rotary_embedding_dim=4>(q, c, c, p)"
    check_node(f"{BY_HEAD}, [6,2] c".replace("[", "float16[") + ", int64[2,3] p", body, opset=23)


def test_double_precision_has_no_kernel_that_refuses_an_empty_query():
    check_node(BY_HEAD.replace("[", "double["), "y = Attention(q, k, v)", opset=23, exact=False)


def test_attention_tells_its_inputs():
    text = "g(float[b,4,s,8] q, float[?,2,t,?] k, float[?,?,?,16] v) => () { y = Attention(q, k, v) }"
    assert shapes(text, "k", "v", opset=23) == ["float32[b, 2, t, 8]", "float32[b, 2, t, 16]"]


def test_attention_refuses_heads_that_do_not_group():
    text = "g(float[b,4,s,8] q, float[b,3,s,8] k) => () { y = Attention(q, k, k) }"
    refused(text, infer.ConflictError, "Attention", opset=23)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("[2,5,3,8] x, [2,3,4] c, [2,3,4] s", "y = RotaryEmbedding(x, c, s)"),
        ("[2,5,3,8] x, [6,4] c, [6,4] s, int64[2,3] p", "y = RotaryEmbedding(x, c, s, p)"),
        ("[2,3,16] x, [6,4] c, [6,4] s, int64[2,3] p", "y = RotaryEmbedding<num_heads=2>(x, c, s, p)"),
        ("[5,3,8] x, [5,3,2] c, [5,3,2] s", "y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>(x, c, s)"),
    ],
)
def test_rotary_embedding(inputs, body):
    check_node(inputs, body, opset=23)


def test_rotary_tables_bound_the_positions():
    text = """g(float[1,2,n,8] x, float[5,4] t) => () <int64 three = {3}, int64 one = {1}, int64[1] axes = {0}> {
        shape = Shape<start=2, end=3>(x)  n = Squeeze(shape)  end = Add(n, three)
        steps = Range(three, end, one)  p = Unsqueeze(steps, axes)  y = RotaryEmbedding(x, t, t, p) }"""
    check(text, opset=23, exact=True)


def test_tensor_scatter():
    check_node("[2,4,6,5] c, [2,4,3,5] u, int64[2] i", "y = TensorScatter(c, u, i)", opset=24)
    check_node("[2,6,5] c, [2,3,5] u", 'y = TensorScatter<axis=1, mode="circular">(c, u)', opset=24)


def test_dilation_lengthens_the_state_of_a_causal_conv():
    text = "g(float[b,c,n] x, float[?,1,4] w) => () { y, s = CausalConvWithState<dilation=2>(x, w) }"
    assert shapes(text, "y", "s", "w", opset=29) == ["float32[b, c, n]", "float32[b, c, 6]", "float32[c, 1, 4]"]


def test_linear_attention():
    text = f"""g(float[b,t,12] q, float[b,t,6] k, float[b,t,10] v, float[b,t,2] d, float[b,t,1] r) => () {{
        y, s = LinearAttention{HEADS}(q, k, v, , d, r) }}"""
    check(text, opset=27, sizes=(1, 2, 3), exact=True)
