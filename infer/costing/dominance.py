"""Dropping the terms of a maximum that provably never exceed the others."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from math import prod
from random import Random

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..constraints.deadline import check_time
from ..constraints.store import Store
from ..dims import Dim, symbols_of
from ..dims.expr import Monomial, from_atom, polynomial, terms_of
from ..dims.sets import ALL_SIZES
from .cells import CellBasis, Coefficients, SizeCell, Terms
from .growth import typical_value, value_at

_MOST_CELLS = 160
_MOST_WORK = 200_000
_LONGEST_LAYER = 256
_MOST_PAIRED = 24
_SAMPLES = 96
_SAMPLE_SIZES = (1, 1, 2, 5, 40, 300, 5000)


def undominated(dims: Sequence[Dim], store: Store) -> dict[Dim, Dim]:
    """Terms whose maximum is that of the dims at every size that the store allows, each with the dim it comes from.

    Those that are greatest at some sample are kept at once. Each of the others goes if in every cell of sizes one of
    the kept, or a weighted mean of two, is no less. Cells in which that is not shown are split. A dim that matters only
    where a size is 0 is kept without the part that has this size.
    """
    if len(dims) == 1 or not any(map(symbols_of, dims)):
        greatest = max(dims, key=typical_value)
        return {greatest: greatest}
    terms = {dim: terms_of(dim) for dim in sorted(_without_midpoints(dims), key=typical_value, reverse=True)}
    basis = CellBasis({monomial for each in terms.values() for monomial in each}, store)
    whole = SizeCell(basis)
    kept, sources = _greatest_at(terms, list(_samples(whole, store))), {dim: dim for dim in terms}
    waiting, budget = deque([(whole, list(terms))]), _MOST_CELLS
    leaves = []
    while waiting:
        check_time()
        cell, open_ = waiting.popleft()
        open_ = [dim for dim in open_ if dim not in kept and not _is_covered(terms[dim], kept, cell)]
        names = {name for dim in open_ for rival in kept for name in symbols_of(rival - dim)}
        if budget <= 0 or basis.work > _MOST_WORK or not (halves := cell.halves(names)):
            leaves.append((cell, open_))
            continue
        # A term that wins at the corner would be followed down to a single point in vain.
        if 0 not in cell.corner.values():
            kept |= _greatest_at(kept | {dim: terms[dim] for dim in open_}, [cell.corner])
        waiting += [(half, open_) for half in halves]
        budget -= len(halves)
    for cell, open_ in sorted(leaves, key=lambda leaf: len(leaf[0].empty)):
        for dim in sorted(open_, key=lambda dim: -value_at(dim, cell.corner)):
            if dim not in kept and not _is_covered(terms[dim], kept, cell):
                part = _without_sizes(terms[dim], cell.empty)
                kept[polynomial(part)] = part
                sources.setdefault(polynomial(part), dim)
    for dim in reversed(list(kept)):
        if _is_covered(kept[dim], {other: each for other, each in kept.items() if other != dim}, whole):
            del kept[dim]
    return {dim: sources[dim] for dim in kept}


def _without_midpoints(dims: Sequence[Dim]) -> list[Dim]:
    """Layers that each keep the same tensors alive give evenly spaced dims, of which only the two ends matter."""
    random = Random(0)
    point = {name: random.getrandbits(24) for name in sorted(set().union(*map(symbols_of, dims)))}
    by_value = {value_at(dim, point): dim for dim in dims}
    values = list(by_value)
    midpoints = set()
    for at, value in enumerate(values):
        mirrored = map((2 * value).__sub__, values[max(at - _LONGEST_LAYER, 0) : at])
        later = next(filter(by_value.__contains__, mirrored), None)
        if later is not None and by_value[later] + by_value[2 * value - later] == 2 * by_value[value]:
            midpoints.add(by_value[value])
    return [dim for dim in dims if dim not in midpoints]


def _without_sizes(term: Terms, names: Collection[str]) -> dict[Monomial, int]:
    """No more than the term, and equal to it where these sizes are 0."""

    def vanishes(monomial: Monomial) -> bool:
        return all(atom.nonneg for atom in monomial) and any(atom.name in names for atom in monomial)

    return {monomial: c for monomial, c in term.items() if c < 0 or not vanishes(monomial)}


def _is_covered(term: Terms, rivals: Mapping[Dim, Terms], cell: SizeCell) -> bool:
    margins = []
    for rival in rivals.values():
        margins.append(cell.margin(rival, term))
        if min(margins[-1].values(), default=0) >= 0:
            return True
    return any(_mean_is_nonneg(*pair) for pair in combinations(margins[:_MOST_PAIRED], 2))


def _mean_is_nonneg(first: Coefficients, second: Coefficients) -> bool:
    """Whether `first + weight*second` has no negative coefficient for some weight. Fractions are kept as pairs."""
    least, most = (0, 1), (1, 0)
    for powers in (*first, *second):
        a, b = first.get(powers, 0), second.get(powers, 0)
        if min(a, b) >= 0:
            continue
        if max(a, b) <= 0:
            return False
        if a < 0 and -a * least[1] > least[0] * b:
            least = (-a, b)
        elif b < 0 and a * most[1] < most[0] * -b:
            most = (a, -b)
    return least[0] * most[1] <= most[0] * least[1]


def _samples(cell: SizeCell, store: Store) -> Iterator[dict[str, int]]:
    random = Random(0)
    for _ in range(_SAMPLES):
        sizes = {}
        for name, (low, high) in cell.intervals.items():
            wanted = min(max(random.choice(_SAMPLE_SIZES), low), high)
            sizes[name] = store.known.domains.get(name, ALL_SIZES).at_least(wanted) or wanted
        yield sizes


def _floats(numbers: ArrayLike) -> NDArray[np.float64]:
    return np.array(numbers, object).clip(-1e30, 1e30).astype(float)


@np.errstate(all="ignore")
def _greatest_at(terms: Mapping[Dim, Terms], points: Sequence[Mapping[str, int]]) -> dict[Dim, Terms]:
    """Floats will do, since keeping a term is never wrong."""
    monomials: list[Monomial] = list(dict.fromkeys(monomial for each in terms.values() for monomial in each))
    atoms = {atom for monomial in monomials for atom in monomial}
    values = {atom: _floats([value_at(from_atom(atom), point) for point in points]) for atom in atoms}
    columns = np.array([prod((values[atom] for atom in m), start=np.ones(len(points))) for m in monomials])
    rows = _floats([[each.get(monomial, 0) for monomial in monomials] for each in terms.values()])
    winners = set(np.einsum("tm,mp->tp", rows, columns).argmax(0).tolist())
    return {dim: each for at, (dim, each) in enumerate(terms.items()) if at in winners}
