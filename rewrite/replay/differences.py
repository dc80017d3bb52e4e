"""Comparing the values of two runs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..ir.constants import Array
from .counterexample import Difference


class Tolerance(NamedTuple):
    """How far floats may be apart, as a share of the largest finite element of the tensor."""

    usual: float
    half: float
    """For types of fewer than 32 bits."""
    finite_only: bool = False
    """Overflow and NaN do not count as a difference."""
    plus_element: bool = False
    """The same share of the element itself is allowed on top."""


def is_float(array: Array) -> bool:
    """The types that numpy lacks, such as bfloat16, have the kind V."""
    return array.dtype.kind in "fV"


def apart(before: Array, after: Array, tolerance: Tolerance) -> Array:
    """A mask of the elements in which two arrays of one type and shape differ."""
    if not is_float(before):
        return np.asarray(before != after)
    share = tolerance.half if before.dtype.itemsize < 4 else tolerance.usual
    a, b = before.astype(np.float64), after.astype(np.float64)
    finite = np.isfinite(a) & np.isfinite(b)
    scale = max(np.abs(side[finite]).max(initial=1e-30) for side in (a, b))
    if tolerance.plus_element:
        scale = scale + np.abs(b)
    with np.errstate(all="ignore"):
        mask = finite & (np.abs(a - b) > share * scale)
    if not tolerance.finite_only:
        mask = mask | (~finite & (a != b) & ~(np.isnan(a) & np.isnan(b)))
    return np.asarray(mask)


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
    return Difference(name, index, _element(a, index), _element(b, index))


def _element(array: Array, index: tuple[int, ...]) -> Any:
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
