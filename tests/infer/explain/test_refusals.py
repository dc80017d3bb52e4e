"""A feed that a model refuses. What fails, where, and what runs instead are all taken from ONNX Runtime."""

import json
import re

import numpy as np
import pytest

import factoid as api
import infer
from tests.oracle import parse, session


def named(text):
    """Each node is named for its first output, so that the runtime's errors name it too."""
    model = parse(text)
    nodes = list(model.graph.node)
    for node in nodes:
        node.name = f"/{node.output[0]}"
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
    return model


def ones(**shapes):
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


def failure(model, feed):
    try:
        session(model).run(None, feed)
    except Exception as error:
        return str(error)
    return None


def failing_node(model, feed):
    return re.findall(r"Name:'(.*?)'", failure(model, feed))[-1]


def conflict(model, feed, **statements):
    with pytest.raises(infer.ConflictError) as raised:
        infer.analyze(model, feed=feed, **statements)
    return raised.value


TWO_WAYS = """g (float[n] x, float[m] y) => (float[?,?] a, float[?,?] b)
<int64[2] two = {-1, 2}, int64[2] three = {-1, 3}>
{ %s %s }"""
HALVES, THIRDS = "a = Reshape(x, two)", "b = Reshape(y, three)"
LAYERS = named("""g (float[n,4] x) => (float[?,?] y) <int64[2] frozen = {1, 4}>
{ a = Reshape(x, frozen)  b = Add(x, a)  c = Reshape(b, frozen)  y = Add(b, c) }""")
SUM = named("g (float[n,4] x, float[n,4] y) => (float[?,?] z) { z = Add(x, y) }")


@pytest.mark.parametrize("nodes", [(HALVES, THIRDS), (THIRDS, HALVES)])
def test_every_node_is_listed_and_the_runtimes_first(nodes):
    model, feed = named(TWO_WAYS % nodes), ones(x=5, y=7)
    error = conflict(model, feed)
    assert error.node == error.refusals[0].node == failing_node(model, feed)
    assert {refusal.node: refusal.nearest for refusal in error.refusals} == {"/a": {"n": [4, 6]}, "/b": {"m": [6, 9]}}
    assert not any(failure(model, ones(x=n, y=m)) for n in (4, 6) for m in (6, 9))


def test_a_node_behind_a_refusal_is_listed_if_it_would_refuse_too():
    error = conflict(LAYERS, ones(x=(2, 4)))
    assert [refusal.node for refusal in error.refusals] == ["/a", "/c"]
    assert error.nearest == {"n": [1]}


def test_a_node_behind_a_refusal_is_not_blamed_for_it():
    model = named("""g (float[n] x, float[m] y, float[k] z) => (float[?] p, float[?] q) <int64[1] four = {4}>
    { a = Reshape(x, four)  p = Add(a, y)  q = Add(a, z) }""")
    assert [refusal.node for refusal in conflict(model, ones(x=5, y=5, z=6)).refusals] == ["/a"]


def test_a_name_with_two_sizes_is_refused_by_a_node_and_not_by_the_declaration():
    feed = ones(x=(2, 4), y=(3, 4))
    error = conflict(SUM, feed)
    assert error.node == failing_node(SUM, feed)
    assert error.nearest in ({"x[0]": [3]}, {"y[0]": [2]})


def test_a_name_with_two_sizes_that_runs_is_no_conflict():
    feed = ones(x=(2, 4), y=(1, 4))
    analysis = infer.analyze(SUM, feed=feed)
    assert analysis.fact("z").dims == session(SUM).run(None, feed)[0].shape
    assert analysis.warnings == ["n is 2 in 'x' and 1 in 'y', which no node refuses"]


@pytest.mark.parametrize("array", [np.ones((2, 4)), np.ones(4, np.float32), np.ones((2, 1), np.float32)], ids=str)
def test_an_input_refuses_another_type_rank_or_fixed_dim(array):
    feed = {**ones(x=(2, 4)), "y": array}
    assert "INVALID_ARGUMENT" in failure(SUM, feed)
    (refusal,) = conflict(SUM, feed).refusals
    assert (refusal.node, refusal.op_type) == ("y", "")
    assert "must be float32[n, 4]" in refusal.reason


