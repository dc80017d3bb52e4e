"""Softmax over masked scores, as floats compute it: an element that a mask hides gets no weight at all.

Over the reals no two mask values are alike, since `exp(-10000)` is not 0. Reading them as floats do needs the scores to
be far smaller than the mask, which a proof that does so lists as an assumption.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from infer.graph import DOUBLE, FLOAT

from ...rounding import LEAST_MASK, absorbs
from ..algebra.scalars import as_one_factor, choose, exp, inverse, mapped, positive, rebuilt, zero
from ..algebra.space import Index
from ..algebra.terms import INFINITY, NAN, ONE, ZERO, Term, TermAtom, Unsupported, atom, number, size_of, times, total
from .reader import Reader, replaced
from .tensors import SymbolicTensor

MAX_TESTS = 6

K = TypeVar("K")

_LOWEST: dict[int, float] = {FLOAT: float(np.finfo(np.float32).min), DOUBLE: -(2.0**1022)}
_LEAST_FILL = -(2**1023)
_APART = 1.25
"""Fills whose ratio is at least this stay apart, however they are rounded."""
_FULLY_MASKED = "a row may be fully masked"
_CASTS = frozenset({"rounded", "truncated", "wrapped"})
_LOOKED_INTO = _CASTS | {"commutative", "where", "zero", "positive"}


class _Hidden(NamedTuple):
    """What a hidden score is: a mask's value, and the ordinary number that is added to it."""

    fill: float
    rest: Term


class _Score(NamedTuple):
    shown: dict[Term, Term]
    """For each value that the score may have where no mask hides it, 1 if it has that."""
    hidden: dict[_Hidden, Term]
    """For each way to be hidden, 1 if it is so."""

    @property
    def kept(self) -> Term:
        return as_one_factor(total(self.shown.values()))

    @property
    def weight(self) -> Term:
        return total(times(as_one_factor(test), exp(value)) for value, test in self.shown.items())

    def is_above(self, bound: float) -> Term:
        return total([*self.shown.values(), *[test for way, test in self.hidden.items() if way.fill > bound]])


def masked_softmax(at: Reader, x: SymbolicTensor, point: Index, axis: int) -> Term:
    size, ways = x.dims[axis], set[_Hidden]()

    def score(at: Reader, place: Index) -> _Score:
        found = _score(at, at.read(x, replaced(point, axis, place[0])), x.dtype, MAX_TESTS)
        ways.update(found.hidden)
        return found

    def share_of(weight: Callable[[_Score], Term]) -> Term:
        return weight(own) * inverse(at.sum([size], lambda at, k: weight(score(at, k))))

    own = score(at, point[axis : axis + 1])
    share = share_of(lambda each: each.weight)
    # A causal mask keeps the first element of a row, and a sliding window the one on the diagonal.
    places = [0, point[axis - 1] + size - x.dims[axis - 1]]
    inside = [score(at, (place,)) for place in places if at.space.knows(place >= 0) and at.space.knows(place < size)]
    if at.reading.no_masked_rows or any(each.kept == ONE for each in inside):
        return share
    any_kept, fills = positive(at.sum([size], lambda at, k: score(at, k).kept)), {way.fill for way in ways}
    top = max(fills, default=-inf)
    if top == -inf:
        return choose(any_kept, share, NAN)
    # Masks that add up beyond the type's range may or may not overflow.
    if top < _LOWEST.get(x.dtype, 0):
        raise Unsupported(_FULLY_MASKED)
    if len(fills) == 1:
        # How much of a score is left beside the fill depends on the fill.
        unmasked = share_of(lambda each: exp(_rest(each)))
        otherwise = unmasked if all(way.rest == ZERO for way in ways) else atom("beside a mask", top, args=[unmasked])
    else:
        # The row is shared among the elements that the fewest masks hide. The others may have overflowed or not.
        below = max(fills - {top})
        if below > _APART * top or not any(each.is_above(below) == ONE for each in inside):
            raise Unsupported(_FULLY_MASKED)
        otherwise = share_of(lambda each: _is_just(each, top))
    return selected(any_kept, share, otherwise)


