"""Ranges, and the limits that come of them, against real runs."""

from math import inf

import numpy as np
import pytest

from infer import ConflictError, InferenceFact, UsageError, analyze, infer_shapes
from infer.checking import check_solution
from infer.dims import holds
from infer.graph import load
from infer.values import Ranges
from tests.fuzz.campaign import outcomes
from tests.fuzz.ranges import examine, range_fault
from tests.oracle import feeds, parse, session

STORED = """<int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64[1] a0 = {0}, int64[1] a1 = {1},
    int64[1] end = {9223372036854775807}, float[7] table = {0, 1, 2, 3, 4, 5, 6}>"""
PLACES = "s = Shape(x)  n = Gather(s, one)  r = Range(zero, n, one)  rows = Unsqueeze(r, a1)  cols = Unsqueeze(r, a0)"
GAPS = f"{PLACES}  gap = Sub(rows, cols)  i = Add(gap, three)"


def looking_up(nodes, inputs="int64[1,S] x"):
    return parse(f"g ({inputs}) => (y) {STORED} {{ {nodes}  y = Gather(table, i) }}")


def runs(model, given):
    try:
        session(model).run(None, given)
    except Exception:
        return False
    return True


def test_random_models_keep_their_ranges():
    found = list(outcomes(range(24), examine))
    assert not "".join(outcome.report for outcome in found)
    assert sum(outcome.runs for outcome in found) > 4000


@pytest.mark.parametrize(
    ("source", "nodes", "values", "expected"),
    [
        ("uint8", "w = Cast<to=7>(x)  y = Mul(w, w)", [0, 255], "0 <= y <= 65025"),
        ("int8", "y = Abs(x)", [-128, 127], "y may be any value"),
        ("uint8", "w = Cast<to=6>(x)  y = Cast<to=3>(w)", [127, 128], "y may be any value"),
        ("int64", "z = Constant<value_int=0>()  p = Max(x, z)  y = Add(p, p)", [0, 2**62], "y may be any value"),
        ("uint8", "w = Cast<to=10>(x)  y = Mul(w, w)", [0, 255], "0.0 <= y <= 65056.0"),
        ("uint8", "w = Cast<to=10>(x)  v = Add(w, w)  y = Mul(v, v)", [0, 255], "y >= 0.0"),
        ("float", "y = Abs(x)", [-inf, np.nan], "y >= 0.0 or NaN"),
        ("float", "y = Tanh(x)", [-9, 8.1], "-1.000001 <= y <= 1.000001 or NaN"),
        ("bool", "w = Cast<to=1>(x)  y = Div(w, w)", [0, 1], "y may be any number or NaN"),
        ("float", "a = Abs(x)  n = Neg(a)  y = LessOrEqual(n, a)", [np.nan, 1], "0 <= y <= 1"),
    ],
)
def test_a_range_allows_for_wrapping_rounding_and_nan(source, nodes, values, expected):
    model = parse(f"g ({source}[2] x) => (y) {{ {nodes} }}")
    analysis = analyze(model)
    found = analysis.value_range("y")
    assert found.describe("y", analysis.fact("y").dtype) == expected
    assert range_fault(found, session(model).run(None, feeds(model, {}, {"x": values}))[0], {}) is None


@pytest.mark.parametrize(
    ("nodes", "longest"),
    [
        (GAPS, 4),
        (f"{PLACES}  gap = Sub(rows, cols)  i = Abs(gap)", 7),
        (f"{PLACES}  gap = Sub(cols, rows)  far = Mul(gap, three)  i = Min(far, zero)", 3),
        (f"{PLACES}  gap = Sub(rows, cols)  i = Clip(gap, zero, three)", None),
        (f"{PLACES}  same = Sub(r, r)  i = Add(same, three)", None),
        (f"{PLACES}  d = Sub(rows, cols)  kept = Trilu(d)  i = Max(kept, zero)", None),
    ],
)
def test_the_requirements_are_those_of_the_runtime(nodes, longest):
    model = looking_up(nodes)
    required = [entry.condition for entry in analyze(model).requirements]
    for size in range(1, 11):
        is_running = runs(model, feeds(model, {"S": size}))
        assert is_running == (longest is None or size <= longest)
        assert all(holds(condition, {"S": size}) for condition in required) == is_running


def test_a_limit_from_a_range_reaches_every_question():
    model = looking_up(GAPS)
    analysis = analyze(model)
    assert analysis.solve(largest=True).sizes == {"S": 4}
    assert analysis.solve(profile=True).profile.sizes["S"].max == 4
    assert analysis.prove("S <= 4") and analysis.prove("S <= 3").sizes == {"S": 4}
    assert "1 - S <= gap <= S - 1" in [step.claim for step in analysis.why("S <= 4")]
    (finding,) = check_solution(analyze(model, assume="S <= 9").solution).findings
    assert (finding.code, finding.sizes) == ("refused-size", {"S": 5})
    with pytest.raises(ConflictError) as conflict:
        analyze(model, sizes={"S": 40})
    assert conflict.value.nearest == {"S": [4]}


