"""Attention is fused whatever its spelling, and ONNX Runtime finds the results the same, on hidden rows too."""

import numpy as np
import pytest

import rewrite
from rewrite.proof import verify
from tests.rewrite.harness import ops, optimized
from tests.rewrite.rules.attention.spellings import (
    CAUSAL,
    FLAGS,
    GUARDED,
    JOIN,
    KEEP,
    MIX,
    RUNS,
    SCORES,
    SELF,
    SOFTMAX,
    decoder,
    heads,
    model,
)
from tests.versions import skip_on_older_runtime

MASKS = {
    "none": "masked = Identity(s) " + SOFTMAX,
    "scaled flags": FLAGS + "bias = Mul(gone, myriad) masked = Add(bias, s) " + SOFTMAX,
    "flags times the lowest float": FLAGS + "bias = Mul(gone, lowest) masked = Add(s, bias) " + SOFTMAX,
    "a guard that never acts": KEEP + "bias = Where(keep, zero, lowest) masked = Add(s, bias) " + GUARDED,
    "guarded -inf": KEEP + "bias = Where(keep, zero, hidden) masked = Add(s, bias) " + GUARDED,
    "replaced scores": KEEP + "drop = Not(keep) masked = Where(drop, billion, s) " + SOFTMAX,
    "causal, then padding": CAUSAL + FLAGS + "c1 = Where(seen, s, lowest) bias = Mul(gone, lowest) "
    "masked = Add(c1, bias) " + SOFTMAX,
}
SPLIT_KEYS = heads("q") + "masked = MatMul(qh, k) " + SOFTMAX + MIX


def the(result, op_type):
    (node,) = [node for node in result.model.graph.node if node.op_type == op_type]
    return node


def attributes(node):
    return {attribute.name: attribute.i or attribute.f for attribute in node.attribute}


def why_left(block, rule="fuse_attention", **options):
    result = rewrite.run(block, explain=rule, **options)
    assert "Softmax" in ops(result.model)
    return result.explanations[0][1]


@pytest.mark.parametrize("mask", MASKS)
def test_each_way_to_mask_is_fused_and_keeps_hidden_rows(mask):
    result = optimized(model(SELF, SCORES + MASKS[mask] + MIX), **RUNS)
    assert not {"Softmax", "MatMul", "Transpose"} & set(ops(result.model))
    assert list(the(result, "Attention").input[:3]) == ["q", "k", "v"]
    assert attributes(the(result, "Attention"))["scale"] == pytest.approx(2**-0.5)
    assert set(result.contract.assumes) == {"B >= 1", "S >= 1"}


def test_a_mask_that_keeps_its_numbers_is_verified_through_the_shared_softmax():
    original = model(SELF, SCORES + MASKS["scaled flags"] + MIX)
    assert verify(original, rewrite.optimize(original)).verdict == "proved"


def test_no_kernel_is_given_a_number_on_which_releases_disagree():
    for mask in ("guarded -inf", "a guard that never acts"):
        fused = rewrite.optimize(model(SELF, SCORES + MASKS[mask] + MIX))
        floats = [rewrite.load_graph(fused).value(x.name).array for x in fused.graph.initializer if x.data_type == 1]
        assert np.finfo(np.float32).min < min(array.min() for array in floats) < -1e30


def test_a_decoder_keeps_its_cache_and_shares_its_heads():
    skip_on_older_runtime("1.23.0 gives shared heads the wrong keys")
    original = decoder()
    result = optimized(original, assume="T == P + S", **RUNS)
    node = the(result, "Attention")
    assert (list(node.input[4:]), list(node.output[1:])) == (["pk", "pv"], ["nk", "nv"])
    assert (attributes(node)["q_num_heads"], attributes(node)["kv_num_heads"]) == (4, 2)
    assert not {"Concat", "Expand", "Transpose"} & set(ops(result.model))
    assert not [text for text in result.contract.assumes if text.startswith("P >=")]
    assert verify(original, result.model).verdict == "proved"


def test_heads_that_take_turns_at_the_keys_are_not_taken_for_neighbours():
    result = optimized(decoder("outer", "axis1"), **RUNS)
    assert "Expand" in ops(result.model)
    assert "Softmax" not in ops(result.model)


def test_a_causal_mask_becomes_the_attribute_and_a_window_does_not():
    causal = optimized(model(SELF, SCORES + CAUSAL + "masked = Where(seen, s, hidden) " + SOFTMAX + MIX), **RUNS)
    assert ops(causal.model) == ["Attention"]
    assert attributes(the(causal, "Attention"))["is_causal"] == 1
    window = "first = Sub(row, i2) near = Greater(i, first) both = And(seen, near) masked = Where(both, s, lowest) "
    node = the(optimized(model(SELF, SCORES + CAUSAL + window + SOFTMAX + MIX), **RUNS), "Attention")
    assert len(node.input) == 4
    assert "is_causal" not in attributes(node)


def test_a_mask_that_is_stated_to_hide_nothing_goes():
    block = model(SELF, SCORES + MASKS["guarded -inf"] + MIX)
    ones = {"mask": lambda shape, sizes: np.ones(shape, np.int64)}
    result = optimized(block, inputs={"mask": "int64[B,S] = all(1)"}, sizes=RUNS["sizes"], given=ones)
    assert ops(result.model) == ["Attention"]


