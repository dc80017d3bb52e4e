"""Pairs that look like ones which are proved, each with inputs on which they part."""

import numpy as np
import pytest

from tests.oracle import session
from tests.rewrite.proof.audit import real_run, unaided
from tests.rewrite.proof.pairs import model
from tests.versions import skip_on_older_runtime

ROWS = np.float32([[0.5, -1], [2, 1]])
MASKED, HIDDEN_ROW = "float[N,M] x, bool[N,M] c", {"x": ROWS, "c": np.array([[True, False], [False, False]])}
CONSTANTS = {"o": 0, "two": 2, "three": 3, "seven": 7, "least": -3.4e38, "low": -1e9, "lower": -2e9}
CONSTANTS |= {"never": ("float", "-inf"), "n": ("int64", 2), "a": [0], "yes": ("bool", 1), "still": ("bool[1]", 1)}
CONSTANTS |= {"none": ("int64[0]", ""), "tiny": ("float[2]", "0, 1e-9"), "far": ("float[1]", 600000)}
CONSTANTS |= {
    "small": ("float[2,2]", "0.001, -1e9, 0.001, 0.001"),
    "large": ("float[2,2]", "0.005, -1e9, 0.005, 0.005"),
}
PICKED = "s = SequenceConstruct(t, x) u = SequenceAt(s, i) y = Floor(u)"
CARRIED = """y, z = Loop(n, "", x, tiny) <body = g (int64 i, bool go, float[2] v, float[2] u) => (on, w, kept) {{
    on = Identity(go) kept = Identity(u) m = Mul(u, {}) s = Add(v, m) w = Softmax(s) }}>"""

CASES = {
    "a guard on rows that a true flag hides": (
        "float[2,2] x, bool[2,1] c",
        "s = Where(c, never, x) p = Softmax(s) b = IsNaN(p) y = Where(b, o, p)",
        "s = Where(c, never, x) y = Softmax(s)",
        {"x": ROWS, "c": np.array([[True], [False]])},
    ),
    "a guard on nothing but masks": (
        MASKED,
        "s = Add(x, never) p = Softmax(s) y = IsNaN(p)",
        "y = Xor(c, c)",
        HIDDEN_ROW,
    ),
    "two masks that overflow": (
        MASKED,
        "m = Where(c, o, least) s = Add(x, m) y = Softmax(s)",
        "m = Where(c, o, least) t = Add(x, m) s = Add(t, m) y = Softmax(s)",
        HIDDEN_ROW,
    ),
    "a mask that is taken off again": (
        MASKED,
        "y = Softmax(x)",
        "m = Where(c, o, low) t = Add(x, m) s = Sub(t, m) y = Softmax(s)",
        HIDDEN_ROW,
    ),
    "a carried value is no flag": ("float[2] x", CARRIED.format("low"), CARRIED.format("lower"), {"x": ROWS[0]}),
    "two triangles": (
        "float[2,2] x",
        "t = Mul(x, small) y = Relu(t)",
        "t = Mul(x, large) y = Relu(t)",
        {"x": abs(ROWS)},
    ),
    "rounding through a sequence": (
        "float[N] x, int64 i",
        f"p = Div(x, seven) q = Mul(p, x) t = Mul(q, seven) {PICKED}",
        f"t = Mul(x, x) {PICKED}",
        {"x": np.float32([11]), "i": np.array(0)},
    ),
    "an exponent for each element": (
        "float[N] x",
        "t = Pow(x, three) y = Floor(t)",
        "s = Shape(x) e = Expand(three, s) t = Pow(x, e) y = Floor(t)",
        {"x": np.cbrt(np.arange(1, 200)).astype(np.float32)},
    ),
    "stacking parts of two shapes": (
        "float[N,M] x",
        """z, y = Loop(n, "", x) <body = g (int64 i, bool go, float[?,?] v) => (bool on, float[?,?] w, float[?,?] s) {
            on = Identity(go) w = Transpose(v) s = Identity(v) }>""",
        "t = Transpose(x) p = Unsqueeze(x, a) q = Unsqueeze(t, a) y = Concat<axis=0>(p, q)",
        {"x": np.ones((2, 3), np.float32)},
    ),
    "the shape of a loop's condition": (
        "float[N] x",
        """y = Loop(n, yes, none) <body = g (int64 i, bool go, int64[?] v) => (on, w) {
            on = Identity(still) w = Shape(go) }>""",
        "y = Identity(none)",
        {"x": ROWS[0]},
    ),
    "a branch that declares a size": (
        "float[M] x, bool c",
        "t = Neg(x) y = Where(c, t, x)",
        """y = If(c) <then_branch = g () => (float[3] p) { p = Neg(x) },
            else_branch = h () => (float[3] q) { q = Identity(x) }>""",
        {"x": ROWS[0], "c": np.array(True)},
    ),
    "a huge factor": (
        "float[2] x",
        'y = Resize(x, "", far)',
        'y = Resize<nearest_mode="round_prefer_ceil">(x, "", far)',
        {"x": ROWS[0]},
    ),
}


@pytest.mark.parametrize("inputs, before, after, feeds", CASES.values(), ids=CASES)
def test_it_is_not_proved(inputs, before, after, feeds):
    first, second = (model(inputs, text, **CONSTANTS) for text in (before, after))
    assert not unaided(first, second)
    skip_on_older_runtime("its kernels part elsewhere")
    old, new = (real_run(session(entry), feeds) for entry in (first, second))
    assert new is None or old["y"].shape != new["y"].shape or not np.allclose(old["y"], new["y"], atol=1e-3)
