"""Elements that depend on sizes alone, as dims and conditions.

An operator's semantics says once what its elements are. Here that term is turned back into a dim, so that the tensor
can give another its shape. Floats may take part, as long as no rounding can change the outcome.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import gcd, lcm
from typing import NamedTuple, TypeAlias

from onnx import TensorProto

from infer.constraints import Assumed
from infer.dims import Cond, Dim, all_of, any_of, eq, maximum, negate, select
from infer.dims.forms import ORDINARY, atoms_of, exact_quotient, magnitude, terms_of

from ..algebra.casts import INTEGERS, PRECISION
from ..algebra.scalars import condition_of, mapped
from ..algebra.space import Space
from ..algebra.terms import ONE, ZERO, Term, TermAtom, Unsupported
from .reader import Mode, Reader, Reading
from .tensors import SymbolicTensor

MAX_EFFORT = 2_000
MAX_TESTS = 6
"""Each test in a term doubles the cases that are written out."""

SENTINEL = 10**9
"""From here on, a number is an exporter's way of saying "no bound"."""

_MAX_SCALE = 2**40
"""Up to here, a power of two moves no float near the ends of its exponent's range."""

_CORRECTLY_ROUNDED = frozenset({"Add", "Sub", "Mul", "Div", "Reciprocal", "ReduceProd", "ReduceMax", "ReduceMin"})
_KEEP_NEIGHBOURS = frozenset({"Floor", "Ceil", "Reshape", "Squeeze", "Unsqueeze", "Concat", "Gather"})
"""Their result depends only on the two integers between which an input lies, or is that input."""

Check: TypeAlias = Callable[[Cond, Assumed | None], bool]
"""Whether a condition holds. With a kind, it may be made to hold by an assumption of that kind."""


class Ratio(NamedTuple):
    """The denominator is positive."""

    numerator: Dim
    denominator: Dim = 1

    @property
    def is_dyadic(self) -> bool:
        return isinstance(self.denominator, int) and self.denominator.bit_count() == 1


def keeps_neighbours(ratio: Ratio, dtype: int) -> Cond:
    """When rounding a ratio to a float type changes neither its floor nor its ceiling, nor a dyadic one at all."""
    numerator, limit = ratio.numerator, 2 ** PRECISION[dtype]
    if not ratio.is_dyadic:
        # A quotient that is not whole is 1/denominator or more from an integer: too far for one rounding to bridge.
        return all_of(numerator > -limit, numerator < limit)
    content = gcd(*terms_of(numerator).values()) or 1
    scale, largest_scale = content & -content, _MAX_SCALE if limit >= 2**24 else 1
    mantissa = numerator // scale
    return all_of(scale <= largest_scale, ratio.denominator <= largest_scale, mantissa >= -limit, mantissa <= limit)


class _DependingOnSizes(NamedTuple):
    """The tensors to open: the one in question, and those behind it that hold no data and are not listed."""

    root: SymbolicTensor

    def __contains__(self, tensor: object) -> bool:
        return tensor is self.root or (isinstance(tensor, SymbolicTensor) and tensor.of_sizes)


