"""Which assumptions are worth taking for the sake of a simpler formula."""

from __future__ import annotations

from infer.constraints import Assumed, Constraint, Contradiction, Store
from infer.dims import Cond, eq, holds, symbol, symbols_of

_SHORT, _LONG = 32, 2048


def is_worth_assuming(store: Store, condition: Cond, kind: Assumed) -> bool:
    """An empty cache is never set aside, and for the sake of a number's range only very large sizes are."""
    names = symbols_of(condition)
    if any(_excludes(store, condition, eq(symbol(name), 0)) for name in names & store.symbols.may_be_empty):
        return False
    if kind not in (Assumed.FLOAT, Assumed.INT32):
        return True
    ordinary = [dict.fromkeys(names, 1), *[dict.fromkeys(names, _SHORT) | {name: _LONG} for name in names]]
    return all(holds(condition, sizes) for sizes in ordinary)


def _excludes(store: Store, condition: Cond, case: Cond) -> bool:
    """Whether `condition` rules out a `case` that is possible so far."""
    trial = store.fork()
    try:
        trial.add(Constraint(case, "a trial"))
    except Contradiction:
        return False
    return trial.decide(condition) is False
