"""The graph around a match: its order, its outputs, its subgraphs, and what a rule remembers about it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NoReturn

from ..errors import Skipped
from ..ir.graph import Graph, Node, Value
from ..match.matching import Match
from ..match.patterns import input_orders
from ..patch.builder import Builder
from ..patch.checks import attribute_bytes, can_be_output, is_pure


def position(m: Match, value: Value) -> int:
    """When the match's graph computes a value: never before what it depends on, and for an input or a constant first.

    The numbers serve only to be compared, within one call of a rule.
    """
    return value.position_in(m.graph)


def is_output(value: Value) -> bool:
    """Whether the model or one of its subgraphs returns it."""
    return bool(value.exits)


def needs_identity(old: Value, replacement: Value) -> bool:
    """Whether `old` is an output whose name `replacement` cannot take, so that an Identity would have to carry it."""
    return old.graph in old.exits and not can_be_output(replacement, old.graph)


def computation(node: Node) -> Hashable | None:
    """A key that two nodes share only if they give equal outputs: one operator on the same inputs.

    None if the operator is random or not standard, if the node has a subgraph, or if it is not in the graph.
    """
    if not node.live or not is_pure(node):
        return None
    inputs = frozenset(map(tuple, input_orders(node)))
    outputs = tuple([bool(value.name) for value in node.outputs])
    return node.domain, node.op_type, inputs, outputs, attribute_bytes(node)


def decline(reason: str) -> NoReturn:
    """Ends a rule's function as returning None does, with a reason for `--explain`."""
    raise Skipped(reason)


def notes(m: Match, owner: Hashable) -> dict[Any, Any]:
    """A dictionary of `owner`'s, which lasts for one sweep of the rules over the match's graph."""
    kept: dict[Any, Any] = m.graph.notes.setdefault((notes, owner), {})
    return kept


def always_runs(m: Match, branch: str) -> bool:
    """Whether the solver has found that only this branch of the matched If can run without failing."""
    body = _subgraph(m.root, branch)
    # The solver infers such a branch as a part of the graph around it.
    return body.inferred and body.engine is m.graph.engine


def inline(m: Match, new: Builder, branch: str) -> list[Value]:
    """Moves the nodes of a branch of the matched If out of it, and returns the branch's outputs."""
    return new.inline(_subgraph(m.root, branch))


def _subgraph(node: Node, attribute: str) -> Graph:
    if attribute not in node.bodies:
        raise ValueError(f"{node} has no subgraph '{attribute}'")
    return node.bodies[attribute][0]
