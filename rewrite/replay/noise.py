"""Telling a real difference between two runs from float noise."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from ..ir.constants import Array
from .counterexample import Difference
from .differences import Tolerance, apart, first_difference, is_float
from .programs import Program
from .runtimes import Failure, Feeds, Unavailable

EXACT = Tolerance(0, half=0)
NOISE = Tolerance(1e-5, half=5e-2)
"""What is ignored where a run in double precision can confirm the difference."""

_LONG_AXIS = 2048
_LONG_NOISE = Tolerance(1e-3, half=5e-2)
"""Long sums, and the worst of very many elements, gather more."""

_UNCONFIRMED_NOISE = Tolerance(1e-2, half=5e-2)

_NOISELESS = frozenset(
    """Abs And ArgMax ArgMin BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Clip Concat Constant
    ConstantOfShape DepthToSpace Dropout Equal Expand Flatten Floor Gather GatherElements Greater GreaterOrEqual
    Identity IsInf IsNaN Less LessOrEqual Max Min Neg Not Or Pad Relu Reshape Round Shape Sign Size Slice SpaceToDepth
    Split Squeeze Tile Transpose Trilu Unsqueeze Where Xor""".split()  # noqa: SIM905
)
"""These only move, compare and cast elements, so each has one right result."""

_INTEGERS_AS_FLOATS = ("Reduce", "Gemm", "Pow", "Mod")
"""Runtimes compute the operators whose names start so in floating point, even on integers."""


def real_difference(
    programs: tuple[Program, Program], feeds: Feeds, name: str, before: Any, after: Any, finite_only: bool
) -> Difference | None:
    """A difference in one output that rounding does not explain.

    Rounding can be amplified without bound, so the difference must also show in double precision.
    """
    nodes = [node for program in programs for node in program.nodes]
    if all(not node.domain and node.op_type in _NOISELESS for node in nodes):
        return first_difference(name, before, after, EXACT._replace(finite_only=finite_only))
    longest = max((dim for array in feeds.values() for dim in array.shape), default=0)
    tolerance = (_LONG_NOISE if longest > _LONG_AXIS else NOISE)._replace(finite_only=finite_only)
    found = first_difference(name, before, after, tolerance)
    if found is None or found.index is None:
        return found
    if isinstance(before, np.ndarray):
        rounds_integers = any(node.op_type.startswith(_INTEGERS_AS_FLOATS) for node in nodes)
        if rounds_integers and any(map(_has_large_integers, (before, after, *feeds.values()))):
            return None
        with suppress(Failure, Unavailable):
            return first_difference(name, before, after, tolerance, _confirmed(programs, feeds, name, before, after))
    return None if finite_only else first_difference(name, before, after, _UNCONFIRMED_NOISE)


def _has_large_integers(array: Array) -> bool:
    """Whether some have more digits than a float keeps."""
    return array.dtype.kind in "iu" and bool((np.abs(array.astype(np.float64)) >= 2**24).any())


def _confirmed(programs: tuple[Program, Program], feeds: Feeds, name: str, before: Array, after: Array) -> Array:
    """A mask of the elements in which the runs in double precision differ by about as much as the given ones."""
    wide_before, wide_after = (np.asarray(program.run_in_double_precision(feeds)[name]) for program in programs)
    if not before.shape == wide_before.shape == wide_after.shape:
        return np.asarray(False)
    if not is_float(before):
        return np.asarray((before == wide_before) & (after == wide_after))
    with np.errstate(all="ignore"):
        gap = before.astype(np.float64) - after.astype(np.float64)
        wide_gap = wide_before.astype(np.float64) - wide_after.astype(np.float64)
        similar = np.where(np.isfinite(gap), np.abs(gap - wide_gap) < np.abs(gap) / 4, ~np.isfinite(wide_gap))
        mask = similar & apart(wide_before, wide_after, NOISE)
        if mask.any() and before.dtype.kind == "f":
            floor = max(_repeated_noise(program, feeds) for program in programs)
            mask = mask & ~(np.abs(gap) < floor)
    return np.asarray(mask)


def _repeated_noise(program: Program, feeds: Feeds) -> float:
    """The noise of arithmetic in half or double precision, which a run in double precision makes again."""
    computed = [name for node in program.nodes if node.op_type not in _NOISELESS for name in node.outputs if name]
    return max(program.summaries(feeds, _noise_in, computed).values(), default=0.0)


def _noise_in(value: Any) -> float:
    if not isinstance(value, np.ndarray) or value.dtype not in (np.float16, np.float64):
        return 0.0
    largest = float(np.abs(value[np.isfinite(value)]).max(initial=0))
    return largest * (1e-12 if value.dtype == np.float64 else 4e-3)
