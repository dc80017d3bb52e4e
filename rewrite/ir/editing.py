"""The only code that changes a graph. It cannot fail, so a patch is applied whole."""

from __future__ import annotations

from collections.abc import Iterable

from infer.constraints import Contradiction
from infer.solver.tensor import Tensor

from ..patch.inference import learn, refresh
from ..patch.patch import Patch
from .graph import BEFORE_ALL, Graph, Node, Value


def commit(patch: Patch) -> list[Node]:
    """Returns the nodes that are new to the graph, in evaluation order."""
    graph, root = patch.graph, patch.root
    makers = [old.node for old, _ in patch.replacements if old.node]
    lineage = (*max([node.lineage for node in (root, *makers)], key=len), patch.rule.name)
    added = _adopt(patch.inlined, graph) if patch.inlined else []
    for node in patch.nodes:
        node.lineage, node.live = lineage, True
        for value in node.operands:
            value.users[node] = None
        for value in node.outputs:
            value.tensor = Tensor(value.name, graph.engine, None, value.tensor.current())
    added += patch.nodes
    for node in added:
        graph.nodes[node] = None
        node.order = root.order
        node.position = max([value.position_in(graph) for value in node.reads()], default=BEFORE_ALL)
    if graph.owner:
        for tap in patch.taps:
            if tap.graph is not graph:
                _postpone([root], tap)
    stale = []
    for old, new in patch.replacements:
        if new.node in patch.nodes and not new.exits:
            old.name, new.name = new.name, old.name
        elif old.exits:
            # Its node may stay for the sake of another output, and the name belongs to the graph's output.
            old.name = graph.model.claim(old.name)
        stale += _merge_facts(old, new)
        redirect(old, new)
    remove_unused(makers)
    refresh(stale)
    return added


def _merge_facts(old: Value, new: Value) -> list[Node]:
    """Returns the users that will see better facts than they were inferred from."""
    try:
        # What is known of an outer value in a subgraph need not hold outside it.
        if new.graph is old.graph and not new.stored:
            learn(new, old.tensor)
        return list(old.users) if learn(old, new.tensor) else []
    except Contradiction:
        return []


def _adopt(body: Graph, graph: Graph) -> list[Node]:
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
    _postpone([*old.users, *owners], new)
    old.users, old.exits = {}, ()


def _postpone(readers: Iterable[Node], value: Value) -> None:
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
