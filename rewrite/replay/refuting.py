"""The search for inputs on which two models differ. Nothing is a counterexample until both were run on it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from infer.dims import Cond

from ..proof.kernel.equality import Lead
from ..proof.verdict import Counterexample, Difference
from .differences import (
    LONG_AXIS,
    LONG_NOISE,
    NOISE,
    UNCONFIRMED_NOISE,
    confirmed,
    differing,
    earliest,
    fingerprints,
    unconfirmable,
)
from .programs import REFERENCE, Failure, Feeds, Program, Unavailable, runtimes
from .samples import MODERATE, PLAIN, Sampler, Sizes, Style

MAX_TRIALS = 600
MAX_WORK, MAX_FIRST_WORK = 2**28, 2**33
"""Roughly the elements that are computed: in all trials, and until the first has succeeded."""

NODE_WORK = 1_000
LOADING_WORK = 50_000
"""For each node of a random model, which is loaded anew for each trial."""

MAX_LEADS = 12
MAX_CASES = 24

Trial = tuple[Sizes | None, Style]


class Refuter:
    """Raises Unavailable if no runtime takes both models."""

    def __init__(
        self,
        models: Sequence[tuple[ModelProto, Path | None]],
        sampler: Sampler,
        usual: Sequence[Cond],
        rejects: Callable[[Sizes], bool],
        most_trials: int,
    ) -> None:
        """`usual` are conditions under which the first model should run. `rejects`: the second surely does not."""
        self.sampler, self.usual, self.rejects = sampler, usual, rejects
        self.trials, self._work, self._most_trials = 0, 0, most_trials
        self._tried: set[Hashable] = set()
        self._unloadable: str | None = None
        self._good: Feeds | None = None
        problem = ""
        for runtime in runtimes():
            try:
                self.before = Program(*models[0], runtime)
                try:
                    self.after = Program(*models[1], runtime)
                except Failure as failure:
                    self.after, self._unloadable = self.before, str(failure)
                break
            except (Unavailable, Failure) as error:
                problem = problem or str(error)
        else:
            raise Unavailable(problem)
        if not self.after.absent <= self.before.absent or (self.before.absent and not self.after.absent):
            raise Unavailable("their weights are in absent files that are not the same")
        if not self.after.draws <= self.before.draws:
            raise Unavailable("they draw other random numbers")

    def at_first_sight(self) -> Counterexample | None:
        """A few moderate inputs. If the first model rejects small ones, larger ones are tried."""
        for wish in (self.sampler.distinct(), *[dict.fromkeys(self.sampler.names, size) for size in (1, 32)]):
            sizes = self.sampler.solve(self.usual, wish)
            if (found := self._first((sizes, style) for style in MODERATE)) or self._good is not None:
                return found
        return None

    def outside(self, cases: Sequence[Cond], required: Sequence[Cond], stated: Sequence[Cond]) -> Counterexample | None:
        """In the cases that the assumptions of a proof exclude."""
        sampler = self.sampler
        wishes = [sampler.distinct(), dict.fromkeys(sampler.names, 1), *islice(sampler.empty_wishes(), 6)]
        return self._first(
            (sampler.solve([*premises, case], wish), PLAIN)
            for wish in wishes
            for premises in ([*stated, *required], stated)
            for case in cases[:MAX_CASES]
        )

    def thoroughly(self, leads: Sequence[Lead], stated: Sequence[Cond]) -> Counterexample | None:
        return self._first(self._trials(list(dict.fromkeys(leads))[:MAX_LEADS], stated))

    def _trials(self, leads: Sequence[Lead], stated: Sequence[Cond]) -> Iterator[Trial]:
        sampler, usual = self.sampler, self.usual
        for lead in leads:
            for wish in (sampler.distinct(), {}):
                sizes = sampler.solve([*usual, *lead.conditions], wish)
                yield from ((sizes, style) for style in chain(MODERATE, islice(sampler.styles(lead.values), 1)))
        roomy = [sampler.solve(usual, wish) for wish in (sampler.distinct(2), dict.fromkeys(sampler.names, 12))]
        values = [value for lead in leads for value in lead.values]
        yield from ((roomy[0], style) for style in sampler.styles(values))
        for wish in sampler.wishes():
            sizes = sampler.solve(usual, wish)
            yield from ((sizes, style) for style in MODERATE[:2])
        yield from ((roomy[1], style) for style in sampler.styles(values))
        for wish in islice(sampler.empty_wishes(), 30):
            yield from ((sampler.solve(premises, wish), PLAIN) for premises in (usual, stated))

    def _first(self, trials: Iterable[Trial]) -> Counterexample | None:
        for sizes, style in trials:
            if len(self._tried) >= self._most_trials or (self.trials and self._work >= MAX_WORK):
                break
            if sizes is None or (key := (tuple(sizes.items()), style)) in self._tried:
                continue
            per_node = LOADING_WORK if self.before.draws else NODE_WORK
            work = len(self.before.nodes) * per_node + self.sampler.work(sizes)
            if self._work + work <= (MAX_WORK if self.trials else MAX_FIRST_WORK):
                self._tried.add(key)
                self._work += work
                if found := self._replay(sizes, self.sampler.feeds(sizes, style, len(self._tried)), style.moderate):
                    return found
        return None

    def _replay(self, sizes: Sizes, feeds: Feeds, moderate: bool) -> Counterexample | None:
        runtime = self.before.runtime
        try:
            before = self.before.run(feeds)
        except (Failure, Unavailable):
            return None
        self._good = feeds if self._good is None else self._good
        try:
            if self._unloadable:
                raise Failure(self._unloadable)
            after = self.after.run(feeds)
        except Unavailable:
            return None
        except Failure as failure:
            # The reference evaluator also fails for faults of its own.
            sure = runtime != REFERENCE or self.rejects(sizes)
            self.trials += sure
            return Counterexample(sizes, dict(feeds), runtime, failure=str(failure)) if sure else None
        self.trials += 1
        for name in self.before.outputs:
            if output := self._difference(name, before[name], after[name], feeds, not moderate):
                first = None
                with suppress(Failure, Unavailable):
                    first = earliest(self.after, name, self.before.trace(feeds), self.after.trace(feeds))
                return Counterexample(sizes, dict(feeds), runtime, output, first or output)
        return None

    def _difference(self, name: str, before: Any, after: Any, feeds: Feeds, finite_only: bool) -> Difference | None:
        """Rounding can be amplified without bound, so a difference must also show in double precision."""
        noiseless = self.before.noiseless and self.after.noiseless
        longest = max([dim for array in feeds.values() for dim in array.shape], default=0)
        noise = 0 if noiseless else LONG_NOISE if longest > LONG_AXIS else NOISE
        found = differing(name, before, after, noise, finite_only)
        if found is None or found.index is None or noiseless:
            return found
        if isinstance(before, np.ndarray):
            if (self.before.rounds_integers or self.after.rounds_integers) and _has_large_integers(
                before, after, *feeds.values()
            ):
                return None
            with suppress(Failure, Unavailable):
                first, second = (np.asarray(program.precise(feeds)[name]) for program in (self.before, self.after))
                sure = confirmed((before, after), (first, second))
                if sure.any() and before.dtype.kind == "f":
                    floor = max(unconfirmable(program, feeds) for program in (self.before, self.after))
                    with np.errstate(all="ignore"):
                        sure = sure & ~(np.abs(before.astype(np.float64) - after) < floor)
                return differing(name, before, after, noise, finite_only, sure)
        return None if finite_only else differing(name, before, after, UNCONFIRMED_NOISE)

    def marks(self) -> list[dict[str, Hashable]]:
        """For each model, which of its tensors looked alike in one run."""
        with suppress(Failure, Unavailable):
            if self._good is not None and not self.after.draws:
                return fingerprints([self.before.trace(self._good), self.after.trace(self._good)])
        return [{}, {}]


def _has_large_integers(*arrays: Any) -> bool:
    return any(array.dtype.kind in "iu" and (np.abs(array.astype(np.float64)) >= 2**24).any() for array in arrays)
