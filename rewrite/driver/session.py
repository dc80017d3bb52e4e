"""One run of passes over one model: every change goes through here, to be checked, gated and recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from infer import FactoidError
from infer.dims.forms import GuessLog

from ..errors import Rejected, RuleError, Skipped
from ..ir.graph import Model, Node, Value
from ..match.matching import Descent, Match
from ..match.patterns import Pattern
from ..match.search import GraphMatcher
from ..patch.builder import Builder
from ..patch.checks import check
from ..patch.commit import commit
from ..patch.definition import Replacement, Rule
from ..patch.patch import Gate, Patch, Record, upstream

MAX_LINEAGE = 100
"""A node that has been replaced this often is taken for the work of rules that never finish."""


class Stop(Exception):
    """As many patches as were asked for have been applied."""


@dataclass
class Session:
    model: Model
    context: Any = None
    gate: Gate | None = None
    stop_after: int | None = None
    explain: str | None = None
    """The rule for which to note why it did not fire."""
    progress: Callable[[str, int, int], None] | None = None
    """Is told the stage, and how many of how many nodes are done."""
    records: list[Record] = field(default_factory=list)
    applied: int = 0
    explanations: dict[Node, str] = field(default_factory=dict)
    _refused: set[tuple[object, ...]] = field(default_factory=set)

    def apply(self, rule: Rule, node: Node) -> list[Node] | None:
        """Tries a rule at a node. Returns the nodes that it added, or None if it did not fire."""
        if len(node.outputs) == 1 and not rule.patterns[0].may_match(node.outputs[0]) and rule.name != self.explain:
            return None
        try:
            for match in self._matches(rule, node):
                if patch := self._propose(rule, match):
                    break
            else:
                return None
        except FactoidError:
            raise
        except Exception as error:
            raise RuleError(f"rule {rule.name} failed at {node}: {type(error).__name__}: {error}") from error
        return self._decide(patch)

    def _matches(self, rule: Rule, node: Node) -> Iterator[Match]:
        explain, first = rule.name == self.explain, rule.patterns[0]
        finder: Descent | GraphMatcher
        if len(rule.patterns) > 1:
            finder = GraphMatcher(rule.patterns, node)
            found = finder.matches()
        else:
            finder = Descent(node.graph, explain)
            if len(node.outputs) == 1:
                found = finder.readings(first, node.outputs[0], {})
            else:
                found = (captures for value in node.outputs for captures in finder.readings(first, value, {}))
        matched = False
        for captures in found:
            matched = True
            yield Match(node, [captures[pattern] for pattern in rule.patterns], captures, self.context)
        if explain and not matched:
            self.explanations[node] = str(finder.failure)

    def _propose(self, rule: Rule, match: Match) -> Patch | None:
        root, new = match.root, Builder(match)
        try:
            with GuessLog():
                replacement = rule.action(match, new)
            pairs = [] if replacement is None else _pairs(match, new, replacement)
            if not pairs:
                return self._decline(rule, root, "the pattern matches, but the rule declines")
            made = set(new.nodes)
            needed = set(upstream([value for _, value in pairs if value.node in made], lambda v: v.node in made))
            nodes = [node for node in new.nodes if node in needed]
            patch = Patch(rule, root, match.nodes, nodes, pairs, new.trial if nodes else None, new.inlined)
            self.check(patch)
        except Skipped as skipped:
            return self._decline(rule, root, str(skipped))
        except Rejected as rejected:
            if not rule.tentative:
                self._refuse(Record(rule.name, root.label, root.op_type, False, str(rejected)), root)
            return self._decline(rule, root, f"its patch is rejected: {rejected}")
        return patch

    def check(self, patch: Patch) -> None:
        """Raises Skipped or Rejected."""
        check(patch)

    def _decline(self, rule: Rule, node: Node, reason: str) -> Patch | None:
        if rule.name == self.explain:
            self.explanations[node] = reason
        return None

    def _refuse(self, record: Record, root: Node) -> None:
        """Later rounds meet the same patch again; it is reported once."""
        if (record.rule, root) not in self._refused:
            self._refused.add((record.rule, root))
            self.records.append(record)

    def _decide(self, patch: Patch) -> list[Node] | None:
        rule, root = patch.rule, patch.root
        if self.applied == self.stop_after:
            raise Stop
        verdict = self.gate(patch) if self.gate else None
        if verdict is not None and not verdict.allowed:
            reason = f"{verdict.label}: {verdict.detail}" if verdict.detail else verdict.label
            self._refuse(Record(rule.name, root.label, root.op_type, False, reason, verdict), root)
            self._decline(rule, root, reason)
            return None
        if len(root.lineage) >= MAX_LINEAGE:
            names = list(Counter(root.lineage[-MAX_LINEAGE // 2 :]))
            who = f"rules {' and '.join(sorted(names))} undo each other" if names[1:] else f"rule {names[0]} never ends"
            raise RuleError(f"{who}: {root} has been replaced {MAX_LINEAGE} times")
        self.records.append(Record(rule.name, root.label, root.op_type, True, verdict=verdict))
        self.applied += 1
        return commit(patch)

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        """Names a pass in what it raises."""
        try:
            with GuessLog():
                yield
        except (FactoidError, Stop):
            raise
        except Exception as error:
            raise RuleError(f"pass {name} failed: {type(error).__name__}: {error}") from error


def _pairs(match: Match, new: Builder, replacement: Replacement) -> list[tuple[Value, Value]]:
    """Without those that would change nothing."""
    olds: Sequence[Value]
    news: Sequence[Any]
    if isinstance(replacement, Mapping):
        olds, news = list(replacement), list(replacement.values())
    elif isinstance(replacement, Sequence):
        olds, news = match.outputs if len(match.outputs) > 1 else match.root.outputs, replacement
    else:
        olds, news = match.outputs, [replacement]
    if len(olds) != len(news):
        raise ValueError(f"it returned {len(news)} values to replace {len(olds)}")
    for item in news:
        if item is not None and not isinstance(item, Value | Pattern):
            raise TypeError(f"it returned {item!r}, which is not a value")
    pairs = [(old, new.build(item)) for old, item in zip(olds, news) if item is not None and old.is_used]
    return [(old, value) for old, value in pairs if old is not value]
