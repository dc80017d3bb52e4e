"""Standard operators that are defined as graphs, and their versions against each other."""

import pytest
from onnx import shape_inference, version_converter

from tests.oracle import session
from tests.rewrite.proof.audit import unaided
from tests.rewrite.proof.composites.contract import check, check_proof, check_uncovered, integers, model

CUBE, IMAGE = "float[N,3,M] x", "float[N,C,3,4] x"
GROUPS = "float[N,4,M] x, float[2] g, float[2] b"
FORMS = [
    (CUBE, "Shrink(x)", 9),
    (CUBE, "Shrink<lambd=-1.5, bias=0.3>(x)", 9),
    (CUBE, "Hardmax(x)", 11),
    (CUBE, "Hardmax<axis=-1>(x)", 11),
    (CUBE, "LpNormalization(x)", 9),
    (CUBE, "LpNormalization<p=1, axis=1>(x)", 9),
    (IMAGE, "GlobalLpPool(x)", 9),
    (CUBE, "GlobalLpPool<p=1>(x)", 9),
    (IMAGE, "LpPool<kernel_shape=[2,3], pads=[1,0,1,2], strides=[2,1]>(x)", 11),
    (IMAGE, "LpPool<kernel_shape=[3,2], p=1, ceil_mode=0>(x)", 18),
    (IMAGE, "MeanVarianceNormalization(x)", 9),
    (CUBE, "MeanVarianceNormalization<axes=[-1,1]>(x)", 13),
    (GROUPS, "GroupNormalization<num_groups=2, epsilon=0.1>(x, g, b)", 18),
    ("float[N,M] x", "EyeLike<k=1>(x)", 9),
    ("int64[N,M] x", "EyeLike<k=-2, dtype=1>(x)", 9),
    ("int64[N,M] x, float[K] v", "OneHot(x, depth, v)", 9),
    ("int64[N,M] x, int64[K] v", "OneHot<axis=1>(x, depth, v)", 11),
]
DEPTH = "int64 depth = {2}"


@pytest.mark.parametrize(("inputs", "node", "opset"), FORMS)
def test_an_operator_is_its_graph(inputs, node, opset):
    fused = model(inputs, f"y = {node}", opset, stored=DEPTH)
    check(fused, {"v": integers(1, 99)})
    check(fused, {"x": integers(-3, 4), "v": integers(1, 99)}, sizes=[4])
    check(fused, {"x": 0}, sizes=[])


@pytest.mark.parametrize(
    ("inputs", "node", "opset"),
    [form for form in FORMS if not form[1].startswith(("Global", "Group", "Mean", "Hardmax(x)"))],
)
def test_an_operator_is_proved_equal_to_its_later_version(inputs, node, opset):
    old = shape_inference.infer_shapes(model(inputs, f"y = {node}", opset, stored=DEPTH))
    del old.opset_import[1:]
    new = version_converter.convert_version(old, 22)
    session(new)
    assert unaided(old, new).verdict == "proved"


def test_celu_is_proved_by_the_body_in_its_schema():
    spelled = "a = Constant<value_float=0.5>() d = Div(x, a) e = Elu(d) y = Mul(e, a)"
    check_proof("float[N] x", spelled, "y = Celu<alpha=0.5>(x)", {"0.5": "0.6"})


def test_hardmax_changed_its_meaning():
    inputs, flat = "float[2,3,2] x", "s = Shape(x) f = Flatten(x) h = Hardmax(f) y = Reshape(h, s)"
    old = model(inputs, "y = Hardmax<axis=1>(x)", 11)
    assert unaided(old, model(inputs, flat, 13)).verdict == "proved"
    assert unaided(old, model(inputs, "y = Hardmax<axis=1>(x)", 13)).verdict != "proved"


@pytest.mark.parametrize(("order", "is_equal"), [("[0,0,1,1]", True), ("[0,1,0,1]", False)])
def test_the_parameters_of_a_group_became_those_of_its_channels(order, is_equal):
    spread = f"i = Constant<value_ints={order}>() s = Gather(g, i) c = Gather(b, i)"
    old = model(GROUPS, "y = GroupNormalization<num_groups=2>(x, g, b)", 18)
    new = model(GROUPS, f"{spread} y = GroupNormalization<num_groups=2>(x, s, c)", 21)
    assert (unaided(old, new).verdict == "proved") == is_equal


def test_a_global_norm_is_a_reduction():
    spelled = "y = ReduceL2<axes=[2,3]>(x)"
    check_proof("float[N,2,3,4] x", spelled, "y = GlobalLpPool<p=2>(x)", {"p=2": "p=1"}, opset=13)


@pytest.mark.parametrize(
    ("inputs", "node", "reason"),
    [
        (CUBE, "LpPool<kernel_shape=[2]>(x)", "overhang"),
        (IMAGE, "LpPool<kernel_shape=[2,2], dilations=[2,1]>(x)", "dilations"),
        ("int64[N] x, int64 d, float[2] v", "OneHot(x, d, v)", "depends on data"),
    ],
)
def test_another_use_is_not_covered(inputs, node, reason):
    check_uncovered(model(inputs, f"y = {node}"), reason)
