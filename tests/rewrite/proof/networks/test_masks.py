"""Softmax under masks that are built in different ways."""

from itertools import product

import numpy as np
import pytest

from tests.oracle import session
from tests.rewrite.proof.audit import unaided
from tests.rewrite.proof.pairs import model

INPUTS = "float[N,N] x, int64[N] m"
CONSTANTS = {"o": 0, "i": 1, "least": -3.4028234663852886e38, "low": -1e30, "mild": -1e4, "zero": ("int64", 0)}
CONSTANTS |= {"one": ("int64", 1), "a": [1]}
INFINITY = "inf = Constant<value = float {-inf}>()"
PADDING = "k = Cast<to=9>(m)"
CAUSAL = "n = Size(m) r = Range(zero, n, one) q = Unsqueeze(r, a) k = LessOrEqual(r, q)"
GUARD = "p = Softmax(s) b = IsNaN(p) y = Where(b, o, p)"

MASKINGS = {
    "added least": "f = Where(k, o, least) s = Add(x, f) y = Softmax(s)",
    "added least, guarded": f"f = Where(k, o, least) s = Add(x, f) {GUARD}",
    "filled": "s = Where(k, x, low) y = Softmax(s)",
    "multiplied": "c = Cast<to=1>(k) d = Sub(i, c) f = Mul(d, least) s = Add(x, f) y = Softmax(s)",
    "mild": "f = Where(k, o, mild) s = Add(x, f) y = Softmax(s)",
    "infinite": f"{INFINITY} f = Where(k, o, inf) s = Add(x, f) y = Softmax(s)",
    "infinite, guarded": f"{INFINITY} f = Where(k, o, inf) s = Add(x, f) {GUARD}",
    "filled infinite, guarded": f"{INFINITY} s = Where(k, x, inf) {GUARD}",
    "the other way round": "s = Where(k, low, x) y = Softmax(s)",
    "none": "y = Softmax(x)",
}


def runs(entry):
    x = np.random.default_rng(0).standard_normal((3, 3)).astype(np.float32)
    return np.array([session(entry).run(None, {"x": x, "m": np.array(m)})[0] for m in product((0, 1), repeat=3)])


@pytest.mark.parametrize("mask", [PADDING, CAUSAL], ids=["padding", "causal"])
@pytest.mark.parametrize("first", ["added least", "infinite, guarded", "mild"])
def test_two_maskings_are_proved_equal_exactly_if_all_masks_give_the_same(mask, first):
    before = model(INPUTS, f"{mask} {MASKINGS[first]}", **CONSTANTS)
    for name, text in MASKINGS.items():
        after = model(INPUTS, f"{mask} {text}", **CONSTANTS)
        assert bool(unaided(before, after)) == np.allclose(runs(before), runs(after), atol=2e-3), name


def test_the_verdict_says_how_masks_were_read():
    scaled = "c = Cast<to=1>(m) d = Sub(i, c) f = Mul(d, least) s = Add(x, f) y = Softmax(s)"
    outcome = unaided(model(INPUTS, scaled, **CONSTANTS), model(INPUTS, f"{PADDING} {MASKINGS['filled']}", **CONSTANTS))
    assert outcome
    assert [line for line in outcome.assumes if "hides its element" in line]
    assert [line for line in outcome.assumes if "only 0 and 1" in line]


def test_a_guard_is_needed_behind_a_logarithm_of_the_mask():
    scores = "c = Cast<to=1>(m) f = Log(c) s = Add(x, f)"
    assert not unaided(model(INPUTS, f"{scores} {GUARD}", o=0), model(INPUTS, f"{scores} y = Softmax(s)"))


@pytest.mark.parametrize("low", [-100, -200, -800, -1e4, -1e9])
@pytest.mark.parametrize("op_type", ["Exp", "Softmax"])
def test_a_factor_that_underflows_does_not_hide_a_difference(low, op_type):
    text = "b = Where(c, o, low) s = Add({}, b) e = {}(s) y = Pow(e, p)"
    before, after = (
        model("float[3] x, float[3] w, bool[3] c", text.format(x, op_type), o=0, low=low, p=4) for x in "xw"
    )
    assert not unaided(before, after)


ZEROED = "f = Where(k, o, low) s = Add(x, f) p = Softmax(s) {} c = Cast<to=1>(g) h = {}(c) y = Mul(p, h)"
"""A row without keys is multiplied by 0, if `g` says which keys are kept and `h` whether any is."""


@pytest.mark.parametrize(
    ("test", "reduction", "is_same"),
    [
        ("g = Greater(f, low)", "ReduceMax", True),
        ("g = Greater(f, least)", "ReduceMax", False),
        ("g = GreaterOrEqual(f, low)", "ReduceMax", False),
        ("g = Greater(f, low)", "ReduceMin", False),
        ("g = Greater(f, low)", "ReduceSum", False),
        ("e = Where(k, low, o) g = Greater(e, low)", "ReduceMax", False),
        ("e = Where(k, o, mild) g = Greater(e, low)", "ReduceMax", False),
        ("n = Abs(x) u = Neg(n) e = Sqrt(u) t = Add(f, e) g = Greater(t, low)", "ReduceMax", False),
    ],
)
def test_a_guard_is_the_same_as_a_factor_only_if_that_says_whether_a_key_is_kept(test, reduction, is_same):
    before = model(INPUTS, f"{PADDING} {MASKINGS['infinite, guarded']}", **CONSTANTS)
    after = model(INPUTS, f"{PADDING} {ZEROED.format(test, reduction)}", **CONSTANTS)
    assert np.allclose(runs(before), runs(after), atol=2e-3) == is_same
    assert bool(unaided(before, after)) == is_same


def test_a_tensor_that_is_no_score_may_be_as_low_as_a_mask():
    lowered = "t = Mul(x, large) e = Exp(t) n = Neg(e) k = Greater(n, low) s = Where(k, x, least) y = Softmax(s)"
    before, after = (model(INPUTS, text, large=200, **CONSTANTS) for text in (lowered, MASKINGS["none"]))
    assert not np.allclose(runs(before), runs(after), atol=2e-3)
    assert not unaided(before, after)


@pytest.mark.parametrize(
    "text",
    [
        "f = Where(k, o, low) t = Add(x, f) s = Add(t, g) y = Softmax(s)",
        f"{INFINITY} s = Where(k, x, inf) p = Softmax(s) b = IsNaN(p) y = Where(b, i, p)",
        f"{INFINITY} s = Where(k, x, inf) p = Softmax<axis=0>(s) b = IsNaN(p) y = Where(b, o, p)",
    ],
    ids=["two masks that add up", "a guard that gives 1", "along the other axis"],
)
@pytest.mark.parametrize("first", ["s = Where(both, x, low) y = Softmax(s)", MASKINGS["infinite, guarded"]])
def test_rows_without_keys_tell_maskings_apart(first, text):
    masks = f"{PADDING} v = Unsqueeze(k, a) u = Not(v) both = And(k, u) g = Where(u, o, low)"
    before, after = (model(INPUTS, f"{masks} {nodes}", **CONSTANTS) for nodes in (first, text))
    assert not np.allclose(runs(before), runs(after), atol=2e-3)
    assert not unaided(before, after)
