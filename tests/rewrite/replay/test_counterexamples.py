"""What the search feeds, what it takes for a difference after a proof, and how it presents one."""

import json

import numpy as np
import onnx
import pytest

from infer.solving import solve
from rewrite.proof import Grade, verify
from rewrite.replay import Maker, Refuter
from rewrite.replay.search import locating
from tests.oracle import parse, session


def outputs(pair, inputs):
    return [session(model).run(None, inputs)[0] for model in pair]


MASKED = "g (float[N,3] x, float[N,3] m) => (y) <float one = {1}, float n = {-1e9}, float p = {1e9}> { %s }"
KEPT = "k = Sub(one, m) b = Mul(k, n) s = Add(x, b) y = Softmax(s)"
MULTIPLIED_OUT = "b = Mul(m, p) t = Add(x, n) s = Add(t, b) y = Softmax(s)"


@pytest.mark.parametrize("bodies", [(KEPT, MULTIPLIED_OUT), (MULTIPLIED_OUT, KEPT)])
def test_equal_over_the_reals_is_refuted_where_a_constant_swallows_the_data(bodies):
    pair = [parse(MASKED % body) for body in bodies]
    found = verify(*pair).counterexample
    before, after = outputs(pair, found.inputs)
    assert np.abs(before - after).max() > 0.01 and np.abs(found.inputs["x"]).max() < 10


def test_so_it_is_where_a_constant_takes_most_of_its_bits():
    text = "g (float[N,8] f) => (y) <float big = {1e7}> { %s }"
    pair = parse(text % "y = Identity(f)"), parse(text % "t = Add(f, big) y = Sub(t, big)")
    before, after = outputs(pair, verify(*pair).counterexample.inputs)
    assert np.abs(before - after).max() > 0.01


@pytest.mark.parametrize(
    "before, after",
    [
        ("t = Add(x, w) u = Sub(t, w) y = Sub(u, x)", "y = Sub(x, x)"),
        ("t = Add(x, w) u = Sub(t, w) d = Sub(u, x) y = Mul(d, large)", "y = Sub(x, x)"),
        ("t = Add(x, w) u = Add(t, c) y = Reciprocal(u)", "t = Add(w, c) u = Add(x, t) y = Reciprocal(u)"),
        ("t = Add(x, w) u = Mul(t, large) y = Sin(u)", "a = Mul(x, large) b = Mul(w, large) u = Add(a, b) y = Sin(u)"),
        ("t = Add(x, c) u = Add(t, w) y = ArgMax(u)", "t = Add(w, c) u = Add(t, x) y = ArgMax(u)"),
    ],
)
def test_noise_that_is_amplified_refutes_nothing(before, after):
    text = "g (float[N,500] x, float[N,500] w) => (y) <float large = {1e6}, float c = {0.3}> { %s }"
    refuter = Refuter(solve(parse(text % before)), parse(text % after), None)
    assert refuter.quick_search() is None and refuter.rounding_search() is None and refuter.trials > 8


def test_only_a_proof_that_is_not_exact_is_followed_by_more_runs():
    text = "g (float[N] x, float[N] w) => (y) { t = Add(x, w) y = %s }"
    exact, real = (verify(parse(text % "Add(t, x)"), parse(text % y)) for y in ("Add(t, x)", "Sum(x, x, w)"))
    assert (exact.grade, real.grade) == (Grade.EXACT, Grade.REALS) and exact.trials < real.trials


@pytest.mark.parametrize("end", [3, 37, 1000])
def test_the_sizes_are_the_least(end):
    text = f"g (float[B,N] x) => (y) <int64[1] s = {{0}}, int64[1] e = {{{end}}}, int64[1] a = {{1}}> {{ y = %s }}"
    found = verify(parse(text % "Slice(x, s, e, a)"), parse(text % "Identity(x)"), assume="B >= 2").counterexample
    assert found.sizes == {"B": 2, "N": end + 1} and found.inputs["x"].shape == (2, end + 1)


def test_they_are_found_where_no_constant_tells_them():
    text = "g (float[N] x) => (y) <int64 a = {7}, int64 b = {13}> { %s }"
    after = "c = Mul(a, b) n = Size(x) hit = Greater(n, c) one = Cast<to=1>(hit) y = Add(x, one)"
    assert verify(parse(text % "y = Identity(x)"), parse(text % after)).counterexample.sizes == {"N": 92}


