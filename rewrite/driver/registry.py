"""Rules, passes and managers by name, and the decorators that register them."""

from __future__ import annotations

import inspect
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
from ..ir.graph import Node
from ..match.patterns import Pattern, Prim
from ..patch.builder import Builder
from ..patch.definition import Action, Replacement, Rule
from .passes import Pass
from .session import Session
from .sweeps import MAX_ROUNDS, run_rules

DEFAULT = "default"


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

_LIBRARY = "rewrite.rules"
_STEPS: dict[str, Step] = {}

S = TypeVar("S", Rule, Pass, PassManager)


@cache
def _load_library() -> None:
    for module in pkgutil.walk_packages(import_module(_LIBRARY).__path__, f"{_LIBRARY}."):
        import_module(module.name)


def _origin(step: Step) -> str:
    function = step.action if isinstance(step, Rule) else step.function if isinstance(step, Pass) else None
    module = getattr(function, "__module__", None) or ""
    return module.rpartition(".")[2] if module.startswith(f"{_LIBRARY}.") else "user"


def register(step: S) -> S:
    """Makes it known by its name. A rule or a pass also joins the default pipeline.

    It takes the place of an earlier one of that name, unless that is built in.
    """
    if _origin(step) == "user":
        _load_library()
        built_in: list[Step] = [other for other in _STEPS.values() if _origin(other) != "user"]
        if step.name in {DEFAULT, "user", *(other.name for other in built_in), *map(_origin, built_in)}:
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


def pipeline(passes: Iterable[str | Step] | None, skip: Iterable[str] = ()) -> PassManager:
    skipped = list(skip)
    for name in skipped:
        find(name)
    if passes is None:
        return default_pipeline().without(skipped)
    steps = [step for item in passes for step in (find(item) if isinstance(item, str) else [item])]
    return PassManager("passes", steps).without(skipped)


def _summary(function: object) -> str:
    return " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())


def rule(
    pattern: Pattern | Sequence[Pattern],
    *,
    name: str | None = None,
    examples: str | Sequence[str] = (),
    shared: bool = False,
    must_shrink: bool = False,
    tentative: bool = False,
    priority: int = 0,
    since: int = 7,
    registered: bool = True,
) -> Callable[[Action], Rule]:
    """Makes a rule of `function(match, builder)`, which returns the replacement, or None to decline.

    Several patterns match a region with several outputs. `examples` are graphs in ONNX text on which the rule fires.
    A rule that adds nodes waits for the matched nodes to have no other users, unless they may be `shared`. With
    `must_shrink` it fires only where more nodes go than come. A `tentative` rule counts on the re-check to turn down
    some of its patches, which are then not reported. A higher `priority` is tried first, and a negative one only once
    no other rule fires. `since` is the first opset that the rule is right for.
    """
    patterns = (pattern,) if isinstance(pattern, Pattern) else tuple(pattern) if isinstance(pattern, Sequence) else ()
    if not patterns or not all(isinstance(item, Pattern) for item in patterns):
        raise UsageError(f"a rule starts from a pattern, as in @rule(Call('Neg', Any('x'))), not from {pattern!r}")

    def define(action: Action) -> Rule:
        group = _origin(Pass("", action))  # type: ignore[arg-type]
        texts = (examples,) if isinstance(examples, str) else tuple(examples)
        flags = shared, must_shrink, tentative
        made = Rule(name or action.__name__, patterns, action, _summary(action), group, texts, *flags, priority, since)
        return register(made) if registered else made

    return define


def model_pass(function: Callable[[Session], bool]) -> Pass:
    """Registers `function(session)` as a pass of its name."""
    return register(Pass(function.__name__, function, _summary(function)))


def node_pass(name: str, verify: Callable[[Node], bool], rewrite: Callable[[Node, Builder], Replacement]) -> Rule:
    """Registers a pass that calls `rewrite` on each node for which `verify` holds. Its patches are checked as usual."""
    pattern = Prim(where=lambda value: value.node is not None and bool(verify(value.node)))
    return register(Rule(name, (pattern,), lambda match, new: rewrite(match.root, new), _summary(rewrite)))