@pytest.mark.parametrize(("flag", "near"), [(True, [4, 6]), (False, [3, 6])])
def test_the_value_of_a_flag_chooses_the_branch(flag, near):
    model = named("""g (float[n] x, bool c) => (float[?,?] y) <int64[2] two = {-1, 2}, int64[2] three = {-1, 3}>
    { y = If(c) <then_branch = t () => (float[?,?] a) { a = Reshape(x, two) },
                 else_branch = e () => (float[?,?] b) { b = Reshape(x, three) }> }""")
    feed = {**ones(x=5), "c": np.array(flag)}
    error = conflict(model, feed)
    assert [refusal.node for refusal in error.refusals] == [failing_node(model, feed)]
    assert error.nearest == {"n": near}


def test_an_index_past_a_table_is_found_and_no_size_is_offered():
    model = named("g (int64[n] ids) => (float[?] y) <float[3] table = {1, 2, 3}> { y = Gather(table, ids) }")
    feed = {"ids": np.array([0, 3, 1])}
    error = conflict(model, feed)
    assert (error.node, error.nearest) == (failing_node(model, feed), {})
    assert infer.analyze(model, feed={"ids": np.array([0, 2])}).fact("y") == infer.InferenceFact.parse("float32[2]")


def test_a_feed_that_runs_fixes_the_named_sizes_and_meets_the_other_statements():
    feed = ones(x=(3, 4), y=(3, 4))
    assert infer.analyze(SUM, feed=feed).prove("n == 3")
    assert conflict(SUM, feed, assume="n <= 2").statements == ["--assume 'n <= 2'", "the feed"]


def test_an_input_with_a_default_can_be_fed():
    model = named("g (float[3] x, float[m] w) => (float[?] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }")
    assert infer.analyze(model, feed=ones(x=3, w=1)).fact("w").dims == (1,)
    assert conflict(model, ones(x=3, w=2)).node == failing_node(model, ones(x=3, w=2))


def test_why_takes_the_runtimes_error_and_shows_the_constant():
    feed = ones(x=(2, 4))
    claims = [step.claim for step in api.why(LAYERS, failure(LAYERS, feed), feed=feed)]
    assert {"frozen = [1, 4]", "x[0] = 2"} <= set(claims)
    assert claims[-1] == "'/a' cannot run"


def test_a_loop_answers_for_the_node_in_it_that_the_runtime_names():
    model = named("""g (float[n,4] x) => (float[?,?] y) <int64 k = {2}, bool go = {1}, int64[2] frozen = {1, 4}>
    { y = Loop(k, go, x) <body = b (int64 i, bool c, float[?,?] v) => (bool d, float[?,?] w)
                                 { d = Identity(c)  w = Reshape(v, frozen) }> }""")
    feed = ones(x=(2, 4))
    assert failing_node(model, feed) == "/w"
    assert api.why(model, failure(model, feed), feed=feed)[-1].claim == "'/y' cannot run"


def test_the_commands_answer_and_exit_with_the_conflict(factoid, examples, tmp_path):
    np.savez(tmp_path / "bad.npz", **ones(image=(1, 3, 100, 96)))
    model, feed = examples / "detector.onnxtxt", ["--inputs", tmp_path / "bad.npz", "--json"]
    done = factoid("why", model, "skip", *feed)
    data = json.loads(done.stdout)
    assert (done.exit_code, data["steps"][-1]["claim"]) == (1, "'skip' cannot run")
    assert [(entry["node"], entry["nearest"]) for entry in data["conflict"]["refusals"]] == [
        ("skip", {"height": [96, 101]})
    ]
    done = factoid("facts", model, "up", *feed)
    assert (done.exit_code, json.loads(done.stdout)["tensors"]["upsampled"]["shape"]) == (1, [1, 8, 26, 24])


def test_unusable_feeds_are_usage_errors(factoid, examples, tmp_path):
    model = examples / "detector.onnxtxt"
    np.savez(tmp_path / "a.npz", np.ones(3))
    np.savez(tmp_path / "b.npz", **ones(image=(1, 3, 96, 96)))
    saved = (tmp_path / "b.npz").read_bytes()
    for words, message in [
        (["--inputs", tmp_path / "a.npz"], "no input is named 'arr_0'"),
        (["--inputs", tmp_path], "several runs"),
        (["--inputs", tmp_path / "c.npz"], "no such file"),
        (["--inputs", model], "not a .npz file"),
        (["--input", tmp_path / "b.npz"], "write --inputs"),
        (["--inputs", tmp_path / "b.npz", "-o", tmp_path / "b.npz"], "b.npz"),
    ]:
        done = factoid("infer", model, *words)
        assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert (tmp_path / "b.npz").read_bytes() == saved