def test_a_small_counterexample_still_shows_the_difference():
    pair = [parse(f"g (float[B,N] x) => (y) {{ y = Softmax<axis={axis}>(x) }}") for axis in (0, 1)]
    found = verify(*pair).counterexample
    before, after = outputs(pair, found.inputs)
    assert sorted(found.sizes.values()) == [1, 2] and np.abs(before - after).max() > 0.01


FIRST = """g (float[N,4] x) => (y) <float c = {2}> {
    a1 = Tanh(x) a2 = Transpose(a1) a3 = Exp(a2) a4 = Transpose(a3) a5 = Mul(a4, c) a6 = Sin(a5) y = Add(a6, a1) }"""
SECOND = """g (float[N,4] x) => (y) <float k = {2.1}> {
    b1 = Tanh(x) b2 = Exp(b1) [slip] b3 = Mul(b2, k) b4 = Sin(b3) y = Add(b4, b1) }"""


def test_the_first_difference_is_found_without_shared_names():
    first = verify(parse(FIRST), parse(SECOND)).counterexample.first
    assert first.makers == (Maker("a5", "a5", "Mul"), Maker("b3", "slip", "Mul"))
    assert first.after == pytest.approx(first.before * 1.05)


@pytest.mark.parametrize("most", [0, 2**24])
def test_and_by_name_in_a_small_trace_or_a_large_one(most, monkeypatch):
    monkeypatch.setattr(locating, "_MAX_FETCHED", most)
    assert verify(parse(FIRST), parse(FIRST.replace("Exp", "Abs"))).counterexample.first.tensor == "a3"


def test_the_command_names_both_nodes(factoid, tmp_path):
    paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
    for text, path in zip((FIRST, SECOND), paths):
        onnx.save(parse(text), path)
    assert "Mul node 'a5' (as a5) before, Mul node 'slip' after" in factoid("verify", *paths).stdout
    first = json.loads(factoid("verify", *paths, "--json").stdout)["counterexample"]["first"]
    assert first["made_by"]["after"] == {"tensor": "b3", "node": "slip", "op_type": "Mul"}


def embedding(rows, body, mask="attention_mask"):
    nodes = f"e = Gather(table, ids) m = Identity({mask}) {body}"
    model = parse(f"g (int64[B,S] ids, int64[B,S] {mask}) => (y) {{ {nodes} }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(rows), "table"))
    return model


@pytest.mark.parametrize("mask", ["attention_mask", "input_2"])
def test_the_run_that_gives_the_fingerprints_is_an_ordinary_one(mask):
    model = embedding(np.arange(1000), "i = Identity(ids) f = Cast<to=1>(m) y = Mul(e, f)", mask)
    refuter = Refuter(solve(model), model, None)
    assert refuter.quick_search() is None
    ids, kept = (found.sample.reshape(found.shape) for found in map(refuter.fingerprints()[0].get, "im"))
    assert 1 < ids.shape[0] != ids.shape[1] > 1 and ids.min() >= 0 and 10 < ids.max() < 1000
    assert kept[:, 0].all() and not kept[:, -1].any() and (np.diff(kept) <= 0).all()


def test_a_mask_is_also_tried_without_padding():
    body = "least = ReduceMin<keepdims=0>(m) most = ReduceMax<keepdims=0>(m) %s"
    after = body % "one = Constant<value_int=1>() p = Equal(least, one) q = Equal(most, one) r = And(p, q) "
    pair = embedding([1, 2, 3], "y = Identity(e)"), embedding([1, 2, 3], after + "f = Cast<to=1>(r) y = Add(e, f)")
    assert verify(*pair, assume="B >= 4 and S >= 16").counterexample.inputs["attention_mask"].all()


def test_two_results_of_a_softmax_are_told_apart():
    text = "g (float[2,8] x) => (y) {{ {0}1 = {1}(x) {0}2 = Softmax({0}1) {0}3 = Exp({0}2) y = Sin({0}3) }}"
    assert verify(parse(text.format("a", "Tanh")), parse(text.format("b", "Erf"))).counterexample.first.tensor == "b1"
