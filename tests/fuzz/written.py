"""Holding the models that factoid writes against the runtime's loader."""

import itertools

import numpy as np

import infer
import rewrite
from infer.dims import holds, symbols_of
from tests.oracle import feeds, session

WRITERS = {
    "annotated": lambda model, sizes: infer.analyze(model, sizes=sizes).annotated(),
    "rewritten": lambda model, sizes: rewrite.optimize(model, sizes=sizes),
}


def _shapes(model, inputs, optimized):
    """What a Loop stacks in no iterations has the dims that its body declares, so those of empty tensors may change."""
    results = session(model, optimized=optimized).run(None, inputs)
    return [result.shape if result.size else "empty" for result in results if isinstance(result, np.ndarray)]


def _shapes_if_it_runs(model, inputs, optimized):
    try:
        return _shapes(model, inputs, optimized)
    except Exception:
        return None


def _is_covered(model, stated, sizes):
    """Whether the run meets all that is assumed."""
    try:
        conditions = [entry.condition for entry in infer.analyze(model, sizes=stated).assumptions]
    except infer.ConflictError:
        return False
    return all(symbols_of(condition) <= sizes.keys() and holds(condition, sizes) for condition in conditions)


def refusals(model, sizes):
    """For each written model that fails, or gives other shapes, where the original runs: which it is, and how."""
    inputs = feeds(model, sizes)
    expected = _shapes_if_it_runs(model, inputs, False)
    levels = [level for level in (False, True) if expected and _shapes_if_it_runs(model, inputs, level) == expected]
    statements = [stated for stated in ({}, sizes) if levels and _is_covered(model, stated, sizes)]
    for stated, (kind, write) in itertools.product(statements, WRITERS.items()):
        written = write(model, stated)
        for optimized in levels:
            view = f"{kind}{', fixed' if stated else ''}{', optimized' if optimized else ''}"
            try:
                if (shapes := _shapes(written, inputs, optimized)) != expected:
                    yield view, f"at {sizes} it gives {shapes}, not {expected}"
            except Exception as error:
                yield view, f"at {sizes}: {error}"
