"""Activation functions recognised in their formulas, alone and among all the other rules."""

from math import pi, sqrt

import numpy as np
import pytest

from rewrite import find_pass
from rewrite.rules.layers.examples import example
from tests.rewrite.harness import fires, misses, ops, optimized
from tests.versions import skip_without_opset

NUMBERS = {
    "zero": 0, "one": 1, "two": 2, "three": 3, "six": 6, "half": 0.5, "sixth": 1 / 6, "root": sqrt(2),
    "inverse": 1 / sqrt(2), "k": 0.044715, "slope": sqrt(2 / pi),
}  # fmt: skip
ERF = "d = Div(x, root) e = Erf(d) p = Add(e, one)"
TANH = "t = Tanh(s) p = Add(t, one)"
RELU6 = "s = Add(x, three) c = Clip(s, zero, six)"
WIDE = {"x": lambda shape, sizes: np.linspace(-7, 7, np.prod(shape)).reshape(shape)}

FORMS = [
    ("fuse_gelu", "Gelu", f"{ERF} t = Mul(x, p) y = Mul(t, half)"),
    ("fuse_gelu", "Gelu", f"{ERF} t = Mul(half, p) y = Mul(x, t)"),
    ("fuse_gelu", "Gelu", f"{ERF} t = Div(x, two) y = Mul(t, p)"),
    ("fuse_gelu", "Gelu", "n = Neg(x) d = Mul(n, inverse) e = Erf(d) p = Sub(one, e) h = Mul(half, x) y = Mul(h, p)"),
    (
        "fuse_tanh_gelu",
        "Gelu",
        f"u = Pow(x, three) c = Mul(u, k) a = Add(x, c) s = Mul(a, slope) {TANH} h = Mul(x, half) y = Mul(h, p)",
    ),
    (
        "fuse_tanh_gelu",
        "Gelu",
        f"q = Mul(x, x) u = Mul(x, q) c = Mul(k, u) a = Add(x, c) s = Mul(slope, a) "
        f"{TANH} h = Mul(x, p) y = Mul(half, h)",
    ),
    (
        "fuse_tanh_gelu",
        "Gelu",
        f"l = Mul(x, slope) u = Mul(k, x) c = Mul(u, x) a = Add(one, c) s = Mul(l, a) "
        f"{TANH} h = Mul(p, half) y = Mul(x, h)",
    ),
    ("fuse_hard_swish", "HardSwish", f"{RELU6} t = Mul(x, c) y = Div(t, six)"),
    ("fuse_hard_swish", "HardSwish", f"{RELU6} t = Mul(c, sixth) y = Mul(x, t)"),
    ("fuse_hard_swish", "HardSwish", f"{RELU6} t = Div(x, six) y = Mul(t, c)"),
    ("fuse_hard_sigmoid", "HardSigmoid", "r = Relu(x) c = Min(r, six) y = Mul(c, sixth)"),
    ("fuse_hard_sigmoid", "HardSigmoid", "s = Add(x, three) d = Div(s, six) r = Min(d, one) y = Max(zero, r)"),
    ("fuse_hard_sigmoid", "HardSigmoid", "d = Div(x, six) s = Add(d, half) y = Clip(s, zero, one)"),
    ("fuse_mish", "Mish", "s = Softplus(x) t = Tanh(s) y = Mul(t, x)"),
    ("fuse_mish", "Mish", "e = Exp(x) p = Add(one, e) s = Log(p) t = Tanh(s) y = Mul(x, t)"),
    ("fuse_swish", "Swish", "s = Sigmoid(x) y = Mul(s, x)"),
]
FIRST_FORMS = {rule: nodes for rule, _, nodes in reversed(FORMS)}


def formula(nodes, inputs="float[N,7] x", opset=24, **changes):
    return example(inputs, nodes, opset=opset, **{**NUMBERS, **changes})


@pytest.mark.parametrize(("rule", "operator", "nodes"), FORMS)
def test_a_formula_becomes_its_operator(rule, operator, nodes):
    skip_without_opset(find_pass(rule).since)
    fires(rule, formula(nodes), leaves=operator, given=WIDE, tolerance=2e-6)
    assert ops(optimized(formula(nodes), given=WIDE).model) == [operator]


