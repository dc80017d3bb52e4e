"""Freezes the first size of random models at 1, frees it, and runs the result against the original on each sample.

python -m tests.rewrite.freeing.fuzzing --graphs N --seed S
"""

import random
import sys
import traceback
from unittest.mock import patch

import numpy as np
import onnx

from infer import ConflictError, UsageError
from infer.values import Origins
from rewrite import optimize
from rewrite.freeing import FrozenError, free
from tests.fuzz.campaign import Outcome, run_campaign
from tests.fuzz.generator import EVERYTHING, random_case
from tests.fuzz.origins import axes_with, by_sample, same
from tests.oracle import feeds, input_symbols, session

BATCH = 3


def frozen(model, sizes, folded):
    """As an exporter leaves it: with numbers for its sizes, and perhaps with all that follows from them folded."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for dim in [dim for value in copy.graph.input for dim in value.type.tensor_type.shape.dim if dim.dim_param]:
        dim.dim_value = sizes[dim.dim_param]
    return optimize(copy) if folded else copy


def fault(model, sizes, size, folded):
    """None if the model is refused or cannot be tried, and otherwise what is wrong with the result, if anything."""
    axes, sizes = axes_with(model, size), {**sizes, size: 1}
    if not axes:
        return None
    given = feeds(model, {**sizes, size: BATCH})
    samples = [{k: x.take([at], axes[k]) if k in axes else x for k, x in given.items()} for at in range(BATCH)]
    try:
        original = frozen(model, sizes, folded)
        expected = [session(original).run(None, sample) for sample in samples]
    except Exception:
        return None
    shapes = {name: list(samples[0][name].shape) for name in axes}
    inputs = {name: str([*dims[: axes[name]], "batch", *dims[axes[name] + 1 :]]) for name, dims in shapes.items()}
    try:
        # The run that `free` makes itself would hide a wrong mend behind a refusal.
        with patch("rewrite.freeing.pipeline.run_at_other_sizes", return_value={}):
            freed = free(original, inputs={name: text.replace("'", "") for name, text in inputs.items()})
    except (FrozenError, ConflictError, UsageError):
        return None
    origins = Origins(freed.analysis._solution, axes)
    for at, (value, result) in enumerate(zip(original.graph.output, session(freed.model).run(None, given))):
        place = origins.of(value.name).place
        for sample in range(BATCH):
            own = by_sample(result, place, {"batch": BATCH})[sample] if place and result.size else result
            if isinstance(own, np.ndarray) and not same(own.ravel(), expected[sample][at].ravel()):
                return f"{value.name} of sample {sample} is wrong"
    return ""


def examine(seed):
    model, points = random_case(seed, random.Random(seed).sample(EVERYTHING, 6) if seed % 2 else EVERYTHING)
    freed = 0
    for size in input_symbols(model):
        try:
            found = fault(model, points[0], size, folded=seed % 4 < 3)
        except Exception:
            found = traceback.format_exc(-6)
        if found:
            return Outcome(seed, freed, f"seed {seed}, {size} of {points[0]}: {found}\n{onnx.printer.to_text(model)}\n")
        freed += found is not None
    return Outcome(seed, freed)


if __name__ == "__main__":
    sys.exit(run_campaign(examine, __doc__, "sizes freed"))
