"""Arithmetic on single elements. Each function takes known elements and gives None where it cannot tell."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from infer.dims import Cond, Condition, Dim, Expr, all_of, any_of, eq, maximum, minimum, ne, negate, select
from infer.dims.forms import ORDINARY, exact_quotient, magnitude
from infer.kit import BOOL, DOUBLE, FLOAT, INT32, INT64, INTEGER_RANGES, Assumed, Site, float_element
from infer.ops.standard.values import floats

Function: TypeAlias = Callable[..., Any]
"""Takes the site, the operands' element type, and the operands."""


def fit(node: Site, value: Any, dtype: int) -> Any:
    """What is stored when an exact result is put into an element of this type."""
    if isinstance(value, float):
        return _fit_float(value, dtype)
    if dtype not in INTEGER_RANGES or not isinstance(value, int | Expr):
        return value
    low, high = INTEGER_RANGES[dtype]
    if isinstance(value, int):
        if low <= value <= high:
            return value
        return None if _is_sub_byte(dtype) else (value - low) % (high - low + 1) + low
    if dtype == INT64:
        # A sentinel such as INT64_MAX is no number to compute with.
        return value if value.atom or (largest_constant(value) < 2**32 and stays_within(node, value, high)) else None
    inside = all_of(value >= low, value <= min(high, 2**63 - 1))
    if node.knows(inside):
        return value
    is_assumable = dtype == INT32 and magnitude(value, ORDINARY) <= high
    return value if is_assumable and node.assume(inside, Assumed.INT32) else None


def stays_within(node: Site, value: Dim, limit: int) -> bool:
    """Whether the absolute value is at most `limit`, at realistic sizes or at all those that are known to occur."""
    return magnitude(value) <= limit or node.knows(all_of(value >= -limit, value <= limit))


def _fit_float(value: float, dtype: int) -> Any:
    if dtype == FLOAT:
        with np.errstate(over="ignore"):
            return float_element(float(np.float32(value)))
    return float_element(value) if dtype == DOUBLE else None


def _is_sub_byte(dtype: int) -> bool:
    return INTEGER_RANGES[dtype][1] < 127


@lru_cache(2**15)
def largest_constant(dim: Dim) -> int:
    """The greatest magnitude of a number anywhere in a formula, but for the tests of its conditionals."""
    if isinstance(dim, int):
        return abs(dim)
    inner = [largest_constant(arg) for monomial, _ in dim.terms for atom in monomial for arg in atom.args]
    return max(abs(dim.const), *[abs(c) for _, c in dim.terms], *inner)


def _from_sizes(*values: Any) -> bool:
    """Whether any is a float that is computed from sizes, and so not a Python number."""
    return any(isinstance(value, floats.ExactFloat | floats.RoundedFloat) for value in values)


def add(node: Site, dtype: int, a: Any, b: Any) -> Any:
    return floats.add(a, b, 1, dtype) if _from_sizes(a, b) else a + b


def subtract(node: Site, dtype: int, a: Any, b: Any) -> Any:
    return floats.add(a, b, -1, dtype) if _from_sizes(a, b) else a - b


def multiply(node: Site, dtype: int, a: Any, b: Any) -> Any:
    return floats.multiply(a, b, dtype) if _from_sizes(a, b) else a * b


def negative(node: Site, dtype: int, a: Any) -> Any:
    return floats.multiply(a, -1.0, dtype) if _from_sizes(a) else -a


def divide(node: Site, dtype: int, a: Any, b: Any) -> Any:
    if dtype in INTEGER_RANGES:
        return truncated_quotient(node, a, b)
    if _from_sizes(a, b):
        return floats.divide(node, a, b, dtype)
    return a / b if b else None


