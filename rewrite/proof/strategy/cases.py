"""Which cases to tell apart when two elements differ in form."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from infer.dims import Cond, Condition, Dim, Expr, eq, symbol, symbols_of

from ..algebra.scalars import condition_of
from ..algebra.space import Space
from ..algebra.terms import Term

MAX_ENUMERATED = 64


def open_condition(space: Space, term: Term) -> Condition | None:
    """A condition on sizes and free indices that the form of a term depends on, and that is not decided."""
    for item in term.nested_atoms():
        tests = [condition_of(item)] if item.kind == "guard" else []
        tests += [test for dim in item.dims for test in _choices(dim)]
        for test in tests:
            if (remaining := _if_open(space, test)) is not None:
                return remaining
    return None


def _if_open(space: Space, test: Cond) -> Condition | None:
    """One on the index of a sum cannot tell cases apart."""
    if any(name.startswith("$") for name in symbols_of(test)):
        return None
    remaining = space.condition(test)
    return remaining if isinstance(remaining, Condition) else None


def _choices(dim: Dim) -> Iterator[Cond]:
    """The conditions on which a dim takes one of several forms."""
    if isinstance(dim, int):
        return
    for item in (item for monomial, _ in dim.terms for item in monomial):
        for arg in item.args:
            yield from _choices(arg)
        if item.test is not None:
            yield item.test
        elif item.kind == "broadcast":
            yield from (eq(arg, 1) for arg in item.args)
        elif item.kind in ("min", "max"):
            yield item.args[0] >= item.args[1]


def least_index(space: Space) -> Cond | None:
    """That an index on a short axis has its least value. Asked again and again, it enumerates the axis."""
    short = {name: size for name, size in space.ranges.items() if isinstance(size, int) and size <= MAX_ENUMERATED}
    if prod(short.values()) > MAX_ENUMERATED:
        return None
    for name in short:
        if isinstance(at := space.dim(symbol(name)), Expr):
            return at <= space.store.view.bounds.interval(at)[0]
    return None


def place_in_constant(space: Space, term: Term) -> Condition | None:
    """That a small constant is read at the first place that is still possible."""
    for item in term.nested_atoms():
        array = item.tag.array if item.kind == "load" else None
        if array is None or array.size > MAX_ENUMERATED:
            continue
        for place in range(array.size):
            if (test := _if_open(space, eq(item.dims[0], place))) is not None:
                return test
    return None
