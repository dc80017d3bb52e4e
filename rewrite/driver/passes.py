"""A pass: a step that sees the whole model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .session import Session


@dataclass(frozen=True, eq=False)
class Pass:
    """A step that sees the whole model. `function` returns whether it changed anything."""

    name: str
    function: Callable[[Session], bool]
    summary: str = ""

    def run(self, session: Session) -> bool:
        with session.running(self.name):
            return bool(self.function(session))
