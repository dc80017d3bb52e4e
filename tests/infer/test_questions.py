"""`prove` and `solve`, held against real runs."""

import pytest

import infer
from infer.graph.files import load
from tests.oracle import feeds, parse, session

AUDIO = """g (float[1,1,samples] x, float[1,1,10] a, float[1,1,3] b) => (frames) {
  t = Conv <strides = [5]> (x, a)  frames = Conv <strides = [2]> (t, b) }"""


def run(model, sizes):
    try:
        return session(model).run(None, feeds(model, sizes))
    except Exception:
        return None


@pytest.mark.parametrize(
    "claim", ["logits[1] == seq", "present[-2] == total", "total >= seq", "seq == 0 or past < 512"]
)
def test_true_claims_are_proved(examples, claim):
    assert infer.analyze(examples / "decoder.onnxtxt").prove(claim).verdict == "proved"


@pytest.mark.parametrize("claim", ["present[1] == seq", "present[1] < 300", "logits[0] * logits[1] != 91"])
def test_a_refutation_replays(examples, claim):
    model = load(examples / "decoder.onnxtxt")
    proof = infer.analyze(model).prove(claim)
    logits, present = run(model, proof.sizes)
    assert proof.verdict == "refuted"
    assert not eval(claim, {"logits": logits.shape, "present": present.shape, **proof.sizes})


def test_what_depends_on_data_is_unknown_unless_the_bounds_decide():
    analysis = infer.analyze(parse("g (float[n] x) => (y) { y = NonZero(x) }"))
    verdicts = [analysis.prove(claim).verdict for claim in ("y[1] <= n", "y[1] == n", "y[1] > n")]
    assert verdicts == ["proved", "unknown", "refuted"]
    assert analysis.solve("y[1] == 3").verdict == "unknown"


def test_an_unknown_operator_may_hide_a_requirement():
    assert infer.analyze(parse("g (float[n] x) => (y) { y = my.Thing(x) }")).prove("n == 1").verdict == "unknown"


def test_which_length_gives_a_number_of_frames():
    model = parse(AUDIO)
    answer = infer.analyze(model).solve("frames[2] == 100")
    lengths = [n for n in range(995, 1035) if run(model, {"samples": n})[0].shape[2] == 100]
    assert answer.sizes == {"samples": lengths[0]}
    assert answer.ranges == {"samples": (lengths[0], lengths[-1])}


def test_the_smallest_input_runs_and_nothing_smaller_does():
    model = parse(AUDIO)
    smallest = infer.analyze(model).solve().sizes["samples"]
    assert [n for n in range(smallest + 1) if run(model, {"samples": n})] == [smallest]


@pytest.mark.parametrize("wanted", [1, 9, 11, 12, 16])
def test_the_nearest_size(examples, wanted):
    model = load(examples / "detector.onnxtxt")
    answer = infer.analyze(model).solve(nearest={"height": wanted, "image[3]": 8})
    valid = [h for h in range(25) if run(model, {"batch": 1, "height": h, "width": 8})]
    assert answer.sizes["height"] in valid
    assert abs(answer.sizes["height"] - wanted) == min(abs(h - wanted) for h in valid)
    assert answer.shapes["boxes"] == list(run(model, answer.sizes)[0].shape)


def test_the_largest_sizes(examples):
    model = load(examples / "decoder.onnxtxt")
    answer = infer.analyze(model).solve("past == 100", largest=True)
    assert answer.sizes == {"batch": 1, "seq": 412, "total": 512, "past": 100}
    assert answer.ranges["batch"] == (1, None)
    assert run(model, answer.sizes)
    assert not run(model, {**answer.sizes, "seq": 413, "total": 513})


def test_an_impossible_wish_names_the_node(examples):
    answer = infer.analyze(examples / "detector.onnxtxt").solve("height == 100")
    assert answer.verdict == "impossible"
    assert "'skip'" in answer.reason


def test_an_assumption_does_not_make_a_size_impossible():
    model = parse("g (float[1,1,n] x) => (y) { y = MaxPool <kernel_shape = [2], strides = [2]> (x) }")
    assert infer.analyze(model).solve("n == 1").shapes["y"] == list(run(model, {"n": 1})[0].shape)
