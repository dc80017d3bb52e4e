"""Constants that have a formula: tables of positions, and triangular masks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..algebra.numeric import Array
from ..algebra.space import Index
from ..algebra.terms import Term, number

_FEWEST, _MOST = 3, 2**24
_LARGEST_ENTRY = 2**31


def pattern_of(array: Array) -> Callable[[Any, Index], Term] | None:
    """A function of a Reader and a point."""
    if not _FEWEST <= array.size <= _MOST or array.dtype.kind not in "biuf":
        return None
    return _triangle(array) or _evenly_spaced(array)


def _evenly_spaced(array: Array) -> Callable[[Any, Index], Term] | None:
    """Of integers that go up by a step of its own along each axis."""
    if array.dtype.kind not in "iu" or array.dtype.itemsize < 4:
        return None
    if max(-int(array.min()), int(array.max())) > _LARGEST_ENTRY:
        return None
    first, steps = int(array.flat[0]), []
    for axis in range(array.ndim):
        gaps: Array = np.diff(array.astype(np.int64), axis=axis)
        steps.append(gaps.item(0) if gaps.size else 0)
        if (gaps != steps[-1]).any():
            return None
    return lambda at, point: at.index(first + sum(step * place for step, place in zip(steps, point)))


def _triangle(array: Array) -> Callable[[Any, Index], Term] | None:
    """Of one matrix that has one value above a diagonal, and another on and below it."""
    if array.ndim < 2 or min(array.shape[-2:]) < 2 or array.size != array.shape[-2] * array.shape[-1]:
        return None
    matrix = array.reshape(array.shape[-2:])
    below, above = matrix[-1, 0], matrix[0, -1]
    edge = np.concatenate([matrix[::-1, 0], matrix[0, 1:]])
    if not ((edge == below) | (edge == above)).all() or below == above:
        return None
    shift = int((edge == below).sum()) - len(matrix)
    if (matrix != np.where(np.tri(*matrix.shape, shift, dtype=bool), below, above)).any():
        return None
    # With other values the formula would be a difference, whose rounding is measured by the larger of the two.
    if below != 0 and (below, above) != (1, 0):
        return None
    low, high = (number(item.item() + 0) for item in (below, above))
    return lambda at, point: at.within([point[-1] - point[-2] > shift], lambda: high, low)
