"""Saying how two regions differ, where they were not proved equal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import numpy as np

from ...rounding import MOVING, PRECISION
from ..semantics import SymbolicTensor

_MOST_NAMED = 3
_LARGEST_COMPARED = 2**24


def contrast(old: Collection[SymbolicTensor], new: Collection[SymbolicTensor]) -> str:
    """Of the tensors that only each side computes. Empty if nothing stands out."""
    first, second = (
        Counter(x.op_type for x in own if not x.of_sizes and x.op_type not in MOVING) for own in (old, new)
    )
    parts = [
        f"only the {model} model has {', '.join(sorted(extra)[:_MOST_NAMED])} there"
        for model, extra in (("first", first - second), ("second", second - first))
        if extra
    ]
    return "; ".join(parts) or _of_constants(_stored(old) - _stored(new), _stored(new) - _stored(old))


def _stored(region: Collection[SymbolicTensor]) -> set[SymbolicTensor]:
    return {x for tensor in region for x in tensor.inputs if x.array is not None and x.dtype in PRECISION}


def _of_constants(old: Collection[SymbolicTensor], new: Collection[SymbolicTensor]) -> str:
    for first in sorted(old, key=lambda tensor: tensor.serial):
        alike = [second for second in new if second.dims == first.dims]
        if len(alike) == 1 and first.array is not None and 0 < first.array.size <= _LARGEST_COMPARED:
            a, b = (np.asarray(tensor.array, np.float64) for tensor in (first, alike[0]))
            with np.errstate(all="ignore"):
                gap = np.nan_to_num(np.abs(a - b) / np.maximum(np.abs(a), np.abs(b))).max()
            if gap:
                return f"the constant '{alike[0].name}' differs from '{first.name}' by up to a relative {gap:.1e}"
    return ""
