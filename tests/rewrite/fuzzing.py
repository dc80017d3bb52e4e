"""Random models before and after optimising: python -m tests.rewrite.fuzzing --graphs N --seed S"""

import argparse
import signal
import sys
from collections import Counter
from contextlib import suppress

import numpy as np
import onnx
from onnx import numpy_helper

import rewrite
from infer import ConflictError
from infer.dims import holds, symbols_of
from infer.graph import graphs_in
from infer.solving import assumed
from infer.writing.shielding import MARK
from rewrite.replay import without_claims
from tests.fuzz.campaign import CPU_SECONDS, Outcome, outcomes
from tests.fuzz.faults import Fault, real_runs, with_dims_erased, with_fixed_sizes
from tests.fuzz.generator import OPTIMIZABLE, random_case
from tests.fuzz.shrinking import shrink
from tests.oracle import session
from tests.rewrite.harm.motifs import MOTIFS
from tests.rewrite.harness import same_bits


def _within_contract(result, run):
    solution, sizes = result.solution, dict(run.sizes)
    for tensor in solution.inputs:
        for dim, size in zip(tensor.current().dims or (), run.values[tensor.name].shape):
            sizes.setdefault(str(solution.names.dim(dim)), size)
    conditions = [solution.names.condition(entry.condition) for entry in assumed(solution)]
    empty = any(isinstance(value, np.ndarray) and not value.size for value in run.values.values())
    if empty and any(condition is True or symbols_of(condition) - sizes.keys() for condition in conditions):
        return False
    return all(holds(condition, sizes) for condition in conditions if symbols_of(condition) <= sizes.keys())


def _agree(a, b, exact):
    if isinstance(a, list):
        return isinstance(b, list) and len(a) == len(b) and all(_agree(*pair, exact) for pair in zip(a, b))
    if not isinstance(a, np.ndarray):
        return a == b
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return False
    if a.dtype.kind != "f":
        return np.array_equal(a, b)
    if exact:
        return same_bits(a, b)
    tolerance = 1e-2 if a.dtype == np.float16 else 1e-3
    scale = max(1, np.abs(a[np.isfinite(a)]).max(initial=0))
    return np.allclose(a.astype(float), b.astype(float), tolerance, tolerance * float(scale), equal_nan=True)


def _nearly_overflows(run):
    """Then the order of two products decides whether it does."""
    floats = [value for value in run.values.values() if isinstance(value, np.ndarray) and value.dtype == np.float32]
    return any((np.abs(value[np.isfinite(value)]) > 1e25).any() for value in floats)


def _with_special_values(run, seed):
    """Zeros of both signs and infinities, in a quarter of the places."""
    rng, values = np.random.default_rng(seed), dict(run.values)
    for name, value in values.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            special = rng.choice([-0.0, -0.0, 0.0, np.inf, -np.inf], value.shape)
            values[name] = np.asarray(np.where(rng.random(value.shape) < 0.25, special, value), value.dtype)
    return run._replace(values=values)


def _frozen(model, run):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.graph.initializer.extend(numpy_helper.from_array(run.values[v.name], v.name) for v in copy.graph.input)
    del copy.graph.input[:]
    return copy


def _nodes_outside_shields(model):
    nodes = [node for graph in graphs_in(model) for node in graph.node]
    return sum(node.op_type != "Constant" and not node.output[0].startswith(MARK) for node in nodes)


def find_faults(model, runs, seed=0):
    """The seed picks what factoid is shown: the model, less than it declares, fixed sizes, or fixed inputs.

    Every third seed asks for an exact rewrite, and some add onnx's declarations of the inner tensors.
    """
    if not runs or not model.graph.output:
        return
    view, options = ("declared", "erased", "declared", "fixed", "frozen")[seed % 5], {}
    if view == "erased":
        model = with_dims_erased(model, seed)
    elif view != "declared":
        runs = runs[seed % len(runs) :][:1]
        model = with_fixed_sizes(model, runs[0]) if view == "fixed" else _frozen(model, runs[0])
        options = {"skip": ["fold_known_values"] * (view == "frozen")}
    if seed % 7 < 3:
        with suppress(onnx.shape_inference.InferenceError):
            model = onnx.shape_inference.infer_shapes(model)
    options["exact"] = seed % 3 == 0
    try:
        result = rewrite.run(model, **options)
    except ConflictError:
        return  # The solver's own fuzzer judges these.
    except Exception as error:
        yield Fault("exception", type(error).__name__, str(error))
        return
    fired = f"after {dict(result.fired)}\n{onnx.printer.to_text(result.model)}"
    yield from (Fault("rejected", record.rule, str(record)) for record in result.rejected)
    yield from (Fault("raised", "", warning) for warning in result.warnings if " failed" in warning)
    if result.model.ByteSize() > model.ByteSize() + 16384:
        yield Fault("is larger", "", f"{model.ByteSize()} bytes became {result.model.ByteSize()} {result.fired}")
    if _nodes_outside_shields(result.model) > result.before.total() + result.fired["share_tables"]:
        yield Fault("grew", "", fired)
    try:
        runner = session(result.model)
    except Exception as error:
        # Before opset 11 the branches of an If must have one shape, and the runtime may only now see that they do not.
        if (model.opset_import[0].version >= 11 or "Op (If)" not in str(error)) and real_runs(model, [runs[0].sizes]):
            yield Fault("does not load", "", f"{error} {fired}")
        return
    try:
        original = session(without_claims(model))
    except Exception:
        return  # The runtime finds more faults in a model whose sizes it knows.
    exact = options["exact"]
    runs = [run for run in runs if _within_contract(result, run) and (exact or not _nearly_overflows(run))]
    if exact and view != "frozen":
        runs += [_with_special_values(run, seed) for run in runs[:3]]
    for run in runs:
        try:
            before = original.run(None, {value.name: run.values[value.name] for value in original.get_inputs()})
        except Exception:
            continue  # A size may depend on the special values.
        try:
            after = runner.run(None, {value.name: run.values[value.name] for value in runner.get_inputs()})
        except Exception as error:
            yield Fault("fails", "", f"at {run.sizes}: {error} {fired}")
            continue
        for value, expected, actual in zip(model.graph.output, before, after):
            if not _agree(expected, actual, exact):
                shown = [f"{np.shape(side)} {np.ravel(side)[:6]}" for side in (expected, actual)]
                detail = f"at {run.sizes}, {value.name} was {shown[0]} and is {shown[1]} {fired}"
                yield Fault("differs", "exact" * exact, detail)


def examine(seed):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    model, points = random_case(seed, MOTIFS if seed % 2 else OPTIMIZABLE)
    runs = real_runs(model, points)
    fault = next(find_faults(model, runs, seed), None)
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
