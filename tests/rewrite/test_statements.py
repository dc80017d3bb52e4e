"""Statements restrict every run that a check or a search makes, and are premises of every proof."""

import numpy as np
import onnx
import pytest

import rewrite
from infer.solving import Statement, solve
from rewrite import Any, Call, RefutedError, rule
from rewrite.proof import verify
from rewrite.replay import Program, check_rewrite, runtimes
from tests.rewrite.harness import parse

PRODUCT = "(%s x, %s m) => (y) { t = Mul(x, m) y = Abs(t) }"
PLAIN = "(%s x, %s m) => (y) { y = Abs(x) }"


@pytest.fixture
def fed(monkeypatch):
    """The inputs of all the runs that are compared."""
    seen, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda self, feeds: seen.append(feeds) or run(self, feeds))
    return seen


@pytest.mark.parametrize("kind", ["inputs", "facts"])
@pytest.mark.parametrize(
    "declared, fact",
    [
        ("float[N]", "float32[N] = all(1.0)"),
        ("float[N]", "[N] = all(1)"),
        ("int64[N]", "int64[N] = all(1)"),
        ("float16[2]", "float16[2] = [1, 1]"),
        ("int32[N]", "int32[N] = [1, 1, 1]"),
        ("float", "float32[] = 1"),
    ],
)
def test_a_stated_value_is_a_premise_and_is_fed(declared, fact, kind, fed):
    before, after = (parse(text % (declared, declared)) for text in (PRODUCT, PLAIN))
    assert verify(before, after, **{kind: {"m": fact}}).verdict == "proved"
    result = rewrite.run(before, prove="strict", check=True, **{kind: {"m": fact}})
    assert result.outcome and result.check and not result.rejected
    assert fed and all((feeds["m"] == 1).all() for feeds in fed)
    assert verify(before, after).verdict == "refuted"


@pytest.mark.parametrize("dtype, name", [("float", "float32"), ("int64", "int64")])
@pytest.mark.parametrize("index, verdict", [(0, "proved"), (1, "refuted")])
def test_a_partly_known_value_gives_those_elements_and_no_more(dtype, name, index, verdict):
    head = f"({dtype}[N] x, {dtype}[2] m) => (y) <int64 i = {{{index}}}, {dtype} three = {{3}}>"
    before, after = parse(head + "{ k = Gather(m, i) y = Mul(x, k) }"), parse(head + "{ y = Mul(x, three) }")
    outcome = verify(before, after, inputs={"m": f"{name}[2] = [3, ?]"})
    assert outcome.verdict == verdict
    assert verdict == "proved" or outcome.counterexample.inputs["m"][0] == 3


def test_a_wrong_model_is_refuted_within_the_statements():
    before, after = (parse(text % ("float[N]", "float[N]")) for text in (PRODUCT, PLAIN))
    found = verify(before, after, inputs={"m": "float32[N] = all(0.1)"}, facts={"y": "[7]"}).counterexample
    assert found.inputs["m"].tolist() == [np.float32(0.1)] * 7


def test_a_value_may_be_a_formula_over_sizes(fed):
    before = parse("(float[N,M] x, int64[2] s) => (y) { y = Expand(x, s) }")
    after = parse("(float[N,M] x, int64[2] s) => (y) { y = Identity(x) }")
    assert verify(before, after, facts={"s": "int64[2] = [N, M]"}).verdict == "proved"
    assert fed and all(tuple(feeds["s"]) == feeds["x"].shape for feeds in fed)


SIGNED = """(float[N] x, float k) => (y) <float zero = {0}> { c = Greater(k, zero) n = Neg(x) y = Where(c, x, n) }"""


@pytest.mark.parametrize("stated, verdict", [("true", "proved"), ("false", "refuted")])
def test_a_fact_on_an_inner_tensor_rules_out_the_runs_that_break_it(stated, verdict, fed):
    after = parse("(float[N] x, float k) => (y) { y = Identity(x) }")
    assert verify(parse(SIGNED), after, facts={"c": f"bool[] = {stated}"}).verdict == verdict
    checked = check_rewrite(solve(parse(SIGNED), [Statement("fact", "c", f"bool[] = {stated}")]), after)
    assert checked.verdict == ("same" if verdict == "proved" else "different")
    assert {bool(feeds["k"] > 0) for feeds in fed} == {stated == "true"}


@pytest.mark.parametrize(
    "stated", [{"facts": {"i": "int64[1, 1]"}}, {"assume": "i[1] == 1"}, {"sizes": {"nonzero_0": 1}}]
)
def test_so_does_a_statement_on_a_size_that_depends_on_data(stated, fed):
    text = "(int64[3] x) => (y) <int64[1] s = {0}, int64[1] e = {1}> { i = NonZero(x) y = %s }"
    assert verify(parse(text % "Identity(i)"), parse(text % "Slice(i, s, e, e)"), **stated).verdict != "refuted"
    assert fed and all(np.count_nonzero(feeds["x"]) == 1 for feeds in fed)