@pytest.mark.parametrize(
    ("rule", "nodes"),
    [(rule, nodes) for rule, _, nodes in FORMS if "s = Add(d" not in nodes and "Sigmoid" not in nodes],
)
def test_a_constant_that_is_one_step_off_is_another_constant(rule, nodes):
    for name in set(NUMBERS) & set(nodes.replace("(", " ").replace(")", " ").replace(",", " ").split()):
        nearby = float(np.nextafter(np.float32(NUMBERS[name]), np.float32(9))) if NUMBERS[name] else 1e-30
        misses(rule, formula(nodes, **{name: nearby}), sizes=(2,))


@pytest.mark.parametrize(
    ("rule", "opset"), [("fuse_gelu", 19), ("fuse_tanh_gelu", 19), ("fuse_mish", 17), ("fuse_swish", 23)]
)
def test_the_opset_must_have_the_operator(rule, opset):
    misses(rule, formula(FIRST_FORMS[rule], opset=opset))


@pytest.mark.parametrize("rule", ["fuse_tanh_gelu", "fuse_hard_swish", "fuse_hard_sigmoid", "fuse_swish"])
def test_double_precision_is_left_alone(rule):
    misses(rule, formula(FIRST_FORMS[rule], "double[N] x"))


def test_integers_are_left_alone():
    model = example("int32[N] x", f"{RELU6} y = Div(c, six)", zero=0, three=3, six=6)
    misses("fuse_hard_sigmoid", model)


def test_half_precision_has_constants_of_its_own():
    bits = {name: int(np.float16(NUMBERS[name]).view(np.uint16)) for name in ("root", "one", "half")}
    fires("fuse_gelu", example("float16[N] x", FIRST_FORMS["fuse_gelu"], **bits), leaves="Gelu", tolerance=2e-3)


@pytest.mark.parametrize(
    ("rule", "name"),
    [("fuse_gelu", "one"), ("fuse_tanh_gelu", "k"), ("fuse_hard_swish", "three"), ("fuse_hard_sigmoid", "sixth")],
)
def test_a_constant_must_not_raise_the_rank(rule, name):
    misses(rule, formula(FIRST_FORMS[rule]).replace(f"float {name} ", f"float[1,1,1] {name} "))


@pytest.mark.parametrize("rule", ["fuse_gelu", "fuse_tanh_gelu", "fuse_hard_swish", "fuse_mish", "fuse_swish"])
def test_the_gate_must_read_the_value_that_it_gates(rule):
    misses(rule, formula(FIRST_FORMS[rule].replace("(x", "(z", 1), "float[N] x, float[N] z"))


def test_a_part_that_others_read_is_not_computed_twice():
    misses("fuse_gelu", formula(f"{ERF} t = Mul(x, p) g = Mul(t, half) y = Add(g, e)"))


@pytest.mark.parametrize("attributes", ["", "<alpha=0.1666667>", "<alpha=0.16666667, beta=0.4>"])
def test_another_hard_sigmoid_makes_no_hard_swish(attributes):
    misses("fuse_hard_swish", formula(f"t = HardSigmoid{attributes}(x) y = Mul(x, t)"))


def test_a_slope_must_be_one_number():
    misses("fuse_swish", formula("t = Mul(x, a) s = Sigmoid(t) y = Mul(x, s)", a=(7,)))
    misses("fuse_hard_sigmoid", formula("t = Mul(x, a) s = Add(t, half) y = Clip(s, zero, one)", a=(7,)))


@pytest.mark.parametrize("opset", range(18, 29))
@pytest.mark.parametrize("rule", FIRST_FORMS)
def test_what_is_fused_loads_in_every_opset(rule, opset):
    optimized(formula(FIRST_FORMS[rule], opset=opset), given=WIDE, sizes=(2,))


def test_a_formula_that_is_then_rounded_keeps_its_last_bit():
    misses("fuse_hard_sigmoid", formula(f"{RELU6} d = Div(c, six) y = Floor(d)"))
