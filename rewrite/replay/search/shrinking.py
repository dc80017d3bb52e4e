"""Making the sizes of a counterexample as small as they can be, while the difference stays clear."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from infer.constraints import OutOfTime
from infer.dims import Cond, symbol

from ...ir.constants import Array
from ..runtimes import Feeds
from .trials import Budget, Finding, TrialRunner

_BUDGET = Budget(trials=80, first_work=2**30, seconds=20)
_CLEAR = 1e-2
"""A gap may shrink to this, or to a quarter of what it was."""


def shrunk(runner: TrialRunner, found: Finding, conditions: Sequence[Cond]) -> Finding:
    """No size becomes 0 that was not, as a difference on empty tensors is of another kind."""
    shrinking = _Shrinking(runner.anew(_BUDGET), found, conditions)
    # A counterexample that is larger than need be is still one.
    with suppress(OutOfTime):
        shrinking.run()
    return shrinking.best


class _Shrinking:
    def __init__(self, runner: TrialRunner, found: Finding, conditions: Sequence[Cond]) -> None:
        self._runner, self._conditions, self._original = runner, conditions, found
        self.best = found

    @property
    def _sizes(self) -> dict[str, int]:
        return self.best.counterexample.sizes

    def run(self) -> None:
        if self._moves_to({name: min(size, 1) for name, size in self._sizes.items()}):
            return
        for name in sorted(self._sizes, key=self._sizes.__getitem__, reverse=True):
            self._lower(name)

    def _lower(self, name: str) -> None:
        """1 and 2 are the likeliest. If neither will do, the size may be just past a threshold; else it is bisected."""
        too_small = 0
        likeliest = iter((1, 2, self._sizes[name] - 1))
        while too_small + 1 < self._sizes[name] and not self._runner.is_spent():
            aim = next(likeliest, (too_small + self._sizes[name]) // 2)
            if too_small < aim < self._sizes[name] and not self._moves_to({name: aim}):
                too_small = aim

    def _moves_to(self, aims: dict[str, int]) -> bool:
        """Each of these sizes gets at most its aim, and the others shrink only if they must."""
        sampler, target = self._runner.sampler, aims | self._sizes | aims
        bounds = [symbol(name) <= size for name, size in target.items()]
        bounds += [symbol(name) >= min(size, 1) for name, size in target.items()]
        sizes = sampler.solve([*self._conditions, *bounds], target)
        if sizes is None or sizes == self._sizes:
            return False
        for feeds in self._feeds(sizes):
            if self._runner.is_spent() or not self._runner.spend(sizes):
                break
            if (found := self._runner.run(sizes, self.best.fill, feeds)) and self._is_as_clear(found):
                self.best = found
                return True
        return False

    def _feeds(self, sizes: dict[str, int]) -> Iterator[Feeds]:
        """The first corner of the inputs, their last, and new ones of the same kind."""
        inputs = self.best.counterexample.inputs
        fresh = self._runner.sampler.feeds(sizes, self.best.fill, self._runner.spent)
        if all(new <= old for name in fresh for new, old in zip(fresh[name].shape, inputs[name].shape)):
            for last in (False, True):
                yield {name: _corner(inputs[name], array.shape, last) for name, array in fresh.items()}
        yield fresh

    def _is_as_clear(self, found: Finding) -> bool:
        """A failure does not stand in for a difference, nor the other way round."""
        if (found.counterexample.output is None) != (self._original.counterexample.output is None):
            return False
        return all(gap >= min(first / 4, _CLEAR) for gap, first in zip(found.gap, self._original.gap))


def _corner(array: Array, shape: tuple[int, ...], last: bool) -> Array:
    parts = [slice(old - new, old) if last else slice(new) for new, old in zip(shape, array.shape)]
    return np.array(array[tuple(parts)])
