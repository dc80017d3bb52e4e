"""The graphs that are nested in the attributes of nodes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import overload

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto

from ..errors import ModelError

MAX_NESTING = 32
"""Of subgraphs and function calls together."""

WITH_GRAPHS = frozenset({"If", "Loop", "Scan", "SequenceMap"})


def may_hold_graphs(domain: str, op_type: str) -> bool:
    """Reading a node's attributes is slow, and few operators of the default domain take a graph."""
    return bool(domain) or op_type in WITH_GRAPHS


def subgraphs(attributes: Iterable[AttributeProto]) -> Iterator[GraphProto]:
    """Those that the attributes hold themselves."""
    for attribute in attributes:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


@overload
def graphs_in(root: GraphProto | NodeProto) -> Iterator[GraphProto]: ...
@overload
def graphs_in(root: ModelProto | FunctionProto) -> Iterator[GraphProto | FunctionProto]: ...
def graphs_in(root: ModelProto | FunctionProto | GraphProto | NodeProto) -> Iterator[GraphProto | FunctionProto]:
    """Every graph and function at any depth, outer ones first, and `root` itself if it is one.

    The caller may change a graph that it is given: its nodes are searched afterwards.
    """
    waiting: deque[GraphProto | FunctionProto]
    if isinstance(root, ModelProto):
        waiting = deque([root.graph, *root.functions])
    elif isinstance(root, NodeProto):
        waiting = deque(subgraphs(root.attribute))
    else:
        waiting = deque([root])
    while waiting:
        body = waiting.popleft()
        yield body
        if isinstance(body, FunctionProto):
            waiting += subgraphs(body.attribute_proto)
        for node in body.node:
            if may_hold_graphs(node.domain, node.op_type):
                waiting += subgraphs(node.attribute)


def counter_outputs(body: GraphProto) -> list[int]:
    """The outputs of a Loop's body that are its counter itself. ONNX Runtime goes on counting in that very tensor."""
    return [at for at, value in enumerate(body.output) if body.input and value.name == body.input[0].name]


def free_names(graph: GraphProto, depth: int = 1) -> set[str]:
    """The values that a subgraph reads from the graphs around it."""
    if depth > MAX_NESTING:
        raise ModelError(f"subgraph '{graph.name}' is nested more than {MAX_NESTING} deep")
    read = {output.name for output in graph.output}
    defined = {"", *(value.name for value in graph.input), *(tensor.name for tensor in graph.initializer)}
    defined.update(sparse.values.name for sparse in graph.sparse_initializer)
    for node in graph.node:
        read.update(node.input)
        defined.update(node.output)
        for inner in subgraphs(node.attribute):
            read |= free_names(inner, depth + 1)
    return read - defined
