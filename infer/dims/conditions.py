"""Conditions on dims, interned and in negation normal form. A `Cond` is a Python bool or a `Condition`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal
from weakref import WeakValueDictionary

from .division import exact_quotient, factors
from .expr import CACHE, Cond, Condition, Dim, Expr, as_dim, from_atom, is_nonneg, primitive
from .guesses import Guess, current_log

_MAX_OPENED = 32
"""Opening nested choices multiplies the cases, so a comparison with more atoms stays closed."""


class Comparison(Condition):
    """`expr >= 0`, `expr == 0` or `expr != 0`."""

    __slots__ = ("expr", "relation")

    def __init__(self, relation: Literal[">=", "==", "!="], expr: Expr) -> None:
        self.relation, self.expr = relation, expr
        self.key, self.size, self.symbols = f"{expr.key}{relation}", expr.size + 1, expr.symbols

    @property
    def nested(self) -> tuple[Expr]:
        return (self.expr,)

    def __reduce__(self) -> tuple[Any, ...]:
        return _comparison, (self.relation, self.expr)


class Junction(Condition):
    """All of `parts` if `conjunctive`, else any of them."""

    __slots__ = ("conjunctive", "parts")

    def __init__(self, conjunctive: bool, parts: tuple[Condition, ...]) -> None:
        self.conjunctive, self.parts = conjunctive, parts
        self.key = f"~({('&' if conjunctive else '|').join([part.key for part in parts])})"
        self.size = sum([part.size for part in parts])
        self.symbols = frozenset().union(*[part.symbols for part in parts])

    @property
    def nested(self) -> tuple[Condition, ...]:
        return self.parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _junction, (self.conjunctive, self.parts)


_interned: WeakValueDictionary[tuple[object, object], Condition] = WeakValueDictionary()


def _comparison(relation: Literal[">=", "==", "!="], expr: Expr) -> Condition:
    found = _interned.get((relation, expr))
    return _interned.setdefault((relation, expr), Comparison(relation, expr)) if found is None else found


def _junction(conjunctive: bool, conditions: Iterable[Cond]) -> Cond:
    parts: set[Condition] = set()
    for condition in conditions:
        if type(condition) is not Comparison and type(condition) is not bool:
            condition = as_condition(condition)
        if isinstance(condition, bool):
            if condition is not conjunctive:
                return condition
        elif isinstance(condition, Junction) and condition.conjunctive is conjunctive:
            parts.update(condition.parts)
        else:
            parts.add(condition)
    if len(parts) < 2:
        return parts.pop() if parts else conjunctive
    may_oppose = len({part.symbols for part in parts}) < len(parts)
    if may_oppose and any(isinstance(part, Comparison) and negate(part) in parts for part in parts):
        return not conjunctive
    # Absorption: `a or (a and b)` is `a`.
    kept = [part for part in parts if not (isinstance(part, Junction) and parts.intersection(part.parts))]
    if len(kept) == 1:
        return kept[0]
    key = (conjunctive, tuple(sorted(kept, key=lambda part: part.key)))
    found = _interned.get(key)
    return _interned.setdefault(key, Junction(*key)) if found is None else found


def all_of(*conditions: Cond) -> Cond:
    return _junction(True, conditions)


def any_of(*conditions: Cond) -> Cond:
    return _junction(False, conditions)


def implies(premise: Cond, conclusion: Cond) -> Cond:
    return any_of(negate(premise), conclusion)


def conjuncts(condition: Cond) -> tuple[Cond, ...]:
    return condition.parts if isinstance(condition, Junction) and condition.conjunctive else (condition,)


def disjuncts(condition: Cond) -> tuple[Cond, ...]:
    return condition.parts if isinstance(condition, Junction) and not condition.conjunctive else (condition,)


def negate(condition: Cond) -> Cond:
    return _negate(as_condition(condition))


@lru_cache(CACHE)
def _negate(condition: Cond) -> Cond:
    if isinstance(condition, Junction):
        return _junction(not condition.conjunctive, map(_negate, condition.parts))
    if isinstance(condition, Comparison):
        if condition.relation == ">=":
            return nonnegative(-1 - condition.expr)
        return _comparison("!=" if condition.relation == "==" else "==", condition.expr)
    return not condition


def eq(left: Dim, right: Dim) -> Cond:
    """The condition that two dims are equal. (`==` on dims only compares their normal forms.)"""
    return True if left == right else _zero(as_dim(left - right))


def ne(left: Dim, right: Dim) -> Cond:
    return negate(eq(left, right))


def as_condition(given: object) -> Cond:
    """A condition as it is, a `Guess` as the condition that was meant, and anything else as its truth value."""
    if isinstance(given, Condition):
        return given
    if not isinstance(given, Guess):
        return bool(given)
    if given.tested:
        # `a == b and c` is the guess `a == b` as well, so only its truth value is known.
        if (log := current_log()) is not None:
            log.add(given, None)
        return given == 1
    given.understood = True
    return (ne if given == 1 else eq)(given.left, given.right)


def to_prove(*given: object, anywhere: bool = False) -> Cond:
    """What must hold for all these arguments of a rule's question to be true.

    `anywhere` counts every guess that the rule has made, not only those inside the arguments.
    """
    conditions = list(map(as_condition, given))
    premise = _premise(conditions, anywhere)
    return conditions[0] if premise is True and len(conditions) == 1 else all_of(premise, *conditions)


def with_premise(*given: object) -> tuple[Cond, list[Cond]]:
    """The conditions that a rule's arguments stand for, and under which premise they do."""
    conditions = list(map(as_condition, given))
    return _premise(conditions, False), conditions


