"""Dropping the terms of a maximum that are never the greatest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..constraints.store import Constraint, Contradiction, Store
from ..dims import Dim, Expr, eq, symbol, symbols_of
from ..dims.evaluation import map_atoms
from ..dims.expr import Atom, Monomial, from_atom, terms_of

_MOST_SPLITS = 4


def undominated(terms: Sequence[Dim], store: Store) -> list[Dim]:
    """Those that make up the maximum at all the sizes that the store allows. Of equal ones the first stays."""
    terms = _front(terms, store)
    names = sorted(set().union(*map(symbols_of, terms)))
    kept: list[Dim] = []
    for case in _cases(store, names[:_MOST_SPLITS]):
        kept += _front([*kept, *terms], case)
    return [term for term in terms if term in kept] or list(terms)


def _cases(store: Store, names: Sequence[str]) -> Iterator[Store]:
    """Each size is at its least or above it. A term that is small but for empty inputs is compared in each case."""
    if not names:
        yield store
        return
    size = symbol(names[0])
    if store.view.bounds.interval(size)[0] > 0:
        yield from _cases(store, names[1:])
        return
    for condition in (size >= 1, eq(size, 0)):
        case = store.fork()
        try:
            case.add(Constraint(condition, ""))
        except Contradiction:
            continue
        yield from _cases(case, names[1:])


def _front(terms: Sequence[Dim], store: Store) -> list[Dim]:
    def above_least(atom: Atom) -> Dim:
        return symbol(atom.key) + store.view.bounds.interval(from_atom(atom))[0]

    front: dict[Dim, dict[Monomial, int]] = {}
    for term in terms:
        simple = store.simplify(term)
        own = terms_of(map_atoms(simple, above_least) if isinstance(simple, Expr) else simple)
        if not any(_covers(other, own) for other in front.values()):
            front = {kept: other for kept, other in front.items() if not _covers(own, other)} | {term: own}
    return list(front)


def _covers(larger: dict[Monomial, int], smaller: dict[Monomial, int]) -> bool:
    return all(larger.get(monomial, 0) >= smaller.get(monomial, 0) for monomial in (*smaller, *larger))
