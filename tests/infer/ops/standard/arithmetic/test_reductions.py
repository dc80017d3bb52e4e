import pytest

from infer import ConflictError
from tests.infer.ops.claims import analyzed, has_value, inferred_back
from tests.oracle import check

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("keep", [0, 1])
def test_reduce(name, keep):
    call = f"Reduce{name}<keepdims={keep}"
    early = f"g(float[N,2,M] x) => (y) {{ y = {call},axes=[-1,0]>(x)  z = {call}>(x) }}"
    check(early, opset=11, sizes=(0, 1, 3), exact=True)
    late = f"""g(float[N,2,M] x) => (y) <int64[1] axes = {{-1}}, int64[0] none = {{}}>
    {{ y = {call}>(x, axes)  z = {call}>(x, none)  w = {call},noop_with_empty_axes=1>(x, none) }}"""
    check(late, sizes=(0, 1, 3), exact=True)


def test_only_one_counts_as_true():
    check("g(float[N,2] x) => (y) { y = ReduceSum<keepdims=2,noop_with_empty_axes=2>(x) }")


@pytest.mark.parametrize(("keep", "rank"), [(0, 2), (1, 3)])
def test_an_axis_that_is_data_leaves_the_rank(keep, rank):
    text = f"g(float[N,2,M] x, int64[1] axes) => (y) {{ y = ReduceSum<keepdims={keep}>(x, axes) }}"
    assert check(text, resolved=False).fact("y").rank == rank


@pytest.mark.parametrize("name", ["Max", "Min", "Prod", "Sum"])
def test_reduced_sizes(name):
    assert has_value(check(f"g(float[N,2,M] x) => (y) {{ s = Shape(x)  y = Reduce{name}(s) }}"), "y")


def test_the_sum_of_a_mask_of_ones_is_its_length():
    text = """g(float[N,M] x) => (y) <int64[1] axes = {1}>
    { s = Shape(x)  ones = ConstantOfShape<value=int64[1]{1}>(s)  y = ReduceSum(ones, axes) }"""
    assert has_value(check(text), "y")


@pytest.mark.parametrize("call", ["ArgMax", "ArgMin<axis=-1,keepdims=0>", "ArgMax<axis=1,select_last_index=1>"])
def test_arg_extremes(call):
    check(f"g(float[N,M] x) => (y) {{ y = {call}(x) }}", exact=True)


@pytest.mark.parametrize(
    ("call", "opset"),
    [
        ("CumSum(x, axis)", 14),
        ("CumProd(x, axis)", 26),
        ("Softmax(x)", 11),
        ("Softmax<axis=0>(x)", 13),
        ("LogSoftmax(x)", 13),
        ("Hardmax<axis=-2>(x)", 13),
        ("LpNormalization(x)", 13),
    ],
)
def test_operators_along_an_axis(call, opset):
    check(f"g(float[N,M] x) => (y) <int64 axis = {{1}}> {{ y = {call} }}", opset=opset, exact=True)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("ReduceMean<axes=[1]>", [4, None]),
        ("ReduceMax<axes=[0],keepdims=0>", [None, 4, 1]),
        ("Softmax", [4, 1]),
    ],
)
def test_backward(call, expected):
    assert inferred_back(f"g(float[] x) => (y) {{ y = {call}(x) }}", 13, y="float32[4,1]") == expected


@pytest.mark.parametrize("call", ["ReduceMean<axes=[2]>", "Softmax<axis=-3>", "ArgMax<axis=2>"])
def test_an_axis_out_of_range_conflicts(call):
    with pytest.raises(ConflictError, match="out of range"):
        analyzed(f"g(float[N,3] x) => (y) {{ y = {call}(x) }}", 13)
