"""Symbolic integers: interned polynomials over atoms.

A `Dim` is a Python int or an `Expr`. An `Expr` is never constant, and equal normal forms are one object, so `==` and
`hash` are identity. Every order in here comes from structure, never from the order of creation.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import gcd
from numbers import Integral
from typing import Any, ClassVar, Literal, TypeAlias
from weakref import WeakValueDictionary

from .guesses import current_log

MAX_SIZE = 2**63 - 1
"""A symbol stands for a size, and a size lies in 0..MAX_SIZE."""

MAX_TERMS = 1024

CACHE = 1 << 15
MAX_ATOMS = 256
MAX_DEPTH = 24

Kind: TypeAlias = Literal["symbol", "floor", "min", "max", "broadcast", "select"]
Monomial: TypeAlias = "tuple[Atom, ...]"
Dim: TypeAlias = "int | Expr"
Cond: TypeAlias = "bool | Condition"


class TooManyTerms(OverflowError):
    """A product of sums would be too long once it is multiplied out."""


class Condition:
    """A statement about sizes. It has no truth value of its own: ask a solver, or `evaluate` it."""

    __slots__ = ("__weakref__", "key", "size", "symbols")
    key: str
    size: int
    symbols: frozenset[str]

    __repr__: ClassVar[Callable[[Condition], str]]  # defined in `operators`

    @property
    def nested(self) -> tuple[Expr | Condition, ...]:
        """The dim that it compares with 0, or the conditions that it joins."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise TypeError(f"`{self}` depends on sizes and has no truth value")


class Atom:
    """A factor that polynomial arithmetic cannot open: a symbol, or a function of dims."""

    __slots__ = ("__weakref__", "args", "key", "kind", "name", "nonneg", "size", "symbols", "test")

    def __init__(self, kind: Kind, args: tuple[Dim, ...], name: str, test: Condition | None) -> None:
        self.kind, self.args, self.name, self.test = kind, args, name, test
        parts: list[Expr | Condition] = [arg for arg in (*args, test) if arg is not None and not isinstance(arg, int)]
        self.symbols: frozenset[str] = frozenset([name] if name else ()).union(*(part.symbols for part in parts))
        self.size: int = 1 + sum(part.size for part in parts)
        self.key: str = name or f"~{kind}({'' if test is None else test.key};{','.join(map(sort_key, args))})"
        self.nonneg: bool = (any if kind == "max" else all)(map(is_nonneg, args))

    def __reduce__(self) -> tuple[Any, ...]:
        return intern_atom, (self.kind, self.args, self.name, self.test)


