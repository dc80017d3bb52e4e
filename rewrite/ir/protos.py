"""Nodes and subgraphs as protobufs, for the solver and the prover to read. They hold no constant's data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnx import GraphProto, NodeProto, helper

from infer.graph import subgraphs, topological_order

from .graph import Graph, Node


def written(nodes: Sequence[Node]) -> Iterator[NodeProto]:
    """As they are now, under the names of their values, which are unique in the whole model."""
    for node in nodes:
        proto = NodeProto(op_type=node.op_type, domain=node.domain, name=node.name, attribute=node.attributes)
        proto.input.extend(value.name if value else "" for value in node.inputs)
        proto.output.extend(value.name for value in node.outputs)
        if node.source is not None and node.source.overload:
            proto.overload = node.source.overload
        for attribute in proto.attribute:
            for body, target in zip(node.bodies.get(attribute.name, ()), subgraphs([attribute])):
                _write_body(body, target)
        yield proto


def needed_nodes(body: Graph) -> list[Node]:
    """Those of a subgraph that its outputs depend on, in evaluation order."""

    def producers(node: Node) -> list[Node | None]:
        return [value.node for value in node.reads() if value.graph is body]

    return topological_order([value.node for value in body.outputs if value.graph is body], producers)


def _write_body(body: Graph, target: GraphProto) -> None:
    for field in ("node", "initializer", "value_info"):
        target.ClearField(field)
    for declared, value in zip(target.input, body.inputs):
        declared.name = value.name
    target.node.extend(written(needed_nodes(body)))
    for at, (declared, value) in enumerate(zip(target.output, body.outputs)):
        declared.name = value.name
        if value.node is None or value.graph is not body or value in body.outputs[:at]:
            declared.name = f"{value.name} as output {at}"
            target.node.append(helper.make_node("Identity", [value.name], [declared.name]))
