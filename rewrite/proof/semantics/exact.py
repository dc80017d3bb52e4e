"""Float arithmetic under the few laws that hold bit for bit, but for the sign of a zero."""

from __future__ import annotations

from collections.abc import Hashable
from fractions import Fraction

from ..algebra.casts import PRECISION
from ..algebra.scalars import is_truth_value
from ..algebra.space import Index
from ..algebra.terms import ONE, ZERO, Term, atom, number, size_of
from .application import Application
from .reader import Element, Reader

_LARGEST_SMALL = 16
_LARGEST_EXPONENT = 14
"""Up to here, every float type holds both a power of two and its inverse."""


def exact_element(node: Application, operation: Hashable) -> Element:
    """For a pointwise operator. Any but the four basic ones is a function of which nothing is known."""
    inputs, shape, op_type = node.inputs, node.results[0].dims or (), node.op_type
    tag: tuple[Hashable, ...] = (operation, *[tensor.dtype for tensor in inputs])
    if op_type == "Pow" and any(dim != 1 for dim in inputs[1].dims):
        # The runtime multiplies out some powers where it reads one exponent for a whole run of elements.
        tag += (inputs[0].dims, inputs[1].dims)

    def element(at: Reader, point: Index) -> Term:
        args = [at.broadcast(tensor, point, shape) for tensor in inputs]
        if op_type == "Reciprocal":
            return _divided(node.dtype, ONE, args[0])
        if op_type in _BASIC and len(args) == 2 and node.dtype in PRECISION:
            return _BASIC[op_type](node.dtype, *args)
        return atom("operator", tag, args=args)

    return element


def _is_small_integer(term: Term) -> bool:
    """Whatever truth values it is made of. Any float type holds the sum and the product of two such."""
    is_whole = all(item.boolean for item in term.atoms()) and all(c.denominator == 1 for c in term.parts.values())
    return is_whole and sum(map(size_of, term.parts.values())) <= _LARGEST_SMALL


def _added(dtype: int, a: Term, b: Term) -> Term:
    if _is_small_integer(a) and _is_small_integer(b):
        return a + b
    return a if b == ZERO else b if a == ZERO else atom("commuting operator", ("Add", dtype), args=(a, b))


def _multiplied(dtype: int, a: Term, b: Term) -> Term:
    for factor, other in ((a, b), (b, a)):
        if factor.number in (1, -1):
            return other if factor == ONE else -other
        if other.number is not None and (is_truth_value(factor) or all(map(_is_small_integer, (a, b)))):
            return factor * other
    return atom("commuting operator", ("Mul", dtype), args=(a, b))


def _divided(dtype: int, a: Term, b: Term) -> Term:
    if b.number and any(abs(b.number) == Fraction(2) ** k for k in range(-_LARGEST_EXPONENT, _LARGEST_EXPONENT + 1)):
        return _multiplied(dtype, a, number(1 / Fraction(b.number)))
    return atom("operator", ("Div", dtype), args=(a, b))


_BASIC = {
    "Add": _added,
    "Sum": _added,
    "Sub": lambda dtype, a, b: _added(dtype, a, -b),
    "Mul": _multiplied,
    "Div": _divided,
}
