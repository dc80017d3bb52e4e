"""A subgraph's initializer that has the name of an outer value.

ONNX Runtime hands each subgraph all the outer values that any subgraph of the node reads, and those override
initializers. Its constant folding uses the initializer all the same, so such a model has no one meaning.
"""

from __future__ import annotations

from onnx import ModelProto

from infer.errors import ModelError
from infer.graph.nesting import graphs_in, may_hold_graphs, subgraphs
from infer.graph.node import SourceNode


def check_shadowing(node: SourceNode) -> None:
    """An initializer may hide an outer value that no other subgraph of the node reads."""
    for graph in subgraphs(node.attributes):
        stored = {tensor.name for tensor in graph.initializer}
        stored.update(sparse.values.name for sparse in graph.sparse_initializer)
        if hidden := stored.intersection(node.captures):
            raise ModelError(
                f"{node}: the initializer '{min(hidden)}' of subgraph '{graph.name}' has the name of an outer value "
                "that another of its subgraphs reads. ONNX Runtime takes one or the other, depending on its "
                "optimizations; rename the initializer"
            )


def check_all_shadowing(model: ModelProto) -> None:
    """For a model that is not solved."""
    for graph in graphs_in(model):
        for node in graph.node:
            if may_hold_graphs(node.domain, node.op_type):
                check_shadowing(SourceNode(node))
