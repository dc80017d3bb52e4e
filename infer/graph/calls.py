"""The calls of a model's functions."""

from __future__ import annotations

from collections.abc import Iterable

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

from ..errors import ModelError
from .nesting import MAX_NESTING, graphs_in, subgraphs
from .node import SourceNode

MAX_EXPANDED_NODES = 1_000_000
"""That function calls may add."""


def function_of(node: SourceNode, functions: Iterable[FunctionProto]) -> FunctionProto | None:
    """The one that has the node's name, domain and overload."""
    named = (function for function in functions if function.name == node.op_type)
    return next((f for f in named if (f.domain, f.overload) == (node.domain, node.proto.overload)), None)


def called_functions(source: ModelProto, graph: GraphProto) -> list[FunctionProto]:
    """The functions that the graph calls, itself or through others."""
    if not source.functions:
        return []
    uncalled = {(function.domain, function.name, function.overload): function for function in source.functions}
    callers: list[GraphProto | FunctionProto] = [graph]
    while callers:
        for body in graphs_in(callers.pop()):
            keys = [(node.domain, node.op_type, node.overload) for node in body.node]
            callers += [uncalled.pop(key) for key in keys if key in uncalled]
    return [f for f in source.functions if (f.domain, f.name, f.overload) not in uncalled]


def check_expansion(model: ModelProto) -> None:
    """A few nested calls can stand for billions of nodes."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    sizes: dict[tuple[str, str, str], int] = {}

    def added(nodes: Iterable[NodeProto], depth: int) -> int:
        """Recursion and deep nesting are reported where a call is expanded, so they count for nothing here."""
        if depth > MAX_NESTING:
            return 0
        total = 0
        for node in nodes:
            key = (node.domain, node.op_type, node.overload)
            if key in functions and key not in sizes:
                sizes[key] = 0
                sizes[key] = len(functions[key].node) + added(functions[key].node, depth + 1)
            total += sizes.get(key, 0) + sum(added(graph.node, depth + 1) for graph in subgraphs(node.attribute))
        return total

    if functions and (total := added(model.graph.node, 0)) > MAX_EXPANDED_NODES:
        raise ModelError(f"its function calls expand to {total:,} nodes, and the limit is {MAX_EXPANDED_NODES:,}")
