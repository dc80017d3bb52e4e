"""A pass: a step that sees the whole model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..patch.definition import group_of
from ..patch.session import Session


@dataclass(frozen=True, eq=False)
class Pass:
    """A step that sees the whole model. `function` returns whether it changed anything."""

    name: str
    function: Callable[[Session], bool | None]
    summary: str = ""

    def run(self, session: Session) -> bool:
        """Returns whether anything changed, as it has if the function applied a patch."""
        applied = session.applied
        changed = False
        with session.running(self.name, group_of(self.function)):
            changed = bool(self.function(session))
        return changed or session.applied > applied

    def __repr__(self) -> str:
        return f"<Pass {self.name}>"
