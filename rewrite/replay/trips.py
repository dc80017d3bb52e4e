"""Making the loops of a model end soon, whatever it is fed. A run that goes on for too long fails at a guard."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from math import prod

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from infer.graph import from_array, graphs_in, subgraphs, to_array

from .preparing import named_constants
from .sessions.errors import GUARD

_MAX_NODE_RUNS = 2**20
_LEAST_LIMIT, _GREATEST_LIMIT = 2**8, 2**13
_MAX_FIXED_TRIPS = 2**17
"""A loop whose stored bound is no greater needs no guard."""


def trip_limit(model: ModelProto) -> int:
    """The larger the bodies of its loops, the fewer trips a run may make."""
    loops = [node for graph in graphs_in(model) for node in graph.node if _is_loop(node)]
    nodes = max((sum(len(body.node) for body in graphs_in(loop)) for loop in loops), default=0)
    return min(max(_MAX_NODE_RUNS // max(nodes, 1), _LEAST_LIMIT), _GREATEST_LIMIT)


def guard_loops(model: ModelProto, limit: int) -> None:
    """The trips of nested loops are multiplied, so that the limit holds for them together."""
    if not any(_is_loop(node) for graph in graphs_in(model) for node in graph.node):
        return
    is_short: dict[str, bool] = {}
    for name, tensor in named_constants(model):
        is_short[name] = is_short.get(name, True) and _is_short_bound(tensor)
    is_short |= {value.name: False for graph in graphs_in(model.graph) for value in graph.input}
    numbers = count()

    def guard(nodes: Iterable[NodeProto], outer_trips: str | None) -> None:
        for node in nodes:
            for body in subgraphs(node.attribute):
                trips = outer_trips
                if _is_loop(node) and body.input and not (node.input and is_short.get(node.input[0])):
                    trips = f"trips {next(numbers)} so far"
                    _add_guard(body, trips, outer_trips, limit)
                guard(body.node, trips)

    guard(model.graph.node, None)
    for function in model.functions:
        guard(function.node, None)


def _is_loop(node: NodeProto) -> bool:
    return node.op_type == "Loop" and node.domain in ("", "ai.onnx")


def _is_short_bound(tensor: TensorProto) -> bool:
    is_bound = tensor.data_type == TensorProto.INT64 and prod(tensor.dims) == 1
    return is_bound and to_array(tensor).item() <= _MAX_FIXED_TRIPS


def _add_guard(body: GraphProto, trips: str, outer_trips: str | None, limit: int) -> None:
    for at, node in enumerate(_guard_nodes(body.input[0].name, trips, outer_trips, limit)):
        body.node.insert(at, node)


def _guard_nodes(counter: str, trips: str, outer_trips: str | None, limit: int) -> Iterator[NodeProto]:
    """They read a table of one entry at `trips // limit`."""
    one, most, table, own, index, entry = (f"{trips}: {x}" for x in ("one", "limit", "table", "own", "index", "entry"))
    for name, value in ((one, 1), (most, limit), (table, [0])):
        yield helper.make_node("Constant", [], [name], value=from_array(np.array(value, np.int64), name))
    yield helper.make_node("Add", [counter, one], [own])
    yield helper.make_node("Mul", [own, outer_trips or one], [trips])
    yield helper.make_node("Div", [trips, most], [index])
    yield helper.make_node("Gather", [table, index], [entry], name=f"{GUARD} ({trips})")
