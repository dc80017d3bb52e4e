"""Rotary embeddings recognised in their spellings, and formulas that only look like one."""

import re

import numpy as np
import onnx
import pytest

import rewrite
from tests.rewrite.harness import fires, misses, ops, optimized, parse

NUMBERS = {"zero": 0, "one": 1, "two": 2, "four": 4, "eight": 8, "last": -1}
HEADS_FIRST = "x = Transpose<perm=[0,2,1,3]>(p)"
HALVES = "a = Slice(x, zero, four, last) b = Slice(x, four, eight, last)"
NEIGHBOURS = "a = Slice(x, zero, eight, last, two) b = Slice(x, one, eight, last, two)"
TWICE = "twice = Concat<axis=-1>(angles, angles) c = Cos(twice) s = Sin(twice)"
ONCE = "c = Cos(angles) s = Sin(angles)"
EACH_TWICE = "twice = Gather<axis=-1>(angles, doubled) c = Cos(twice) s = Sin(twice)"
SIGNED = "h = Cos(angles) c = Concat<axis=1>(h, h) up = Sin(angles) down = Neg(up) s = Concat<axis=1>(down, up)"
SUM = "u = Mul(x, c) v = Mul(r, s) y = Add(u, v)"
ROTATE_HALF = f"{HALVES} n = Neg(b) r = Concat<axis=-1>(n, a) {SUM}"
PRODUCTS = "ac = Mul(a, c) bs = Mul(b, s) as = Mul(s, a) bc = Mul(c, b) u = Sub(ac, bs) v = Add(as, bc)"


def woven(first, second, result):
    return f"""i = Unsqueeze({first}, last) j = Unsqueeze({second}, last) pairs = Concat<axis=-1>(i, j)
        {result} = Reshape(pairs, rows)"""


def model(nodes, inputs="float[B,2,S,8] x, float[S,4] angles", outputs="float[] y", opset=23, **arrays):
    made = parse(f"opset{opset} ({inputs}) => ({outputs}) {{ {nodes} }}")
    lists = {name: [number] for name, number in NUMBERS.items()}
    lists |= {"rows": [0, 0, 0, 8], "doubled": [0, 0, 1, 1, 2, 2, 3, 3]}
    read = {name for node in made.graph.node for name in node.input}
    for name, data in (lists | arrays).items():
        if name in read:
            made.graph.initializer.append(onnx.numpy_helper.from_array(np.array(data), name))
    return made


def fused(made, **options):
    """The attributes of the one RotaryEmbedding of the result, but for `num_heads`. The whole is proved too."""
    result = optimized(made, prove="strict", **options)
    assert result.outcome.verdict == "proved", result.outcome
    assert "Mul" not in ops(result.model)
    (node,) = [node for node in result.model.graph.node if node.op_type == "RotaryEmbedding"]
    return {attribute.name: attribute.i for attribute in node.attribute if attribute.name != "num_heads"}


@pytest.mark.parametrize(
    ("nodes", "attributes"),
    [
        (f"{TWICE} {ROTATE_HALF}", {}),
        (f"{TWICE} {HALVES} n = Neg(a) r = Concat<axis=3>(b, n) {SUM}", {}),
        (f"{TWICE} {HALVES} n = Neg(a) r = Concat<axis=3>(b, n) {SUM.replace('Add', 'Sub')}", {}),
        (f"{SIGNED} {HALVES} r = Concat<axis=3>(b, a) {SUM}", {}),
        (f"{ONCE} {HALVES} {PRODUCTS} y = Concat<axis=-1>(u, v)", {}),
        (f"{EACH_TWICE} {NEIGHBOURS} n = Neg(b) {woven('n', 'a', 'r')} {SUM}", {"interleaved": 1}),
        (f"{ONCE} {NEIGHBOURS} {PRODUCTS} {woven('u', 'v', 'y')}", {"interleaved": 1}),
    ],
    ids=[
        "halves",
        "backwards",
        "subtracted",
        "sign in the table",
        "products of halves",
        "neighbours",
        "products of neighbours",
    ],
)
def test_each_spelling(nodes, attributes):
    assert fused(model(nodes)) == attributes


def test_entries_that_are_not_turned_stay_in_the_node():
    nodes = f"x, rest = Split<axis=3>(whole, parts) {TWICE} {ROTATE_HALF} z = Concat<axis=3>(y, rest)"
    made = model(nodes, "float[B,2,S,11] whole, float[S,4] angles", "float[] z", parts=[8, 3])
    assert fused(made) == {"rotary_embedding_dim": 8}


def test_heads_after_the_sequence():
    made = model(f"{TWICE} {ROTATE_HALF}", "float[B,S,3,8] x, float[B,S,1,4] angles")
    assert fused(made) == {}


def test_it_moves_ahead_of_the_split_into_heads():
    nodes = f"p = Reshape(q, heads) {HEADS_FIRST} {TWICE} {ROTATE_HALF}"
    made = model(nodes, "float[B,S,16] q, float[B,1,S,4] angles", heads=[0, 0, 2, 8])
    result = optimized(made)
    assert ops(result.model)[-3:] == ["RotaryEmbedding", "Reshape", "Transpose"]
    assert result.model.graph.node[-3].input[0] == "q"
    assert set(result.contract.assumes) == {"B >= 1", "S >= 1"}


