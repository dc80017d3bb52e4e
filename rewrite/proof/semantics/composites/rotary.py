"""Rotary position embeddings: the standard's operator and ONNX Runtime's."""

from __future__ import annotations

from infer.dims import Dim, eq
from infer.graph import INT64

from ..application import Application, nonempty
from .body import FLOATS, MICROSOFT, Composition, common_type, composite, flag, only_dims, requires_dims
from .embeddings import rows_of
from .heads import HeadTensor, input_heads, joined_heads


def rotated(body: Composition, x: HeadTensor, cos: str, sin: str, half: Dim, interleaved: bool) -> HeadTensor:
    """Turns `half` pairs at the front of each head: neighbours if `interleaved`, and else entries `half` apart."""
    body.node.only_if(body.node.holds(2 * half <= x.size), "it may rotate more than a head")
    if interleaved:
        bounds = [body.sizes(bound) for bound in (2 * half, 3, 2)]
        real, imaginary = (body.add("Slice", x.name, body.sizes(start), *bounds) for start in (0, 1))
    else:
        real, imaginary = body.part(x.name, 3, 0, half), body.part(x.name, 3, half, 2 * half)
    parts = [
        body.add("Sub", body.add("Mul", real, cos), body.add("Mul", imaginary, sin)),
        body.add("Add", body.add("Mul", real, sin), body.add("Mul", imaginary, cos)),
    ]
    if interleaved:
        pairs = body.add("Concat", *[body.reshape(part, *x.dims[:3], half, 1) for part in parts], axis=4)
        parts = [body.reshape(pairs, *x.dims[:3], 2 * half)]
    if x.size != 2 * half:
        parts.append(body.part(x.name, 3, 2 * half, x.size))
    return x._replace(name=body.add("Concat", *parts, axis=3))


def _half(node: Application, x: HeadTensor) -> Dim:
    """How many pairs are turned."""
    width = node.attr("rotary_embedding_dim", 0) or x.size
    node.only_if(node.holds(width >= 2) and node.holds(eq(width % 2, 0)), "it may rotate an odd number of entries")
    # Empty tensors make some releases fail.
    node.needs(nonempty(x.dims))
    return node.space.dim(width // 2)


def _looked_up(node: Application, body: Composition, first: int, x: HeadTensor, half: Dim, places: str) -> list[str]:
    """The cosines and the sines, whose tables are the operand at `first` and the next."""
    rows = node.dims(first)[0]
    only_dims(node, first, (rows, half))
    requires_dims(node, first + 1, rows, half)
    node.requires(x.length <= rows)
    return [rows_of(body, position, places) for position in (first, first + 1)]


def _applied(node: Application, body: Composition, x: HeadTensor, tables: list[str], half: Dim) -> str:
    """The tables have a row for each token."""
    cos, sin = (body.add("Unsqueeze", table, body.sizes(-3)) for table in tables)
    y = rotated(body, x, cos, sin, half, flag(node, "interleaved"))
    return y.name if node.input(0).rank == 4 else joined_heads(body, y)


@composite("", "RotaryEmbedding", since=23)
def rotary_embedding(node: Application, body: Composition) -> str:
    common_type(node, FLOATS, range(3))
    node.only_if(node.optional(1) and node.optional(2), "it lacks a table")
    x = input_heads(body, 0, node.attr("num_heads", 0))
    half = _half(node, x)
    if not node.optional(3):
        for position in (1, 2):
            requires_dims(node, position, x.batch, x.length, half)
        return _applied(node, body, x, [body.input(1), body.input(2)], half)
    common_type(node, [INT64], [3])
    requires_dims(node, 3, x.batch, x.length)
    return _applied(node, body, x, _looked_up(node, body, 1, x, half, body.input(3)), half)


@composite(MICROSOFT, "RotaryEmbedding")
def microsoft_rotary_embedding(node: Application, body: Composition) -> str:
    """A single position is that of the first token. Without `num_heads`, the tables give the size of a head."""
    common_type(node, FLOATS, (0, 2, 3))
    common_type(node, [INT64], [1])
    node.only_if(node.optional(3) and node.attr("scale", 1.0) == 1, "it lacks a table, or has a scale")
    node.only_if(not flag(node, "is_packed_batching"), "its batch is packed")
    heads = node.attr("num_heads", 0)
    node.only_if(heads or not node.attr("rotary_embedding_dim", 0), "it lacks num_heads")
    if not heads and node.input(0).rank == 3:
        width, pairs = node.dims(0)[2], node.dims(2)[1]
        heads = width // (2 * pairs) if isinstance(width, int) and isinstance(pairs, int) else 0
    x = input_heads(body, 0, heads)
    half, places = _half(node, x), body.input(1)
    if node.dims(1) in ((), (1,)):
        places = body.add("Add", places, body.positions(0, x.length))
    else:
        requires_dims(node, 1, x.batch, x.length)
    return _applied(node, body, x, _looked_up(node, body, 2, x, half, places), half)
