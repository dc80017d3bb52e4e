"""Blocks with odd sizes, caches and masks, most of which the fuzzer came upon."""

import pytest

import rewrite
from rewrite.proof import verify
from tests.rewrite.harness import ops, optimized
from tests.rewrite.rules.attention.fuzzing import examine, faults_of
from tests.rewrite.rules.attention.random_blocks import CHOICES, BlockWriter
from tests.rewrite.rules.attention.spellings import GUARDED, KEEP, MIX, SCORES, SELF, model
from tests.versions import skip_on_older_runtime, skip_without_opset

PLAIN = {name: values[0] for name, values in CHOICES.items()} | {"heads": (2, 2), "opset": 23}
PRODUCTS = "kt = Transpose<perm=[0,1,3,2]>(keys) s = MatMul(q, kt) w = Softmax(s) y = MatMul(w, values) "
SIZES = [{"B": 2, "S": 3, "P": past} for past in (0, 2)]


@pytest.fixture(autouse=True)
def _needs_the_kernel():
    skip_without_opset(23)
    skip_on_older_runtime("1.23.0 gives shared heads the wrong keys")


def fused(skip=(), **changes):
    """The block's Attention node, after the result was held against the original."""
    choices = PLAIN | changes
    block = BlockWriter(choices).model()
    result = rewrite.run(block, skip=skip)
    assert not list(faults_of(block, choices, result))
    (node,) = [node for node in result.model.graph.node if node.op_type == "Attention"]
    return node


def operands(heads, *lengths):
    return ", ".join(f"float[B,{heads},{length},2] {name}" for name, length in lengths)


def test_a_random_block_keeps_its_results():
    counts = examine(seed=3)
    assert (counts["fused"], counts["wrong"]) == (1, 0)


@pytest.mark.parametrize(("pattern", "shared"), [("padding", 2), ("heads", 4)])
def test_heads_share_keys_only_if_they_share_the_mask(pattern, shared):
    """ONNX Runtime 1.24 would give a head the mask of another."""
    node = fused(heads=(4, 2), pattern1=pattern, layout="split")
    assert (node.input[1] == "k") == (shared == 2)


def test_a_batch_of_one_may_be_added_to_the_scores_by_the_mask():
    assert fused(B=1, S=3, product="folded", pattern1="padding").input[3]


def test_the_mask_of_a_node_keeps_its_batch_apart_from_its_heads():
    fused(B=4, heads=(4, 1), layout="sequence first", product="Attention", pattern1="padding")


def test_sizes_are_not_read_from_the_cache_that_the_kernel_makes():
    node = fused(["compute_attention_shape"], T=5, P="P", heads=(4, 2), layout="split", pattern1="padding")
    assert list(node.input[4:]) == ["past_k", "past_v"]


def test_a_cache_outside_the_branch_stays_there():
    inputs = operands(2, ("q", "S"), ("k", "S"), ("v", "S"), ("pk", "P"), ("pv", "P")) + ", bool go"
    nodes = "keys = Concat<axis=2>(pk, k) values = Concat<axis=2>(pv, v) "
    nodes += f"z = If<then_branch=a () => (float[] y) {{ {PRODUCTS} }}, "
    nodes += "else_branch=b () => (float[] same) { same = Identity(q) }>(go)"
    assert optimized(model(inputs, nodes, "z keys values"), sizes=SIZES).fired["fuse_attention"]


@pytest.mark.parametrize(
    ("heads", "nodes", "is_fused"),
    [
        (1, "keys = Identity(pk) values = Identity(pv) ", False),
        (2, "keys = Gather(pk, beams) values = Gather(pv, beams) ", False),
        (1, "keys = Concat<axis=2>(k, pk) values = Concat<axis=2>(v, pv) ", True),
        (2, "keys = Concat<axis=2>(k, pk) values = Concat<axis=2>(v, pv) ", True),
    ],
)
def test_a_cache_is_never_assumed_to_hold_something(heads, nodes, is_fused):
    inputs = operands(heads, ("q", "S"), ("k", "S"), ("v", "S"), ("pk", "P"), ("pv", "P")) + ", int64[B] beams"
    result = optimized(model(inputs, nodes + PRODUCTS), sizes=SIZES)
    assert "P >= 1" not in result.contract.assumes
    assert ("Attention" in ops(result.model)) == is_fused


def test_a_mask_that_may_be_longer_than_the_keys_is_named_and_the_remedy_works():
    block = BlockWriter(PLAIN | {"P": "P", "product": "Einsum", "pattern1": "padding"}).model()
    assert "may broadcast the scores" in rewrite.run(block, explain="fuse_attention").explanations[0][1]
    assert "Attention" in ops(rewrite.optimize(block, assume="L == P + S"))


def test_only_a_batch_and_a_sequence_are_assumed_not_to_be_empty():
    block = model("float[B,2,S,D] q, float[B,2,S,D] keys, float[B,2,S,2] values", PRODUCTS)
    result = rewrite.run(block, explain="fuse_attention")
    assert not result.contract.assumes
    assert "heads of size 0" in result.explanations[0][1]
    assert ops(rewrite.optimize(block, assume="D >= 1")) == ["Attention"]


def test_a_long_sum_before_a_softmax_is_searched_once():
    """A search that doubles with each term would not end."""
    nodes = "s0 = MatMul(x, x) t0 = Tanh(x) "
    nodes += "".join(f"t{at + 1} = Tanh(t{at}) s{at + 1} = Add(s{at}, t{at}) " for at in range(60))
    result = rewrite.run(model("float[N,N] x", nodes + "y = Softmax(s60)"), explain="fuse_attention")
    assert "product" in result.explanations[0][1]


def test_no_cache_with_wider_values_than_keys_is_offered_to_multi_head_attention():
    choices = PLAIN | {"P": "P", "features": (2, 3), "pattern1": "given"}
    block = BlockWriter(choices).model()
    assert not list(faults_of(block, choices, rewrite.run(block, target="onnxruntime")))


def test_a_fusion_under_a_guard_that_never_acts_is_verified():
    block = model(SELF, SCORES + KEEP + "bias = Where(keep, zero, lowest) masked = Add(s, bias) " + GUARDED + MIX)
    result = rewrite.optimize(block)
    assert "Attention" in ops(result)
    assert verify(block, result).verdict == "proved"
