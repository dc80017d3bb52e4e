"""The lattice of ranges."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, isinf, isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from infer.constraints.store import Constraint, Contradiction, Store
from infer.dims import MAX_SIZE, Cond, Condition, Expr, implies, maximum, minimum, select
from infer.dims.forms import magnitude
from infer.facts.types import BOOL, DOUBLE, FLOAT, INTEGER_RANGES, numpy_type, type_number

FLOATS = (FLOAT, DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
"""The float types that have ranges. The narrower ones saturate, or lack an infinity."""

Bound = Any
"""A dim for integers and bools, and a Python float for floats."""


@dataclass(frozen=True)
class ValueRange:
    """Each element lies in `low..high`, or is NaN if `nan` allows it. Of an empty tensor, any range is true.

    A float may be infinite only if a bound is, and -0.0 counts as 0. False and true count as 0 and 1.
    """

    low: Bound = -inf
    high: Bound = inf
    nan: bool = False
    low_attained: bool = False
    """In every run in which the tensor is not empty, an element equals `low`."""
    high_attained: bool = False

    @property
    def is_point(self) -> bool:
        return bool(self.low == self.high) and not self.nan

    @property
    def is_finite(self) -> bool:
        """No element is NaN or infinite."""
        return not self.nan and self.low != -inf and self.high != inf

    @property
    def sure_ends(self) -> tuple[Bound, Bound]:
        """Unless all are NaN, some element is at most the first of these, and some element at least the second."""
        return self.low if self.low_attained else self.high, self.high if self.high_attained else self.low

    @property
    def unattained(self) -> ValueRange:
        """The range of some of the elements."""
        return point(self.low) if self.is_point else ValueRange(self.low, self.high, self.nan)

    @property
    def negated(self) -> ValueRange:
        return ValueRange(0 - self.high, 0 - self.low, self.nan, self.high_attained, self.low_attained)

    def describe(self, name: str, dtype: int = 0) -> str:
        """As a comparison, without a bound that any element of the type keeps."""
        whole = type_range(dtype)
        low, high = (_bound_text(bound, dtype) for bound in (self.low, self.high))
        has_low, has_high = self.low != whole.low or self.low == 0, self.high != whole.high
        if self.low == self.high:
            text = f"{name} == {low}"
        elif has_high or (has_low and self.low == whole.low):
            text = f"{low} <= {name} <= {high}" if has_low else f"{name} <= {high}"
        else:
            text = f"{name} >= {low}" if has_low else f"{name} may be any {'number' if dtype in FLOATS else 'value'}"
        return text + " or NaN" * (self.nan and dtype in FLOATS)


def _bound_text(bound: Bound, dtype: int) -> str:
    """A float32 in the fewest digits that tell it from its neighbours."""
    return str(np.float32(bound) if dtype == FLOAT else bound)


ANY = ValueRange(nan=True)


def point(value: Bound) -> ValueRange:
    return ANY if isinstance(value, float) and isnan(value) else ValueRange(value, value, False, True, True)


def type_range(dtype: int) -> ValueRange:
    """All that an element of this type can be."""
    if dtype == BOOL:
        return ValueRange(0, 1)
    return ValueRange(*INTEGER_RANGES[dtype]) if dtype in INTEGER_RANGES else ANY


def has_ranges(dtype: int) -> bool:
    return dtype == BOOL or dtype in INTEGER_RANGES or dtype in FLOATS


def largest_float(dtype: int) -> float:
    kind = numpy_type(dtype).type
    with np.errstate(all="ignore"):
        return float(np.nextafter(kind(inf), kind(0)))


def array_range(array: NDArray[Any]) -> ValueRange:
    dtype = type_number(array.dtype)
    if not array.size or not has_ranges(dtype):
        return type_range(dtype)
    if dtype not in FLOATS:
        whole = array.astype(np.int8) if array.dtype.kind not in "iu" else array
        return ValueRange(int(whole.min()), int(whole.max()), False, True, True)
    # numpy is slow to compare the 16-bit floats.
    wide = array.astype(np.float32) if array.itemsize < 4 else array
    low, high = float(np.fmin.reduce(wide, None)), float(np.fmax.reduce(wide, None))
    return ANY if isnan(low) else ValueRange(low + 0.0, high + 0.0, isnan(wide.max()), True, True)


def element_bound(element: Any) -> Bound | None:
    """An element of the solver's facts as a bound. None if it is not known."""
    if isinstance(element, Condition):
        return select(element, 1, 0)
    return int(element) if isinstance(element, bool) else element if isinstance(element, int | float | Expr) else None


