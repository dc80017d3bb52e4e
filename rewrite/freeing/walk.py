"""The pass that goes through a graph once, and mends each node that reads a freed size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from infer.dims import Dim
from infer.solving import Site, State

from ..ir.graph import Graph, Node, Value
from ..patch.builder import Builder
from ..patch.session import Session
from .factors import dims_of
from .facts import FreedFacts, site_of
from .mends import Visit, check_doubts, mend, stretches_to_old_size
from .request import SizeRequest
from .result import Blocked, Blocker, Mend

PASS = "free"

_MAY_END_A_SIZE = frozenset({"Gather", "GatherElements", "GatherND", "Resize", "Slice"})
"""Their mends see to it that a fixed length after a freed one is meant."""


class Walk:
    """After a node that is blocked it goes on with the dims that were wanted there, to find the other such nodes."""

    def __init__(self, session: Session, request: SizeRequest) -> None:
        self._session, self._facts = session, FreedFacts(session.graph, request)
        self._made: dict[tuple[Dim, ...], Value] = {}
        self._stale: set[Value] = set()
        """Those that have their old dims only because an earlier node is blocked. What they block is no news."""
        self.mends: list[Mend] = []
        self.blockers: list[Blocker] = []

    def run(self) -> None:
        session = self._session
        with session.running(PASS):
            session.remove_unused()
            nodes = [(node, site_of(node)) for node in _in_visiting_order(session.graph)]
            for done, (node, site) in enumerate(nodes):
                if session.progress:
                    session.progress("freeing", done, len(nodes))
                if site and node.live:
                    self._visit(node, site)
        if not self.blockers:
            for site in filter(None, (site for _, site in nodes)):
                reasons = stretches_to_old_size(site, self._facts)
                self.blockers += [Blocker(site.name, site.op_type, reason) for reason in reasons]

    def _visit(self, node: Node, site: Site) -> None:
        facts, visit, outputs = self._facts, Visit(node, site, self._facts, self._made), list(node.outputs)
        is_stale = not self._stale.isdisjoint(node.reads())
        try:
            check_doubts(visit)
            if any(map(facts.has_freed_dim, node.reads())) or node.op_type in ("Expand", "Resize"):
                outputs = self._mended(visit) or outputs
            states = facts.infer(node) if node.live else list(map(facts.state, outputs))
            if node.live:
                self._check_lengths(visit, states)
        except Blocked as blocked:
            if not is_stale:
                self.blockers.append(Blocker(node.label, node.op_type, str(blocked)))
            is_stale = is_stale or not visit.layouts
            states = [self._wanted_state(visit, at) for at in range(len(outputs))]
        for at, (value, state, original) in enumerate(zip(outputs, states, site.results)):
            layout = visit.layouts.get(at)
            if layout and (not state.dims or len(layout) != len(state.dims)):
                layout = None
            facts.record(value, state, original, layout)
            if is_stale and not any(facts.is_freed(dim) and not facts.is_batch(dim) for dim in state.dims or ()):
                self._stale.add(value)

    def _wanted_state(self, visit: Visit, output: int) -> State:
        old = visit.site.results[output].current()
        return State(old.dtype, tuple(dims_of(visit.layouts[output]))) if output in visit.layouts else old

    def _mended(self, visit: Visit) -> list[Value] | None:
        """The values that have taken the place of the node's outputs, if it had to be patched."""
        node, session, results = visit.node, self._session, list[Value]()

        def replacement(new: Builder) -> Sequence[Value] | None:
            visit.builder = new
            results.extend(mend(visit) or ())
            return results or None

        if not session.replace(node, replacement):
            if results:
                raise Blocked(f"could not be mended: {session.explanations.get(node, 'the patch was not applied')}")
            if (reason := session.explanations.get(node, "")) and "declines" not in reason:
                raise Blocked(f"could not be mended: {reason}")
            return None
        self.mends += visit.mends
        for added in visit.new.nodes:
            if added.live:
                for value, state in zip(added.outputs, self._facts.infer(added)):
                    self._facts.record(value, state, None)
        self._hand_over_name(node, results[0].node, visit.new)
        return results

    def _hand_over_name(self, old: Node, new: Node | None, builder: Builder) -> None:
        """A runtime's messages and profiles go by the names of nodes."""
        if new in builder.nodes and new and not old.live:
            with self._session.model.guard.allowing():
                new.name = old.name

    def _check_lengths(self, visit: Visit, states: list[State]) -> None:
        """A node that gives a fixed length for a freed one has that length among its settings."""
        labels, node = visit.labels, visit.node
        if labels is None or node.op_type in _MAY_END_A_SIZE or 0 not in labels.operands or 0 not in labels.results:
            return
        before = dict(zip(labels.operands[0], self._facts.state(visit.input(0)).dims or ()))
        for axis, (label, dim) in enumerate(zip(labels.results[0], states[0].dims or ())):
            if label in labels.moved and self._facts.is_freed(before.get(label)) and isinstance(dim, int):
                is_part = node.op_type in ("TopK", "Split") and dim != visit.site.input(0).dims[axis]
                if not is_part:
                    raise Blocked(
                        f"gives {dim} positions for {self._facts.show(before[label])}, as it did for the old size"
                    )


def _in_visiting_order(graph: Graph) -> Iterator[Node]:
    """A Slice or a Resize waits for all that can go before it, as that may show which length it has to give."""
    nodes = graph.in_order()
    positions = {node: at for at, node in enumerate(nodes)}
    sorter = TopologicalSorter({node: [own.node for own in node.reads() if own.node in positions] for node in nodes})
    sorter.prepare()
    ready: list[tuple[bool, int]] = []
    while sorter.is_active():
        for node in filter(None, sorter.get_ready()):
            waits = node.op_type in ("Slice", "Resize") and node.operands[0].dims != node.outputs[0].dims
            heappush(ready, (waits, positions[node]))
        node = nodes[heappop(ready)[1]]
        sorter.done(node)
        yield node
