"""Ordering and showing formulas: how large one is, which of its terms matter, and a short text for it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import gcd
from typing import TypeAlias

from ..dims import Dim, Expr, evaluate, symbols_of, text
from ..dims.expr import Atom, from_atom, split, terms_of

TYPICAL_SIZE = 256
"""Formulas are compared with every size at this."""

_LONGEST_WHOLE = 72
_LONGEST_LEAD = 100
_LEAST_SHARE = 0.05

Smooth: TypeAlias = dict[tuple[str, ...], float]
"""A polynomial with fractional coefficients over the texts of atoms."""


def typical_value(dim: Dim) -> int:
    return value_at(dim, dict.fromkeys(symbols_of(dim), TYPICAL_SIZE))


def value_at(dim: Dim, sizes: Mapping[str, int]) -> int:
    """No run gets past a division by zero, so any value will do there."""
    try:
        return evaluate(dim, sizes)
    except ZeroDivisionError:
        return 0


def compact_text(dim: Dim) -> str:
    """The text of a dim. A long one has common factors taken out of its terms, which makes it up to half as long."""
    whole = text(dim)
    if isinstance(dim, int) or len(whole) <= _LONGEST_WHOLE:
        return whole
    if dim.atom:
        return f"max({', '.join(map(compact_text, dim.atom.args))})" if dim.atom.kind == "max" else whole
    return min(whole, _nested(dim), key=len)


def _nested(dim: Dim) -> str:
    """Horner's form, by the atom that takes the most room first."""
    uses = Counter(atom for monomial in terms_of(dim) for atom in dict.fromkeys(monomial))
    atom = max(uses, key=lambda atom: (uses[atom] - 1) * len(text(from_atom(atom))), default=None)
    if isinstance(dim, int) or atom is None or uses[atom] == 1:
        return text(dim)
    coefficient, rest = split(dim, atom)
    content = gcd(*terms_of(coefficient).values())
    factor = text(from_atom(atom))
    factor = f"({factor})" if atom.kind in ("floor", "select") else factor
    head = f"{f'{content}*' if content > 1 else ''}{factor}*({_nested(coefficient // content)})"
    if rest == 0:
        return head
    tail = f"({text(rest)})" if isinstance(rest, Expr) and rest.atom and rest.atom.test is not None else _nested(rest)
    return f"{head} + {tail}".replace("+ -", "- ")


def leading_terms(dim: Dim) -> str:
    """A short formula as it is. A long one begins with `~`, loses its roundings, and keeps its largest terms."""
    whole = compact_text(dim)
    if len(whole) <= _LONGEST_WHOLE:
        return whole
    try:
        return _approximation(dim)
    except OverflowError:
        return whole


def _approximation(dim: Dim) -> str:
    terms = {names: factor for names, factor in _smooth(dim).items() if factor}
    sizes = {names: abs(factor) * TYPICAL_SIZE ** len(names) for names, factor in terms.items()}
    large = [
        names
        for names in sorted(terms, key=sizes.__getitem__, reverse=True)
        if sizes[names] >= _LEAST_SHARE * max(sizes.values()) or not any(_divides(names, other) for other in terms)
    ]
    texts = ["*".join([_rounded(terms[names]), *names]).removeprefix("1*") for names in large] or ["0"]
    shown = [term for at, term in enumerate(texts) if at == 0 or len(" + ".join(texts[: at + 1])) <= _LONGEST_LEAD]
    return f"~{' + '.join(shown).replace('+ -', '- ')}{' + ...' * (len(shown) < len(texts))}"


def _divides(names: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return Counter(names) < Counter(other)


def _rounded(factor: float) -> str:
    digits = float(f"{factor:.3g}")
    return f"{digits:.0f}" if digits.is_integer() else f"{digits:g}"


def _smooth(dim: Dim) -> Smooth:
    total: Smooth = defaultdict(float)
    for monomial, coefficient in terms_of(dim).items():
        term: Smooth = {(): coefficient}
        for atom in monomial:
            term = _times(term, _smooth_atom(atom))
        for names, factor in term.items():
            total[names] += factor
    return total


def _smooth_atom(atom: Atom) -> Smooth:
    """A choice is what it chooses at the typical size."""
    if atom.kind == "floor" and isinstance(divisor := atom.args[1], int):
        # On average, rounding down takes off half of the greatest remainder.
        doubled = _smooth(2 * atom.args[0] - divisor + 1)
        return {names: factor / (2 * divisor) for names, factor in doubled.items()}
    if atom.kind in ("symbol", "floor"):
        return {(atom.name or f"({text(from_atom(atom))})",): 1}
    value = typical_value(from_atom(atom))
    return _smooth(next((arg for arg in atom.args if typical_value(arg) == value), atom.args[0]))


def _times(left: Smooth, right: Smooth) -> Smooth:
    result: Smooth = defaultdict(float)
    for first, a in left.items():
        for second, b in right.items():
            result[tuple(sorted(first + second))] += a * b
    return result
