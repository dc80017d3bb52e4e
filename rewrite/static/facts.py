"""Bringing facts up to date once a loop is unrolled, or a size has become a number."""

from __future__ import annotations

from ..ir.graph import Graph, Node, Value
from ..kit import fixed_shape
from ..patch.inference import infer_again
from ..patch.session import Session


def is_fixed(value: Value) -> bool:
    """Whether it is a tensor that can be declared with a type and numbers."""
    return bool(value.dtype) and fixed_shape(value) is not None


def open_values(node: Node) -> list[Value]:
    """Those that it makes, in its subgraphs too, and that are not fixed."""
    inner = [value for body in node.subgraphs for value in _open_in(body)]
    return [*[value for value in node.outputs if value.name and not is_fixed(value)], *inner]


def _open_in(graph: Graph) -> list[Value]:
    made = [value for node in graph.nodes for value in open_values(node)]
    return [*[value for value in graph.inputs if not is_fixed(value)], *made]


def update_facts(session: Session) -> bool:
    """Infers the nodes with open sizes again. A patch does that too, but does not look into subgraphs."""
    before = len(_open_in(session.graph))
    with session.model.guard.allowing():
        for node in session.graph.in_order():
            if open_values(node):
                infer_again(node)
    return len(_open_in(session.graph)) < before
