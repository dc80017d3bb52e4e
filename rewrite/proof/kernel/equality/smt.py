"""The last resort for two elements that differ in form: z3, with reductions and most functions left unknown."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from infer.constraints import related, z3_check, z3_solver
from infer.dims import Dim, to_z3

from ...algebra.casts import INTEGERS
from ...algebra.scalars import condition_of
from ...algebra.space import Space
from ...algebra.terms import BINDERS, Number, Term, TermAtom

RESOURCE_LIMIT = 200_000
TIME_LIMIT = 1_500
"""In milliseconds: z3 does not count its work on algebraic numbers."""

MAX_ATOMS = 100
MAX_NONLINEAR_ATOMS = 10
"""Among more, a product is an unknown function: z3 would spend its whole limit on them."""

_PARTIAL = frozenset({"inverse", "log", "sqrt", "power", "asin", "acos", "acosh", "atanh", "fmod"})


class SmtAnswer(NamedTuple):
    equal: bool
    sizes: dict[str, int] = {}  # noqa: RUF012
    values: tuple[float, ...] = ()
    """If not equal, sizes and elements at which z3 thinks that they may differ."""


def decide(space: Space, left: Term, right: Term) -> SmtAnswer:
    import z3

    atoms = [*left.nested_atoms(), *right.nested_atoms()]
    if len(set(atoms)) > MAX_ATOMS:
        return SmtAnswer(False)
    names = sorted({name for item in (*left.atoms(), *right.atoms()) for name in item.symbols})
    solver = z3_solver(related(space.store.conditions(), names))
    solver.set("rlimit", RESOURCE_LIMIT)
    solver.set("timeout", TIME_LIMIT)
    solver.add(*[z3.Int(name, solver.ctx) >= 0 for name in names])
    translation = _Translation(z3, solver, len(set(atoms)) <= MAX_NONLINEAR_ATOMS)
    solver.add(translation.term(left) != translation.term(right))
    result = z3_check(solver)
    if result != z3.sat:
        return SmtAnswer(result == z3.unsat)
    model = solver.model()
    loads = [model.eval(term, True) for item, term in translation.atoms.items() if item.kind == "load"]
    values = [load.approx(20) if z3.is_algebraic_value(load) else load for load in loads]
    numbers = [value.as_fraction() for value in values if z3.is_rational_value(value)]
    sizes = {name: model.eval(z3.Int(name, solver.ctx), True).as_long() for name in names}
    return SmtAnswer(False, sizes, tuple(float(value) for value in numbers if abs(value) < 2**1000))


def _may_be_undefined(item: TermAtom) -> bool:
    return item.kind in _PARTIAL or (item.kind == "load" and not item.tag.defined)


class _Translation:
    """Every term becomes a real. What is known of a function's values is added to the solver as it is met."""

    def __init__(self, z3: Any, solver: Any, nonlinear: bool) -> None:
        self.z3, self.solver, self.context = z3, solver, solver.ctx
        self.nonlinear = nonlinear
        self.atoms: dict[TermAtom, Any] = {}
        self._functions: dict[object, Any] = {}

    def _number(self, value: Number) -> Any:
        return self.z3.RealVal(str(Fraction(value)), self.context)

    def _flag(self, test: Any) -> Any:
        return self.z3.If(test, self._number(1), self._number(0))

    def _dim(self, dim: Dim) -> Any:
        return to_z3(dim, self.context)

    def _unknown(self, key: object, args: list[Any], integer: bool = False) -> Any:
        z3, key = self.z3, (key, len(args))
        if key not in self._functions:
            result = (z3.IntSort if integer else z3.RealSort)(self.context)
            self._functions[key] = z3.Function(f"f {len(self._functions)}", *[arg.sort() for arg in args], result)
        value = self._functions[key](*args)
        return z3.ToReal(value) if integer else value

    def term(self, term: Term) -> Any:
        result = self._number(0)
        for monomial, c in term.parts.items():
            factors = []
            for item, power in monomial:
                if item.kind == "exp" and not item.non_finite:
                    factors.append(self._power_of_exp(item.args[0], power))
                elif not item.boolean:
                    factors += [self._atom(item)] * int(power)
            part = self._number(c) * reduce(self._times, factors) if factors else self._number(c)
            for item in (item for item, _ in monomial if item.boolean):
                part = self.z3.If(self._atom(item) == 1, part, self._number(0))
            result = result + part
        return result

    def _times(self, a: Any, b: Any) -> Any:
        return a * b if self.nonlinear else self._unknown("times", [a, b])

    def _power_of_exp(self, exponent: Term, power: Number) -> Any:
        value = self._exp(self.term(exponent.scaled(power)))
        if power in (-2, -1, 2):
            base = self._exp(self.term(exponent))
            whole = base if power == -1 else self._times(base, base)
            self.solver.add(value == whole if power > 0 else self._times(value, whole) == 1)
        return value

    def _exp(self, x: Any) -> Any:
        value = self._unknown("exp", [x])
        self.solver.add(value > 0, (value > 1) == (x > 0), (value == 1) == (x == 0))
        return value

    def _atom(self, item: TermAtom) -> Any:
        if item not in self.atoms:
            value = self.atoms[item] = self._meaning(item)
            if item.boolean:
                self.solver.add(self.z3.Or(value == 0, value == 1))
        return self.atoms[item]

    def _ranged(self, key: object, args: list[Any], dtype: int) -> Any:
        value = self._unknown(key, args, dtype in INTEGERS)
        if dtype in INTEGERS:
            self.solver.add(value >= INTEGERS[dtype][0], value <= INTEGERS[dtype][1])
        return value

    def _meaning(self, item: TermAtom) -> Any:
        z3, kind = self.z3, item.kind
        if kind == "load":
            value = self._ranged(item.tag, [self._dim(item.dims[0])], item.tag.dtype)
            if not item.varies and not item.non_finite and item.tag.array.size:
                limits = [Fraction(bound.item()) for bound in (item.tag.array.min(), item.tag.array.max())]
                self.solver.add(value >= self._number(limits[0]), value <= self._number(limits[1]))
            return value
        if kind == "index":
            return z3.ToReal(self._dim(item.dims[0]))
        if kind == "guard":
            return self._flag(to_z3(condition_of(item), self.context))
        if kind in BINDERS:
            return self._unknown(item, [])
        args = [self.term(arg) for arg in item.args]
        if kind == "max":
            return reduce(lambda a, b: z3.If(a >= b, a, b), args)
        # A branch that is not taken may be NaN, which a product with 0 would not hide.
        if kind == "where" and not any(_may_be_undefined(a) for arg in item.args[1:] for a in arg.nested_atoms()):
            return z3.If(args[0] != 0, args[1], args[2])
        if item.non_finite:
            return self._unknown((kind, item.tag), args)
        if kind in ("positive", "zero"):
            return self._flag(args[0] > 0 if kind == "positive" else args[0] == 0)
        if kind == "floor":
            return z3.ToReal(z3.ToInt(args[0]))
        if kind == "wrapped":
            low, high = INTEGERS[item.tag]
            return z3.ToReal((z3.ToInt(args[0]) - low) % (high - low + 1) + low)
        value = self._ranged((kind, item.tag), args, item.tag if kind == "truncated" else 0)
        self.solver.add(*self._laws(item, value, args))
        return value

    def _laws(self, item: TermAtom, value: Any, args: list[Any]) -> list[Any]:
        """Outside the domain of a function its value stays unknown."""
        z3, x = self.z3, args[0]
        if item.kind == "inverse":
            return [z3.Implies(x != 0, self._times(x, value) == 1)]
        if item.kind == "sqrt":
            return [z3.Implies(x >= 0, z3.And(value >= 0, self._times(value, value) == x))]
        if item.kind in ("tanh", "erf", "sin", "cos"):
            return [value >= -1, value <= 1]
        if item.kind == "truncated":
            low, high = INTEGERS[item.tag]
            return [z3.Implies(z3.And(x >= low, x <= high), value == self._toward_zero(x))]
        if item.kind in ("quotient", "fmod", "mod") and (divisor := item.args[1].number):
            ratio = x / self._number(divisor)
            quotient = z3.ToReal(z3.ToInt(ratio)) if item.kind == "mod" else self._toward_zero(ratio)
            return [value == (quotient if item.kind == "quotient" else x - quotient * self._number(divisor))]
        return []

    def _toward_zero(self, x: Any) -> Any:
        z3 = self.z3
        return z3.ToReal(z3.If(x >= 0, z3.ToInt(x), -z3.ToInt(-x)))
