"""The prover on random models: no formula is wrong, and no mutant that differs is proved."""

import random

import pytest

from infer import ModelError
from rewrite.proof.corrections import CORRECTIONS
from rewrite.replay import ExtraOperators, Program
from rewrite.replay.runtimes import REFERENCE
from tests.fuzz.generator import OPTIMIZABLE, random_case
from tests.oracle import feeds, parse, session
from tests.rewrite.proof.audit import differs_at, unaided, wrong_facts, wrong_formulas
from tests.rewrite.proof.mutation import mutated


def case(seed):
    """With the two points at which it is known to run."""
    model, points = random_case(seed, OPTIMIZABLE)
    return model, points[:2]


def test_the_formulas_of_random_models_are_right():
    audits = [wrong_formulas(*case(seed), depth=3) for seed in range(20)]
    assert not [fault for faults, _ in audits for fault in faults]
    assert sum(checks for _, checks in audits) > 100


@pytest.mark.parametrize("exact", [False, True])
def test_the_facts_that_the_kernel_finds_hold_in_real_runs(exact):
    audits = [wrong_facts(*random_case(seed), exact=exact) for seed in range(25 * exact, 25 * exact + 25)]
    assert not [fault for faults, _ in audits for fault in faults]
    assert sum(runs for _, runs in audits) > 50


def test_a_mutant_that_differs_is_never_proved():
    different = 0
    for seed in range(100, 125):
        model, points = case(seed)
        mutant = mutated(random.Random(seed), model)
        if differs_at(model, mutant, points) in points:
            different += 1
            try:
                assert unaided(model, mutant).verdict == "unknown", seed
            except ModelError:
                continue
    assert different >= 5


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MaxPool<kernel_shape=[2], pads=[1,1]>(x)",
        "y = AveragePool<kernel_shape=[3], strides=[3], ceil_mode=1, count_include_pad=1>(x)",
        "v = Abs(c) y = BatchNormalization(x, c, c, c, v)",
    ],
)
def test_replay_without_the_runtime_gives_what_the_runtime_gives(nodes):
    model = parse(f"g (float[1,2,L] x, float[2] c) => (y) {{ {nodes} }}", 13)
    inputs = feeds(model, {"L": 7})
    program = Program(model, None, REFERENCE, ExtraOperators(corrections=CORRECTIONS))
    assert program.run(inputs)["y"] == pytest.approx(session(model).run(None, inputs)[0], 1e-5)
