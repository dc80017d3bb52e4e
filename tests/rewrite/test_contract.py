"""What a rewrite records of its statements, who reads that, and inputs that are dropped."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import infer
import rewrite
from infer import ConflictError, UsageError
from rewrite.contract import recorded_contract
from rewrite.proof import verify
from tests.rewrite.harness import parse

RATES = """(float[N] x, int64 sr) => (float[N] y) <int64 high = {16000}> { c = Equal(sr, high)
    y = If(c) <then_branch = t () => (float[N] a) { a = Relu(x) },
               else_branch = e () => (float[N] b) { b = Neg(x) }> }"""
MASKED = "(float[N,2] x, int64[N,2] mask) => (y) { m = Cast<to=1>(mask) y = Concat<axis=1>(x, m) }"
SLICED = "(float[%s] x) => (y) <int64[1] s = {0}, int64[1] e = {64}> { t = Slice(x, s, e) y = Relu(t) }"
HIGH = {"sr": "int64[] = 16000"}


def output(model, **feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0].tolist()


def with_contract(text, **contract):
    model = parse(text)
    model.metadata_props.add(key="factoid.contract", value=json.dumps(contract))
    return model


@pytest.mark.parametrize(
    "text, statements",
    [
        (RATES, {"inputs": HIGH}),
        (RATES, {"facts": HIGH}),
        (RATES, {"facts": {"c": "bool[] = true"}}),
        (RATES.replace("<int64 high", "<int64 sr = {8000}, int64 high"), {"inputs": HIGH}),
        (SLICED % "N", {"sizes": {"N": 5}}),
        (SLICED % "N", {"inputs": {"x": "[7]"}}),
        (SLICED % "N", {"inputs": {"x": "[rows]"}, "assume": "rows <= 64"}),
        (SLICED % "N", {"facts": {"y": "[8]"}}),
        (SLICED % "?", {"assume": "x_0 <= 64"}),
        (SLICED % "N", {"assume": "t[0] <= 10"}),
        ((SLICED % "N").replace("(y)", "(float[8] y)"), {"trust": "outputs"}),
    ],
)
def test_the_result_is_proved_without_options_and_a_second_rewrite_adds_nothing(text, statements):
    once = rewrite.run(parse(text), prove="strict", check=True, **statements)
    assert once.applied and not once.rejected
    assert (once.outcome.verdict, once.check.verdict) == ("proved", "same")
    twice = rewrite.run(once.model)
    assert twice.contract == once.contract == recorded_contract(twice.model)
    for model in (once.model, twice.model):
        outcome = verify(parse(text), model)
        assert outcome.verdict == "proved"
        assert set(outcome.from_contract) == {*once.contract.assumes, *once.contract.stated}


def test_stating_the_same_again_adds_nothing():
    once = rewrite.run(parse(RATES), inputs=HIGH, sizes={"N": 4})
    assert once.contract.as_json() == {"requires": [], "assumes": ["N == 4"], "stated": ["sr=int64[] = 16000"]}
    assert rewrite.run(once.model, inputs={"sr": "int64[]=16000"}, sizes={"N": 4}).contract == once.contract


@pytest.mark.parametrize(
    "breaking", [{"inputs": {"sr": "int64[] = 8000"}}, {"sizes": {"N": 5}}, {"inputs": {"x": "[5]"}}]
)
def test_every_command_says_that_a_statement_breaks_it(breaking):
    special = rewrite.optimize(parse(RATES), inputs=HIGH, sizes={"N": 4})
    for command in (infer.analyze, rewrite.run, lambda model, **more: verify(model, parse(RATES), **more)):
        with pytest.raises(ConflictError, match="the model's contract"):
            command(special, **breaking)
    with pytest.raises(ConflictError, match="the second model's contract"):
        verify(parse(RATES), special, **breaking)


def test_a_condition_on_a_tensor_that_is_removed_still_bounds_the_inputs():
    special = rewrite.optimize(parse(SLICED % "N"), assume="t[0] <= 10")
    assert infer.analyze(special).solve(largest=True).sizes == {"N": 10}


def test_a_name_that_moves_to_another_axis_keeps_both_conditions():
    once = rewrite.optimize(parse("(float[A,B] x) => (y) { y = Relu(x) }"), assume="A <= 5")
    twice = rewrite.optimize(once, inputs={"x": "[B, A]"}, assume="A <= 7")
    assert infer.analyze(twice).solve(largest=True).sizes == {"B": 5, "A": 7}


@pytest.mark.parametrize(
    "contract",
    [
        {"assumes": ["N <= 3", "N >= 4"]},
        {"assumes": ["N == 0"]},
        {"stated": ["x=float64[N]"]},
        {"stated": ["t=float32[N] = all(-1.0)"]},
        {"requires": ["N == 0"]},
    ],
)
def test_a_contract_makes_no_vacuous_proof(contract):
    before = parse("(float[N] x) => (float[N] y) { t = Relu(x) y = Abs(t) }")
    after = with_contract("(float[N] x) => (float[N] y) { t = Relu(x) y = Mul(t, t) }", **contract)
    assert verify(before, after).verdict != "proved"


def test_a_long_branch_that_was_moved_out_is_proved():
    chain = " ".join(f"v{n + 1} = Softmax(v{n})" for n in range(40))
    text = RATES.replace("a = Relu(x)", f"n = Neg(x) v0 = Neg(n) {chain} a = Relu(v40)")
    assert verify(parse(text), rewrite.optimize(parse(text), inputs=HIGH)).verdict == "proved"


def test_a_loaded_graph_stays_without_the_input_that_an_earlier_run_dropped():
    graph = rewrite.load_graph(parse(RATES), inputs=HIGH)
    rewrite.run(graph, passes=[], drop_inputs="sr")
    assert rewrite.run(graph, prove="strict").outcome.verdict == "proved"


def test_an_input_that_is_ignored_is_warned_of():
    (warning,) = rewrite.run(parse(RATES), inputs=HIGH).warnings
    assert "ignores its input 'sr'" in warning
    assert not rewrite.run(parse(RATES), inputs=HIGH, drop_inputs=["sr"]).warnings


def test_a_value_stated_for_an_input_that_was_ignored_already_is_said_to_have_no_effect():
    model = parse("(float[N] x, int64 sr) => (y) { y = Relu(x) }")
    (warning,) = rewrite.run(model, inputs=HIGH).warnings
    assert "has no effect" in warning


def test_a_condition_on_a_dropped_input_still_bounds_the_others():
    model = parse("(float[N] x, float[K] m) => (y) { y = Relu(x) }")
    special = rewrite.optimize(model, assume=["N <= K", "K <= 4"], drop_inputs=["m"])
    assert infer.analyze(special).solve(largest=True).sizes["N"] == 4
    with pytest.raises(ConflictError):
        infer.analyze(special, sizes={"N": 5})


X = np.float32([[1, -2], [3, 4]])
SCALED = "(float[N,2] x, float[2] w) => (y) { y = Mul(x, w) }"


@pytest.mark.parametrize(
    "text, stated, expected",
    [
        (RATES.replace("[N]", "[N,2]"), HIGH, [[1, 0], [3, 4]]),
        (SCALED, {"w": "float32[2] = [2, 0.5]"}, [[2, -1], [6, 2]]),
        (SCALED, {"w": "[2] = all(3)"}, [[3, -6], [9, 12]]),
        (MASKED, {"mask": "int64[N,2] = all(1)"}, [[1, -2, 1, 1], [3, 4, 1, 1]]),
        (MASKED, {"mask": "int64[N,2] = all(N)"}, [[1, -2, 2, 2], [3, 4, 2, 2]]),
        ("(float[N,2] x, int64[2] s) => (y) { y = Reshape(x, s) }", {"s": "int64[2] = [2, N]"}, [[1, -2], [3, 4]]),
        ("(float[N,2] x, float[2] w) => (float[2] w) { }", {"w": "float32[2] = [5, 6]"}, [5, 6]),
        ("(float[N,2] x, float[K] z) => (y) { dead = Neg(z) y = Neg(x) }", {"z": "[K]"}, [[-1, 2], [-3, -4]]),
    ],
)
@pytest.mark.parametrize("passes", [None, []])
def test_a_dropped_input_is_gone_and_its_value_is_built_in(text, stated, expected, passes):
    options = {"inputs": stated, "drop_inputs": list(stated), "passes": passes}
    result = rewrite.run(parse(text), prove="strict", check=True, **options)
    assert [value.name for value in result.model.graph.input] == ["x"]
    assert output(result.model, x=X) == expected
    assert result.check and result.outcome and verify(parse(text), result.model)
    assert rewrite.run(result.model).contract == result.contract


@pytest.mark.parametrize(
    "text, stated, dropped, message",
    [
        (RATES, {}, "sr", "Equal node 'c' reads it, and its whole value is not stated"),
        (SCALED, {"w": "float32[2] = [2, ?]"}, "w", "its whole value is not stated"),
        (MASKED, {"mask": "int64[N,K] = all(1)", "x": "[N,2]"}, ["mask", "x"], "cannot be dropped"),
        (RATES, HIGH, "rs", "no input is named 'rs'"),
    ],
)
def test_an_input_that_is_needed_cannot_be_dropped(text, stated, dropped, message):
    with pytest.raises(UsageError, match=message):
        rewrite.run(parse(text), inputs=stated, drop_inputs=dropped)


def _relu_for_a_kernel(needs):
    @rewrite.rule(rewrite.Call("Relu", rewrite.Any("x")), registered=False)
    def for_a_kernel(m, new):
        new.assume_nonempty(*needs(m["x"].dims))
        return new.Max(m["x"], 0.0)

    return for_a_kernel


_CACHED = """<ir_version: 10, opset_import: ["" : 21]>
    g (float[batch, past] cache, float[batch, seq] x) => (float[?, ?] y)
    { all = Concat<axis=1>(cache, x) y = Relu(all) }"""


def test_a_kernel_that_refuses_empty_tensors_adds_to_the_contract():
    model, rule = onnx.parser.parse_model(_CACHED), _relu_for_a_kernel(lambda dims: [dims[0] * 2])
    result = rewrite.run(model, passes=[rule], prove="strict")
    assert result.contract.assumes == ("batch >= 1",)
    assert result.contract.sizes == {"batch": (("cache", 0), ("x", 0))}
    assert result.outcome.verdict == "proved"


def test_no_term_of_a_sum_is_assumed_to_be_nonempty():
    model, rule = onnx.parser.parse_model(_CACHED), _relu_for_a_kernel(lambda dims: dims)
    result = rewrite.run(model, passes=[rule], explain="for_a_kernel")
    assert (result.fired, result.contract.assumes) == ({}, ())
    assert "past + seq may be 0" in result.explanations[0][1]


def test_nothing_is_assumed_that_rules_out_every_run():
    model, rule = onnx.parser.parse_model(_CACHED), _relu_for_a_kernel(lambda dims: dims[:1])
    result = rewrite.run(model, passes=[rule], assume="batch * seq == 0 and seq >= 1", explain="for_a_kernel")
    assert not result.fired
    assert "refuses empty tensors" in result.explanations[0][1]