def test_a_stated_truth_value_restricts_the_sizes_that_it_compares():
    head = "(float[N] x) => (y) <int64[1] s = {0}, int64[1] e = {64}>"
    before = parse(head + "{ n = Shape(x) short = LessOrEqual(n, e) y = Slice(x, s, e) }")
    after = parse(head + "{ y = Identity(x) }")
    assert verify(before, after, facts={"short": "bool[1] = [true]"}).verdict == "proved"
    assert verify(before, after, facts={"short": "bool[1] = [false]"}).counterexample.sizes["N"] > 64


def test_a_check_that_finds_no_run_within_the_statements_is_undecided():
    model = parse("(float[2] x) => (y) { t = Relu(x) y = Neg(t) }")
    result = rewrite.run(model, facts={"t": "float32[2] = [-1, -1]"}, check=True)
    assert result.check.verdict == "undecided" and "break what is stated" in result.check.detail


def test_a_wrong_patch_is_refuted_on_the_stated_value():
    wrong = rule(Call("Mul", Any("x"), Any()), name="wrong", registered=False)(lambda m, new: m["x"])
    model = parse(PRODUCT % ("float[N]", "float[N]"))
    result = rewrite.run(model, passes=[wrong], prove=True, inputs={"m": "float32[N] = all(2.0)"})
    (record,) = result.rejected
    assert record.verdict.label == "refuted" and (record.verdict.evidence.counterexample.inputs["m"] == 2).all()


LOOP = """(float[B,3] x, int64 n) => (float[B,3] y) <bool go = {1}> {
    y = Loop(n, go, x) <body = b (int64 i, bool c, float[B,3] v) => (bool d, float[B,3] w) { %s }> }"""
INNER = """w = Loop(n, go, v) <body = inner (int64 j, bool e, float[B,3] p) => (bool f, float[B,3] q) {
    f = Identity(e) q = Tanh(p) }>"""


@pytest.mark.parametrize("body", ["w = Tanh(v)", INNER])
def test_a_loops_condition_is_true_in_its_body(body):
    model = parse(LOOP % f"d = Identity(c) {body}")
    result = rewrite.run(model, prove="strict", check=True)
    assert result.applied and not result.rejected and result.check and result.outcome
    assert verify(model, result.model).verdict == "proved"
    assert verify(model, parse(LOOP % f"d = Not(c) {body}")).verdict == "refuted"


@pytest.mark.parametrize("runtime", [runtimes.RUNTIME, runtimes.REFERENCE])
@pytest.mark.parametrize("body", ["w = Neg(v)", INNER])
def test_a_run_of_too_many_trips_is_cut_off(body, runtime):
    program = Program(parse(LOOP % f"d = Identity(c) {body}"), None, runtime, max_trips=100)
    x = np.float32([[0, 0, 0]])
    assert program.run({"x": x, "n": np.array(9)})["y"].tolist() == x.tolist()
    with pytest.raises(runtimes.Unavailable if runtime == runtimes.RUNTIME else runtimes.Failure):
        program.run({"x": x, "n": np.array(10**10)})


@pytest.mark.parametrize("ir_version, opset", [(3, 8), (6, 11)])
def test_so_is_one_of_an_old_model(ir_version, opset):
    text = LOOP.replace("<bool go = {1}> {", "{ go = Constant<value = bool {1}>()") % "d = Identity(c) w = Neg(v)"
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> g {text}')
    program, x = Program(model, None, runtimes.RUNTIME), np.float32([[1, 2, 3]])
    assert program.run({"x": x, "n": np.array(3)})["y"].tolist() == (-x).tolist()
    with pytest.raises(runtimes.Unavailable, match="too many trips"):
        program.run({"x": x, "n": np.array(10**10)})


def test_a_search_among_large_integers_ends():
    before, after = (
        parse(LOOP % f"d = Identity(c) {body}") for body in ("w = Hardmax(v)", "h = Hardmax(v) w = Hardmax(h)")
    )
    outcome = verify(before, after)
    assert outcome.verdict == "unknown" and outcome.trials > 10


def test_a_long_loop_with_a_stored_bound_is_run():
    text = (
        (LOOP % "d = Identity(c) w = Neg(v)")
        .replace(", int64 n)", ")")
        .replace("<bool go", "<int64 n = {20000}, bool go")
    )
    assert rewrite.run(parse(text), check=True).check


NOISE = "(float[N] x) => (y, z) { a = RandomNormalLike(x) b = RandomNormalLike(x) y = Identity(b) z = Identity(a) }"
BRANCHES = """(float[N] x, bool c) => (y) { y = If(c) <
    then_branch = t () => (p) { r = RandomNormalLike(x) p = Add(r, x) },
    else_branch = e () => (q) { r = RandomNormalLike(x) q = Mul(r, x) }> }"""


@pytest.mark.parametrize("text", [NOISE, BRANCHES])
def test_a_random_node_is_known_under_its_new_name(text):
    result = rewrite.run(parse(text), prove="strict", check=True)
    assert (result.check.verdict, result.outcome.verdict) == ("same", "proved")


def test_one_random_node_does_not_stand_for_two():
    def merge(session):
        first, second = session.graph.find("RandomNormalLike")
        session.replace(second, first.output)

    with pytest.raises(RefutedError):
        rewrite.run(parse(NOISE), passes=[rewrite.Pass("merge", merge), "remove_identity"], check=True)
