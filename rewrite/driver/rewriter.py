"""Running rules over a model until none fires."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import RuleError
from ..ir.graph import Graph, Node
from ..match.patterns import operator_name
from ..patch.definition import Rule
from .session import Session

MAX_ROUNDS = 200
_PROGRESS_EVERY = 256


class _Index:
    """Rules by the operator that they start from, in the order they are tried."""

    def __init__(self, rules: Iterable[Rule], opset: int) -> None:
        self.rules, self._opset = sorted(rules, key=lambda rule: -rule.priority), opset
        self._by_operator: dict[str, list[Rule]] = {}

    def __getitem__(self, node: Node) -> list[Rule]:
        operator = operator_name(node)
        found = self._by_operator.get(operator)
        if found is None:
            right = [rule for rule in self.rules if rule.since <= self._opset or node.domain]
            found = [rule for rule in right if operator in (rule.patterns[0].operators() or (operator,))]
            self._by_operator[operator] = found
        return found


class Rewriter:
    """At each node, in evaluation order, the first rule that fires wins; the nodes that it made are visited next.

    Rules of negative priority get a round of their own whenever the others have nothing left to do.
    """

    def __init__(self, rules: Iterable[Rule], name: str = "rules") -> None:
        self.name, self.rules = name, list(rules)

    def run(self, session: Session) -> bool:
        """Returns whether anything changed."""
        start, opset = session.applied, session.model.opset
        eager = _Index([rule for rule in self.rules if rule.priority >= 0], opset)
        late = _Index([rule for rule in self.rules if rule.priority < 0], opset)
        for number in range(1, MAX_ROUNDS + 1):
            before, stage = session.applied, f"{self.name}, round {number}"
            if any(rule.name == session.explain for rule in self.rules):
                session.explanations.clear()
            for index in (eager, late):
                for graph in session.model.graph.walk() if index.rules and session.applied == before else ():
                    if graph.inferred:
                        _sweep(session, graph, index, eager, stage)
            if session.applied == before:
                return session.applied != start
        last = sorted({record.rule for record in session.records[before - session.applied :]})
        raise RuleError(f"rules still fire after {MAX_ROUNDS} rounds, and may undo each other: {', '.join(last)}")


def _sweep(session: Session, graph: Graph, for_old: _Index, for_new: _Index, stage: str) -> None:
    nodes = graph.compact()
    for done, start in enumerate(nodes):
        if session.progress and graph.owner is None and done % _PROGRESS_EVERY == 0:
            session.progress(stage, done, len(nodes))
        stack = [start]
        while stack:
            node = stack.pop()
            for rule in (for_old if node is start else for_new)[node] if node.live else ():
                added = session.apply(rule, node)
                if added is not None:
                    stack += reversed(added)
                    break
