"""Running a pair of models on one input after another, within a budget, until they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic
from typing import Any, NamedTuple, TypeAlias

from infer.constraints import OutOfTime, check_time, time_limit

from ..counterexample import Counterexample, Difference
from ..differences import Discrepancy, largest_gap
from ..pairs import Inconclusive, Judge, ProgramPair
from ..runtimes import REFERENCE, Crash, Exhausted, Feeds, Unavailable
from ..samples import Fill, Sampler

MAX_TRIALS = 600

_NODE_WORK = 1_000
_LOADING_WORK = 50_000
"""For each node of a model that is loaded anew for each trial: a random one, or one that runs in stages."""
_WEIGHT_BYTES_A_WORK = 32
_MAX_SETBACKS = 6
"""Runs that crash the runtime or meet a limit. Each costs far more than its sizes tell."""
_MAX_CONSIDERED = 4 * MAX_TRIALS
"""Finding the sizes of a trial takes time, even if it is then skipped."""

Trial: TypeAlias = tuple[dict[str, int] | None, Fill]
"""The sizes of the inputs, or None where none were found, and how to fill them."""
JudgeOf: TypeAlias = Callable[[dict[str, int], Fill, Feeds], Judge]
Progress: TypeAlias = Callable[[str, int, int], None]
"""Is told the stage of the work, how many of its steps are done, and how many it may have."""


class Budget(NamedTuple):
    trials: int
    work: int = 2**28
    """Roughly the number of elements that all trials together may compute."""
    first_work: int = 2**33
    """The same, until a first trial has run both models."""
    seconds: float = 40
    """Only loops and sizes that depend on data take this long, as no count of work foresees them."""


class Finding(NamedTuple):
    counterexample: Counterexample
    fill: Fill
    gap: Discrepancy


class TrialRunner:
    def __init__(
        self,
        pair: ProgramPair,
        sampler: Sampler,
        budget: Budget,
        judge_of: JudgeOf,
        must_fail: Callable[[dict[str, int]], bool],
        progress: Progress | None = None,
    ) -> None:
        """`must_fail` says whether the second model cannot run at some sizes."""
        self.pair, self.sampler = pair, sampler
        self.completed: list[dict[str, int]] = []
        """The sizes of each input that both models were run on."""
        self.valid_feeds: Feeds | None = None
        """The first inputs that the first model accepted."""
        self.first_run: tuple[dict[str, int], Feeds] | None = None
        """The first sizes and inputs that both models were run on."""
        self.limit_met = ""
        """What has cut the search short, in words."""
        self.spent = 0
        """How many inputs were tried."""
        self._budget, self._judge_of, self._must_fail, self._progress = budget, judge_of, must_fail, progress
        self._tried: set[tuple[object, Fill]] = set()
        self._work = self._setbacks = 0
        self._seconds = 0.0
        self._out_of_time = f"the search stopped at its limit of {budget.seconds:g} s of runs"

    def anew(self, budget: Budget, judge_of: JudgeOf | None = None) -> TrialRunner:
        """For the same models, with a budget of its own."""
        judge_of = judge_of or self._judge_of
        runner = TrialRunner(self.pair, self.sampler, budget, judge_of, self._must_fail, self._progress)
        runner.first_run = self.first_run
        return runner

    def first_finding(self, trials: Iterable[Trial]) -> Finding | None:
        """A trial that was made before, or that costs too much, is skipped."""
        for sizes, fill in islice(trials, _MAX_CONSIDERED):
            if self.is_spent():
                break
            if sizes is None or (key := (tuple(sizes.items()), fill)) in self._tried or not self.spend(sizes):
                continue
            self._tried.add(key)
            if found := self.run(sizes, fill, self.sampler.feeds(sizes, fill, self.spent)):
                return found
        return None

    def is_spent(self) -> bool:
        budget = self._budget
        if self._seconds >= budget.seconds:
            self.limit_met = self._out_of_time
            return True
        is_out_of_work = bool(self.completed) and self._work >= budget.work
        return is_out_of_work or self.spent >= budget.trials or self._setbacks >= _MAX_SETBACKS

    def spend(self, sizes: dict[str, int]) -> bool:
        """Takes one trial from the budget, if enough work is left for it."""
        program = self.pair.before
        work = len(program.nodes) * (_LOADING_WORK if program.loads_for_each_run else _NODE_WORK)
        work += program.weight_bytes // _WEIGHT_BYTES_A_WORK + self.sampler.work(sizes)
        if self._work + work > (self._budget.work if self.completed else self._budget.first_work):
            if not self.spent:
                self.limit_met = "a single run would be more work than the search may do"
            return False
        self._work += work
        self.spent += 1
        return True

    def run(self, sizes: dict[str, int], fill: Fill, feeds: Feeds) -> Finding | None:
        if self._progress:
            self._progress("running both models", self.spent, self._budget.trials)
        started = monotonic()
        try:
            # The very first run of a large model may take longer than all the rest may.
            with time_limit(self._budget.seconds - self._seconds if self.first_run else None):
                return self._run(sizes, fill, feeds)
        except OutOfTime:
            check_time()
            self.limit_met = self._out_of_time
            return None
        finally:
            self._seconds += monotonic() - started

    def _run(self, sizes: dict[str, int], fill: Fill, feeds: Feeds) -> Finding | None:
        judge, gaps = self._judge_of(sizes, fill, feeds), [Discrepancy()]

        def measuring(name: str, before: Any, after: Any) -> Difference | None:
            if difference := judge(name, before, after):
                gaps.append(largest_gap(before, after))
            return difference

        try:
            found = self.pair.compare(sizes, feeds, measuring)
        except Inconclusive as error:
            self._note_setback("first", error.__cause__)
            return None
        except Unavailable as error:
            self._note_setback("second", error)
            self._note_valid(feeds)
            return None
        self._note_valid(feeds)
        # The reference evaluator also fails for faults of its own.
        if found and found.output is None and self.pair.runtime == REFERENCE and not self._must_fail(sizes):
            return None
        self.completed.append(sizes)
        self.first_run = self.first_run or (sizes, feeds)
        return Finding(found, fill, gaps[-1]) if found else None

    def _note_setback(self, model: str, error: BaseException | None) -> None:
        if isinstance(error, Crash | Exhausted):
            self._setbacks += 1
            self.limit_met = f"on some inputs of the {model} model, {error}"

    def _note_valid(self, feeds: Feeds) -> None:
        if self.valid_feeds is None:
            self.valid_feeds = feeds
