"""Telling a real difference between two runs from float noise."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..proof.algebra.numeric import Array
from ..proof.semantics import MEANINGS
from ..proof.verdict import Difference
from .programs import Feeds, Program

NOISE = 1e-5
"""Relative to the largest element of a tensor, where a run in double precision confirms the difference."""

LONG_AXIS, LONG_NOISE = 2048, 1e-3
"""Long sums, and the worst of very many elements, gather more."""

UNCONFIRMED_NOISE = 1e-2
HALF_NOISE = 5e-2


def _is_float(array: Array) -> bool:
    return array.dtype.kind in "fV"


def _form(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{'string' if value.dtype.kind in 'OU' else value.dtype}{list(value.shape)}"
    return f"a sequence of {len(value)}" if isinstance(value, list) else type(value).__name__


def excess(before: Array, after: Array, noise: float, finite_only: bool) -> Array:
    """Where two arrays of one type and shape differ. With `finite_only`, overflow and NaN do not count."""
    if not _is_float(before):
        return np.asarray(before != after)
    noise = max(noise, HALF_NOISE) if noise and before.dtype.itemsize < 4 else noise
    a, b = before.astype(np.float64), after.astype(np.float64)
    finite = np.isfinite(a) & np.isfinite(b)
    scale = max(np.abs(side[finite]).max(initial=1e-30) for side in (a, b))
    with np.errstate(all="ignore"):
        apart = finite & (np.abs(a - b) > noise * scale)
    return np.asarray(apart if finite_only else apart | (~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))))


def differing(
    name: str, before: Any, after: Any, noise: float, finite_only: bool = False, within: Any = True
) -> Difference | None:
    """The first difference, among the elements that `within` marks."""
    if _form(before) != _form(after):
        return Difference(name, None, _form(before), _form(after))
    if isinstance(before, list):
        found = (differing(f"{name}[{at}]", *pair, noise, finite_only) for at, pair in enumerate(zip(before, after)))
        return next(filter(None, found), None)
    if not isinstance(before, np.ndarray | np.generic):
        return None
    a, b = np.asarray(before), np.asarray(after)
    apart = excess(a, b, noise, finite_only) & within
    if not apart.any():
        return None
    index = tuple(int(at) for at in np.unravel_index(np.argmax(apart), a.shape))
    return Difference(name, index, *[float(str(x[index])) if _is_float(x) else x.item(index) for x in (a, b)])


def confirmed(single: tuple[Array, Array], double: tuple[Array, Array]) -> Array:
    """Where runs in both precisions differ by about the same."""
    (a, b), (c, d) = single, double
    if not a.shape == c.shape == d.shape:
        return np.asarray(False)
    if not _is_float(a):
        return np.asarray((a == c) & (b == d))
    with np.errstate(all="ignore"):
        gap, precise = a.astype(np.float64) - b.astype(np.float64), c.astype(np.float64) - d.astype(np.float64)
        similar = np.where(np.isfinite(gap), np.abs(gap - precise) < np.abs(gap) / 4, ~np.isfinite(precise))
    return np.asarray(similar & excess(c, d, NOISE, False))


def unconfirmable(program: Program, feeds: Feeds) -> float:
    """The noise of arithmetic in half or double precision, which a run in double precision repeats."""
    trace, noise = program.trace(feeds), 0.0
    for node in program.nodes:
        rounds = node.op_type not in MEANINGS or MEANINGS[node.op_type].rounds
        for value in map(trace.get, node.outputs if rounds and node.op_type not in ("Constant", "Identity") else ()):
            if isinstance(value, np.ndarray) and value.dtype in (np.float16, np.float64):
                largest = float(np.abs(value[np.isfinite(value)]).max(initial=0))
                noise = max(noise, largest * (1e-12 if value.dtype == np.float64 else 4e-3))
    return noise


def earliest(program: Program, output: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Difference | None:
    """Going back from an output through tensors that differ or have no namesake, the first that differs."""
    wanted, first = {output}, None
    for node in reversed(program.nodes):
        for name in wanted.intersection(node.outputs):
            found = differing(name, before[name], after[name], NOISE) if name in before else None
            first = found or first
            if found or name not in before:
                wanted.update(node.inputs, node.captures)
    return first


def fingerprints(traces: list[Mapping[str, Any]]) -> list[dict[str, Hashable]]:
    """For each run, a mark for every tensor. Tensors that look alike have the same."""
    groups: dict[Hashable, list[tuple[Array, int]]] = {}
    marks: list[dict[str, Hashable]] = []
    for trace in traces:
        marks.append({})
        for name, value in trace.items():
            if not isinstance(value, np.ndarray) or value.dtype.kind in "OUc":
                continue
            sample = value.ravel()[:: value.size // 251 + 1].astype(np.float64)
            sample = np.nan_to_num(sample, nan=0.5, posinf=1e300, neginf=-1e300)
            group = groups.setdefault(_form(value), [])
            bound = (1e-4 if value.dtype.itemsize > 2 else 1e-2) * (np.abs(sample) + _typical(sample))
            mark = next((at for other, at in reversed(group) if (np.abs(other - sample) <= bound).all()), len(group))
            if mark == len(group):
                group.append((sample, mark))
            marks[-1][name] = (_form(value), mark)
    return marks


def _typical(sample: Array) -> float:
    """The mean magnitude, without the huge values that stand for masks."""
    usual = np.abs(sample[np.abs(sample) < 1e8])
    return float(usual.mean()) if usual.size else 0.0
