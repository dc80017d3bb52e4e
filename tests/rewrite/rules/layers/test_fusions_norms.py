"""Normalizations recognised in their formulas, alone and among all the other rules."""

import pytest

from rewrite.rules.layers.examples import example
from tests.rewrite.harness import fires, misses, ops, optimized

CENTERED = "mean = ReduceMean(x, axes) d = Sub(x, mean)"
POWER = "q = Pow(d, two) power = ReduceMean(q, axes) e = Add(power, epsilon)"
PLAIN = f"{POWER} r = Sqrt(e) y = Div(d, r)"
ENDINGS = [
    "r = Sqrt(e) n = Div(d, r) t = Mul(n, g)",
    "r = Sqrt(e) i = Reciprocal(r) n = Mul(d, i) t = Mul(g, n)",
    "r = Sqrt(e) i = Div(one, r) n = Mul(i, g) t = Mul(d, n)",
    "i = Pow(e, down) n = Mul(g, d) t = Mul(n, i)",
    "r = Pow(e, up) n = Mul(g, d) t = Div(n, r)",
]
CONSTANTS = {"axes": [-1], "epsilon": 0.01, "one": 1, "two": 2, "up": 0.5, "down": -0.5, "g": (4,), "b": (1, 1, 4)}


def norm(nodes, inputs="float[B,N,4] x", opset=23, **changes):
    constants = {name: given for name, given in {**CONSTANTS, **changes}.items() if given is not None}
    return example(inputs, nodes, opset=opset, **constants)


@pytest.mark.parametrize("ending", ENDINGS)
def test_layer_norm_takes_its_scale_and_bias(ending):
    model = norm(f"{CENTERED} {POWER} {ending} y = Add(t, b)")
    assert ops(optimized(model).model) == ["LayerNormalization"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_rms_norm_takes_a_scale_that_is_an_input(ending):
    model = norm(f"{POWER} {ending} y = Relu(t)", "float[B,N,4] d, float[4] g", g=None)
    assert ops(optimized(model).model) == ["RMSNormalization", "Relu"]


def test_layer_norm_as_tensorflow_writes_it():
    nodes = """mean = GlobalAveragePool(x) d = Sub(x, mean) q = Mul(d, d) power = GlobalAveragePool(q)
        e = Add(power, epsilon) r = Sqrt(e) i = Reciprocal(r) gain = Mul(i, g) left = Mul(x, gain)
        moved = Mul(mean, gain) right = Sub(b, moved) y = Add(left, right)"""
    assert ops(optimized(norm(nodes, opset=17)).model) == ["LayerNormalization"]


def test_axes_as_an_attribute():
    nodes = f"{CENTERED} {PLAIN}".replace("ReduceMean", "ReduceMean<axes=[2,1]>").replace(", axes)", ")")
    fires("fuse_layer_norm", norm(nodes, "float[N,2,4] x", opset=17), leaves="LayerNormalization")
    misses("fuse_layer_norm", norm(nodes, "float[N,2,4] x", opset=16))


def test_rms_norm_needs_its_opset():
    misses("fuse_rms_norm", norm(PLAIN, "float[N,4] d", opset=22))


@pytest.mark.parametrize(
    ("nodes", "inputs", "changes"),
    [
        (PLAIN, "float[N,4,4]", {"axes": [1]}),
        (PLAIN, "float[N,C]", {}),
        (PLAIN, "double[N,4]", {}),
        (PLAIN, "float[N,4]", {"epsilon": (4,)}),
        (PLAIN, "float[N,4]", {"epsilon": (1, 1, 1)}),
        (PLAIN, "float[N,4]", {"two": 4}),
        (PLAIN.replace("ReduceMean", "ReduceSum"), "float[N,4]", {}),
        (PLAIN.replace("ReduceMean", "ReduceMean<keepdims=0>"), "float[4,4]", {}),
        (PLAIN.replace("(q, axes)", "<noop_with_empty_axes=1>(q)"), "float[4,4]", {}),
        (PLAIN.replace("y = Div(d, r)", "n = Div(d, r) y = Add(n, r)"), "float[N,4]", {}),
        (PLAIN.replace("y = Div(d, r)", "n = Mul(d, g) y = Div(n, r)"), "float[4,4]", {"g": (4, 1)}),
        (PLAIN.replace("y = Div(d, r)", "n = Mul(d, d) y = Div(n, r)"), "float[N,4]", {}),
    ],
)
def test_near_misses(nodes, inputs, changes):
    misses("fuse_layer_norm", norm(f"{CENTERED} {nodes}", f"{inputs} x", **changes))
    misses("fuse_rms_norm", norm(nodes, f"{inputs} d", **changes))


def test_the_mean_and_the_variance_must_be_over_the_same_axes():
    misses(
        "fuse_layer_norm", norm(f"mean = ReduceMean(x, both) d = Sub(x, mean) {PLAIN}", "float[N,2,4] x", both=[1, 2])
    )


@pytest.mark.parametrize(
    ("other", "nodes"),
    [
        ("[4]", "t = LayerNormalization(x, g) y = Mul(t, s)"),
        ("[4]", "t = LayerNormalization(x, one, g) y = Mul(t, s)"),
        ("[4]", "t = LayerNormalization(x, g, g) y = Add(t, s)"),
        ("[4]", "t = RMSNormalization(x, g) y = Add(t, s)"),
        ("[N,4]", "t = LayerNormalization(x, g) y = Add(t, s)"),
        ("[1,1,4]", "t = LayerNormalization(x, g) y = Add(t, s)"),
        ("[4]", "t, mean = LayerNormalization(x, g) u = Add(t, s) y = Add(u, mean)"),
    ],
)
def test_a_norm_takes_only_a_parameter_that_it_lacks(other, nodes):
    misses("complete_norm", norm(nodes, f"float[N,4] x, float{other} s"))


@pytest.mark.parametrize(
    ("inputs", "scale", "bias"),
    [
        ("float[N,2,2] x", (2,), (2,)),
        ("float[N,2,2] x", (2, 1), (2,)),
        ("float[N,1,L] x", (2, 1), (2, 1)),
        ("float[N,2] x", (2,), (2,)),
        ("float[N,2,L] x", (1, 1, 2, 1), (2, 1)),
        ("int32[N,2,L] x", 2, 3),
    ],
)
def test_only_channels_make_a_batch_norm(inputs, scale, bias):
    misses("fuse_channel_affine", example(inputs, "t = Mul(x, s) y = Add(t, b)", s=scale, b=bias))


def test_arithmetic_on_constants_alone_makes_no_batch_norm():
    nodes = "t = Mul(s, c) u = Add(t, b) y = Add(x, u)"
    misses("fuse_channel_affine", example("float[1] x", nodes, s=(1, 2, 1), c=(3, 2, 1), b=(2, 1)))
