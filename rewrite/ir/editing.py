"""The operations that change a graph and keep its users and positions right."""

from __future__ import annotations

from collections.abc import Iterable

from .graph import BEFORE_ALL, Graph, Node, Value


def adopt(body: Graph, graph: Graph) -> list[Node]:
    nodes = body.compact()
    for node in nodes:
        node.graph = graph
        for value in node.outputs:
            value.graph = graph
    for value in graph.model.sparse:
        value.graph = graph if value.graph is body else value.graph
    body.nodes = {}
    return nodes


def redirect(old: Value, new: Value) -> None:
    """All that read `old` read `new`, in subgraphs too."""
    for user in old.users:
        user.inputs = [new if value is old else value for value in user.inputs]
    new.users.update(old.users)
    for graph in old.exits:
        graph.outputs = [new if value is old else value for value in graph.outputs]
        new.exits += () if graph in new.exits else (graph,)
    owners = [graph.owner for graph in old.exits if graph.owner and graph is not new.graph]
    postpone([*old.users, *owners], new)
    old.users, old.exits = {}, ()


def postpone(readers: Iterable[Node], value: Value) -> None:
    """Keeps each node's position at or after that of all it depends on."""
    graph = value.graph
    position = value.position_in(graph)
    work = list(readers) if position != BEFORE_ALL else []
    while work:
        node = work.pop().seen_from(graph)
        if node.position < position:
            node.position = position
            for output in node.outputs:
                work += output.users
                work += [inner.owner for inner in output.exits if inner.owner and inner is not graph]


def remove_unused(nodes: Iterable[Node]) -> int:
    """Removes those of the nodes that nothing needs, then what only they needed. Returns how many went."""
    work, count = list(nodes), 0
    while work:
        node = work.pop()
        if not node.live or any(value.users or value.exits for value in node.outputs):
            continue
        node.live, count = False, count + 1
        del node.graph.nodes[node]
        # Without its inputs, it no longer holds on to the weights that were folded.
        released, node.inputs = node.operands, []
        for value in released:
            value.users.pop(node, None)
        for body in node.subgraphs if node.bodies else ():
            for value in body.outputs:
                value.exits = tuple(graph for graph in value.exits if graph is not body)
            released += body.outputs
            work += body.nodes
        work += [value.node for value in released if value.node is not None and not value.users]
    return count