class Formulas:
    """Finds the formulas of one tensor's elements."""

    def __init__(self, tensor: SymbolicTensor, space: Space, holds: Check) -> None:
        self._tensor, self._space, self._holds = tensor, space, holds
        self._inexact: set[SymbolicTensor] = set()
        """Quotients, and copies of them, that may have been rounded."""

    @classmethod
    def assuming_nothing(cls, tensor: SymbolicTensor, space: Space) -> Formulas:
        return cls(tensor, space, lambda condition, assumable: space.store.implies(condition))

    def integer(self, point: Sequence[Dim]) -> Dim | None:
        found = self.ratio(point)
        return found.numerator if found and found.denominator == 1 else None

    def truth(self, point: Sequence[Dim]) -> Cond | None:
        try:
            return self._space.condition(self._truth(self._read(point)))
        except (Unsupported, RecursionError):
            return None

    def ratio(self, point: Sequence[Dim]) -> Ratio | None:
        """The very number that a runtime holds there."""
        try:
            found = self._ratio(self._read(point))
        except (Unsupported, RecursionError):
            return None
        return None if self._tensor in self._inexact else found

    def _read(self, point: Sequence[Dim]) -> Term:
        reading = Reading(_DependingOnSizes(self._tensor), Mode.UNROLLED, MAX_EFFORT, observer=self._check_rounding)
        term = Reader(self._space, reading).read(self._tensor, point)
        if reading.read_rounded:
            raise Unsupported("a constant may have been rounded otherwise")
        return term

    def _check_rounding(self, tensor: SymbolicTensor, term: Term) -> None:
        """Raises Unsupported unless the float that a runtime computes tells as much as the real number `term`."""
        is_float, after_inexact = tensor.dtype in PRECISION, not self._inexact.isdisjoint(tensor.inputs)
        truncates = tensor.op_type == "Cast" and not is_float
        if after_inexact and not (truncates or tensor.op_type in _KEEP_NEIGHBOURS):
            raise Unsupported("a rounded quotient is computed with")
        if not is_float:
            return
        if tensor.is_rounded and tensor.op_type not in _CORRECTLY_ROUNDED:
            raise Unsupported("runtimes may round it differently")
        ratio = self._ratio(term)
        if not ratio.is_dyadic:
            self._inexact.add(tensor)
            if tensor.op_type != "Div" and not after_inexact:
                raise Unsupported("a float is rounded")
        if not self._holds(keeps_neighbours(ratio, tensor.dtype), Assumed.FLOAT):
            raise Unsupported("a float may be rounded")

    def _cases(self, term: Term) -> tuple[Cond, Term, Term] | None:
        """A test in a term, and the term where the test holds and where it does not."""
        tests = [item for item in dict.fromkeys(term.atoms()) if item.boolean]
        if len(tests) > MAX_TESTS:
            raise Unsupported("there were too many cases")
        if not tests:
            return None
        then, otherwise = (mapped(term, {tests[0]: value}.get) for value in (ONE, ZERO))
        return self._space.condition(self._test(tests[0])), then, otherwise

    def _test(self, item: TermAtom) -> Cond:
        if item.kind == "guard":
            return condition_of(item)
        if item.kind not in ("positive", "zero"):
            raise Unsupported("it depends on data")
        sign = self._ratio(item.args[0]).numerator
        return sign > 0 if item.kind == "positive" else eq(sign, 0)

    def _truth(self, term: Term) -> Cond:
        if (cases := self._cases(term)) is None:
            return negate(eq(self._ratio(term).numerator, 0))
        test, then, otherwise = cases
        holds, fails = self._truth(then), self._truth(otherwise)
        if holds is True or fails is True:
            return any_of(test, fails) if holds is True else any_of(negate(test), holds)
        return any_of(all_of(test, holds), all_of(negate(test), fails))

    def _ratio(self, term: Term) -> Ratio:
        if cases := self._cases(term):
            test, then, otherwise = cases
            if isinstance(test, bool):
                return self._ratio(then if test else otherwise)
            (first, second), denominator = _over_one_denominator([self._ratio(then), self._ratio(otherwise)])
            return Ratio(self._space.dim(select(test, first, second)), denominator)
        summands = []
        for monomial, c in term.parts.items():
            summand = Ratio(c.numerator, c.denominator)
            for item, power in monomial:
                factor = self._of_atom(item)
                for _ in range(int(power)):
                    summand = Ratio(summand.numerator * factor.numerator, summand.denominator * factor.denominator)
            summands.append(summand)
        numerators, denominator = _over_one_denominator(summands)
        numerator = self._space.dim(sum(numerators))
        whole = numerator if denominator == 1 else exact_quotient(numerator, denominator)
        return Ratio(numerator, denominator) if whole is None else Ratio(whole)

    def _of_atom(self, item: TermAtom) -> Ratio:
        if item.kind == "index":
            return Ratio(item.dims[0])
        if item.dims or not item.args:
            raise Unsupported("it depends on data")
        args = [self._ratio(arg) for arg in item.args]
        numerator, denominator = args[0]
        if item.kind == "max":
            numerators, denominator = _over_one_denominator(args)
            return Ratio(maximum(*numerators), denominator)
        if item.kind == "floor":
            return Ratio(numerator // denominator)
        if item.kind == "inverse" and self._holds(numerator >= 1, None):
            return Ratio(denominator, numerator)
        if item.kind == "rounded":
            # The tensor that holds the result is checked to hold this very number.
            return args[0]
        if item.kind in ("wrapped", "truncated"):
            return Ratio(self._stored(self._toward_zero(numerator, denominator), item.tag))
        if item.kind in ("quotient", "fmod", "mod") and denominator == args[1].denominator == 1:
            return Ratio(self._divided(item.kind, numerator, args[1].numerator))
        raise Unsupported(f"{item.kind} has no formula")

    def _toward_zero(self, dividend: Dim, divisor: Dim) -> Dim:
        """The divisor is positive."""
        return self._space.dim(select(dividend >= 0, dividend // divisor, -(-dividend // divisor)))

    def _divided(self, kind: str, dividend: Dim, divisor: Dim) -> Dim:
        if kind == "fmod" and magnitude(dividend) > 2**53:
            raise Unsupported("ONNX Runtime takes this remainder in double precision")
        if self._holds(divisor >= 1, None):
            quotient = self._toward_zero(dividend, divisor)
        elif self._holds(divisor <= -1, None):
            quotient = self._toward_zero(-dividend, -divisor)
        else:
            raise Unsupported("the sign of a divisor is unknown")
        if kind == "mod":
            return dividend % divisor
        return quotient if kind == "quotient" else dividend - divisor * quotient

    def _stored(self, dim: Dim, dtype: int) -> Dim:
        """The formula itself, if it cannot wrap around: in an int64 at realistic sizes, in other types at any."""
        low, high = INTEGERS[dtype]
        if dtype == TensorProto.INT64 and largest_number(dim) < 2**32 and magnitude(dim) <= high:
            return dim
        is_assumable = dtype == TensorProto.INT32 and magnitude(dim, ORDINARY) <= high
        if self._holds(all_of(dim >= low, dim <= high), Assumed.INT32 if is_assumable else None):
            return dim
        raise Unsupported("an integer may wrap around")


def corners(tensor: SymbolicTensor, space: Space) -> tuple[Dim | None, Dim | None]:
    """The first and the last element of an integer tensor, for the sizes at which it is not empty."""
    filled = space.given(*[dim >= 1 for dim in tensor.dims]) if tensor.of_sizes else None
    if filled is None:
        return None, None
    formulas = Formulas.assuming_nothing(tensor, filled)
    return formulas.integer([0] * tensor.rank), formulas.integer([dim - 1 for dim in tensor.dims])


def _over_one_denominator(ratios: Sequence[Ratio]) -> tuple[list[Dim], Dim]:
    common: Dim = 1
    for denominator in dict.fromkeys(ratio.denominator for ratio in ratios):
        both_numbers = isinstance(common, int) and isinstance(denominator, int)
        common = lcm(common, denominator) if both_numbers else common * denominator  # type: ignore[arg-type]
    numerators = []
    for numerator, denominator in ratios:
        factor = exact_quotient(common, denominator)
        if factor is None:
            raise Unsupported("its denominators could not be brought together")
        numerators.append(numerator * factor)
    return numerators, common


def largest_number(dim: Dim) -> int:
    """The greatest magnitude of a number that is written anywhere in a formula, its tests aside."""
    nested = [] if isinstance(dim, int) else [arg for item in atoms_of(dim) if not item.name for arg in item.args]
    return max([*map(abs, terms_of(dim).values()), *map(largest_number, nested)], default=0)
