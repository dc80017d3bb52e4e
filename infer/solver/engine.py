"""The worklist: runs rules until none has anything to add."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from ..constraints.deadline import check_time
from ..constraints.store import Assumed, Constraint, Contradiction, Source, Store
from ..constraints.symbols import NamedValue, Role, Symbols
from ..dims import Cond, Dim, Expr, eq, symbol
from ..graph.node import SourceNode
from .state import State, simplified


class Pending(Exception):
    """A rule needs what is not known yet. It is run again when its tensors change."""


class Task:
    """What an engine queues: a node's rule, which may be run any number of times."""

    __slots__ = ("engine", "op_type", "queued")
    engine: Engine
    op_type: str
    queued: bool

    @property
    def name(self) -> str:
        raise NotImplementedError

    def run(self) -> None:
        raise NotImplementedError


class Operator(NamedTuple):
    """How the nodes of one operator in one opset are inferred."""

    rule: Callable[..., None]
    """It is given the node's `Site`."""
    version: int
    """The opset that the model imports."""
    known: bool = True
    repeatable: bool = True
    """Its rule reads nothing but its attributes and its inputs' facts."""


class OperatorSource(Protocol):
    def operator(self, node: SourceNode, version: int | None) -> Operator:
        """How to infer nodes like this one; `version` is None if the model does not import its domain."""

    def fault(self, node: SourceNode, opsets: Mapping[str, int]) -> str | None:
        """What the operator's schema finds wrong with a node."""


Results: TypeAlias = dict[tuple[object, ...], list[State]]
"""For nodes of one operator with the same attributes: the states of the outputs, by those of the inputs."""


class Halt(Contradiction):
    """The run was stopped just before requirement number `halt_at`, to show the facts as they were then."""


@dataclass
class Context:
    """What all the engines of one analysis share."""

    catalog: OperatorSource
    folder: Path | None = None
    """Where external data is."""
    exact: bool = False
    """Take no assumption that a rule can do without."""
    warnings: dict[str, None] = field(default_factory=dict)
    refused: frozenset[Assumed] = frozenset()
    """Take no assumption of these kinds."""


class Engine:
    """One store and the tasks that feed it. A branch, a loop body or a patch gets a `fork` of its own."""

    def __init__(self, context: Context, store: Store | None = None) -> None:
        self.context = context
        self.store = store or Store(Symbols())
        self.store.on_change = self._wake_watchers
        self.queue: deque[Task] = deque()
        self.source: Source = "the model"
        """Who is stating facts right now."""
        self.repeatable = True
        """So far, the running rule has only told its own outputs what follows from its inputs."""
        self.marks: list[int] = []
        """Where in the store's log each requirement starts."""
        self.halt_at: int | None = None
        self.results: dict[tuple[Operator, bytes], Results] = {}
        """What repeatable rules have given, by operator and attributes."""
        self._watchers: dict[str, dict[Task, None]] = {}

    def fork(self) -> Engine:
        child = Engine(self.context, self.store.fork())
        child.source = self.source
        return child

    def run(self) -> None:
        """To a fixed point."""
        queue, outer = self.queue, self.source
        while queue:
            check_time()
            queue.popleft().run()
        self.source = outer

    @contextmanager
    def at_once(self, owner: Task) -> Iterator[None]:
        """Runs what the block queues before `owner`'s rule goes on, and ahead of the nodes that follow it."""
        outer, was_queued = self.queue, owner.queued
        self.queue, owner.queued = deque(), True
        try:
            yield
            self.run()
        finally:
            self.queue, owner.queued, self.repeatable = outer, was_queued, False

    def wake(self, task: Task) -> None:
        if not task.queued:
            task.queued = True
            task.engine.queue.append(task)

    def watch(self, task: Task, names: Iterable[str]) -> None:
        """Run a rule again when more is known of these symbols."""
        self.repeatable = False
        for name in names:
            self._watchers.setdefault(name, {})[task] = None

    def _wake_watchers(self, names: frozenset[str]) -> None:
        for name in sorted(filter(self._watchers.__contains__, names)):
            for task in self._watchers.pop(name):
                self.wake(task)

    def simplified(self, state: State) -> State:
        return simplified(state, self.store.view)

    def fresh(self, role: Role, tensor: NamedValue | None = None, axis: int = 0) -> Expr:
        self.repeatable = False
        return self.store.symbols.fresh(role, tensor, axis)

    def require(self, condition: Cond) -> None:
        if condition is not True and self.store.view.condition(condition) is not True:
            if len(self.marks) == self.halt_at:
                raise Halt(self.source, condition=condition)
            self.marks.append(len(self.store.log))
            self.store.add(Constraint(condition, self.source))

    def equate(self, left: Dim, right: Dim) -> None:
        self.require(eq(left, right))

    def assume(self, condition: Cond, kind: Assumed) -> bool:
        store = self.store
        remaining = store.view.condition(condition)
        if isinstance(remaining, bool) or self.context.exact or kind in self.context.refused:
            return remaining is True
        for name in sorted(remaining.symbols & store.symbols.may_be_empty):
            if self._excludes(remaining, eq(symbol(name), 0)):
                return False
        for name in sorted(remaining.symbols):
            # That the data selects nothing is no way to keep a formula simple.
            if store.symbols.precedence(name)[0] is Role.DATA and self._excludes(remaining, symbol(name) >= 1):
                return False
        store.add(Constraint(remaining, self.source, kind))
        return True

    def _excludes(self, condition: Cond, case: Cond) -> bool:
        """Whether `condition` rules out a `case` that is possible so far."""
        trial = self.store.fork()
        try:
            trial.add(Constraint(case, self.source))
        except Contradiction:
            return False
        return trial.decide(condition) is False

    def clash(self, problem: str) -> Contradiction:
        return Contradiction(self.source, problem)

    def warn(self, warning: str) -> None:
        self.context.warnings[warning] = None
