"""Pairs that are equal over the reals, where last bits matter."""

import numpy as np
import pytest

from rewrite.proof import verify
from tests.oracle import session
from tests.rewrite.proof.audit import unaided
from tests.rewrite.proof.pairs import V, X, model

THERE_AND_BACK = "t = Div(x, c) u = Mul(t, c)"
BRANCH = """r = If(b) <then_branch = p () => (float[N] p) {{ {} p = Relu(u) }},
    else_branch = q () => (float[N] q) {{ q = Neg(x) }}> y = Floor(r)"""
LOOP = """y = Loop(n, "", x) <body = g (int64 i, bool go, float[N] v) => (bool on, float[N] u) {{
    on = Identity(go) f = Floor(v) {} }}>"""
WHOLE = np.arange(1, 200, dtype=np.float32)

CASES = {
    "floor": (V, f"{THERE_AND_BACK} y = Floor(u)", "y = Floor(x)", {"x": WHOLE}),
    "comparison": (V, f"{THERE_AND_BACK} y = Less(u, x)", "y = Less(x, x)", {"x": WHOLE}),
    "floor far behind": (
        V,
        f"{THERE_AND_BACK} r = Relu(u) a = Abs(r) y = Floor(a)",
        "u = Identity(x) r = Relu(u) a = Abs(r) y = Floor(a)",
        {"x": WHOLE},
    ),
    "argmax": (X, "s = Add(x, c) y = ArgMax<axis=1>(s)", "y = ArgMax<axis=1>(x)", {"x": np.float32([[0, 1e-7]])}),
    "rounding by a large term": (V, "t = Add(x, big) y = Sub(t, big)", "y = Identity(x)", {"x": WHOLE / 7}),
    "a mask that cancels": (V, "t = Add(x, huge) y = Sub(t, huge)", "y = Identity(x)", {"x": WHOLE}),
    "a mask on a whole row": (V, "t = Sub(x, huge) y = Softmax(t)", "y = Softmax(x)", {"x": WHOLE[:3]}),
    "out of a branch": (
        f"{V}, bool b",
        BRANCH.format(THERE_AND_BACK),
        BRANCH.format("u = Identity(x)"),
        {"x": WHOLE, "b": np.array(True)},
    ),
    "into the next trip": (
        f"{V}, int64 n",
        LOOP.format("t = Div(f, c) u = Mul(t, c)"),
        LOOP.format("u = Identity(f)"),
        {"x": WHOLE, "n": np.array(2)},
    ),
}


@pytest.mark.parametrize("inputs, before, after, feeds", CASES.values(), ids=CASES)
def test_no_proof_is_granted_where_last_bits_become_a_step(inputs, before, after, feeds):
    models = [model(inputs, text, c=49, big=2**23, huge=1e9) for text in (before, after)]
    first, second = (session(entry).run(None, feeds)[0].astype(float) for entry in models)
    assert np.abs(first - second).max() > 0.1
    assert unaided(*models).verdict == "unknown"


def test_the_amplifier_is_named():
    outcome = unaided(model(V, f"{THERE_AND_BACK} y = Floor(u)", c=49), model(V, "y = Floor(x)"))
    assert "only over the reals" in outcome.reason
    assert "Floor 'y'" in outcome.reason


def test_rounding_after_the_amplifier_is_granted():
    assert verify(model(V, "f = Floor(x) t = Div(f, c) y = Mul(t, c)", c=49), model(V, "y = Floor(x)"))


def test_one_operator_on_the_same_floats_is_exact_across_opsets():
    before = model(X, "t = ReduceMean<axes=[1]>(x) y = Floor(t)", opset=13)
    assert str(verify(before, model(X, "t = ReduceMean(x, a) y = Floor(t)", a=[-1])).grade) == "exact"
