"""ONNX Runtime's Attention, which projects its input, and MultiHeadAttention, which does not."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isfinite

from infer.dims import Dim, eq
from infer.graph import FLOAT, INT64

from ..application import Application, nonempty
from .body import INT32, MICROSOFT, Composition, common_type, composite, flag, has_outputs, only_dims, requires_dims
from .heads import (
    HeadTensor,
    appended,
    causal,
    context,
    input_heads,
    joined_heads,
    probabilities,
    requires_matching,
    scores,
    split_heads,
    with_caches,
)


def _parts(body: Composition, x: str, axis: int, widths: Sequence[Dim]) -> list[str]:
    return [x and body.part(x, axis, start, end) for start, end in pairwise(accumulate(widths, initial=0))]


def _padding(node: Application, body: Composition, position: int, queries: HeadTensor, total: Dim) -> str:
    """What is added to the scores. A vector counts the keys that are kept; any other mask is positive for those."""
    penalty = node.attr("mask_filter_value", -10000.0)
    if not (mask := node.optional(position)):
        return ""
    node.only_if(mask.dtype == INT32 and isfinite(penalty), "its mask is not covered")
    only_dims(node, position, [queries.batch], [queries.batch, total], [queries.batch, queries.length, total])
    if mask.rank == 1:
        counts = body.reshape(body.cast(body.input(position), INT64), queries.batch, 1, 1, 1)
        if node.op_type == "Attention":
            # The kernel fails on a negative count, and so does this look-up in a table of one entry.
            is_negative = body.add("Less", counts, body.constant(0, INT64))
            body.add("Gather", body.sizes(0), body.cast(is_negative, INT64))
        is_kept = body.add("Less", body.positions(0, total), counts)
    else:
        entries = body.reshape(body.input(position), queries.batch, 1, queries.length if mask.rank == 3 else 1, total)
        is_kept = body.add("Greater", entries, body.constant(0, INT32))
    return body.add("Where", is_kept, body.constant(0, FLOAT), body.constant(penalty, FLOAT))


def _attend(
    body: Composition, queries: HeadTensor, keys: HeadTensor, values: HeadTensor, past: Dim, mask_position: int
) -> str:
    """Both operators take the bias of the scores as their sixth input."""
    node, total = body.node, keys.length
    # Empty tensors make some releases fail.
    node.needs(nonempty([*queries.dims, total - past, values.size]))
    mask = _padding(node, body, mask_position, queries, total)
    if flag(node, "unidirectional"):
        node.only_if(node.holds(total - past <= queries.length), "its kernel lets the last query see all further keys")
        mask = causal(body, mask, queries, past, total)
    only_dims(node, 5, *[(a, b, queries.length, total) for a in (1, queries.batch) for b in (1, queries.heads)])
    weights = probabilities(body, scores(body, queries, keys), body.input(5), mask)
    return joined_heads(body, context(body, weights, queries, values))


@composite(MICROSOFT, "Attention")
def projecting_attention(node: Application, body: Composition) -> list[str | None]:
    """The weights of the queries, the keys and the values lie side by side, and the two caches are stacked."""
    common_type(node, [FLOAT], (0, 1, 2, 4, 5))
    for name in ("do_rotary", "rotary_embedding_dim", "past_present_share_buffer"):
        node.only_if(not node.attr(name, 0), f"its {name} is not covered")
    (batch, length, depth), (_, packed), [_] = node.dims(0), node.dims(1), node.dims(2)
    widths = node.attr("qkv_hidden_sizes", []) or [packed // 3] * 3
    node.only_if(len(widths) == 3 and widths[0] == widths[1], "it is malformed")
    node.only_if(node.holds(nonempty([depth, *widths])), "its weights may be empty")
    node.needs(not (node.optional(4) and node.optional(5)))
    requires_dims(node, 1, depth, sum(widths))
    requires_dims(node, 2, packed)
    matrices, biases = _parts(body, body.input(1), 1, widths), _parts(body, body.input(2), 0, widths)
    projected = [body.plus(body.add("MatMul", body.input(0), w), b) for w, b in zip(matrices, biases)]
    queries, keys, values = (
        split_heads(body, x, (batch, length, width), node.attr("num_heads", 0)) for x, width in zip(projected, widths)
    )
    past, can_stack = node.dims(4)[3] if node.optional(4) else 0, node.holds(eq(keys.size, values.size))
    if node.optional(4):
        node.only_if(can_stack and has_outputs(node, 1), "it has a past but no present")
        requires_dims(node, 4, 2, *keys._replace(length=past).dims)
        old = [body.add("Gather", body.input(4), body.constant(at, INT64)) for at in (0, 1)]
        keys, values = (
            appended(body, old[0], past, keys),
            appended(body, old[1], past, values),
        )
    y = _attend(body, queries, keys, values, past, mask_position=3)
    if not (can_stack and has_outputs(node, 1)):
        return [y]
    return [y, body.add("Concat", *[body.reshape(x.name, 1, *x.dims) for x in (keys, values)], axis=0)]


@composite(MICROSOFT, "MultiHeadAttention")
def multi_head_attention(node: Application, body: Composition) -> list[str]:
    common_type(node, [FLOAT], (0, 1, 2, 3, 5, 6, 7))
    heads, shapes = node.attr("num_heads", 0), [node.dims(position) for position in range(3)]
    ranks = [len(dims) for dims in shapes]
    node.only_if(has_outputs(node, 1) == has_outputs(node, 2) >= bool(node.optional(6)), "it lacks a present")
    if ranks == [3, 4, 4]:
        node.only_if(not has_outputs(node, 1), "its keys are a cache already")
        queries, keys, values = (input_heads(body, position, heads) for position in range(3))
        node.needs(eq(keys.size, values.size))
    else:
        node.only_if(ranks == [3, 3, 3], "its inputs are packed")
        widths = [dims[2] for dims in shapes]
        only_dims(node, 3, [sum(widths)])
        queries, keys, values = (
            split_heads(body, body.plus(body.input(position), bias), shapes[position], heads)
            for position, bias in enumerate(_parts(body, body.input(3), 0, widths))
        )
    requires_matching(body, queries, keys, values)
    node.only_if(not node.optional(6) or node.holds(eq(keys.size, values.size)), "its caches differ in width")
    all_keys, all_values = with_caches(body, 6, keys, values)
    y = _attend(body, queries, all_keys, all_values, all_keys.length - keys.length, mask_position=4)
    return [y, all_keys.name, all_values.name]
