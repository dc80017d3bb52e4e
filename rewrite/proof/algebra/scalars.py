"""Functions of elements, each brought to a normal form. Every law used here holds for all real numbers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from fractions import Fraction
from itertools import permutations
from math import floor as round_down
from math import isqrt

from infer.dims import Cond, Dim, negate, substitute
from infer.dims.forms import Comparison, Junction, compare, from_atom

from .terms import (
    INFINITY,
    ONE,
    ZERO,
    Monomial,
    Number,
    Term,
    TermAtom,
    atom,
    number,
    of_atom,
    product,
    size_of,
    times,
    total,
)

MAX_POWER = 8
MAX_SHIFT = 2**8
"""A larger summand stays in its exponent: no float holds it as a factor, and it swallows the other summands."""


def index(dim: Dim) -> Term:
    """The number that a dim stands for."""
    if isinstance(dim, int):
        return number(dim)
    parts = [product(atom("index", dims=[from_atom(a)]) for a in monomial).scaled(c) for monomial, c in dim.terms]
    return total([*parts, number(dim.const)])


def as_dim(term: Term) -> Dim | None:
    result: Dim = 0
    for monomial, c in term.parts.items():
        if c.denominator != 1 or any(item.kind != "index" for item, _ in monomial):
            return None
        part: Dim = int(c)
        for item, power in monomial:
            for _ in range(int(power)):
                part = part * item.dims[0]
        result = result + part
    return result


def guard(condition: Cond) -> Term:
    """1 where a condition on sizes and indices holds, and 0 elsewhere."""
    if isinstance(condition, Junction):
        return product(map(guard, condition.parts)) if condition.conjunctive else ONE - guard(negate(condition))
    if isinstance(condition, Comparison):
        return atom("guard", condition.relation, [condition.expr])
    return ONE if condition else ZERO


def condition_of(item: TermAtom) -> Cond:
    return compare(item.tag, item.dims[0])


def choose(test: Term, then: Term, otherwise: Term) -> Term:
    """`test` is 0 or 1."""
    if test.parts.get(()) == 1 and test.number is None and not all(item.kind == "guard" for item in test.atoms()):
        test, then, otherwise = ONE - test, otherwise, then
    then, otherwise = _branch(then, test, 1), _branch(otherwise, test, 2)
    if test.number is not None or then == otherwise:
        return then if test.number else otherwise
    plain = (then.number is not None and otherwise.number is not None) or all(a.kind == "guard" for a in test.atoms())
    if plain and not otherwise.non_finite and not (then.non_finite and len(test.parts) > 1):
        return total([times(test, then), times(ONE - test, otherwise)])
    return atom("where", args=(test, then, otherwise))


def _branch(term: Term, test: Term, position: int) -> Term:
    """A choice inside one branch of the same choice."""
    item = term.atom
    return item.args[position] if item and item.kind == "where" and item.args[0] == test else term


def scale_of(terms: Sequence[Term]) -> Fraction:
    """A positive number that grows with the terms, and does not depend on the names of their variables."""
    return Fraction(max([size_of(c) for term in terms for monomial, c in term.parts.items() if monomial], default=1))


def _single(term: Term) -> tuple[Monomial, Number] | None:
    return next(iter(term.parts.items())) if len(term.parts) == 1 else None


def maximum(*terms: Term) -> Term:
    flat: list[Term] = []
    for term in terms:
        monomial, c = _single(term) or ((), 0)
        nested = c > 0 and len(monomial) == 1 and monomial[0][0].kind == "max" and monomial[0][1] == 1
        flat += [arg.scaled(c) for arg in monomial[0][0].args] if nested else [term]
    greatest: dict[Term, Number] = {}
    for term in flat:
        offset = term.parts.get((), 0)
        rest = total([term, number(-offset)])
        greatest[rest] = max(offset, greatest.get(rest, offset))
    greatest.pop(-INFINITY, None)
    args = [total([rest, number(offset)]) for rest, offset in greatest.items()]
    if len(args) < 2:
        return args[0] if args else -INFINITY
    if (clamp := _clamp(args)) is not None:
        return clamp
    scale = scale_of(args)
    return atom("max", args=[arg.scaled(1 / scale) for arg in args]).scaled(scale)


def _clamp(args: Sequence[Term]) -> Term | None:
    """`max(min(y, high), low)` as `min(max(y, low), high)`, for a rising `y`. That makes one form of the two."""
    if len(args) != 2:
        return None
    for inner, low in permutations(args):
        options = _arguments_of_minimum(inner)
        if low.number is None or len(options) != 2:
            continue
        for y, high in permutations(options):
            rising = all(c > 0 for monomial, c in y.parts.items() if monomial)
            if high.number is not None and rising:
                return minimum(maximum(y, low), high) if low.number < high.number else low
    return None


def _arguments_of_minimum(term: Term) -> list[Term]:
    """A minimum is a negated maximum. Empty if the term is anything else."""
    monomial, c = _single(term) or ((), 0)
    if c < 0 and [(item.kind, power) for item, power in monomial] == [("max", 1)]:
        return [arg.scaled(c) for arg in monomial[0][0].args]
    return []


def minimum(*terms: Term) -> Term:
    return -maximum(*[-term for term in terms])


def positive(term: Term) -> Term:
    """1 if `term > 0`, else 0."""
    if (dim := as_dim(term)) is not None:
        return guard(dim > 0)
    if term.number is not None:
        return number(term.number > 0)
    term = term.scaled(1 / scale_of([term]))
    return term if is_truth_value(term) else atom("positive", args=[term])


def is_truth_value(term: Term) -> bool:
    return all(item.boolean for item in term.atoms()) and len(term.parts) <= 4 and term * term == term


def as_one_factor(test: Term) -> Term:
    """The same truth value. Multiplied out, one of both positions and data would make several sums of each one."""
    kinds = {item.kind == "guard" for item in test.atoms()}
    return atom("compared", "holds", args=[test]) if len(test.parts) > 1 and len(kinds) > 1 else test


def zero(term: Term) -> Term:
    """1 if `term == 0`, else 0."""
    if (dim := as_dim(term)) is not None:
        return guard(compare("==", dim))
    if term.number is not None:
        return ZERO
    term = term.scaled(1 / scale_of([term]))
    for signed in (term, -term):
        if is_truth_value(signed):
            return ONE - signed
    return atom("zero", args=[term, -term])


def inverse(term: Term) -> Term:
    """`x * inverse(x)` stays, as `x` may be 0."""
    if term.non_finite or not term.parts:
        return atom("inverse", args=[term])
    if (single := _single(term)) is None:
        scale = scale_of([term])
        return atom("inverse", args=[term.scaled(1 / scale)]).scaled(1 / scale)
    factors = [of_atom(a, -power) if a.kind == "exp" else raised(_inverse_of(a), power) for a, power in single[0]]
    return product(factors).scaled(1 / Fraction(single[1]))


def _inverse_of(item: TermAtom) -> Term:
    return item.args[0] if item.kind == "inverse" else atom("inverse", args=[of_atom(item)])


def raised(term: Term, power: Number) -> Term:
    return product([term] * int(power))


def exp(term: Term) -> Term:
    if term.non_finite or any(size_of(c) > MAX_SHIFT for c in term.parts.values()):
        return atom("exp", args=[term])
    return product(of_atom(next(atom("exp", args=[Term({m: 1})]).atoms()), c) for m, c in term.parts.items())


def log(term: Term) -> Term:
    if term.non_finite or (single := _single(term)) is None:
        return atom("log", args=[term])
    outside = total(item.args[0].scaled(power) for item, power in single[0] if item.kind == "exp")
    rest = Term({tuple(pair for pair in single[0] if pair[0].kind != "exp"): single[1]})
    if rest.atom and rest.atom.kind == "inverse":
        return outside - log(rest.atom.args[0])
    return outside if rest == ONE else outside + atom("log", args=[rest])


def sqrt(term: Term) -> Term:
    if (value := term.number) is not None and value >= 0:
        root = Fraction(isqrt(value.numerator), isqrt(value.denominator))
        if root * root == value:
            return number(root)
    return atom("sqrt", args=[term])


def power(base: Term, exponent: Term) -> Term:
    value = exponent.number
    if (
        value is None
        or base.non_finite
        or size_of(value) > MAX_POWER
        or (value.denominator != 1 and size_of(value) != 0.5)
    ):
        return atom("power", args=(base, exponent))
    result = sqrt(base) if size_of(value) == 0.5 else raised(base, size_of(value))
    return result if value >= 0 else inverse(result)


def floor(term: Term) -> Term:
    if term.number is not None:
        return number(round_down(term.number))
    whole = (term.atom and term.atom.kind == "floor") or ((-term).atom and next(term.atoms()).kind == "floor")
    return term if whole or as_dim(term) is not None else atom("floor", args=[term])


def transcendental(name: str, term: Term) -> Term:
    if name not in ("acos", "acosh") and term.parts and all(c < 0 for c in term.parts.values()):
        mirrored = atom(name, args=[-term])
        return mirrored if name in ("cos", "cosh") else -mirrored
    return atom(name, args=[term])


_NORMALIZED: dict[str, Callable[..., Term]] = {
    "max": maximum,
    "where": choose,
    "positive": positive,
    "zero": lambda term, negated: zero(term),
    "inverse": inverse,
    "exp": exp,
    "log": log,
    "sqrt": sqrt,
    "power": power,
    "floor": floor,
}


def rebuilt(kind: str, tag: Hashable, dims: Sequence[Dim], args: Sequence[Term]) -> Term:
    """An atom's function, on other arguments."""
    if kind == "index":
        return index(dims[0])
    if kind == "guard":
        return guard(compare(str(tag), dims[0]))
    return _NORMALIZED[kind](*args) if kind in _NORMALIZED else atom(kind, tag, dims, args)


def mapped(term: Term, replace: Callable[[TermAtom], Term | None]) -> Term:
    """With each outermost atom replaced, but for those that give None."""
    replaced = {item: new for item in dict.fromkeys(term.atoms()) if (new := replace(item)) is not None}
    if not replaced:
        return term
    parts = []
    for monomial, c in term.parts.items():
        part = Term({tuple(pair for pair in monomial if pair[0] not in replaced): c})
        for item, exponent in monomial:
            if (new := replaced.get(item)) is not None:
                real = item.kind == "exp" and not item.non_finite
                part = times(part, exp(log(new).scaled(exponent)) if real else raised(new, exponent))
        parts.append(part)
    return total(parts)


def substituted(term: Term, values: Mapping[str, Dim]) -> Term:
    """With dims in the place of free index variables."""
    done: dict[TermAtom, Term] = {}

    def replace(item: TermAtom) -> Term | None:
        if item.symbols.isdisjoint(values):
            return None
        if item not in done:
            dims = [substitute(dim, values) for dim in item.dims]
            done[item] = rebuilt(item.kind, item.tag, dims, [mapped(arg, replace) for arg in item.args])
        return done[item]

    return mapped(term, replace)
