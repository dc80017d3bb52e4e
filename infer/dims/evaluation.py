"""Putting numbers, or other dims, in the place of symbols."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import overload

from .choices import broadcast, maximum, minimum, select
from .conditions import Comparison, Junction, all_of, any_of, compare
from .expr import Atom, Cond, Condition, Dim, Expr, from_atom


@overload
def evaluate(item: Condition, sizes: Mapping[str, int]) -> bool: ...
@overload
def evaluate(item: Dim | Cond, sizes: Mapping[str, int]) -> int: ...
def evaluate(item: Dim | Cond, sizes: Mapping[str, int]) -> int:
    """The value of a dim or a condition. Raises KeyError for a missing symbol, ZeroDivisionError as Python does."""
    if isinstance(item, Expr):
        total = item.const
        for monomial, value in item.terms:
            for atom in monomial:
                value *= sizes[atom.name] if atom.name else _evaluate_atom(atom, sizes)
            total += value
        return total
    if isinstance(item, Comparison):
        value = evaluate(item.expr, sizes)
        return value >= 0 if item.relation == ">=" else (value == 0) is (item.relation == "==")
    if isinstance(item, Junction):
        return _evaluate_junction(item, sizes)
    assert isinstance(item, int)
    return item


def holds(condition: Cond, sizes: Mapping[str, int]) -> bool:
    """Whether the condition is true at these sizes. A comparison that divides by zero is not."""
    if isinstance(condition, Junction):
        return (all if condition.conjunctive else any)(holds(part, sizes) for part in condition.parts)
    try:
        return bool(evaluate(condition, sizes))
    except ZeroDivisionError:
        return False


def _evaluate_junction(junction: Junction, sizes: Mapping[str, int]) -> bool:
    """Parts have no order, so one that settles the matter guards the others: `d == 0 or n // d >= 2`."""
    undefined = None
    for part in junction.parts:
        try:
            if evaluate(part, sizes) is not junction.conjunctive:
                return not junction.conjunctive
        except ZeroDivisionError as error:
            undefined = error
    if undefined:
        raise undefined
    return junction.conjunctive


def _evaluate_atom(atom: Atom, sizes: Mapping[str, int]) -> int:
    if atom.kind == "floor":
        return evaluate(atom.args[0], sizes) // evaluate(atom.args[1], sizes)
    if atom.test is not None:
        return evaluate(atom.args[not evaluate(atom.test, sizes)], sizes)
    values = [evaluate(arg, sizes) for arg in atom.args]
    if atom.kind == "broadcast":
        return next((value for value in values if value != 1), 1)
    return min(values) if atom.kind == "min" else max(values)


def map_atoms(expr: Expr, replace: Callable[[Atom], Dim]) -> Dim:
    """`expr` with each outermost atom replaced."""
    if expr.atom:
        return replace(expr.atom)
    replaced = {atom: replace(atom) for monomial, _ in expr.terms for atom in monomial}
    if all(isinstance(value, Expr) and value.atom is atom for atom, value in replaced.items()):
        return expr
    total: Dim = expr.const
    for monomial, c in expr.terms:
        term: Dim = c
        for atom in monomial:
            term = term * replaced[atom]
        total = total + term
    return total


def map_comparisons(condition: Cond, replace: Callable[[Comparison], Cond]) -> Cond:
    if isinstance(condition, Junction):
        parts = [map_comparisons(part, replace) for part in condition.parts]
        return all_of(*parts) if condition.conjunctive else any_of(*parts)
    return replace(condition) if isinstance(condition, Comparison) else condition


def rebuild(atom: Atom, args: list[Dim], test: Cond = True) -> Dim:
    """The function of `atom`, applied to other arguments."""
    if atom.kind == "floor":
        # No run gets past a division by zero, so any value will do there.
        return 0 if args[1] == 0 else args[0] // args[1]
    if atom.kind == "select":
        return select(test, *args)
    return broadcast(*args) if atom.kind == "broadcast" else minimum(*args) if atom.kind == "min" else maximum(*args)


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """`dim` with all symbols in `values` replaced at once."""

    def replace(atom: Atom) -> Dim:
        if atom.name:
            return values[atom.name] if atom.name in values else from_atom(atom)
        test = True if atom.test is None else substitute_in(atom.test, values)
        return rebuild(atom, [substitute(arg, values) for arg in atom.args], test)

    if isinstance(dim, int) or not any(name in values for name in dim.symbols):
        return dim
    return map_atoms(dim, replace)


def substitute_in(condition: Cond, values: Mapping[str, Dim]) -> Cond:
    return map_comparisons(condition, lambda part: compare(part.relation, substitute(part.expr, values)))