def test_a_transposition_that_others_read_is_not_repeated():
    made = model(
        f"{HEADS_FIRST} {TWICE} {ROTATE_HALF} z = Relu(x)",
        "float[B,S,2,8] p, float[S,4] angles",
        "float[] y, float[] z",
    )
    assert ops(fires("fuse_rotary", made).model).count("Transpose") == 1


def numbered(nodes, suffix):
    """With tensors of their own, but for the tables."""
    return re.sub(r"\b([abnpqruvxy])\b", rf"\g<1>{suffix}", nodes)


def test_queries_and_keys_share_their_tables_and_reach_attention_untransposed():
    turned = f"p = Reshape(q, heads) {HEADS_FIRST} {ROTATE_HALF}"
    nodes = f"""{TWICE} {numbered(turned, 1)} {numbered(turned, 2)} keys = Transpose<perm=[0,1,3,2]>(y2)
        scores = MatMul(y1, keys) weights = Softmax(scores) apart = Reshape(q3, heads)
        values = Transpose<perm=[0,2,1,3]>(apart) mixed = MatMul(weights, values)
        back = Transpose<perm=[0,2,1,3]>(mixed) y = Reshape(back, joined)"""
    inputs = "float[B,S,16] q1, float[B,S,16] q2, float[B,S,16] q3, float[S,4] angles"
    result = optimized(model(nodes, inputs, heads=[0, 0, 2, 8], joined=[0, 0, 16]), prove="strict")
    counted = ("RotaryEmbedding", "Slice", "Expand", "Attention", "Transpose")
    assert [result.after[op] for op in counted] == [2, 2, 2, 1, 0]
    assert result.outcome.verdict == "proved", result.outcome


def test_pairs_that_are_parted_straight_from_the_projection():
    nodes = f"""{ONCE} x = Reshape(q, in_pairs) a = Gather<axis=4>(x, first) b = Gather<axis=4>(x, second)
        {PRODUCTS} {woven("u", "v", "y")}"""
    made = model(nodes, "float[B,S,16] q, float[S,1,4] angles", in_pairs=[0, 0, 2, 4, 2], first=0, second=1)
    assert fused(made) == {"interleaved": 1}


def stored_tables(rows=300):
    angles = np.tile(np.outer(np.arange(rows), [1, 0.1, 0.01, 0.001]), 2).astype(np.float32)
    return {"cosines": np.cos(angles), "sines": np.sin(angles)}


LOOKED_UP = "cs = Gather(cosines, ids) ss = Gather(sines, ids) c = Unsqueeze(cs, one) s = Unsqueeze(ss, one)"
CUT = "n_ = Shape<start=2, end=3>(x) c = Slice(cosines, zero, n_, zero) s = Slice(sines, zero, n_, zero)"
WITH_IDS = "float[B,2,S,8] x, int64[B,S] ids"


def test_stored_tables_that_are_looked_up():
    assert fused(model(f"{LOOKED_UP} {ROTATE_HALF}", WITH_IDS, **stored_tables())) == {}


def test_stored_tables_that_are_cut_to_the_sequence():
    assert fused(model(f"{CUT} {ROTATE_HALF}", "float[B,2,S,8] x", **stored_tables()), assume="S <= 300") == {}


def test_stored_tables_of_a_fixed_length():
    tables = stored_tables()
    assert fused(model(ROTATE_HALF, "float[B,2,300,8] x", c=tables["cosines"], s=tables["sines"])) == {}


def test_a_stored_table_whose_halves_differ_in_one_entry():
    tables = stored_tables()
    tables["sines"][257, 6] += 0.25
    misses("fuse_rotary", model(f"{LOOKED_UP} {ROTATE_HALF}", WITH_IDS, **tables))


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        (ROTATE_HALF, "float[B,2,S,8] x, float[S,8] c, float[S,8] s"),
        (f"{EACH_TWICE} {ROTATE_HALF}", "float[B,2,S,8] x, float[S,4] angles"),
        (f"{TWICE} {HALVES} r = Concat<axis=3>(b, a) {SUM}", "float[B,2,S,8] x, float[S,4] angles"),
        (f"{TWICE} {HALVES} n = Neg(a) r = Concat<axis=3>(n, b) {SUM}", "float[B,2,S,8] x, float[S,4] angles"),
        (f"{ONCE} {HALVES} {PRODUCTS} y = Concat<axis=-1>(v, u)", "float[B,2,S,8] x, float[S,4] angles"),
        (f"{TWICE} {ROTATE_HALF}", "float[B,2,S,8] x, float[2,S,4] angles"),
        (f"{TWICE} {ROTATE_HALF}", "float[1,2,S,8] x, float[B,1,S,4] angles"),
    ],
    ids=["any tables", "tables of neighbours", "no sign", "no swap", "results swapped", "per head", "x is broadcast"],
)
def test_near_misses(nodes, inputs):
    misses("fuse_rotary", model(nodes, inputs))


def test_it_needs_its_opset():
    misses("fuse_rotary", model(f"{TWICE} {ROTATE_HALF}", opset=22))


def test_a_product_that_others_read_keeps_the_formula():
    misses("fuse_rotary", model(f"{TWICE} {ROTATE_HALF}", outputs="float[] y, float[] u"))


def test_it_is_left_where_every_bit_must_stay():
    assert not rewrite.run(model(f"{TWICE} {ROTATE_HALF}"), exact=True).fired["fuse_rotary"]
