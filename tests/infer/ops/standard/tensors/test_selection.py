import numpy as np
import pytest

import infer
from tests.infer.ops.single_node import check_node
from tests.oracle import check, parse


def few_values(shape, _):
    return np.random.default_rng(0).integers(0, 2, shape)


@pytest.mark.parametrize(
    ("inputs", "body", "opset"),
    [
        ("[2,4,5] x", "y, i = TopK<k=3, axis=1>(x)", 9),
        ("[2,4] x", "y, i = TopK(x, three)", 21),
        ("[5,4] x, [3] like", "k = Shape(like)  y, i = TopK<axis=0>(x, k)", 21),
    ],
)
def test_top_k(inputs, body, opset):
    check_node(inputs, body, "int64[1] three = {3}", opset=opset)


def test_a_computed_k_is_one_size():
    text = "g(float[n,6] x, int64[1] k) => () { y, i = TopK(x, k) }"
    analysis = check(text, given={"k": lambda _, sizes: [min(sizes["n"], 6)]}, resolved=False)
    assert analysis.fact("y").dims == analysis.fact("i").dims


@pytest.mark.parametrize("axis", ["", "<axis=0>", "<axis=-1>"])
def test_unique(axis):
    body = f"y, first, inverse, counts = Unique{axis}(x)"
    analysis = check_node("[5,3] x", body, given={"x": few_values}, least=1 if axis else 0, resolved=False)
    assert analysis.fact("first").dims == analysis.fact("counts").dims
    assert analysis.fact("first").dims[0] in analysis.fact("y").dims


@pytest.mark.parametrize("axis", ["", "<axis=0>", "<axis=1>"])
def test_unique_of_a_constant(axis):
    check_node("", f"y, first, inverse, counts = Unique{axis}(c)", "int64[3,4] c = {1,1,2,1, 1,1,2,1, 0,0,5,7}")


@pytest.mark.parametrize("axis", ["", "<axis=0>", "<axis=-1>"])
def test_compress(axis):
    check_node("[5,3] x, bool[4] c", f"y = Compress{axis}(x, c)", resolved=False)
    check_node("[5,3] x", f"y = Compress{axis}(x, c)", "bool[6] c = {0,1,1,0,1,0}")


def test_compress_by_a_uniform_condition():
    body = "s = Shape(like)  c = ConstantOfShape<value = bool[1] {1}>(s)  y = Compress<axis=0>(x, c)"
    check_node("[5,3] x, [4] like", body)


@pytest.mark.parametrize("limit", ["two", "k"])
def test_non_max_suppression(limit):
    inputs, body = "[2,5,4] b, [2,3,5] s, int64[] k", f"y = NonMaxSuppression(b, s, {limit})"
    check_node(inputs, body, "int64 two = {2}", given={"k": 9}, resolved=False)


def test_non_max_suppression_keeps_nothing_by_default():
    check_node("[2,5,4] b, [2,3,5] s", "y = NonMaxSuppression(b, s)")


@pytest.mark.parametrize(
    ("inputs", "body", "possible", "impossible"),
    [
        ("float[2,3] x", "y = Unique(x)", "float[6]", "float[7]"),
        ("float[2,3] x", "y = Unique(x)", "float[1]", "float[0]"),
        ("float[9] x, bool[4] c", "y = Compress(x, c)", "float[4]", "float[5]"),
        ("float[2,5,4] b, float[2,3,5] s", "y = NonMaxSuppression(b, s, two)", "int64[12,3]", "int64[13,3]"),
        ("float[6] x, int64[1] k", "y, i = TopK(x, k)", "float[6]", "float[7]"),
    ],
)
def test_a_size_from_data_is_bounded(inputs, body, possible, impossible):
    model = parse(f"g({inputs}) => () <int64 two = {{2}}> {{ {body} }}")
    infer.analyze(model, facts={"y": possible})
    with pytest.raises(infer.ConflictError):
        infer.analyze(model, facts={"y": impossible})
