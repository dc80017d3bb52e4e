import pytest

from infer import ConflictError
from tests.infer.ops.claims import accepts, analyzed, has_value, inferred_back
from tests.oracle import check


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concat(axis):
    check(f"g(float[N,M] a, float[K,3] b) => (y) {{ y = Concat<axis={axis}>(a, b, a) }}", exact=True)


def test_concat_with_a_part_that_is_always_empty():
    check(
        """g(float[N,3] b) => (y) <int64[2] hidden = {0, -5}>
        { s = Abs(hidden)  a = ConstantOfShape(s)  y = Concat<axis=0>(a, b) }""",
        sizes=(1, 2),
    )


JOINS = ["y = Concat<axis=0>({})", "s = SequenceConstruct({})  y = ConcatFromSequence<axis=0>(s)"]


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("parts", ["e, x", "x, e", "e, e, x, e"])
def test_a_part_without_elements_requires_nothing_of_its_other_dims(join, parts):
    analysis = check(
        f"""g(float[2,3] x, float[N,M] z) => (y) <int64[1] zero = {{0}}>
        {{ e = Slice(z, zero, zero)  {join.format(parts)} }}""",
        exact=True,
    )
    assert not analysis.requirements and not analysis.assumptions


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("parts", ["e, x", "x, e", "e, f", "f, e", "e, x, z"])
def test_if_all_parts_are_empty_the_first_gives_the_dims(join, parts):
    check(
        f"""g(float[K,L] x, float[N,M] z) => (y) <int64[1] zero = {{0}}>
        {{ e = Slice(z, zero, zero)  f = Slice(x, zero, zero)  {join.format(parts)} }}""",
    )


@pytest.mark.parametrize("join", JOINS)
def test_a_part_that_cannot_agree_must_be_empty(join):
    analysis = check(
        f"""g(float[2,3] x, float[N,M] z) => (y) <int64[1] two = {{2}}, int64[1] far = {{99}},
            float[5,1] w = {{1, 2, 3, 4, 5}}>
        {{ e = Slice(z, two, far)  {join.format("e, x")}  v = MatMul(z, w) }}""",
        exact=True,
    )
    assert [size for size in range(6) if accepts(analysis, N=size, M=5)] == [0, 1, 2]


def test_an_empty_part_that_takes_up_room_leaves_unknown_elements():
    analysis = check(
        """g() => (y) <int64[2] hidden = {0, -1}, float[1,1] b = {3}>
        { s = Abs(hidden)  a = ConstantOfShape(s)  y = Concat<axis=1>(b, a) }"""
    )
    assert not has_value(analysis, "y")


def test_a_skip_connection_requires_a_multiple():
    analysis = check(
        """g(float[1,1,L] x) => (y) <float[3] up = {1, 1, 6}>
        { a = AveragePool<kernel_shape=[2],strides=[2]>(x)  b = AveragePool<kernel_shape=[3],strides=[3]>(a)
          c = Resize(b, , up)  y = Concat<axis=1>(c, x) }""",
        sizes=range(20),
        exact=True,
    )
    assert [size for size in range(6, 20) if accepts(analysis, L=size)] == [6, 12, 18]


@pytest.mark.parametrize(
    ("call", "opset"),
    [
        ("Split<axis=1>(x)", 11),
        ("Split<axis=-1>(x)", 13),
        ("Split<axis=1,split=[1,0,4]>(x)", 11),
        ("Split<axis=1>(x, sizes)", 13),
        ("Split<axis=1,num_outputs=3>(x)", 18),
    ],
)
def test_split(call, opset):
    text = f"g(float[2,N] x) => (a) <int64[3] sizes = {{2, 3, 1}}> {{ a, b, c = {call} }}"
    check(text, opset=opset, sizes=range(11), exact=True)


def test_split_at_a_computed_place():
    check(
        """g(float[N] x, float[M] z) => (a)
        { n = Shape(x)  m = Shape(z)  rest = Sub(n, m)  sizes = Concat<axis=0>(m, rest)  a, b = Split(x, sizes) }""",
        exact=True,
    )


