"""Softmax over masked scores, as floats compute it: an element that a mask hides gets no weight at all.

Over the reals no two mask values are alike, since `exp(-10000)` is not 0. Reading them as floats do needs the scores to
be far smaller than the mask, which a proof that does so lists as an assumption.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from infer.graph import DOUBLE, FLOAT

from ...rounding import LEAST_MASK, absorbs
from ..algebra.scalars import choose, exp, inverse, mapped, positive, rebuilt, zero
from ..algebra.space import Index
from ..algebra.terms import INFINITY, NAN, ONE, ZERO, Term, TermAtom, Unsupported, size_of, times, total
from .reader import Reader, replaced
from .tensors import SymbolicTensor

MAX_TESTS = 6

_LOWEST: dict[int, float] = {FLOAT: float(np.finfo(np.float32).min), DOUBLE: -(2.0**1022)}
_LEAST_FILL = -(2**1023)
_CASTS = frozenset({"rounded", "truncated", "wrapped"})
_LOOKED_INTO = _CASTS | {"commutative", "where", "zero", "positive"}


class _Score(NamedTuple):
    kept: Term
    """1 unless a mask hides the element."""
    weight: Term
    fills: frozenset[float]
    """What the score is where it is hidden."""


def masked_softmax(at: Reader, x: SymbolicTensor, point: Index, axis: int) -> Term:
    size, fills = x.dims[axis], set[float]()

    def score(at: Reader, place: Index) -> _Score:
        found = _score(at, at.read(x, replaced(point, axis, place[0])), MAX_TESTS)
        fills.update(found.fills)
        return found

    share = score(at, point[axis : axis + 1]).weight * inverse(at.sum([size], lambda at, k: score(at, k).weight))
    # A causal mask keeps the first element of a row, and a sliding window the one on the diagonal.
    places = [0, point[axis - 1] + size - x.dims[axis - 1]]
    inside = [place for place in places if at.space.knows(place >= 0) and at.space.knows(place < size)]
    if at.reading.no_masked_rows or any(score(at, (place,)).kept == ONE for place in inside):
        return share
    any_kept = positive(at.sum([size], lambda at, k: score(at, k).kept))
    if fills == {-inf}:
        return choose(any_kept, share, NAN)
    # Masks that add up beyond the type's range may or may not overflow.
    if len(fills) == 1 and absorbs(min(fills), x.dtype) and min(fills) >= _LOWEST.get(x.dtype, 0):
        return choose(any_kept, share, inverse(at.index(size)))
    raise Unsupported("a row may be fully masked")


def is_nan(share: Term) -> Term:
    """Of an element that `masked_softmax` gave."""
    if not share.non_finite or share == NAN:
        return ONE if share == NAN else ZERO
    if (item := share.atom) and item.kind == "where":
        test, then, otherwise = item.args
        return choose(test, is_nan(then), is_nan(otherwise))
    raise Unsupported("its mask is not understood")


def _score(at: Reader, term: Term, tests: int) -> _Score:
    test = next(_tests(term), None)
    if test is None:
        return _settled_score(term)
    if not tests:
        raise Unsupported("a mask has too many cases")
    condition = Term({((test, 1),): 1})
    if not test.boolean:
        condition, at.reading.read_as_flag = ONE - zero(condition), True
    then, otherwise = (_score(at, _with(term, test, value), tests - 1) for value in (ONE, ZERO))
    kept, weight = (
        total([times(condition, a), times(ONE - condition, b)]) for a, b in zip(then[:2], otherwise[:2], strict=True)
    )
    return _Score(kept, weight, then.fills | otherwise.fills)


def _tests(term: Term) -> Iterator[TermAtom]:
    """The atoms that decide whether a mask applies: truth values, and elements that are scaled into a mask."""
    for monomial, c in term.parts.items():
        atoms = [item for item, _ in monomial]
        if size_of(c) >= LEAST_MASK or any(item.kind == "inf" for item in atoms):
            yield from (flag for item in atoms if (flag := _flag(item)))
        for item in atoms:
            if item.kind in ("commutative", "where") and _holds_mask(item):
                yield from (inner for inner in atoms if inner.boolean)
                if item.kind == "where":
                    yield from (inner for inner in item.args[0].atoms() if inner.boolean)
                yield from (inner for arg in item.args for inner in _tests(arg))


def _flag(item: TermAtom) -> TermAtom | None:
    while item.kind in _CASTS and item.args[0].atom:
        item = item.args[0].atom
    return item if item.boolean or (item.kind == "load" and item.tag.is_input) else None


def _holds_mask(item: TermAtom) -> bool:
    terms = [arg for inner in Term({((item, 1),): 1}).nested_atoms() for arg in inner.args]
    return item.non_finite or any(size_of(c) >= LEAST_MASK for term in terms for c in term.parts.values())


def _with(term: Term, test: TermAtom, value: Term) -> Term:
    def replace(item: TermAtom) -> Term | None:
        if item is test or item.kind not in _LOOKED_INTO:
            return value if item is test else None
        args = [mapped(arg, replace) for arg in item.args]
        if item.kind in _CASTS and args[0] in (ZERO, ONE):
            return args[0]
        if item.kind == "commutative" and item.tag == "add":
            if any(arg.parts.get((), 0) >= LEAST_MASK for arg in args):
                raise Unsupported("a mask is taken off again")
            return args[0] + args[1]
        return rebuilt(item.kind, item.tag, (), args)

    return mapped(term, replace)


def _settled_score(term: Term) -> _Score:
    """Of a term in which no test decides on a mask."""
    summands, fill = [term], 0.0
    for summand in summands:
        if (item := summand.atom) and (item.kind, item.tag) == ("commutative", "add"):
            summands += item.args
        elif summand == -INFINITY:
            fill = -inf
        else:
            _check_is_ordinary(summand)
            offset = summand.parts.get((), 0)
            fill += float(max(offset, _LEAST_FILL)) if offset <= -LEAST_MASK else 0.0
    return _Score(ZERO, ZERO, frozenset({fill})) if fill else _Score(ONE, exp(term), frozenset())


def _check_is_ordinary(term: Term) -> None:
    """But for a negative constant, it must hold nothing that may be as large as a mask."""
    large = [c for monomial, c in term.parts.items() if size_of(c) >= LEAST_MASK and (monomial or c > 0)]
    hidden = [a for a in term.nested_atoms() if a.kind == "log" or (a.kind == "load" and a.tag.may_hold_mask)]
    if large or hidden or any(map(_holds_mask, term.atoms())):
        raise Unsupported("its mask is not understood")
