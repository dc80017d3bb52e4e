"""Proving each patch of a rewrite."""

import numpy as np
import pytest
from onnx import numpy_helper

import rewrite
from infer import UsageError
from rewrite import Any, Call, Const, Verdict
from rewrite.proof.patches import prover
from tests.fuzz.generator import OPTIMIZABLE, random_model
from tests.rewrite.harness import assert_same, ops, parse
from tests.rewrite.proof.broken_rules import BROKEN
from tests.rewrite.proof.sabotage import examine


def make(pattern, action):
    return rewrite.rule(pattern, name="own", registered=False)(action)


def labels(result):
    return [(record.verdict.label, record.applied) for record in result.records]


DROP_ABS = make(Call("Abs", Any("x")), lambda m, new: m["x"])
DROP_HARDMAX = make(Call("Hardmax", Call("Hardmax", Any(), name="inner")), lambda m, new: m["inner"])
TWO_HARDMAX = "(float[N,M] x) => (y) { h = Hardmax(x) y = Hardmax(h) }"


@pytest.mark.parametrize("name", BROKEN)
def test_the_patch_of_a_broken_rule_is_refuted_and_left_out(name):
    rule, text = BROKEN[name]
    model = parse(text)
    assert rewrite.run(model, passes=[rule], stop_after=1).applied
    result = rewrite.run(model, passes=[rule], prove=True)
    assert labels(result) == [("refuted", False)]
    assert ops(result.model) == ops(model)


def test_the_patches_for_random_models_are_proved():
    records = [
        record for seed in range(15) for record in rewrite.run(random_model(seed, OPTIMIZABLE), prove=True).records
    ]
    verdicts = [record.verdict.label for record in records if record.verdict]
    assert "refuted" not in verdicts
    assert verdicts.count("proved") >= 0.95 * len(verdicts) > 20


def test_strict_proving_keeps_out_faults_that_are_put_into_the_built_in_rules():
    harmed = [seed for seed in range(6) if examine(seed, prove=False)["wrong"]]
    assert harmed
    assert not [seed for seed in harmed if examine(seed)["wrong"]]


@pytest.mark.parametrize(("prove", "applied"), [(True, True), ("strict", False)])
def test_only_strict_leaves_out_what_is_undecided(prove, applied):
    assert labels(rewrite.run(parse(TWO_HARDMAX), passes=[DROP_HARDMAX], prove=prove)) == [("unknown", applied)]


def test_a_proof_looks_beyond_the_match():
    model = parse("(float[N] x, float[N] z) => (a, b) { r = Relu(x) t = Transpose(r) a = Abs(t) b = Abs(z) }")
    result = rewrite.run(model, passes=[DROP_ABS], prove=True)
    assert labels(result) == [("proved", True), ("refuted", False)]
    assert_same(model, result)


def chain(first):
    steps = " ".join(f"t{at + 1} = Transpose(t{at})" for at in range(40))
    return parse(f"(float[N] x) => (y) {{ t0 = {first}(x) {steps} y = Abs(t40) }}")


def test_only_inputs_of_the_model_refute_a_patch():
    assert labels(rewrite.run(chain("Neg"), passes=[DROP_ABS], prove=True)) == [("refuted", False)]
    assert labels(rewrite.run(chain("Cosh"), passes=[DROP_ABS], prove=True)) == [("unknown", False)]
    assert labels(rewrite.run(chain("Relu"), passes=[DROP_ABS], prove=True)) == [("proved", True)]


def test_a_counterexample_keeps_to_what_is_assumed():
    model = parse("(float[rows,M] x) => (y) <int64[1] a = {0}> { y = ReduceMax(x, a) }")
    as_sum = make(Call("ReduceMax", Any("x"), Any("axes")), lambda m, new: new.ReduceSum(m["x"], m["axes"]))
    [record] = rewrite.run(model, passes=[as_sum], prove=True, assume="rows >= 70").records
    assert record.verdict.evidence.counterexample.sizes["rows"] >= 70
    assert labels(rewrite.run(model, passes=[as_sum], prove=True, sizes={"rows": 1})) == [("proved", True)]


def test_a_structure_that_repeats_is_proved_once(monkeypatch):
    calls, prove = [], prover.prove_region
    monkeypatch.setattr(prover, "prove_region", lambda *args: calls.append(args) or prove(*args))
    layers = " ".join(f"a{at} = Neg(x{at}) b{at} = Neg(a{at}) x{at + 1} = Exp(b{at})" for at in range(10))
    result = rewrite.run(parse(f"(float[N] x0) => (x10) {{ {layers} }}"), passes="remove_double_negation", prove=True)
    assert labels(result) == [("proved", True)] * 10
    assert len(calls) == 1


