"""The names of a part's sizes, and what its contract says of them."""

import numpy as np
import pytest

import infer
import rewrite
from rewrite.extracting import extract
from tests.oracle import exposed, feeds, parse
from tests.rewrite.extracting.cutting import false_claims, run

PYRAMID = """g (float[n,1,h] x) => (p, q) {
  p = MaxPool<kernel_shape=[1], strides=[4]>(x)  q = MaxPool<kernel_shape=[1], strides=[2]>(p) }"""

FLATTENED = """g (float[b,s,2] x) => (float[?,?,?] y) <int64[2] rows = {-1, 2}>
{ shape = Shape(x)  flat = Reshape(x, rows)  t = Neg(flat)  y = Reshape(t, shape) }"""

SELECTING = """g (float[n] x) => (y, z) { a = Relu(x)  at = NonZero(a)
  f = Cast<to=1>(at)  y = Concat<axis=1>(f, f)  z = Neg(a) }"""


def proved(part, claim):
    return infer.analyze(part.model).prove(claim).verdict == "proved"


def assert_true(model, part, points):
    for sizes in points:
        values = feeds(model, sizes)
        assert not false_claims(part, values | run(exposed(model), values))


def declared(values):
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in values
    }


def test_both_parts_have_the_same_plain_names_and_keep_their_relation():
    model = parse(PYRAMID)
    head, tail = extract(model, to=["p", "q"]), extract(model, ["p", "q"])
    names = {"p": ["n", 1, "h_div_4"], "q": ["n", 1, "h_div_8"]}
    assert declared(head.model.graph.output) == declared(tail.model.graph.input) == names
    assert {name: str(size) for name, size in tail.sizes.items()} == {
        "h_div_4": "(h + 3) // 4",
        "h_div_8": "(h + 7) // 8",
    }
    assert proved(tail, "q[2] == (p[2] + 1) // 2")
    assert proved(head, "q[2] == (h + 7) // 8")
    assert_true(model, tail, [{"n": 2, "h": h} for h in range(1, 18)])


def test_a_stated_range_is_restated_no_tighter_than_it_is():
    part = extract(parse(PYRAMID), "p", "q", assume="32 <= h <= 101")
    assert proved(part, "8 <= p[2] <= 26")
    assert not proved(part, "p[2] >= 9")
    assert not proved(part, "p[2] <= 25")


def test_a_set_size_is_a_number():
    part = extract(parse(PYRAMID), to="q", sizes={"h": 17})
    assert declared([*part.model.graph.input, *part.model.graph.output]) == {"x": ["n", 1, 17], "q": ["n", 1, 3]}


def test_what_the_nodes_before_the_cut_require_is_kept(examples):
    part = extract(examples / "decoder.onnxtxt", "scores", overlap=False)
    assert proved(part, "scores[1] == 0 or scores[2] <= 512")
    assert proved(part, "scores[1] <= scores[2]")


def test_the_nodes_behind_a_part_do_not_restrict_it():
    model = parse("g (float[n,4] x) => (y) <int64[1] s = {4}> { a = Neg(x)  y = Reshape(a, s) }")
    part = extract(model, to="a")
    assert declared(part.model.graph.output) == {"a": ["n", 4]}
    assert not infer.analyze(part.model).requirements


def test_they_count_where_only_they_tell_the_type():
    model = parse("g (x, float[4] w) => (y) { a = Identity(x)  y = Concat<axis=0>(a, w) }")
    assert extract(model, to="a").inputs["x"].dtype == 1


def test_a_shape_that_crosses_the_cut_keeps_its_value():
    model = parse(FLATTENED)
    part = extract(model, ["flat", "shape"])
    assert proved(part, "flat[0] == y[0]*y[1] and y[2] == 2")
    assert_true(model, part, [{"b": 1, "s": 1}, {"b": 2, "s": 3}])


def test_a_product_stays_a_multiple():
    model = parse("""g (float[b,s,3] x) => (flat, first) <int64[1] all = {-1}, int64[1] rest = {1}>
        { flat = Reshape(x, all)  t = Transpose(x)  m = ReduceMax<keepdims=0>(t, rest)  first = Neg(m) }""")
    part = extract(model, ["flat", "m"])
    assert proved(part, "m[1] == 0 or flat[0] % 3 == 0")
    assert infer.analyze(part.model).prove("flat[0] == 3*m[1]").verdict != "proved"
    assert_true(model, part, [{"b": 2, "s": 5}, {"b": 1, "s": 1}])


def test_a_size_that_depends_on_data_keeps_its_bound():
    model = parse(SELECTING)
    tail, head = extract(model, ["at", "a"]), extract(model, to="y")
    assert declared(tail.model.graph.input) == {"at": [1, "nonzero_0"], "a": ["n"]}
    assert proved(tail, "y[1] <= 2*z[0]")
    for part in (head, tail):
        assert_true(model, part, [{"n": n} for n in (0, 1, 7)])


def test_a_made_up_name_in_a_statement_is_that_of_the_whole_model():
    model = parse("g (float[n] x, float[m] w) => (a, b) { a = NonZero(x)  b = NonZero(w) }")
    assert str(infer.analyze(model).fact("a")) == "int64[1, nonzero_0]"
    assert not proved(extract(model, to="b", assume="nonzero_0 <= 2"), "b[1] <= 2")


@pytest.mark.parametrize("annotated", [False, True])
def test_the_models_inputs_keep_their_names_letter_for_letter(annotated):
    model = parse("g (float[n] x, float[m] w) => (y) { a = Neg(x)  y = Concat<axis=0>(a, w) }")
    for value, name in zip(model.graph.input, ["batch size", "past + 1"]):
        value.type.tensor_type.shape.dim[0].dim_param = name
    part = extract(infer.infer_shapes(model) if annotated else model, "a")
    assert declared(part.model.graph.input) == {"a": ["batch_size"], "w": ["past + 1"]}
    assert proved(part, "y[0] == a[0] + w[0]")
    assert not proved(part, "w[0] >= 1")


def test_the_contract_of_a_rewritten_model_is_handed_on():
    model = parse("g (float[n] x, float[n] mask) => (y) { a = Neg(x)  b = Add(a, mask)  y = Mul(b, mask) }")
    rewritten = rewrite.run(model, inputs={"mask": "float32[n] = all(2.0)"}, assume="n <= 9", passes=[]).model
    part = extract(extract(rewritten, "a").model, "b")
    assert proved(part, "y[0] <= 9")
    assert infer.analyze(part.model).fact("mask").value.fill == 2


def test_a_part_can_be_rewritten():
    model = parse(FLATTENED)
    result = rewrite.run(extract(model, ["flat", "shape"]).model, check=True)
    fed = {"flat": np.ones((6, 2), "f"), "shape": np.array([2, 3, 2])}
    np.testing.assert_array_equal(run(result.model, fed)["y"], -np.ones((2, 3, 2)))
