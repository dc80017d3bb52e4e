"""Dims and conditions as sympy and z3 terms. Neither library is imported until it is needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from .conditions import Comparison, Junction
from .expr import Atom, Cond, Dim, Expr


def to_sympy(item: Dim | Cond) -> Any:
    """The sympy expression; symbols are non-negative integers."""
    import sympy

    def atom(atom: Atom, args: list[Any]) -> Any:
        if atom.name:
            return sympy.Symbol(atom.name, integer=True, nonnegative=True)
        if atom.kind == "floor":
            return sympy.floor(args[0] / args[1])
        if atom.test is not None:
            return sympy.Piecewise((args[0], to_sympy(atom.test)), (args[1], True))
        if atom.kind == "broadcast":
            return sympy.Piecewise(*[(arg, sympy.Ne(arg, 1)) for arg in args[:-1]], (args[-1], True))
        return (sympy.Min if atom.kind == "min" else sympy.Max)(*args)

    if isinstance(item, Junction):
        return (sympy.And if item.conjunctive else sympy.Or)(*map(to_sympy, item.parts))
    if isinstance(item, Comparison):
        return sympy.Rel(to_sympy(item.expr), 0, item.relation)
    if isinstance(item, Expr):
        return _polynomial(item, lambda a: atom(a, [to_sympy(arg) for arg in a.args]))
    return sympy.sympify(item)


def to_z3(item: Dim | Cond, context: Any = None) -> Any:
    """The z3 term; a symbol is the integer constant of its name, and the caller states that it is not negative."""
    import z3

    def atom(atom: Atom, args: list[Any]) -> Any:
        if atom.name:
            return z3.Int(atom.name, context)
        if atom.kind == "floor":
            # z3 keeps the remainder non-negative, which is flooring only for a positive divisor.
            a, b = args
            return a / b if isinstance(atom.args[1], int) or atom.args[1].nonneg else z3.If(b >= 0, a / b, -a / -b)
        if atom.test is not None:
            return z3.If(to_z3(atom.test, context), *args)
        if atom.kind == "broadcast":
            return reduce(lambda a, b: z3.If(a == 1, b, a), args)
        return reduce(lambda a, b: z3.If(a <= b if atom.kind == "min" else a >= b, a, b), args)

    if isinstance(item, Junction):
        return (z3.And if item.conjunctive else z3.Or)([to_z3(part, context) for part in item.parts])
    if isinstance(item, Comparison):
        term = to_z3(item.expr, context)
        return term >= 0 if item.relation == ">=" else term == 0 if item.relation == "==" else term != 0
    if isinstance(item, Expr):
        return _polynomial(item, lambda a: atom(a, [to_z3(arg, context) for arg in a.args]))
    return z3.BoolVal(item, context) if isinstance(item, bool) else z3.IntVal(item, context)


def _polynomial(expr: Expr, convert: Callable[[Atom], Any]) -> Any:
    terms = []
    for monomial, c in expr.terms:
        term = reduce(lambda a, b: a * b, map(convert, monomial))
        terms.append(term if c == 1 else c * term)
    total = reduce(lambda a, b: a + b, terms)
    return total + expr.const if expr.const else total
