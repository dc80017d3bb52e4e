"""What a model does with its inputs, as far as that tells which values are valid."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from onnx import NodeProto

from infer.graph import graphs_in
from infer.solving import Solution

_PASSING_ON = frozenset(
    {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile",
     "Transpose", "Unsqueeze"}
)  # fmt: skip
"""The elements of their outputs are elements of their first input, or for Concat of any."""

_TABLES = {
    "Gather": {1: 0},
    "GatherBlockQuantized": {1: 0},
    "GatherElements": {1: 0},
    "EmbedLayerNormalization": {0: 2, 1: 4, 8: 3},
}
"""By operator, the positions of its indices and of the table that each is looked up in."""


def index_limits(solution: Solution) -> dict[str, int]:
    """For each input whose elements are looked up in tables of a fixed length, the length of the shortest."""
    shapes = {tensor.name: tensor.current().dims for tensor in solution.tensors.values()}
    readers: dict[str, list[tuple[NodeProto, int]]] = defaultdict(list)
    for graph in graphs_in(solution.model.graph):
        for node in graph.node:
            for position, name in enumerate(node.input):
                readers[name].append((node, position))

    def lengths(name: str) -> Iterator[int]:
        waiting, seen = [name], {name, ""}
        while waiting:
            for node, position in readers[waiting.pop()]:
                table = _TABLES.get(node.op_type, {}).get(position)
                if table is not None and table < len(node.input) and (dims := shapes.get(node.input[table])):
                    axis = next((item.i for item in node.attribute if item.name in ("axis", "gather_axis")), 0)
                    if isinstance(length := dims[axis % len(dims)], int) and length:
                        yield length
                elif node.op_type in _PASSING_ON and (position == 0 or node.op_type == "Concat"):
                    waiting += set(node.output) - seen
                    seen.update(node.output)

    return {tensor.name: min(found) for tensor in solution.inputs if (found := list(lengths(tensor.name)))}
