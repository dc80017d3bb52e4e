"""Running rules over a model until none fires."""

from __future__ import annotations

from collections.abc import Iterable

from .definition import Rule
from .errors import RuleError
from .graph import Graph
from .patterns import operator_name
from .session import Session

MAX_ROUNDS = 200
_PROGRESS_EVERY = 256


class Rewriter:
    """At each node, in evaluation order, the first rule that fires wins; the nodes that it made are visited next."""

    def __init__(self, rules: Iterable[Rule], name: str = "rules") -> None:
        self.name = name
        self.rules = sorted(rules, key=lambda rule: -rule.priority)
        self._by_operator: dict[tuple[str, int], list[Rule]] = {}

    def rules_for(self, operator: str, opset: int) -> list[Rule]:
        found = self._by_operator.get((operator, opset))
        if found is None:
            found = self._by_operator[operator, opset] = [
                rule
                for rule in self.rules
                if operator in (rule.patterns[0].operators() or (operator,))
                and (rule.since <= opset or "." in operator)
            ]
        return found

    def run(self, session: Session) -> bool:
        """Returns whether anything changed."""
        start = session.applied
        for number in range(1, MAX_ROUNDS + 1):
            before = session.applied
            session.explanations.clear()
            for graph in session.model.graph.walk():
                if graph.inferred:
                    self._sweep(session, graph, f"{self.name}, round {number}")
            if session.applied == before:
                return session.applied != start
        last = sorted({record.rule for record in session.records[before - session.applied :]})
        raise RuleError(f"rules still fire after {MAX_ROUNDS} rounds, and may undo each other: {', '.join(last)}")

    def _sweep(self, session: Session, graph: Graph, stage: str) -> None:
        nodes, opset = graph.compact(), graph.model.opset
        for done, start in enumerate(nodes):
            if session.progress and graph.owner is None and done % _PROGRESS_EVERY == 0:
                session.progress(stage, done, len(nodes))
            stack = [start]
            while stack:
                node = stack.pop()
                for rule in self.rules_for(operator_name(node), opset) if node.live else ():
                    added = session.apply(rule, node)
                    if added is not None:
                        stack += reversed(added)
                        break
