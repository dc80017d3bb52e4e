"""Recognising the instances of a rule on which a missing proof says nothing about the rule."""

from __future__ import annotations

from ...ir.graph import Model
from ...numerics.ranges import is_listed
from ...replay import ExtraOperators, Program
from ...replay.runtimes import RUNTIME, Failure, Unavailable, runtimes
from ...replay.samples import PLAIN, Sampler
from ..algebra.casts import PRECISION
from ..patches.excerpts import SHAPING


def has_open_parameter(model: Model) -> bool:
    """Whether a node's shape, axes or bounds depend on the values of the inputs, which the prover cannot follow."""
    values = [node.input(name) for node in model.graph.nodes for name in SHAPING]
    return any(value and not value.stored and not is_listed(value) for value in values)


def cannot_run(model: Model, extras: ExtraOperators, invalid_only: bool) -> bool:
    """Whether ONNX Runtime finds the model invalid or, unless `invalid_only`, lacks a kernel or always fails."""
    if RUNTIME not in runtimes():
        return False
    try:
        program = Program(model.source, None, RUNTIME, extras)
    except (Failure, Unavailable) as error:
        if any(node.domain for node in model.graph.nodes):
            # A custom operator that the runtime does not know is no fault of the model.
            return False
        return not (invalid_only and "NOT_IMPLEMENTED" in str(error))
    return not invalid_only and _always_fails(model, program)


def _always_fails(model: Model, program: Program) -> bool:
    inputs = {value.name: value.tensor.current() for value in model.graph.inputs}
    # A failure on random integers tells nothing, as they may be indices.
    if not all(state.dtype in PRECISION and state.dims is not None for state in inputs.values()):
        return False
    sampler, failed = Sampler(inputs), False
    for target in (sampler.distinct(), *map(sampler.uniform, (1, 2, 12))):
        if (sizes := sampler.solve(model.graph.store.conditions(), target)) is None:
            continue
        try:
            program.run(sampler.feeds(sizes, PLAIN))
        except (Failure, Unavailable):
            failed = True
        else:
            return False
    return failed
