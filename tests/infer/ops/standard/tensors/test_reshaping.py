import pytest

from infer import ConflictError
from tests.infer.ops.claims import accepts, analyzed, has_value, inferred_back, shape_at
from tests.oracle import check

PIECES = "int64[1] rest = {-1}, int64[1] two = {2}, int64[1] zero = {0}"
SIZES = "n = Shape<end=1>(x)  m = Shape<start=1,end=2>(x)  both = Mul(n, m)"


def reshaped(target, allowzero=0, shape="N,M,6"):
    return f"""g(float[{shape}] x) => (y) <{PIECES}>
    {{ {SIZES}  target = Concat<axis=0>({target})  y = Reshape<allowzero={allowzero}>(x, target) }}"""


@pytest.mark.parametrize("allowzero", [0, 1])
@pytest.mark.parametrize(
    "target",
    ["rest", "n, rest", "n, m, rest, two", "m, n, rest", "both, rest", "zero, rest", "rest, two, two", "rest, n"],
)
def test_reshape(target, allowzero):
    check(reshaped(target, allowzero), exact=True)


def test_minus_one_beside_symbols_is_a_number():
    assert check(reshaped("n, m, two, rest")).fact("y").dims[3] == 3


@pytest.mark.parametrize("target", ["n, rest", "m, rest, two", "n, m, rest"])
def test_allowzero_lets_an_empty_cache_stand_beside_minus_one(target):
    analysis = check(reshaped(target, 1, "past,M,6"), exact=True)
    assert accepts(analysis, past=0, M=3)


def test_a_target_of_zero_copies_a_dim_when_a_cache_may_be_empty():
    analysis = check(reshaped("m, n, rest", shape="N,past,6"), exact=True)
    assert shape_at(analysis, "y", N=2, past=0) == [2, 2, 0]


def test_a_reshape_requires_equal_counts():
    check("g(float[N,M] x, float[K,2] like) => (y) { s = Shape(like)  y = Reshape(x, s) }", sizes=(1, 2, 4), exact=True)


def test_a_target_that_is_data_gives_the_rank():
    analysis = check("g(float[N,6] x, int64[2] s) => (y) { y = Reshape(x, s) }", given={"s": [-1, 3]}, resolved=False)
    assert analysis.fact("y").rank == 2


@pytest.mark.parametrize("axis", range(-3, 4))
def test_flatten(axis):
    check(f"g(float[N,2,M] x) => (y) {{ y = Flatten<axis={axis}>(x) }}", exact=True)


@pytest.mark.parametrize("name", ["Squeeze", "Unsqueeze"])
@pytest.mark.parametrize("axes", ["1", "-1", "2, 0", "0, -2"])
def test_axes_as_attribute_and_as_input(name, axes):
    check(f"g(float[N,1,M] x) => (y) {{ y = {name}<axes=[{axes}]>(x) }}", opset=11, exact=True)
    count = len(axes.split())
    check(f"g(float[N,1,M] x) => (y) <int64[{count}] axes = {{{axes}}}> {{ y = {name}(x, axes) }}", exact=True)


def test_squeeze_without_axes_on_dims_that_are_known_not_to_be_one():
    check("g(float[N,1] x) => (y) { twice = Concat<axis=0>(x, x)  y = Squeeze(twice) }", exact=True)


@pytest.mark.parametrize("call", ["Transpose<perm=[0]>(tight)", "Transpose<perm=[2,0,1]>(tight)"])
def test_the_rank_that_a_later_node_needs_tells_which_dims_are_one(call):
    check(f"g(float[N,1,4,M] x) => (y) {{ tight = Squeeze(x)  y = {call} }}", exact=True)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Flatten<axis=0>(tight)", [1, 30]),
        ("Flatten<axis=1>(tight)", [2, 15]),
        ("Flatten<axis=2>(tight)", [10, 3]),
        ("Reshape(tight, target)", [6, 5]),
    ],
)
def test_a_rank_that_depends_on_sizes_leaves_the_leading_dims_and_the_count(call, expected):
    text = f"g(float[1,2,5,N,M] x) => (y) <int64[2] target = {{-1, 5}}> {{ tight = Squeeze(x)  y = {call} }}"
    analysis = check(text, resolved=False)
    assert analysis.fact("tight").rank is None
    assert shape_at(analysis, "y", N=1, M=3) == expected


def test_equal_facts_of_unknown_rank_do_not_share_a_count():
    analysis = check(
        """g(float[2,N] x, float[2,M] z) => (y) { a = Squeeze(x)  b = Squeeze(z)  y = Size(a)  w = Size(b) }""",
        resolved=False,
    )
    assert has_value(analysis, "y") and has_value(analysis, "w")


@pytest.mark.parametrize("perm", ["", "<perm=[1,2,0]>", "<perm=[0,1,2]>"])
def test_transpose(perm):
    check(f"g(float[N,2,M] x) => (y) {{ y = Transpose{perm}(x) }}", exact=True)


def test_values_pass_through():
    analysis = check(
        """g(float[N,2,M,3] x) => (y) <int64[2] square = {2, 2}, int64[1] front = {0}>
        { s = Shape(x)  a = Reshape(s, square)  b = Transpose(a)  c = Flatten<axis=0>(b)  d = Squeeze(c, front)
          y = Unsqueeze(d, front) }"""
    )
    assert has_value(analysis, "y")


@pytest.mark.parametrize(
    ("declared", "call", "result", "expected"),
    [
        ("", "Transpose<perm=[1,2,0]>(x)", "2,3,4", [4, 2, 3]),
        ("", "Squeeze(x, one)", "2,3", [2, 1, 3]),
        ("", "Unsqueeze(x, one)", "2,1,3", [2, 3]),
        ("2,?,3", "Flatten(x)", "2,12", [2, 4, 3]),
        ("?,3", "Reshape(x, target)", "6,2", [4, 3]),
        ("", "Reshape(x, target)", "6,2", None),
    ],
)
def test_backward(declared, call, result, expected):
    text = f"g(float[{declared}] x) => (y) <int64[1] one = {{1}}, int64[2] target = {{-1, 2}}> {{ y = {call} }}"
    assert inferred_back(text, y=f"float32[{result}]") == expected


@pytest.mark.parametrize("call", ["Reshape(x, four)", "Reshape(x, twice)", "Squeeze(x, four)", "Unsqueeze(x, twice)"])
def test_what_cannot_run_conflicts(call):
    with pytest.raises(ConflictError):
        analyzed(f"g(float[2,3] x) => (y) <int64[1] four = {{4}}, int64[2] twice = {{-1, -1}}> {{ y = {call} }}")
