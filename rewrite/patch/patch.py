"""A patch: a change to a graph, held as data until it has passed every check."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from infer.constraints import Store
from infer.dims import Cond
from infer.graph import topological_order

from ..ir.graph import Graph, Node, Value
from .definition import Rule
from .inference import Trial


@dataclass(eq=False)
class Patch:
    """New nodes, and the values that they replace."""

    rule: Rule
    root: Node
    """The node at which the rule fired."""
    matched: list[Node]
    nodes: list[Node]
    """The new nodes, in evaluation order."""
    replacements: list[tuple[Value, Value]]
    """Each old value, and the one that its users will read."""
    trial: Trial | None = None
    inlined: Graph | None = None
    """A subgraph of the root whose nodes move out of it."""
    planned: list[Node] = field(default_factory=list)
    """The new nodes on constants, which are judged as if they were folded already."""
    growth: int = 0
    """The bytes that it adds to the model."""
    harm: str | None = None
    """Why it would be skipped if its rule were built in."""
    expands: bool = False
    """Whether its nodes are copies of those that the root stands for: its body's, or its function's."""
    assumes: tuple[Cond, ...] = ()
    """What the contract gains with it."""
    opset: int | None = None
    """That of its new nodes, if it is one of the patches that convert the model."""
    proof_inputs: tuple[Value, ...] | None = None
    """If it may only be applied once it is proved: the values whose whole computation the proof needs."""

    def __repr__(self) -> str:
        replaced = ", ".join(f"'{old.name}'" for old, _ in self.replacements)
        by = [node.operator for node in self.nodes] or [f"'{new.name}'" for _, new in self.replacements]
        return f"<Patch of {self.rule.name} at {self.root}: replaces {replaced} by {', '.join(by)}>"

    @property
    def graph(self) -> Graph:
        return self.root.graph

    @property
    def store(self) -> Store:
        """What is known of the sizes where the patch goes."""
        return self.graph.store

    @cached_property
    def taps(self) -> list[Value]:
        """The values that the new side reads and does not make, constants among them."""
        made = dict.fromkeys([*self.nodes, *self.inlined.nodes] if self.inlined else self.nodes)
        read = [value for node in made for value in node.reads()]
        results = [new for _, new in self.replacements]
        return [value for value in dict.fromkeys([*read, *results]) if value.node not in made]

    @cached_property
    def removed(self) -> list[Node]:
        """The nodes of this graph that nothing will need, users first."""
        replaced, tapped, graph = {old for old, _ in self.replacements}, set(self.taps), self.graph
        gone: dict[Node, None] = {}

        def needed(value: Value) -> bool:
            if value in tapped:
                return True
            if value in replaced:
                return False
            is_named = bool(value.exits) or value.is_pinned
            return is_named or any(user.seen_from(graph) not in gone for user in value.users)

        work = [old.node for old, _ in self.replacements]
        while work:
            node = work.pop()
            if node is not None and node.graph is graph and node not in gone and not any(map(needed, node.outputs)):
                gone[node] = None
                work += [value.node for value in node.reads()]
        return list(gone)

    @cached_property
    def old_nodes(self) -> list[Node]:
        """The old side in evaluation order: what was matched or goes away, back to the taps and to known values."""
        matched, tapped = set(self.matched), set(self.taps)
        inside = matched | set(self.removed)

        def opens(value: Value) -> bool:
            known = value.elements is not None and None not in value.elements
            # A required rule follows a sequence back to its items.
            is_followed = self.rule.required and bool(value.tensor.state.container)
            return value.node in matched or is_followed or (value.node in inside and value not in tapped and not known)

        return upstream([old for old, _ in self.replacements], opens)


def upstream(values: Iterable[Value], opens: Callable[[Value], bool]) -> list[Node]:
    """The producers of `values` in evaluation order, and further back through each value that `opens`."""

    def producers(node: Node) -> list[Node | None]:
        return [value.node for value in node.reads() if value.node and opens(value)]

    return topological_order([value.node for value in values], producers)


class Verdict(NamedTuple):
    """What a gate says of a patch."""

    allowed: bool
    label: str
    """One word, such as `proved`."""
    detail: str = ""
    evidence: Any = None

    def __str__(self) -> str:
        return f"{self.label}: {self.detail}" if self.detail else self.label

    def __repr__(self) -> str:
        return f"<Verdict {self}; {'allowed' if self.allowed else 'vetoed'}>"


Gate: TypeAlias = Callable[[Patch], Verdict | None]
"""Sees each patch that has passed the re-check, before it is committed."""


class Record(NamedTuple):
    """What became of a patch."""

    rule: str
    node: str
    op_type: str
    applied: bool
    reason: str = ""
    """Why it was not applied."""
    verdict: Verdict | None = None

    def __str__(self) -> str:
        return f"{self.rule} at {self.op_type} node '{self.node}'" + (f": {self.reason}" if self.reason else "")

    def __repr__(self) -> str:
        if not self.applied:
            return f"<Record of a rejected patch: {self}>"
        return f"<Record {self} ({self.verdict})>" if self.verdict else f"<Record {self}>"


class PatchRecord(Record):
    """That of a patch which has reached the gate. It unpacks as any record does."""

    replaced: list[str]
    """The nodes that it takes out, users last, or else the values."""
    replacement: list[str]
    """The operators that it puts in, or else the values that are read instead."""

    @classmethod
    def of(cls, patch: Patch, verdict: Verdict | None) -> PatchRecord:
        """To be made before the patch is committed."""
        applied, root = verdict is None or verdict.allowed, patch.root
        record = cls(patch.rule.name, root.label, root.op_type, applied, "" if applied else str(verdict), verdict)
        old = [f"{node.operator} '{node.label}'" for node in reversed(patch.removed)]
        new = [node.operator for node in (*(patch.inlined.nodes if patch.inlined else ()), *patch.nodes)]
        record.replaced = old or [f"'{value.name}'" for value, _ in patch.replacements]
        record.replacement = new or ["a constant" if x.is_constant else f"'{x.name}'" for _, x in patch.replacements]
        return record
