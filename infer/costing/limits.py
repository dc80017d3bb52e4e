"""The most that a formula can be, whatever the data."""

from __future__ import annotations

from ..constraints.symbols import Role, Symbols
from ..dims import Cond, Dim, all_of, maximum, minimum, substitute, symbols_of
from ..dims.conditions import Comparison, Junction
from ..dims.expr import Atom, intern_atom, split, terms_of
from ..solver import tensor_of


def at_its_most(dim: Dim, symbols: Symbols) -> Dim:
    """No less than a dim. A size that depends on data gives way to the limit that its node sets, if there is one."""
    left = set(symbols_of(dim))
    while left:
        name = max(left, key=symbols.precedence)
        left.remove(name)
        if symbols.precedence(name)[0] is not Role.DATA or not (tensor := tensor_of(symbols.origins[name])):
            continue
        store, size = tensor.engine.store, intern_atom("symbol", (), name)
        limit = _limit(size, all_of(*[entry.condition for entry in store.log if entry.source is tensor.producer]))
        if limit is None or not _grows_with(dim, size):
            continue
        limit = store.simplify(limit)
        if all(symbols.precedence(other) < symbols.precedence(name) for other in symbols_of(limit)):
            dim = substitute(dim, {name: limit})
            left |= symbols_of(limit)
    return dim


def _grows_with(dim: Dim, size: Atom) -> bool:
    def grows(atom: Atom) -> bool:
        if atom is size or size.name not in atom.symbols:
            return atom.nonneg
        is_monotone = atom.kind in ("min", "max") or (atom.kind == "floor" and isinstance(atom.args[1], int))
        return is_monotone and atom.nonneg and all(_grows_with(arg, size) for arg in atom.args)

    terms = [term for term in terms_of(dim).items() if any(size.name in atom.symbols for atom in term[0])]
    return all(coefficient > 0 and all(map(grows, monomial)) for monomial, coefficient in terms)


def _limit(size: Atom, condition: Cond) -> Dim | None:
    """What a size cannot exceed where the condition holds."""
    if isinstance(condition, Junction):
        limits = [_limit(size, part) for part in condition.parts]
        found = [limit for limit in limits if limit is not None]
        if condition.conjunctive:
            return minimum(*found) if found else None
        return maximum(*found) if len(found) == len(limits) else None
    if isinstance(condition, Comparison) and condition.relation != "!=":
        factor, rest = split(condition.expr, size)
        is_upper = factor == -1 or (factor == 1 and condition.relation == "==")
        return -factor * rest if is_upper and size.name not in symbols_of(rest) else None
    return None
