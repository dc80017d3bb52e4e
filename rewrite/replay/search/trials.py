"""Running a pair of models on one input after another, within a budget, until they differ."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ..counterexample import Counterexample, Difference
from ..noise import real_difference
from ..pairs import Inconclusive, ProgramPair
from ..runtimes import REFERENCE, Crash, Exhausted, Feeds, Unavailable
from ..samples import Fill, Sampler

MAX_TRIALS = 600

_MAX_WORK = 2**28
"""Roughly the number of elements that all trials together may compute."""
_MAX_FIRST_WORK = 2**33
"""The same, until a first trial has run both models."""
_NODE_WORK = 1_000
_LOADING_WORK = 50_000
"""For each node of a random model, which is loaded anew for each trial."""

_MAX_SETBACKS = 6
"""Runs that crash the runtime or meet a limit. Each costs far more than its sizes tell."""

Trial: TypeAlias = tuple[dict[str, int] | None, Fill]
"""The sizes of the inputs, or None where none were found, and how to fill them."""


class TrialRunner:
    def __init__(
        self, pair: ProgramPair, sampler: Sampler, limit: int, must_fail: Callable[[dict[str, int]], bool]
    ) -> None:
        """At most `limit` inputs are tried. `must_fail` says whether the second model cannot run at some sizes."""
        self.pair, self.sampler = pair, sampler
        self.completed: list[dict[str, int]] = []
        """The sizes of each input that both models were run on."""
        self.valid_feeds: Feeds | None = None
        """The first inputs that the first model accepted."""
        self._limit, self._must_fail = limit, must_fail
        self._tried: set[tuple[object, Fill]] = set()
        self._work = self._setbacks = 0

    def first_counterexample(self, trials: Iterable[Trial]) -> Counterexample | None:
        """A trial that was made before, or that costs too much, is skipped."""
        for sizes, fill in trials:
            if len(self._tried) >= self._limit or (self.completed and self._work >= _MAX_WORK):
                break
            if self._setbacks >= _MAX_SETBACKS:
                break
            if sizes is None:
                continue
            key = tuple(sizes.items()), fill
            if key in self._tried or not self._spend(sizes):
                continue
            self._tried.add(key)
            if found := self._run(sizes, fill):
                return found
        return None

    def _spend(self, sizes: dict[str, int]) -> bool:
        """Takes the work of one trial from the budget, if that much is left."""
        program = self.pair.before
        work = len(program.nodes) * (_LOADING_WORK if program.random_nodes else _NODE_WORK) + self.sampler.work(sizes)
        if self._work + work > (_MAX_WORK if self.completed else _MAX_FIRST_WORK):
            return False
        self._work += work
        return True

    def _run(self, sizes: dict[str, int], fill: Fill) -> Counterexample | None:
        pair, feeds = self.pair, self.sampler.feeds(sizes, fill, len(self._tried))

        def judge(name: str, before: Any, after: Any) -> Difference | None:
            return real_difference((pair.before, pair.after), feeds, name, before, after, not fill.moderate)

        try:
            found = pair.compare(sizes, feeds, judge, locate=True)
        except Inconclusive as error:
            self._setbacks += isinstance(error.__cause__, Crash | Exhausted)
            return None
        except Unavailable as error:
            self._setbacks += isinstance(error, Exhausted)
            self._note_valid(feeds)
            return None
        self._note_valid(feeds)
        # The reference evaluator also fails for faults of its own.
        if found and found.output is None and pair.runtime == REFERENCE and not self._must_fail(sizes):
            return None
        self.completed.append(sizes)
        return found

    def _note_valid(self, feeds: Feeds) -> None:
        if self.valid_feeds is None:
            self.valid_feeds = feeds
