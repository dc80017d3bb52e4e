"""Inferring forwards from the arrays of one feed, and going on past each node that refuses them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import cast

from ..constraints.deadline import check_time
from ..constraints.store import Assumed, Contradiction
from ..facts import InferenceFact
from ..graph.order import topological_order
from ..solver import Context, Engine, Scope, Site, State, Tensor, add_initializers, add_nodes
from ..solving import PausedCollector, Solution, Statement
from ..solving.inputs import add_inputs
from ..values import ValueRange
from ..values.ranges.needs import needs

_MAY_BE_FALSE = frozenset({Assumed.RESHAPE, Assumed.WINDOW})
"""Of a size that depends on data. Such an assumption could make a node seem to refuse a feed that runs."""


class TrialRun(Solution):
    """The facts of one run. They do not obey the declared names of sizes, which the runtime does not check either."""

    def __init__(
        self,
        free: Solution,
        shapes: list[Statement],
        values: Mapping[str, InferenceFact],
        ranges: Mapping[str, ValueRange],
    ) -> None:
        """`free` is the model solved without the feed. `shapes` replace declarations of inputs."""
        own = [statement for statement in free.statements if statement.kind == "input" and statement.by_user]
        super().__init__(replace(free.problem, statements=[*own, *shapes]), _MAY_BE_FALSE)
        self.engine = engine = _ForwardEngine(self.engine.context, self, free)
        self.scope = Scope(engine, self.opsets)
        graph = self.model.graph
        with PausedCollector():
            add_inputs(self)
            for name, fact in values.items():
                self.state_fact(self.scope[name], fact)
            add_initializers(self.scope, graph)
            add_nodes(self.scope, graph.node, [value.name for value in graph.output])
            engine.run()
            for need in needs(self, {self.scope[name]: found for name, found in ranges.items()}):
                if need.condition is False and not need.unpadded and isinstance(need.source, Site):
                    engine.clashes.setdefault(need.source, Contradiction(need.source, need.problem))
        self.clashes = {site: engine.clashes[site] for site in _in_runtime_order(list(engine.clashes))}
        """The nodes that refuse the feed, in the order in which ONNX Runtime comes to them."""


class _ForwardEngine(Engine):
    """Runs each node once, and keeps nothing that it says of its inputs, so no node is blamed for another's needs."""

    def __init__(self, context: Context, trial: Solution, free: Solution) -> None:
        super().__init__(context, trial.store)
        self.clashes: dict[Site, Contradiction] = {}
        self._free = free
        self._visited: set[Site] = set()

    def run(self) -> None:
        queue, outer = self.queue, self.source
        while queue:
            check_time()
            if (site := cast("Site", queue.popleft())) not in self._visited:
                self._visited.add(site)
                self._visit(site)
        self.source = outer

    def _visit(self, site: Site) -> None:
        read = [(tensor, tensor.state) for tensor in site.operands]
        store, self.store = self.store, self.store.fork()
        try:
            while site.queued:
                site.run()
            for tensor in site.results:
                tensor.current()
        except Contradiction as clash:
            self.clashes[site] = clash
        self.store = store
        for tensor, state in read:
            tensor.state, tensor.view = state, None
        if site in self.clashes:
            self.source = site
            for tensor in site.results:
                self._stand_in(tensor, site.scope)

    def _stand_in(self, tensor: Tensor, scope: Scope) -> None:
        """The output of a node that fails has open dims. A later node then refuses only if it would at any."""
        usual = self._free.tensors.get(_prefix(scope) + tensor.name)
        tensor.state = State(usual.dtype if usual else 0)
        if usual and usual.known_rank is not None:
            tensor.has_rank(usual.known_rank)


def _prefix(scope: Scope) -> str:
    """Of the names of its tensors in `Solution.tensors`."""
    if scope.owner is None:
        return ""
    attribute = next((name for name, body in (scope.owner.bodies or {}).items() if body is scope), "")
    return f"{_prefix(scope.owner.scope)}{scope.owner.name}/{attribute}/"


def _in_runtime_order(sites: list[Site]) -> list[Site]:
    schedule = cache(_schedule)

    def turn(site: Site) -> tuple[int, ...]:
        around = turn(site.scope.owner) if site.scope.owner else ()
        return (*around, schedule(site.scope)[site])

    return sorted(sites, key=turn)


def _schedule(scope: Scope) -> dict[Site, int]:
    """ONNX Runtime searches depth first from the nodes that none reads, and prefers the one that is listed last."""
    position = {site: at for at, site in enumerate(scope.listed)}
    needs: dict[Site, list[Site]] = {}
    for site in reversed(scope.listed):
        read = [scope.tensors[name] for name in (*site.node.inputs, *site.node.captures) if name in scope.tensors]
        makers = {tensor.producer for tensor in read if tensor.producer in position and tensor.producer}
        needs[site] = sorted(makers, key=position.__getitem__, reverse=True)
    needed = {maker for makers in needs.values() for maker in makers}
    order = topological_order([site for site in needs if site not in needed], needs.__getitem__)
    return {site: turn for turn, site in enumerate(order)}
