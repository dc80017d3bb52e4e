"""Rules, passes and managers by name. A manager looks up its steps, and is looked up, so it is defined here."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from typing import TypeAlias, TypeVar

from infer import UsageError
from infer.solving import no_such

from ..errors import RuleError
from ..patch.definition import LIBRARY, Rule, group_of
from ..patch.session import Session
from ..patch.sweeps import MAX_ROUNDS, run_rules
from ..wording import listed
from .passes import Pass
from .reserved import RESERVED

DEFAULT = "default"


@dataclass(frozen=True, eq=False, init=False)
class PassManager:
    """Rules, passes and other managers, in order. If it is to `repeat`, it does so until nothing changes.

    A step can be given by the name that it is registered under, and a group's name stands for its rules. Rules that
    stand next to each other run together, to a fixed point.
    """

    name: str
    steps: Sequence[Step]
    summary: str = ""
    repeat: bool = False

    def __init__(self, name: str, steps: Iterable[Step | str], summary: str = "", repeat: bool = False) -> None:
        # The class is frozen, so its fields cannot be assigned.
        vars(self).update(name=name, steps=resolve(steps), summary=summary, repeat=repeat)

    def __repr__(self) -> str:
        names = listed([step.name for step in self.steps]) or "no steps"
        return f"<PassManager {self.name}{', repeated' if self.repeat else ''}: {names}>"

    def find(self, name: str) -> Step:
        """The first rule, pass or manager of this name in it, at any depth. Raises UsageError."""
        for step in self.walk():
            if step.name == name:
                return step
        raise no_such(f"step of {self.name}", name, [step.name for step in self.walk()])

    def walk(self) -> Iterator[Step]:
        """Its steps, each followed by its own if it is a manager."""
        for step in self.steps:
            yield step
            if isinstance(step, PassManager):
                yield from step.walk()

    def without(self, names: Collection[str]) -> PassManager:
        """Without the steps, and the groups of rules, that have these names."""
        kept = [step for step in self.steps if step.name not in names and getattr(step, "group", None) not in names]
        return replace(self, steps=[step.without(names) if isinstance(step, PassManager) else step for step in kept])

    def run(self, session: Session) -> bool:
        """Returns whether anything changed."""
        stages = self._stages()
        for number in range(MAX_ROUNDS):
            changes = [stage(session) for stage in stages]
            if not (any(changes) and self.repeat):
                return any(changes) or number > 0
        raise RuleError(f"the passes of {self.name} still make changes after {MAX_ROUNDS} rounds")

    def _stages(self) -> list[Callable[[Session], bool]]:
        stages: list[Callable[[Session], bool]] = []
        for _, neighbours in groupby(self.steps, lambda step: isinstance(step, Rule)):
            steps = list(neighbours)
            if rules := [step for step in dict.fromkeys(steps) if isinstance(step, Rule)]:
                stages.append(partial(run_rules, rules=rules, name=self.name))
            stages += [step.run for step in steps if not isinstance(step, Rule)]
        return stages


Step: TypeAlias = Rule | Pass | PassManager

_STEPS: dict[str, Step] = {}

S = TypeVar("S", Rule, Pass, PassManager)


@cache
def _load_library() -> None:
    for module in pkgutil.walk_packages(import_module(LIBRARY).__path__, f"{LIBRARY}."):
        import_module(module.name)


def _origin(step: Step) -> str:
    if isinstance(step, PassManager):
        return "user"
    return group_of(step.action if isinstance(step, Rule) else step.function)


def register(step: S) -> S:
    """Makes it known by its name. A rule or a pass also joins the default pipeline.

    It takes the place of an earlier one of that name, unless the name is reserved.
    """
    if _origin(step) == "user":
        _load_library()
        if step.name in RESERVED:
            raise UsageError(f"the name '{step.name}' is taken by a built-in rule, group or pass")
    elif step.name in _STEPS:
        raise UsageError(f"two built-in steps are named '{step.name}'")
    _STEPS[step.name] = step
    return step


def registered() -> list[Step]:
    """In an order that does not depend on that of imports: the user's first, then by group."""
    _load_library()
    return sorted(_STEPS.values(), key=lambda step: (_origin(step) != "user", _origin(step)))


def all_rules() -> list[Rule]:
    return [step for step in registered() if isinstance(step, Rule)]


def default_pipeline() -> PassManager:
    """The built-in passes, all rules to a fixed point, then the user's passes."""
    passes = [step for step in registered() if isinstance(step, Pass)]
    own = [step for step in passes if _origin(step) == "user"]
    steps: list[Step] = [*(step for step in passes if step not in own), *all_rules(), *own]
    return PassManager(DEFAULT, steps, "Every pass, and every rule to a fixed point.")


def find(name: str) -> list[Step]:
    """What a name stands for: a rule, a pass, a manager, or the rules of a group."""
    _load_library()
    if name == DEFAULT or name in _STEPS:
        return [default_pipeline() if name == DEFAULT else _STEPS[name]]
    group: list[Step] = [step for step in all_rules() if step.group == name]
    if not group:
        raise no_such("rule, group or pass", name, sorted({DEFAULT, *_STEPS, *(step.group for step in all_rules())}))
    return group


def find_pass(name: str) -> Step:
    """The registered rule, pass or manager of this name, or a manager of a group's rules. Raises UsageError."""
    found = find(name)
    return found[0] if name == DEFAULT or name in _STEPS else PassManager(name, found)


def resolve(items: Iterable[Step | str] | str) -> list[Step]:
    """The steps, with each name replaced by what it stands for."""
    steps: list[Step] = []
    if isinstance(items, str):
        items = [items]
    for item in items:
        if isinstance(item, str):
            steps += find(item)
        elif isinstance(item, Rule | Pass | PassManager):
            steps.append(item)
        else:
            raise UsageError(f"a step is a rule, a pass, a manager or the name of one, not {item!r}")
    return steps


def is_built_in(step: Step) -> bool:
    """A manager does nothing of its own, so it counts as built in."""
    return isinstance(step, PassManager) or _origin(step) != "user"


def pipeline(
    passes: Iterable[str | Step] | None,
    skip: Iterable[str] = (),
    extend: Callable[[PassManager], PassManager] | None = None,
) -> PassManager:
    """`extend` adds steps, which can be skipped like the others."""
    skipped = [skip] if isinstance(skip, str) else list(skip)
    manager = default_pipeline() if passes is None else PassManager("passes", passes)
    manager = extend(manager) if extend else manager
    own = {step.name for step in manager.walk()}
    # This refuses a misspelt name.
    resolve([name for name in skipped if name not in own])
    return manager.without(skipped)
