import pytest

import infer
from tests.infer.ops.control_flow import dims, graph, sound
from tests.oracle import feeds, parse, session

# The runtime's own inference loses the shape of `x` on the way; factoid does not.
OBSCURED = "s = Shape(v) i = Mul(s, one) j = Abs(i) r = Reshape(v, j) x = Relu(r) t = Shape(x) d = Gather(t, one)"
NESTED = "If(c) <then_branch = g () => (p) { p = Squeeze(x, at1) }, else_branch = g () => (q) { q = MatMul(x, w) }>"


def choice(test, then):
    branches = f"then_branch = g () => (float[] a) {{ a = {then} }}, else_branch = g () => (float[] b) {{ b = Neg(x) }}"
    return graph("float[n,5] v, float[4,4] w, bool flag", "y", f"{OBSCURED} c = {test} y = If(c) <{branches}>")


@pytest.mark.parametrize("then", ["Squeeze(x, at1)", "MatMul(x, w)", NESTED])
def test_a_branch_that_cannot_run_does_not_stop_the_annotated_model_from_loading(then):
    assert dims(sound(choice("Equal(d, one)", then), sizes=(1, 2)), "y") == ["n", "5"]


def test_the_branch_still_fails_when_it_is_taken():
    model = parse(choice("Identity(flag)", "MatMul(x, w)"))
    runner = session(infer.infer_shapes(model))
    assert runner.run(None, feeds(model, {"n": 2}, {"flag": False}))[0].shape == (2, 5)
    with pytest.raises(Exception, match="MatMul"):
        runner.run(None, feeds(model, {"n": 2}, {"flag": True}))


def test_annotating_again_changes_nothing():
    once = infer.infer_shapes(parse(choice("Equal(d, one)", "Squeeze(x, at1)")))
    assert infer.infer_shapes(once) == once
