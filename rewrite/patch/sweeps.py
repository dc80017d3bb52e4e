"""Running rules over a model until none fires."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..errors import RuleError
from ..ir.graph import Graph, Node
from .definition import Rule
from .session import Session

MAX_ROUNDS = 200
_PROGRESS_EVERY = 256


class _Index:
    """Rules by the operator that they start from, in the order they are tried."""

    def __init__(self, rules: Iterable[Rule], opset: int) -> None:
        self.rules, self._opset = sorted(rules, key=lambda rule: -rule.priority), opset
        self._by_operator: dict[str, list[Rule]] = {}

    def __getitem__(self, node: Node) -> list[Rule]:
        operator = node.operator
        if operator not in self._by_operator:
            self._by_operator[operator] = [rule for rule in self.rules if self._can_start(rule, node)]
        return self._by_operator[operator]

    def _can_start(self, rule: Rule, node: Node) -> bool:
        # `since` counts in the standard domain's opsets, which say nothing of another domain.
        if rule.since > self._opset and not node.domain:
            return False
        operators = rule.patterns[0].operators()
        return not operators or node.is_one_of(operators)


def run_rules(session: Session, rules: Sequence[Rule], name: str = "rules") -> bool:
    """Runs rounds until one changes nothing. Returns whether any did.

    Rules of negative priority get a round of their own whenever the others have nothing left to do.
    """
    start, opset = session.applied, session.model.opset
    rules = _for_target(session, rules)
    eager = _Index([rule for rule in rules if rule.priority >= 0], opset)
    late = _Index([rule for rule in rules if rule.priority < 0], opset)
    for number in range(1, MAX_ROUNDS + 1):
        before, stage = session.applied, f"{name}, round {number}"
        if any(rule.name == session.explain for rule in rules):
            session.explanations.clear()
        _round(session, eager, eager, stage)
        if session.applied == before:
            _round(session, late, eager, stage)
        if session.applied == before:
            return session.applied != start
    last = sorted({record.rule for record in session.records[before - session.applied :]})
    raise RuleError(f"rules still fire after {MAX_ROUNDS} rounds, and may undo each other: {', '.join(last)}")


def _for_target(session: Session, rules: Sequence[Rule]) -> list[Rule]:
    """Without the rules for another runtime. If the user asks about one that is not tried, a warning says why."""
    targets = (None, session.model.limits.target)
    for rule in [rule for rule in rules if rule.name == session.explain]:
        if rule.target not in targets:
            session.warn_once(f"{rule.name} was not tried, since it runs only for the target {rule.target}")
        elif rule.since > session.model.opset:
            session.warn_once(f"{rule.name} needs opset {rule.since}; convert the model with --opset {rule.since}")
    return [rule for rule in rules if rule.target in targets]


def _round(session: Session, for_old: _Index, for_new: _Index, stage: str) -> None:
    if not for_old.rules:
        return
    for graph in session.model.graph.walk():
        if graph.inferred:
            _sweep(session, graph, for_old, for_new, stage)


def _sweep(session: Session, graph: Graph, for_old: _Index, for_new: _Index, stage: str) -> None:
    """Visits the nodes in evaluation order. Those that a patch makes are visited next."""
    nodes = graph.compact()
    for done, start in enumerate(nodes):
        if session.progress and graph.owner is None and done % _PROGRESS_EVERY == 0:
            session.progress(stage, done, len(nodes))
        stack = [start]
        while stack:
            node = stack.pop()
            if node.live:
                index = for_old if node is start else for_new
                stack += reversed(_fire_first(session, index[node], node))


def _fire_first(session: Session, rules: Iterable[Rule], node: Node) -> list[Node]:
    """The first rule that fires wins. Returns the nodes that it made."""
    for rule in rules:
        added = session.apply(rule, node)
        if added is not None:
            return added
    return []
