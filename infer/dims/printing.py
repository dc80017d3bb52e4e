"""Dims and conditions as Python expressions."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from .conditions import Comparison, Junction
from .division import exact_quotient, factors
from .expr import CACHE, Atom, Cond, Dim, Expr, atoms_of, from_atom, polynomial, split, terms_of

# A quotient ranks below a product so that it is bracketed inside one: `2*(n // 3)`.
CONDITIONAL, OR, AND, COMPARISON, SUM, QUOTIENT, PRODUCT, PRIMARY = range(8)


class _Text(NamedTuple):
    text: str
    binding: int

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def text(item: Dim | Cond) -> str:
    """The text of a dim or a condition; `parse_dim` and `parse_condition` read it back."""
    if isinstance(item, int):
        return str(item)
    return (_dim(item) if isinstance(item, Expr) else _condition(item)).text


@lru_cache(CACHE)
def _dim(dim: Dim) -> _Text:
    if isinstance(dim, int):
        return _Text(str(dim), PRIMARY if dim >= 0 else SUM)
    if dim.atom:
        return _atom(dim.atom)
    forms = [_sum(_terms(dim))]
    scale, found = factors(dim)
    if len(found) > 1:
        forms.append(_sum([(scale, [_dim(factor) for factor in found])]))
    elif len(dim.terms[0][0]) > 1 and dim.const and len(factors(dim - dim.const)[1]) > 1:
        forms.append(_sum([(1, [_dim(dim - dim.const)]), (dim.const, [])]))
    if (remainder := _as_remainder(dim)) is not None:
        forms.append(_sum([remainder[0], *_terms(remainder[1])]))
    atom = getattr(dim - dim.const, "atom", None) if dim.const < 0 else None
    if atom and atom.kind == "floor" and isinstance(atom.args[1], int):
        forms.insert(0, _quotient(atom.args[0] + dim.const * atom.args[1], "//", atom.args[1]))
    return min(forms, key=lambda form: len(form.text))


def _terms(dim: Dim) -> list[tuple[int, list[_Text]]]:
    return [(c, [_atom(atom) for atom in monomial]) for monomial, c in terms_of(dim).items()]


def _sum(terms: list[tuple[int, list[_Text]]]) -> _Text:
    if len(terms) == 1 and terms[0][0] == 1 and len(terms[0][1]) == 1:
        return terms[0][1][0]
    result = ""
    for c, parts in sorted(terms, key=lambda term: term[0] < 0):
        if abs(c) == 1 and len(parts) == 1 and (result or c > 0):
            body = parts[0].within(QUOTIENT if result else SUM)
        else:
            body = "*".join(([str(abs(c))] if abs(c) != 1 or not parts else []) + [p.within(PRODUCT) for p in parts])
        result += (" - " if c < 0 else " + ") + body if result else "-" * (c < 0) + body
    return _Text(result, PRODUCT if len(terms) == 1 and terms[0][0] > 0 else SUM)


def _as_remainder(expr: Expr) -> tuple[tuple[int, list[_Text]], Dim] | None:
    """`expr` as `k * (n % d)` and a rest, if that has fewer terms."""
    for atom in atoms_of(expr):
        if atom.kind == "floor":
            numerator, divisor = atom.args
            times = exact_quotient(-split(expr, atom)[0], divisor)
            if isinstance(times, int):
                rest = expr - times * (numerator - divisor * from_atom(atom))
                if isinstance(rest, int) or len(rest.terms) < len(expr.terms) - 1:
                    return (times, [_quotient(numerator, "%", divisor)]), rest
    return None


def _quotient(numerator: Dim, operator: str, divisor: Dim) -> _Text:
    return _Text(f"{_dim(numerator).within(PRODUCT)} {operator} {_dim(divisor).within(PRIMARY)}", QUOTIENT)


def _atom(atom: Atom) -> _Text:
    if atom.name:
        return _Text(atom.name, PRIMARY)
    if atom.kind == "floor":
        return _quotient(atom.args[0], "//", atom.args[1])
    if atom.test is not None:
        then, otherwise = (_dim(arg).within(OR) for arg in atom.args)
        return _Text(f"{then} if {text(atom.test)} else {otherwise}", CONDITIONAL)
    args = sorted(atom.args, key=lambda arg: isinstance(arg, int))
    return _Text(f"{atom.kind}({', '.join(map(text, args))})", PRIMARY)


def _condition(condition: Cond) -> _Text:
    if isinstance(condition, Junction):
        word, binding = (" and ", AND) if condition.conjunctive else (" or ", OR)
        parts = [_condition(part).within(COMPARISON) for part in condition.parts]
        return _Text(word.join(sorted(parts, key=lambda part: (len(part), "<" in part, part))), binding)
    assert isinstance(condition, Comparison)
    expr, relation = condition.expr, str(condition.relation)
    left: _Text
    right: Dim
    remainder = _as_remainder(expr)
    if remainder and abs(remainder[0][0]) == 1 and isinstance(remainder[1], int):
        sign = remainder[0][0]
        left, right, flipped = remainder[0][1][0], -sign * remainder[1], sign < 0
    else:
        gains = polynomial({m: c for m, c in expr.terms if c > 0})
        losses = polynomial({m: -c for m, c in expr.terms if c < 0})
        flipped = isinstance(gains, int) or (isinstance(losses, Expr) and losses.size < gains.size)
        left, right = (_dim(losses), gains + expr.const) if flipped else (_dim(gains), losses - expr.const)
        if flipped and right == 0 and isinstance(losses, Expr) and losses.nonneg:
            relation = "=="
    if flipped and relation == ">=":
        relation = "<="
    return _Text(f"{left.within(SUM)} {relation} {_dim(right).within(SUM)}", COMPARISON)
