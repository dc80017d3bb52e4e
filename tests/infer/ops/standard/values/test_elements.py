"""Arithmetic on sizes, in integers and through floats."""

import pytest

import infer
from infer.dims import evaluate, holds
from tests.infer.ops.claims import has_value
from tests.oracle import check, parse

CONSTANTS = """int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, int64[1] minus = {-3},
    int64[1] far = {9223372036854775807}, int64[1] big = {2305843009213693952}, int64 low = {2}, int64 high = {5},
    float[1] half = {0.5}, float[1] thrice = {3.0}, float[1] tenth = {0.1}, float[1] most = {0.7}"""
PRELUDE = "n = Shape(x)  m = Shape(z)  d = Sub(n, three)  f = Cast<to=1>(n)  h = Cast<to=1>(m)"
GRID = [{"N": n, "M": m} for n in (*range(12), 30, 90, 170, 1000) for m in (1, 4)]


def computed(body, sizes=GRID):
    return check(f"g(float[N] x, float[M] z) => (y) <{CONSTANTS}> {{ {PRELUDE}  {body} }}", sizes=sizes)


@pytest.mark.parametrize(
    "body",
    [
        *[f"y = {name}(d, m)" for name in ("Add", "Sub", "Mul", "Div", "Mod", "Mod<fmod=1>", "Min", "Max")],
        *[f"y = {name}(d, minus)" for name in ("Div", "Mod", "Mod<fmod=1>")],
        *[f"y = {name}(d, m)" for name in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")],
        *[f"y = {name}(d)" for name in ("Neg", "Abs", "Sign", "Cast<to=9>", "Cast<to=6>")],
        *[f"a = Less(n, m)  b = Equal(n, two)  y = {name}(a, b)" for name in ("And", "Or", "Xor", "Equal")],
        "y = Pow(d, two)",
        "y = Pow(three, high)",
        "all = Concat<axis=0>(n, m, minus)  axis = Sub(low, low)  y = CumSum<reverse=1,exclusive=1>(all, axis)",
        "pads = Concat<axis=0>(one, two)  y = Pad(n, pads, high)",
        "y = Max(d, m, two)",
        "y = Clip(n, low, high)",
        "a = Less(n, m)  b = Not(a)  y = Cast<to=7>(b)",
        "a = Equal(d, minus)  y = Where(a, one, d)",
        "a = Equal(n, one)  y = Where(a, far, n)",
        "y = Add(far, three)",
        "k = Mul(big, three)  y = Cast<to=6>(k)",
    ],
)
def test_integers(body):
    assert has_value(computed(body), "y")


@pytest.mark.parametrize(
    "body",
    [
        "q = Mul(f, half)",
        "p = Mul(f, half)  q = Ceil(p)",
        "p = Div(f, thrice)  q = Floor(p)",
        "p = Div(f, thrice)  q = Ceil(p)",
        "p = Sub(f, thrice)  r = Div(p, thrice)  q = Floor(r)",
        "p = Div(f, thrice)  r = Ceil(p)  q = Mul(r, thrice)",
        "p = Add(f, half)  q = Floor(p)",
        "p = Mul(f, tenth)  q = Floor(p)",
        "q = Max(f, h)",
        "p = Sub(f, thrice)  q = Mul(p, half)",
        "p = Sub(f, h)  q = Abs(p)",
        "p = Sub(f, h)  q = Relu(p)",
        "p = Cast<to=11>(f)  q = Neg(p)",
        "q = Less(f, thrice)",
        "p = Mul(thrice, thrice)  q = Sqrt(p)",
        "p = Add(thrice, half)  q = Round(p)",
        "q = Reciprocal(half)",
        "q = Sqrt(thrice)",
        "q = Pow(thrice, high)",
        "both = Concat<axis=0>(f, thrice, h)  q = ReduceProd(both)",
        "both = Concat<axis=0>(f, thrice, h)  q = ReduceMax(both)",
    ],
)
def test_floats_that_become_sizes_again(body):
    assert has_value(computed(f"{body}  y = Cast<to=7>(q)"), "y")


@pytest.mark.parametrize(
    "body",
    [
        "y = Mul(n, big)",
        "a = Less(n, m)  k = Where(a, far, n)  y = Add(k, one)",
        "y = Cast<to=3>(n)",
        "y = Cast<to=2>(d)",
        "p = Mul(f, most)  q = Ceil(p)  y = Cast<to=7>(q)",
        "p = Mul(f, most)  y = Cast<to=7>(p)",
        "p = Mul(f, half)  q = Round(p)  y = Cast<to=7>(q)",
        "p = Mul(f, f)  q = Cast<to=10>(p)  y = Cast<to=7>(q)",
        "p = Div(f, thrice)  q = Mul(p, thrice)  y = Cast<to=7>(q)",
    ],
)
def test_overflow_and_rounding_give_no_wrong_value(body):
    computed(body)


@pytest.mark.parametrize("body", ["q = Mul(f, rate)", "p = Sub(thrice, f)  r = Mul(p, tenth)  q = Floor(r)"])
def test_no_ordinary_size_is_assumed_away(body):
    analysis = computed(f"rate = Constant<value_float=22050.0>()  {body}  y = Cast<to=7>(q)")
    assert all(holds(a.condition, {"N": n}) for a in analysis.assumptions for n in (1, 100, 2000))


def test_clip_by_attributes():
    text = "g(float[N] x) => (y) { n = Shape(x)  f = Cast<to=1>(n)  c = Clip<min=2.0>(f)  y = Cast<to=7>(c) }"
    assert has_value(check(text, opset=10), "y")


def test_a_size_beyond_float_precision_is_assumed_away():
    analysis = computed("y = Cast<to=7>(f)")
    within = [all(holds(a.condition, {"N": n}) for a in analysis.assumptions) for n in (2**24, 2**24 + 1)]
    assert within == [True, False]


@pytest.mark.parametrize(
    "body",
    [
        "a = Mul(n4, k)  y = Mod(a, k)",
        "y = Greater(n4, minus)",
        "y = Mul(n3, one)",
        "a = Mul(n2, k)  y = Mul(a, k)",
        "y = Mod<fmod=1>(n3, three)",
        "y = Pow(n, three)",
        "all = Concat<axis=0>(n, n, n, n)  y = ReduceProd(all)",
        "all = Expand(n2, n)  y = ReduceSum(all)",
        "all = Expand(n2, n)  axis = Sub(low, low)  sums = CumSum(all, axis)  y = Gather(sums, last)",
        "a = Mul(n, k)  y = Cast<to=6>(a)",
        "a = Cast<to=6>(n)  b = Mul(a, a)  y = Mul(a, b)",
    ],
)
def test_arithmetic_that_wraps_around_at_realistic_sizes_gives_no_formula(body):
    analysis = check(
        f"""g(bool[N] x) => (y) <{CONSTANTS}, int64[1] k = {{1000003}}, int64[1] last = {{-1}}>
        {{ n = Shape(x)  n2 = Mul(n, n)  n3 = Mul(n2, n)  n4 = Mul(n2, n2)  {body} }}""",
        sizes=(1, 9, 3000, 2**21 + 1),
    )
    assert not has_value(analysis, "y")


def test_the_number_of_attention_scores_has_a_formula():
    analysis = check("g(float[B,12,S,S] x) => (y) { s = Shape(x)  y = ReduceProd(s) }")
    assert has_value(analysis, "y") and not analysis.assumptions


def test_a_stated_bound_makes_a_high_power_exact():
    model = parse("g(float[N] x) => (y) { n = Size(x)  a = Mul(n, n)  y = Mul(a, a) }")
    [element] = infer.analyze(model, assume="N <= 1000").fact("y").value.elements
    assert evaluate(element, {"N": 1000}) == 1000**4
