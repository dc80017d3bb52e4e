"""Which constraints are to blame when a condition cannot hold."""

from __future__ import annotations

from collections.abc import Sequence

from ..dims import Cond, symbols_of
from .search import related, satisfy
from .store import Assumed, Constraint

MAX_CORE = 64
"""A larger set is not made minimal."""


def unsatisfiable_core(entries: Sequence[Constraint], condition: Cond) -> list[Constraint] | None:
    """A minimal set of the entries that rules the condition out, early ones preferred; None if they all do not."""
    bearing = related([entry.condition for entry in entries], symbols_of(condition))
    core = list({entry.condition: entry for entry in reversed(entries) if entry.condition in bearing}.values())

    def rules_out(chosen: list[Constraint]) -> bool:
        return satisfy([condition, *(entry.condition for entry in chosen)]).possible is False

    if not rules_out(core):
        return None
    if len(core) <= MAX_CORE:
        for entry in list(core):
            if rules_out(fewer := [other for other in core if other is not entry]):
                core = fewer
    return core[::-1]


def assumptions_against(log: Sequence[Constraint], condition: Cond) -> frozenset[Assumed]:
    """The kinds of assumption without which the condition might hold."""
    avoidable = [entry for entry in log if entry.assumed not in (None, Assumed.EMPTY, Assumed.DEFAULT)]
    certain = [entry for entry in log if not entry.assumed and not entry.derived]
    core = unsatisfiable_core([*certain, *avoidable], condition) if avoidable else []
    suspects = avoidable if core is None else core
    blamed = {entry.assumed for entry in suspects if entry.assumed}
    # A window that does not fit changes a formula, so it can matter without being in the core.
    return frozenset(blamed | {Assumed.WINDOW for entry in avoidable if entry.assumed is Assumed.WINDOW})
