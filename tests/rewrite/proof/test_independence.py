"""A fault in inference or in the strategy never becomes a proof."""

import random
from collections import Counter
from unittest import mock

import pytest

import rewrite
from infer.constraints import Assumed
from infer.dims import eq, symbol
from infer.kit import Sketch
from rewrite.proof import verify
from rewrite.proof.kernel import Attempt, Suspect
from rewrite.proof.semantics import Mode
from rewrite.proof.strategy import Search
from rewrite.proof.strategy.regions import ancestors
from tests.oracle import parse
from tests.rewrite.proof.audit import differs_at, unaided
from tests.rewrite.proof.faulty_inference import (
    examine,
    fixes_a_size,
    keeps_the_shape,
    rule_replaced,
    shifts_the_elements,
    without_runs,
)
from tests.rewrite.proof.pairs import DIFFERENT

BOUNDS = "<int64[1] zero = {0}, int64[1] end = {512}>"
SLICED = f"g (float[N] x) => (float[?] y) {BOUNDS} {{ t = Slice(x, zero, end) y = Relu(t) }}"


def requires(condition):
    def faulty(node, true):
        true(node)
        node.require(condition(node))

    return faulty


def gives_ones(node, true):
    node.output.has_type(1)
    node.output.has_shape(node.sizes(node.input(0)))
    node.output.has_sketch(Sketch(1.0, 1.0, True))


def is_always_true(node, true):
    node.output.has_shape([])
    node.output.has_elements([True])


FAULTS = {
    "a shape": ("Slice", keeps_the_shape, SLICED, {"N": 600}),
    "a shape that is only measured": (
        "Slice",
        keeps_the_shape,
        f"""g (float[N] x, float[N] z) => (int64[1] y) {BOUNDS}
            {{ t = Slice(x, zero, end) a = Shape(t) b = Shape(z) y = Sub(a, b) }}""",
        {"N": 600},
    ),
    "a shape far ahead of the patch": (
        "Pad",
        keeps_the_shape,
        """g (float[4] x) => (float[?] y) <int64[2] pads = {1, 1}, int64[1] zero = {0}, int64[1] end = {4}>
           { p = Pad(x, pads) a = Exp(p) b = Sin(a) c = Cos(b) t = Slice(c, zero, end) y = Tanh(t) }""",
        {},
    ),
    "a shape inside a branch": (
        "Slice",
        keeps_the_shape,
        f"""g (float[N] x, bool c) => (float[?] y) {BOUNDS} {{ y = If(c) <
            then_branch = a () => (float[?] r) {{ t = Slice(x, zero, end) r = Relu(t) }},
            else_branch = b () => (float[?] s) {{ u = Slice(x, zero, end) s = Exp(u) }}> }}""",
        {"N": 600},
    ),
    "a shape inside a function": (
        "Slice",
        keeps_the_shape,
        f"""<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
            g (float[600] x) => (int64[1] y) {BOUNDS} {{ t = own.Front(x, zero, end) y = Shape(t) }}
            <domain: "own", opset_import: ["" : 21]> Front (a, b, c) => (d) {{ d = Slice(a, b, c) }}""",
        {},
    ),
    "the elements of a shape": ("Shape", shifts_the_elements, "g (float[3] x) => (int64[1] y) { y = Shape(x) }", {}),
    "the elements of a sum": (
        "Add",
        shifts_the_elements,
        "g (float[N] x) => (int64[1] y) { s = Shape(x) t = Add(s, s) u = Sub(t, s) y = Sub(u, s) }",
        {"N": 5},
    ),
    "the fill of a tensor": (
        "ConstantOfShape",
        gives_ones,
        "g (float[N] x) => (float[N] y) { s = Shape(x) c = ConstantOfShape(s) t = Mul(x, c) y = Exp(t) }",
        {"N": 5},
    ),
    "the condition of a branch": (
        "Greater",
        is_always_true,
        """g (float[N] x) => (float[N] y) <int64 k = {3}> { n = Size(x) c = Greater(n, k) y = If(c) <
           then_branch = a () => (float[N] r) { r = Relu(x) }, else_branch = b () => (float[N] s) { s = Exp(x) }> }""",
        {"N": 2},
    ),
    "a required bound": ("Relu", requires(lambda node: symbol("N") <= 512), SLICED, {"N": 600}),
    "a required size": (
        "Exp",
        fixes_a_size(4),
        "g (float[N] x) => (int64[1] y) { t = Exp(x) y = Shape(t) }",
        {"N": 5},
    ),
    "a required equality": (
        "Concat",
        requires(lambda node: eq(node.input(0).dim(0), node.input(1).dim(0))),
        """g (float[N] x, float[M] z) => (float[?] c, int64[1] y)
           { c = Concat<axis = 0>(x, z) a = Shape(x) b = Shape(z) y = Sub(a, b) }""",
        {"N": 2, "M": 3},
    ),
}


