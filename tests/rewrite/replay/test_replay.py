"""Running and comparing models, without the prover."""

import numpy as np
import pytest

from infer.dims import eq, symbol
from infer.solving import solve
from rewrite.replay import Hint, Refuter, check_rewrite, runtimes
from rewrite.replay.differences import Tolerance, first_difference
from tests.oracle import parse, session

LOOSE = Tolerance(1e-3, half=1e-2)


def model(nodes):
    return parse(f"g (float[N] x) => (y) {{ {nodes} }}")


def test_replay_loads_nothing_of_the_prover(python):
    done = python("-c", "import sys, rewrite.replay; print([name for name in sys.modules if '.proof' in name])")
    assert done.stdout == "[]\n"


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [
        (np.float32([1000, 1]), np.float32([1000, 1.5]), None),
        (np.float32([1000, 1]), np.float32([1000, 2.5]), "y[1] is 1.0 before and 2.5 after"),
        (np.float16([1000, 1]), np.float16([1000, 2.5]), None),
        (np.int64([10**6]), np.int64([10**6 + 1]), "y[0] is 1000000 before and 1000001 after"),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), None),
        (np.float32([np.inf]), np.float32([1]), "y[0] is inf before and 1.0 after"),
        (np.float32([1]), np.float32([[1]]), "y is float32[1] before and float32[1, 1] after"),
        ([np.int64([1]), np.int64([2])], [np.int64([1]), np.int64([3])], "y[1][0] is 2 before and 3 after"),
        ([{"a": 0.25, "b": 0.75}], [{"b": 0.75, "a": 0.25}], None),
        ([{"a": 0.25, "b": 0.75}], [{"a": 0.75, "b": 0.25}], "y[0][0] is 0.25 before and 0.75 after"),
        (None, None, None),
    ],
)
def test_the_first_difference(before, after, text):
    found = first_difference("y", before, after, LOOSE)
    assert (found and str(found)) == text


def test_a_hint_leads_to_a_size_that_no_search_would_try():
    """The second model adds 1 only where N is 77 * 13, a number that neither model holds."""
    after = model(
        """a = Constant<value_int=77>() b = Constant<value_int=13>() c = Mul(a, b) n = Size(x)
        hit = Equal(n, c) one = Cast<to=1>(hit) y = Add(x, one)"""
    )
    solution = solve(model("y = Identity(x)"))
    assert Refuter(solution, after, None).full_search([], [], proved=False) is None
    found = Refuter(solution, after, None).full_search([Hint((eq(symbol("N"), 1001),))], [], proved=False)
    assert found.sizes == {"N": 1001}
    assert np.array_equal(session(after).run(None, found.inputs)[0], found.inputs["x"] + 1)


def test_the_search_keeps_to_the_stated_conditions_and_the_number_of_trials():
    refuter = Refuter(solve(model("y = Relu(x)")), model("y = Abs(x)"), None, stated=[symbol("N") >= 50])
    assert refuter.quick_search().sizes["N"] >= 50
    refuter = Refuter(solve(model("y = Abs(x)")), model("t = Neg(x) y = Abs(t)"), None, trials=7)
    assert (refuter.full_search([], [], proved=False), refuter.trials) == (None, 7)


def test_models_that_cannot_be_run_are_not_refuted():
    strings = parse("g (string[N] x) => (y) { y = Identity(x) }")
    refuter = Refuter(solve(strings), strings, None)
    assert "not a tensor of numbers" in refuter.obstacle
    assert (refuter.quick_search(), refuter.trials) == (None, 0)


def test_a_check_is_true_only_if_the_outputs_agree():
    solution = solve(model("y = Abs(x)"))
    assert check_rewrite(solution, model("t = Neg(x) y = Abs(t)"))
    different = check_rewrite(solution, model("y = Relu(x)"))
    assert not different and different.verdict == "different"
    assert f"at N={different.sizes[-1]['N']}" in different.detail


def test_an_older_runtime_is_given_no_empty_input(monkeypatch):
    monkeypatch.setattr(runtimes, "FIRST_WITH_EMPTY_TENSORS", (99, 0))
    run = runtimes.load(parse("g (float[n] x) => (y) { y = Neg(x) }"), ["y"], runtimes.RUNTIME, runtimes.NO_EXTRAS)
    assert run({"x": np.ones(1, np.float32)}) == [-1]
    with pytest.raises(runtimes.Unavailable, match="empty input"):
        run({"x": np.ones(0, np.float32)})
