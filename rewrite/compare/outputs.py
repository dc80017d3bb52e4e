"""The distance between the two values of an output, over all runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ..ir.constants import Array
from ..replay.differences import is_float, shown_element
from .results import OutputError, WorstElement

_CHUNK = 2**20
"""So many elements are widened to doubles at a time."""

Severity: TypeAlias = tuple[bool, bool, bool, float]
"""Of one run: whether a NaN or infinity is unmatched, a shape differs, the tolerance is passed; the relative error."""


class _Incomparable(Exception):
    """Two values have no elements that correspond."""


class OutputMeter:
    """An element is within the tolerance if `|b - a| <= atol + rtol * |a|`. Integers get no `rtol`."""

    def __init__(self, name: str, second_name: str, atol: float, rtol: float) -> None:
        self.error = OutputError(name, second_name)
        self._atol, self._rtol = atol, rtol
        self._rows = self._agreeing_rows = 0
        self._worst_excess = 0.0

    def add(self, run: int, first: Any, second: Any) -> Severity:
        try:
            pairs = list(_arrays(first, second, ()))
        except _Incomparable as mismatch:
            self.error = replace(self.error, mismatch=self.error.mismatch or str(mismatch))
            return False, True, True, 0.0
        earlier, norms = self.error, Norms()
        for place, a, b in pairs:
            for start in range(0, a.size, _CHUNK):
                chunk = slice(start, start + _CHUNK)
                excess = self._add_elements(a.ravel()[chunk], b.ravel()[chunk], norms)
                if excess.max() > self._worst_excess:
                    self._worst_excess = excess.max()
                    index = tuple(map(int, np.unravel_index(start + excess.argmax(), a.shape)))
                    worst = WorstElement(run, (*place, *index), shown_element(a, index), shown_element(b, index))
                    self.error = replace(self.error, worst=worst)
            self._add_rows(a, b)
        self.error = error = replace(
            self.error,
            relative=_extreme(max, earlier.relative, norms.relative),
            cosine=_extreme(min, earlier.cosine, norms.cosine),
            top1=self._agreeing_rows / self._rows if self._rows else None,
        )
        return error.not_finite > earlier.not_finite, False, error.beyond > earlier.beyond, norms.relative or 0.0

    def _add_elements(self, a: Array, b: Array, norms: Norms) -> Array:
        """Returns by how much each element is past the tolerance."""
        error = self.error
        if not (_is_number(a) and _is_number(b)):
            excess = np.asarray(a != b, np.float64)
            self.error = replace(error, elements=error.elements + a.size, beyond=error.beyond + int(excess.sum()))
            return excess
        x, y = a.astype(np.float64), b.astype(np.float64)
        finite, both_nan = np.isfinite(x) & np.isfinite(y), np.isnan(x) & np.isnan(y)
        unmatched = ~finite & ~both_nan & (x != y)
        with np.errstate(all="ignore"):
            if is_float(a) or is_float(b):
                gap, allowed = np.abs(y - x), self._atol + self._rtol * np.abs(x)
                norms.add(x[finite], y[finite])
            else:
                # Doubles cannot tell large integers apart, and an unsigned difference cannot overflow.
                gap = np.where(a > b, _unsigned(a) - _unsigned(b), _unsigned(b) - _unsigned(a)).astype(np.float64)
                allowed = np.asarray(self._atol)
            excess = np.where(finite, gap - allowed, np.where(unmatched, np.inf, 0))
        self.error = replace(
            error,
            elements=error.elements + int((~both_nan).sum()),
            beyond=error.beyond + int((excess > 0).sum()),
            absolute=_extreme(max, error.absolute, float(gap[finite].max()) if finite.any() else None),
            not_finite=error.not_finite + int(unmatched.sum()),
            both_nan=error.both_nan + int(both_nan.sum()),
        )
        return excess

    def _add_rows(self, a: Array, b: Array) -> None:
        """Rows lie along the last axis that is longer than 1. The first of several axes is the batch, so never that."""
        axes = [axis for axis in range(a.ndim > 1, a.ndim) if a.shape[axis] > 1]
        if axes and a.size and is_float(a) and _is_number(b):
            axis = axes[-1]
            counted = ~np.isnan(a).any(axis)
            self._rows += int(counted.sum())
            self._agreeing_rows += int((counted & ~np.isnan(b).any(axis) & (a.argmax(axis) == b.argmax(axis))).sum())


class Norms:
    """The Euclidean norms of two vectors and of their difference, which are given piece by piece."""

    def __init__(self) -> None:
        self.first = self.second = self.difference = 0.0
        self._is_empty = True

    def add(self, a: Array, b: Array) -> None:
        """Of finite doubles. They are scaled first, as their squares may overflow or vanish."""
        self._is_empty &= not a.size
        if scale := float(max(np.abs(a).max(initial=0), np.abs(b).max(initial=0))):
            a, b = a / scale, b / scale
            self.first = math.hypot(self.first, scale * float(np.linalg.norm(a)))
            self.second = math.hypot(self.second, scale * float(np.linalg.norm(b)))
            self.difference = math.hypot(self.difference, scale * float(np.linalg.norm(b - a)))

    @property
    def relative(self) -> float | None:
        if self._is_empty:
            return None
        return self.difference / self.first if self.first else math.inf if self.difference else 0.0

    @property
    def cosine(self) -> float | None:
        """By the law of cosines. A vector of zeros has no direction."""
        if not (self.first and self.second):
            return None
        stretch = abs(self.first - self.second)
        turn = (self.difference - stretch) / self.first * ((self.difference + stretch) / self.second)
        return min(max(1 - turn / 2, -1.0), 1.0)


def _arrays(a: Any, b: Any, place: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
    """The tensors that correspond in two tensors, sequences, maps or optionals."""
    if _form(a) != _form(b):
        item = f"item {', '.join(map(str, place))} is " if place else ""
        raise _Incomparable(f"{item}{_form(a)} in the first model and {_form(b)} in the second")
    if isinstance(a, list):
        for at, (x, y) in enumerate(zip(a, b)):
            yield from _arrays(x, y, (*place, at))
    elif isinstance(a, dict):
        yield place, np.array(list(a.values())), np.array([b[key] for key in a])
    elif a is not None:
        yield place, np.asarray(a), np.asarray(b)


def _form(value: Any) -> str:
    """Tensors of numbers have one form, whatever their types."""
    if value is None:
        return "absent"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map with the keys {sorted(value)}"
    array = np.asarray(value)
    return f"{'' if _is_number(array) else 'string'}{list(array.shape)}"


def _is_number(array: Array) -> bool:
    return array.dtype.kind not in "OUS"


def _unsigned(array: Array) -> Array:
    return array.astype(np.uint64)


def _extreme(pick: Callable[..., float | None], *figures: float | None) -> float | None:
    return pick([figure for figure in figures if figure is not None], default=None)
