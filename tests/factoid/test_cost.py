"""`cost` on the command line, and its figures in `solve` and `prove`."""

import json

import pytest

from factoid import UsageError, infer
from infer.dims import evaluate, parse_dim
from tests.oracle import parse

OUTER = "g (float[batch,seq,1] x, float[batch,1,seq] u) => (y) { [outer] y = MatMul(x, u) }"
EITHER = """g (float[n,n] x, bool flag) => (y) {
  y = If (flag) <then_branch = t () => (a) { a = MatMul(x, x) }, else_branch = e () => (b) { b = Neg(x) }> }"""
OPAQUE = "g (float[n,n] x) => (y) { a = MatMul(x, x)  y = com.microsoft.Mystery(a) }"


def peak(batch, seq):
    return 4 * batch * (2 * seq + seq * seq)


def test_json_has_formulas_and_set_makes_numbers(factoid, examples):
    data = json.loads(factoid("cost", examples / "decoder.onnxtxt", "--json").stdout)
    sizes = {"batch": 2, "seq": 3, "past": 4}
    macs = 2 * (3 * 7 * 16 + 7 * 16 + 3 * 7 * 16 + 3 * 16 * 99)
    assert evaluate(parse_dim(data["macs"]), sizes) == macs
    assert data["accuracy"] == {"macs": "exact", "peak_bytes": "exact"}
    fixed = json.loads(factoid("cost", examples / "decoder.onnxtxt", "--json", "--set", "batch=2,seq=3,past=4").stdout)
    assert (fixed["macs"], fixed["peak_bytes"]) == (macs, evaluate(parse_dim(data["peak_bytes"]), sizes))
    assert (fixed["weight_bytes"], fixed["parameters"], len(fixed["peaks"])) == (16, 2, 1)


def test_numbers_past_floats(factoid, tmp_path):
    text = f"g (float[{f'{10**18},' * 20}n] x) => (y) {{ a = Neg(x)  y = ReduceSum(a) }}"
    (path := tmp_path / "model.onnx").write_bytes(parse(text).SerializeToString())
    assert f"{8 * 10**360}*n" in factoid("cost", path).stdout
    assert f"{8 * 10**360} B" in factoid("cost", path, "--set", "n=1").stdout


def test_the_example(python, examples):
    assert "batch 8: up to 5666 tokens" in python(examples / "budget.py").stdout
    assert 8 * (8 * 5666**2 + 2048 * 5666) <= 2**31 < 8 * (8 * 5667**2 + 2048 * 5667)


