"""Operators that a body of other operators defines: a model's own functions, and those of the schemas."""

from __future__ import annotations

from onnx import FunctionProto, TypeProto, defs

from infer.graph import opset_versions, schema_function
from infer.graph.declarations import write_type
from infer.kit import identical
from infer.solver import Pending, Scope, Site, add_nodes

BODY = "function"


def call_function(function: FunctionProto, node: Site) -> None:
    """The body's nodes join the caller's solver, so facts cross the call in both directions."""
    body = node.bodies[BODY] if node.bodies else _expand(function, node)
    for name, output in zip(function.output, node.outputs):
        if output.name and body[name].name:
            identical(body[name], output)


def _check_not_recursive(node: Site) -> None:
    def callee(site: Site) -> tuple[str, str, str]:
        return site.node.domain, site.op_type, site.node.proto.overload

    caller, between = node.scope.owner, list[str]()
    while caller and callee(caller) != callee(node):
        if caller.bodies and BODY in caller.bodies:
            between.insert(0, f"'{caller.op_type}'")
        caller = caller.scope.owner
    if caller:
        through = f", through {', '.join(between)}" if between else ""
        node.malformed(f"the function '{node.op_type}' calls itself{through}")


def _expand(function: FunctionProto, node: Site) -> Scope:
    _check_not_recursive(node)
    if len(node.operands) > len(function.input) or len(node.outputs) > len(function.output):
        node.malformed(f"the function takes {len(function.input)} inputs and gives {len(function.output)} outputs")
    bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *node.node.attributes)}
    engine, opsets = node.scope.engine, {**node.scope.opsets, **opset_versions(function.opset_import)}
    body = Scope(engine, opsets, owner=node, bindings=bindings)
    for index, name in enumerate(function.input):
        body.tensors[name] = node.optional(index) or body[""]
    for name in node.node.captures:  # read by a graph that is passed as an attribute
        body.tensors.setdefault(name, node.scope[name])
    node.bodies = {BODY: body}
    # A schema's body need not define the outputs that the node leaves out.
    used = [name for name, output in zip(function.output, node.outputs) if output.name]
    with engine.at_once(node):
        add_nodes(body, function.node, used)
    for name in used:
        body[name].add_reader(node)
    return body


def call_schema_body(schema: defs.OpSchema, node: Site) -> None:
    call_function(schema_body(schema, node), node)


def schema_body(schema: defs.OpSchema, node: Site) -> FunctionProto:
    """The body for this node's attributes and input types. Waits for the types if it depends on them."""
    types = [write_type(tensor.fact, str) if tensor.name else TypeProto() for tensor in node.operands]
    function = schema_function(schema, node.opset, node.node, types)
    if function is None:
        raise Pending
    return function