class Expr:
    """A sum of `coefficient * monomial` terms and a constant.

    Arithmetic is Python's (`//` floors). `<`, `<=`, `>` and `>=` build conditions; `==` compares normal forms.
    """

    __slots__ = ("__weakref__", "atom", "const", "key", "nonneg", "size", "symbols", "terms")

    # These are defined in `operators`.
    __floordiv__: ClassVar[Callable[[Expr, Dim], Dim]]
    __rfloordiv__: ClassVar[Callable[[Expr, Dim], Dim]]
    __ge__: ClassVar[Callable[[Expr, Dim], Cond]]
    __gt__: ClassVar[Callable[[Expr, Dim], Cond]]
    __le__: ClassVar[Callable[[Expr, Dim], Cond]]
    __lt__: ClassVar[Callable[[Expr, Dim], Cond]]
    __repr__: ClassVar[Callable[[Expr], str]]

    def __init__(self, terms: tuple[tuple[Monomial, int], ...], const: int) -> None:
        self.terms, self.const = terms, const
        symbols, size, nonneg, key, only = _describe(terms)
        self.symbols, self.size = symbols, size
        self.nonneg, self.key, self.atom = nonneg and const >= 0, f"{key}{const:x}", None if const else only

    def __add__(self, other: Dim) -> Dim:
        return _add(self, other, 1)

    __radd__ = __add__

    def __sub__(self, other: Dim) -> Dim:
        return _add(self, other, -1)

    def __rsub__(self, other: Dim) -> Dim:
        if type(other) is int:
            return _intern(tuple([(m, -c) for m, c in self.terms]), other - self.const)
        return _multiply(self, -1) + other

    def __neg__(self) -> Dim:
        return _multiply(self, -1)

    def __mul__(self, other: Dim) -> Dim:
        return _multiply(self, other)

    __rmul__ = __mul__

    def __mod__(self, other: Dim) -> Dim:
        return self - other * (self // other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * (other // self)

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if (type(other) is int or type(other) is Expr) and current_log() is None:
            return False
        return _compare_forms(self, other, False)

    def __ne__(self, other: object) -> bool:
        if self is other:
            return False
        if (type(other) is int or type(other) is Expr) and current_log() is None:
            return True
        return _compare_forms(self, other, True)

    def __reduce__(self) -> tuple[Any, ...]:
        return polynomial, (dict(self.terms), self.const)


def _compare_forms(left: Expr, right: object, answer: bool) -> bool:
    """The rare cases of `==` and `!=`: `right` is of another type, or a rule is running. See `guesses`."""
    if right is None or not isinstance(right, (int, Expr, Integral)):
        return NotImplemented  # type: ignore[no-any-return]
    log = current_log()
    return answer if log is None else log.compared(left, right, answer, sys._getframe(2))


@lru_cache(CACHE)
def _describe(terms: tuple[tuple[Monomial, int], ...]) -> tuple[frozenset[str], int, bool, str, Atom | None]:
    """Of a sum without its constant: symbols, size, whether it is plainly not negative, key, and its lone atom."""
    first = terms[0][0][0]
    symbols, size, nonneg, key = first.symbols, 0, True, ""
    for monomial, c in terms:
        key += f"{_monomial_key(monomial)} {c:x} "
        for atom in monomial:
            symbols, size, nonneg = symbols | atom.symbols, size + atom.size, nonneg and atom.nonneg and c > 0
    return symbols, size, nonneg, key, first if terms == (((first,), 1),) else None


_atoms: WeakValueDictionary[tuple[object, ...], Atom] = WeakValueDictionary()
_exprs: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()


def intern_atom(kind: Kind, args: tuple[Dim, ...], name: str = "", test: Condition | None = None) -> Atom:
    key = (kind, args, name, test)
    return _atoms.get(key) or _atoms.setdefault(key, Atom(kind, args, name, test))


def _intern(terms: tuple[tuple[Monomial, int], ...], const: int) -> Expr:
    key = (terms, const)
    return _exprs.get(key) or _exprs.setdefault(key, Expr(terms, const))


@lru_cache(CACHE)
def from_atom(atom: Atom) -> Expr:
    return _intern((((atom,), 1),), 0)


@lru_cache(CACHE)
def symbol(name: str) -> Expr:
    """The size called `name`."""
    return from_atom(intern_atom("symbol", (), name))


def polynomial(terms: dict[Monomial, int], const: int = 0) -> Dim:
    """The normal form of a sum; the empty monomial counts as 1."""
    kept = [term for term in terms.items() if term[1] and term[0]]
    const += terms.get((), 0)
    if len(kept) > 1:
        kept.sort(key=_term_order)
    return _intern(tuple(kept), const) if kept else const


def terms_of(dim: Dim) -> dict[Monomial, int]:
    """All terms, the constant under the empty monomial."""
    if isinstance(dim, int):
        return {(): dim} if dim else {}
    return dict((*dim.terms, ((), dim.const)) if dim.const else dim.terms)


def product(dims: Iterable[Dim]) -> Dim:
    constant = 1
    rest: Dim | None = None
    for dim in dims:
        if isinstance(dim, int):
            constant *= dim
        else:
            if isinstance(rest, Expr) and len(rest.terms) * len(dim.terms) > MAX_TERMS:
                raise TooManyTerms
            rest = dim if rest is None else rest * dim
    return constant if rest is None else rest * constant


def as_dim(dim: Dim) -> Dim:
    """Turns a bool or a numpy integer into a plain int, which it would otherwise stand in for once it is interned."""
    return dim if isinstance(dim, Expr) else int(dim.__index__())


def symbols_of(item: Dim | Cond) -> frozenset[str]:
    return frozenset() if isinstance(item, int) else item.symbols


def is_nonneg(dim: Dim) -> bool:
    """Whether the form alone shows that `dim >= 0`."""
    return dim >= 0 if isinstance(dim, int) else dim.nonneg


def is_unwieldy(dim: Dim) -> bool:
    """Whether a formula is too long or too deep to build on: each further step could double what it costs."""
    return isinstance(dim, Expr) and dim.size > MAX_DEPTH and (dim.size > MAX_ATOMS or _depth(dim) > MAX_DEPTH)


@lru_cache(CACHE)
def _depth(item: Dim | Cond | None) -> int:
    if isinstance(item, Expr):
        return 1 + max(_depth(part) for atom in atoms_of(item) for part in (*atom.args, atom.test))
    if isinstance(item, Condition):
        is_junction = len(item.nested) > 1
        return is_junction + max(map(_depth, item.nested))
    return 0


def sort_key(dim: Dim) -> str:
    return f" {dim:x}" if isinstance(dim, int) else dim.key


def atoms_of(expr: Expr) -> list[Atom]:
    """The outermost atoms, largest first."""
    return sorted({atom for monomial, _ in expr.terms for atom in monomial}, key=lambda atom: (-atom.size, atom.key))


@lru_cache(CACHE)
def primitive(expr: Expr) -> tuple[int, Expr]:
    """`(scale, form)` with `expr == scale * form + expr.const`; parallel expressions share one form."""
    scale = gcd(*[c for _, c in expr.terms]) * (1 if expr.terms[0][1] > 0 else -1)
    return scale, _intern(expr.terms if scale == 1 else tuple([(m, c // scale) for m, c in expr.terms]), 0)


@lru_cache(CACHE)
def split(expr: Expr, atom: Atom) -> tuple[Dim, Dim]:
    """`(coefficient, rest)` with `expr == coefficient * atom + rest` and no outermost `atom` in `rest`."""
    coefficient, rest = {}, {}
    for monomial, c in expr.terms:
        if atom in monomial:
            at = monomial.index(atom)
            coefficient[monomial[:at] + monomial[at + 1 :]] = c
        else:
            rest[monomial] = c
    return polynomial(coefficient), polynomial(rest, expr.const)


def _monomial_key(monomial: Monomial) -> str:
    return monomial[0].key if len(monomial) == 1 else "*".join([atom.key for atom in monomial])


def _term_order(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
    """Graded, then lexicographic: products keep this order, which exact division relies on."""
    return -len(term[0]), [atom.key for atom in term[0]]


def _atom_order(atom: Atom) -> str:
    return atom.key


@lru_cache(CACHE)
def _add(left: Expr, right: Dim, sign: int) -> Dim:
    if not isinstance(right, Expr):
        return _intern(left.terms, left.const + sign * right.__index__())
    terms = dict(left.terms)
    for monomial, c in right.terms:
        terms[monomial] = terms.get(monomial, 0) + sign * c
    return polynomial(terms, left.const + sign * right.const)


@lru_cache(CACHE)
def _multiply(left: Expr, right: Dim) -> Dim:
    if not isinstance(right, Expr):
        factor = right.__index__()
        if factor == 1:
            return left
        return _intern(tuple([(m, c * factor) for m, c in left.terms]), left.const * factor) if factor else 0
    terms: dict[Monomial, int] = {}
    others = terms_of(right).items()
    for first, a in terms_of(left).items():
        for second, b in others:
            monomial = tuple(sorted(first + second, key=_atom_order))
            terms[monomial] = terms.get(monomial, 0) + a * b
    return polynomial(terms)
