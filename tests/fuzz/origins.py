"""Holds axis origins against real runs: one sample is changed, or run alone, and the tensors are compared.

python -m tests.fuzz.origins --graphs N --seed S
"""

import random
import sys
from collections import Counter
from contextlib import suppress

import numpy as np
import onnx

from infer import analyze
from infer.dims import evaluate, holds, symbols_of
from infer.values import Absent, Carried, Origins
from tests.fuzz.campaign import Outcome, run_campaign
from tests.fuzz.generator import EVERYTHING, random_case
from tests.oracle import exposed, feeds, input_symbols, session


def axes_with(model, size):
    """None if an input has the size twice."""
    found = {
        value.name: [axis for axis, dim in enumerate(value.type.tensor_type.shape.dim) if dim.dim_param == size]
        for value in model.graph.input
    }
    return None if any(len(axes) > 1 for axes in found.values()) else {k: v[0] for k, v in found.items() if v}


def by_sample(array, place, sizes):
    """With the samples along the first axis."""
    axis, outer, inner = place.axis, evaluate(place.outer, sizes), evaluate(place.inner, sizes)
    shape = (*array.shape[:axis], outer, array.shape[axis] // (outer * inner), inner, *array.shape[axis + 1 :])
    return np.moveaxis(array.reshape(shape), axis + 1, 0)


def same(a, b):
    if a.shape != b.shape or a.dtype.kind != "f":
        return np.array_equal(a, b)
    return np.allclose(a, b, rtol=1e-3, atol=1e-3 * np.abs(a[np.isfinite(a)]).max(initial=1), equal_nan=True)


def faults(model, sizes, size, tally=None):
    """Of the origins of the axes that are declared as `size`. `tally` counts the claims that were put to the test."""
    axes, solution = axes_with(model, size), analyze(model)._solution
    if not axes or not _meets([entry.condition for entry in solution.store.log if entry.assumed], sizes):
        return
    origins, runner = Origins(solution, axes), session(exposed(model))
    names = [output.name for output in runner.get_outputs()]

    def run(given):
        with suppress(Exception):
            return dict(zip(names, runner.run(None, given)))
        return {}

    given, others, sample = feeds(model, sizes), feeds(model, sizes, seed=1), sizes[size] // 2
    changed, alone = dict(given), dict(given)
    for name, axis in axes.items():
        changed[name] = given[name].copy()
        np.moveaxis(changed[name], axis, 0)[sample] = np.moveaxis(others[name], axis, 0)[sample]
        alone[name] = given[name].take([sample], axis)
    tally = Counter() if tally is None else tally
    runs_alone = _meets([entry.condition for entry in solution.store.log], {**sizes, size: 1})
    before, after, single = run(given), run(changed), run(alone) if runs_alone else {}
    for name in before.keys() & after.keys() & solution.tensors.keys():
        origin, old, new = origins.of(name), before[name], after[name]
        if not isinstance(old, np.ndarray) or not old.size:
            continue
        tally[type(origin).__name__] += 1
        if isinstance(origin, Absent) and not same(old, new):
            yield f"{name} is {origin}, but changes"
        if not isinstance(origin, Absent | Carried) or any(symbols_of(n) - sizes.keys() for n in origin.place or ()):
            continue
        if isinstance(origin, Carried):
            parts = [by_sample(array, origin.place, sizes) for array in (old, new)]
            if len(parts[0]) != sizes[size] or not same(*[np.delete(part, sample, 0) for part in parts]):
                yield f"{name} is {origin}, but other samples change"
        if name in single and not origin.counted_by and old.dtype.kind == "f":
            tally["alone"] += 1
            own = by_sample(old, origin.place, sizes)[sample] if origin.place else old
            if own.size != single[name].size or not same(own.ravel(), single[name].ravel()):
                yield f"{name} is {origin}, but a sample alone gives another result"


def _meets(conditions, sizes):
    return all(holds(condition, sizes) for condition in conditions if symbols_of(condition) <= sizes.keys())


def examine(seed):
    model, points = random_case(seed, random.Random(seed).sample(EVERYTHING, 6) if seed % 2 else EVERYTHING)
    tally = Counter()
    found = [f"{size}: {fault}" for size in input_symbols(model) for fault in faults(model, points[0], size, tally)]
    report = f"seed {seed}, {points[0]}: {found[0]}\n{onnx.printer.to_text(model)}\n" if found else ""
    return Outcome(seed, tally["Carried"], report)


if __name__ == "__main__":
    sys.exit(run_campaign(examine, __doc__, "tensors that carry an axis"))
