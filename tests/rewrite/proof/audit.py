"""Holding the prover's formulas and proofs against runs of ONNX Runtime."""

from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np
from onnx import helper

from infer.dims import Condition, Expr, evaluate, holds, symbol, symbols_of
from infer.solving import assumed, solve
from rewrite.proof import verify
from rewrite.proof.algebra.casts import NUMERIC
from rewrite.proof.algebra.numeric import Grid
from rewrite.proof.algebra.terms import Unsupported
from rewrite.proof.kernel import ProofScope, add_graph, fill_store, input_tensor, walk
from rewrite.proof.semantics import Mode, Reader, Reading, range_of
from rewrite.proof.shape_rules import side_of
from rewrite.proof.statements import premises_of
from rewrite.proof.strategy import Search
from rewrite.replay import Refuter
from tests.oracle import exposed, feeds, session
from tests.versions import can_run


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


def filled(model, exact):
    """The kernel's scope and tensors after its own pass over the model, and the assumptions that it was given."""
    solution = solve(model, exact=exact)
    listed, inputs = assumed(solution), [tensor.name for tensor in solution.inputs]
    scope, names = fill_store(premises_of(solution, listed), model.graph, inputs, side_of(model, None), Search())
    return scope, names, [entry.condition for entry in (*listed, *scope.basis.assumptions)]


def pooled(model):
    """The model's tensors by name, and all that the prover takes to be enough for its nodes to run."""
    first, tensors, _ = filled(model, exact=True)
    scope, stored = ProofScope.start(first.store, Search()), {tensor.name for tensor in model.graph.initializer}
    names = {x.name: input_tensor(scope, tensors[x.name]) for x in model.graph.input if x.name not in stored}
    needed, define = [], walk.define

    def spy(*args):
        definition = define(*args)
        needed.extend(definition.needed)
        return definition

    with mock.patch.object(walk, "define", spy):
        add_graph(scope, model.graph, side_of(model, None), names)
    return scope, names, [*[entry.condition for entry in (*first.store.log, *scope.store.log)], *needed]


def wrong_facts(model, points, given=None, exact=False):
    """Holds the kernel's types, dims, elements, ranges and requirements against runs. Returns faults and a count."""
    scope, names, assumptions = filled(model, exact)
    runner, faults, runs = session(exposed(model)), [], 0
    for point in points:
        if (run := real_run(runner, feeds(model, point, given))) is None:
            continue
        arrays = {name: array for name, array in run.items() if isinstance(array, np.ndarray) and name in names}
        sizes = dict(point)
        for name, array in arrays.items():
            for dim, size in zip(names[name].facts.dims or (), array.shape):
                if symbols_of(dim) == {str(dim)}:
                    sizes.setdefault(str(dim), size)
        if any(not symbols_of(condition) <= sizes.keys() or not holds(condition, sizes) for condition in assumptions):
            continue
        runs += 1
        for entry in scope.store.log:
            if symbols_of(entry.condition) <= sizes.keys() and not holds(entry.condition, sizes):
                faults.append(f"ran at {sizes}, but {entry.source} requires {entry.condition}")
        for name, array in arrays.items():
            if not _describes(names[name].facts, array, sizes):
                faults.append(f"'{name}' is {array.dtype}{array.shape} at {sizes}, not {names[name].facts}")
            elif not encloses(found := range_of(scope.space, names[name]), array, sizes):
                faults.append(f"'{name}' holds {array} at {sizes}, outside {found}")
    return faults, runs


def encloses(found, array, sizes):
    if array.dtype.kind not in "fiub":
        return True
    numbers = {item for item in array.ravel().tolist() if item == item}
    if not numbers or any(isinstance(end, Expr) and not symbols_of(end) <= sizes.keys() for end in found):
        return True
    low, high = (evaluate(end, sizes) if isinstance(end, Expr) else end for end in found)
    return low <= min(numbers) and max(numbers) <= high


def _describes(facts, array, sizes):
    def agrees(item, actual):
        if item is None or not symbols_of(item) <= sizes.keys():
            return True
        return (holds if isinstance(item, bool | Condition) else evaluate)(item, sizes) == actual

    if facts.dtype in NUMERIC and helper.tensor_dtype_to_np_dtype(facts.dtype) != array.dtype:
        return False
    if facts.dims is not None and (len(facts.dims) != array.ndim or not all(map(agrees, facts.dims, array.shape))):
        return False
    return all(map(agrees, facts.elements or (), array.ravel().tolist()))


@contextmanager
def bound(names, run):
    """Lets the unknown tensors be evaluated as the arrays of a run."""
    unknown = {value: name for name, value in names.items() if value.array is None and name in run}
    for value, name in unknown.items():
        value.array = run[name]
    yield
    for value in unknown:
        value.array = None


def formula(scope, value, opened, mode):
    space, point = scope.space.extended(value.dims)
    variables = [next((n for n in space.ranges if symbol(n) == at), f"@{axis}") for axis, at in enumerate(point)]
    return variables, Reader(space, Reading(opened, mode)).read(value, point)


def wrong_formulas(model, points, given=None, depth=1, mode=Mode.REAL):
    """Evaluates each tensor's formula, made once for all sizes, on real runs. Returns the faults and a count of checks.

    `depth` nodes are opened, so that above 1 the normal form is tested on what they compose.
    """
    scope, names, conditions = pooled(model)
    runner, faults, checks, formulas = session(exposed(model)), [], 0, {}
    for name, value in names.items():
        opened = {value}
        for _ in range(depth - 1):
            opened |= {source for other in opened for source in other.inputs}
        if value.element and value.dtype in NUMERIC and scope.space.extended(value.dims):
            with suppress(Unsupported):
                formulas[name] = formula(scope, value, opened, mode)
    for sizes in points:
        try:
            valid = all(holds(condition, sizes) for condition in conditions)
        except KeyError:  # sizes that depend on data
            break
        inputs = feeds(model, sizes, given)
        run = real_run(runner, inputs)
        if run is None and valid and can_run(inputs) and not scope.opaque and not scope.risks:
            faults.append(f"fails at {sizes}")
        if run is None or not valid:
            continue
        for name, value in names.items():
            if value.array is not None and name in run and not agree(value.array, run[name]):
                faults.append(f"the constant {name} is wrong")
        with bound(names, run):
            for name, (variables, term) in formulas.items():
                if run[name].size and all(np.isfinite(x).all() for x in run.values() if getattr(x, "dtype", 0) == "f"):
                    with suppress(Unsupported, KeyError):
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
