"""Whether every size in a range runs, held against real runs."""

import pytest

from infer.errors import UsageError
from infer.graph.files import load
from infer.queries.holes import judge_range
from infer.solving import collect, solve
from tests.infer.test_questions import run
from tests.oracle import feeds, parse, session

POOLED = """g (float[1,1,n] x, float[1,1,1] w) => (y) {
  p = MaxPool <kernel_shape = [4], strides = [2]> (x)  y = Conv(p, w) }"""


@pytest.mark.parametrize("stated", [False, True])
def test_a_refused_size_fails_and_the_pattern_tells_those_that_run(examples, stated):
    model, ranges = load(examples / "detector.onnxtxt"), ["16 <= height <= 40"]
    found = (
        judge_range(solve(model, collect(None, None, None, ranges))) if stated else judge_range(solve(model), ranges)
    )
    assert (found.verdict, found.sizes, found.refusal.node) == ("refused", {"height": 17}, "skip")
    for height in range(16, 41):
        fits = all(eval(str(part), {"height": height}) for part in found.pattern)
        assert (run(model, {"batch": 1, **found.others, "height": height}) is not None) == fits


@pytest.mark.parametrize(
    ("ranges", "sizes"),
    [
        ("seq <= 512", None),
        ("batch >= 1", None),
        ("total <= 512", None),
        ("seq <= 100 and past <= 412", None),
        ("seq <= 2048", {"seq": 513}),
        ("ids[1] >= 2", {"seq": 513}),
        ("seq <= 100 and past <= 413", {"seq": 100, "past": 413}),
    ],
)
def test_sizes_that_the_range_does_not_mention_are_chosen_to_suit(examples, ranges, sizes):
    model = load(examples / "decoder.onnxtxt")
    found = judge_range(solve(model), [ranges])
    assert (found.verdict, found.sizes) == (("refused", sizes) if sizes else ("runs", {}))
    assert not sizes or run(model, {"batch": 1, **found.others, **sizes}) is None


def test_a_range_in_which_nothing_runs_is_refused():
    model = parse("g (float[n] x) => (y) <int64[1] s = {6}> { y = Reshape(x, s) }")
    assert judge_range(solve(model), ["7 <= x[0] <= 9"]).sizes == {"n": 7}
    with pytest.raises(UsageError, match="no sizes meet"):
        judge_range(solve(model), ["n >= 2", "n <= 1"])


def test_sizes_outside_an_assumption_are_not_taken_to_run():
    model = parse(POOLED)
    found = judge_range(solve(model), ["n <= 9"])
    assert found.verdict == "refused"
    assert run(model, found.sizes) is None
    assert judge_range(solve(model), ["4 <= n <= 9"]).verdict == "runs"


def test_an_unknown_operator_leaves_it_open():
    model = parse("g (float[n] x) => (y) { y = Mystery(x) }")
    assert judge_range(solve(model), ["n <= 9"]).verdict == "unknown"


def test_a_branch_that_the_data_selects_leaves_open_the_sizes_that_it_refuses():
    model = parse("""g (float[n] x, bool c) => (y) <int64[2] t = {-1, 2}> {
      y = If (c) <then_branch = a () => (p) { r = Reshape(x, t)  p = ReduceSum <keepdims = 0> (r) },
                  else_branch = b () => (q) { q = ReduceSum <keepdims = 0> (x) }> }""")
    found = judge_range(solve(model), ["2 <= n <= 9"])
    assert (found.verdict, found.reason.partition(" of ")[0]) == (
        "unknown",
        "n=3 fails if the data selects the then_branch",
    )
    assert session(model).run(None, feeds(model, {"n": 3}, {"c": False}))
    with pytest.raises(Exception, match="Reshape"):
        session(model).run(None, feeds(model, {"n": 3}, {"c": True}))
    assert judge_range(solve(model), ["n % 2 == 0"]).verdict == "runs"


def test_an_unknown_shape_leaves_it_open():
    model = parse("g (float[k,m] x) => (y) { s = Squeeze(x)  y = Flatten <axis = 2> (s) }")
    assert judge_range(solve(model), ["k <= 3"]).verdict != "runs"
    assert run(model, {"k": 1, "m": 2}) is None