def test_plain_inference_computes_no_range(monkeypatch):
    monkeypatch.delattr(Ranges, "of")
    model = looking_up(GAPS, "int64[1,40] x")
    assert str(analyze(model).fact("y")) == "float32[40, 40]"
    assert infer_shapes(model, strict_mode=True).graph.output[0].type.tensor_type.shape.dim[0].dim_value == 40
    monkeypatch.undo()
    assert not runs(model, feeds(model, {}))
    with pytest.raises(ConflictError, match="'i' reaches 42"):
        analyze(model).solve()
    assert "cannot run" in repr(analyze(model))


@pytest.mark.parametrize(
    ("nodes", "inputs", "longest"),
    [
        ("p = Equal(x, zero)  m = Not(p)  k = Cast<to=6>(m)  c = CumSum(k, one)  i = Mul(c, k)", "int64[1,S] x", 6),
        ("c = CumSum(mask, one)  p = Sub(c, one)  i = Slice(p, a1, end, a1)", "int64[1,S] mask", 7),
    ],
)
def test_positions_from_a_mask_limit_a_length_that_is_not_padded(nodes, inputs, longest):
    model, name = looking_up(nodes, inputs), inputs.split()[1]
    analysis = analyze(model)
    assert analysis.solve(largest=True).sizes == {"S": longest}
    assert ["padding" in entry.reason for entry in analysis.assumptions] == [True]
    for size in (longest, longest + 1):
        assert runs(model, {name: np.ones((1, size), np.int64)}) == (size == longest)
    assert runs(model, {name: np.array([[1, 1] + [0] * 18])})
    longer = analyze(model, sizes={"S": 20})
    assert not longer.requirements and "unless the inputs are padded" in longer.warnings[0]


@pytest.mark.parametrize("batch", ["1", "B"])
def test_a_length_that_runs_with_padding_is_not_impossible(batch):
    model = looking_up("i = CumSum(mask, one)", f"int64[{batch},S] mask")
    analysis = analyze(model)
    answer = analysis.solve("S >= 20")
    assert answer.shapes["mask"] == [1, 20] and "padded" in answer.reason
    assert [runs(model, {"mask": np.array([[1] + [rest] * 19])}) for rest in (0, 1)] == [True, False]
    assert not analysis.solve("S >= 6").reason and not analysis.solve("S == 0").reason
    assert analysis.solve("S >= 20", "S <= 19").verdict == "impossible"


def test_what_is_stored_or_found_allows_for_padding():
    nodes = "i = CumSum(mask, one)  y = Gather(table, i)  s = Shape<start=1>(mask)  z = Slice(table, a0, s)"
    model = parse(f"g (int64[B,S] mask) => (y, z) {STORED} {{ {nodes} }}")
    assert session(model).run(None, {"mask": np.array([[1] + [0] * 19])})[1].shape == (7,)
    stored = analyze(model, sizes={"B": 1}).annotated().graph.output[1]
    assert stored.type.tensor_type.shape.dim[0].dim_param == "min(S, 7)"
    (finding,) = check_solution(analyze(model, assume="S <= 20").solution).findings
    assert "unless the inputs are padded" in finding.message


def test_a_fill_of_nan_is_in_the_range():
    model = parse("g (float[2] x) => (y) { y = Pad<pads=[1,1], value=nan>(x) }", 10)
    found = analyze(model, facts={"x": "between(0, 2)"}).value_range("y")
    assert found.nan and np.isnan(session(model).run(None, feeds(model, {}))[0]).any()


def test_a_sum_of_other_numbers_limits_no_length():
    assert not analyze(looking_up("i = CumSum(x, one)")).requirements


@pytest.mark.parametrize(
    ("nodes", "limit", "strict"),
    [
        ("i = Transpose(x)", (-7, 0, 6), True),
        ("i = Add(x, three)", (-10, -3, 3), True),
        ("t = Sub(x, one)  i = Concat<axis=1>(t, t)", (-6, 1, 7), True),
        ("i = Slice(x, a0, a1, a1)", (-7, 0, 6), False),
        ("i = Cast<to=6>(x)", (-7, 0, 6), False),
        ("i = Clip(x, zero, three)", None, False),
    ],
)
def test_a_table_limits_the_values_of_an_input(nodes, limit, strict):
    model = looking_up(nodes, "int64[1,2] x")
    found = analyze(model).value_limits
    assert [(one.lowest, one.low, one.high, one.strict) for one in found] == ([(*limit, strict)] if limit else [])
    for value in range(-12, 12):
        assert runs(model, {"x": np.full((1, 2), value)}) == (not limit or limit[0] <= value <= limit[2])
    assert runs(model, {"x": np.array([[1, 2**32]])}) != strict