@pytest.mark.parametrize("size", [1, 2, 3000])
def test_the_proof_for_one_constant_does_not_serve_another(size):
    model = parse(f"(float[{size}] x) => (y) {{ a = Mul(x, ones) b = Exp(a) y = Mul(b, nearly) }}")
    ones = np.ones(size, np.float32)
    nearly = np.append(ones[1:], np.float32(2))
    model.graph.initializer.extend([numpy_helper.from_array(ones, "ones"), numpy_helper.from_array(nearly, "nearly")])
    result = rewrite.run(model, passes=[make(Call("Mul", Any("x"), Const()), lambda m, new: m["x"])], prove=True)
    assert labels(result) == [("proved", True), ("refuted", False)]


@pytest.mark.parametrize(("first", "verdict"), [("3", "proved"), ("-inf", "refuted")])
def test_a_constant_with_an_infinity_is_not_taken_for_any_tensor(first, verdict):
    model = parse(f"(float[N,2] x) => (y) <float[2] c = {{{first}, 2}}> {{ t = Add(x, c) y = Sub(t, c) }}")
    cancel = make(Call("Sub", Call("Add", Any("x"), Const("c")), Const("c")), lambda m, new: m["x"])
    assert labels(rewrite.run(model, passes=[cancel], prove=True)) == [(verdict, verdict == "proved")]


def test_the_proof_for_one_attribute_does_not_serve_another():
    model = parse("(float[N] x) => (y) { a = LeakyRelu<alpha=0.5>(x) y = LeakyRelu<alpha=2.0>(a) }")
    result = rewrite.run(model, passes=[BROKEN["slope_taken_to_be_small"][0]], prove=True)
    assert labels(result) == [("proved", True), ("refuted", False)]


def test_a_wrong_size_is_refuted():
    model = parse("(float[N,M] x) => (y) { y = Shape<end=1>(x) }")
    other_axis = make(Call("Shape", Any("x"), end=1), lambda m, new: new.Shape(m["x"], start=1))
    assert labels(rewrite.run(model, passes=[other_axis], prove=True)) == [("refuted", False)]


@pytest.mark.parametrize(("branch", "verdict"), [("then_branch", "proved"), ("else_branch", "refuted")])
def test_an_inlined_branch_must_be_the_one_that_runs(branch, verdict):
    model = parse("""(float[N] x) => (y) <int64 zero = {0}> { n = Size(x) c = GreaterOrEqual(n, zero)
        y = If(c) <then_branch = a () => (float[N] p) { p = Neg(x) },
            else_branch = b () => (float[N] q) { q = Exp(x) }> }""")
    inline = make(Call("If"), lambda m, new: new.inline(m.root.bodies[branch][0]))
    assert labels(rewrite.run(model, passes=[inline], prove=True)) == [(verdict, verdict == "proved")]


def test_patches_inside_a_subgraph_are_judged():
    model = parse("""(float[N] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (float[N] p) { r = Relu(x) p = Abs(r) },
            else_branch = b () => (float[N] q) { r = Neg(x) q = Abs(r) }> }""")
    assert sorted(labels(rewrite.run(model, passes=[DROP_ABS], prove=True))) == [("proved", True), ("refuted", False)]


def test_random_values_are_never_proved_equal():
    model = parse("(float[N] x) => (y) { a = RandomUniformLike(x) b = RandomUniformLike(x) y = Sub(a, b) }")
    same = make(Call("Sub", Any("a"), Any("b")), lambda m, new: new.Sub(m["a"], m["a"]) if m["a"] != m["b"] else None)
    assert not rewrite.run(model, passes=[same], prove="strict").applied


def test_a_gate_of_ones_own_can_veto_a_proved_patch():
    model = parse("(float[N] x) => (y) { r = Relu(x) y = Abs(r) }")
    result = rewrite.run(model, passes=[DROP_ABS], prove=True, gate=lambda patch: Verdict(False, "no"))
    assert labels(result) == [("no", False)]


def test_an_unknown_mode_is_an_error():
    with pytest.raises(UsageError, match="strict"):
        rewrite.run(parse(TWO_HARDMAX), prove="Strict")


def test_a_witness_keeps_to_the_stated_shape_of_an_inner_tensor():
    model = parse("g(float[6] x, int64[2] s) => (y) { y = Reshape(x, s) }")
    result = rewrite.run(model, static=True, prove=True, facts={"y": "[2,3]"})
    assert result.applied and not result.rejected
