"""Floats that are computed from sizes, followed only as far as rounding cannot change the outcome."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import gcd, isfinite
from typing import Any

import numpy as np

from infer.dims import Cond, Condition, Dim, Expr, all_of, ceildiv, holds, select, symbols_of
from infer.dims.forms import exact_quotient, terms_of
from infer.kit import DOUBLE, FLOAT, Assumed, Site, simplify_condition

EXACT_UP_TO: dict[int, int] = {FLOAT: 2**24, DOUBLE: 2**53}
"""Every integer up to this magnitude is a float of the type."""

_SIMPLE_NUMERATOR = 1024
_CHECKED_UP_TO = 2**18
_WORTH_ASSUMING = 8192
"""A formula that stops holding below this size is not worth an assumption."""
_SHORT, _LONG = 32, 2048
"""No assumption may rule out one axis being this long while the others are this short."""
_MAX_PROVISO = 200


@dataclass(frozen=True)
class ExactFloat:
    """The float `numerator / denominator`, whose denominator is a power of two, as long as `provided` holds."""

    numerator: Dim
    denominator: int = 1
    provided: Cond = True


@dataclass(frozen=True)
class RoundedFloat:
    """A float of which only the integers on either side are known, as long as `provided` holds."""

    floor: Dim | None
    ceiling: Dim | None
    provided: Cond


def exact(numerator: Dim, denominator: int, dtype: int, *provided: Cond) -> ExactFloat | None:
    """The quotient as a float of this type, with the proviso that its mantissa fits."""
    if dtype not in EXACT_UP_TO:
        return None
    common_factor = gcd(*terms_of(numerator).values()) or 1
    power_of_two = common_factor & -common_factor
    mantissa = numerator // power_of_two
    proviso = all_of(*provided, mantissa <= EXACT_UP_TO[dtype], mantissa >= -EXACT_UP_TO[dtype])
    if proviso is False or (isinstance(proviso, Condition) and proviso.size > _MAX_PROVISO):
        return None
    # Far from the ends of the exponent's range, only the mantissa can fail to fit.
    if max(power_of_two, denominator) > 2**40:
        return None
    cancelled = gcd(power_of_two, denominator)
    return ExactFloat(numerator // cancelled, denominator // cancelled, proviso)


def as_exact(value: object) -> ExactFloat | None:
    """Constants such as 0.1 are left out: hardly any product with one is exact."""
    if isinstance(value, float) and isfinite(value):
        numerator, denominator = value.as_integer_ratio()
        return ExactFloat(numerator, denominator) if denominator == 1 or abs(numerator) <= _SIMPLE_NUMERATOR else None
    return value if isinstance(value, ExactFloat) else None


def add(left: object, right: object, sign: int, dtype: int) -> ExactFloat | None:
    a, b = as_exact(left), as_exact(right)
    if a is None or b is None:
        return None
    numerator = a.numerator * b.denominator + sign * b.numerator * a.denominator
    return exact(numerator, a.denominator * b.denominator, dtype, a.provided, b.provided)


def multiply(left: object, right: object, dtype: int) -> ExactFloat | RoundedFloat | None:
    a, b = as_exact(left), as_exact(right)
    if a is not None and b is not None:
        return exact(a.numerator * b.numerator, a.denominator * b.denominator, dtype, a.provided, b.provided)
    whole, scale = (a, right) if a is not None else (b, left)
    if whole is None or whole.denominator != 1 or not isinstance(scale, float) or not 0 < scale < 1024:
        return None
    return _scale_whole(whole, scale, dtype)


def _scale_whole(whole: ExactFloat, scale: float, dtype: int) -> RoundedFloat:
    """A whole number times a constant such as 0.1, which stands for a fraction that it is not exactly."""
    ratio, floors_up_to, ceilings_up_to = _agreeing_sizes(scale, dtype)
    has_floor, has_ceiling = floors_up_to >= _WORTH_ASSUMING, ceilings_up_to >= _WORTH_ASSUMING
    most = min([size for size in (floors_up_to, ceilings_up_to) if size >= _WORTH_ASSUMING], default=0)
    # The floor of a negative product mirrors the ceiling of a positive one.
    least = -most if has_floor and has_ceiling else 0
    scaled = whole.numerator * ratio.numerator
    return RoundedFloat(
        scaled // ratio.denominator if has_floor else None,
        ceildiv(scaled, ratio.denominator) if has_ceiling else None,
        all_of(whole.provided, whole.numerator >= least, whole.numerator <= most),
    )


@lru_cache(256)
def _agreeing_sizes(scale: float, dtype: int) -> tuple[Fraction, int, int]:
    """The fraction that `scale` stands for, and up to which size the floors and the ceilings of both products agree."""
    ratio = Fraction(scale).limit_denominator(1000)
    sizes = np.arange(_CHECKED_UP_TO + 1)
    kind: Any = np.float32 if dtype == FLOAT else np.float64
    products = sizes.astype(kind) * kind(scale)
    numerators = sizes * ratio.numerator
    floors_agree = np.floor(products) == numerators // ratio.denominator
    ceilings_agree = np.ceil(products) == -(-numerators // ratio.denominator)
    floors, ceilings = (
        _CHECKED_UP_TO if agree.all() else int(agree.argmin()) - 1 for agree in (floors_agree, ceilings_agree)
    )
    return ratio, floors, ceilings


def divide(node: Site, left: object, right: object, dtype: int) -> ExactFloat | RoundedFloat | None:
    a, b = as_exact(left), as_exact(right)
    if a is None or b is None or not node.knows(b.numerator >= 1) or dtype not in EXACT_UP_TO:
        return None
    numerator, divisor = a.numerator * b.denominator, b.numerator * a.denominator
    if isinstance(divisor, int) and divisor & (divisor - 1) == 0:
        return exact(numerator, divisor, dtype, a.provided, b.provided)
    if (quotient := exact_quotient(numerator, divisor)) is not None:
        return exact(quotient, 1, dtype, a.provided, b.provided)
    # A quotient that is not whole is 1/divisor or more from an integer: too far for one rounding to bridge.
    small = all_of(numerator < EXACT_UP_TO[dtype], numerator > -EXACT_UP_TO[dtype])
    return RoundedFloat(numerator // divisor, ceildiv(numerator, divisor), all_of(a.provided, b.provided, small))


def neighbours(value: object) -> RoundedFloat | None:
    """The integers on either side of a float that is computed from sizes."""
    if isinstance(value, ExactFloat):
        return RoundedFloat(
            value.numerator // value.denominator, ceildiv(value.numerator, value.denominator), value.provided
        )
    return value if isinstance(value, RoundedFloat) else None


def truncate(node: Site, value: object) -> Dim | None:
    """The integer that a cast gives. Here, where a float becomes a size again, its proviso is assumed."""
    if isinstance(value, float):
        return int(value) if isfinite(value) else None
    near = neighbours(value)
    if near is None or near.floor is None:
        return None
    whole: Dim | None = near.floor
    if near.floor != near.ceiling and not node.knows(near.floor >= 0):
        whole = None if near.ceiling is None else select(near.floor >= 0, near.floor, near.ceiling)
    return whole if whole is not None and assume_exact(node, near.provided) else None


def assume_exact(node: Site, proviso: Cond) -> bool:
    """Only very large sizes are set aside for the sake of a formula."""
    remaining = simplify_condition(node, proviso)
    names = symbols_of(remaining)
    ordinary = [dict.fromkeys(names, 1), *[dict.fromkeys(names, _SHORT) | {name: _LONG} for name in names]]
    if all(holds(remaining, sizes) for sizes in ordinary):
        return node.assume(remaining, Assumed.FLOAT)
    return bool(node.decide(remaining))


def scaled_size(node: Site, size: Dim, scale: object) -> Dim | None:
    """`int(float32(size) * scale)`, as the runtime resizes an axis."""
    if scale == 1.0:
        return size
    if isinstance(size, Expr):
        return truncate(node, multiply(exact(size, 1, FLOAT), scale, FLOAT))
    if isinstance(scale, float):
        with np.errstate(over="ignore"):
            return truncate(node, float(np.float32(size) * np.float32(scale)))
    return truncate(node, multiply(float(size), scale, FLOAT))
