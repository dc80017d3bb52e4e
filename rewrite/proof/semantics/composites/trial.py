"""What a composite is tried with, until it is clear that it covers the node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from infer.constraints import Assumed
from infer.dims import Cond, Dim, all_of, implies

from ...algebra.space import Space
from ..application import Application, Conditions


@dataclass
class WatchedApplication(Application):
    asked: set[str] = field(default_factory=set)
    """The names of the attributes that were looked up."""

    def attr(self, name: str, default: Any = None) -> Any:
        self.asked.add(name)
        value = super().attr(name, default)
        self.only_if(default is None or type(value) is type(default), f"its {name} has the wrong type")
        return value


class PendingConditions:
    """Holds requirements back, as an attribute or an input that is not covered may lift them."""

    def __init__(self, outer: Conditions) -> None:
        self._outer = outer
        self._required: list[Cond] = []
        self._required_if_filled: list[tuple[Cond, Cond]] = []

    @property
    def space(self) -> Space:
        return self._outer.space

    def require(self, condition: Cond) -> None:
        self._required.append(condition)

    def require_unless_empty(self, condition: Cond, filled: Cond) -> None:
        self._required_if_filled.append((condition, filled))

    def holds(self, condition: Cond, assumable: Assumed | None) -> bool:
        """It assumes nothing, as the node may yet turn out not to be covered."""
        return self._outer.holds(condition, None) or self._outer.holds(
            implies(all_of(*self._required), condition), None
        )

    def note_open_case(self, condition: Cond) -> None:
        self._outer.note_open_case(condition)

    def unknown_size(self, at_most: Dim | None = None) -> Dim:
        return self._outer.unknown_size(at_most)

    def hand_over(self) -> None:
        for condition in self._required:
            self._outer.require(condition)
        for condition, filled in self._required_if_filled:
            self._outer.require_unless_empty(condition, filled)
