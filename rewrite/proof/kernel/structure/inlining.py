"""Nodes that stand for other nodes: calls of functions, composites, and operators whose schema has a body."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from onnx import FunctionProto, NodeProto, TypeProto, helper

from infer.dims import Dim
from infer.graph import SourceNode, find_schema, graphs_in, schema_function

from ...algebra.casts import PRECISION
from ...semantics import OPSET, Composition, SymbolicTensor, TensorFacts
from ..side import Operands, Side


class Inlined(NamedTuple):
    """`nodes` read the tensors in `names`, which mean nothing outside, and give `outputs`."""

    nodes: Sequence[NodeProto]
    names: Mapping[str, SymbolicTensor]
    outputs: Sequence[str]
    side: Side


def called_function(node: SourceNode, side: Side, operands: Operands) -> Inlined | None:
    """A schema takes precedence over a function of the same name."""
    function = side.functions.get((node.domain, node.op_type, node.proto.overload))
    if function is None or find_schema(node.domain, node.op_type, side.opset(node)) is not None:
        return None
    return _call(function, node, side, operands)


def schema_body(node: SourceNode, side: Side, operands: Operands) -> Inlined | None:
    schema = find_schema(node.domain, node.op_type, side.opset(node))
    if schema is None or not all(tensor.is_typed for tensor in operands if tensor):
        return None
    if node.op_type.startswith("Reduce") and not any(tensor and tensor.dtype in PRECISION for tensor in operands):
        # The body's integer steps wrap around, where the runtime's kernel works in double precision.
        return None
    types = [_declared_type(tensor) if tensor else TypeProto() for tensor in operands]
    try:
        function = schema_function(schema, side.opset(node), node, types)
    except (RuntimeError, ValueError):
        return None
    return None if function is None else _call(function, node, side, operands)


def composite_body(body: Composition, side: Side, sizes: Callable[[Sequence[Dim]], SymbolicTensor]) -> Inlined:
    names = {body.input(at): tensor for at, tensor in enumerate(body.node.operands) if tensor}
    names |= {name: sizes(dims) for name, dims in body.size_lists.items()}
    names |= {name: SymbolicTensor(name, TensorFacts()) for name in body.unknown}
    inside = replace(side.nested(), opsets={"": OPSET}, functions={}, bindings=None, named=False)
    return Inlined(body.nodes, names, body.outputs, inside)


def _declared_type(tensor: SymbolicTensor) -> TypeProto:
    return helper.make_tensor_type_proto(tensor.dtype, [dim if isinstance(dim, int) else None for dim in tensor.dims])


def _call(function: FunctionProto, node: SourceNode, side: Side, operands: Operands) -> Inlined:
    names = {name: tensor for name, tensor in zip(function.input, operands) if tensor}
    left_out = set(function.input) - names.keys()
    nodes = [NodeProto.FromString(proto.SerializeToString()) for proto in function.node]
    inner = [proto for outer in nodes for graph in graphs_in(outer) for proto in graph.node]
    for proto in (*nodes, *inner):
        proto.input[:] = ["" if name in left_out else name for name in proto.input]
    return Inlined(nodes, names, function.output, side.inside(function, node))