def _rest(score: _Score) -> Term:
    rests = {way.rest for way in score.hidden}
    if len(rests) > 1:
        raise Unsupported(_FULLY_MASKED)
    return next(iter(rests), ZERO)


def _is_just(score: _Score, fill: float) -> Term:
    if any(way.fill == fill and way.rest != ZERO for way in score.hidden):
        raise Unsupported(_FULLY_MASKED)
    return score.hidden.get(_Hidden(fill, ZERO), ZERO)


def selected(test: Term, then: Term, otherwise: Term) -> Term:
    """A choice between finite terms as a polynomial, so that its test can leave a sum."""
    return total([times(test, then), times(ONE - test, otherwise)])


def zero_for_nan(share: Term) -> Term:
    """Of an element that `masked_softmax` gave."""
    if not share.non_finite or share == NAN:
        return ZERO if share == NAN else share
    if (item := share.atom) and item.kind == "where":
        test, then, otherwise = item.args
        return selected(test, zero_for_nan(then), zero_for_nan(otherwise))
    raise Unsupported("its mask is not understood")


def is_above(at: Reader, term: Term, bound: float, dtype: int) -> Term:
    """Whether a mask's element exceeds a bound that is so low that only a fill can reach it."""
    score = _score(at, term, dtype, MAX_TESTS)
    if any(way.fill != bound and bound * _APART < way.fill < bound / _APART for way in score.hidden):
        raise Unsupported("its mask is not understood")
    return score.is_above(bound)


def is_nan(share: Term) -> Term:
    """Of an element that `masked_softmax` gave."""
    if not share.non_finite or share == NAN:
        return ONE if share == NAN else ZERO
    if (item := share.atom) and item.kind == "where":
        test, then, otherwise = item.args
        return choose(test, is_nan(then), is_nan(otherwise))
    raise Unsupported("its mask is not understood")


def _score(at: Reader, term: Term, dtype: int, tests: int) -> _Score:
    test = next(_tests(term), None)
    if test is None:
        return _settled_score(term, dtype)
    if not tests:
        raise Unsupported("a mask has too many cases")
    condition = Term({((test, 1),): 1})
    if not test.boolean:
        condition, at.reading.read_as_flag = ONE - zero(condition), True
    then, otherwise = (_score(at, _with(term, test, value), dtype, tests - 1) for value in (ONE, ZERO))
    return _Score(_merged(condition, then.shown, otherwise.shown), _merged(condition, then.hidden, otherwise.hidden))


def _merged(condition: Term, then: dict[K, Term], otherwise: dict[K, Term]) -> dict[K, Term]:
    return {key: selected(condition, then.get(key, ZERO), otherwise.get(key, ZERO)) for key in then | otherwise}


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


def _settled_score(term: Term, dtype: int) -> _Score:
    """Of a term in which no test decides on a mask."""
    summands, fill, rest = [term], 0.0, ZERO
    for summand in summands:
        if (item := summand.atom) and (item.kind, item.tag) == ("commutative", "add"):
            summands += item.args
        elif summand == -INFINITY:
            fill = -inf
        else:
            _check_is_ordinary(summand)
            offset = summand.parts.get((), 0)
            offset = offset if offset <= -LEAST_MASK else 0
            fill, rest = fill + float(max(offset, _LEAST_FILL)), rest + summand - number(offset)
    if not fill:
        return _Score({term: ONE}, {})
    return _Score({}, {_Hidden(fill, ZERO if absorbs(fill, dtype) else rest): ONE})


def _check_is_ordinary(term: Term) -> None:
    """But for a negative constant, it must hold nothing that may be as large as a mask."""
    large = [c for monomial, c in term.parts.items() if size_of(c) >= LEAST_MASK and (monomial or c > 0)]
    hidden = [a for a in term.nested_atoms() if a.kind == "log" or (a.kind == "load" and a.tag.may_hold_mask)]
    if large or hidden or any(map(_holds_mask, term.atoms())):
        raise Unsupported("its mask is not understood")
