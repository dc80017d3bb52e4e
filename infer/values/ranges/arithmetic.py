"""The transfer functions of arithmetic, comparisons and casts. Each is monotone, also once it is rounded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from math import inf, isnan, trunc

from infer.dims import Expr
from infer.facts.types import BOOL, FLOAT, type_bits
from infer.solver import Tensor

from .lattice import (
    ANY,
    FLOATS,
    Bound,
    ValueRange,
    greatest,
    has_ranges,
    in_numbers,
    largest_float,
    least,
    point,
    type_range,
)
from .transfer import RangeSite, bounds


def _varying_axes(tensor: Tensor) -> set[int]:
    """Counted from the end, those along which the elements may differ."""
    node = tensor.producer
    if node and node.op_type in ("Expand", "Tile") and not node.node.domain and node.input(0).known_rank is not None:
        tensor = node.input(0)
    return {axis - tensor.rank for axis, dim in enumerate(tensor.dims) if dim != 1}


def _operands(site: RangeSite) -> list[ValueRange]:
    return paired(site.node.operands, list(map(site.operand, range(len(site.node.operands)))))


def paired(tensors: Sequence[Tensor], given: list[ValueRange]) -> list[ValueRange]:
    """The ranges of operands. A bound stays attained only if each element of one meets each of the others."""
    varied = [tensor for tensor, own in zip(tensors, given) if not own.is_point]
    if len(varied) <= 1:
        return given
    has_ranks = all(tensor.known_rank is not None for tensor in varied)
    if has_ranks and not any(a & b for a, b in combinations(map(_varying_axes, varied), 2)):
        return given
    return [own.unattained for own in given]


def _has_zero(site: RangeSite, found: ValueRange) -> bool:
    return not _is_positive(site, found) and not _is_positive(site, found.negated)


def _is_positive(site: RangeSite, found: ValueRange) -> bool:
    return site.at_most(1, found.low) if isinstance(found.low, Expr) else bool(found.low > 0)


def added(a: ValueRange, b: ValueRange) -> ValueRange:
    low, high = a.low + b.low, a.high + b.high
    if isinstance(low, float) and (isnan(low) or isnan(high)):
        return ANY
    nan = a.nan or b.nan or (a.high, b.low) == (inf, -inf) or (a.low, b.high) == (-inf, inf)
    return ValueRange(low, high, nan, a.low_attained and b.low_attained, a.high_attained and b.high_attained)


def _ends(found: ValueRange) -> list[tuple[Bound, bool]]:
    return [(found.low, found.low_attained), (found.high, found.high_attained)]


def _spanning(site: RangeSite, corners: list[tuple[Bound, bool]], nan: bool) -> ValueRange:
    """The range of a function whose extremes are among these values, each of which may be attained."""
    values, attained = [value for value, _ in corners], [value for value, is_attained in corners if is_attained]
    if any(isinstance(value, float) and isnan(value) for value in values):
        return ANY
    low, high = least(site.store, values), greatest(site.store, values)
    is_all = len(attained) == len(values)
    return ValueRange(low, high, nan, is_all or low in attained, is_all or high in attained)


def multiplied(site: RangeSite, a: ValueRange, b: ValueRange) -> ValueRange:
    nan = any(x.nan or (not x.is_finite and _has_zero(site, y)) for x, y in ((a, b), (b, a)))
    # Beside the NaN of zero times infinity, the products are 0.
    corners = [
        (x * y, x_attained and y_attained) if {x, y} not in ({0, inf}, {0, -inf}) else (0.0, False)
        for x, x_attained in _ends(a)
        for y, y_attained in _ends(b)
    ]
    if site.at_most(0, a.low) and site.at_most(0, b.low):
        return ValueRange(corners[0][0], corners[3][0], nan, corners[0][1], corners[3][1])
    for factor, other in ((a, b), (b, a)):
        # A formula's upper bound may be below its lower one, where the tensor is empty, so their order is not asked.
        if factor.is_point and factor.is_finite and other.is_finite and site.at_most(0, factor.low):
            return replace(other, low=other.low * factor.low, high=other.high * factor.low)
    return _spanning(site, corners, nan)


@bounds("Add")
def add(site: RangeSite) -> ValueRange:
    return added(*_operands(site))


@bounds("Sub")
def subtract(site: RangeSite) -> ValueRange:
    a, b = _operands(site)
    return added(a, b.negated)


@bounds("Mul")
def multiply(site: RangeSite) -> ValueRange:
    a, b = _operands(site)
    if site.node.input(0) is site.node.input(1):
        a = b = _magnitude(site, site.operand(0))
    return multiplied(site, a, b)


@bounds("Neg")
def negative(site: RangeSite) -> ValueRange:
    return site.operand(0).negated


def _magnitude(site: RangeSite, x: ValueRange) -> ValueRange:
    if site.at_most(0, x.low):
        return x
    if site.at_most(x.high, 0):
        return x.negated
    farthest = _spanning(site, [(0 - x.low, x.low_attained), (x.high, x.high_attained)], x.nan)
    return replace(farthest, low=0.0 if isinstance(x.low, float) else 0, low_attained=False)


@bounds("Abs")
def absolute(site: RangeSite) -> ValueRange:
    return _magnitude(site, site.operand(0))


@bounds("Div")
def divide(site: RangeSite) -> ValueRange | None:
    a, b = _operands(site)
    if site.node.output.dtype in FLOATS:
        if _has_zero(site, b):
            return None
        corners = [(x / y, x_attained and y_attained) for x, x_attained in _ends(a) for y, y_attained in _ends(b)]
        return _spanning(site, corners, a.nan or b.nan)
    if not site.at_most(1, b.low):
        return None
    if not site.at_most(0, a.low):
        a, b = in_numbers(site.store, a), in_numbers(site.store, b)
    elif b.is_point:
        return replace(a, low=a.low // b.low, high=a.high // b.low)
    else:
        return ValueRange(0, a.high // b.low)
    quotients = [(abs(x) // y * (1 if x > 0 else -1), p and q) for x, p in _ends(a) for y, q in _ends(b)]
    return _spanning(site, quotients, False)


@bounds("Mod")
def modulo(site: RangeSite) -> ValueRange | None:
    a, b = site.operand(0), site.operand(1)
    # With `fmod`, ONNX Runtime computes even integers as doubles.
    if site.node.output.dtype in FLOATS or site.node.attr("fmod", 0) or not site.at_most(1, b.low):
        return None
    if not site.at_most(0, a.low):
        return ValueRange(0, b.high - 1)
    return a if site.at_most(a.high + 1, b.low) else ValueRange(0, least(site.store, [a.high, b.high - 1]))


def ordered(found: ValueRange) -> ValueRange:
    """For an operator that compares: kernels differ in what they make of a NaN, which may turn into any operand."""
    return ANY if found.nan else found


def larger(site: RangeSite, a: ValueRange, b: ValueRange) -> ValueRange:
    a, b = ordered(a), ordered(b)
    low, high = greatest(site.store, [a.low, b.low]), greatest(site.store, [a.high, b.high])
    highs = [own.high for own in (a, b) if own.high_attained]
    is_high_attained = len(highs) == 2 or high in highs
    nan = a.nan or b.nan
    return ValueRange(low, high, nan, a.low_attained and b.low_attained, is_high_attained and not nan)


def smaller(site: RangeSite, a: ValueRange, b: ValueRange) -> ValueRange:
    a, b = ordered(a), ordered(b)
    low, high = least(site.store, [a.low, b.low]), least(site.store, [a.high, b.high])
    lows = [own.low for own in (a, b) if own.low_attained]
    is_low_attained = len(lows) == 2 or low in lows
    nan = a.nan or b.nan
    return ValueRange(low, high, nan, is_low_attained and not nan, a.high_attained and b.high_attained)


@bounds("Max Min")
def extreme(site: RangeSite) -> ValueRange:
    choose = larger if site.node.op_type == "Max" else smaller
    return reduce(lambda a, b: choose(site, a, b), _operands(site))


@bounds("Relu")
def relu(site: RangeSite) -> ValueRange:
    return larger(site, site.operand(0), point(0))


@bounds("Clip")
def clip(site: RangeSite) -> ValueRange | None:
    x = site.operand(0)
    floor, ceiling = _clip_limit(site, 1, "min"), _clip_limit(site, 2, "max")
    if floor.nan or ceiling.nan:
        return None
    found = smaller(site, larger(site, replace(ordered(x), nan=False), floor), ceiling)
    return found if x.is_finite else ValueRange(found.low, found.high, x.nan)


def _clip_limit(site: RangeSite, position: int, name: str) -> ValueRange:
    node = site.node
    if node.optional(position):
        return site.operand(position)
    if (value := node.attr(name, None)) is not None:
        return point(value)
    whole = type_range(node.output.dtype)
    if node.output.dtype not in FLOATS:
        return point(whole.low if name == "min" else whole.high)
    # Some kernels take infinity, and some the largest finite number: before opset 11, that of float32.
    largest = min(largest_float(node.output.dtype), largest_float(FLOAT) if node.opset < 11 else inf)
    above = ValueRange(largest, inf, False, True, True)
    return above.negated if name == "min" else above


@bounds("Less LessOrEqual Greater GreaterOrEqual")
def compare(site: RangeSite) -> ValueRange | None:
    a, b = site.operand(0), site.operand(1)
    if site.node.op_type.startswith("Greater"):
        a, b = b, a
    if site.node.op_type.endswith("OrEqual"):
        always, never = site.at_most(a.high, b.low), _is_below(site, b, a)
    else:
        always, never = _is_below(site, a, b), site.at_most(b.high, a.low)
    return point(0) if never else point(1) if always and not (a.nan or b.nan) else None


def _is_below(site: RangeSite, a: ValueRange, b: ValueRange) -> bool:
    return bool(a.high < b.low) if isinstance(a.high, float) else site.at_most(a.high + 1, b.low)


@bounds("Equal")
def equal(site: RangeSite) -> ValueRange | None:
    a, b = site.operand(0), site.operand(1)
    if _is_below(site, a, b) or _is_below(site, b, a):
        return point(0)
    return point(1) if a.is_point and b.is_point and a.low == b.low else None


@bounds("Not")
def not_(site: RangeSite) -> ValueRange:
    return added(point(1), site.operand(0).negated)


@bounds("And Or")
def logic(site: RangeSite) -> ValueRange:
    return (smaller if site.node.op_type == "And" else larger)(site, *_operands(site))


@bounds("IsNaN IsInf")
def is_special(site: RangeSite) -> ValueRange | None:
    x = site.operand(0)
    return point(0) if x.is_finite or (site.node.op_type == "IsNaN" and not x.nan) else None


@bounds("Cast CastLike")
def cast(site: RangeSite) -> ValueRange | None:
    source, target = site.node.input(0).dtype, site.node.output.dtype
    if not has_ranges(source) or (type_bits(target) or 0) < 8:
        return None
    x = site.operand(0)
    if target == BOOL and source != BOOL:
        return point(0) if x.is_point and x.low == 0 else None if x.nan or _has_zero(site, x) else point(1)
    if target in FLOATS:
        return in_numbers(site.store, x)
    if source in FLOATS:
        return replace(x, low=trunc(x.low), high=trunc(x.high)) if x.is_finite else None
    return x
