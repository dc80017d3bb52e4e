"""Finding the old node that does what another does, where semantics do not settle it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import zip_longest

from onnx import GraphProto, ModelProto, TensorProto

from infer.constraints import Contradiction
from infer.graph import SourceNode, counter_outputs, stored_tensors

from ..algebra.terms import ZERO
from ..semantics import Reader, Reading, SymbolicTensor, has_independent_outputs, zero_by_default
from .advice import OpaqueNode
from .equality import difference
from .scope import AddGraph, ProofScope
from .side import Side, holds_random, operation
from .structure.bodies import body_inputs, body_scope


def counterpart_key(node: SourceNode, side: Side) -> Hashable:
    """Equal for nodes that may be each other's counterpart."""
    found = operation(node, side)
    return found._replace(outputs=()) if has_independent_outputs(node.domain, node.op_type) else found


def results_of_counterpart(scope: ProofScope, new: OpaqueNode, add_graph: AddGraph) -> Sequence[SymbolicTensor] | None:
    """The results of an old node with the same operation, whose inputs and subgraphs are proved equal to this one's."""
    key = counterpart_key(new.node, new.side)
    candidates = [old for old in scope.opaque.get(key, ()) if _gives_all_outputs(old.node, new.node)]
    is_random = bool(candidates) and holds_random(new.node, new.side)
    if is_random:
        candidates = [old for old in candidates if new.side.pairs_random and old in scope.undrawn]
    found = next((old for old in reversed(candidates) if _is_copy(scope, old, new)), None)
    for position in scope.strategy.counterparts(new, [] if found else candidates):
        old = candidates[position]
        if same_operands(scope, old, new) and _same_bodies(scope, old, new, add_graph):
            found = old
        if found or scope.obstacles:
            break
    if found and is_random:
        scope.draw(found)
    return found.results if found else None


def _gives_all_outputs(old: SourceNode, new: SourceNode) -> bool:
    return all(given or not wanted for given, wanted in zip_longest(old.outputs, new.outputs))


def _is_copy(scope: ProofScope, old: OpaqueNode, new: OpaqueNode) -> bool:
    """Whether two nodes have the very same subgraphs, read in the same way, on the same tensors."""
    if not old.node.captures and old.node.signature is not None:
        return False
    if old.node.captures != new.node.captures or list(old.operands) != list(new.operands):
        return False
    captured = [old.names[name] for name in old.node.captures]
    if captured != [new.names[name] for name in new.node.captures] or not scope.basis.rounded.isdisjoint(captured):
        return False
    if not scope.basis.rounded.isdisjoint(new.operands) or old.node.attributes != new.node.attributes:
        return False
    first, second = old.side, new.side
    if (first.opsets, first.bindings, first.functions) != (second.opsets, second.bindings, second.functions):
        return False
    return all(
        scope.pool.add_stored(stored.name, stored, first.folder)
        is scope.pool.add_stored(stored.name, stored, second.folder)
        for stored in _in_files(old)
    )


def _in_files(opaque: OpaqueNode) -> list[TensorProto]:
    holder = ModelProto(functions=opaque.side.functions.values())
    holder.graph.node.add(op_type=opaque.node.op_type, domain=opaque.node.domain, attribute=opaque.node.attributes)
    return [stored for stored in stored_tensors(holder) if stored.data_location == TensorProto.EXTERNAL]


def same_operands(scope: ProofScope, old: OpaqueNode, new: OpaqueNode) -> bool:
    """The new node may leave out an input of zeros, where that is its default."""
    optional = zero_by_default(old.node.domain, old.node.op_type)
    for position, (a, b) in enumerate(zip_longest(old.operands, new.operands)):
        if a and b:
            if difference(scope, a, b) is not None:
                return False
        elif b or (a and not (position in optional and _is_zero(scope, a))):
            return False
    return True


def _is_zero(scope: ProofScope, tensor: SymbolicTensor) -> bool:
    filling = [tensor]
    while filling[-1].element and filling[-1].op_type in ("Expand", "Slice", "Tile"):
        filling.append(filling[-1].inputs[0])
    if not (filling[-1].fill == ZERO or (filling[-1].element and filling[-1].op_type == "ConstantOfShape")):
        return False
    return Reader(scope.space, Reading({filling[-1]})).read(filling[-1], [0] * filling[-1].rank) == ZERO


def _graphs(opaque: OpaqueNode) -> dict[str, Sequence[GraphProto]]:
    return {given.name: [given.g] if given.HasField("g") else given.graphs for given in opaque.node.attributes}


def _same_bodies(scope: ProofScope, old: OpaqueNode, new: OpaqueNode, add_graph: AddGraph) -> bool:
    """Rounding that leaves a body comes back into it on the next trip, so the body is then compared again with that."""
    new_graphs, rounded = _graphs(new), scope.basis.rounded
    for attribute, graphs in _graphs(old).items():
        for first, second in zip(graphs, new_graphs.get(attribute, ())):
            sides, enters = ((old, first), (new, second)), not rounded.isdisjoint(new.operands)
            outputs = _same_body(scope, attribute, *sides, add_graph, enters)
            if outputs is not None and not rounded.isdisjoint(outputs):
                rounded.update(tensor for tensor in old.results if tensor.may_be_float)
                if first.input and not enters:
                    outputs = _same_body(scope, attribute, *sides, add_graph, True)
            if outputs is None:
                return False
    return True


def _same_body(
    outer: ProofScope,
    attribute: str,
    old: tuple[OpaqueNode, GraphProto],
    new: tuple[OpaqueNode, GraphProto],
    add_graph: AddGraph,
    has_rounded_inputs: bool,
) -> list[SymbolicTensor] | None:
    """The outputs of the new subgraph, if the two agree on all the inputs that the old one may get."""
    (owner, first), second = old, new[1]
    if (len(first.input), len(first.output)) != (len(second.input), len(second.output)):
        return None
    if owner.node.op_type == "Loop" and counter_outputs(first) != counter_outputs(second):
        return None
    inputs = body_inputs(first, (owner.body_inputs or {}).get(attribute, {}))
    if has_rounded_inputs:
        outer.basis.rounded.update(tensor for tensor in inputs if tensor.may_be_float)

    def add(scope: ProofScope, opaque: OpaqueNode, graph: GraphProto, is_new: bool) -> list[SymbolicTensor]:
        own = {formal.name: tensor for formal, tensor in zip(graph.input, inputs)}
        side = replace(opaque.side.nested(), new=is_new, may_assume=is_new and opaque.side.may_assume)
        return add_graph(scope, graph, side, ChainMap(own, opaque.names))

    try:
        scope = body_scope(outer, owner.node, owner.operands, attribute)
        before = add(scope, *old, is_new=False)
    except Contradiction:
        # An old body that fails whenever it runs asks nothing of the new one.
        return []
    try:
        after = add(scope, *new, is_new=True)
    except Contradiction:
        return None
    is_same = not scope.obstacles and all(difference(scope, a, b) is None for a, b in zip(before, after))
    return after if is_same else None
