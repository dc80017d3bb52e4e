"""Random models before and after optimising: python -m tests.rewrite.fuzzing --graphs N --seed S"""

import argparse
import signal
import sys
from collections import Counter

import numpy as np
import onnx

import rewrite
from infer import ConflictError, requirements
from infer.dims import holds, symbols_of
from tests.fuzz.campaign import CPU_SECONDS, Outcome, outcomes
from tests.fuzz.faults import Fault, real_runs
from tests.fuzz.generator import OPTIMIZABLE, random_case
from tests.fuzz.shrinking import shrink
from tests.oracle import session


def _within_contract(result, run):
    solution = result.solution
    conditions = [solution.names.condition(entry.condition) for entry in requirements.assumed(solution)]
    empty = any(isinstance(value, np.ndarray) and not value.size for value in run.values.values())
    if empty and any(condition is True or symbols_of(condition) - run.sizes.keys() for condition in conditions):
        return False
    return all(holds(condition, run.sizes) for condition in conditions if symbols_of(condition) <= run.sizes.keys())


def _agree(a, b):
    if isinstance(a, list):
        return isinstance(b, list) and len(a) == len(b) and all(map(_agree, a, b))
    if not isinstance(a, np.ndarray):
        return a == b
    if (a.dtype, a.shape) != (b.dtype, b.shape) or a.dtype.kind != "f":
        return a.dtype == b.dtype and np.array_equal(a, b)
    tolerance = 1e-2 if a.dtype == np.float16 else 1e-3
    scale = max(1, np.abs(a[np.isfinite(a)]).max(initial=0))
    return np.allclose(a, b, tolerance, tolerance * float(scale), equal_nan=True)


def find_faults(model, runs, seed=0):
    if not runs or not model.graph.output:
        return
    try:
        result = rewrite.run(model)
    except ConflictError:
        return  # The solver's own fuzzer judges these.
    except Exception as error:
        yield Fault("exception", type(error).__name__, str(error))
        return
    fired = f"after {dict(result.fired)}\n{onnx.printer.to_text(result.model)}"
    yield from (Fault("rejected", record.rule, str(record)) for record in result.rejected)
    if result.after.total() > result.before.total():
        yield Fault("grew", "", fired)
    try:
        runner = session(result.model)
    except Exception as error:
        yield Fault("does not load", "", f"{error} {fired}")
        return
    for run in (run for run in runs if _within_contract(result, run)):
        try:
            outputs = runner.run(None, {value.name: run.values[value.name] for value in runner.get_inputs()})
        except Exception as error:
            yield Fault("fails", "", f"at {run.sizes}: {error} {fired}")
            continue
        for value, actual in zip(model.graph.output, outputs):
            if value.name in run.values and not _agree(expected := run.values[value.name], actual):
                shown = [f"{np.shape(side)} {np.ravel(side)[:6]}" for side in (expected, actual)]
                yield Fault("differs", "", f"at {run.sizes}, {value.name} was {shown[0]} and is {shown[1]} {fired}")


def examine(seed):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    model, points = random_case(seed, OPTIMIZABLE)
    runs = real_runs(model, points)
    fault = next(find_faults(model, runs), None)
    if fault is None:
        return Outcome(seed, len(runs))
    model, (kind, view, detail) = shrink(model, points, fault, seed, find_faults)
    return Outcome(seed, len(runs), f"seed {seed}: {kind} {view}: {detail}\nfrom {onnx.printer.to_text(model)}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options, totals = parser.parse_args(), Counter()
    for outcome in outcomes(range(options.seed, options.seed + options.graphs), examine):
        totals.update(graphs=1, runs=outcome.runs, faults=bool(outcome.report), unfinished=int(outcome.died))
        if outcome.report or outcome.died:
            print(outcome.report or f"seed {outcome.seed}: the process crashed or ran out of time", flush=True)
    print(", ".join(f"{count} {what}" for what, count in totals.items()), file=sys.stderr)
    return int(totals["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
