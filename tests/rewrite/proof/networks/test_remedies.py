"""What is offered for a pair that is not proved."""

import shlex

import numpy as np
import pytest

from rewrite.proof import verify
from tests.oracle import session
from tests.rewrite.proof.pairs import V, X, model
from tests.versions import skip_on_older_runtime

INPUTS = "float[B,S] x, int64[B,S] mask"
CONSTANTS = {"o": 0, "least": -3.4028234663852886e38, "never": ("float", "-inf"), "two": 2}
ZEROS = "k = Cast<to=9>(mask) s = Where(k, x, never) p = Softmax(s) n = IsNaN(p) y = Where(n, o, p)"
EQUAL_WEIGHTS = "k = Cast<to=9>(mask) f = Where(k, o, least) s = Add({}, f) y = Softmax(s)"


def test_a_difference_at_a_size_of_0_comes_with_the_assumption_that_settles_it():
    skip_on_older_runtime("it is given no empty input")
    before, after = model(X, "y = Identity(x)"), model(X, "y = Reshape(x, s)", s=[0, -1])
    outcome = verify(before, after)
    assert (outcome.verdict, outcome.settled_by) == ("refuted", ("N >= 1",))
    assert "N is 0" in outcome.remedy
    assert shlex.join(["--assume", "N >= 1"]) in outcome.remedy
    assert verify(before, after, assume=outcome.settled_by)


def test_a_difference_on_a_fully_masked_row_comes_with_the_assumption_that_settles_it():
    before, after = (model(INPUTS, text, **CONSTANTS) for text in (ZEROS, EQUAL_WEIGHTS.format("x")))
    outcome = verify(before, after)
    assert (outcome.verdict, outcome.settled_by) == ("refuted", ("ordinary masks",))
    assert not outcome.counterexample.inputs["mask"].any(axis=1).all()
    feeds = {"x": np.float32([[1, 2, 3], [0, 1, 5]]), "mask": np.array([[0, 1, 1], [1, 0, 0]])}
    assert np.allclose(*[session(entry).run(None, feeds)[0] for entry in (before, after)])
    settled = verify(before, after, assume=" Ordinary  masks")
    assert (settled.verdict, settled.contract, settled.from_contract) == ("proved", ("ordinary masks",), ())


def test_a_pair_that_also_differs_elsewhere_gets_no_remedy_and_is_refuted_on_ordinary_masks():
    doubled = f"t = Mul(x, two) {EQUAL_WEIGHTS.format('t')}"
    before, after = (model(INPUTS, text, **CONSTANTS) for text in (ZEROS, doubled))
    assert not verify(before, after).settled_by
    mask = verify(before, after, assume="ordinary masks").counterexample.inputs["mask"]
    assert mask.any(axis=1).all() and set(np.unique(mask)) <= {0, 1}


@pytest.mark.parametrize(
    "before, after, advice",
    [
        ("t = Add(x, e) s = Erf(t) y = Add(s, i)", "s = Erf(x) y = Add(s, i)", "--set N="),
        ("t = Mul(x, c) u = Div(t, c) y = Sign(u)", "y = Sign(x)", "leave what leads to that node"),
    ],
)
def test_an_undecided_pair_says_what_to_try(before, after, advice):
    outcome = verify(*[model(V, text, e=1e-20, i=1, c=3) for text in (before, after)], trials=8)
    assert outcome.verdict == "unknown"
    assert advice in outcome.remedy
    assert "factoid compare" in outcome.remedy
