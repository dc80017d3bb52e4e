"""Operators that a body of other operators defines: a model's own functions, and those of the schemas."""

from __future__ import annotations

from typing import Any

from onnx import FunctionProto, NodeProto, TypeProto, defs

from infer.graph import opset_versions
from infer.graph.declarations import write_type
from infer.kit.common import identical
from infer.solver.scope import Scope
from infer.solver.site import Site
from infer.solver.tensor import Pending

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
        body.add_nodes(function.node, used)
    for name in used:
        body[name].readers.append(node)
    return body


def call_schema_body(schema: defs.OpSchema, node: Site) -> None:
    call_function(schema_body(schema, node), node)


def schema_body(schema: defs.OpSchema, node: Site) -> FunctionProto:
    """The body for this node's attributes and input types, with the schema's defaults bound."""
    source: Any = schema  # onnx's type stubs lack these members
    fixed: list[int] = source.function_opset_versions
    built: list[int] = source.context_dependent_function_opset_versions
    version = max([v for v in (*fixed, *built) if v <= node.opset], default=min((*fixed, *built)))
    if version in fixed:
        data = source.get_function_with_opset_version(version)
    else:
        types = [write_type(tensor.fact, str) if tensor.name else TypeProto() for tensor in node.operands]
        if any(declared is None for declared in types):
            raise Pending
        proto = NodeProto(op_type=node.op_type, input=node.node.inputs, output=node.node.outputs)
        proto.attribute.extend(node.node.attributes)
        serialized = [declared.SerializeToString() for declared in types if declared is not None]
        build = source.get_context_dependent_function_with_opset_version
        data = build(version, proto.SerializeToString(), serialized)
    function: FunctionProto = FunctionProto.FromString(data)
    if not function.output:
        raise Pending
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
            function.attribute_proto[-1].name = name
    return function