def truncated_quotient(node: Site, a: Dim, b: Dim) -> Dim | None:
    """Integer division that rounds towards zero. The divisor's sign must be known."""
    if b == 0 or not (node.knows(b >= 0) or node.knows(b <= 0)):
        return None
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    if not node.knows(b >= 0):
        a, b = -a, -b
    return node.simplify(select(a >= 0, a // b, -(-a // b)))


def modulo(node: Site, dtype: int, a: Any, b: Any) -> Any:
    if dtype not in INTEGER_RANGES or b == 0:
        return None
    if not node.attr("fmod", 0):
        return a % b
    # The runtime takes this remainder in double precision.
    if not all(stays_within(node, side, 2**53) for side in (a, b)):
        return None
    quotient = truncated_quotient(node, a, b)
    return None if quotient is None else a - b * quotient


def power(node: Site, dtype: int, a: Any, b: Any) -> Any:
    if b == 0.5:
        return square_root(node, dtype, a)
    if _is_whole(a, 1, 2**24) and _is_whole(b, 0, 24) and (whole := int(a) ** int(b)) <= 2**24:
        return type(a)(whole)
    is_integer = dtype in INTEGER_RANGES
    # A cube of floats would be rounded twice here, and once in the runtime.
    if not _is_whole(b, 0, 3 if is_integer else 2):
        return None
    result: Any = 1 if is_integer else 1.0
    for _ in range(int(b)):
        result = None if result is None else multiply(node, dtype, result, a)
    # The runtime may go through double precision, or saturate.
    if isinstance(result, Expr):
        return result if stays_within(node, result, 2**53) else None
    return None if isinstance(result, int) and abs(result) >= 2**31 else result


def _is_whole(value: Any, least: int, most: int) -> bool:
    return isinstance(value, int | float) and least <= value <= most and value % 1 == 0


def smaller(node: Site, dtype: int, a: Any, b: Any) -> Any:
    return minimum(a, b) if dtype in INTEGER_RANGES else _extreme(minimum, min, dtype, a, b)


def larger(node: Site, dtype: int, a: Any, b: Any) -> Any:
    return maximum(a, b) if dtype in INTEGER_RANGES else _extreme(maximum, max, dtype, a, b)


def _extreme(of_dims: Callable[[Dim, Dim], Dim], of_floats: Function, dtype: int, left: Any, right: Any) -> Any:
    if not _from_sizes(left, right):
        return of_floats(left, right)
    a, b = floats.as_exact(left), floats.as_exact(right)
    if a is None or b is None:
        return None
    numerator = of_dims(a.numerator * b.denominator, b.numerator * a.denominator)
    return floats.exact(numerator, a.denominator * b.denominator, dtype, a.provided, b.provided)


def absolute(node: Site, dtype: int, a: Any) -> Any:
    return abs(a) if isinstance(a, int | float) else larger(node, dtype, a, negative(node, dtype, a))


def sign(node: Site, dtype: int, a: Any) -> Any:
    if dtype in INTEGER_RANGES:
        return maximum(minimum(a, 1), -1)
    return None if _from_sizes(a) else float((a > 0) - (a < 0))


def relu(node: Site, dtype: int, a: Any) -> Any:
    return larger(node, dtype, a, 0 if dtype in INTEGER_RANGES else 0.0)


def square_root(node: Site, dtype: int, a: Any) -> Any:
    """A vectorised root may be a last bit off, so of all but perfect squares only the neighbours are known."""
    if not isinstance(a, float) or not 0 <= a <= 2**24 or not a.is_integer():
        return None
    root = math.isqrt(int(a))
    if root**2 == a:
        return float(root)
    return floats.RoundedFloat(root, root + 1, True) if a <= 2**16 else None


def reciprocal(node: Site, dtype: int, a: Any) -> Any:
    return divide(node, dtype, 1.0, a)


def floor(node: Site, dtype: int, a: Any) -> Any:
    near = floats.neighbours(a)
    if near is None:
        return float(np.floor(a))
    return None if near.floor is None else floats.exact(near.floor, 1, dtype, near.provided)


def ceiling(node: Site, dtype: int, a: Any) -> Any:
    near = floats.neighbours(a)
    if near is None:
        return float(np.ceil(a))
    return None if near.ceiling is None else floats.exact(near.ceiling, 1, dtype, near.provided)


def nearest(node: Site, dtype: int, a: Any) -> Any:
    if isinstance(a, floats.ExactFloat):
        return a if a.denominator == 1 else None
    return float(np.rint(a)) if isinstance(a, float) else None


def comparison(relation: Callable[[Any, Any], Cond]) -> Function:
    """The function that tests a relation, of floats that are computed from sizes too."""

    def compare(node: Site, dtype: int, left: Any, right: Any) -> Any:
        if not _from_sizes(left, right):
            return relation(left, right)
        a, b = floats.as_exact(left), floats.as_exact(right)
        if a is None or b is None or not floats.assume_exact(node, all_of(a.provided, b.provided)):
            return None
        return relation(a.numerator * b.denominator, b.numerator * a.denominator)

    return compare


def equal(a: Any, b: Any) -> Cond:
    if isinstance(a, bool | Condition):
        return negate(differ(a, b))
    return bool(a == b) if isinstance(a, float) else eq(a, b)


def differ(a: Cond, b: Cond) -> Cond:
    return any_of(all_of(a, negate(b)), all_of(negate(a), b))


def choose(test: Any, then: Any, otherwise: Any) -> Any:
    """`then if test else otherwise`, where any of the three may be unknown."""
    if isinstance(test, bool):
        return then if test else otherwise
    if then is not None and then == otherwise:
        return then
    if test is None or then is None or otherwise is None:
        return None
    if isinstance(then, bool | Condition):
        return any_of(all_of(test, then), all_of(negate(test), otherwise))
    return select(test, then, otherwise) if isinstance(then, int | Expr) else None


def convert(node: Site, source: int, value: Any, target: int) -> Any:
    """As Cast does."""
    if source == target:
        return value
    if source == BOOL:
        return _convert_integer(select(value, 1, 0), target)
    if source in INTEGER_RANGES:
        return _convert_integer(value, target)
    return _convert_float(node, value, target)


def _convert_integer(value: Dim, target: int) -> Any:
    if target == BOOL:
        return ne(value, 0)
    if target in INTEGER_RANGES:
        return value
    if isinstance(value, Expr):
        return floats.exact(value, 1, target)
    return float(value) if abs(value) <= 2**53 else None


def _convert_float(node: Site, value: Any, target: int) -> Any:
    if target == BOOL:
        return value != 0 if isinstance(value, float) else None
    if target in INTEGER_RANGES:
        whole = floats.truncate(node, value)
        low, high = INTEGER_RANGES[target]
        # Out of range a cast is undefined, and the narrowest types round instead of truncating.
        if _is_sub_byte(target) or (isinstance(whole, int) and not low <= whole <= high):
            return None
        return whole
    if isinstance(value, floats.ExactFloat):
        return floats.exact(value.numerator, value.denominator, target, value.provided)
    return value if isinstance(value, float) or target == DOUBLE else None
