"""Operators whose element depends on one element of each input."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from infer.dims import ne, product
from infer.graph import DOUBLE, FLOAT, INT64

from ..algebra.casts import INTEGERS, PRECISION, cast, wrapped
from ..algebra.numeric import TRANSCENDENTAL
from ..algebra.scalars import (
    as_dim,
    choose,
    exp,
    floor,
    inverse,
    log,
    maximum,
    minimum,
    positive,
    power,
    sqrt,
    transcendental,
    zero,
)
from ..algebra.space import Index
from ..algebra.terms import INFINITY, ONE, ZERO, Term, atom, number, total
from .call import Call, Risk, meaning
from .values import Element, Mode, Reader, Value

HALF = number(Fraction(1, 2))


def elementwise(node: Call, function: Callable[..., Term]) -> Element:
    node.only_numbers()
    inputs, shape = node.inputs, node.shape
    return lambda at, point: function(*[at.broadcast(value, point, shape) for value in inputs])


def absolute(x: Term) -> Term:
    return maximum(x, -x)


def sigmoid(x: Term) -> Term:
    return inverse(ONE + exp(-x))


def softplus(x: Term) -> Term:
    return log(ONE + exp(x))


def _named(name: str) -> Callable[..., Term]:
    return lambda *args: atom(name, args=args)


def _unit_clip(x: Term) -> Term:
    return minimum(maximum(x, ZERO), ONE)


def _mean(*args: Term) -> Term:
    return reduce(operator.add, args) * number(Fraction(1, len(args)))


def _gated(gate: Callable[[Term], Term]) -> Callable[[Term], Term]:
    return lambda x: x * gate(x)


def _leaky(x: Term, slope: Term) -> Term:
    return maximum(x, ZERO) + slope * minimum(x, ZERO)


_RING: dict[str, Callable[..., Term]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Sum": lambda *args: reduce(operator.add, args),
    "PRelu": _leaky,
}

_SELECTING: dict[str, Callable[..., Term]] = {
    "Max": maximum,
    "Min": minimum,
    "Relu": lambda x: maximum(x, ZERO),
    "Where": choose,
    "Floor": floor,
    "Ceil": lambda x: -floor(-x),
    "Round": _named("rint"),
    "Sign": lambda x: positive(x) - positive(-x),
    "IsNaN": _named("isnan"),
    "Not": lambda a: ONE - a,
    "And": operator.mul,
    "Or": lambda a, b: a + b - a * b,
    "Xor": lambda a, b: a + b - (a * b).scaled(2),
}

_COMPARING: dict[str, Callable[[Term, Term], Term]] = {
    "Equal": lambda a, b: zero(a - b),
    "Greater": lambda a, b: positive(a - b),
    "Less": lambda a, b: positive(b - a),
    "GreaterOrEqual": lambda a, b: ONE - positive(b - a),
    "LessOrEqual": lambda a, b: ONE - positive(a - b),
}

_REAL: dict[str, Callable[..., Term]] = {
    "Mean": _mean,
    "Pow": power,
    "Reciprocal": inverse,
    "Sqrt": sqrt,
    "Exp": exp,
    "Log": log,
    "Sigmoid": sigmoid,
    "Softplus": softplus,
    "Softsign": _gated(lambda x: inverse(ONE + absolute(x))),
    "Mish": _gated(lambda x: transcendental("tanh", softplus(x))),
    "HardSwish": _gated(lambda x: _unit_clip(x * number(Fraction(1, 6)) + HALF)),
}
_REAL.update({name.capitalize(): partial(transcendental, name) for name in TRANSCENDENTAL})


class Curve(NamedTuple):
    defaults: dict[str, float]
    function: Callable[..., Term]
    """Of the element, and then of the attributes."""


_PARAMETRIC = {
    "LeakyRelu": Curve({"alpha": 0.01}, _leaky),
    "HardSigmoid": Curve({"alpha": 0.2, "beta": 0.5}, lambda x, alpha, beta: _unit_clip(alpha * x + beta)),
    "ThresholdedRelu": Curve({"alpha": 1.0}, lambda x, alpha: choose(positive(x - alpha), x, ZERO)),
    "Elu": Curve({"alpha": 1.0}, lambda x, alpha: choose(positive(x), x, alpha * (exp(x) - ONE))),
    "Selu": Curve(
        {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805},
        lambda x, alpha, gamma: gamma * choose(positive(x), x, alpha * (exp(x) - ONE)),
    ),
    "Swish": Curve({"alpha": 1.0}, lambda x, alpha: x * sigmoid(alpha * x)),
}


def real_attribute(node: Call, name: str, default: float) -> Term:
    """A default is stored in single precision, like any float attribute."""
    return number(float(node.attr(name, np.float32(default))))


def only_floats(node: Call) -> None:
    node.only_if(node.dtype in PRECISION, "its type is not covered")


@meaning(*_RING, rounds=True, pointwise=True, since=7)
def ring(node: Call) -> Element:
    function, dtype = _RING[node.op_type], node.dtype
    if node.op_type == "PRelu":
        node.needs_broadcast(node.input(1).dims, node.input(0).dims)
    return elementwise(node, lambda *args: wrapped(function(*args), dtype))


@meaning("Neg", "Abs")
def sign_change(node: Call) -> Element:
    function, dtype = absolute if node.op_type == "Abs" else operator.neg, node.dtype
    return elementwise(node, lambda x: wrapped(function(x), dtype))


@meaning(*_SELECTING, since=7)
def selecting(node: Call) -> Element:
    return elementwise(node, _SELECTING[node.op_type])


@meaning(*_COMPARING, since=7)
def comparing(node: Call) -> Element:
    """Where a NaN may arise, `not a < b` is not `a >= b`, and `a == a` may fail."""
    function, name = _COMPARING[node.op_type], node.op_type
    may_be_nan = any(value.dtype in PRECISION and not value.defined for value in node.inputs)

    def compared(a: Term, b: Term) -> Term:
        if a.wild or b.wild or (may_be_nan and "Equal" in name):
            return atom("compared", name, args=(a, b))
        return function(a, b)

    return elementwise(node, compared)


@meaning(*_REAL, rounds=True, pointwise=True, since=7)
def real(node: Call) -> Element:
    only_floats(node)
    return elementwise(node, _REAL[node.op_type])


@meaning(*_PARAMETRIC, rounds=True, pointwise=True)
def parametric(node: Call) -> Element:
    only_floats(node)
    defaults, function = _PARAMETRIC[node.op_type]
    parameters = [real_attribute(node, name, default) for name, default in defaults.items()]
    return elementwise(node, lambda x: function(x, *parameters))


@meaning("IsInf")
def is_infinite(node: Call) -> Element:
    signs = [sign for sign, name in ((1, "detect_positive"), (-1, "detect_negative")) if node.attr(name, 1)]
    return elementwise(node, lambda x: total(atom("is infinity", args=[x.scaled(sign)]) for sign in signs))


@meaning("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot")
def bitwise(node: Call) -> Element:
    if node.op_type == "BitwiseNot":
        return elementwise(node, lambda x: wrapped(-x - ONE, node.dtype))
    return elementwise(node, lambda *args: atom("commutative", node.op_type, args=args))


@meaning("Gelu", rounds=True, pointwise=True)
def gelu(node: Call) -> Element:
    def exact(x: Term) -> Term:
        return transcendental("erf", x * inverse(sqrt(number(2))))

    def approximate(x: Term) -> Term:
        return transcendental("tanh", number(float(np.sqrt(2 / np.pi))) * (x + number(0.044715) * x * x * x))

    curve = approximate if node.attr("approximate", "none") == "tanh" else exact
    return elementwise(node, lambda x: HALF * x * (ONE + curve(x)))


@meaning("Div", "Mod", rounds=True, pointwise=True, since=7)
def division(node: Call) -> Element:
    """An integer quotient is rounded toward 0."""
    kind = "quotient" if node.op_type == "Div" else "fmod" if node.attr("fmod", 0) else "mod"
    if node.dtype not in INTEGERS:
        node.only_if(kind != "mod", "Mod on floats needs fmod")
        return elementwise(node, lambda a, b: a * inverse(b) if kind == "quotient" else atom(kind, args=(a, b)))
    dividend, divisor, shape = node.input(0), node.input(1), node.shape
    _needs_nonzero(node, divisor)

    def element(at: Reader, point: Index) -> Term:
        a, b = at.broadcast(dividend, point, shape), at.broadcast(divisor, point, shape)
        top, bottom = as_dim(a), as_dim(b)
        if top is not None and bottom is not None and at.space.knows(top >= 0) and at.space.knows(bottom >= 1):
            return at.index(top // bottom if kind == "quotient" else top % bottom)
        return (a if kind == "quotient" else ZERO) if b == ONE else atom(kind, args=(a, b))

    return element


def _needs_nonzero(node: Call, divisor: Value) -> None:
    if divisor.array is None and divisor.listed is not None:
        node.needs(*[ne(dim, 0) for dim in node.dims(1, "divisors") or ()])
    elif divisor.array is None or not divisor.array.all():
        node.risks.append(Risk("divisor", divisor, product(node.shape)))


@meaning("Clip", since=6)
def clip(node: Call) -> Element:
    """The upper bound wins over the lower. A bound that no finite value passes is none."""
    node.only_numbers()
    x, bounds = node.input(0), [node.optional(1), node.optional(2)]
    node.only_if(all(bound.dims in ((), (1,)) for bound in bounds if bound), "a bound is not a scalar")
    given = [number(node.attr("min", -np.inf)), number(node.attr("max", np.inf))]
    largest = float(np.finfo(np.float32 if node.dtype == FLOAT else np.float64).max)
    lowest, highest = INTEGERS.get(node.dtype, (-largest, largest))

    def element(at: Reader, point: Index) -> Term:
        low, high = (at.read(bound, [0] * bound.rank) if bound else other for bound, other in zip(bounds, given))
        value = at.read(x, point)
        if value.wild:
            return atom("clip", args=(value, low, high))
        low, high = -INFINITY if low.number == lowest else low, INFINITY if high.number == highest else high
        return minimum(maximum(value, low), high)

    return element


@meaning("Cast", "CastLike", since=6)
def cast_(node: Call) -> Element:
    """Over the reals, a size is the same number as a float32."""
    node.only_numbers()
    x, target = node.input(0), node.dtype

    def element(at: Reader, point: Index) -> Term:
        term = at.read(x, point)
        is_size = x.dtype == INT64 and term.number is None and as_dim(term) is not None
        if is_size and target in (FLOAT, DOUBLE) and at.reading.mode is not Mode.EXACT:
            return term
        return cast(term, x.dtype, target)

    return element
