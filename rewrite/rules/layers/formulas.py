"""Patterns for the many ways in which exporters write one formula."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from math import isfinite, sqrt
from typing import TypeAlias

from onnx import TensorProto

from rewrite import Call, Imm, Match, OneOf, Value
from rewrite.kit import Pattern

RUNNABLE = (TensorProto.FLOAT, TensorProto.FLOAT16)
"""The types for which ONNX Runtime runs the fused operators, and which their float32 attributes serve exactly."""

HALF, SIXTH, ROOT_HALF = 0.5, 1 / 6, sqrt(0.5)
_DIVISORS = {HALF: 2.0, SIXTH: 6.0, ROOT_HALF: sqrt(2), -ROOT_HALF: -sqrt(2)}
"""Factors that exporters also write as a division, each with its divisor."""


_Factors: TypeAlias = tuple[Pattern | float, ...]


def product(*factors: Pattern | float) -> Pattern:
    """In any order and grouping. A repeated factor may be a Pow, and some numbers a Div by their reciprocal."""
    first = factors[0]
    if len(factors) == 1:
        return first if isinstance(first, Pattern) else Imm(first)
    forms: list[Pattern] = []
    if isinstance(first, Pattern) and all(factor is first for factor in factors):
        forms.append(Call("Pow", first, Imm(len(factors))))
    for few, rest in _splits(factors):
        forms.append(Call("Mul", product(*rest), product(*few)))
        forms += _quotients(rest, few)
        forms += _quotients(few, rest)
    return OneOf(*forms)


def _splits(factors: _Factors) -> Iterator[tuple[_Factors, _Factors]]:
    """Each way to part the factors in two, once, with the smaller part first."""
    places = range(len(factors))
    seen: set[_Factors] = set()
    for count in range(1, len(factors) // 2 + 1):
        for chosen in combinations(places, count):
            few = tuple(factors[place] for place in chosen)
            rest = tuple(factors[place] for place in places if place not in chosen)
            if few not in seen:
                seen |= {few, rest}
                yield few, rest


def _quotients(dividend: _Factors, others: _Factors) -> list[Pattern]:
    """The product of both as a Div, if `others` is one number that has a divisor."""
    number = others[0]
    if len(others) == 1 and isinstance(number, float) and number in _DIVISORS:
        return [Call("Div", product(*dividend), Imm(_DIVISORS[number]))]
    return []


def plus(value: Pattern, number: float) -> Pattern:
    return Call("Add", value, Imm(number))


def up_to(value: Pattern, high: float) -> Pattern:
    """Clipped to the range from 0 to `high`."""
    return OneOf(
        Call("Clip", value, Imm(0), Imm(high)),
        Call("Clip", value, min=0, max=high),
        Call("Min", OneOf(Call("Relu", value), Call("Max", value, Imm(0))), Imm(high)),
        Call("Max", Call("Min", value, Imm(high)), Imm(0)),
        Call("Relu", Call("Min", value, Imm(high))),
    )


def is_number(value: Value) -> bool:
    """Whether it is a constant that is one finite number throughout."""
    return value.is_constant and isinstance(value.uniform, float) and isfinite(value.uniform)


def can_fuse(m: Match) -> bool:
    """Whether `x`'s type has a kernel, and no constant broadcasts it to another shape."""
    return m["x"].dtype in RUNNABLE and m.same_dims(m["x"].dims, m.output.dims)
