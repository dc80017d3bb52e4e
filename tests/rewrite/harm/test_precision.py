"""Results move by no more than ordinary rounding, and under `exact` by nothing."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import rewrite
from rewrite import Any, Call, rule
from rewrite.proof import verify
from rewrite.rounding import amplifies_rounding
from tests.rewrite.harm.running import both, model_of, noise, outputs
from tests.rewrite.harness import ops, same_bits

F, H = np.float32, np.float16
FACTORS = {"a": F(6.2831855), "b": F(300), "w": noise(8, 8), "one": F(1), "axis": 0}
DATA = {"x": noise(500, 8)}


def after_factors(rest):
    return model_of(f"(float[N,8] x) => (y) {{ p = Mul(x, a) t = Mul(p, b) {rest} }}", **FACTORS)


@pytest.mark.parametrize(
    ("op_type", "point", "attributes", "output_type"),
    [
        ("Floor", 1.0, "", TensorProto.FLOAT),
        ("Ceil", 1.0, "", TensorProto.FLOAT),
        ("Round", 0.5, "", TensorProto.FLOAT),
        ("Sign", 0.0, "", TensorProto.FLOAT),
        ("Shrink", 0.5, "", TensorProto.FLOAT),
        ("ThresholdedRelu", 1.0, "", TensorProto.FLOAT),
        ("Tan", np.pi / 2, "", TensorProto.FLOAT),
        ("Sin", 1e7, "", TensorProto.FLOAT),
        ("Sin", 3.0, "", TensorProto.FLOAT),
        ("Cast", 1.0, "<to=6>", TensorProto.INT32),
        ("Cast", 1.0, "<to=11>", TensorProto.DOUBLE),
        ("IsNaN", 1.0, "", TensorProto.BOOL),
        ("Relu", 0.0, "", TensorProto.FLOAT),
        ("Tanh", 0.0, "", TensorProto.FLOAT),
    ],
)
def test_an_operator_amplifies_rounding_where_it_jumps(op_type, point, attributes, output_type):
    model = model_of(f"opset17 (float[2] x) => (y) {{ y = {op_type}{attributes}(x) }}")
    below, above = outputs(model, {"x": [np.nextafter(F(point), F(side)) for side in (-np.inf, np.inf)]})[0]
    assert amplifies_rounding("", op_type, 0, output_type, lambda at: point) == (abs(float(above) - float(below)) > 0.1)


@pytest.mark.parametrize(
    "rest",
    [
        "y = Sin(t)",
        "m = MatMul(t, w) s = CumSum(m, axis) y = Cos(s)",
        "m = MatMul(t, w) r = Relu(m) y = Floor(r)",
        "y, scale, zero = DynamicQuantizeLinear(t)",
        "y = ArgMax(t)",
        "c = Cast<to=9>(one) y = If(c) <then_branch = g () => (u) { u = Sin(t) }, else_branch = h () => (v) "
        "{ v = Neg(x) }>",
        "c = Cast<to=9>(one) i = If(c) <then_branch = g () => (u) { u = Neg(t) }, else_branch = h () => (v) "
        "{ v = Neg(x) }> y = Sin(i)",
        "n = Size(w) y = Loop(n, , t) <body = g (int64 i, bool c, float[N,8] v) => (bool d, float[N,8] u) "
        "{ d = Identity(c) u = Sin(v) }>",
    ],
)
def test_factors_keep_their_order_ahead_of_an_amplifier(rest):
    before, after, result = both(after_factors(rest), DATA)
    assert not result.fired["merge_factors"]
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize(
    "rest", ["y = Tanh(t)", "u = Tanh(t) v = Mul(u, a) y = Sin(v)", "n = IsNaN(t) y = Where(n, x, t)"]
)
def test_they_are_merged_ahead_of_smooth_operators(rest):
    before, after, result = both(after_factors(rest), DATA)
    assert result.fired["merge_factors"]
    np.testing.assert_allclose(after, before, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("quotient", ["Div(one, t)", "Reciprocal(t)"])
def test_a_factor_stays_outside_a_sum_whose_zero_is_divided_by(quotient):
    text = f"(float[N,1] x) => (y) {{ m = MatMul(x, w) t = Mul(m, a) y = {quotient} }}"
    before, after, _ = both(model_of(text, w=F([[-2, 3]]), a=F([-5, -7]), one=F(1)), {"x": np.zeros((2, 1))})
    assert np.isinf(before).all()
    assert same_bits(before, after)


def test_an_amplifier_is_seen_after_its_input_was_merged_with_another():
    nodes = """k = Mul(x, b) m = Mul(k, b) p = Neg(x) q = Neg(x) s = Sin(q)
        r = Add(p, m) y = Add(r, s)"""
    graph = rewrite.load_graph(model_of(f"(float[N,8] x) => (y) {{ {nodes} }}", **FACTORS))
    answers = []

    @rule(Call("Add", Any(), Any()), registered=False)
    def ask(m, new):
        answers.append(rewrite.kit.rounding_matters(m.graph.value("p")))

    rewrite.run(graph, passes=["merge_factors", "merge_duplicates", ask])
    assert answers[0]


def test_an_unknown_operator_may_amplify():
    model = after_factors("y = my.Quantize(t)")
    model.opset_import.add(domain="my", version=1)
    assert not rewrite.run(model).fired


def test_the_prover_grants_no_rounding_ahead_of_a_large_angle():
    def pair(rest):
        merged = model_of(f"(float[N,8] x) => (y) {{ t = Mul(x, c) {rest} }}", c=FACTORS["a"] * FACTORS["b"])
        return after_factors(rest), merged

    assert verify(*pair("y = Tanh(t)"))
    assert not verify(*pair("y = Sin(t)"))


def test_explain_names_the_amplifier():
    reasons = dict(rewrite.run(after_factors("y = Sin(t)"), explain="merge_factors").explanations)
    assert "Sin node 'y'" in reasons["Mul node 't'"]


def test_a_factor_stays_computed_where_the_runtime_would_fuse_a_constant():
    nodes = "n = Shape<start=1>(x) f = Cast<to=1>(n) r = Sqrt(f) s = Mul(x, r) m = MatMul(s, w) y = Sin(m)"
    model = model_of(f"(float[N,8] x) => (float[N,8] y) {{ {nodes} }}", w=FACTORS["w"])
    before, after = (outputs(each, DATA, optimizing=True)[0] for each in (model, rewrite.optimize(model)))
    assert same_bits(before, after)


def test_a_weight_stays_computed_where_the_runtime_would_pack_a_constant():
    model = model_of("(float[1,400] x) => (y) { t = Transpose(w) m = MatMul(x, t) y = Sin(m) }", w=noise(64, 400))
    assert same_bits(*both(model, {"x": noise(1, 400)})[:2])


def constant_case(nodes, **constants):
    return model_of(f"() => (y) {{ {nodes} }}", **constants), {}


CASES = {
    "product ahead of Sin": constant_case("p = Mul(c, k) y = Sin(p)", c=H([2000, 2021, 2047]), k=H(0.866)),
    "squares underflow": constant_case("q = Mul(c, c) t = ReduceSum(q) n = Sqrt(t) y = Div(c, n)", c=H([1e-4, 1e-4])),
    "product overflows": constant_case("q = Mul(c, c) y = Div(q, c)", c=H([300, 500])),
    "running sum": constant_case("y = CumSum(c, axis)", c=np.ones(4096, H), axis=0),
    "sum cancels": constant_case("y = ReduceSum(c)", c=F([1e8, 1, -1e8])),
    "integer norm": constant_case("y = ReduceL2(c)", c=np.int32([60000, 80000])),
    "integer squares": constant_case("y = ReduceSumSquare(c)", c=np.int32([60000, 80000])),
    "integer sum": constant_case("y = ReduceSum(c)", c=np.int32([2**31 - 1, 5])),
    "integer product": constant_case("y = ReduceProd(c)", c=np.int32([70000, 70000])),
    "squares overflow": constant_case("y = ReduceL2(c)", c=F([1e30, 1e30])),
    "small sigmoid": constant_case("s = Sigmoid(c) y = Log(s)", c=F([-30, -15])),
    "clipped infinity": constant_case("y = Clip(c)", c=F([np.inf, 1])),
    "chosen zero": constant_case("w = Where(t, c, c) y = Reciprocal(w)", t=[True, False], c=F([-0.0, -0.0])),
    "root ahead of Floor": constant_case("l = Log(c) e = Exp(l) y = Floor(e)", c=np.arange(1, 200, dtype=F)),
    "weight underflows": (
        model_of("(float16[N,2] x) => (y) { t = Div(x, s) y = MatMul(t, w) }", s=H([1, 3e4]), w=H([[1e-3], [8e-4]])),
        {"x": [[1, 45000]]},
    ),
    "large mean": (
        model_of(
            "(float[N,2] x) => (y) { t = BatchNormalization(x, g, b, mean, var) y = Gemm(t, w) }",
            g=F([1, 1]), b=F([0, 0]), mean=F([1.7e9, 0]), var=F([1e6, 1]), w=F([[0.7], [0.3]]),
        ),
        {"x": [[1700000128.0, 1]]},
    ),
    "Where ahead of a division": (
        model_of("(float[N] x, bool[N] c) => (y) { n = Not(c) w = Where(n, x, one) y = Div(one, w) }", one=F(1)),
        {"x": [-0.0, -0.0], "c": [False, True]},
    ),
    "MaxPool of one": (
        model_of("(float[1,1,L] x) => (y) { p = MaxPool<kernel_shape=[1]>(x) y = Neg(p) }"),
        {"x": [[[-np.inf, 1]]]},
    ),
    "swapped Max": (
        model_of("(float[N] a, float[N] b) => (y) { p = Max(a, b) q = Max(b, a) c = Concat<axis=0>(p, q) y = Neg(c) }"),
        {"a": np.zeros(16), "b": -np.zeros(16)},
    ),
    "exponent of a negative base": (
        model_of("(float[N] x) => (y) { p = Mul(x, a) q = Mul(p, b) y = Pow(m, q) }", a=F(1 / 41), b=F(41), m=F(-1)),
        {"x": np.arange(-200, 200)},
    ),
    "rounding by a large term": (
        model_of(
            "(float[N] x) => (y) { p = Mul(x, a) q = Mul(p, b) s = Add(q, m) y = Sub(s, m) }",
            a=F(1 / 41), b=F(41), m=F(3 * 2**22),
        ),
        {"x": np.arange(-200, 200) + 0.5},
    ),
    "constant cast to half": (
        model_of("(float16[N] x) => (y) { c = Cast<to=10>(k) y = Sub(x, c) }", k=F(1000.2)), {"x": [1000]}
    ),
    "zero added": (model_of("(float[N] x) => (y) { p = Add(x, z) y = Neg(p) }", z=F(0)), {"x": [-0.0]}),
    "rounding between views": (
        model_of("(float16[3] x) => (y) { p = Mul(x, k) q = Identity(p) r = Identity(q) y = Sin(r) }", k=H(0.866)),
        {"x": [2000, 2021, 2047]},
    ),
    "half output": (
        model_of("(float16[1] x) => (y, z) { s = Add(x, x) y = Cast<to=1>(s) z = Cast<to=10>(s) }"),
        {"x": [60000]},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_the_runtimes(name):
    before, after, _ = both(*CASES[name])
    np.testing.assert_allclose(after, before, rtol=1e-6)
    assert np.array_equal(np.signbit(before), np.signbit(after))


def test_half_precision_is_folded_where_no_step_rounds():
    before, after, result = both(*constant_case("q = Mul(c, c) y = Add(q, c)", c=H([1.5, 3])))
    assert ops(result.model) == []
    assert after.tolist() == before.tolist() == [3.75, 12]


def test_exact_folds_no_power_that_rounds_in_double_precision():
    before, after, _ = both(*constant_case("y = Pow(c, e)", c=noise(100, dtype=np.float64), e=3.0), exact=True)
    assert same_bits(before, after)


def test_exact_leaves_the_weight_of_a_function_computed():
    text = """<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        g (float[N,600] x) => (y) { t = Transpose(w) y = own.F(x, t) }
        <domain: "own", opset_import: ["" : 18]> F (u, k) => (v) { v = MatMul(u, k) }"""
    before, after, _ = both(model_of(text, w=noise(50, 600)), {"x": noise(1, 600)}, exact=True)
    assert same_bits(before, after)


def test_exact_keeps_every_bit_and_still_simplifies(factoid, tmp_path):
    model = after_factors("i = Identity(t) n = Shape(i) r = Reshape(i, n) o = Mul(r, one) y = MatMul(o, w)")
    before, after, result = both(model, DATA, exact=True)
    assert ops(result.model) == ["Mul", "Mul", "MatMul"]
    assert same_bits(before, after)
    assert not same_bits(*both(model, DATA)[:2])
    onnx.save(model, tmp_path / "in.onnx")
    assert factoid("rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--exact").exit_code == 0
    assert onnx.load(tmp_path / "out.onnx") == result.model


def test_the_rule_of_a_user_is_held_to_the_policy_only_under_exact():
    @rule(Call("Mul", Call("Mul", Any("x"), Any("a")), Any("b")), registered=False)
    def other_order(m, new):
        return new.Mul(m["x"], new.Mul(m["a"], m["b"])) if m["a"].is_constant and m["b"].is_constant else None

    result = rewrite.run(after_factors("y = Sin(t)"), passes=[other_order])
    assert result.fired
    assert "Sin node 'y' may amplify" in result.warnings[0]
    assert not rewrite.run(after_factors("y = Tanh(t)"), passes=[other_order], exact=True).fired


@pytest.mark.parametrize(("entry", "merges"), [(3, True), (-3 * 2**22, False)])
def test_a_large_term_is_seen_among_the_rows_of_a_table(entry, merges):
    table = noise(500, 8)
    table[7, 3] = entry
    text = "(float[N,8] x, int64[N] i) => (y) { p = Mul(x, a) t = Mul(p, b) e = Gather(w, i) y = Add(t, e) }"
    assert bool(rewrite.run(model_of(text, a=F(3), b=F(7), w=table)).fired["merge_factors"]) == merges
