"""Looking up rows of tables."""

from __future__ import annotations

from infer.dims import Dim
from infer.graph import FLOAT, INT64

from ..application import Application, nonempty
from .body import INT32, MICROSOFT, Composition, common_type, composite, flag, only_dims, requires_dims
from .normalizations import normalized


def rows_of(body: Composition, position: int, indices: str) -> str:
    """As Gather on an operand, by int64 indices. The kernels fail on a negative one, so the graph must do so too."""
    table, count = body.input(position), body.node.dims(position)[0]
    is_negative = body.add("Less", indices, body.constant(0, INT64))
    body.add("Gather", table, body.add("Where", is_negative, body.reshape(body.sizes(count)), indices))
    return body.add("Gather", table, indices)


def _embedded(node: Application, body: Composition, table: int, ids: int, *shapes: tuple[Dim, ...]) -> str:
    only_dims(node, ids, *shapes)
    node.only_if(node.optional(ids), "it has a table without ids")
    return rows_of(body, table, body.cast(body.input(ids), INT64))


@composite(MICROSOFT, "EmbedLayerNormalization")
def embed_layer_normalization(node: Application, body: Composition) -> list[str]:
    """The second output counts the ones in each row of the mask."""
    common_type(node, [FLOAT], range(2, 7))
    common_type(node, [INT32], (0, 1, 7, 8))
    flag(node, "mask_index_type")
    (batch, length), (_, width), epsilon = node.dims(0), node.dims(2), node.attr("epsilon", 1e-12)
    node.only_if(epsilon >= 0 and all(map(node.optional, (3, 5, 6))), "it is malformed")
    node.only_if(node.holds(width >= 1), "its rows may be empty")
    for position in filter(node.optional, (3, 4)):
        requires_dims(node, position, node.dims(position)[0], width)
    for position in (5, 6):
        requires_dims(node, position, width)
    only_dims(node, 7, (batch, length))
    total = _embedded(node, body, 2, 0, (batch, length))
    if node.optional(4):
        total = body.add("Add", total, _embedded(node, body, 4, 1, (batch, length)))
    if node.optional(8):
        node.only_if(node.holds(nonempty([batch])), "its batch may be empty")
        places = _embedded(node, body, 3, 8, (batch, length), (1, length))
    else:
        node.requires_unless_empty(length <= node.dims(3)[0], [batch])
        places = body.part(body.input(3), 0, 0, length)
    total = body.add("Add", total, places)
    if node.optional(7):
        ones = body.cast(body.add("Equal", body.input(7), body.constant(1, INT32)), INT32)
        counts = body.add("ReduceSum", ones, body.sizes(1), keepdims=0)
    else:
        counts = body.add("Expand", body.constant(0, INT32), body.sizes(batch))
    return [normalized(body, total, body.input(5), body.input(6), epsilon), counts, total]
