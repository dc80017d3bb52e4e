"""Stores made from conditions in Python source."""

from infer.constraints.store import Constraint, Contradiction, Store
from infer.constraints.symbols import Role, Symbols
from tests.infer.dims.trees import build


def new_store(roles=(Role.NAMED, Role.NAMED, Role.NAMED)):
    symbols = Symbols()
    for name, role in zip("abcd", roles):
        symbols.declare(name, role)
    return Store(symbols)


def add(store, *sources):
    for source in sources:
        if (condition := build(source)) is not None:
            store.add(Constraint(condition, source))
    return store


def outcome(sources):
    """All that a store makes of the conditions, as text."""
    try:
        store = add(new_store(), *sources)
    except Contradiction as clash:
        return str(clash.condition)
    return str((store.known.solved, store.conditions(), store.log))
