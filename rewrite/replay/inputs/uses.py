"""Keeping generated inputs inside the tables that they are looked up in, and inside the ranges that are stated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import ceil, floor, inf, isfinite
from typing import Any, TypeAlias

import numpy as np

from infer.dims import Expr, evaluate
from infer.solving import Solution
from infer.values import ValueLimit, value_limits

from ...ir.constants import Array

Span: TypeAlias = tuple[float, float]
"""The least and the greatest value."""


def index_limits(solution: Solution) -> dict[str, list[ValueLimit]]:
    """By input."""
    found = defaultdict(list)
    for limit in value_limits(solution):
        found[limit.tensor].append(limit)
    return dict(found)


def common_span(bounds: Iterable[tuple[Any, Any]], sizes: Mapping[str, int]) -> Span | None:
    """What all the pairs of bounds leave at these sizes. None if there are none, or if they leave nothing."""
    low, high = -inf, inf
    for pair in bounds:
        with suppress(KeyError, ZeroDivisionError):
            least, most = (evaluate(bound, sizes) if isinstance(bound, Expr) else bound for bound in pair)
            low, high = max(low, least), min(high, most)
    return (low, high) if low <= high and (low, high) != (-inf, inf) else None


def draw_within(array: Array, span: Span, random: np.random.Generator, all_over: bool = False) -> None:
    """In place, replaces the elements outside the span, or `all_over` a finite span, each of them."""
    low, high = span
    if array.dtype.kind in "iub":
        info = np.iinfo(np.uint8 if array.dtype.kind == "b" else array.dtype)
        low, high = ceil(max(low, info.min)), floor(min(high, 1 if array.dtype.kind == "b" else info.max))
    if low > high:
        return
    with np.errstate(all="ignore"):
        if not all(map(isfinite, span)):
            # Beside an open end, values keep their magnitude.
            distance = np.abs(array.astype(float))
            drawn = np.clip(span[0] + distance if isfinite(span[0]) else span[1] - distance, low, high)
        elif array.dtype.kind in "iub":
            drawn = random.integers(int(low), int(high), array.shape, info.dtype, endpoint=True)
        else:
            share = random.random(array.shape)
            drawn = np.clip(low * (1 - share) + high * share, low, high)
        outside = (array < low) | (array > high) | (all_over and all(map(isfinite, span)))
        array[...] = np.where(outside, np.asarray(drawn).astype(array.dtype), array)
