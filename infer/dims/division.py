"""Floor division, exact division and factoring of dims."""

from __future__ import annotations

from functools import lru_cache
from math import gcd

from .expr import (
    CACHE,
    Dim,
    Expr,
    Monomial,
    as_dim,
    atoms_of,
    from_atom,
    intern_atom,
    polynomial,
    product,
    split,
    terms_of,
)


@lru_cache(CACHE)
def floordiv(numerator: Dim, divisor: Dim) -> Dim:
    """The normal form of `numerator // divisor`. It agrees with Python wherever the divisor is not 0."""
    numerator, divisor = as_dim(numerator), as_dim(divisor)
    if isinstance(divisor, int):
        if isinstance(numerator, int) or divisor == 0:
            return (numerator if isinstance(numerator, int) else 0) // divisor
        if divisor == 1:
            return numerator
        return _by_constant(numerator, divisor) if divisor > 0 else floordiv(-numerator, -divisor)
    if (quotient := exact_quotient(numerator, divisor)) is not None:
        return quotient
    for factor in factors(divisor)[1]:
        if (quotient := exact_quotient(numerator, factor)) is not None and (rest := exact_quotient(divisor, factor)):
            return floordiv(quotient, rest)
    common = gcd(*terms_of(numerator).values(), *terms_of(divisor).values()) * (1 if divisor.terms[0][1] > 0 else -1)
    return from_atom(intern_atom("floor", (floordiv(numerator, common), floordiv(divisor, common))))


def ceildiv(numerator: Dim, divisor: Dim) -> Dim:
    return -(-numerator // divisor)


def _by_constant(numerator: Expr, divisor: int) -> Dim:
    """In the atom that is left, every coefficient is smaller than the divisor and the first is positive."""
    whole: dict[Monomial, int] = {}
    left: dict[Monomial, int] = {}
    for monomial, c in numerator.terms:
        whole[monomial] = c // divisor if c > 0 else -(-c // divisor)
        left[monomial] = c - whole[monomial] * divisor
    outside = polynomial(whole, numerator.const // divisor)
    inside = polynomial(left, numerator.const % divisor)
    if isinstance(inside, int):
        return outside
    common = gcd(divisor, *[c for _, c in inside.terms])
    if common > 1:
        reduced = polynomial({m: c // common for m, c in inside.terms}, inside.const // common)
        return outside + floordiv(reduced, divisor // common)
    if inside.terms[0][1] < 0:
        return outside - floordiv(divisor - 1 - inside, divisor)
    nested = [(m[0], c) for m, c in inside.terms if len(m) == 1 and m[0].kind == "floor"]
    if len(nested) == 1 and nested[0][1] == 1:
        inner, inner_divisor = nested[0][0].args
        if isinstance(inner_divisor, int):
            # (a // b + r) // d == (a + b*r) // (b*d) for positive b and d
            rest = inside - from_atom(nested[0][0])
            return outside + floordiv(inner + inner_divisor * rest, inner_divisor * divisor)
    return outside + from_atom(intern_atom("floor", (inside, divisor)))


@lru_cache(CACHE)
def exact_quotient(numerator: Dim, divisor: Dim) -> Dim | None:
    """The polynomial `q` with `numerator == q * divisor`, if there is one that is not much longer than `numerator`."""
    if isinstance(divisor, int):
        terms = terms_of(numerator)
        if divisor == 0 or any(c % divisor for c in terms.values()):
            return None
        return polynomial({m: c // divisor for m, c in terms.items()})
    leading, scale = divisor.terms[0]
    quotient: Dim = 0
    for _ in range(len(terms_of(numerator)) + 8):
        if isinstance(numerator, int):
            break
        monomial, c = numerator.terms[0]
        rest = list(monomial)
        for atom in leading:
            if atom not in rest:
                return None
            rest.remove(atom)
        if c % scale:
            return None
        step = polynomial({tuple(rest): c // scale})
        quotient, numerator = quotient + step, numerator - step * divisor
    return None if numerator else quotient


@lru_cache(CACHE)
def factors(dim: Dim) -> tuple[int, tuple[Expr, ...]]:
    """`(constant, factors)` whose product is `dim`. Finds the factors that products of dims have, not all."""
    if isinstance(dim, int):
        return dim, ()
    content = gcd(*terms_of(dim).values()) * (1 if dim.terms[0][1] > 0 else -1)
    whole = exact_quotient(dim, content)
    assert isinstance(whole, Expr)
    if len(whole.terms[0][0]) == 1:
        return content, (whole,)
    if len(whole.terms) == 1 and not whole.const:
        return content, tuple(map(from_atom, whole.terms[0][0]))
    atoms, monomials = atoms_of(whole), terms_of(whole)
    shared = [from_atom(atom) for atom in atoms if all(atom in monomial for monomial in monomials)]
    # An atom of degree 1 is in one factor only, so all the others divide its coefficient.
    lowest = min(atoms, key=lambda atom: max(monomial.count(atom) for monomial in monomials))
    for candidate in shared or factors(split(whole, lowest)[0])[1]:
        if (quotient := exact_quotient(whole, candidate)) is not None:
            scale, others = factors(quotient)
            return content * scale, tuple(sorted((candidate, *others), key=lambda factor: factor.key))
    return content, (whole,)


def cancel(left: list[Dim], right: list[Dim]) -> tuple[list[Dim], list[Dim], Dim]:
    """Two products without what they share: `(left rest, right rest, shared)`. Each rest starts with its constant."""
    constants = [1, 1]
    sides: tuple[list[Dim], list[Dim]] = ([], [])
    shared: list[Dim] = []
    for side, dims in enumerate((left, right)):
        for dim in dims:
            constant, found = (dim, ()) if isinstance(dim, int) else factors(dim)
            constants[side] *= constant
            for factor in found:
                if side and factor in sides[0]:
                    sides[0].remove(factor)
                    shared.append(factor)
                else:
                    sides[side].append(factor)
    common = gcd(*constants) or 1
    return [constants[0] // common, *sides[0]], [constants[1] // common, *sides[1]], product(shared) * common
