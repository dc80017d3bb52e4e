"""Floats that are computed from sizes, followed only as far as rounding cannot change the outcome."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import gcd, isfinite
from typing import Any

import numpy as np

from infer.constraints.store import Assumed
from infer.dims import Cond, Dim, Expr, all_of, ceildiv, holds, select, symbols_of
from infer.dims.division import exact_quotient
from infer.dims.expr import terms_of
from infer.facts.types import DOUBLE, FLOAT
from infer.solver.site import Site

EXACT_UP_TO: dict[int, int] = {FLOAT: 2**24, DOUBLE: 2**53}

_SIMPLE_NUMERATOR = 1024
_CHECKED_UP_TO = 2**18
_WORTH_ASSUMING = 8192
_SHORT, _LONG = 32, 2048
_MAX_PROVISO = 200


@dataclass(frozen=True)
class Exact:
    """The float `numerator / denominator`, whose denominator is a power of two, as long as `provided` holds."""

    numerator: Dim
    denominator: int = 1
    provided: Cond = True


@dataclass(frozen=True)
class Rounded:
    """A float of which only the integers on either side are known, as long as `provided` holds."""

    floor: Dim | None
    ceiling: Dim | None
    provided: Cond


def exact(numerator: Dim, denominator: int, dtype: int, *provided: Cond) -> Exact | None:
    if dtype not in EXACT_UP_TO:
        return None
    content = gcd(*terms_of(numerator).values()) or 1
    twos = content & -content
    mantissa, common = numerator // twos, gcd(twos, denominator)
    proviso = all_of(*provided, mantissa <= EXACT_UP_TO[dtype], mantissa >= -EXACT_UP_TO[dtype])
    # Far from the ends of the exponent's range, only the mantissa can fail to fit.
    if proviso is False or max(twos, denominator) > 2**40 or getattr(proviso, "size", 0) > _MAX_PROVISO:
        return None
    return Exact(numerator // common, denominator // common, proviso)


def as_exact(value: object) -> Exact | None:
    """Constants such as 0.1 are left out: hardly any product with one is exact."""
    if isinstance(value, float) and isfinite(value):
        numerator, denominator = value.as_integer_ratio()
        return Exact(numerator, denominator) if denominator == 1 or abs(numerator) <= _SIMPLE_NUMERATOR else None
    return value if isinstance(value, Exact) else None


def add(left: object, right: object, sign: int, dtype: int) -> Exact | None:
    a, b = as_exact(left), as_exact(right)
    if a is None or b is None:
        return None
    numerator = a.numerator * b.denominator + sign * b.numerator * a.denominator
    return exact(numerator, a.denominator * b.denominator, dtype, a.provided, b.provided)


def multiply(left: object, right: object, dtype: int) -> Exact | Rounded | None:
    a, b = as_exact(left), as_exact(right)
    if a is not None and b is not None:
        return exact(a.numerator * b.numerator, a.denominator * b.denominator, dtype, a.provided, b.provided)
    whole, scale = (a, right) if a is not None else (b, left)
    if whole is None or whole.denominator != 1 or not isinstance(scale, float) or not 0 < scale < 1024:
        return None
    ratio, floors, ceilings = _reach(scale, dtype)
    limit = min([reach for reach in (floors, ceilings) if reach >= _WORTH_ASSUMING], default=0)
    scaled = whole.numerator * ratio.numerator
    # The floor of a negative product mirrors the ceiling of a positive one.
    least = -limit if min(floors, ceilings) >= _WORTH_ASSUMING else 0
    return Rounded(
        scaled // ratio.denominator if floors >= _WORTH_ASSUMING else None,
        ceildiv(scaled, ratio.denominator) if ceilings >= _WORTH_ASSUMING else None,
        all_of(whole.provided, whole.numerator >= least, whole.numerator <= limit),
    )


@lru_cache(256)
def _reach(scale: float, dtype: int) -> tuple[Fraction, int, int]:
    """The fraction that `scale` stands for, and up to which size the floors and the ceilings of both products agree."""
    ratio, sizes = Fraction(scale).limit_denominator(1000), np.arange(_CHECKED_UP_TO + 1)
    kind: Any = np.float32 if dtype == FLOAT else np.float64
    products, scaled = sizes.astype(kind) * kind(scale), sizes * ratio.numerator
    agreements = np.floor(products) == scaled // ratio.denominator, np.ceil(products) == -(-scaled // ratio.denominator)
    floors, ceilings = (_CHECKED_UP_TO if agree.all() else int(agree.argmin()) - 1 for agree in agreements)
    return ratio, floors, ceilings


def divide(node: Site, left: object, right: object, dtype: int) -> Exact | Rounded | None:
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
    return Rounded(numerator // divisor, ceildiv(numerator, divisor), all_of(a.provided, b.provided, small))


def neighbours(value: object) -> Rounded | None:
    if isinstance(value, Exact):
        return Rounded(
            value.numerator // value.denominator, ceildiv(value.numerator, value.denominator), value.provided
        )
    return value if isinstance(value, Rounded) else None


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
    remaining = node.scope.engine.store.view.condition(proviso)
    names = symbols_of(remaining)
    points = [dict.fromkeys(names, 1), *[dict.fromkeys(names, _SHORT) | {name: _LONG} for name in names]]
    ordinary = all(holds(remaining, sizes) for sizes in points)
    return node.assume(remaining, Assumed.FLOAT) if ordinary else bool(node.decide(remaining))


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
