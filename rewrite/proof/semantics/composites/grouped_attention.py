"""GroupQueryAttention, where all sequences are known to have the full length and the cache grows by the new keys."""

from __future__ import annotations

from math import inf

from infer.dims import Condition, Dim, any_of, eq
from infer.graph import FLOAT

from ..application import Application, nonempty
from .body import INT32, MICROSOFT, Composition, common_type, composite, flag, has_outputs, only_dims
from .heads import (
    HeadTensor,
    context,
    is_in_future,
    joined_heads,
    probabilities,
    requires_matching,
    scores,
    split_heads,
    with_caches,
)
from .rotary import rotated


def _holds_only(node: Application, position: int, value: Dim) -> bool:
    """Whether each element of an operand is known to be this number."""
    tensor = node.input(position)
    while tensor.listed is None and tensor.element and tensor.op_type in ("Expand", "Tile", "Reshape"):
        tensor = tensor.inputs[0]
    items = tensor.listed
    return items is not None and all(not isinstance(x, Condition) and node.holds(eq(x, value)) for x in set(items))


def _queries_keys_values(node: Application, body: Composition) -> list[HeadTensor]:
    """Without keys and values, the first input holds the heads of all three."""
    heads, shared = node.attr("num_heads", 0), node.attr("kv_num_heads", 0)
    counts = heads, shared, shared
    if node.optional(1):
        return [split_heads(body, body.input(at), node.dims(at), count) for at, count in enumerate(counts)]
    batch, length, width = node.dims(0)
    node.only_if(node.holds(eq(width % (heads + 2 * shared), 0)), "its heads may differ in size")
    size, start, found = width // (heads + 2 * shared), 0, []
    for count in counts:
        part = body.part(body.input(0), 2, start * size, (start + count) * size)
        found.append(split_heads(body, part, (batch, length, count * size), count))
        start += count
    return found


def _with_positions(node: Application, body: Composition, past: Dim, x: HeadTensor) -> HeadTensor:
    rows, half = node.dims(7)
    only_dims(node, 8, node.dims(7))
    node.only_if(node.optional(8) and node.holds(half >= 1), "it lacks a table")
    node.requires(past + x.length <= rows)
    node.needs(eq(x.size % 16, 0), eq(half % 8, 0))
    cos, sin = (body.part(body.input(position), 0, past, past + x.length) for position in (7, 8))
    return rotated(body, x, cos, sin, half, flag(node, "rotary_interleaved"))


def _mask(node: Application, body: Composition, queries: HeadTensor, past: Dim) -> str:
    """The kernel leaves a hidden key out of the softmax. Each query sees itself."""
    node.only_if(node.attr("local_window_size", -1) == -1, "runtimes disagree on the length of its window")
    is_hidden = is_in_future(body, queries, past, past + queries.length)
    return body.add("Where", is_hidden, body.constant(-inf, FLOAT), body.constant(0, FLOAT))


@composite(MICROSOFT, "GroupQueryAttention")
def group_query_attention(node: Application, body: Composition) -> list[str]:
    common_type(node, [FLOAT], (0, 1, 2, 3, 4, 7, 8))
    common_type(node, [INT32], (5, 6))
    node.only_if(has_outputs(node, 1, 2), "it lacks a present")
    node.only_if(node.attr("smooth_softmax", 0) in (-1, 0), "its softmax is not covered")
    queries, keys, values = _queries_keys_values(node, body)
    past = node.dims(3)[2] if node.optional(3) else 0
    total = past + queries.length
    node.only_if(node.holds(eq(keys.length, queries.length)), "it may have more or fewer keys than queries")
    node.only_if(node.holds(nonempty(queries.dims[2:])), "its sequences may be empty")
    only_dims(node, 5, [queries.batch], [queries.batch, 1])
    only_dims(node, 6, [], [1])
    is_full = _holds_only(node, 5, total - 1) and _holds_only(node, 6, total)
    node.only_if(is_full, "the lengths of its sequences depend on data")
    body.has_read(5, 6)
    requires_matching(body, queries, keys, values)
    node.requires(eq(values.size, keys.size))
    node.needs(queries.batch >= 1, eq(queries.size % 8, 0))
    node.needs(any_of(eq(queries.length, 1), eq(past, 0), eq(queries.batch, 1)))
    if flag(node, "do_rotary"):
        queries, keys = (_with_positions(node, body, past, x) for x in (queries, keys))
    else:
        flag(node, "rotary_interleaved")
    keys, values = with_caches(body, 3, keys, values)
    scaled = scores(body, queries, keys, node.attr("softcap", 0.0))
    weights = probabilities(body, scaled, _mask(node, body, queries, past))
    return [joined_heads(body, context(body, weights, queries, values)), keys.name, values.name]
