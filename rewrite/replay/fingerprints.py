"""Small samples of the tensors of a run, by which tensors that look alike are found."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..ir.constants import Array

_MOST_SAMPLED = 251
_MASK_MAGNITUDE = 1e8
"""Larger values stand for a mask, and say nothing about the scale of a tensor."""


class Fingerprint(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    sample: Array


def fingerprint(value: Any) -> Fingerprint | None:
    """None for anything but a tensor of real numbers."""
    if not isinstance(value, np.ndarray) or value.dtype.kind in "OUc":
        return None
    sample = value.ravel()[:: value.size // _MOST_SAMPLED + 1].astype(np.float64)
    return Fingerprint(value.dtype, value.shape, np.nan_to_num(sample, nan=0.5, posinf=1e300, neginf=-1e300))


class Marks:
    """Gives tensors that look alike the same mark."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, list[Array]] = {}

    def of_all(self, fingerprints: Mapping[str, Fingerprint]) -> dict[str, Hashable]:
        return {name: self.of(found) for name, found in fingerprints.items()}

    def of(self, found: Fingerprint) -> Hashable:
        """That of the latest sample that this one is close to."""
        form, sample = (found.dtype, found.shape), found.sample
        samples = self._seen.setdefault(form, [])
        ordinary = np.abs(sample[np.abs(sample) < _MASK_MAGNITUDE])
        typical = float(ordinary.mean()) if ordinary.size else 0.0
        bound = (1e-4 if found.dtype.itemsize > 2 else 1e-2) * (np.abs(sample) + typical)
        for at in reversed(range(len(samples))):
            if (np.abs(samples[at] - sample) <= bound).all():
                return form, at
        samples.append(sample)
        return form, len(samples) - 1