def test_numbers_have_units_and_gaps_are_shown(factoid, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(parse(OPAQUE).SerializeToString())
    done = factoid("cost", path, "--set", "n=1024")
    assert done.exit_code == 0
    assert "at least 1.07 G" in done.stdout
    assert "at least 8.00 MiB at MatMul 'a'" in done.stdout
    assert "Mystery 'y': there is no rule for com.microsoft::Mystery" in done.stdout


@pytest.mark.parametrize(("text", "budget"), [("2*2**30", 2**31), ("1e6", 10**6), ("2**56", 2**56)])
def test_the_longest_sequence_that_fits(text, budget):
    answer = infer(parse(OUTER), sizes={"batch": 8}).solve(f"peak_bytes <= {text}", largest=True)
    seq = answer.sizes["seq"]
    assert peak(8, seq) <= budget < peak(8, seq + 1)
    assert (answer.values, answer.reason) == ({"peak_bytes": peak(8, seq)}, "")


def test_a_budget_that_sizes_share_is_shown_as_written():
    analysis = infer(parse(OUTER))
    assert list(map(str, analysis.solve("macs <= 1000", "seq >= 10").restrictions)) == ["macs <= 1000"]
    assert analysis.solve("macs == 75", "seq >= 2").sizes == {"batch": 3, "seq": 5}
    assert analysis.solve("macs <= 1000", "batch >= 1", "seq >= 32").verdict == "impossible"
    assert analysis.solve("macs <= 1000", "batch <= 10", profile=True).profile.sizes["seq"].max == 10


@pytest.mark.parametrize("choice", [{}, {"largest": True}, {"profile": True}, {"nearest": {"seq": 9}}])
@pytest.mark.parametrize("others", [[], ["seq <= 50"]])
def test_an_empty_input_is_no_way_to_fit_a_budget(choice, others):
    analysis = infer(parse(OUTER), sizes={"batch": 8})
    answer = analysis.solve(f"peak_bytes < {peak(8, 1)}", *others, **choice)
    assert answer.verdict == "impossible"
    assert answer.reason.endswith(f"at batch=8 seq=1, peak_bytes is {peak(8, 1)}")
    assert analysis.solve(f"peak_bytes <= {peak(8, 1)}", *others, **choice).sizes == {"batch": 8, "seq": 1}


def test_an_empty_input_fits_where_it_is_asked_for():
    analysis = infer(parse(OUTER))
    assert analysis.solve("macs <= 0", "seq == 0").sizes == {"batch": 1, "seq": 0}
    assert analysis.solve("macs <= 0 and batch == 0").sizes == {"batch": 0, "seq": 1}
    assert analysis.solve("macs <= 99 and seq == 10").verdict == "impossible"
    assert infer(parse(EITHER)).solve("macs <= 0").verdict == "unknown"


def test_claims_on_cost():
    analysis = infer(parse(OUTER), assume="batch <= 2 and seq <= 10")
    assert analysis.prove(f"peak_bytes <= {peak(2, 10)} and macs == batch*seq*seq and weight_bytes == 0")
    assert analysis.prove("4*macs <= peak_bytes")
    proof = analysis.prove(f"peak_bytes < {peak(2, 10)}")
    assert (proof.verdict, proof.sizes, proof.values) == ("refuted", {"batch": 2, "seq": 10}, {"peak_bytes": 960})


@pytest.mark.parametrize(
    ("text", "claim", "verdict"),
    [
        (EITHER, "macs <= 64", "proved"),
        (EITHER, "macs != 65", "proved"),
        (EITHER, "macs > 64", "refuted"),
        *[(EITHER, claim, "unknown") for claim in ("macs <= 63", "macs >= 1", "macs == 64", "macs*macs >= 5")],
        (OPAQUE, "macs >= 64", "proved"),
        (OPAQUE, "macs <= 63", "refuted"),
        *[(OPAQUE, claim, "unknown") for claim in ("macs <= 10**9", "macs >= 65", "macs == 64", "macs != 70")],
    ],
)
def test_a_bound_decides_only_its_own_side(text, claim, verdict):
    assert infer(parse(text), sizes={"n": 4}).prove(claim).verdict == verdict


def test_solve_keeps_to_a_bound_and_says_so():
    answer = infer(parse(EITHER)).solve("macs <= 1000", largest=True)
    assert (answer.sizes, answer.values) == ({"n": 10}, {})
    assert "only a bound" in answer.reason
    assert infer(parse(EITHER)).solve("macs <= 1000", "n >= 11").verdict == "unknown"
    assert "Mystery" in infer(parse(OPAQUE)).solve("macs <= 1000").reason


def test_a_size_from_the_data_counts_at_its_limit():
    answer = infer(parse("g (float[n] x) => (y) { y = NonZero(x) }")).solve("peak_bytes <= 1200", largest=True)
    assert answer.sizes == {"n": 1200 // (4 + 8)}


def test_a_models_own_names_come_first():
    analysis = infer(parse("g (float[macs,2] x) => (peak_bytes) { peak_bytes = Neg(x) }"))
    assert analysis.prove("macs == x[0] and peak_bytes[1] == 2")
    assert not analysis.prove("peak_bytes >= 0")
    with pytest.raises(UsageError, match="is a tensor"):
        analysis.solve("peak_bytes >= 0")
    with pytest.raises(UsageError, match="did you mean 'weight_bytes'"):
        analysis.prove("weights_bytes >= 0")
