import pytest

from tests.infer.ops.claims import inferred_back
from tests.oracle import check

LENGTHS = (*range(12), 30, 50, 90, 170, 1000)


@pytest.mark.parametrize(
    ("call", "opset"),
    [
        ("Upsample<scales=[1.0,2.5]>(x)", 7),
        ("Upsample(x, scales)", 9),
        ("Resize(x, scales)", 10),
        ("Resize(x, none, scales)", 11),
        ("Resize(x, none, none, sizes)", 11),
        ("Resize(x, , scales)", 13),
        ("Resize(x, , , sizes)", 13),
        ("Resize<axes=[-1,0]>(x, , scales)", 18),
        ("Resize<axes=[1,0]>(x, , , sizes)", 19),
    ],
)
def test_each_form(call, opset):
    constants = "float[2] scales = {1.0, 2.5}, float[0] none = {}, int64[2] sizes = {3, 4}"
    check(f"g(float[N,M] x) => (y) <{constants}> {{ y = {call} }}", opset=opset, exact=True)


@pytest.mark.parametrize("scale", [0.5, 0.75, 1.5, 3.0, 0.1, 0.6, 1 / 3])
def test_scales_round_as_float32_does(scale):
    check(f"g(float[N] x) => (y) <float[1] s = {{{scale}}}> {{ y = Resize(x, , s) }}", sizes=LENGTHS, exact=True)


@pytest.mark.parametrize("scale", [0.7, 0.53, 2.1, 1.05])
def test_a_scale_with_no_exact_formula_gives_no_wrong_one(scale):
    text = f"g(float[N] x) => (y) <float[1] s = {{{scale}}}> {{ y = Resize(x, , s) }}"
    check(text, sizes=[{"N": size} for size in range(0, 1000, 10)], resolved=False)


def test_scales_of_another_rank():
    check("g(float[N,M] x) => (y) <float[1,2] s = {0.5, 2.0}> { y = Resize(x, s) }", opset=10, exact=True)


def test_sizes_of_another_tensor():
    check("g(float[2,N] x, float[2,M] like) => (y) { s = Shape(like)  y = Resize(x, , , s) }", exact=True)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
@pytest.mark.parametrize("shape", ["3,7", "10,4", "6,9"])
def test_keeping_the_aspect_ratio(policy, shape):
    call = f'Resize<keep_aspect_ratio_policy="{policy}">(x, , , s)'
    check(f"g(float[{shape}] x) => (y) <int64[2] s = {{5, 8}}> {{ y = {call} }}")


def test_an_aspect_ratio_on_an_axis_from_the_end_gives_no_wrong_dim():
    call = 'Resize<axes=[-2],keep_aspect_ratio_policy="not_smaller">(x, , , s)'
    check(f"g(float[7,3] x) => (y) <int64[1] s = {{3}}> {{ y = {call} }}", resolved=False)


def test_scales_that_are_data_leave_the_rank():
    analysis = check("g(float[N,3] x, float[2] s) => (y) { y = Resize(x, , s) }", given={"s": 2}, resolved=False)
    assert analysis.fact("y").rank == 2


def test_backward():
    text = "g(float[] x) => (y) <float[2] s = {1.0, 2.0}> { y = Resize(x, , s) }"
    assert inferred_back(text, y="float32[3,8]") == [3, 4]
