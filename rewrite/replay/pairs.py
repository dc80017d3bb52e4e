"""Running two models on the same inputs and comparing what they give."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from onnx import ModelProto

from infer.solving import Solution

from .counterexample import Counterexample, Difference
from .fingerprints import Fingerprint
from .inputs.masks import odd_mask
from .programs import Program
from .restrictions import Restrictions
from .runtimes import SEARCH_LIMITS, Crash, ExtraOperators, Failure, Feeds, Unavailable
from .sessions.weights import WeightFile

Judge: TypeAlias = Callable[[str, Any, Any], Difference | None]
"""Finds a difference that matters, given the name of an output and its two values."""

_MORE_TRIPS = 4
"""The loops of the second model may make so many times the trips, so that a near miss does not cut off only them."""


class Inconclusive(Exception):
    """The first model gives no result on these inputs, so they say nothing about the second."""


class RuledOut(Inconclusive):
    """The run of the first model breaks what is stated."""


class ProgramPair:
    """A solved model and another in one runtime. Raises Failure or Unavailable if the first does not load."""

    def __init__(
        self,
        solution: Solution,
        after: ModelProto,
        after_folder: Path | None,
        runtime: str,
        extras: ExtraOperators,
        renamed: Mapping[str, str] | None = None,
        refusal: str = "",
        restrictions: Restrictions | None = None,
    ) -> None:
        """`renamed` has the names that the outputs of the second model's random nodes have in the first.

        `refusal` says why the second does not load, if that is known already. `restrictions` are the solution's.
        """
        self.runtime = runtime
        self.restrictions = restrictions or Restrictions(solution)
        # What the two models have in common is then stored once.
        before, folder = WeightFile.of(after_folder).lightened(solution.model, solution.folder)
        self.before = Program(before, folder, runtime, extras, limits=SEARCH_LIMITS)
        self._inner = self.before.runner_of(self.restrictions.inner) if self.restrictions.inner else None
        self.load_error: Failure | Unavailable | None = None
        """Why the second model does not load. `after` is then the first model."""
        try:
            if refusal:
                raise Failure(refusal)
            max_trips = _MORE_TRIPS * self.before.max_trips
            self.after = Program(after, after_folder, runtime, extras, renamed, max_trips, SEARCH_LIMITS)
        except (Failure, Unavailable) as error:
            self.after, self.load_error = self.before, error

    @property
    def draws_alike(self) -> bool:
        """Whether each random node of the second model is seeded as one of the first is."""
        return self.after.random_nodes <= self.before.random_nodes

    def compare(self, sizes: dict[str, int], feeds: Feeds, judge: Judge) -> Counterexample | None:
        """None if the outputs agree.

        Raises Inconclusive, or Unavailable if the runtime cannot run the second model.
        """
        try:
            if not self.restrictions.allow({**feeds, **(self._inner(feeds) if self._inner else {})}):
                raise RuledOut("they break what is stated")
            before = self.before.run(feeds)
        except (Failure, Unavailable) as error:
            raise Inconclusive(str(error)) from error
        found = self._against(before, sizes, feeds, judge)
        if found and found.loads and self.restrictions.ordinary_masks and self.odd_mask(feeds):
            raise RuledOut("their masks are not ordinary")
        return found

    def odd_mask(self, feeds: Feeds) -> str:
        return odd_mask((self.before, self.after), feeds)

    def _against(
        self, before: Mapping[str, Any], sizes: dict[str, int], feeds: Feeds, judge: Judge
    ) -> Counterexample | None:
        try:
            after = self._run_second(feeds)
        except Failure as failure:
            return Counterexample(sizes, dict(feeds), self.runtime, failure=str(failure), loads=not self.load_error)
        for name in self.before.outputs:
            if difference := judge(name, before[name], after[name]):
                return Counterexample(sizes, dict(feeds), self.runtime, difference, difference)
        return None

    def _run_second(self, feeds: Feeds) -> dict[str, Any]:
        if self.load_error:
            raise self.load_error
        with suppress(Crash):
            return self.after.run(feeds)
        # Another model may have damaged the worker. A crash counts only if it happens again in the new one.
        return self.after.run(feeds)

    def fingerprints(self, feeds: Feeds) -> list[dict[str, Fingerprint]]:
        """For each model, those of its tensors in this run."""
        if self.draws_alike:
            with suppress(Failure, Unavailable):
                return [program.fingerprints(feeds) for program in (self.before, self.after)]
        return [{}, {}]
