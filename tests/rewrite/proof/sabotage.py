"""The built-in rules with random faults put in: python -m tests.rewrite.proof.sabotage --graphs N --seed S

Whatever `prove="strict"` lets through must still agree with the original in ONNX Runtime. With `--ranges` the fault is
a range that is too narrow, on models that are full of clamps.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from random import Random
from unittest import mock

import numpy as np
from onnx import TensorProto

import rewrite
from rewrite import Builder, Imm, Match, RuleError
from rewrite.rules.elementwise import ranges
from tests.fuzz.generator import OPTIMIZABLE, random_case
from tests.rewrite.harness import assert_same
from tests.rewrite.proof.ranges.clamped import clamped_model, gives_same_numbers


def _spoiled(dice, item):
    if isinstance(item, list) and len(item) > 1 and dice.random() < 0.5:
        return dice.sample(item, len(item))
    if isinstance(item, list) and item:
        return [_spoiled(dice, item[0]), *item[1:]]
    return item + 1 if type(item) in (int, float) else item


def sabotaged(model, seed, prove):
    dice, outputs, constant, knows, objection = (
        Random(seed),
        Builder.outputs,
        Builder.constant,
        Match.knows,
        Imm.objection,
    )

    def faulty_outputs(self, op_type, count, /, *inputs, **attributes):
        if dice.random() < 0.2:
            inputs = inputs[::-1] if len(inputs) == 2 else inputs
        elif dice.random() < 0.3:
            attributes = {name: _spoiled(dice, item) for name, item in attributes.items()}
        return outputs(self, op_type, count, *inputs, **attributes)

    def faulty_constant(self, data, *rest, **named):
        array = np.array(data)
        if array.size and array.dtype.kind in "if" and dice.random() < 0.3:
            array.flat[dice.randrange(array.size)] = dice.choice((0, 1, 3))
            data = array if isinstance(data, np.ndarray) else array.tolist()
        return constant(self, data, *rest, **named)

    def lax_objection(self, value):
        return None if value.is_constant and dice.random() < 0.3 else objection(self, value)

    with (
        mock.patch.object(Builder, "outputs", faulty_outputs),
        mock.patch.object(Builder, "constant", faulty_constant),
        mock.patch.object(Match, "knows", lambda self, *tests: dice.random() < 0.3 or knows(self, *tests)),
        mock.patch.object(Imm, "objection", lax_objection),
        mock.patch("rewrite.proof.patches.prover.search", return_value=None),
    ):
        try:
            return rewrite.run(model, prove=prove)
        except rewrite.RefutedError as error:
            # The check of the whole model must not hide what the proofs of the patches let through.
            return error.result


def examine(seed, prove="strict"):
    """Counts the verdicts, and whether the result is `wrong`."""
    model, points = random_case(seed, OPTIMIZABLE)
    try:
        result = sabotaged(model, seed, prove)
    except RuleError:
        return Counter()
    counts = Counter(record.verdict.label for record in result.records if record.verdict)
    try:
        assert_same(model, result, points[:2], tolerance=1e-2)
    except Exception as error:
        counts["wrong"] += "ran at no size" not in str(error)
    return counts


def with_wrong_ranges(model, seed, prove):
    dice, true_range = Random(seed), ranges.value_range

    def narrowed(value):
        found = true_range(value)
        if value.is_constant or dice.random() < 0.3:
            return found
        ends = (0, 1) if value.dtype == TensorProto.BOOL else (-2, -1, 0, 0, 1, 1, 2, 6)
        return replace(found, **{dice.choice(("low", "high")): dice.choice(ends)})

    with (
        mock.patch.object(ranges, "value_range", narrowed),
        mock.patch("rewrite.proof.patches.prover.search", return_value=None),
    ):
        try:
            return rewrite.run(model, passes=["ranges"], prove=prove)
        except rewrite.RefutedError as error:
            return error.result


def examine_ranges(seed, prove="strict"):
    model = clamped_model(seed)
    result = with_wrong_ranges(model, seed, prove)
    counts = Counter(record.verdict.label for record in result.records if record.verdict)
    counts["wrong"] += not gives_same_numbers(model, result.model)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ranges", action="store_true")
    options, totals = parser.parse_args(), Counter()
    for seed in range(options.seed, options.seed + options.graphs):
        totals += (counts := (examine_ranges if options.ranges else examine)(seed))
        if counts["wrong"]:
            print(f"seed {seed}: the result differs", flush=True)
    print(dict(totals))
    return int(totals["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
