"""Keeping an annotated model loadable when one of its subgraphs cannot run.

A runtime infers shapes in every branch, taken or not. Once the sizes around it are declared, it finds the fault in a
Squeeze that is only reached if a dim is 1, and refuses the whole model. So such a subgraph gets its outer values
through a Loop of no iterations, which changes no value and whose results have no static shape.
"""

from __future__ import annotations

from onnx import GraphProto, NodeProto, TensorProto, helper

from ..graph.nesting import free_names, subgraphs
from ..solver import Scope

MARK = "factoid.unshaped"


def shield(graph: GraphProto, around: Scope) -> None:
    """`graph` cannot run on the facts of the scope `around` it."""
    if any(node.op_type == "Loop" and node.doc_string == MARK for node in graph.node):
        return
    types = {name: around[name].dtype for name in sorted(free_names(graph)) if _is_newly_shaped(name, around)}
    if not types:
        return
    stem = f"{MARK}/{graph.output[0].name}"
    hidden = {name: f"{stem}/{name}" for name in types}
    _rename_reads(graph, hidden)
    nodes = _passed_through(stem, hidden, types)
    for node in graph.node:
        nodes.append(NodeProto())
        nodes[-1].CopyFrom(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _is_newly_shaped(name: str, around: Scope) -> bool:
    """Constants stay in sight: the runtime knew them before, and some operators need that."""
    scope: Scope | None = around
    while scope and name not in scope.tensors:
        scope = scope.parent
    if scope is None or not around[name].dtype or around[name].known_rank is None:
        return False
    tensor = scope.tensors[name]
    if tensor.producer:
        return tensor.producer.op_type != "Constant"
    return tensor.is_input or scope.parent is not None


def _rename_reads(graph: GraphProto, names: dict[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for inner in subgraphs(node.attribute):
            _rename_reads(inner, {name: names[name] for name in free_names(inner) & names.keys()})


def _passed_through(stem: str, hidden: dict[str, str], types: dict[str, int]) -> list[NodeProto]:
    declare = helper.make_tensor_value_info
    carried: list[tuple[str, int, list[int] | None]] = [(f"{stem}:go", TensorProto.BOOL, [])]
    carried += [(hidden[name], dtype, None) for name, dtype in types.items()]
    body = helper.make_graph(
        [helper.make_node("Identity", [f"{name}:in"], [f"{name}:out"]) for name, _, _ in carried],
        MARK,
        [
            declare(f"{stem}:i", TensorProto.INT64, []),
            *[declare(f"{name}:in", dtype, shape) for name, dtype, shape in carried],
        ],
        [declare(f"{name}:out", dtype, None) for name, dtype, _ in carried],
    )
    trips = f"{stem}:trips"
    return [
        helper.make_node("Constant", [], [trips], value=helper.make_tensor(trips, TensorProto.INT64, [], [0])),
        helper.make_node("Loop", [trips, "", *hidden], list(hidden.values()), doc_string=MARK, body=body),
    ]
