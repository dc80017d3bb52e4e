import pytest

from infer import ConflictError
from tests.infer.ops.claims import accepts, analyzed, has_value, inferred_back, shape_at
from tests.oracle import check

MOST, LEAST, MOST_32 = 2**63 - 1, -(2**63), 2**31 - 1
BOUNDS = (0, 2, -1, -4, MOST, LEAST, MOST_32)


@pytest.mark.parametrize("step", [1, 3, -1, -2])
@pytest.mark.parametrize("start", BOUNDS)
def test_slice_by_constants(start, step):
    ends = "".join(f", int64[1] end{index} = {{{end}}}" for index, end in enumerate(BOUNDS))
    nodes = " ".join(f"y{index} = Slice(x, start, end{index}, axis, step)" for index in range(len(BOUNDS)))
    constants = f"int64[1] start = {{{start}}}, int64[1] axis = {{-1}}, int64[1] step = {{{step}}}{ends}"
    check(f"g(float[2,N] x) => (y0) <{constants}> {{ {nodes} }}", sizes=range(8), exact=True)


@pytest.mark.parametrize("end", [LEAST, MOST])
def test_a_reversed_axis_keeps_its_size_even_if_empty(end):
    analysis = check(
        f"""g(float[N] x) => (y) <int64[1] back = {{-1}}, int64[1] end = {{{end}}}, int64[1] axis = {{0}}>
        {{ y = Slice(x, back, end, axis, back) }}"""
    )
    assert [shape_at(analysis, "y", N=n) for n in (0, 1, 7)] == [[0], [1], [7]]


def test_slice_by_attributes():
    check("g(float[N,M] x) => (y) { y = Slice<starts=[1,-3],ends=[-1,100]>(x) }", opset=9, exact=True)


@pytest.mark.parametrize("operands", ["zero, m", "d, m", "m, d", "d, zero, zero, back", "zero, three, zero, m"])
def test_slice_by_sizes(operands):
    check(
        f"""g(float[N] x, float[M] z) => (y) <int64[1] zero = {{0}}, int64[1] three = {{3}}, int64[1] back = {{-1}}>
        {{ m = Shape(z)  d = Sub(m, three)  y = Slice(x, {operands}) }}""",
        exact=True,
    )


def test_a_backward_slice_to_an_end_that_may_be_a_sentinel():
    check(
        f"""g(float[N] x, float[M] z) => (y) <int64[1] zero = {{0}}, int64[1] back = {{-1}}, int64[1] far = {{{MOST}}}>
        {{ m = Shape(z)  none = Equal(m, zero)  end = Where(none, far, m)  y = Slice(x, back, end, zero, back) }}""",
        resolved=False,
    )


def test_slice_by_data_keeps_the_other_axes():
    analysis = check(
        "g(float[N,3] x, int64[1] end) => (y) <int64[1] zero = {0}> { y = Slice(x, zero, end) }",
        given={"end": 2},
        resolved=False,
    )
    assert analysis.fact("y").dims[1] == 3


@pytest.mark.parametrize("indices", ["int64 i = {-3}", "int64[2] i = {0, 2}", "int32[1,2] i = {1, -1}"])
@pytest.mark.parametrize("axis", [0, -1])
def test_gather(indices, axis):
    check(f"g(float[N,M] x) => (y) <{indices}> {{ y = Gather<axis={axis}>(x, i) }}", exact=True)


def test_no_index_fits_an_empty_axis():
    check("g(float[N,2] x, int64[M] i) => (y) { y = Gather(x, i) }", exact=True)


POSITIONS = """g(float[P] p, float[S] s, float[6,2] table) => (y)
    <int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[1] last = {-1}, int64[1] far = {99},
     int64[1] second = {1}, int64[1,9] stored = {0, 1, 2, 3, 4, 5, 6, 7, 8}>
    { past = Size(p)  seq = Size(s)  total = Add(past, seq)  from = Shape(p)  length = Shape(s)  to = Add(from, length)
      all = Range(zero, total, one)  BODY  y = Gather(table, ids) }"""


@pytest.mark.parametrize(
    "body",
    [
        "ids = Range(past, total, one)",
        "ids = Slice(all, from, to)",
        "ids = Slice(all, front, length)",
        "row = Unsqueeze(all, front)  moved = Add(row, one)  ids = Slice(moved, front, length, second)",
        "ids = Slice(all, last, front, front, last)",
        "ids = Slice(stored, from, to, second)",
        "ids = Gather(all, last)",
        "ones = ConstantOfShape<value=int64[1]{1}>(to)  ids = NonZero(ones)",
        "new = Range(zero, seq, one)  ids = Gather(all, new)",
        "ones = ConstantOfShape<value=int64[1]{1}>(to)  sums = CumSum(ones, zero)  ids = Sub(sums, one)",
        "ones = ConstantOfShape<value=int64[1]{1}>(to)  ids = CumSum<reverse=1,exclusive=1>(ones, zero)",
        "wide = Concat<axis=0>(from, second)  ids = Expand(all, wide)",
    ],
)
def test_position_ids_stay_inside_their_table(body):
    analysis = check(POSITIONS.replace("BODY", body), exact=True)
    assert not accepts(analysis, P=2, S=8)


