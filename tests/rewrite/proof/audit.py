"""Holding the prover's formulas and proofs against runs of ONNX Runtime."""

from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np

from infer.dims import evaluate, holds, symbol
from infer.solving import solve
from rewrite.proof import verify
from rewrite.proof.algebra.casts import NUMERIC
from rewrite.proof.algebra.numeric import Grid
from rewrite.proof.algebra.terms import Beyond
from rewrite.proof.kernel import steps
from rewrite.proof.kernel.regions import new_pool
from rewrite.proof.semantics.values import Mode, Reader, Reading, Value
from rewrite.replay import Refuter
from tests.oracle import exposed, feeds, session


def real_run(runner, inputs):
    """None if the model fails."""
    with suppress(Exception):
        return dict(zip([output.name for output in runner.get_outputs()], runner.run(None, inputs))) | inputs
    return None


def agree(a, b):
    if isinstance(a, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if a.shape != b.shape:
        return False
    if "f" not in (a.dtype.kind, b.dtype.kind) or not a.size:
        return np.array_equal(a, b)
    noise = 2e-2 if np.float16 in (a.dtype, b.dtype) else 2e-3
    a, b = a.astype(float), b.astype(float)
    both = np.isfinite(a) & np.isfinite(b)
    return np.allclose(a[both], b[both], rtol=noise, atol=noise * np.abs(a[both]).max(initial=0.1))


def pooled(model):
    """The model's values by name, and all that the prover takes to be enough for its nodes to run."""
    solution = solve(model, exact=True)
    side = steps.Side.of(model, None, new=False, exact=True)
    pool, names = new_pool(side, solution.store), {t.name: Value(t.name, t.current()) for t in solution.inputs}
    conditions, defined = [entry.condition for entry in solution.store.log], steps.defined

    def spy(*args):
        definition = defined(*args)
        conditions.extend(definition.conditions)
        return definition

    with mock.patch.object(steps, "defined", spy):
        pool.add_graph(model.graph, side, names)
    return pool, names, conditions


@contextmanager
def bound(names, run):
    """Lets the unknown tensors be evaluated as the arrays of a run."""
    unknown = {value: name for name, value in names.items() if value.array is None and name in run}
    for value, name in unknown.items():
        value.array = run[name]
    yield
    for value in unknown:
        value.array = None


def formula(pool, value, opened, mode):
    space, point = pool.space.extended(value.dims)
    variables = [next((n for n in space.ranges if symbol(n) == at), f"@{axis}") for axis, at in enumerate(point)]
    return variables, Reader(space, Reading(opened, mode)).read(value, point)


def wrong_formulas(model, points, given=None, depth=1, mode=Mode.REAL):
    """Evaluates each tensor's formula, made once for all sizes, on real runs. Returns the faults and a count of checks.

    `depth` nodes are opened, so that above 1 the normal form is tested on what they compose.
    """
    pool, names, conditions = pooled(model)
    runner, faults, checks, formulas = session(exposed(model)), [], 0, {}
    for name, value in names.items():
        opened = {value}
        for _ in range(depth - 1):
            opened |= {source for other in opened for source in other.inputs}
        if value.element and value.dtype in NUMERIC and pool.space.extended(value.dims):
            with suppress(Beyond):
                formulas[name] = formula(pool, value, opened, mode)
    for sizes in points:
        try:
            valid = all(holds(condition, sizes) for condition in conditions)
        except KeyError:  # sizes that depend on data
            break
        run = real_run(runner, feeds(model, sizes, given))
        if run is None and valid and not pool.opaque and not pool.risks:
            faults.append(f"fails at {sizes}")
        if run is None or not valid:
            continue
        for name, value in names.items():
            if value.array is not None and name in run and not agree(value.array, run[name]):
                faults.append(f"the constant {name} is wrong")
        with bound(names, run):
            for name, (variables, term) in formulas.items():
                if run[name].size and all(np.isfinite(x).all() for x in run.values() if getattr(x, "dtype", 0) == "f"):
                    with suppress(Beyond, KeyError):
                        shape = [evaluate(dim, sizes) for dim in names[name].dims]
                        result = Grid(sizes).extended(variables, shape).evaluate(term).value
                        checks += 1
                        # The mean of nothing is undefined.
                        undefined = not np.isfinite(result).all() and 0 not in sizes.values()
                        if undefined or not agree(run[name], np.broadcast_to(result, shape)):
                            faults.append(f"{names[name].op_type} '{name}' is wrong at {sizes}")
    return faults, checks


def unaided(before, after):
    """The prover's own outcome, with no run of the models to correct it."""
    with mock.patch.object(Refuter, "_search", return_value=None):
        return verify(before, after)


def differs_at(before, after, points):
    """Sizes at which the first model runs and the second fails or gives something else."""
    first = session(before)
    try:
        second = session(after)
    except Exception:
        return "any sizes"
    for sizes in points:
        inputs = feeds(before, sizes)
        if (old := real_run(first, inputs)) is not None:
            new = real_run(second, {value.name: inputs[value.name] for value in second.get_inputs()})
            if new is None or not all(agree(old[value.name], new[value.name]) for value in before.graph.output):
                return sizes
    return None
