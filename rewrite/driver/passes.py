"""Passes, and managers that run passes in order."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

from ..errors import RuleError
from ..patch.definition import Rule
from .rewriter import MAX_ROUNDS, Rewriter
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


@dataclass(frozen=True, eq=False)
class PassManager:
    """Rules, passes and other managers, in order. If it is to `repeat`, it does so until nothing changes.

    Rules that stand next to each other run together, to a fixed point.
    """

    name: str
    steps: Sequence[Step]
    summary: str = ""
    repeat: bool = False

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            if isinstance(step, PassManager):
                yield from step.walk()

    def without(self, names: Collection[str]) -> PassManager:
        """Without the steps, and the groups of rules, that have these names."""
        kept = [step for step in self.steps if step.name not in names and getattr(step, "group", None) not in names]
        return replace(self, steps=[step.without(names) if isinstance(step, PassManager) else step for step in kept])

    def run(self, session: Session) -> bool:
        stages: list[Rewriter | Pass | PassManager] = []
        for are_rules, run in groupby(self.steps, lambda step: isinstance(step, Rule)):
            steps = list(run)
            if are_rules:
                stages.append(Rewriter(dict.fromkeys(step for step in steps if isinstance(step, Rule)), self.name))
            stages += [step for step in steps if not isinstance(step, Rule)]
        for number in range(MAX_ROUNDS):
            changes = [stage.run(session) for stage in stages]
            if not (any(changes) and self.repeat):
                return any(changes) or number > 0
        raise RuleError(f"the passes of {self.name} still make changes after {MAX_ROUNDS} rounds")


Step: TypeAlias = Rule | Pass | PassManager
