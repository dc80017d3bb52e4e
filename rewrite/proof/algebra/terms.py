"""The normal form of one element of a tensor: a polynomial with rational coefficients over interned atoms.

Index variables are symbols of the dim algebra. A free one is called `#n`, and one that a reduction binds `$height.n`,
where `height` exceeds that of every reduction inside: renaming can therefore never capture a variable.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from itertools import count
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from infer.dims import Dim, symbols_of

MAX_TERMS = 600

Number: TypeAlias = int | Fraction
Monomial: TypeAlias = "tuple[tuple[TermAtom, Number], ...]"
"""Atoms and their powers. Only `exp`, which is positive, has powers that are not natural numbers."""

BOOLEAN = frozenset({"guard", "positive", "zero", "picks", "isnan", "is infinity", "compared"})
UNORDERED = frozenset({"max", "zero", "commutative", "commuting operator"})
BINDERS = frozenset({"sum", "greatest", "product", "argmax", "last argmax"})


class Unsupported(Exception):
    """The prover has no way to go on here; the text says why."""


class TermAtom:
    """`load` reads the tensor `tag` at the row-major offset `dims[0]`; `index` is the number `dims[0]`; `guard` is 1
    where `dims[0]` stands in the relation `tag` to 0. A binder runs the variables `tag` below `dims` over `args[0]`.
    Any other kind is a function of `args`.
    """

    __slots__ = (
        "__weakref__",
        "args",
        "boolean",
        "dims",
        "height",
        "kind",
        "non_finite",
        "serial",
        "symbols",
        "tag",
        "varies",
        "weight",
    )

    def __init__(self, kind: str, tag: Any, dims: tuple[Dim, ...], args: tuple[Term, ...]) -> None:
        self.kind, self.tag, self.dims, self.args, self.serial = kind, tag, dims, args, next(_serials)
        inner = [atom for arg in args for atom in arg.atoms()]
        self.symbols: frozenset[str] = frozenset().union(*map(symbols_of, dims), *[atom.symbols for atom in inner])
        self.weight: int = 1 + sum(atom.weight for atom in inner)
        self.height: int = max([atom.height for atom in inner], default=0)
        if kind in BINDERS:
            self.symbols, self.height = self.symbols.difference(tag), int(tag[0][1:].partition(".")[0])
        self.varies: bool = tag.array is None if kind == "load" else any(atom.varies for atom in inner)
        """It depends on a tensor whose elements are unknown."""
        self.boolean: bool = kind in BOOLEAN or (kind == "load" and tag.is_bool)
        self.non_finite: bool = not self.boolean and (
            not tag.finite if kind == "load" else kind in ("inf", "nan") or any(atom.non_finite for atom in inner)
        )
        """It involves an infinity or a NaN, for which the laws of arithmetic fail."""


_serials = count()
_atoms: WeakValueDictionary[Hashable, TermAtom] = WeakValueDictionary()


class Term:
    """Immutable. Arithmetic on a non-finite term is left as it stands."""

    __slots__ = ("_hash", "parts")

    def __init__(self, parts: dict[Monomial, Number]) -> None:
        if len(parts) > MAX_TERMS:
            raise Unsupported("the formula of an element grew too large")
        self.parts = parts
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.parts == other.parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.parts.items()))
        return self._hash

    def atoms(self) -> Iterator[TermAtom]:
        """The outermost ones."""
        return (atom for monomial in self.parts for atom, _ in monomial)

    def nested_atoms(self) -> list[TermAtom]:
        found = list(dict.fromkeys(self.atoms()))
        seen = set(found)
        for outer in found:
            for arg in outer.args:
                found += (fresh := [inner for inner in dict.fromkeys(arg.atoms()) if inner not in seen])
                seen.update(fresh)
        return found

    @property
    def number(self) -> Number | None:
        return self.parts.get((), 0) if len(self.parts) == (() in self.parts) else None

    @property
    def atom(self) -> TermAtom | None:
        """If the term is nothing but one."""
        if len(self.parts) == 1:
            [(monomial, c)] = self.parts.items()
            if c == 1 and len(monomial) == 1 and monomial[0][1] == 1:
                return monomial[0][0]
        return None

    @property
    def non_finite(self) -> bool:
        return any(atom.non_finite for atom in self.atoms())

    @property
    def weight(self) -> int:
        """How many atoms it would take to write it out."""
        return sum(atom.weight for atom in self.atoms())

    def scaled(self, factor: Number) -> Term:
        return self if factor == 1 else Term({m: c * factor for m, c in self.parts.items()} if factor else {})

    def __neg__(self) -> Term:
        return self.scaled(-1)

    def __add__(self, other: Term) -> Term:
        if (self.non_finite or other.non_finite) and self.parts and other.parts:
            return atom("commutative", "add", args=(self, other))
        return total((self, other))

    def __sub__(self, other: Term) -> Term:
        return self + -other

    def __mul__(self, other: Term) -> Term:
        if (self.non_finite or other.non_finite) and ONE not in (self, other):
            return atom("commutative", "multiply", args=(self, other))
        return times(self, other)


ZERO, ONE = Term({}), Term({(): 1})


def atom(kind: str, tag: Hashable = None, dims: Iterable[Dim] = (), args: Iterable[Term] = ()) -> Term:
    """As it stands, with nothing simplified."""
    dims, args = tuple(dims), tuple(args)
    key = (kind, tag, dims, (frozenset(args), len(args)) if kind in UNORDERED else args)
    return of_atom(_atoms.get(key) or _atoms.setdefault(key, TermAtom(kind, tag, dims, args)))


def size_of(value: Number) -> Number:
    return value if value >= 0 else -value


def of_atom(item: TermAtom, power: Number = 1) -> Term:
    return Term({((item, power),): 1})


INFINITY, NAN = atom("inf"), atom("nan")


def number(value: float | Number) -> Term:
    if isinstance(value, float):
        if value != value or abs(value) == float("inf"):
            return NAN if value != value else INFINITY if value > 0 else -INFINITY
        value = int(value) if value.is_integer() else Fraction(value)
    return Term({(): value + 0} if value else {})


def total(terms: Iterable[Term]) -> Term:
    """The formal sum, which is right for non-finite terms too where guards select at most one."""
    parts: dict[Monomial, Number] = {}
    for term in terms:
        for monomial, c in term.parts.items():
            parts[monomial] = parts.get(monomial, 0) + c
    return Term({monomial: c for monomial, c in parts.items() if c})


def times(left: Term, right: Term) -> Term:
    """The formal product. A guard that is 0 hides whatever it multiplies."""
    if len(left.parts) * len(right.parts) > 4 * MAX_TERMS:
        raise Unsupported("the formula of an element grew too large")
    parts: dict[Monomial, Number] = {}
    for first, a in left.parts.items():
        for second, b in right.parts.items():
            monomial = _merged(first, second) if first and second else first or second
            parts[monomial] = parts.get(monomial, 0) + a * b
    return Term({monomial: c for monomial, c in parts.items() if c})


def product(terms: Iterable[Term]) -> Term:
    result = ONE
    for term in terms:
        result = times(result, term)
    return result


def _merged(first: Monomial, second: Monomial) -> Monomial:
    powers = dict(first)
    for item, power in second:
        powers[item] = 1 if item.boolean else powers.get(item, 0) + power
    return tuple(sorted([pair for pair in powers.items() if pair[1]], key=lambda pair: pair[0].serial))
