"""Random attention blocks: each is fused and run against its original, and held against a near miss by the prover."""

import sys
from collections import Counter
from random import Random

import numpy as np

import rewrite
from infer.dims import holds, parse_condition, symbols_of
from tests.fuzz.campaign import run_tally
from tests.oracle import session
from tests.rewrite.proof.audit import real_run, unaided
from tests.rewrite.rules.attention.random_blocks import CHOICES, BlockWriter, corner_inputs, random_choices

OPTIONS = [{"opset": 23}] * 3 + [{"target": "onnxruntime"}] * 3 + [{"opset": 23, "prove": "strict"}]
_INNER = ["repeat", "scale", "scaled", "guard", "attributes", "pattern1", "way1", "fill1", "fill1", "way2", "fill2"]
"""Choices that seldom change the inputs of the model."""


def difference(before, after, choices, conditions=(), optimized=False):
    """Sizes that meet the conditions, at which the first model runs and the second fails or gives something else."""
    first, second = session(before), session(after, optimized)
    names = [(old.name, new.name) for old, new in zip(before.graph.output, after.graph.output)]
    for sizes, inputs in corner_inputs(before, choices, np.random.default_rng(0)):
        is_promised = all(holds(test, sizes) for test in conditions if symbols_of(test) <= sizes.keys())
        if is_promised and (expected := real_run(first, inputs)):
            actual = real_run(second, inputs)
            if not actual or not all(_agree(expected[old], actual[new]) for old, new in names):
                return sizes
    return None


def _agree(a, b):
    """A score keeps three decimals beside a mask of -10000."""
    return a.shape == b.shape and np.allclose(a, b, atol=1e-2, equal_nan=True)


def faults_of(block, choices, result):
    yield from (f"rejected: {patch}" for patch in result.rejected)
    yield from (warning for warning in result.warnings if "fault" in warning)
    gained = set(result.contract.assumes) - set(rewrite.run(block, passes=[]).contract.assumes)
    yield from (f"assumes {text}" for text in gained - {"B >= 1", "S >= 1", "T >= 1"})
    conditions = [parse_condition(text) for text in result.contract.assumes]
    for optimized in (False, True):
        if sizes := difference(block, result.model, choices, conditions, optimized):
            yield f"differs at {sizes}"


def near_miss(rng, choices):
    name = rng.choice(_INNER)
    return choices | {name: rng.choice([value for value in CHOICES[name] if value != choices[name]])}


def examine(seed):
    """Counts whether the block was `fused`, whether a near miss was `proved` equal to that, and what is `wrong`."""
    rng = Random(seed)
    choices, options = random_choices(rng), rng.choice(OPTIONS)
    block, other = BlockWriter(choices).model(), BlockWriter(near_miss(rng, choices)).model()
    result = rewrite.run(block, **options)
    faults = [*faults_of(block, choices, result), *faults_of(block, choices, rewrite.run(result.model, **options))]
    is_proved = other.graph.input == block.graph.input and other != block and bool(unaided(other, result.model))
    conditions = [parse_condition(text) for text in result.contract.assumes]
    if is_proved and (sizes := difference(other, result.model, choices, conditions)):
        faults.append(f"is proved equal to a block that differs at {sizes}")
    for fault in faults:
        print(f"seed {seed}: {fault}")
    is_fused = any(name.startswith(("fuse", "widen")) and "attention" in name for name in result.fired)
    return Counter(fused=int(is_fused), proved=int(is_proved), wrong=len(faults))


if __name__ == "__main__":
    sys.exit(run_tally(examine, __doc__, lambda counts: counts["wrong"]))
