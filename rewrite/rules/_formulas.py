"""Patterns for the many ways in which exporters write one formula."""

from __future__ import annotations

from itertools import combinations
from math import sqrt

from onnx import TensorProto

from ..ir.graph import Value
from ..match.matching import Match
from ..match.patterns import Call, Imm, OneOf, Pattern
from ._sensitivity import feeds_a_step

FUSION = 20
"""The priority of fusions, whose parts other rules would take apart."""

RUNNABLE = (TensorProto.FLOAT, TensorProto.FLOAT16)
"""The types for which ONNX Runtime runs the fused operators, and which their float32 attributes serve exactly."""

HALF, SIXTH, ROOT_HALF = 0.5, 1 / 6, sqrt(0.5)
_DIVISORS = {HALF: 2.0, SIXTH: 6.0, ROOT_HALF: sqrt(2), -ROOT_HALF: -sqrt(2)}


def product(*factors: Pattern | float) -> Pattern:
    """In any order and grouping. A repeated factor may be a Pow, and some numbers a Div by their reciprocal."""
    first = factors[0]
    if len(factors) == 1:
        return first if isinstance(first, Pattern) else Imm(first)
    forms: list[Pattern] = []
    if isinstance(first, Pattern) and all(factor is first for factor in factors):
        forms.append(Call("Pow", first, Imm(len(factors))))
    places, seen = range(len(factors)), set()
    for chosen in (chosen for count in range(1, len(factors) // 2 + 1) for chosen in combinations(places, count)):
        few, rest = tuple(factors[at] for at in chosen), tuple(factors[at] for at in places if at not in chosen)
        if few not in seen:
            seen |= {few, rest}
            forms.append(Call("Mul", product(*rest), product(*few)))
            for top, (bottom, *more) in ((rest, few), (few, rest)):
                if not more and isinstance(bottom, float) and bottom in _DIVISORS:
                    forms.append(Call("Div", product(*top), Imm(_DIVISORS[bottom])))
    return OneOf(*forms)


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
    return value.is_constant and isinstance(value.uniform, float) and abs(value.uniform) < float("inf")


def can_fuse(m: Match) -> bool:
    """Whether `x`'s type has a kernel, no constant broadcasts it to another shape, and a last bit will not matter."""
    return m["x"].dtype in RUNNABLE and m.same_dims(m["x"].dims, m.output.dims) and not feeds_a_step(m.output)