@pytest.mark.parametrize("name", ["Expand", "Tile"])
@pytest.mark.parametrize("opset", [8, 13])
def test_expand_and_tile(name, opset):
    check(f"g(float[N,1] x, float[M,K] z) => (y) {{ s = Shape(z)  y = {name}(x, s) }}", opset=opset, exact=True)


def test_expand_as_torch_exports_it():
    check(
        """g(float[N,1] x, float[M] z) => (y) <int64[1] keep = {-1}, int64[1] one = {1}>
        { m = Shape(z)  wanted = Concat<axis=0>(m, keep, m)  kept = Equal(wanted, keep)
          target = Where(kept, one, wanted)  y = Expand(x, target) }""",
        exact=True,
    )


def test_expand_by_data_keeps_dims_above_one():
    analysis = check("g(float[3,1] x, int64[2] s) => (y) { y = Expand(x, s) }", given={"s": [1, 4]}, resolved=False)
    assert analysis.fact("y").dims[0] == 3


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", ["0,1,0,2", "1,-1,0,3", "0,-2,0,0", "-1,0,1,0"])
def test_pad(mode, pads):
    text = f'g(float[N,M] x) => (y) <int64[4] pads = {{{pads}}}> {{ y = Pad<mode="{mode}">(x, pads) }}'
    # The runtime wraps no empty tensor, which no rule of the operator accounts for.
    check(text, exact=mode != "wrap")


def test_pad_by_attribute_and_by_axes():
    check("g(float[N,M] x) => (y) { y = Pad<pads=[0,1,2,3]>(x) }", opset=10, exact=True)
    text = "g(float[N,M] x) => (y) <int64[2] pads = {1, 2}, int64[1] axes = {-1}> { y = Pad(x, pads, , axes) }"
    check(text, exact=True)


def test_pad_to_a_multiple():
    check(
        """g(float[N] x) => (y) <int64[1] zero = {0}, int64[1] four = {4}, int64[2] rows = {-1, 4}>
        { n = Shape(x)  over = Mod(n, four)  short = Sub(four, over)  more = Mod(short, four)
          pads = Concat<axis=0>(zero, more)  padded = Pad(x, pads)  y = Reshape(padded, rows) }""",
        exact=True,
    )


@pytest.mark.parametrize(
    "body",
    [
        "y = Concat<axis=0>(s, two, s)",
        "e = Expand(s, square)  y = Concat<axis=1>(e, e)",
        "a, y = Split<num_outputs=2>(s)",
        "y = Tile(s, two)",
        "c = ConstantOfShape(s)  y = Concat<axis=0>(c, c)",
    ],
)
def test_values(body):
    text = f"g(float[N,M] x) => (y) <int64[1] two = {{2}}, int64[2] square = {{2, 2}}> {{ s = Shape(x)  {body} }}"
    assert has_value(check(text), "y")


@pytest.mark.parametrize(
    ("call", "expected"),
    [("Concat<axis=1>(x, b)", [4, 3]), ("Tile(x, twice)", [2, 3]), ("Pad(x, pads)", [3, 4])],
)
def test_backward(call, expected):
    text = f"""g(float[] x, float[?,3] b) => (y) <int64[2] twice = {{2, 2}}, int64[4] pads = {{0, 1, 1, 1}}>
    {{ y = {call} }}"""
    assert inferred_back(text, y="float32[4,6]") == expected


def test_backward_through_split():
    assert inferred_back("g(float[] x) => (a) { a, b = Split<axis=1>(x) }", 13, a="float32[4,3]") == [4, 6]


@pytest.mark.parametrize("body", ["y = Concat<axis=0>(a, b)", "y, z = Split<axis=1>(a)", "y = Concat<axis=2>(a, a)"])
def test_what_cannot_run_conflicts(body):
    with pytest.raises(ConflictError):
        analyzed(f"g(float[2,3] a, float[2,4] b) => (y) {{ {body} }}", 13)