def test_no_guess_is_made_about_a_mask_of_integers():
    nodes = "mask = Constant<value=int64[2,2] {0, 3, -2, 0}>() y = Attention(q, k, v, mask)"
    block = model("float[B,1,2,4] q, float[B,1,2,4] k, float[B,1,2,4] v", nodes)
    assert not rewrite.run(block, passes=["attention"]).records


def test_products_may_be_einsums():
    apart = "".join(f"{x}4 = Reshape({x}, four) " for x in "qkv")
    nodes = 'masked = Einsum<equation="bqhd,bkhd->bhqk">(q4, k4) ' + SOFTMAX
    nodes += 'c = Einsum<equation="bhqk,bkhd->bqhd">(w, v4) y = Reshape(c, join)'
    assert ops(optimized(model(SELF, apart + nodes), **RUNS).model) == ["Attention"]


def test_heads_may_be_folded_into_the_batch():
    shape = "dims = Shape<start=1, end=2>(q) rest = Constant<value_ints=[-1]>() size = Constant<value_ints=[2]>() "
    shape += "count = Constant<value_ints=[4]>() folded = Concat<axis=0>(rest, dims, size) "
    shape += "unfolded = Concat<axis=0>(rest, count, dims, size) "
    operands = "".join(heads(x) + f"{x}3 = Reshape({x}h, folded) " for x in "qkv")
    nodes = "kt = Transpose<perm=[0,2,1]>(k3) masked = MatMul(q3, kt) " + SOFTMAX
    nodes += "c3 = MatMul(w, v3) c = Reshape(c3, unfolded) " + JOIN
    result = optimized(model(SELF, shape + operands + nodes), **RUNS)
    assert attributes(the(result, "Attention"))["q_num_heads"] == 4
    assert "Transpose" not in ops(result.model)


def test_one_head_of_keys_may_be_broadcast_by_the_product():
    skip_on_older_runtime("1.23.0 gives shared heads the wrong keys")
    inputs = "float[B,S,8] q, float[B,1,2,S] k, float[B,1,S,2] vh"
    result = optimized(model(inputs, SPLIT_KEYS), sizes=RUNS["sizes"])
    assert not {"Softmax", "Expand"} & set(ops(result.model))


UNGUARDED = KEEP + "bias = Where(keep, zero, hidden) masked = Add(s, bias) " + SOFTMAX
GIVEN = (SELF + ", float[B,1,S,S] bias", SCORES + "masked = Add(s, bias) " + SOFTMAX + MIX)


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        ((SELF, SCORES + UNGUARDED + MIX), "gets NaN"),
        (("float[B,S,8] q, float[C,4,2,S] k, float[C,4,S,2] vh", SPLIT_KEYS), "may be broadcast"),
        (GIVEN, "'bias' may hold -inf"),
        ((SELF, SCORES + "masked = Tanh(s) " + SOFTMAX + MIX), "Tanh node"),
        ((SELF, SCORES + "w = Softmax<axis=2>(s) " + MIX), "last axis"),
        ((SELF, SCORES + MASKS["none"] + MIX, "y w"), "'w' is needed outside"),
        ((SELF, SCORES + KEEP + "masked = Where(keep, s, minus) " + SOFTMAX + MIX), "not known to hide"),
        ((SELF, SCORES + MASKS["none"] + MIX + "z = Floor(y)", "z"), "last bits"),
        (("float[B,S,8] q, float[B,4,2,P] k, float[B,4,P,2] vh", SPLIT_KEYS), "empty cache"),
    ],
)  # fmt: skip
def test_a_block_that_is_left_says_why(block, reason):
    assert reason in why_left(model(*block))


def test_the_prover_has_the_last_word():
    """With sizes alone in the mask the rule counts on each query seeing a key, and the first query here sees none."""
    nodes = CAUSAL.replace("LessOrEqual", "Less") + "masked = Where(seen, s, hidden) " + GUARDED
    assert "the prover does not accept it" in why_left(model(SELF, SCORES + nodes + MIX))


def test_an_earlier_opset_keeps_its_block_and_its_contract():
    result = optimized(model(SELF, SCORES + MASKS["scaled flags"] + MIX, opset=21), **RUNS)
    assert "Softmax" in ops(result.model)
    assert not result.contract.assumes


def test_exact_rewrites_fuse_nothing():
    assert "last bits" in why_left(model(SELF, SCORES + MASKS["none"] + MIX), exact=True)


@pytest.mark.parametrize("block", [(SELF, SCORES + UNGUARDED + MIX), GIVEN], ids=["NaN rows", "a given bias"])
def test_the_target_has_a_kernel_for_what_attention_cannot_take(block):
    result = optimized(model(*block), target="onnxruntime", **RUNS)
    assert "MultiHeadAttention" in ops(result.model)


@pytest.mark.parametrize(("length", "kernel"), [(16, "Attention"), (1024, "MultiHeadAttention")])
def test_the_target_takes_the_tiled_kernel_for_long_sequences(length, kernel):
    block = model(SELF.replace("S", str(length)), SCORES + MASKS["none"] + MIX)
    assert ops(optimized(block, target="onnxruntime", sizes=[{"B": 1}]).model) == [kernel]
