"""The prover finds ranges for itself: it proves that an idle clamp may go, and never that a working one may."""

from collections import Counter

import numpy as np
import pytest

import rewrite
from rewrite.proof import verify
from rewrite.proof.patches.prover import describe
from tests.oracle import session
from tests.rewrite.harness import ops, parse, same_bits
from tests.rewrite.proof.audit import unaided, wrong_facts
from tests.rewrite.proof.ranges import clamped
from tests.rewrite.proof.sabotage import examine_ranges

CONSTANTS = """float zero = {0}, float one = {1}, float two = {2}, float less = {-1}, float six = {6},
    float tenth = {0.1}, int64 z = {0}, int64 u = {1}, int64 k = {3}, int64 most = {9223372036854775807},
    float[4] table = {1, 2, 3, 6}"""
POSITIONS = "n = Size(x) p = Range(z, n, u) last = Sub(n, u)"


def pair(made, clamp, kind):
    """A model in which `clamp` reads the tensor `v`, and one without it. A sum follows, which z3 cannot see into."""
    head = f"(float[N] x, uint8[N] b, int64[N] i) => ({kind}[N] y) <{CONSTANTS}>"
    return [parse(f"{head} {{ {made} {last} y = CumSum(c, z) }}") for last in (clamp, "c = Identity(v)")]


IDLE = [
    ("v = Softmax(x)", "c = Relu(v)", "float"),
    ("s = Mul(x, x) v = CumSum(s, z)", "c = Abs(v)", "float"),
    ("h = HardSigmoid(x) v = Mul(h, six)", "c = Clip(v, zero, six)", "float"),
    ("v = Gather(table, i)", "c = Clip(v, one, six)", "float"),
    ("t = Sin(x) v = Add(t, two)", "c = Max(v, tenth)", "float"),
    ("v = Tanh(x)", "t = Greater(v, two) c = Where(t, x, v)", "float"),
    ("w = Cast<to=7>(b) v = Mod(w, k)", "c = Min(v, k)", "int64"),
    (f"{POSITIONS} v = Sub(last, p)", "c = Clip(v, z, last)", "int64"),
    (f"{POSITIONS} v = Gather(p, i)", "t = Less(v, z) f = Add(v, n) c = Where(t, f, v)", "int64"),
    (f"{POSITIONS} v = Gather(p, i)", "c = Mod(v, n)", "int64"),
]

WORKING = [
    ("v = Sigmoid(x)", "c = Min(v, one)", "float"),
    ("v = Tanh(x)", "c = Clip(v, less, one)", "float"),
    ("h = HardSigmoid(x) v = Mul(h, six)", "c = Clip(v, tenth, six)", "float"),
    ("v = Gather(table, i)", "c = Clip(v, two, six)", "float"),
    ("v = Sqrt(x)", "t = Greater(v, less) c = Where(t, v, zero)", "float"),
    ("v = Exp(x)", "r = Sqrt(x) m = Neg(r) c = Max(v, m)", "float"),
    ("w = Cast<to=7>(b) v = Add(w, most)", "c = Abs(v)", "int64"),
    ("r = Sqrt(x) h = HardSigmoid(r) v = Cast<to=7>(h)", "c = Clip(v, z, k)", "int64"),
    (f"{POSITIONS} v = Sub(n, p)", "c = Clip(v, z, last)", "int64"),
    (f"{POSITIONS} v = Gather(p, i)", "c = Mod(v, last)", "int64"),
    (f"{POSITIONS} g = Gather(p, i) v = Sub(g, u)", "t = Less(v, z) f = Add(v, n) c = Where(t, f, v)", "int64"),
]


@pytest.mark.parametrize(("made", "clamp", "kind"), IDLE)
def test_an_idle_clamp_goes_and_that_is_proved_exactly(made, clamp, kind):
    model, bare = pair(made, clamp, kind)
    result = rewrite.run(model, passes=["ranges", "dead_code"], prove="strict")
    assert [record.verdict.label for record in result.records] == ["proved"]
    assert ops(result.model) == ops(rewrite.optimize(bare, passes=["cleanup", "dead_code"]))
    assert result.outcome.verdict == "proved" and describe(result.outcome) == "exact"
    # A new division must also be shown not to fail, which ranges are not used for.
    assert unaided(bare, model).verdict == "proved" or "Mod" in clamp


@pytest.mark.parametrize(("made", "clamp", "kind"), WORKING)
def test_a_working_clamp_stays_and_its_removal_is_not_proved(made, clamp, kind):
    model, bare = pair(made, clamp, kind)
    assert not rewrite.run(model, passes=["ranges"]).records
    assert unaided(model, bare).verdict == "unknown"


