import pytest

from infer.dims import symbols_of
from tests.infer.ops.claims import has_value
from tests.oracle import check


def data_symbols(body):
    analysis = check(
        f"""g(float[N,M] x, float[N,M] z) => (a) <float zero = {{0}}, float nil = {{0}}, float one = {{1}},
        int64[3] twice = {{2, 1, 1}}> {{ mask = Less(x, zero)  a = NonZero(mask)  {body}  b = NonZero(other) }}""",
        resolved=False,
    )
    return set().union(*[symbols_of(analysis.fact(name).dims[1]) for name in "ab"]) - {"N", "M"}


@pytest.mark.parametrize(
    "body",
    [
        "other = Identity(mask)",
        "other = Not(mask)",
        "other = Less(x, nil)",
        "t = Transpose(mask)  other = Cast<to=1>(t)",
        "s = Shape(z)  other = Expand(mask, s)",
    ],
)
def test_one_mask_has_one_count(body):
    assert len(data_symbols(body)) == 1


@pytest.mark.parametrize(
    "body",
    [
        "other = Less(z, zero)",
        "other = Less(x, one)",
        "other = Greater(x, zero)",
        "other = Expand(mask, twice)",
        "other = Cast<to=7>(x)",
    ],
)
def test_other_masks_have_other_counts(body):
    assert len(data_symbols(body)) == 2


def test_two_random_masks_differ():
    analysis = check(
        "g(float[N] x) => (a) { p = Sigmoid(x)  m = Bernoulli(p)  k = Bernoulli(p)  a = NonZero(m)  b = NonZero(k) }",
        resolved=False,
    )
    assert analysis.fact("a").dims != analysis.fact("b").dims


@pytest.mark.parametrize("mask", ["ConstantOfShape(s)", "ConstantOfShape<value=bool[1]{1}>(s)", "Expand(n, s)"])
def test_a_uniform_mask(mask):
    check(f"g(float[N,M] x, float[K] z) => (y) {{ s = Shape(x)  n = Size(z)  mask = {mask}  y = NonZero(mask) }}")


def test_a_constant_mask():
    assert has_value(check("g() => (y) <int64[2,2] mask = {0, 3, 1, 0}> { y = NonZero(mask) }"), "y")