def test_ends_that_look_like_a_progression_do_not_make_one():
    text = POSITIONS.replace("BODY", "squares = Mul(all, all)  ids = Slice(squares, front, length)")
    assert accepts(check(text), P=8, S=3)


@pytest.mark.parametrize(
    "body",
    [
        "y = Gather(s, pair)",
        "y = Slice(s, last, first, first, last)",
        "y = GatherElements(s, pair)",
        "y = GatherND(s, place)",
        "y = ScatterND(s, place, last)",
    ],
)
def test_values(body):
    constants = "int64[2] pair = {2, -3}, int64[1] first = {0}, int64[1] last = {-1}, int64[1,1] place = {1}"
    assert has_value(check(f"g(float[N,2,M] x) => (y) <{constants}> {{ s = Shape(x)  {body} }}"), "y")


@pytest.mark.parametrize(
    ("call", "opset"),
    [("GatherElements<axis=1>(x, i)", 13), ("ScatterElements<axis=-1>(x, i, u)", 18), ("Scatter<axis=1>(x, i, u)", 9)],
)
def test_by_elements(call, opset):
    text = f"g(float[N,M] x, float[2,1] u) => (y) <int64[2,1] i = {{2, 0}}> {{ y = {call} }}"
    check(text, opset=opset, exact=True)


@pytest.mark.parametrize("indices", ["int64[1] i = {2}", "int64[2,2] i = {0, 2, 1, -1}", "int64[1,1,3] i = {1, 1, 1}"])
def test_by_tuples(indices):
    text = f"g(float[N,M,K] x) => (y) <{indices}> {{ taken = GatherND(x, i)  y = ScatterND(x, i, taken) }}"
    check(text, sizes=(0, 1, 2, 3), exact=True)


def test_an_index_into_empty_slices_is_not_checked():
    check("g(float[N,M] x) => (y) <int64[1] i = {4}> { y = GatherND(x, i) }")


def test_gather_nd_with_batch_dims():
    check("g(float[N,4,M] x, int64[N,K,1] i) => (y) { y = GatherND<batch_dims=1>(x, i) }", sizes=(1, 2, 3), exact=True)


@pytest.mark.parametrize(
    ("call", "expected"),
    [("Gather<axis=1>(x, i)", [4, None]), ("Slice(x, one, far)", [5, 2]), ("ScatterND(x, place, u)", [4, 2])],
)
def test_backward(call, expected):
    text = f"""g(float[] x, int64[2] i, float[?] u) => (y)
    <int64[1] one = {{1}}, int64[1] far = {{{MOST}}}, int64[1] place = {{0}}> {{ y = {call} }}"""
    assert inferred_back(text, y="float32[4,2]") == expected


@pytest.mark.parametrize("call", ["Gather(x, three)", "Slice(x, zero, three, zero, zero)", "GatherND(x, three)"])
def test_what_cannot_run_conflicts(call):
    with pytest.raises(ConflictError):
        analyzed(f"g(float[3,2] x) => (y) <int64[1] zero = {{0}}, int64[1] three = {{3}}> {{ y = {call} }}")


def test_indices_that_cannot_be_negative_need_no_lower_bound():
    text = """g(float[N,M] x, float[K] columns) => (y)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, int64[1] flat = {-1}> {
        shape = Shape(x)  n = Gather(shape, zero)  m = Gather(shape, one)  k = Size(columns)
        rows = Range(zero, n, one)  starts = Mul(rows, m)  column = Unsqueeze(starts, last)
        offsets = Range(zero, k, one)  places = Add(column, offsets)
        all = Reshape(x, flat)  y = Gather(all, places)
    }"""
    analysis = check(text, sizes=(0, 1, 2, 3), exact=True)
    assert [str(needed.condition) for needed in analysis.requirements if "*" in str(needed.condition)] == []


def test_a_broadcast_of_ordered_sizes_is_the_larger():
    text = """g(float[N] x, float[M] z) => (y) <int64 zero = {0}, int64 one = {1}> {
        first = Gather(x, zero)  n = Size(x)  places = Range(zero, n, one)  taken = Gather(z, places)  y = Add(x, z)
    }"""
    assert "broadcast" not in str(check(text, sizes=(0, 1, 2, 3), exact=True).fact("y"))
