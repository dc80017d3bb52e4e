"""Each claim that positions stay apart is held against real runs, and so is each that they are mixed."""

import numpy as np
import pytest

from infer import UsageError, analyze
from infer.values import Absent, Carried, Mixed, Origins, Untraced, batch_axes
from tests.fuzz.campaign import outcomes
from tests.fuzz.origins import axes_with, examine, faults, same
from tests.oracle import feeds, parse, session

SIZES = {"B": 3, "S": 4}

MASK_BY_RANGES = """(float[B,S] x) => (y) <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, int64[1] rest = {-1}>
{ s = Shape(x)  b = Gather(s, zero)  n = Gather(s, one)  r = Range(zero, b, one)  c = Range(zero, n, one)
  rows = Unsqueeze(r, last)  starts = Mul(rows, %s)
  i = Add(starts, c)  flat = Reshape(x, rest)  y = Gather(flat, i) }"""


def origin(text, size="B", **options):
    model = parse("g" + text)
    assert not list(faults(model, SIZES, size))
    return Origins(analyze(model).solution, axes_with(model, size), **options).of("y")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("(float[B,S,6] x) => (y) { y = Transpose<perm=[2,1,0]>(x) }", "2 1 1"),
        ("(float[B,S,6] x) => (y) <int64[2] t = {-1,3}> { y = Reshape(x, t) }", "0 1 2*S"),
        ("(float[S,B,6] x) => (y) { y = Flatten<axis=2>(x) }", "0 S 1"),
        ("(float[B,S,6] x) => (y) { t = Transpose<perm=[0,2,1]>(x) m = MatMul(x, t) y = Softmax(m) }", "0 1 1"),
        ("(float[B,6] x) => (y) { y = Concat<axis=0>(x, x) }", "0 2 1"),
        ("(float[B,6] x) => (y) { c = Concat<axis=0>(x, x) a, y = Split<num_outputs=2>(c) }", "0 1 1"),
        ("(float[B,S] x) => (y) { y = Einsum<equation='bi,bj->jb'>(x, x) }".replace("'", '"'), "1 1 1"),
        ("(float[B,2] x) => (y) <int64[2] a = {2,-1}, int64[2] b = {-1,2}> "
         "{ r = Reshape(x, a) e = Exp(r) y = Reshape(e, b) }", "0 1 1"),
        ("(float[B,2] x) => (y) { s = Shape(x) c = ConstantOfShape(s) y = Concat<axis=1>(c, x) }", "0 1 1"),
        ("(float[B,2] x, bool c) => (y) { y = If(c) <then_branch = a() => (p) { p = Neg(x) }, "
         "else_branch = b() => (q) { q = Abs(x) }> }", "0 1 1"),
        (MASK_BY_RANGES % "n", "0 1 1"),
        ("(float[2,B,4] x) => (y) { y = com.microsoft.FusedMatMul<transBatchA=1, transBatchB=1, transB=1>(x, x) }",
         "0 1 1"),
        ("(float[4,B] x) => (y) <int64[1] n = {3}> { b = Shape<start=1>(x) e = Expand(n, b) "
         "y = ReverseSequence(x, e) }", "1 1 1"),
        ("(float[B,4,2] x) => (y) <int64 a = {1}> { y = DFT(x, , a) }", "0 1 1"),
        ("(float[B,1,4] x) => (y) <float s = {0.1}, uint8 z = {128}, uint8[3,2] w = {1,2,3,4,5,200}> "
         "{ q = QuantizeLinear(x, s, z) p = com.microsoft.QLinearAveragePool<kernel_shape=[2]>(q, s, z, s, z) "
         "f = Flatten(p) m = com.microsoft.QLinearSoftmax<opset=13>(f, s, z, s, z) "
         "y = com.microsoft.QGemm(m, s, z, w, s, z) }", "0 1 1"),
    ],
)  # fmt: skip
def test_the_batch_is_found_in_its_factor(text, place):
    found = origin(text)
    assert isinstance(found, Carried) and found.counted_by is None
    assert " ".join(map(str, found.place)) == place


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("(float[B,2] x) => (y) { m = Softmax<axis=0>(x) y = Relu(m) }", "m"),
        ("(float[B,2] x) => (y) { m = ReduceMean(x) y = Sub(x, m) }", "m"),
        ("(float[B,2] x) => (y) { t = Transpose(x) y = MatMul(x, t) }", "y"),
        ("(float[B,2] x) => (y) <int64[1] i = {1}> { m = Gather(x, i) y = Add(x, m) }", "m"),
        ("(float[B,2] x) => (y) <int64[2] a = {2,-1}> { m = Reshape(x, a) y = Transpose(m) }", "m"),
        ("(float[B,2] x) => (y) { t = Transpose(x) a = Flatten<axis=0>(t) b = Flatten<axis=0>(x) m = Add(a, b) "
         "s = Shape(x) y = Reshape(m, s) }", "m"),
        ("(float[B,2] x) => (y) <int64[1] l = {-1}, int64[1] e = {-9223372036854775807}, int64[1] z = {0}> "
         "{ y = Slice(x, l, e, z, l) }", "y"),
        ("(float[B,2] x) => (y) <int64[2] a = {2,-1}, int64[2] b = {-1,2}> "
         '{ m = Reshape(x, a) e = Einsum<equation="ij,ik->ij">(m, m) y = Reshape(e, b) }', "m"),
        ("(float[B,9] x) => (y) { m, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(m, s, z) }", "m"),
    ],
)  # fmt: skip
def test_the_node_that_mixes_is_named(text, culprit):
    found = origin(text)
    assert isinstance(found, Mixed) and found.node.name == culprit
    model = parse("g" + text)
    given = feeds(model, SIZES)
    before = session(model).run(None, given)[0]
    moved = []
    for sample in range(SIZES["B"]):
        changed = given["x"] + 9 * (np.arange(SIZES["B"]) == sample)[:, None].astype(np.float32)
        after = session(model).run(None, {"x": changed})[0]
        moved.append(not same(np.delete(before, sample, 0), np.delete(after, sample, 0)))
    assert any(moved)


