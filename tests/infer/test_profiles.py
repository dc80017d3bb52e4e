"""`solve --profile`, and the limits that `solve` lists. What runs is decided by ONNX Runtime."""

import itertools
import json
import shlex

import numpy as np
import pytest

import infer
from infer.dims import holds
from infer.graph.files import load
from tests.oracle import feeds, parse, session


def runner(model):
    loaded = session(model)

    def runs(feed):
        try:
            loaded.run(None, feed)
        except Exception:
            return False
        return True

    return runs


def profile_of(model, *conditions, nearest=None, **statements):
    return infer.analyze(model, **statements).solve(*conditions, nearest=nearest, profile=True).profile


def points(profile):
    return [{name: sizes[at] for name, sizes in profile.sizes.items()} for at in range(3)]


def test_the_ends_are_the_outermost_sizes_that_run_and_holes_are_told(examples):
    model = load(examples / "detector.onnxtxt")
    runs = runner(model)
    profile = profile_of(model, "batch <= 2", "9 <= height <= 36", nearest={"height": 25}, sizes={"width": 8})
    valid = [h for h in range(9, 37) if runs(feeds(model, {"batch": 1, "height": h, "width": 8}))]
    assert profile.sizes["height"] == (valid[0], min(valid, key=lambda h: abs(h - 25)), valid[-1])
    assert profile.trtexec[2] == f"--maxShapes=image:2x3x{valid[-1]}x8"
    assert profile.onnxruntime["trt_profile_min_shapes"] == f"image:1x3x{valid[0]}x8"
    assert profile.between == "refused"
    assert valid[0] < profile.refused["height"] < valid[-1]
    assert not runs(feeds(model, profile.refused))


@pytest.mark.parametrize(
    ("heights", "between"), [("13 <= height <= 16", "runs"), ("height % 8 == 0 and height <= 16", "refused")]
)
def test_between_is_judged_on_all_sizes_whatever_was_assumed(examples, heights, between):
    model = load(examples / "detector.onnxtxt")
    profile, runs = profile_of(model, assume=heights, sizes={"batch": 1, "width": 8}), runner(model)
    low, _, high = profile.sizes["height"]
    all_run = all(runs(feeds(model, {"batch": 1, "height": h, "width": 8})) for h in range(low, high + 1))
    assert (profile.between, all_run) == (between, between == "runs")


@pytest.mark.parametrize(("limit", "seq"), [("True", 257), ("seq <= 64", 64)])
def test_sizes_that_share_a_limit_run_together(examples, limit, seq):
    model = load(examples / "decoder.onnxtxt")
    profile, runs = profile_of(model, "batch <= 2", limit), runner(model)
    assert all(runs(feeds(model, point)) for point in points(profile))
    assert all(low <= middle <= high for low, middle, high in profile.sizes.values())
    assert points(profile)[2] == {"batch": 2, "seq": seq, "total": 512, "past": 512 - seq}
    assert "past=511" in profile.notes[0]


def test_the_message_for_an_unlimited_size_has_an_option_that_works(factoid, examples):
    done = factoid("solve", examples / "detector.onnxtxt", "--profile")
    assert done.exit_code == 2
    option = shlex.split(done.stderr[done.stderr.index("--assume") :])
    data = json.loads(factoid("solve", examples / "detector.onnxtxt", "--profile", *option, "--json").stdout)
    assert data["profile"]["shapes"]["image"]["max"] == [8, 3, 1024, 1024]
    assert data["shapes"]["image"] == data["profile"]["shapes"]["image"]["opt"]


def test_a_name_with_a_colon_is_quoted_for_trtexec_and_for_the_shell(factoid, tmp_path):
    model = parse("g (float[n,3] x, float[3] fixed) => (y) { y = Add(x, fixed) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "input:0"
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    lines = factoid("solve", tmp_path / "m.onnx", "--profile", "n <= 4").stdout.splitlines()
    assert [shlex.split(line) for line in lines if "--max" in line] == [["--maxShapes='input:0':4x3"]]
    assert profile_of(model, "n <= 4").onnxruntime is None


def test_a_shape_tensor_is_given_by_its_values(factoid, tmp_path):
    model = parse("g (float[1,w] x, int64[2] size) => (float[?,?] y) { y = Expand(x, size) }")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    error = factoid("solve", tmp_path / "m.onnx", "--profile").stderr
    assert shlex.split(error[error.index("--fact") :]) == ["--fact", "size=int64[2] = [size_0, size_1]"]
    profile = profile_of(model, "rows <= 5", "w <= 7", facts={"size": "int64[2] = [rows, w]"})
    assert (profile.trtexec[2], profile.between) == ("--maxShapes=x:1x7,size:5x7", "runs")
    assert runner(model)({"x": np.ones((1, 7), np.float32), "size": np.array([5, 7])})


def test_the_sizes_suit_both_branches_of_a_choice_by_data():
    model = parse("""g (float[n] x, bool c) => (float[?,?] y) <int64[2] two = {-1, 2}, int64[2] three = {-1, 3}>
    { y = If(c) <then_branch = t () => (float[?,?] a) { a = Reshape(x, two) },
                 else_branch = e () => (float[?,?] b) { b = Reshape(x, three) }> }""")
    runs = runner(model)
    for n, flag in itertools.product(profile_of(model, "n <= 22").sizes["n"], (True, False)):
        assert runs({"x": np.ones(n, np.float32), "c": np.array(flag)})


def test_an_unknown_operator_leaves_the_sizes_between_undecided():
    assert profile_of(parse("g (float[n] x) => (y) { y = my.Thing(x) }"), "n <= 4").between == "unknown"


def test_limits_and_restrictions_together_say_which_sizes_run():
    model = parse("""g (float[a] x, float[b] y) => (float[?,?] p, float[?] q)
    <int64[2] pairs = {-1, 2}, float[9] table = {0, 0, 0, 0, 0, 0, 0, 0, 0}, int64 zero = {0}, int64 one = {1}>
    { p = Reshape(x, pairs)  j = Concat<axis = 0>(x, y)  n = Size(j)
      r = Range(zero, n, one)  q = Gather(table, r) }""")
    answer, runs = infer.analyze(model).solve(), runner(model)
    for a, b in itertools.product(range(1, 11), repeat=2):
        sizes = {"a": a, "b": b}
        inside = all(low <= sizes[name] <= high for name, (low, high) in answer.ranges.items())
        assert (inside and all(holds(r.condition, sizes) for r in answer.restrictions)) == runs(feeds(model, sizes))


def test_the_example(python, examples):
    last = python(examples / "profile_shapes.py").stdout.splitlines()[-1]
    assert last == "trt_profile_max_shapes ids:4x64,mask:4x512,cache:4x448x16"
