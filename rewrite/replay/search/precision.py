"""Holding a proof over the reals against runs in the models' own precision.

A run in double precision cannot confirm a difference here, since it only comes closer to the reals. A difference counts
instead if it is large, if it stays when the last bits of the inputs change, and if other inputs show it too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...ir.constants import Array
from ..counterexample import Difference
from ..differences import Tolerance, apart, first_difference, is_float, largest_gap
from ..pairs import Inconclusive, Judge, ProgramPair
from ..runtimes import Failure, Feeds, Unavailable
from ..samples import MODERATE, PLAIN, Fill, Sampler, around

_BEYOND_ROUNDING = Tolerance(1e-2, half=1e-1)
_LEAST_GAP = 1e-3
"""As a share of the largest input, or of 1. An output whose terms cancel is all noise, however it is measured."""

_NUDGES = 4
_STABILITY = 8
"""How many times larger a gap must be than what a nudge of the inputs does to either output."""
_OTHER_INPUTS = 3
_ORDINARY_MAGNITUDES = 1e-4, 1e4
_MAX_CONSTANTS = 4
_MAX_MASKS = 4


def fills_after_proof(sampler: Sampler, constants: Iterable[float]) -> Iterator[Fill]:
    """Each float input as a mask of zeros and ones, ordinary values, and those around the `constants`."""
    if len(sampler.float_inputs) > 1:
        yield from (Fill(floats=(0, 1), only=at) for at in sampler.float_inputs[:_MAX_MASKS])
    yield from (*sampler.ordinary_fills(), PLAIN)
    if sampler.float_inputs:
        yield Fill(floats=(0, 1))
    least, greatest = _ORDINARY_MAGNITUDES
    ordinary = [abs(number) for number in constants if least <= abs(number) <= greatest]
    for number in list(dict.fromkeys(ordinary))[:_MAX_CONSTANTS]:
        yield from around(number)
    yield from MODERATE


def looks_beyond_rounding(before: Any, after: Any) -> bool:
    return bool(_far_apart(before, after, 0, finite_only=False).any())


def in_own_precision(pair: ProgramPair, sampler: Sampler, sizes: dict[str, int], fill: Fill, feeds: Feeds) -> Judge:
    def judge(name: str, before: Any, after: Any) -> Difference | None:
        mask = _counted(before, after, fill, feeds)
        if mask.any():
            with suppress(Failure, Unavailable):
                if _is_stable(pair, feeds, name, before, after) and _recurs(pair, sampler, sizes, fill, name):
                    return first_difference(name, before, after, _BEYOND_ROUNDING, mask)
        return None

    return judge


def _counted(before: Any, after: Any, fill: Fill, feeds: Feeds) -> Array:
    floats = [np.abs(x.astype(np.float64)).max(initial=1) for x in feeds.values() if is_float(x)]
    return _far_apart(before, after, _LEAST_GAP * max(floats, default=1), finite_only=not fill.moderate)


def _far_apart(before: Any, after: Any, least: float, finite_only: bool) -> Array:
    """Where the first model gives no number, the second may give any."""
    are_arrays = isinstance(before, np.ndarray) and isinstance(after, np.ndarray)
    if not are_arrays or (before.dtype, before.shape) != (after.dtype, after.shape):
        return np.asarray(False)
    mask = apart(before, after, _BEYOND_ROUNDING._replace(finite_only=finite_only))
    if not is_float(before) or not mask.any():
        return mask
    with np.errstate(all="ignore"):
        gaps = np.abs(before.astype(np.float64) - after.astype(np.float64))
        return np.asarray(mask & np.isfinite(before) & ~(gaps <= least))


def _is_stable(pair: ProgramPair, feeds: Feeds, name: str, before: Array, after: Array) -> bool:
    """If a nudge moves an output as far as the models are apart, the input is ill-conditioned or next to a step."""
    random, gap = np.random.default_rng(0), largest_gap(before, after).absolute
    for _ in range(_NUDGES):
        nudged = {key: _nudged(array, random) for key, array in feeds.items()}
        if all(np.array_equal(nudged[key], feeds[key]) for key in feeds):
            # Zeros and ones lead to ties, which rounding may break either way.
            return is_float(before)
        for program, output in ((pair.before, before), (pair.after, after)):
            if not largest_gap(output, program.run(nudged)[name]).absolute * _STABILITY < gap:
                return False
    return True


def _nudged(array: Array, random: np.random.Generator) -> Array:
    """By enough that all roundings fall anew. The zeros and ones of a mask are exact, and stay."""
    if not is_float(array):
        return array
    step = 2.0**-17 if array.itemsize > 2 else 2.0**-9 if array.dtype == np.float16 else 2.0**-7
    wide = array.astype(np.float64)
    moved = wide * (1 + step * random.uniform(-1, 1, array.shape))
    return np.asarray(np.where(np.abs(wide) == 1, wide, moved)).astype(array.dtype)


def _recurs(pair: ProgramPair, sampler: Sampler, sizes: dict[str, int], fill: Fill, output: str) -> bool:
    """A near tie that rounding decides is a rare accident, also where the inputs are integers."""

    def judge(feeds: Feeds, name: str, before: Any, after: Any) -> Difference | None:
        mask = _counted(before, after, fill, feeds) if name == output else np.asarray(False)
        return first_difference(name, before, after, _BEYOND_ROUNDING, mask) if mask.any() else None

    for seed in range(_OTHER_INPUTS):
        feeds = sampler.feeds(sizes, fill, 2**16 + seed)
        with suppress(Inconclusive):
            if pair.compare(sizes, feeds, partial(judge, feeds)):
                return True
    return False