@pytest.mark.parametrize("op_type, fault, text, witness", FAULTS.values(), ids=FAULTS)
def test_a_wrong_rule_of_inference_yields_no_false_proof(op_type, fault, text, witness):
    model = parse(text)
    with rule_replaced(op_type, fault), without_runs():
        careless = rewrite.optimize(model)
        outcome = verify(model, careless)
        strict = rewrite.run(model, prove="strict")
    assert differs_at(model, careless, [witness]) is not None
    assert outcome.verdict == "unknown"
    assert differs_at(model, strict.model, [witness]) is None
    assert any(record.verdict and record.verdict.label != "proved" for record in strict.rejected)


def test_a_slice_that_a_wrong_shape_rule_hides_is_refuted_at_a_length_that_shows_it():
    model, unsliced = parse(SLICED), parse("g (float[N] x) => (float[?] y) { y = Relu(x) }")
    with rule_replaced("Slice", keeps_the_shape):
        outcome = verify(model, unsliced)
    assert outcome.verdict == "refuted"
    assert outcome.counterexample.sizes["N"] > 512


def test_random_faults_of_inference_yield_no_false_proof():
    counts = sum(map(examine, range(25)), start=Counter())
    assert counts["harmed"] >= 3
    assert not counts["wrong"]


SAMPLED = "g (float[1,1,3,5] x) => (float[?,?,?,?] y) <float[1,6,10,2] k = {%s}> { t = GridSample(x, k) %%s }"
SAMPLED %= ", ".join(["0.5"] * 120)


def test_what_is_taken_from_the_shape_rule_of_an_operator_without_semantics_is_listed():
    before, after = parse(SAMPLED % "s = Shape(t) y = Reshape(t, s)"), parse(SAMPLED % "y = Identity(t)")
    outcome = verify(before, after)
    assert outcome.verdict == "proved"
    [line] = [line for line in outcome.assumes if "GridSample" in line]
    assert "'t' is float32[1,1,6,10]" in line
    result = rewrite.run(before, prove="strict")
    assert result.applied
    assert all(line in record.verdict.evidence.assumes for record in result.applied)


def test_what_such_a_rule_requires_is_listed():
    text = f"g (float[N] x) => (float[?] y, float[N] h) {BOUNDS} {{ h = Hardmax(x) %s }}"
    before, after = parse(text % "y = Slice(x, zero, end)"), parse(text % "y = Identity(x)")
    with rule_replaced("Hardmax", requires(lambda node: symbol("N") <= 512)):
        outcome = unaided(before, after)
    assert any("N <= 512" in line and "Hardmax" in line for line in outcome.assumes)


def test_a_model_of_operators_with_semantics_takes_nothing_from_inference():
    outcome = verify(parse(SLICED), parse(SLICED))
    assert (outcome.verdict, outcome.assumes) == ("proved", ())


def test_the_rank_that_inference_finds_for_an_input_is_listed():
    text = "g (float[] x) => (float[?,?] y) { t = Transpose<perm = [1, 0]>(x) %s }"
    outcome = verify(parse(text % "u = Neg(t) y = Neg(u)"), parse(text % "y = Identity(t)"))
    assert outcome.verdict == "proved"
    assert any("input 'x' has rank 2" in line for line in outcome.assumes)


def test_a_statement_about_an_inner_axis_does_not_pass_through_inference():
    """That the slice has at most 512 elements says nothing of its input."""
    before, after = parse(SLICED), parse("g (float[N] x) => (float[?] y) { y = Relu(x) }")
    with rule_replaced("Slice", keeps_the_shape), without_runs():
        assert verify(before, after, assume=["t[0] <= 512"]).verdict == "unknown"
    assert verify(before, after, assume=["t[0] <= 511"]).verdict == "proved"


def test_an_assumption_that_a_rule_takes_is_printed():
    def assuming(node, true):
        node.assume(symbol("N") <= 512, Assumed.INT32)
        true(node)

    with rule_replaced("Slice", assuming):
        result = rewrite.run(parse(SLICED), prove="strict")
    assert "N <= 512" in result.contract.assumes


def test_a_reckless_strategy_proves_nothing_false():
    rng, seen = random.Random(0), []

    def attempts(self, left, right, only_exact):
        tensors = sorted(ancestors(left) | ancestors(right), key=lambda tensor: tensor.serial)
        for mode in Mode:
            yield Attempt(frozenset(rng.sample(tensors, rng.randint(0, len(tensors)))), mode, False, 5_000)
            yield Attempt(frozenset(tensors), mode, False, 5_000)

    def suspects(self, space, name, tensor, new):
        seen.append(tensor)
        return [Suspect(other, order=order) for other in seen[-4:-1] for order in (None, (0,), (1, 0), (0, 0))]

    reckless = {
        "attempts": attempts,
        "suspects": suspects,
        "split_by_form": lambda self, space, difference: True,
        "split_by_value": lambda self, space, attempt, difference: True,
        "counterparts": lambda self, node, candidates: range(len(candidates)),
    }
    with mock.patch.multiple(Search, **reckless):
        verdicts = [unaided(*entry.values[:2]).verdict for entry in DIFFERENT]
    assert len(verdicts) > 20
    assert set(verdicts) == {"unknown"}
