"""What element types do to a value: casts round or truncate, and integer arithmetic wraps around."""

from __future__ import annotations

from fractions import Fraction
from math import trunc

import numpy as np

from infer.dims.forms import magnitude
from infer.graph import BOOL, DOUBLE, FLOAT, INT64, INTEGER_RANGES, numpy_type

from ...rounding import PRECISION as PRECISION
from .scalars import as_dim, mapped, zero
from .terms import ONE, Term, TermAtom, atom, number, size_of

INTEGERS = {dtype: limits for dtype, limits in INTEGER_RANGES.items() if limits[1] >= 127}
NUMERIC = frozenset({BOOL, *PRECISION, *INTEGERS})


def tolerance(dtype: int) -> float:
    """Relative to the magnitudes that went into a coefficient: 8 units in the last place, or 2 for 16-bit types."""
    bits = PRECISION.get(dtype)
    return 0.0 if bits is None else (8 if bits >= 24 else 2) * 2.0 ** (1 - bits)


def lossless(source: int, target: int) -> bool:
    if source in (target, BOOL):
        return True
    if source in PRECISION:
        return target in (FLOAT, DOUBLE) and PRECISION[source] < PRECISION[target]
    if source not in INTEGERS or target == BOOL:
        return False
    low, high = INTEGERS.get(target) or (-(2 ** PRECISION[target]), 2 ** PRECISION[target])
    return low <= INTEGERS[source][0] and INTEGERS[source][1] <= high


def _fits(term: Term, dtype: int) -> bool:
    """Whether the form alone shows that the type holds the term's value."""
    item = term.atom
    if item is None:
        return False
    if item.kind == "load":
        return lossless(item.tag.dtype, dtype)
    return item.boolean or (item.kind in ("rounded", "truncated", "wrapped") and lossless(item.tag, dtype))


def cast(term: Term, source: int, target: int) -> Term:
    if lossless(source, target):
        return term
    if target == BOOL:
        return ONE - zero(term)
    if _fits(term, target):
        return term
    value = term.number
    if target in PRECISION:
        if value is not None and -(2**53) < value < 2**53 and Fraction(float(value)) == value:
            with np.errstate(over="ignore"):
                return number(float(np.float64(float(value)).astype(numpy_type(target))))
        return atom("rounded", target, args=[term])
    if source in INTEGERS:
        return wrapped(term, target)
    if value is not None and INTEGERS[target][0] <= value <= INTEGERS[target][1]:
        return number(trunc(value))
    return atom("truncated", target, args=[term])


def wrapped(term: Term, dtype: int) -> Term:
    """The result of `+`, `-` and `*` in a type. Modulo its width it does not matter where they wrapped before."""
    if dtype not in INTEGERS:
        return term
    low, high = INTEGERS[dtype]

    def unwrapped(item: TermAtom) -> Term | None:
        wider = item.kind == "wrapped" and INTEGERS[item.tag][1] - INTEGERS[item.tag][0] >= high - low
        return item.args[0] if wider else None

    term = mapped(term, unwrapped)
    if term.number is not None:
        return number((term.number - low) % (high - low + 1) + low)
    return term if _cannot_overflow(term, dtype) else atom("wrapped", dtype, args=[term])


def accumulated(term: Term, dtype: int) -> Term:
    """The result of a reduction. Outside its type's range it is unknown, as runtimes either wrap or saturate."""
    if dtype not in INTEGERS or _cannot_overflow(term, dtype):
        return term
    return atom("truncated", dtype, args=[term])


def _cannot_overflow(term: Term, dtype: int) -> bool:
    low, high = INTEGERS[dtype]
    if term.number is not None:
        return low <= term.number <= high
    dim = as_dim(term) if dtype == INT64 else None
    of_sizes = dim is not None and max(map(size_of, term.parts.values())) < 2**31 and magnitude(dim) <= high
    return of_sizes or _fits(term, dtype)
