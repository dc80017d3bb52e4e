import pytest

from infer import ConflictError
from tests.infer.ops.claims import analyzed, has_value, inferred_back, shape_at
from tests.oracle import check


@pytest.mark.parametrize(
    "value", ["value=int32[2,2]{1,2,3,4}", "value_int=3", "value_ints=[1,2]", "value_float=0.1", "value_floats=[1.5]"]
)
def test_constant(value):
    assert has_value(check(f"g() => (y) {{ y = Constant<{value}>() }}"), "y")


@pytest.mark.parametrize("value", ['value_string="a"', 'value_strings=["a","b"]'])
def test_constant_strings(value):
    check(f"g() => (y) {{ y = Constant<{value}>() }}")


@pytest.mark.parametrize(
    "call", ["Shape", "Shape<start=1>", "Shape<end=-1>", "Shape<start=-9,end=9>", "Shape<start=2,end=1>", "Size"]
)
def test_shape_and_size(call):
    analysis = check(f"g(float[N,2,M] x) => (y) {{ y = {call}(x) }}", exact=True)
    assert has_value(analysis, "y") or shape_at(analysis, "y") == [0]


@pytest.mark.parametrize("value", ["", "<value=int64[1]{7}>", "<value=bool[1]{1}>"])
def test_constant_of_shape(value):
    analysis = check(
        f"""g(float[N,M] x) => (y) <int64[2] less = {{2, 0}}>
        {{ s = Shape(x)  t = Sub(s, less)  y = ConstantOfShape{value}(t) }}""",
        exact=True,
    )
    assert has_value(analysis, "y")


def test_constant_of_a_shape_that_is_data():
    analysis = check("g(int64[2] s) => (y) { y = ConstantOfShape(s) }", given={"s": [2, 3]}, resolved=False)
    assert analysis.fact("y").rank == 2


@pytest.mark.parametrize("bounds", ["zero, n, one", "m, n, three", "n, m, back", "n, zero, back", "zero, n, m"])
def test_range(bounds):
    check(
        f"""g(float[N] x, float[M] z) => (y) <int64 zero = {{0}}, int64 one = {{1}}, int64 three = {{3}},
        int64 back = {{-2}}> {{ n = Size(x)  m = Size(z)  y = Range({bounds}) }}""",
        exact=True,
    )


def test_range_by_a_step_of_either_sign():
    check(
        """g(float[N] x, float[M] z) => (y) <int64 three = {3}>
        { n = Size(x)  m = Size(z)  step = Sub(m, three)  y = Range(three, n, step) }""",
        exact=True,
    )


@pytest.mark.parametrize("step", [0.5, 1.0, 3.0])
def test_range_of_floats(step):
    check(
        f"""g(float[N] x) => (y) <float start = {{0.5}}, float step = {{{step}}}>
        {{ n = Size(x)  limit = Cast<to=1>(n)  y = Range(start, limit, step) }}""",
        exact=True,
    )


def test_a_fixed_range_is_listed():
    analysis = check("g() => (y) <int32 a = {9}, int32 b = {1}, int32 c = {-3}> { y = Range(a, b, c) }")
    assert analysis.fact("y").value.elements == (9, 6, 3)


def test_a_range_that_stands_still_conflicts():
    with pytest.raises(ConflictError, match="delta"):
        analyzed("g(int64 n) => (y) <int64 zero = {0}> { y = Range(zero, n, zero) }")


@pytest.mark.parametrize(
    "call",
    [
        "RandomNormal<shape=[2,3]>()",
        "RandomUniform<shape=[4],dtype=11>()",
        "RandomNormalLike(x)",
        "RandomUniformLike<dtype=11>(x)",
        "Bernoulli(x)",
        "EyeLike<dtype=7>(x)",
    ],
)
def test_random_and_like(call):
    check(f"g(float[N,M] x) => (y) {{ y = {call} }}", exact=True)


def test_backward_through_a_shape():
    text = "g(float[] x) => (y) { s = Shape(x)  y = ConstantOfShape(s) }"
    assert inferred_back(text, y="float32[4,5]") == [4, 5]


def test_part_of_a_shape_does_not_tell_the_rank():
    assert inferred_back("g(float[] x) => (y) { y = Shape<end=2>(x) }", y="int64[2]") is None