def at_most(store: Store, first: Bound, second: Bound) -> bool:
    """Whether `first <= second` is known. As in all facts, sizes are taken to be too small for an int64 to wrap."""
    if not isinstance(first, Expr) and not isinstance(second, Expr):
        return bool(first <= second)
    number, formula = (second, first) if isinstance(first, Expr) else (first, second)
    if not isinstance(number, Expr) and abs(number) >= MAX_SIZE and magnitude(formula) <= MAX_SIZE:
        return bool(number > 0) == (number is second)
    return store.decide(first <= second) is True


def follows(store: Store, premise: Cond, conclusion: Cond) -> bool:
    """By the fast procedures alone, as loading z3 takes longer than most models take to solve."""
    if store.decide(implies(premise, conclusion)):
        return True
    supposed = store.fork()
    try:
        supposed.add(Constraint(premise, "a premise"))
    except Contradiction:
        return True
    return supposed.decide(conclusion) is True


def least(store: Store, bounds: Iterable[Bound]) -> Bound:
    found, *others = dict.fromkeys(bounds)
    for bound in others:
        if not at_most(store, found, bound):
            found = bound if at_most(store, bound, found) else minimum(found, bound)
    return found


def greatest(store: Store, bounds: Iterable[Bound]) -> Bound:
    found, *others = dict.fromkeys(bounds)
    for bound in others:
        if not at_most(store, bound, found):
            found = bound if at_most(store, found, bound) else maximum(found, bound)
    return found


def join(store: Store, parts: Sequence[ValueRange], present: Sequence[bool] = ()) -> ValueRange:
    """The range of elements that come from any of `parts`. `present` marks those of which all are there, and some."""
    low, high = least(store, [part.low for part in parts]), greatest(store, [part.high for part in parts])
    sure = [part for part, is_there in zip(parts, present) if is_there]
    lows, highs = [part.low for part in sure if part.low_attained], [part.high for part in sure if part.high_attained]
    return ValueRange(
        low,
        high,
        any(part.nan for part in parts),
        bool(lows) and least(store, lows) == low,
        bool(highs) and greatest(store, highs) == high,
    )


def meet(store: Store, first: ValueRange, second: ValueRange) -> ValueRange:
    """The range of a tensor of which both are true. A bound that is attained cannot be made tighter."""

    def tighter(a: Bound, a_attained: bool, b: Bound, b_attained: bool, choose: Any) -> tuple[Bound, bool]:
        return (a, True) if a_attained else (b, True) if b_attained else (choose(store, [a, b]), False)

    low, low_attained = tighter(first.low, first.low_attained, second.low, second.low_attained, greatest)
    high, high_attained = tighter(first.high, first.high_attained, second.high, second.high_attained, least)
    found = ValueRange(low, high, first.nan and second.nan, low_attained, high_attained)
    return point(low) if found.is_point else found


def in_numbers(store: Store, found: ValueRange) -> ValueRange:
    """With each formula replaced by the farthest that it can be."""
    interval = store.view.bounds.interval
    if isinstance(found.low, Expr):
        found = replace(found, low=max(interval(found.low)[0], -MAX_SIZE - 1), low_attained=False)
    if isinstance(found.high, Expr):
        found = replace(found, high=min(interval(found.high)[1], MAX_SIZE), high_attained=False)
    return found


def rounded_outwards(found: ValueRange, dtype: int) -> ValueRange:
    """For a float type. It holds too where a runtime keeps more bits than the type has, as it does for float16."""
    low, high = 0.0 - _rounded_up(-float(found.low), dtype), _rounded_up(float(found.high), dtype) + 0.0
    return ValueRange(
        low, high, found.nan, found.low_attained and low == found.low, found.high_attained and high == found.high
    )


def _rounded_up(number: float, dtype: int) -> float:
    if isinf(number):
        return number
    kind = numpy_type(dtype).type
    with np.errstate(all="ignore"):
        nearest = kind(number)
        return float(nearest if float(nearest) >= number else np.nextafter(nearest, kind(inf)))
