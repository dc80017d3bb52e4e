"""The operations that change a graph and keep its users and positions right."""

from __future__ import annotations

from collections.abc import Iterable

from .graph import BEFORE_ALL, Graph, Model, Node, Value


def adopt(body: Graph, graph: Graph) -> list[Node]:
    """Hands the nodes and values of a subgraph over to `graph`. Returns the nodes, in evaluation order."""
    nodes = body.compact()
    for node in nodes:
        node.graph = graph
        for value in node.outputs:
            value.graph = graph
    for value in graph.model.sparse:
        if value.graph is body:
            value.graph = graph
    body.nodes = {}
    return nodes


def redirect(old: Value, new: Value) -> None:
    """Makes all that read `old` read `new`, in subgraphs too."""
    for user in old.users:
        user.inputs = [new if value is old else value for value in user.inputs]
    new.users.update(old.users)
    for graph in old.exits:
        graph.outputs = [new if value is old else value for value in graph.outputs]
        if graph not in new.exits:
            new.exits += (graph,)
    postpone([*old.users, *_capturing_owners(old, new.graph)], new)
    old.users, old.exits = {}, ()


def _capturing_owners(value: Value, graph: Graph) -> list[Node]:
    """The nodes whose subgraphs, other than `graph`, return the value."""
    return [inner.owner for inner in value.exits if inner.owner and inner is not graph]


def postpone(readers: Iterable[Node], value: Value) -> None:
    """Keeps each node's position at or after that of all it depends on, now that `readers` read `value`."""
    graph = value.graph
    position = value.position_in(graph)
    if position == BEFORE_ALL:
        return
    work = list(readers)
    while work:
        node = work.pop().seen_from(graph)
        if node.position < position:
            node.position = position
            for output in node.outputs:
                work += [*output.users, *_capturing_owners(output, graph)]


def remove_unused(nodes: Iterable[Node]) -> int:
    """Removes those of the nodes that nothing needs, then what only they needed. Returns how many went."""
    work, count = list(nodes), 0
    while work:
        node = work.pop()
        if node.live and not any(value.is_used for value in node.outputs):
            work += _remove(node)
            count += 1
    return count


def _remove(node: Node) -> list[Node]:
    """Returns the nodes that may be unused now."""
    node.live = False
    del node.graph.nodes[node]
    # Without its inputs, it no longer holds on to the weights that were folded.
    released, node.inputs = node.operands, []
    for value in released:
        value.users.pop(node, None)
    inner: list[Node] = []
    for body in node.subgraphs:
        for value in body.outputs:
            value.exits = tuple(graph for graph in value.exits if graph is not body)
        released += body.outputs
        inner += body.nodes
    return [*inner, *(value.node for value in released if value.node is not None and not value.users)]


def relink(model: Model) -> None:
    """Works out the users of all values and the positions of all nodes anew, after a pass has rewired some itself."""
    graphs = list(model.graph.walk())
    for graph in graphs:
        touched = [value for node in graph.compact() for value in (*node.operands, *node.outputs)]
        for value in (*graph.inputs, *graph.outputs, *touched):
            value.users, value.exits = {}, ()
    link(graphs)


def link(graphs: Iterable[Graph]) -> None:
    """Tells each value that these graphs read or return of that."""
    for graph in graphs:
        for node in graph.nodes:
            for value in node.operands:
                value.users[node] = None
        for value in dict.fromkeys(graph.outputs):
            value.exits += (graph,)
