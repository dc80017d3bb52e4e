"""Running a model and its rewrite in ONNX Runtime, at sizes that the solver picks. It is a test, not a proof."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from onnx import ModelProto

from infer.graph import MAX_ARRAY_RANK
from infer.solving import Solution, value_in
from infer.values import conditions_to_run

from ..ir.schemas import NUMPY_TYPES
from ..wording import counted
from .counterexample import Counterexample, Difference
from .differences import Tolerance, first_difference
from .inputs.uses import index_limits
from .loading import check_loading
from .pairs import Inconclusive, Judge, ProgramPair, RuledOut
from .runtimes import (
    RUNTIME,
    CustomOps,
    Exhausted,
    ExtraOperators,
    Failure,
    Feeds,
    Unavailable,
    libraries,
    require_runtime,
)
from .samples import MODERATE, Fill, Sampler
from .sessions.weights import WeightFile
from .thresholds import thresholds

TOLERANCE = Tolerance(1e-3, half=1e-2, plus_element=True)

_OF_SIGMOID = TOLERANCE._replace(least=2**-20)
"""The kernel's error is a share of 1, and not of its result. So it is all that a map without a detection holds."""


class RunCheck(NamedTuple):
    """What came of running a model and its rewrite on the same inputs. It is true only if they gave the same."""

    verdict: Literal["same", "different", "undecided"]
    detail: str
    sizes: list[dict[str, int]]
    """The sizes at which both models were run. A difference is at the last of them."""

    def __bool__(self) -> bool:
        return self.verdict == "same"

    def __str__(self) -> str:
        return f"{self.verdict}; {self.detail}"


def check_rewrite(
    solution: Solution, after: ModelProto, custom_ops: CustomOps = (), renamed: Mapping[str, str] | None = None
) -> RunCheck:
    """Compares the model that was solved with `after`, on inputs that meet the solution's statements and conditions.

    `renamed` has the names that the outputs of the random nodes of `after` had before.
    """
    require_runtime()
    # An input with a default is left to it, unless a value is stated for it.
    defaults = {tensor.name for tensor in solution.model.graph.initializer} - solution.stated_values.keys()
    inputs = {tensor.name: tensor.current() for tensor in solution.inputs if tensor.name not in defaults}
    for name, state in inputs.items():
        if state.dims is None or state.dtype not in NUMPY_TYPES:
            return RunCheck("undecided", f"input '{name}' is not a tensor of numbers with a known rank", [])
        if len(state.dims) > MAX_ARRAY_RANK:
            return RunCheck("undecided", f"input '{name}' has rank {len(state.dims)}, which no array can have", [])
    extras, file = ExtraOperators(libraries(custom_ops)), WeightFile()
    models, folders = zip(*[file.lightened(model, solution.folder) for model in (solution.model, after)])
    try:
        refusal = check_loading(models, folders, extras).refusal
        pair = ProgramPair(solution, models[1], folders[1], RUNTIME, extras, renamed, refusal)
    except (Failure, Unavailable) as error:
        return RunCheck("undecided", f"ONNX Runtime does not load the original: {error}", [])
    if isinstance(pair.load_error, Exhausted):
        return RunCheck("undecided", f"the rewritten model was not loaded: {pair.load_error}", [])
    if pair.load_error:
        return RunCheck("different", f"ONNX Runtime loads only the original: {pair.load_error}", [])
    values = {name: value_in(solution.store, value) for name, value in pair.restrictions.input_values().items()}
    marks = thresholds([solution.model, after]) if pair.restrictions.inner else None
    return _run(pair, Sampler(inputs, marks, values=values, index_limits=index_limits(solution)), solution)


def _run(pair: ProgramPair, sampler: Sampler, solution: Solution) -> RunCheck:
    compared: list[dict[str, int]] = []
    sigmoids = {node.output[0] for node in solution.model.graph.node if node.op_type == "Sigmoid"}

    def judge(name: str, before: Any, after: Any) -> Difference | None:
        return first_difference(name, before, after, _OF_SIGMOID if name in sigmoids else TOLERANCE)

    obstacle = "the solver found no sizes that are small enough"
    for seed, sizes in enumerate(_sizes(sampler, solution)):
        named = {solution.names.name(name): size for name, size in sizes.items()}
        try:
            found = _compare(pair, named, (sampler.feeds(sizes, fill, seed) for fill in _fills(sampler)), judge)
        except Exhausted as error:
            return RunCheck("undecided", f"the rewritten model was not run to its end: {error}", compared)
        except Inconclusive as error:
            obstacle = f"the original ran on none of the inputs: {error}"
            continue
        compared.append(named)
        if found and found.output and pair.before.random_nodes and not pair.draws_alike:
            return RunCheck("undecided", "the two models draw other random numbers", compared)
        if found:
            return RunCheck("different", _describe(found), compared)
    if not compared:
        return RunCheck("undecided", obstacle, compared)
    detail = f"the outputs agree on {counted(len(compared), 'random input')}"
    if pair.before.absent_weights:
        detail += ", with noise for the weights that are absent"
    return RunCheck("same", detail, compared)


def _fills(sampler: Sampler) -> list[Fill]:
    """Only those at which rounding stays within the tolerance."""
    return [*MODERATE, *[fill for fill in sampler.fills() if fill.moderate]]


def _compare(
    pair: ProgramPair, sizes: dict[str, int], candidates: Iterable[Feeds], judge: Judge
) -> Counterexample | None:
    """On the first inputs that are not ruled out. Raises Inconclusive."""
    for feeds in candidates:
        try:
            return pair.compare(sizes, feeds, judge)
        except RuledOut:
            continue
        except Exhausted:
            raise
        except Unavailable as error:
            # A rewrite must not need a kernel that the original does without.
            return Counterexample(sizes, dict(feeds), RUNTIME, failure=str(error))
    raise Inconclusive("all that were tried break what is stated")


def _sizes(sampler: Sampler, solution: Solution) -> Iterator[dict[str, int]]:
    """Distinct ones, 1, larger ones, and empty caches; each moved to the nearest that the model accepts."""
    larger = {name: size + 9 for name, size in sampler.distinct(2).items()}
    caches = [name for name in sampler.names if name in solution.store.symbols.may_be_empty]
    seen, conditions = [], conditions_to_run(solution)
    for target in (sampler.distinct(), sampler.uniform(1), larger, sampler.distinct_but(caches, 0, shift=1)):
        sizes = sampler.solve(conditions, target)
        if sizes is not None and sizes not in seen:
            seen.append(sizes)
            yield sizes


def _describe(found: Counterexample) -> str:
    at = f" at {', '.join(f'{name}={size}' for name, size in found.sizes.items())}" if found.sizes else ""
    if (difference := found.output) is None:
        return f"the rewritten model fails{at}: {found.failure}"
    element = "" if difference.index is None else f" in element {list(difference.index)}"
    return f"'{difference.tensor}' was {difference.before} and is {difference.after}{element}{at}"