def test_a_mixed_axis_keeps_its_place():
    found = origin("(float[B,S,2] x) => (y) { m = Softmax<axis=1>(x) y = Transpose(m) }", "S")
    assert isinstance(found, Mixed) and found.place.axis == 1


def test_an_axis_that_a_rule_does_not_follow_is_not_called_mixed():
    assert isinstance(origin("(float[2,B,4,2] x) => (y) { y = DFT(x) }"), Untraced)


def test_a_shared_scale_can_be_overlooked():
    model = parse("g(float[B,9] x) => (y) { m, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(m, s, z) }")
    assert isinstance(Origins(analyze(model).solution, {"x": 0}, shared_scales=True).of("y"), Carried)


def test_indices_that_step_over_samples_are_not_taken_for_their_own():
    assert isinstance(origin(MASK_BY_RANGES % "one"), Untraced)


def test_a_result_that_depends_on_the_number_of_samples_says_so():
    found = origin("(float[B,2] x) => (y) { n = Size(x) f = Cast<to=1>(n) y = Div(x, f) }")
    assert isinstance(found, Carried) and found.counted_by.name == "n"


def test_another_size_of_the_same_tensor_counts_nothing():
    found = origin("(float[B,S] x) => (y) { n = Shape<start=1>(x) y = Cast<to=1>(n) }")
    assert found == Absent()


def test_an_unknown_operator_is_told_from_one_without_a_rule():
    solution = analyze(parse("g(float[B,2,2] x) => (y, z) { y = com.microsoft.Mystery(x) z = Det(x) }")).solution
    assert [Origins(solution, {"x": 0}).of(name).by_unknown_operator for name in "yz"] == [True, False]


def test_a_function_is_followed():
    model = parse(
        """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g(float[B,2] x) => (y) { y = own.Flip(x) }
        <domain: "own", opset_import: ["" : 21]> Flip(a) => (b) { b = Transpose(a) }"""
    )
    assert Origins(analyze(model).solution, {"x": 0}).of("y").place.axis == 1


@pytest.mark.parametrize(
    ("inputs", "named", "expected"),
    [
        ("float[M,3] x, float[3] z", None, {"x": 0}),
        ("float[seq,batch_size] x, float[batch_size] z", None, {"x": 1, "z": 0}),
        ("float[num_nodes,3] x, float[3] z", None, {}),
        ("float[1,T] x, float[1] z", None, {}),
        ("float[P,Q] x, float[Q] z", "x[1]", {"x": 1, "z": 0}),
        ("float[batch,3] x, float[other,3] z", None, {"x": 0, "z": 0}),
    ],
)
def test_the_batch_is_chosen_by_name_then_by_position(inputs, named, expected):
    assert batch_axes(analyze(parse(f"g({inputs}) => (y) {{ y = Add(x, z) }}")).solution, named) == expected


def test_a_batch_that_is_not_there_is_an_error():
    with pytest.raises(UsageError, match="neither a size nor an axis"):
        batch_axes(analyze(parse("g(float[N] x) => (y) { y = Neg(x) }")).solution, "x[1]")


def test_random_models_bear_their_origins_out():
    found = list(outcomes([*range(60), 1359, 1883], examine))
    assert not "".join(outcome.report for outcome in found)
    assert sum(outcome.runs for outcome in found) > 60
