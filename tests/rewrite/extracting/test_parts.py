"""What a part holds, and that it computes what the whole model does."""

import numpy as np
import onnx
import pytest

import infer
from rewrite.extracting import extract
from tests.fuzz.campaign import outcomes
from tests.oracle import exposed, feeds, parse, session
from tests.rewrite.extracting.cutting import assert_same, check_random_cut, false_claims, run

RESIDUAL = """g (float[n,4] x, float[n,4] gate) => (float[?,?] y) <float[4] w = {1,2,3,4}, float[4] v = {4,3,2,1}>
{ [first] a = Mul(x, w)  [block_1] b = Tanh(a)  [block_2] c = Mul(b, v)  d = Add(c, a)  y = Mul(d, gate) }"""

BRANCHING = """g (float[n] x, bool c) => (float[?] y) <float k = {2}, float unread = {3}> {
  a = Relu(x)  b = Neg(a)
  [choose] y = If(c) <then_branch = t () => (float[?] p) { [inner] p = Mul(b, k) },
                      else_branch = e () => (float[?] q) { q = Abs(b) }> }"""


def agrees(model, part, sizes, given=None):
    """The part, fed from a run of the whole, gives what that run gave, and nothing false is said of it."""
    values = feeds(model, sizes, given)
    values |= run(exposed(model), values)
    values |= {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    results = run(part.model, values)
    assert list(results) == list(part.outputs)
    for name, result in results.items():
        assert_same(result, values[name])
    assert not false_claims(part, values)


def operators(part):
    return [node.op_type for node in part.model.graph.node]


def stored(part):
    return [tensor.name for tensor in part.model.graph.initializer]


def test_random_cuts_agree_with_the_whole():
    assert sum(outcomes([*range(30), 110, 278, 298, 784], check_random_cut)) >= 150


def test_a_part_has_only_the_nodes_weights_and_inputs_that_it_needs():
    model = parse(RESIDUAL)
    part = extract(model, "b", "c")
    assert (operators(part), stored(part), list(part.inputs)) == (["Mul"], ["v"], ["b"])
    assert model == parse(RESIDUAL)
    onnx.checker.check_model(part.model, full_check=True)
    agrees(model, part, {"n": 3})


def test_an_end_that_is_left_out_is_the_models_own():
    model = parse(RESIDUAL)
    head, tail = extract(model, to="d"), extract(model, "d")
    assert (list(head.inputs), head.side_inputs) == (["x"], [])
    assert (list(tail.inputs), tail.side_inputs, list(tail.outputs)) == (["d", "gate"], ["gate"], ["y"])
    fed = feeds(model, {"n": 2})
    np.testing.assert_array_equal(run(tail.model, fed | run(head.model, fed))["y"], run(model, fed)["y"])


@pytest.mark.parametrize(
    ("overlap", "side", "recomputed", "weights"), [(True, ["x", "gate"], ["a"], ["w"]), (False, ["gate", "a"], [], [])]
)
def test_what_else_crosses_the_cut_is_named(overlap, side, recomputed, weights):
    model = parse(RESIDUAL)
    part = extract(model, "c", overlap=overlap)
    assert (part.side_inputs, part.recomputed, stored(part)) == (side, recomputed, weights)
    agrees(model, part, {"n": 3})


def test_without_overlap_an_output_from_before_the_cut_is_left_out():
    part = extract(parse("g (float[n] x) => (a, y) { a = Neg(x)  b = Abs(a)  y = Exp(b) }"), "b", overlap=False)
    assert (list(part.inputs), list(part.outputs)) == (["b"], ["y"])
    assert part.warnings == ["1 output from before the cut left out: 'a'"]


def test_random_numbers_are_not_drawn_again():
    text = "g (float[n] x) => (y) { r = RandomNormalLike(x)  s = Neg(r)  t = Add(s, x)  y = Sub(t, s) }"
    part = extract(parse(text), "t")
    assert (part.side_inputs, operators(part)) == (["s"], ["Sub"])


@pytest.mark.parametrize("start", ["block_2", "block_*", ["c", "b"], "b, c", "[bc]"])
def test_nodes_globs_and_lists_name_an_end(start):
    assert list(extract(parse(RESIDUAL), start, "d", overlap=False).inputs) == ["c", "a"]


def test_a_glob_passes_over_weights():
    part = extract(parse(RESIDUAL), "[bv]", "[cw]")
    assert (list(part.inputs), list(part.outputs)) == (["b"], ["c"])


def test_an_input_that_is_not_needed_is_left_out_with_a_warning():
    part = extract(parse(RESIDUAL), ["d", "b"])
    assert list(part.inputs) == ["d", "gate"]
    assert part.warnings == ["the part does not need 'b', and has no such input"]


@pytest.mark.parametrize("ends", [["b"], ["b", "c"], ["b", "v"]])
def test_a_tensor_may_be_at_both_ends(ends):
    model = parse(RESIDUAL)
    part = extract(model, "b", ends)
    onnx.checker.check_model(part.model)
    agrees(model, part, {"n": 3})


def test_a_node_stays_for_its_other_output():
    model = parse("g (float[4] x) => (y) { a, b = Split<num_outputs=2>(x)  y = Sub(a, b) }")
    fed = {"x": np.arange(4, dtype="f"), "a": np.array([10, 20], "f")}
    assert run(extract(model, "a").model, fed)["y"].tolist() == [8, 17]


def test_a_constant_that_is_made_an_input_takes_other_values():
    model = parse("g (float[9] x) => (float[3] y) <int64[1] k = {3}> { y, at = TopK(x, k) }")
    part = extract(model, "k")
    assert not stored(part)
    assert run(part.model, {"x": np.arange(9, dtype="f"), "k": np.array([2])})["y"].tolist() == [8, 7]
    assert infer.analyze(part.model).prove("y[0] == 3").verdict != "proved"


@pytest.mark.parametrize("ir_version", [3, 10])
def test_an_initializer_that_is_an_input_stays_one(ir_version):
    model = parse(f"""<ir_version: {ir_version}, opset_import: ["" : 8]>
        g (float[2] x, float[2] w = {{1,2}}, float[2] v = {{3,4}}) => (float[2] y)
        {{ a = Add(x, w)  y = Mul(a, v) }}""")
    part = extract(model, "a")
    assert [value.name for value in part.model.graph.input] == ["a", "v"]
    onnx.checker.check_model(part.model)
    assert run(part.model, {"a": np.ones(2, "f")})["y"].tolist() == [3, 4]


@pytest.mark.parametrize("taken", [True, False])
def test_what_a_body_captures_is_needed(taken):
    model = parse(BRANCHING)
    part = extract(model, "a")
    assert (operators(part), stored(part), part.side_inputs) == (["Neg", "If"], ["k"], ["c"])
    agrees(model, part, {"n": 3}, {"c": taken})
    agrees(model, extract(model, "b"), {"n": 3}, {"c": taken})


@pytest.mark.parametrize("name", ["p", "inner", "choose/then_branch/p"])
def test_a_body_cannot_be_cut(name):
    with pytest.raises(infer.UsageError, match=r"inside the body of If node 'choose'.*such as 'y'"):
        extract(parse(BRANCHING), to=name)


def test_a_sequence_crosses_the_cut():
    model = parse("""g (float[n,4] x) => (y) { s = SplitToSequence<keepdims=0>(x)
        y = ConcatFromSequence<axis=0, new_axis=1>(s) }""")
    head, tail = extract(model, to="s"), extract(model, "s")
    assert str(head.outputs["s"]) == str(tail.inputs["s"]) == "sequence(float32[4])"
    fed = feeds(model, {"n": 3})
    np.testing.assert_array_equal(run(tail.model, run(head.model, fed))["y"], fed["x"])
    agrees(model, tail, {"n": 3})


def test_only_the_functions_and_opsets_that_are_used_stay():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "early" : 1, "late" : 1, "com.microsoft" : 1]>
        g (float[n] x) => (y) { a = early.first(x)  b = com.microsoft.Gelu(a)  y = late.outer(b) }
        <domain: "early", opset_import: ["" : 18]> first (p) => (q) { q = Neg(p) }
        <domain: "late", opset_import: ["late" : 1]> outer (p) => (q) { q = late.inner(p) }
        <domain: "late", opset_import: ["" : 18]> inner (p) => (q) { q = Exp(p) }""")
    part = extract(model, "b")
    assert [function.name for function in part.model.functions] == ["outer", "inner"]
    assert [entry.domain for entry in part.model.opset_import] == ["", "late"]
    agrees(model, part, {"n": 3})


def test_an_unknown_operator_needs_a_declaration_or_a_statement():
    text = """<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        g (float[n] x) => (y) %s { a = Neg(x)  b = own.Op(a)  c = Abs(b)  y = Exp(c) }"""
    with pytest.raises(infer.UsageError, match=r"element type of 'b' is unknown.*--fact 'b="):
        extract(parse(text % ""), "b")
    assert str(extract(parse(text % ""), "b", facts={"b": "float32[n,2]"}).outputs["y"]) == "float32[n, 2]"
    declared = extract(parse(text % "<float[n,3] b>"), "a", "c")
    assert str(infer.analyze(declared.model).fact("b")) == "float32[n, 3]"


def test_a_model_that_cannot_run_has_parts_that_can():
    model = parse("g (float[2,3] x) => (y) <int64[1] s = {7}> { a = Neg(x)  b = Reshape(a, s)  y = Abs(b) }")
    part = extract(model, to="a")
    assert "conflict outside this part" in part.warnings[0]
    assert run(part.model, {"x": np.ones((2, 3), "f")})["a"].tolist() == [[-1] * 3] * 2
    with pytest.raises(infer.ConflictError):
        extract(model, to="b")


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ((), (), "--from, --to or both"),
        ("d", "b", "'b' can be computed without 'd'; are --from and --to the wrong way round"),
        ("gate", "b", "'b' can be computed without 'gate'$"),
        ("frist", (), "did you mean 'first'"),
    ],
)
def test_ends_that_make_no_part(start, end, message):
    with pytest.raises(infer.UsageError, match=message):
        extract(parse(RESIDUAL), start, end)


@pytest.mark.parametrize("shape", ["[3]", "[K]"])
def test_an_input_that_is_declared_anew_loses_its_default(shape):
    model = parse("""g (float[N] x, float[K] w) => (float[?] y) <float[2] w = {1,2}>
        { a = Neg(x) y = Concat<axis=0>(a, w) }""")
    values = {"x": np.ones(1, "f"), "a": -np.ones(1, "f"), "w": np.zeros(3, "f"), "y": np.float32([-1, 0, 0, 0])}
    part = extract(model, "a", inputs={"w": shape})
    assert_same(run(part.model, values)["y"], values["y"])
    assert not false_claims(part, values)


def test_a_part_keeps_the_stated_range_of_an_input():
    model = parse("g(float[N] x) => (y) { a = Neg(x) y = Relu(a) }")
    part = extract(model, to="a", facts={"x": "between(0, 1)"})
    assert infer.analyze(part.model).prove("a <= 0")


@pytest.mark.parametrize("idle", ["Cast<to=1>(a)", "Identity(a)", "Dropout(a)"])
def test_a_cut_through_a_normalization_loads_with_the_optimizer_on(idle):
    model = parse(
        f"""g(float[N] x) => (float[N] y) <float one = {{1}}>
        {{ a = Neg(x) c = {idle} s = Exp(c) r = Sqrt(s) d = Div(one, r) m = Mul(c, d) y = Add(m, c) }}"""
    )
    given = {"x": np.array([2, 6], np.float32), "s": np.array([4, 9], np.float32)}
    assert session(extract(model, "s").model, optimized=True).run(None, given)[0].tolist() == [-3, -8]
