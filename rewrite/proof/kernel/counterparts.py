"""Finding the old node that does what another does, where semantics do not settle it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from onnx import GraphProto

from infer.constraints import Contradiction

from ..semantics import SymbolicTensor
from .advice import OpaqueNode
from .equality import difference
from .scope import AddGraph, ProofScope
from .side import operation
from .structure.bodies import body_inputs, body_scope


def results_of_counterpart(scope: ProofScope, new: OpaqueNode, add_graph: AddGraph) -> Sequence[SymbolicTensor] | None:
    """The results of an old node with the same operation, whose inputs and subgraphs are proved equal to this one's."""
    candidates = scope.opaque.get(operation(new.node, new.side), ()) if scope.opaque else ()
    if not candidates:
        return None
    for position in scope.strategy.counterparts(new, candidates):
        old = candidates[position]
        if same_operands(scope, old, new) and _same_bodies(scope, old, new, add_graph):
            return old.results
        if scope.obstacles:
            break
    return None


def same_operands(scope: ProofScope, old: OpaqueNode, new: OpaqueNode) -> bool:
    if list(map(bool, old.operands)) != list(map(bool, new.operands)):
        return False
    return all(difference(scope, a, b) is None for a, b in zip(old.operands, new.operands) if a and b)


def _graphs(opaque: OpaqueNode) -> dict[str, Sequence[GraphProto]]:
    return {given.name: [given.g] if given.HasField("g") else given.graphs for given in opaque.node.attributes}


def _same_bodies(scope: ProofScope, old: OpaqueNode, new: OpaqueNode, add_graph: AddGraph) -> bool:
    new_graphs = _graphs(new)
    for attribute, graphs in _graphs(old).items():
        for first, second in zip(graphs, new_graphs.get(attribute, ())):
            if not _same_body(scope, attribute, (old, first), (new, second), add_graph):
                return False
    return True


def _same_body(
    outer: ProofScope,
    attribute: str,
    old: tuple[OpaqueNode, GraphProto],
    new: tuple[OpaqueNode, GraphProto],
    add_graph: AddGraph,
) -> bool:
    """Whether two subgraphs agree on all the inputs that the old one may get."""
    (owner, first), second = old, new[1]
    if (len(first.input), len(first.output)) != (len(second.input), len(second.output)):
        return False
    inputs = body_inputs(first, (owner.body_inputs or {}).get(attribute, {}))

    def add(scope: ProofScope, opaque: OpaqueNode, graph: GraphProto, is_new: bool) -> list[SymbolicTensor]:
        own = {formal.name: tensor for formal, tensor in zip(graph.input, inputs)}
        side = replace(opaque.side.nested(), new=is_new, may_assume=is_new and opaque.side.may_assume)
        return add_graph(scope, graph, side, ChainMap(own, opaque.names))

    try:
        scope = body_scope(outer, owner.node, owner.operands, attribute)
        before = add(scope, *old, is_new=False)
    except Contradiction:
        # An old body that fails whenever it runs asks nothing of the new one.
        return True
    try:
        after = add(scope, *new, is_new=True)
    except Contradiction:
        return False
    return not scope.obstacles and all(difference(scope, a, b) is None for a, b in zip(before, after))
