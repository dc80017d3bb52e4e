"""One run of passes over one model: every patch goes through here, to be checked, gated and recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from infer import FactoidError, ModelError, UsageError
from infer.dims.forms import GuessLog

from ..errors import Harmful, Rejected, RuleError, Skipped
from ..ir.editing import relink, remove_unused
from ..ir.graph import Graph, Model, Node, Value
from ..match.matching import Descent, Match
from ..match.patterns import Prim
from ..match.search import GraphMatcher
from ..wording import counted
from .builder import Builder
from .checks import check
from .commit import commit
from .definition import Replacement, Rule
from .harm.assessment import assess
from .patch import Gate, Patch, PatchRecord, Record, Verdict
from .proposal import propose

MAX_LINEAGE = 100
"""A node that has been replaced this often is taken for the work of rules that never finish."""

_ANY_NODE = Prim()


class Stop(Exception):
    """As many patches as were asked for have been applied."""


@dataclass(eq=False)
class Session:
    """What a pass is given. It reads `graph` and `context`, and makes changes with `replace` and `remove_unused`."""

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
    exact: bool = False
    """Whether a patch must leave every bit of the results as it was."""
    max_growth: int | None = None
    """How many bytes the model may gain; None for the usual allowance."""
    warnings: list[str] = field(default_factory=list)
    why_unproved: Callable[[Patch], str | None] = lambda patch: "there is no prover here"
    """Is asked about each patch whose rule requires a proof. It gives None for one that is proved."""
    _refused: set[tuple[str, Node]] = field(default_factory=set)
    _pass_name: str = "pass"
    _pass_group: str = "user"
    _warned_of: set[str] = field(default_factory=set)
    _relinked_at: int = 0
    """The number of direct edits that the graph's users and positions take account of."""

    def __post_init__(self) -> None:
        if self.max_growth is not None and self.max_growth < 0:
            raise UsageError(f"the bytes that the model may gain cannot be {self.max_growth}")
        self.model.limits.exact, self.model.limits.max_growth = self.exact, self.max_growth

    def __repr__(self) -> str:
        return f"<Session on {self.graph}: {counted(self.applied, 'patch')} applied>"

    @property
    def graph(self) -> Graph:
        """The main graph."""
        return self.model.graph

    def replace(self, old: Node | Value, replacement: Value | Callable[[Builder], Replacement]) -> bool:
        """Makes a patch that replaces a value, or the outputs of a node. Returns whether it was applied.

        `replacement` is a value, or a function of a builder that returns what a rule's function does. The patch is
        checked, gated and recorded as a rule's is, under the name of the pass. A constant can be replaced by another.
        """
        self._take_in_direct_edits()
        value = old.output if isinstance(old, Node) else old
        root = self._root_for(value)
        if root is None:
            return False

        def action(match: Match, new: Builder) -> Replacement:
            return replacement if isinstance(replacement, Value) else replacement(new)

        rule = Rule(self._pass_name, (_ANY_NODE,), action, group=self._pass_group, shared=True)
        match = Match(root, [value], {_ANY_NODE: value}, self.context)
        return self._apply_first(rule, root, iter([match])) is not None

    def _root_for(self, value: Value) -> Node | None:
        """The node that a patch for the value is filed under. None if the value is gone, or out of reach."""
        if value.node is not None:
            return value.node if value.node.live and value.graph.inferred else None
        if not value.is_constant:
            raise RuleError(f"pass {self._pass_name} cannot replace '{value.name}', which is an input")
        return next((user.seen_from(self.graph) for user in value.users), None)

    def remove_unused(self) -> int:
        """Removes the nodes that no output depends on. Returns how many went."""
        self._take_in_direct_edits()
        with self.model.guard.allowing():
            return remove_unused([node for graph in self.graph.walk() for node in graph.nodes])

    def apply(self, rule: Rule, node: Node) -> list[Node] | None:
        """Tries a rule at a node. Returns the nodes that it added, or None if it did not fire."""
        if len(node.outputs) == 1 and not rule.patterns[0].may_match(node.outputs[0]) and rule.name != self.explain:
            return None
        return self._apply_first(rule, node, self.matches(rule, node))

    def matches(self, rule: Rule, node: Node) -> Iterator[Match]:
        explain, first = rule.name == self.explain, rule.patterns[0]
        finder: Descent | GraphMatcher
        if len(rule.patterns) > 1:
            finder = GraphMatcher(rule.patterns, node)
            found = finder.matches()
        else:
            finder = Descent(node.graph, explain)
            found = (captures for value in node.outputs for captures in finder.readings(first, value, {}))
        matched = False
        for captures in found:
            matched = True
            yield Match(node, [captures[pattern] for pattern in rule.patterns], captures, self.context)
        if explain and not matched:
            self.explanations[node] = str(finder.failure)

    def _apply_first(self, rule: Rule, node: Node, matches: Iterator[Match]) -> list[Node] | None:
        """Applies the patch of the first match that has a sound one, if the gate agrees."""
        opsets, applied = self.model.opsets, self.applied
        domains = len(opsets)
        try:
            patch = self._first_patch(rule, node, matches)
            return None if patch is None else self._decide(patch)
        finally:
            # A builder adds the domains that it needs, and they stay only with its patch.
            while self.applied == applied and len(opsets) > domains:
                opsets.popitem()

    def _first_patch(self, rule: Rule, node: Node, matches: Iterator[Match]) -> Patch | None:
        guard = self.model.guard
        was_locked, guard.locked = guard.locked, True
        try:
            for match in matches:
                if patch := self._checked_patch(rule, match):
                    return patch
            return None
        except Harmful:
            return None
        except FactoidError:
            raise
        except Exception as error:
            self.on_failure(f"rule {rule.name}", f" at {node}", error, rule.is_built_in)
            return None
        finally:
            guard.locked = was_locked

    def _checked_patch(self, rule: Rule, match: Match) -> Patch | None:
        root = match.root
        try:
            if patch := propose(rule, match):
                self.check(patch)
                return patch
            self._decline(rule, root, "the pattern matches, but the rule declines")
        except Skipped as skipped:
            self._decline(rule, root, str(skipped))
            # A region with several outputs matches in thousands of ways, and they all change the same node.
            if isinstance(skipped, Harmful) and len(rule.patterns) > 1:
                raise
        except Rejected as rejected:
            if not rule.tentative:
                self._refuse(Record(rule.name, root.label, root.op_type, False, str(rejected)), root)
            self._decline(rule, root, f"its patch is rejected: {rejected}")
        return None

    def check(self, patch: Patch) -> None:
        """Raises Skipped or Rejected."""
        check(patch)
        # A pass that builds nodes on constants may mean them to stay.
        assess(patch, plans_folding=patch.rule.patterns[0] is not _ANY_NODE)
        if patch.proof_inputs is not None and (reason := self.why_unproved(patch)):
            raise Skipped(f"the prover does not accept it: {reason}")

    def on_failure(self, step: str, place: str, error: Exception, is_built_in: bool) -> None:
        """The user cannot mend a built-in step, and the model is right without it."""
        message = f"{step} failed{place}: {type(error).__name__}: {error}"
        if not is_built_in:
            raise RuleError(message) from error
        self.warn_once(f"{message}; it was skipped there, and this is a fault in factoid", step)

    def warn_once(self, message: str, subject: str | None = None) -> None:
        if (subject or message) not in self._warned_of:
            self._warned_of.add(subject or message)
            self.warnings.append(message)

    def _decline(self, rule: Rule, node: Node, reason: str) -> None:
        if rule.name == self.explain:
            self.explanations[node] = reason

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
            self._refuse(PatchRecord.of(patch, verdict), root)
            self._decline(rule, root, str(verdict))
            return None
        if len(root.lineage) >= MAX_LINEAGE:
            raise _endless(root)
        return self.accept(patch, verdict)

    def accept(self, patch: Patch, verdict: Verdict | None) -> list[Node]:
        """Records and commits a patch that has passed its checks and the gate."""
        rule, root = patch.rule, patch.root
        self.records.append(PatchRecord.of(patch, verdict))
        self.applied += 1
        if patch.harm:
            self.warn_once(f"{rule.name} was applied at {root}, although {patch.harm}", rule.name)
        return commit(patch)

    @contextmanager
    def running(self, name: str, group: str = "user") -> Iterator[None]:
        """Names a pass in its patches and in what it raises."""
        outer = self._pass_name, self._pass_group
        self._pass_name, self._pass_group = name, group
        try:
            with GuessLog():
                yield
            self._take_in_direct_edits()
        except (FactoidError, Stop):
            raise
        except Exception as error:
            self.on_failure(f"pass {name}", "", error, group != "user")
        finally:
            self._pass_name, self._pass_group = outer

    def _take_in_direct_edits(self) -> None:
        """A pass that rewires nodes itself leaves the users of their values out of date."""
        guard = self.model.guard
        if guard.direct_edits == self._relinked_at:
            return
        try:
            with guard.allowing():
                relink(self.model)
        except ModelError as error:
            raise RuleError(f"after pass {self._pass_name}, {error}") from None
        self._relinked_at = guard.direct_edits


def _endless(node: Node) -> RuleError:
    names = sorted(set(node.lineage[-MAX_LINEAGE // 2 :]))
    who = f"rules {' and '.join(names)} undo each other" if len(names) > 1 else f"rule {names[0]} never ends"
    return RuleError(f"{who}: {node} has been replaced {MAX_LINEAGE} times")
