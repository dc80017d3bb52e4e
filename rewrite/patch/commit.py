"""Applying a patch that has passed its checks. It cannot fail, so a patch is applied whole."""

from __future__ import annotations

from contextlib import suppress

from infer.constraints import Assumed, Constraint, Contradiction
from infer.solving import Tensor

from ..contract import with_assumptions
from ..ir.editing import adopt, link, postpone, redirect, remove_unused
from ..ir.graph import BEFORE_ALL, Node, Value
from ..numerics.sensitivity import note_patch
from .inference import learn, refresh
from .patch import Patch


def commit(patch: Patch) -> list[Node]:
    """Returns the nodes that are new to the graph, in evaluation order."""
    with patch.graph.model.guard.allowing():
        producers = [old.node for old, _ in patch.replacements if old.node]
        added = _add_nodes(patch, producers)
        stale = []
        for old, new in patch.replacements:
            _hand_over_name(patch, old, new)
            stale += _merge_facts(old, new)
            redirect(old, new)
        remove_unused(producers)
        refresh(stale)
    model = patch.graph.model
    if patch.assumes:
        _assume(patch)
    # What a static model needs leaves the usual allowance to the other rules.
    if not patch.rule.required or model.limits.max_growth is not None:
        model.limits.growth += patch.growth
    model.limits.planned.update(patch.planned)
    note_patch(model, added, patch.replacements)
    return added


def _assume(patch: Patch) -> None:
    model = patch.graph.model
    model.limits.assumed += patch.assumes
    model.contract = with_assumptions(model.contract, model.solution, patch.assumes)
    for store in dict.fromkeys(graph.store for graph in model.graph.walk()):
        for condition in patch.assumes:
            # A branch that only an empty input takes is left as it is.
            with suppress(Contradiction):
                store.add(Constraint(condition, f"the {patch.rule.name} of {patch.root}", Assumed.KERNEL))


def _add_nodes(patch: Patch, replaced: list[Node]) -> list[Node]:
    graph, root = patch.graph, patch.root
    longest = max([node.lineage for node in (root, *replaced)], key=len)
    added = adopt(patch.inlined, graph) if patch.inlined else []
    for node in patch.nodes:
        node.lineage, node.live = (*longest, patch.rule.name), True
        for value in node.operands:
            value.users[node] = None
        link(inner for body in node.subgraphs for inner in body.walk())
        for value in node.outputs:
            # The facts were inferred in a solver of the patch's own.
            value.tensor = Tensor(value.name, graph.engine, None, value.tensor.current())
    added += patch.nodes
    for node in added:
        graph.nodes[node] = None
        node.order = root.order
        node.position = max([value.position_in(graph) for value in node.reads()], default=BEFORE_ALL)
    if graph.owner:
        # The node that holds this subgraph now reads the outer values that the patch does.
        for tap in patch.taps:
            if tap.graph is not graph:
                postpone([root], tap)
    return added


def _hand_over_name(patch: Patch, old: Value, new: Value) -> None:
    if new.node in patch.nodes and not new.exits:
        old.name, new.name = new.name, old.name
    elif old.exits:
        # Its node may stay for the sake of another output, and the name belongs to the graph's output.
        old.name = patch.graph.model.claim(old.name)


def _merge_facts(old: Value, new: Value) -> list[Node]:
    """Returns the users that will see better facts than they were inferred from."""
    if old.stored:
        return []
    try:
        # What is known of an outer value in a subgraph need not hold outside it.
        if new.graph is old.graph and not new.stored:
            learn(new, old.tensor)
        return list(old.users) if learn(old, new.tensor) else []
    except Contradiction:
        return []
