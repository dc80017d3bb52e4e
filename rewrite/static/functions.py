"""Inlining a model's own functions, whose tensors could not be declared for each call otherwise."""

from __future__ import annotations

from onnx import FunctionProto, GraphProto, ValueInfoProto

from infer.graph import SourceNode, find_schema, graphs_in, opset_versions
from infer.solving import has_rule

from ..errors import Skipped
from ..ir.graph import Node
from ..match.matching import Match
from ..match.patterns import Prim
from ..patch.builder import Builder
from ..patch.definition import Replacement
from .definition import required


def callee(node: Node | None) -> FunctionProto | None:
    """A runtime prefers its own kernel to a function of the same name."""
    if node is None or not node.graph.model.source.functions:
        return None
    if node.schema.exists or has_rule(node.domain, node.op_type):
        return None
    key = node.domain, node.op_type, node.source.overload if node.source else ""
    return next((f for f in node.graph.model.source.functions if (f.domain, f.name, f.overload) == key), None)


def _bound_body(function: FunctionProto, call: Node) -> GraphProto:
    """With the call's attributes, and without the inputs that it leaves out."""
    body = GraphProto(node=function.node, output=[ValueInfoProto(name=name) for name in function.output])
    bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attributes)}
    left_out = {name for position, name in enumerate(function.input) if call.input(position) is None}
    for graph in graphs_in(body):
        for proto in graph.node:
            proto.input[:] = ["" if name in left_out else name for name in proto.input]
            if any(attribute.ref_attr_name for attribute in proto.attribute):
                bound = type(proto)(attribute=SourceNode(proto, bindings).attributes)
                del proto.attribute[:]
                proto.attribute.extend(bound.attribute)
    return body


def _import_opsets(function: FunctionProto, body: GraphProto, m: Match, new: Builder) -> None:
    """Another version of a domain will do if it has the same version of each operator."""
    own, opsets = opset_versions(function.opset_import), m.graph.model.opsets
    for node in [SourceNode(proto) for graph in graphs_in(body) for proto in graph.node]:
        if node.domain not in own:
            continue
        versions = own[node.domain], opsets.get(node.domain, own[node.domain])
        schemas = [find_schema(node.domain, node.op_type, version) for version in versions]
        if len({schema and schema.since_version for schema in schemas}) > 1:
            raise Skipped(f"its {node.op_type} is of opset {versions[0]}, and means something else in {versions[1]}")
        new.import_domain(node.domain, versions[1])


@required(Prim(where=lambda value: callee(value.node) is not None))
def inline_function(m: Match, new: Builder) -> Replacement:
    """A call of one of the model's functions is that function's nodes."""
    call, function = m.root, callee(m.root)
    assert function is not None
    if call.bodies:
        raise Skipped("it passes a graph to its function")
    body = _bound_body(function, call)
    _import_opsets(function, body, m, new)
    arguments = {name: value for name, value in zip(function.input, call.inputs) if value}
    return new.expand(body, arguments)[: len(call.outputs)]
