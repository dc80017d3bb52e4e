"""The worklist: runs rules until none has anything to add."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ..constraints.store import Assumed, Constraint, Contradiction, Source, Store
from ..constraints.symbols import Role, Symbols
from ..dims import Cond, Dim, Expr, eq, symbol
from ..dims.expr import TooManyTerms
from ..errors import FactoidError, ModelError
from ..graph.node import SourceNode
from .site import Operator, Site
from .state import BLANK, State, simplified
from .tensor import Pending, Tensor


class Catalog(Protocol):
    def operator(self, node: SourceNode, version: int | None) -> Operator:
        """How to infer nodes like this one; `version` is None if the model does not import its domain."""

    def fault(self, site: Site) -> str | None:
        """What the operator's schema finds wrong with a node."""


class Halt(Contradiction):
    """The run was stopped just before requirement number `halt_at`, to show the facts as they were then."""


@dataclass
class Context:
    """What all the engines of one analysis share."""

    catalog: Catalog
    folder: Path | None = None
    """Where external data is."""
    exact: bool = False
    """Take no assumption that a rule can do without."""
    warnings: dict[str, None] = field(default_factory=dict)
    refused: frozenset[Assumed] = frozenset()
    """Take no assumption of these kinds."""


class Engine:
    """One store and the sites that feed it. A branch, a loop body or a patch gets a `fork` of its own."""

    def __init__(self, context: Context, store: Store | None = None) -> None:
        self.context = context
        self.store = store or Store(Symbols())
        self.store.on_change = self._wake_watchers
        self.queue: deque[Site] = deque()
        self.source: Source = "the model"
        """Who is stating facts right now."""
        self.repeatable = True
        """So far, the running rule has only told its own outputs what follows from its inputs."""
        self.marks: list[int] = []
        """Where in the store's log each requirement starts."""
        self.halt_at: int | None = None
        self._watchers: dict[str, dict[Site, None]] = {}
        self._results: dict[tuple[object, ...], list[State]] = {}

    def fork(self) -> Engine:
        child = Engine(self.context, self.store.fork())
        child.source = self.source
        return child

    def run(self) -> None:
        """To a fixed point. A node like an earlier one, on the same facts, costs a look-up."""
        queue, results, outer = self.queue, self._results, self.source
        while queue:
            site = queue.popleft()
            site.queued = False
            key = None
            if not site.started:
                site.started = True
                outputs, signature = site.results, site.node.signature
                parts: list[object] = [site.operator, signature, len(outputs)]
                for tensor in site.operands:
                    tensor.readers.append(site)
                    parts.append(tensor.state)
                for tensor in outputs:
                    if tensor.state is not BLANK or tensor.readers:
                        break
                else:
                    if signature is not None and (states := results.get(key := tuple(parts))):
                        if len(states) == 1:
                            outputs[0].state = states[0]
                        else:
                            for tensor, state in zip(outputs, states):
                                tensor.state = state
                        continue
            self._apply(site)
            if key and self.repeatable:
                results[key] = [tensor.state for tensor in site.results]
        self.source = outer

    @contextmanager
    def at_once(self, owner: Site) -> Iterator[None]:
        """Runs what the block queues before `owner`'s rule goes on, and ahead of the nodes that follow it."""
        outer, was_queued = self.queue, owner.queued
        self.queue, owner.queued = deque(), True
        try:
            yield
            self.run()
        finally:
            self.queue, owner.queued, self.repeatable = outer, was_queued, False

    def _apply(self, site: Site) -> None:
        self.source, self.repeatable = site, site.operator.repeatable
        try:
            site.operator.rule(site)
        except (Pending, TooManyTerms):
            self.repeatable = False
        except (FactoidError, Contradiction):
            raise
        except Exception as error:
            self.repeatable = False
            if fault := self.context.catalog.fault(site):
                raise ModelError(f"{site}: {fault}") from error
            self.warn(f"the rule for {site} failed, so its outputs may stay unknown: {type(error).__name__}: {error}")

    def wake(self, site: Site) -> None:
        if not site.queued:
            site.queued = True
            site.scope.engine.queue.append(site)

    def watch(self, site: Site, names: Iterable[str]) -> None:
        """Run a rule again when more is known of these symbols."""
        self.repeatable = False
        for name in names:
            self._watchers.setdefault(name, {})[site] = None

    def _wake_watchers(self, names: frozenset[str]) -> None:
        for name in sorted(names) if self._watchers else ():
            for site in self._watchers.pop(name, ()):
                self.wake(site)

    def simplified(self, state: State) -> State:
        return simplified(state, self.store.view)

    def fresh(self, role: Role, tensor: Tensor | None = None, axis: int = 0) -> Expr:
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
