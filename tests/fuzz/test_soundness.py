import signal

import onnx
import pytest

from infer.kit.registry import RULES, Entry
from tests.fuzz.campaign import outcomes
from tests.fuzz.faults import find_faults, real_runs
from tests.fuzz.generator import random_model
from tests.fuzz.shrinking import shrink
from tests.oracle import parse, size_grid

MODEL = """g(float[N,M] x) => (y) <int64[1] rest = {-1}>
{ a = Relu(x)  b = Transpose(a)  c = Tanh(b)  d = Concat<axis=0>(c, c)  y = Reshape(d, rest) }"""


def test_random_models_have_no_fault():
    found = list(outcomes(range(100)))
    assert not "".join(outcome.report for outcome in found)
    assert sum(outcome.runs >= 2 for outcome in found) >= 90


def test_a_seed_gives_one_valid_model():
    assert random_model(5) == random_model(5) != random_model(6)
    onnx.checker.check_model(random_model(5))


def test_a_crash_costs_one_seed():
    crashed, survived = outcomes([signal.SIGKILL, signal.SIGCHLD], signal.raise_signal)
    assert crashed.died and survived is None


@pytest.mark.parametrize(
    ("rule", "kind"),
    [
        (lambda node: node.same_shape(node.input(0), node.output), "fact"),
        (lambda node: node.require(node.input(0).dim(0) >= 1), "requirement"),
        (lambda node: node.fail("planted"), "conflict"),
        (lambda node: [][0], "warning"),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(monkeypatch, rule, kind):
    monkeypatch.setitem(RULES, ("", "Transpose"), Entry(rule, ""))
    model, points = parse(MODEL), size_grid("NM", (2, 0, 3))
    fault = next(find_faults(model, real_runs(model, points)))
    small, _ = shrink(model, points, fault, 0)
    assert fault.kind == kind
    assert [node.op_type for node in small.graph.node] == ["Transpose"]
