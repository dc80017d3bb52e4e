"""Operators whose element depends on one element of each input."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from math import prod
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from infer.dims import Condition, implies, ne, product
from infer.dims.forms import magnitude

from ....rounding import swallows
from ...algebra.casts import INTEGERS, PRECISION, cast, wrapped
from ...algebra.numeric import TRANSCENDENTAL
from ...algebra.scalars import (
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
from ...algebra.space import Index
from ...algebra.terms import INFINITY, ONE, ZERO, Term, atom, number, size_of, total
from ..application import Application, Risk, nonempty, semantics
from ..masks import is_above, is_nan, zero_for_nan
from ..reader import Element, Mode, Reader
from ..tensors import SymbolicTensor

HALF = number(Fraction(1, 2))


def _broadcast_inputs(node: Application) -> Index:
    return node.gives(node.broadcast(*[tensor.dims for tensor in node.inputs]))


def elementwise(node: Application, function: Callable[..., Term]) -> Element:
    inputs, shape = node.inputs, _broadcast_inputs(node)
    node.only_numbers()
    return lambda at, point: function(*[at.broadcast(tensor, point, shape) for tensor in inputs])


def _on_floats(node: Application, function: Callable[..., Term]) -> Element:
    element = elementwise(node, function)
    only_floats(node)
    return element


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


def real_attribute(node: Application, name: str, default: float) -> Term:
    """A default is stored in single precision, like any float attribute."""
    return number(float(node.attr(name, np.float32(default))))


def only_floats(node: Application) -> None:
    node.only_if(node.dtype in PRECISION, "its type is not covered")


def _float_sum(a: Term, b: Term, dtype: int) -> Term:
    """Two huge terms may cancel, but what one of them has swallowed does not come back."""
    (first, first_rest), (second, second_rest) = (_huge_and_other(term, dtype) for term in (a, b))
    return atom("commutative", "add", args=(a, b)) if first and second and (first_rest or second_rest) else a + b


def _huge_and_other(term: Term, dtype: int) -> tuple[bool, bool]:
    """Whether a term has a huge summand, and whether it has another that depends on data."""
    huge = other = False
    for monomial, c in term.parts.items():
        stored = [item.tag.largest for item, _ in monomial if item.kind == "load" and not item.varies]
        is_huge = swallows(float(min(size_of(c), 2**200)) * prod(stored), dtype)
        huge, other = huge or is_huge, other or (not is_huge and any(item.varies for item, _ in monomial))
    return huge, other


@semantics(*_RING, rounds=True, pointwise=True, since=7)
def ring(node: Application) -> Element:
    function, dtype = _RING[node.op_type], node.dtype
    if dtype in PRECISION and node.op_type in ("Add", "Sub", "Sum"):
        sign = -1 if node.op_type == "Sub" else 1
        return elementwise(node, lambda *args: reduce(lambda a, b: _float_sum(a, b.scaled(sign), dtype), args))
    element = elementwise(node, lambda *args: wrapped(function(*args), dtype))
    if node.op_type == "PRelu":
        node.needs(*node.stretching(node.dims(1), node.dims(0)))
    return element


@semantics("Neg", "Abs")
def sign_change(node: Application) -> Element:
    function, dtype = absolute if node.op_type == "Abs" else operator.neg, node.dtype
    return elementwise(node, lambda x: wrapped(function(x), dtype))


@semantics(*_SELECTING, since=7)
def selecting(node: Application) -> Element:
    plain = elementwise(node, _SELECTING[node.op_type])
    if node.op_type != "Where" or node.input(0).op_type != "IsNaN" or node.input(0).inputs[0] is not node.input(2):
        return plain
    _, replacement, weights = node.inputs
    is_scalar = replacement.rank <= weights.rank and all(dim == 1 for dim in replacement.dims)

    def element(at: Reader, point: Index) -> Term:
        is_guard = is_scalar and replacement.fill == ZERO and _is_masked_softmax(at, weights)
        return zero_for_nan(at.read(weights, point)) if is_guard else plain(at, point)

    return element


@semantics(*_COMPARING, since=7)
def comparing(node: Application) -> Element:
    """Where a NaN may arise, `not a < b` is not `a >= b`, and `a == a` may fail."""
    function, name = _COMPARING[node.op_type], node.op_type
    may_be_nan = any(tensor.dtype in PRECISION and not tensor.defined for tensor in node.inputs)

    def compared(a: Term, b: Term) -> Term:
        if a.non_finite or b.non_finite or (may_be_nan and "Equal" in name):
            return atom("compared", name, args=(a, b))
        return function(a, b)

    plain, x = elementwise(node, compared), node.input(0)

    def element(at: Reader, point: Index) -> Term:
        bound = at.mask_bound(name, node.inputs)
        return plain(at, point) if bound is None else is_above(at, at.read(x, point), bound, x.dtype)

    return element


@semantics(*_REAL, rounds=True, pointwise=True, since=7)
def real(node: Application) -> Element:
    return _on_floats(node, _REAL[node.op_type])


@semantics("Pow", rounds=True, pointwise=True, since=7)
def power_(node: Application) -> Element:
    """Runtimes compute a power of integers in floating point, so only the smallest exponents are covered."""
    element = elementwise(node, power)
    if node.dtype not in PRECISION:
        exponent = node.input(1).fill
        node.only_if(node.dtype == TensorProto.INT64 and node.input(0).listed, "its type is not covered")
        node.only_if(exponent is not None and exponent.number in (1, 2), "its exponent is not covered")
        bases = [node.space.dim(base) for base in node.input(0).listed or () if not isinstance(base, Condition)]
        node.only_if(all(magnitude(base * base) <= 2**53 for base in bases), "it may overflow")
    return element


@semantics(*_PARAMETRIC, rounds=True, pointwise=True)
def parametric(node: Application) -> Element:
    defaults, function = _PARAMETRIC[node.op_type]
    parameters = [real_attribute(node, name, default) for name, default in defaults.items()]
    return _on_floats(node, lambda x: function(x, *parameters))


@semantics("IsNaN")
def is_not_a_number(node: Application) -> Element:
    """Exporters guard a softmax so, for the rows that are fully masked."""
    x, plain = node.input(0), elementwise(node, _named("isnan"))

    def element(at: Reader, point: Index) -> Term:
        return is_nan(at.read(x, point)) if _is_masked_softmax(at, x) else plain(at, point)

    return element


def _is_masked_softmax(at: Reader, x: SymbolicTensor) -> bool:
    return at.mode is Mode.MASKED and x.op_type == "Softmax" and x.element is not None and x in at.reading.opened


@semantics("IsInf")
def is_infinite(node: Application) -> Element:
    signs = [sign for sign, name in ((1, "detect_positive"), (-1, "detect_negative")) if node.attr(name, 1)]
    return elementwise(node, lambda x: total(atom("is infinity", args=[x.scaled(sign)]) for sign in signs))


@semantics("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot")
def bitwise(node: Application) -> Element:
    if node.op_type == "BitwiseNot":
        return elementwise(node, lambda x: wrapped(-x - ONE, node.dtype))
    return elementwise(node, lambda *args: atom("commutative", node.op_type, args=args))


@semantics("Gelu", rounds=True, pointwise=True)
def gelu(node: Application) -> Element:
    def exact(x: Term) -> Term:
        return transcendental("erf", x * inverse(sqrt(number(2))))

    def approximate(x: Term) -> Term:
        return transcendental("tanh", number(float(np.sqrt(2 / np.pi))) * (x + number(0.044715) * x * x * x))

    curve = approximate if node.choice("approximate", "none", "tanh") == "tanh" else exact
    return elementwise(node, lambda x: HALF * x * (ONE + curve(x)))


@semantics("Div", "Mod", rounds=True, pointwise=True, since=7)
def division(node: Application) -> Element:
    """An integer quotient is rounded toward 0."""
    kind = "quotient" if node.op_type == "Div" else "fmod" if node.choice("fmod", 0, 1) else "mod"
    if node.dtype not in INTEGERS:
        of_floats = elementwise(node, lambda a, b: a * inverse(b) if kind == "quotient" else atom(kind, args=(a, b)))
        node.only_if(kind != "mod", "Mod on floats needs fmod")
        return of_floats
    dividend, divisor, shape = node.input(0), node.input(1), _broadcast_inputs(node)
    _divides_by(node, divisor, shape)

    def element(at: Reader, point: Index) -> Term:
        a, b = at.broadcast(dividend, point, shape), at.broadcast(divisor, point, shape)
        top, bottom = as_dim(a), as_dim(b)
        if top is not None and bottom is not None and at.space.knows(top >= 0) and at.space.knows(bottom >= 1):
            return at.index(top // bottom if kind == "quotient" else top % bottom)
        return (a if kind == "quotient" else ZERO) if b == ONE else atom(kind, args=(a, b))

    return element


def _divides_by(node: Application, divisor: SymbolicTensor, shape: Index) -> None:
    if divisor.array is None and divisor.listed is not None:
        nonzero = [ne(item, 0) for item in divisor.listed if not isinstance(item, Condition)]
        node.requires(*[implies(nonempty(shape), condition) for condition in nonzero])
        node.needs(*nonzero)
    elif divisor.array is None or not divisor.array.all():
        node.risks.append(Risk("divisor", divisor, product(shape)))


@semantics("Clip", since=6)
def clip(node: Application) -> Element:
    """The upper bound wins over the lower. A bound that no finite value passes is none."""
    x, bounds = node.input(0), [node.optional(1), node.optional(2)]
    node.gives(x.dims)
    node.only_numbers()
    node.only_if(all(bound.dims in ((), (1,)) for bound in bounds if bound), "a bound is not a scalar")
    node.needs(node.attr("min", -np.inf) <= node.attr("max", np.inf))
    given = [number(node.attr("min", -np.inf)), number(node.attr("max", np.inf))]
    largest = float(np.finfo(np.float32 if node.dtype == TensorProto.FLOAT else np.float64).max)
    lowest, highest = INTEGERS.get(node.dtype, (-largest, largest))

    def element(at: Reader, point: Index) -> Term:
        low, high = (at.read(bound, [0] * bound.rank) if bound else other for bound, other in zip(bounds, given))
        value = at.read(x, point)
        if value.non_finite:
            return atom("clip", args=(value, low, high))
        low, high = -INFINITY if low.number == lowest else low, INFINITY if high.number == highest else high
        return minimum(maximum(value, low), high)

    return element


@semantics("Cast", "CastLike", since=6)
def cast_(node: Application) -> Element:
    """Over the reals, a size is the same number as a float32."""
    x, target = node.input(0), node.attr("to") if node.op_type == "Cast" else node.dtype
    node.only_if(target in TensorProto.DataType.values(), "its target type is unknown")
    node.gives(x.dims, dtype=target)
    node.only_numbers()
    # Only a cast to an 8-bit float may turn saturation off.
    node.needs(node.attr("saturate", 1) != 0)

    def element(at: Reader, point: Index) -> Term:
        term = at.read(x, point)
        is_size = x.dtype == TensorProto.INT64 and term.number is None and as_dim(term) is not None
        if is_size and target in (TensorProto.FLOAT, TensorProto.DOUBLE) and at.mode is not Mode.EXACT:
            return term
        return cast(term, x.dtype, target)

    return element
