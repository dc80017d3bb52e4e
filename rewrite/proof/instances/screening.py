"""Telling the instances of a rule apart on which a missing proof says nothing about the rule."""

from __future__ import annotations

from ...ir.graph import Model
from ...replay import Program
from ...replay.runtimes import RUNTIME, Failure, Unavailable, runtimes
from ...replay.samples import PLAIN, Sampler
from ..algebra.casts import PRECISION
from ..excerpts import SHAPING, is_listed


def has_open_parameter(model: Model) -> bool:
    """Whether a node's shape, axes or bounds depend on the values of the inputs, which the prover cannot follow."""
    values = [node.input(name) for node in model.graph.nodes for name in SHAPING]
    return any(value and not value.stored and not is_listed(value) for value in values)


def cannot_run(model: Model, lacking_kernels: bool) -> bool:
    """Whether ONNX Runtime finds the model invalid or, with `lacking_kernels`, has no kernel for it."""
    if RUNTIME not in runtimes():
        return False
    try:
        program = Program(model.source, None, RUNTIME)
    except (Failure, Unavailable) as error:
        # An operator of one's own is no fault of the model.
        return not any(node.domain for node in model.graph.nodes) and (
            lacking_kernels or "NOT_IMPLEMENTED" not in str(error)
        )
    inputs = {value.name: value.tensor.current() for value in model.graph.inputs}
    # A failure on random integers tells nothing, as they may be indices.
    if not lacking_kernels or not all(state.dtype in PRECISION and state.dims is not None for state in inputs.values()):
        return False
    sampler, failures = Sampler(inputs), 0
    for wish in (sampler.distinct(), *[dict.fromkeys(sampler.names, size) for size in (1, 2, 12)]):
        if (sizes := sampler.solve(model.graph.store.conditions(), wish)) is not None:
            try:
                program.run(sampler.feeds(sizes, PLAIN))
                return False
            except (Failure, Unavailable):
                failures += 1
    return failures > 0
