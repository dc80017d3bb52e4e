"""Small samples of the tensors of a run, by which tensors that look alike are found."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from itertools import permutations
from math import isclose, prod
from typing import Any, NamedTuple

import numpy as np

from ..ir.constants import Array

_MOST_SAMPLED = 251
_MOST_AXES = 5
_PEAKS, _MOST_SORTED = 6, 2**22
MASK_MAGNITUDE = 1e8
"""Larger values stand for a mask, and say nothing about the scale of a tensor."""


class Fingerprint(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    sample: Array
    """At places that depend on the number of elements alone."""
    block: Array
    """At places along each axis that depend on its size alone, so that it is transposed with the tensor."""
    peaks: frozenset[int]
    """The places of its few greatest elements, in row-major order."""
    mass: float
    """The sum of the magnitudes of its elements, if it has `peaks`. No change of layout changes that."""


def fingerprint(value: Any) -> Fingerprint | None:
    """None for anything but a tensor of real numbers."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OUc":
        return None
    sample = value.ravel()[:: value.size // _MOST_SAMPLED + 1]
    places = [sorted({size // 3, size // 2, size - 1}) for size in value.shape]
    block = value[np.ix_(*places)] if value.size and value.ndim <= _MOST_AXES else np.zeros(0)
    return Fingerprint(value.dtype, value.shape, _finite(sample), _finite(block), *_peaks_and_mass(value))


def _peaks_and_mass(value: Array) -> tuple[frozenset[int], float]:
    """They are not needed of a tensor with too few axes to hold heads."""
    if value.dtype.kind != "f" or not 3 <= value.ndim <= _MOST_AXES or not _PEAKS <= value.size <= _MOST_SORTED:
        return frozenset(), 0.0
    with np.errstate(all="ignore"):
        mass = float(np.abs(value).sum(dtype=np.float64))
    return frozenset(np.argpartition(value, -_PEAKS, axis=None)[-_PEAKS:].tolist()), mass


def _finite(array: Array) -> Array:
    return np.asarray(np.nan_to_num(array.astype(np.float64), nan=0.5, posinf=1e300, neginf=-1e300))


def _tolerance(sample: Array, dtype: np.dtype[Any]) -> Array:
    ordinary = np.abs(sample[np.abs(sample) < MASK_MAGNITUDE])
    typical = float(ordinary.mean()) if ordinary.size else 0.0
    return np.asarray((1e-4 if dtype.itemsize > 2 else 1e-2) * (np.abs(sample) + typical))


class Marks:
    """Gives tensors that look alike the same mark."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[list[Array], list[float]]] = {}
        """The samples, and one element of each, which tells most of them apart."""

    def of_all(self, fingerprints: Mapping[str, Fingerprint]) -> dict[str, Hashable]:
        return {name: self.of(found) for name, found in fingerprints.items()}

    def of(self, found: Fingerprint) -> Hashable:
        """That of the latest sample that this one is close to."""
        form, sample = (found.dtype, found.shape), found.sample
        samples, probes = self._seen.setdefault(form, ([], []))
        bound, place = _tolerance(sample, found.dtype), len(sample) // 2
        probe, slack = (float(part[place : place + 1].sum()) for part in (sample, bound))
        for at in np.flatnonzero(np.abs(np.array(probes) - probe) <= slack)[::-1].tolist():
            if (np.abs(samples[at] - sample) <= bound).all():
                return form, at
        samples.append(sample)
        probes.append(probe)
        return form, len(samples) - 1


class Rearrangements:
    """Finds the tensors that look like another but for a reshape or a transposition."""

    def __init__(self, fingerprints: Mapping[str, Fingerprint]) -> None:
        self._by_size: dict[Hashable, list[tuple[str, Fingerprint, float, float]]] = {}
        for name, found in fingerprints.items():
            self._by_size.setdefault((found.dtype, prod(found.shape)), []).append((name, found, *_weights(found)))

    def of(self, wanted: Fingerprint) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Each with the order of its axes in which its elements are those wanted."""
        weights, alike = _weights(wanted), self._by_size.get((wanted.dtype, prod(wanted.shape)), ())
        for name, other, *others in alike:
            same_sample, same_block = (a > 0 and abs(a - b) <= a / 100 for a, b in zip(weights, others))
            axes = tuple(range(len(other.shape)))
            if same_sample and _is_close(other.sample, wanted.sample, wanted.dtype):
                yield name, axes
            elif same_block:
                yield from ((name, order) for order in permutations(axes) if _is_transposed(other, order, wanted))
        # A block does not survive a reshape, as when heads are joined after they were transposed.
        for name, other, *_ in alike:
            if other.peaks and isclose(other.mass, wanted.mass, rel_tol=1e-5 if wanted.dtype.itemsize > 2 else 1e-3):
                orders = permutations(range(len(other.shape)))
                yield from ((name, order) for order in orders if _moves_peaks(other, order, wanted))


def _weights(found: Fingerprint) -> tuple[float, float]:
    """They do not depend on the order of the elements, and rule most tensors out at little cost."""
    sample, block = (float(np.minimum(np.abs(part), MASK_MAGNITUDE).sum()) for part in (found.sample, found.block))
    return sample, block


def _is_close(a: Array, b: Array, dtype: np.dtype[Any]) -> bool:
    return bool((np.abs(a - b) <= _tolerance(b, dtype)).all())


def _is_transposed(other: Fingerprint, order: tuple[int, ...], wanted: Fingerprint) -> bool:
    if [other.shape[axis] for axis in order if other.shape[axis] != 1] != [size for size in wanted.shape if size != 1]:
        return False
    return _is_close(other.block.transpose(order).ravel(), wanted.block.ravel(), wanted.dtype)


def _moves_peaks(other: Fingerprint, order: tuple[int, ...], wanted: Fingerprint) -> bool:
    """Whether this order of its axes brings the greatest elements of `other` to where `wanted` has them."""
    points = np.unravel_index(list(other.peaks), other.shape)
    offsets = np.ravel_multi_index([points[axis] for axis in order], [other.shape[axis] for axis in order])
    return set(offsets.tolist()) == wanted.peaks
