"""The search for inputs on which two models differ. Nothing is a counterexample until both were run on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from onnx import ModelProto

from infer import FactoidError
from infer.constraints import Contradiction
from infer.dims import Cond, all_of, eq, holds, negate, symbol
from infer.graph import MAX_ARRAY_RANK
from infer.solving import Solution, State, Statement, Tensor, remove_contract, required, solve

from .counterexample import Counterexample, Difference
from .fingerprints import Fingerprint
from .inputs.uses import index_limits
from .loading import failure_by_declarations
from .noise import real_difference
from .pairs import Judge, ProgramPair
from .preparing import free_inputs
from .restrictions import Restrictions
from .runtimes import NO_EXTRAS, RUNTIME, ExtraOperators, Failure, Feeds, Unavailable, runtimes
from .samples import MODERATE, PLAIN, Fill, Sampler, costs
from .search.locating import located
from .search.precision import fills_after_proof, in_own_precision, looks_beyond_rounding
from .search.shrinking import shrunk
from .search.trials import MAX_TRIALS, Budget, Progress, Trial, TrialRunner
from .sessions.stages import MAX_STAGE_BYTES
from .thresholds import NUMBER_TYPES, thresholds

_MAX_HINTS = 12
_MAX_EXCLUDED_CASES = 24
_MAX_NODES_TO_COST = 60
"""A larger second model is not solved to learn what a run costs; it is taken to cost as the first does."""
_ROUNDING_BUDGET = Budget(trials=20, work=2**26, seconds=20)


class Hint(NamedTuple):
    """Where a counterexample may be: at sizes that meet the conditions, with these values among the elements."""

    conditions: tuple[Cond, ...]
    values: tuple[float, ...] = ()


class Refuter:
    """Looks for inputs on which `after` fails or differs from the model that was solved.

    Only runs that meet the solution's statements and the `stated` conditions count, and at most `trials` inputs are
    tried in all searches together. `renamed` has the earlier names of the outputs of the random nodes of `after`.
    With a `refusal`, the reason why `after` does not load, any inputs on which the first model runs will do.
    """

    def __init__(
        self,
        solution: Solution,
        after: ModelProto,
        after_folder: Path | None,
        stated: Sequence[Cond] = (),
        trials: int = MAX_TRIALS,
        extras: ExtraOperators = NO_EXTRAS,
        renamed: Mapping[str, str] | None = None,
        refusal: str = "",
        progress: Progress | None = None,
        restrictions: Restrictions | None = None,
    ) -> None:
        """`restrictions` are those of the solution, if the caller has them."""
        restrictions = restrictions or Restrictions(solution)
        self._max_trials = trials
        self._doubtful: list[Trial] = []
        """Those whose outputs were far apart, though not in double precision."""
        self._solution, self._after, self._stated = solution, after, [*stated, *restrictions.on_sizes()]
        self._after_folder = after_folder
        self._accepted = [*_input_conditions(solution), *self._stated]
        """The conditions under which the first model should run."""
        self._runner: TrialRunner | None = None
        self.obstacle = ""
        """Why the models cannot be run, if they cannot. Every search then finds nothing."""
        try:
            sampler = self._sampler(restrictions)
            pair = _comparable_pair(
                lambda runtime: ProgramPair(
                    solution, after, after_folder, runtime, extras, renamed, refusal, restrictions
                )
            )
        except Unavailable as error:
            self.obstacle = str(error)
        else:
            self._runner = TrialRunner(
                pair,
                sampler,
                Budget(trials),
                partial(_confirming, pair, self._doubtful),
                partial(_must_fail, after, after_folder, sampler),
                progress,
            )

    @property
    def trials(self) -> int:
        """How many inputs both models were run on."""
        return len(self._runner.completed) if self._runner else 0

    @property
    def limit_met(self) -> str:
        """What has cut the search short, if anything has besides the number of trials."""
        return self._runner.limit_met if self._runner else ""

    @property
    def has_run_on_data(self) -> bool:
        """Whether both models were run with no size at 0 that may be greater."""
        store, runs = self._solution.store, self._runner.completed if self._runner else []
        return any(all(size or store.decide(eq(symbol(name), 0)) for name, size in run.items()) for run in runs)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a counterexample rests on."""
        notes = []
        if self._runner and self._runner.pair.before.absent_weights:
            notes.append("the weights whose file is absent were filled with noise")
        if self._runner and self._runner.pair.after.random_nodes:
            notes.append("random nodes with the same output name were given the same seed")
        return tuple(notes)

    def quick_search(self) -> Counterexample | None:
        """Tries a few ordinary inputs. If the first model rejects small ones, it goes on to larger ones."""
        if self._runner is None:
            return None
        sampler = self._runner.sampler
        for target in (sampler.distinct(), sampler.uniform(1), sampler.uniform(32)):
            sizes = sampler.solve(self._accepted, target)
            found = self._search(self._runner, [(sizes, fill) for fill in (*sampler.ordinary_fills()[:1], *MODERATE)])
            if found or self._runner.valid_feeds is not None:
                return found
        return None

    def fingerprints(self) -> list[dict[str, Fingerprint]]:
        """For each model, those of its tensors on the first inputs that an earlier search found to be valid."""
        if self._runner is None or self._runner.valid_feeds is None:
            return [{}, {}]
        return self._runner.pair.fingerprints(self._runner.valid_feeds)

    def full_search(self, hints: Sequence[Hint], assumptions: Sequence[Cond], proved: bool) -> Counterexample | None:
        """Searches what a proof left open: the sizes that its `assumptions` exclude and, unless `proved`, all."""
        if self._runner is None:
            return None
        sampler = self._runner.sampler
        found = None if proved else self._search(self._runner, self._broad_trials(sampler, hints))
        if found is None and assumptions:
            excluded = [*map(negate, assumptions), *[all_of(*hint.conditions) for hint in hints]]
            found = self._search(self._runner, self._excluded_trials(sampler, excluded))
        return found

    def rounding_search(self) -> Counterexample | None:
        """Looks for ordinary inputs on which models that may be equal over the reals are far apart in floats."""
        if self._runner is None or not self._runner.completed:
            return None
        pair, sampler = self._runner.pair, self._runner.sampler
        # Most of a small number of trials are left to the full search.
        left = self._max_trials - self._runner.spent
        budget = _ROUNDING_BUDGET._replace(trials=min(_ROUNDING_BUDGET.trials, left // 8))
        # A large model is run again only if there is a reason.
        budget = budget if self._doubtful else budget._replace(first_work=budget.work)
        runner = self._runner.anew(budget, partial(in_own_precision, pair, sampler))
        choices = sampler.solve(self._accepted, sampler.distinct(2)), self._runner.completed[0]
        sizes = next(sizes for sizes in choices if sizes is not None)
        fills = fills_after_proof(sampler, sampler.thresholds.unshared)
        found = self._search(runner, [*self._doubtful, *[(sizes, fill) for fill in fills]])
        self._runner.completed += runner.completed
        self._runner.spent += runner.spent
        return found

    def run_as_shipped(
        self, models: Sequence[ModelProto], folders: Sequence[Path | None], extras: ExtraOperators
    ) -> Counterexample | None:
        """Repeats the first run with the two `models` that still have their declarations, if it can be made whole."""
        runner = self._runner
        if runner is None or runner.first_run is None or runner.pair.runtime != RUNTIME:
            return None
        if runner.pair.after.weight_bytes > MAX_STAGE_BYTES:
            return None
        sizes, feeds = runner.first_run
        failure = failure_by_declarations(models, folders, extras, feeds)
        return self._named(Counterexample(sizes, dict(feeds), RUNTIME, failure=failure)) if failure else None

    def _search(self, runner: TrialRunner, trials: Iterable[Trial]) -> Counterexample | None:
        """What is found is made small, and followed back to where it begins."""
        if (finding := runner.first_finding(trials)) is None:
            return None
        larger = finding.counterexample.inputs
        if finding.counterexample.loads:
            finding = shrunk(
                runner, finding, [*self._stated, *_those_met(self._accepted, finding.counterexample.sizes)]
            )
        found = located(runner.pair, finding.counterexample, larger)
        return self._named(replace(found, odd_mask=runner.pair.odd_mask(found.inputs)))

    def _named(self, found: Counterexample) -> Counterexample:
        return replace(found, sizes={self._solution.names.name(name): size for name, size in found.sizes.items()})

    def _broad_trials(self, sampler: Sampler, hints: Sequence[Hint]) -> Iterator[Trial]:
        """The likeliest first: the hints, many values at one size, many sizes, and at last empty tensors."""
        hints = list(dict.fromkeys(hints))[:_MAX_HINTS]
        for hint in hints:
            fills = [*MODERATE, next(sampler.fills(hint.values))]
            for target in (sampler.distinct(), {}):
                sizes = sampler.solve([*self._accepted, *hint.conditions], target)
                yield from ((sizes, fill) for fill in fills)
        fills = [*sampler.ordinary_fills(), *sampler.fills(value for hint in hints for value in hint.values)]
        small = sampler.solve(self._accepted, sampler.distinct(2))
        yield from ((small, fill) for fill in fills)
        for target in sampler.nonempty_targets():
            sizes = sampler.solve(self._accepted, target)
            yield from ((sizes, fill) for fill in MODERATE[:2])
        larger = sampler.solve(self._accepted, sampler.uniform(12))
        yield from ((larger, fill) for fill in fills)
        for target in islice(sampler.empty_targets(), 30):
            for premises in (self._accepted, self._stated):
                yield sampler.solve(premises, target), PLAIN

    def _excluded_trials(self, sampler: Sampler, cases: Sequence[Cond]) -> Iterator[Trial]:
        """The requirements were found under the assumptions, so each case is also tried without them."""
        cases = list(dict.fromkeys(cases))[:_MAX_EXCLUDED_CASES]
        requirements = [entry.condition for entry in required(self._solution)]
        for target in (sampler.distinct(), sampler.uniform(1), *islice(sampler.empty_targets(), 6)):
            for premises in ([*self._stated, *requirements], self._stated):
                for case in cases:
                    yield sampler.solve([*premises, case], target), PLAIN

    def _sampler(self, restrictions: Restrictions) -> Sampler:
        solution = self._solution
        inputs = {tensor.name: _as_declared(solution, tensor) for tensor in solution.inputs}
        if not all(state.dtype in NUMBER_TYPES and state.dims is not None for state in inputs.values()):
            raise Unavailable("an input is not a tensor of numbers with a known rank")
        if any(len(state.dims or ()) > MAX_ARRAY_RANK for state in inputs.values()):
            raise Unavailable(f"an input has a rank above {MAX_ARRAY_RANK}, which no array can have")
        work = list(costs(solution))
        if len(self._after.graph.node) <= _MAX_NODES_TO_COST:
            with suppress(Contradiction, FactoidError):
                work += costs(solve(self._after, folder=self._after_folder))
        marks = thresholds([solution.model, self._after], [solution.folder, self._after_folder])
        return Sampler(inputs, marks, work, restrictions.input_values(), index_limits(solution))


def _confirming(pair: ProgramPair, doubtful: list[Trial], sizes: dict[str, int], fill: Fill, feeds: Feeds) -> Judge:
    """A difference counts if double precision confirms it. A trial with a large one that does not is `doubtful`."""

    def judge(name: str, before: Any, after: Any) -> Difference | None:
        found = real_difference((pair.before, pair.after), feeds, name, before, after, not fill.moderate)
        if found is None and fill.moderate and all(sizes.values()) and looks_beyond_rounding(before, after):
            doubtful.append((sizes, fill))
        return found

    return judge


def _must_fail(model: ModelProto, folder: Path | None, sampler: Sampler, sizes: dict[str, int]) -> bool:
    """Whether inference, assuming nothing, finds that a model cannot run at these sizes."""
    shapes = [Statement("fact", name, str(sampler.shape(name, sizes))) for name in free_inputs(model)]
    try:
        solve(model, shapes, folder=folder, exact=True)
    except Contradiction:
        return True
    return False


def _those_met(conditions: Iterable[Cond], sizes: Mapping[str, int]) -> Iterator[Cond]:
    """A counterexample may lie at sizes that inference has assumed away."""
    for condition in conditions:
        with suppress(KeyError, ZeroDivisionError):
            if holds(condition, sizes):
                yield condition


def declared_inputs(model: ModelProto) -> dict[str, State]:
    """The inputs that must be fed, as the model declares them."""
    bare = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    bare.metadata_props.extend(model.metadata_props)
    remove_contract(bare)
    fed = set(free_inputs(model))
    bare.graph.input.extend(value for value in model.graph.input if value.name in fed)
    return {tensor.name: tensor.state for tensor in solve(bare, exact=True).inputs}


def _as_declared(solution: Solution, tensor: Tensor) -> State:
    """No size of an input is solved for another, so that the sizes which inference refuses can be tried too."""
    state = tensor.current()
    if state.dims is None:
        return state
    declared = [solution.declared_dim(tensor.name, axis) for axis in range(len(state.dims))]
    return State(state.dtype, tuple(found if dim is None else dim for dim, found in zip(declared, state.dims)))


def _input_conditions(solution: Solution) -> list[Cond]:
    store = solution.store
    solved = [eq(symbol(name), dim) for name, dim in store.known.solved.items()]
    return [condition for condition in (*store.conditions(), *solved) if store.symbols.of_inputs(condition)]


def _comparable_pair(pair_in: Callable[[str], ProgramPair]) -> ProgramPair:
    """Raises Unavailable if a difference between two runs might not be the fault of the second model."""
    pair = _load(pair_in)
    absent_before, absent_after = pair.before.absent_weights, pair.after.absent_weights
    if not absent_after <= absent_before or (absent_before and not absent_after):
        raise Unavailable("their weights are in absent files that are not the same")
    if not pair.draws_alike:
        raise Unavailable("they draw other random numbers")
    return pair


def _load(pair_in: Callable[[str], ProgramPair]) -> ProgramPair:
    """In the first runtime that has all the operators of both."""
    errors: list[Exception] = []
    for runtime in runtimes():
        try:
            pair = pair_in(runtime)
        except (Failure, Unavailable) as error:
            errors.append(error)
            continue
        if not isinstance(pair.load_error, Unavailable):
            return pair
        errors.append(pair.load_error)
    raise Unavailable(str(errors[0]))
