"""Comparing the values of two runs."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..ir.constants import Array
from .counterexample import Difference

_PIECE = 2**20


class Tolerance(NamedTuple):
    """How far floats may be apart, as a share of the largest finite element of the tensor."""

    usual: float
    half: float
    """For types of fewer than 32 bits."""
    finite_only: bool = False
    """Overflow and NaN do not count as a difference."""
    plus_element: bool = False
    """The same share of the element itself is allowed on top."""
    least: float = 0.0
    """The gap that is allowed however small the elements are."""


def is_float(array: Array) -> bool:
    """The types that numpy lacks, such as bfloat16, have the kind V."""
    return array.dtype.kind in "fV"


def pieces_of(array: Array) -> Iterator[Array]:
    """Its elements in double precision, a few at a time: all at once would take several times its memory."""
    flat = array.reshape(-1)
    return (flat[start : start + _PIECE].astype(np.float64) for start in range(0, max(flat.size, 1), _PIECE))


def _scale(before: Array, after: Array) -> float:
    """The largest magnitude where both are finite."""
    largest = 1e-30
    for a, b in zip(pieces_of(before), pieces_of(after)):
        both = np.maximum(np.abs(a), np.abs(b))
        largest = both.max(initial=largest, where=np.isfinite(both))
    return float(largest)


def apart(before: Array, after: Array, tolerance: Tolerance) -> Array:
    """A mask of the elements in which two arrays of one type and shape differ."""
    with np.errstate(all="ignore"):
        unequal = np.asarray(before != after)
        if not is_float(before) or not unequal.any():
            return unequal
        share, scale = tolerance.half if before.dtype.itemsize < 4 else tolerance.usual, _scale(before, after)
        masks = []
        for a, b in zip(pieces_of(before), pieces_of(after)):
            finite = np.isfinite(a) & np.isfinite(b)
            mask = finite & (np.abs(a - b) > share * (scale + np.abs(b) if tolerance.plus_element else scale))
            mask &= np.abs(a - b) > tolerance.least
            masks.append(mask if tolerance.finite_only else mask | _otherwise_not_finite(a, b))
    return np.concatenate(masks).reshape(before.shape)


def _otherwise_not_finite(a: Array, b: Array) -> Array:
    return np.asarray(~(np.isfinite(a) & np.isfinite(b)) & (a != b) & ~(np.isnan(a) & np.isnan(b)))


class Discrepancy(NamedTuple):
    """How far two values are apart. It is infinite for what cannot be measured, such as another shape or a NaN."""

    absolute: float = inf
    relative: float = inf
    """As a share of the largest element."""


def largest_gap(before: Any, after: Any) -> Discrepancy:
    if not isinstance(before, np.ndarray) or before.dtype.kind not in "biufV" or _form(before) != _form(after):
        return Discrepancy()
    largest = 0.0
    with np.errstate(all="ignore"):
        for a, b in zip(pieces_of(before), pieces_of(after)):
            if _otherwise_not_finite(a, b).any():
                return Discrepancy()
            largest = float(np.abs(a - b).max(initial=largest, where=np.isfinite(a)))
        return Discrepancy(largest, largest / _scale(before, after))


def first_difference(name: str, before: Any, after: Any, tolerance: Tolerance, within: Any = True) -> Difference | None:
    """Of two tensors, sequences, maps or optionals. Of a tensor, only the elements in the mask `within` count."""
    if _form(before) != _form(after):
        return Difference(name, None, _form(before), _form(after))
    if isinstance(before, list):
        items = enumerate(zip(before, after))
        return next(filter(None, (first_difference(f"{name}[{at}]", *pair, tolerance) for at, pair in items)), None)
    if isinstance(before, dict):
        before, after = np.array(list(before.values())), np.array([after[key] for key in before])
    if not isinstance(before, np.ndarray | np.generic):
        return None
    a, b = np.asarray(before), np.asarray(after)
    mask = apart(a, b, tolerance) & within
    if not mask.any():
        return None
    index = tuple(int(at) for at in np.unravel_index(np.argmax(mask), a.shape))
    return Difference(name, index, shown_element(a, index), shown_element(b, index))


def shown_element(array: Array, index: tuple[int, ...]) -> Any:
    """A float goes through text, so that it prints with no more digits than its type has."""
    return float(str(array[index])) if is_float(array) else array.item(index)


def _form(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{'string' if value.dtype.kind in 'OU' else value.dtype}{list(value.shape)}"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map with the keys {sorted(value)}"
    return type(value).__name__