def test_a_range_is_followed_through_a_long_chain_and_into_a_branch():
    chain = " ".join(f"v{at + 1} = Add(v{at}, one)" for at in range(300))
    model = parse(f"""(float[N] x, bool c) => (float[N] y) <float one = {{1}}> {{ v0 = Tanh(x) {chain}
        y = If(c) <then_branch = a () => (float[N] p) {{ r = Relu(v300) p = Neg(r) }},
            else_branch = b () => (float[N] q) {{ q = Exp(x) }}> }}""")
    result = rewrite.run(model, passes=["ranges"], prove="strict")
    assert result.fired == {"remove_idle_rectifier": 1} and result.outcome.verdict == "proved"


def test_an_assumed_size_makes_a_clamp_idle():
    model, _ = pair(f"{POSITIONS} v = Identity(p)", "c = Min(v, k)", "int64")
    assert not rewrite.run(model, passes=["ranges"], assume="N <= 5").records
    result = rewrite.run(model, passes=["ranges"], assume="N <= 4", prove="strict")
    assert result.fired == {"remove_idle_extreme": 1} and result.outcome.verdict == "proved"


@pytest.mark.parametrize(
    ("made", "clamp", "kind", "name", "enough", "too_wide"),
    [
        ("v = Identity(i)", "t = Less(v, z) f = Add(v, k) c = Where(t, f, v)", "int64", "i", "0, 2", "-1, 2"),
        (f"{POSITIONS} v = Identity(i)", "c = Min(v, last)", "int64", "i", "0, N - 1", "0, N"),
        ("v = Mul(x, six)", "c = Clip(v, zero, six)", "float", "x", "0, 1", "0, 1.001"),
    ],
)
def test_a_stated_range_is_a_premise_that_the_contract_keeps(made, clamp, kind, name, enough, too_wide):
    model, bare = pair(made, clamp, kind)
    result = rewrite.run(model, passes=["ranges"], facts={name: f"between({enough})"}, prove="strict")
    assert [record.verdict.label for record in result.records] == ["proved"]
    assert result.contract.stated == (f"{name}=between({enough})",)
    assert verify(model, result.model).verdict == "proved"
    assert verify(model, bare).verdict == "refuted"

    wide = {name: f"between({too_wide})"}
    assert not rewrite.run(model, passes=["ranges"], facts=wide).records
    assert verify(model, bare, facts=wide).verdict != "proved"


@pytest.mark.parametrize(("source", "goes"), [("Relu", False), ("Exp", True)])
def test_an_exact_rewrite_keeps_the_sign_of_zero(source, goes):
    model = parse(f"(float[N] x) => (float[N] y) {{ v = {source}(x) a = Abs(v) y = Neg(a) }}")
    after, inputs = rewrite.optimize(model, exact=True), {"x": np.array([-0.0, 0.0, -200, np.nan, np.inf], np.float32)}
    assert ("Abs" not in ops(after)) == goes
    assert same_bits(session(model).run(None, inputs)[0], session(after).run(None, inputs)[0])


def test_the_ranges_that_the_kernel_finds_hold_in_real_runs():
    given = {"bytes": lambda shape, sizes: np.resize([255, 0, 1, 7], shape)}
    given["x"] = lambda shape, sizes: np.linspace(-20, 20, shape[0])
    audits = [wrong_facts(clamped.clamped_model(seed), [{"N": 1}, {"N": 400}], given) for seed in range(25)]
    assert not [fault for faults, _ in audits for fault in faults]
    assert sum(runs for _, runs in audits) > 30


@pytest.mark.parametrize(
    "op_type", ["Sin", "Cos", "Tanh", "Erf", "Softsign", "Sigmoid", "Softmax", "HardSigmoid", "Exp", "Softplus", "Sqrt"]
)
def test_a_kernel_that_approximates_stays_within_its_range(op_type):
    model, x = parse(f"(float[N] x) => (float[N] y) {{ y = {op_type}(x) }}"), np.linspace(-30, 30, 20_001)
    assert wrong_facts(model, [{"N": len(x)}], {"x": x}) == ([], 1)


def test_a_range_allows_for_the_rounding_of_half_precision():
    model = parse("""(float[N] x) => (float16[N] y) <float16 top = {16896}>
        { h = HardSigmoid(x) c = Cast<to=10>(h) p = Mul(c, top) y = Sqrt(p) }""")  # 16896 is the bits of 3.0
    assert wrong_facts(model, [{"N": 1}], {"x": 20}) == ([], 1)


def test_random_clamps_keep_every_bit_and_are_proved():
    counts = sum(map(clamped.examine, range(10)), Counter())
    assert counts.keys() == {"proved", "whole proved"} and counts["proved"] >= 5


def test_a_rule_that_is_told_a_wrong_range_is_not_proved():
    assert sum(examine_ranges(seed, prove=False)["wrong"] for seed in range(8)) >= 2
    counts = sum(map(examine_ranges, range(8)), Counter())
    assert counts["unknown"] >= 2 and not counts["wrong"]