def _premise(conditions: list[Cond], anywhere: bool) -> Cond:
    """That the guesses which Python acted on while it computed the conditions were right."""
    log = current_log()
    guesses = log.take(anywhere) if log is not None else []
    if not guesses:
        return True
    stated = {part for condition in conditions for part in conjuncts(condition)}
    equations = [eq(guess.left, guess.right) for guess in guesses]
    # In `a == b or eq(a, b)` the comparison is only a short cut, which the condition itself makes up for.
    unsettled = [equation for equation in equations if not stated.issuperset(conjuncts(equation))]
    return negate(any_of(*unsettled))


def compare(relation: str, dim: Dim) -> Cond:
    """`dim >= 0`, `dim == 0` or `dim != 0`."""
    return nonnegative(dim) if relation == ">=" else _zero(dim) if relation == "==" else negate(_zero(dim))


@lru_cache(CACHE)
def nonnegative(dim: Dim) -> Cond:
    if isinstance(dim, int):
        return dim >= 0
    if dim.nonneg or (dim.const < 0 and dim.terms[0][1] < 0 and is_nonneg(-1 - dim)):
        return dim.nonneg
    scale, form = primitive(dim)
    sign, const = (1 if scale > 0 else -1), dim.const // abs(scale)
    reduced = dim if scale == sign else sign * form + const
    assert isinstance(reduced, Expr)
    atom = form.atom
    if atom and atom.kind == "floor" and isinstance(divisor := atom.args[1], int):
        return atom.args[0] >= -const * divisor if sign > 0 else atom.args[0] < (const + 1) * divisor
    if (cases := _by_cases(">=", reduced)) is not None:
        return cases
    if len(form.terms[0][0]) > 1:
        for strict in (0, 1):
            shifted = reduced + strict
            found = factors(shifted)[1]
            if len(found) < 2:
                continue
            for factor in found:
                if factor.nonneg and (rest := exact_quotient(shifted, factor)) is not None:
                    return all_of(factor >= 1, rest >= 1) if strict else any_of(factor <= 0, rest >= 0)
    return _comparison(">=", reduced)


@lru_cache(CACHE)
def _zero(dim: Dim) -> Cond:
    if isinstance(dim, int):
        return dim == 0
    scale, form = primitive(dim)
    if dim.const % scale:
        return False
    reduced = form + dim.const // scale
    assert isinstance(reduced, Expr)
    if reduced.nonneg:
        return reduced <= 0
    atom = form.atom
    if atom and atom.kind == "floor" and isinstance(atom.args[1], int):
        return all_of(reduced >= 0, reduced <= 0)
    if (cases := _by_cases("==", reduced)) is not None:
        return cases
    if len(found := factors(reduced)[1]) > 1:
        return any_of(*map(_zero, found))
    if reduced.const == -1 and form.nonneg and len(form.terms) == 1 and len(form.terms[0][0]) > 1:
        return all_of(*[eq(from_atom(atom), 1) for atom in form.terms[0][0]])
    return _comparison("==", reduced)


def _by_cases(relation: str, expr: Expr) -> Cond | None:
    """Open the only min, max or conditional of a comparison, where the result is no harder to read."""
    choices = [(m, c) for m, c in expr.terms if any(atom.kind in ("min", "max", "select") for atom in m)]
    if len(choices) != 1 or len(choices[0][0]) != 1 or expr.size > _MAX_OPENED:
        return None
    (atom,), c = choices[0]
    rest = expr - c * from_atom(atom)
    cases = [compare(relation, c * arg + rest) for arg in atom.args]
    if atom.test is not None:
        return any_of(all_of(atom.test, cases[0]), all_of(negate(atom.test), cases[1]))
    if relation == ">=":
        return _junction((atom.kind == "min") == (c > 0), cases)
    for arg, case in zip(atom.args, cases):
        if case is True:
            return all_of(*[arg <= other if atom.kind == "min" else arg >= other for other in atom.args])
    return None
