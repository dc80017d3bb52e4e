"""Running a freed model at other sizes. It proves nothing, but a model that fails there is not given to the user."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import prod

import numpy as np

from infer.dims import evaluate
from infer.solving import Solution
from infer.values import Carried, Origins, conditions_to_run

from ..ir.schemas import NUMPY_TYPES
from ..replay import CustomOps, ExtraOperators, Program, libraries
from ..replay.checking import TOLERANCE
from ..replay.differences import first_difference
from ..replay.inputs.uses import index_limits
from ..replay.runtimes import RUNTIME, SEARCH_LIMITS, Failure, Feeds, Unavailable, runtimes
from ..replay.samples import MODERATE, PLAIN, Fill, Sampler
from .request import SizeRequest
from .result import Blocked

_BYTES = Fill(high=256)


class NotTested(Exception):
    """Says why."""


def run_at_other_sizes(
    solution: Solution, request: SizeRequest, origins: Mapping[str, Origins], custom_ops: CustomOps
) -> dict[str, int]:
    """Returns the sizes. Raises Blocked or NotTested. `origins` are those of the batches."""
    inputs = {tensor.name: tensor.current() for tensor in solution.inputs}
    if RUNTIME not in runtimes():
        raise NotTested("ONNX Runtime is not installed")
    if any(state.dims is None or state.dtype not in NUMPY_TYPES for state in inputs.values()):
        raise NotTested("an input is not a tensor of numbers with a known rank")
    sampler = Sampler(inputs, values=solution.stated_values, index_limits=index_limits(solution))
    conditions, fill = conditions_to_run(solution), (*sampler.ordinary_fills(), PLAIN)[0]
    old = sampler.solve(conditions, sampler.distinct() | request.sizes)
    grown = {name: size + 2 if name in origins else size + size // 2 for name, size in request.sizes.items()}
    other = sampler.solve(conditions, sampler.distinct() | grown)
    if old is None or other is None:
        raise NotTested("the solver found no sizes that are small enough")
    old = {**old, **request.sizes}
    extras = ExtraOperators(libraries(custom_ops))
    try:
        Program(request.old.model, solution.folder, RUNTIME, extras, limits=SEARCH_LIMITS).run(sampler.feeds(old, fill))
    except (Failure, Unavailable) as error:
        raise NotTested(f"the original does not run on generated inputs: {error}") from None
    named = {solution.names.name(name): size for name, size in other.items()}
    try:
        program = Program(solution.model, solution.folder, RUNTIME, extras, limits=SEARCH_LIMITS)
        program.run(sampler.feeds(other, fill))
        for name, own in origins.items():
            if request.sizes[name] == 1 and not program.random_nodes:
                candidates = (sampler.feeds(other, each) for each in (fill, *MODERATE, _BYTES))
                _check_last_sample(program, candidates, request.axes_of(name), own, other)
    except Failure as error:
        at = ", ".join(f"{name}={size}" for name, size in named.items())
        raise Blocked(f"the mended model fails at {at}: {error}") from None
    except Unavailable as error:
        raise NotTested(str(error)) from None
    return named


def _check_last_sample(
    program: Program, candidates: Iterable[Feeds], axes: Mapping[str, int], origins: Origins, sizes: Mapping[str, int]
) -> None:
    """A batch may round otherwise, which some inputs amplify. A wrong mend shows on all of them."""
    differing = None
    for feeds in candidates:
        with suppress(Failure):
            alone = program.run({name: x.take([-1], axes[name]) if name in axes else x for name, x in feeds.items()})
            differing = _first_differing(program.run(feeds), alone, origins, sizes)
            if differing is None:
                return
    if differing:
        raise Blocked(f"in runs of the mended model, '{differing}' of a sample is not what that sample gives alone")


def _first_differing(results: Feeds, alone: Feeds, origins: Origins, sizes: Mapping[str, int]) -> str | None:
    for name, expected in alone.items():
        origin = origins.of(name)
        if isinstance(origin, Carried) and isinstance(expected, np.ndarray) and expected.size:
            blocks = evaluate(origin.place.outer, sizes) * prod(expected.shape[: origin.place.axis])
            last = results[name].reshape(blocks, -1, expected.size // blocks)[:, -1].reshape(expected.shape)
            if first_difference(name, expected, last, TOLERANCE):
                return name
    return None
