"""Patches in the model's own opset, after which each node can be converted by itself.

How a node is converted depends on its types, ranks and constants. A node of a function has those only once it is
inlined, and one in a branch that is never taken has none.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

from ..ir.graph import Node
from ..patch.definition import Rule
from ..patch.session import Session
from ..static.functions import callee, inline_function
from .functions import changing_functions, function_key, stays
from .planning import Unconverted
from .scans import BATCHED_SCAN_OPSET, SCAN_AS_LOOPS


def prepare(session: Session, opset: int, take_branch: Rule) -> Iterator[Unconverted]:
    source, changing = session.model.opset, changing_functions(session.model, opset)
    if session.model.limits.static:
        # A static model keeps no function, and a body can only be inlined in the opset that it is written in.
        changing = set(map(function_key, session.model.source.functions))
    work = session.graph.find()[::-1]
    while work:
        node, added = work.pop(), None
        if not node.live:
            continue
        if node.operator == "If" and _has_dead_code_that_changes(node, source, opset):
            added = session.apply(take_branch, node)
        elif node.operator == "Scan" and source == BATCHED_SCAN_OPSET:
            added = yield from _required(session, SCAN_AS_LOOPS, node, "")
        elif (function := callee(node)) is not None and function_key(function) in changing:
            added = yield from _required(session, inline_function, node, "its function has to be inlined, but ")
        for made in reversed(added or ()):
            work += [*(inner for body in made.subgraphs for inner in reversed(body.find())), made]


def _has_dead_code_that_changes(node: Node, source: int, opset: int) -> bool:
    dead = [inner for body in node.subgraphs if not body.inferred for inner in body.find()]
    return not all(inner.domain or stays(inner.op_type, source, opset) for inner in dead)


def _required(session: Session, rule: Rule, node: Node, lead: str) -> Generator[Unconverted, None, list[Node] | None]:
    """Gives the nodes that the rule has added, or yields why it has not."""
    asked, session.explain = session.explain, rule.name
    added = session.apply(rule, node)
    session.explain = asked
    if added is None:
        yield Unconverted(node.label, node.op_type, lead + session.explanations.pop(node, "that failed"))
    return added
