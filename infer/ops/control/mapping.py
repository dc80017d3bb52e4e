"""SequenceMap."""

from __future__ import annotations

from infer.facts import SequenceFact
from infer.kit import Site, as_sequence, op
from infer.ops.control.bodies import Body, subgraph


@op("SequenceMap", differs="A further sequence may be longer than the first.")
def sequence_map(node: Site) -> None:
    """Each output has one item for each of the first input's, as the body makes it."""
    subgraph(node, "body", len(node.operands), len(node.outputs))
    length = as_sequence(node, node.input(0))[1]
    arguments = []
    for tensor in node.inputs:
        fact = tensor.fact
        if isinstance(fact, SequenceFact):
            node.require(as_sequence(node, tensor)[1] >= length)
        arguments.append(fact.element if isinstance(fact, SequenceFact) else fact)
    body = Body.reusable(node, "body") or Body(node, "body").infer(length >= 1, arguments)
    body.require_outside(length >= 1)
    for index, output in enumerate(node.outputs):
        output.has_fact(SequenceFact(body.result(index), length))