def test_an_input_that_may_be_broadcast_to_nothing_has_no_strict_limit():
    model = looking_up("s = Shape(z)  e = Expand(x, s)  i = Concat<axis=0>(e, a0)", "int64[1] x, float[N] z")
    assert [limit.strict for limit in analyze(model).value_limits] == [False]
    assert runs(model, feeds(model, {"N": 0}, {"x": 99}))


def test_a_branch_limits_only_the_runs_that_take_it():
    model = parse(
        f"""g (int64[2] x, bool c) => (y) {STORED} {{ y = If(c) <then_branch = a () => (p) {{ p = Gather(table, x) }},
        else_branch = b () => (q) {{ q = Cast<to=1>(x) }}> }}"""
    )
    analysis = analyze(model)
    assert [(str(limit), limit.strict) for limit in analysis.value_limits] == [("0 <= x <= 6", False)]
    assert runs(model, {"x": np.array([9, 9]), "c": np.array(False)})
    assert analysis.prove("y <= 6").verdict == analysis.prove("x <= 6").verdict == "unknown"


def test_a_large_feed_is_held_against_the_table():
    model, x = looking_up("i = Identity(x)"), np.zeros((1, 400), np.int64)
    analyze(model, feed={"x": x})
    x[0, 200] = 7
    assert not runs(model, {"x": x})
    with pytest.raises(ConflictError, match="'i' reaches 7") as conflict:
        analyze(model, feed={"x": x})
    assert [refusal.op_type for refusal in conflict.value.refusals] == ["Gather"]


def test_what_is_needed_of_a_size_that_depends_on_data_is_listed_apart(examples):
    model = load(examples / "candidates.onnxtxt")
    analysis = analyze(model)
    assert [(str(entry), entry.node) for entry in analysis.data_requirements] == [("compress_0 >= 5", "best")]
    assert not any("compress" in str(entry) for entry in analysis.requirements)
    assert [runs(model, {"scores": np.float32([1] * count + [0] * 9)}) for count in (4, 5)] == [False, True]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("-S < gap < S and S <= 4", "proved"),
        ("0 <= y <= 6.0", "proved"),
        ("y < 6", "unknown"),
        ("gap < 3", "refuted"),
        ("gap <= 2.5", "refuted"),
        ("gap >= -3 and S <= 3", "refuted"),
        ("three == 3", "proved"),
        ("x >= 0", "unknown"),
    ],
)
def test_claims_about_values(claim, verdict):
    assert analyze(looking_up(GAPS)).prove(claim).verdict == verdict


@pytest.mark.parametrize("claim", ["gap <= i", "gap <= 1 or S == 0", "gap <= T"])
def test_a_claim_that_is_not_understood_is_refused(claim):
    with pytest.raises(UsageError):
        analyze(looking_up(GAPS)).prove(claim)


def test_a_stated_range_is_a_fact():
    model = looking_up(GAPS)
    assert analyze(model, facts={"gap": "between(-2, inf)"}).solve(largest=True).sizes == {"S": 3}
    analysis = analyze(model, inputs={"x": "between(0, 9.5)"}, facts={"x": "between(S, 20)"})
    assert analysis.value_range("x").describe("x") == "S <= x <= 9"
    for clash in ([("x", "between(0, 1)"), ("x", "between(2, 3)")], {"three": "between(4, 5)"}):
        with pytest.raises(ConflictError):
            analyze(model, facts=clash)


def test_the_text_of_a_range():
    fact = InferenceFact.parse("float32[n] = between(-1, inf)")
    assert InferenceFact.parse(str(fact)) == fact
    assert [fact.matches(np.float32([0, last])) for last in (inf, -2, np.nan)] == [True, False, False]
    for text in ("between(1)", "between(2, 1)", "between(nan, 1)", "between(?, 1)", "uint8 = between(0, 256)"):
        with pytest.raises(UsageError):
            InferenceFact.parse(text)


def test_check_notes_what_is_sure_to_pass_float16():
    model = parse(
        """g (float[n] x) => (y, z) <float low = {-1e9}, float wide = {300}, float[2] fine = {65504, -inf}>
        { y = Add(x, low)  s = Shape(x)  ones = ConstantOfShape<value = float[1] {300}>(s)  big = Mul(ones, wide)
          bigger = Add(big, big)  maybe = Mul(x, wide)  z = Add(bigger, maybe) }"""
    )
    result = check_solution(analyze(model).solution)
    assert result and [note.subject for note in result.notes if note.code == "float16-range"] == ["low", "big"]
