"""Dims that equal one of their arguments: min, max, broadcast and the conditional."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

from .conditions import Comparison, all_of, any_of, as_condition, eq, negate
from .expr import CACHE, Cond, Dim, Expr, Kind, as_dim, atoms_of, from_atom, intern_atom, is_nonneg, sort_key, split


def minimum(*dims: Dim) -> Dim:
    return _extreme("min", dims)


def maximum(*dims: Dim) -> Dim:
    return _extreme("max", dims)


@lru_cache(CACHE)
def _extreme(kind: Kind, dims: tuple[Dim, ...]) -> Dim:
    if all(type(dim) is int for dim in dims):
        return (max if kind == "max" else min)(dims)
    sign = 1 if kind == "max" else -1
    args = _flatten(kind, dims)
    for arg in list(args):
        if any(other != arg and is_nonneg(sign * (other - arg)) for other in args):
            args.remove(arg)
    return args[0] if len(args) == 1 else from_atom(intern_atom(kind, tuple(args)))


@lru_cache(CACHE)
def broadcast(*dims: Dim) -> Dim:
    """The size that `dims` broadcast to. It has a meaning only where they are `broadcastable`."""
    args = [arg for arg in _flatten("broadcast", dims) if arg != 1]
    for arg in args:
        if eq(arg, 1) is False:
            return arg
    return from_atom(intern_atom("broadcast", tuple(args))) if len(args) > 1 else args[0] if args else 1


@lru_cache(CACHE)
def broadcastable(left: Dim, right: Dim) -> Cond:
    """Each side is taken to be a size that exists, so the parts of one broadcast already agree."""
    first, second = _flatten("broadcast", [left]), _flatten("broadcast", [right])
    pairs = [(a, b) for a in first if a not in second for b in second if b not in first]
    return all_of(*[any_of(eq(a, b), eq(a, 1), eq(b, 1)) for a, b in pairs])


def select(test: Cond, then: Dim, otherwise: Dim) -> Dim:
    """`then if test else otherwise`."""
    test, then, otherwise = as_condition(test), as_dim(then), as_dim(otherwise)
    if isinstance(test, bool) or then == otherwise:
        return otherwise if test is False else then
    if isinstance(test, Comparison):
        gap = then - otherwise
        if test.relation == "!=":
            return select(negate(test), otherwise, then)
        if test.relation == "==" and gap in (test.expr, -test.expr):
            return otherwise
        if test.relation == ">=" and gap in (test.expr, test.expr + 1):
            return maximum(then, otherwise)
        if test.relation == ">=" and -gap in (test.expr, test.expr + 1):
            return minimum(then, otherwise)
    return from_atom(intern_atom("select", (then, otherwise), test=test))


@lru_cache(CACHE)
def merge_extremes(expr: Expr) -> Dim:
    """Cancels mins and maxes that turn at the same point: `max(n - 2, 0) + min(n, 2)` is `n`."""
    for kept, dropped in combinations([a for a in atoms_of(expr) if a.kind in ("min", "max") and len(a.args) == 2], 2):
        c, d = kept.args
        for a, b in (dropped.args, dropped.args[::-1]):
            coefficient, rest = split(expr, dropped)
            if a - b == c - d:
                same = from_atom(kept) + a - c if kept.kind == dropped.kind else a + d - from_atom(kept)
                merged = coefficient * same + rest
                if isinstance(merged, int) or kept not in atoms_of(merged):
                    return merged if isinstance(merged, int) else merge_extremes(merged)
    return expr


def _flatten(kind: Kind, dims: Iterable[Dim]) -> list[Dim]:
    args: set[Dim] = set()
    for dim in dims:
        args.update(dim.atom.args if isinstance(dim, Expr) and dim.atom and dim.atom.kind == kind else [as_dim(dim)])
    return sorted(args, key=sort_key)
