"""Attention, and the position encodings and caches around it."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import Dim, any_of, eq, implies
from infer.kit import (
    Site,
    Tensor,
    at_least_rank,
    broadcasts_to,
    divide_evenly,
    nonempty,
    op,
    positive_int,
    require_in_range,
    with_dim,
)

_KERNEL_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16)
"""For other types the runtime runs the schema's body, which checks less than a kernel does."""


def _by_head(node: Site, tensor: Tensor, attribute: str) -> tuple[Dim, ...]:
    """Batch, heads, length and head size. At rank 3 the heads lie side by side, and `attribute` counts them."""
    if tensor.rank == 4:
        return tensor.dims
    batch, length, hidden = tensor.has_rank(3)
    heads = positive_int(node, attribute)
    return batch, heads, length, divide_evenly(node, hidden, heads)


def _attend(node: Site, may_broadcast: bool = False) -> tuple[tuple[Dim, ...], tuple[Dim, ...], tuple[Dim, ...]]:
    """Relates the queries, the keys, the values and the result. Returns the dims of the first three by head.

    If `may_broadcast`, a dim of the keys or the values may be 1.
    """

    def agree(dim: Dim, wanted: Dim) -> None:
        node.require(any_of(eq(dim, wanted), may_broadcast and eq(dim, 1)))

    rank = node.rank_of(node.input(0), node.input(1), node.input(2), node.output)
    query = batch, heads, length, size = _by_head(node, node.input(0), "q_num_heads")
    key = key_batch, key_heads, key_length, key_size = _by_head(node, node.input(1), "kv_num_heads")
    value = value_batch, value_heads, value_length, value_size = _by_head(node, node.input(2), "kv_num_heads")
    agree(key_batch, batch)
    agree(key_size, size)
    agree(value_batch, batch)
    agree(value_heads, key_heads)
    agree(value_length, key_length)
    node.output.has_shape([batch, heads, length, value_size] if rank == 4 else [batch, length, heads * value_size])
    if key_heads != 0 and key_heads != heads:
        node.require(implies(key_heads >= 1, eq(heads % key_heads, 0)))
    return query, key, value


@op(
    "Attention",
    differs="Up to opset 24 no dim of Q, K or V may be 0; later, one of K or V may broadcast. The CPU kernel refuses "
    "a mask that is shorter than the keys or broadcasts over the queries; the text allows both, and so does the rule.",
)
def attention(node: Site) -> None:
    """Queries, keys and values agree in batch and head size; the caches grow by the new keys; the mask broadcasts."""
    types = {tensor.dtype for tensor in node.operands[:4] if tensor.name} - {TensorProto.BOOL}
    has_kernel = node.opset < 25 and len(types) == 1 and types.pop() in _KERNEL_TYPES
    query, key, value = _attend(node, may_broadcast=not has_kernel)
    if has_kernel:
        node.require(nonempty([*query, *key, *value]))
    total = key[2] + _past_length(node, key, value)
    node.out(1).has_shape([*key[:2], total, key[3]])
    node.out(2).has_shape([*value[:2], total, value[3]])
    node.out(3).has_shape([*query[:3], total])
    if lengths := node.optional(6):
        lengths.has_shape([query[0] if has_kernel else None])
    if (mask := node.optional(3)) and mask.rank:
        broadcasts_to(node, mask.dims[:-1], query[:3])
        node.require(any_of(mask.dim(-1) <= total, eq(mask.dim(-1), 1)))


def _past_length(node: Site, key: tuple[Dim, ...], value: tuple[Dim, ...]) -> Dim:
    """Both caches have one length, and otherwise the dims of what is appended to them."""
    past_key, past_value = node.optional(4), node.optional(5)
    either = past_key or past_value
    if either is None:
        return 0
    for past, (batch, heads, _, size) in ((past_key, key), (past_value, value)):
        if past:
            past.has_shape([batch, heads, either.has_rank(4)[2], size])
    return either.dim(2)


@op("FlexAttention", domain="ai.onnx.preview")
def flex_attention(node: Site) -> None:
    """As Attention at rank 4, without caches."""
    for tensor in node.inputs:
        tensor.has_rank(4)
    _attend(node)


@op("LinearAttention")
def linear_attention(node: Site) -> None:
    """All inputs share batch and length; each value head keeps a state of key size by value size."""
    query, past = node.input(0), node.optional(3)
    for state in node.outputs[1:]:
        state.has_type((past or query).dtype)
    query_heads, key_heads = positive_int(node, "q_num_heads"), positive_int(node, "kv_num_heads")
    own_heads = node.attr("v_num_heads", 0) and positive_int(node, "v_num_heads")
    value_heads = own_heads or key_heads
    batch, length, hidden = query.has_rank(3)
    key_size = divide_evenly(node, hidden, query_heads)
    node.input(1).has_shape([batch, length, key_heads * key_size])
    node.input(2).has_shape([batch, length, None])
    value_size = divide_evenly(node, node.input(2).dim(2), value_heads)
    node.output.has_shape([batch, length, (own_heads or query_heads) * value_size])
    for tensor in filter(None, (past, node.out(1))):
        tensor.has_shape([batch, value_heads, key_size, value_size])
    node.out(2).has_shape([batch, length, value_heads, key_size, value_size])
    for gate, other_width in ((node.optional(4), value_heads * key_size), (node.optional(5), 1)):
        if gate:
            gate.has_shape([batch, length, None])
            node.require(any_of(eq(gate.dim(2), value_heads), eq(gate.dim(2), other_width)))


@op("CausalConvWithState")
def causal_conv(node: Site) -> None:
    """Keeps the shape; the state holds the last `(kernel - 1) * dilation` samples of each channel."""
    x, weights = node.input(0), node.input(1)
    batch, channels, _ = x.has_rank(3)
    node.output.has_shape(x.dims)
    weights.has_shape([channels, 1, None])
    node.require(weights.dim(2) >= 1)
    if bias := node.optional(2):
        bias.has_shape([channels])
    for state in filter(None, (node.optional(3), node.out(1))):
        state.has_shape([batch, channels, (weights.dim(2) - 1) * positive_int(node, "dilation", 1)])


@op("RotaryEmbedding", differs="With `position_ids`, the tables must have at least as many rows as the sequence.")
def rotary_embedding(node: Site) -> None:
    """Keeps the shape; the tables are half as wide as the rotated part of a head, and hold every position."""
    x, positions, tables = node.input(0), node.optional(3), (node.input(1), node.input(2))
    node.same_shape(x, node.output)
    batch, _, length, size = _by_head(node, x, "num_heads")
    rotated = node.attr("rotary_embedding_dim", 0) or size
    node.require(rotated <= size)
    for table in tables:
        table.has_shape([None, rotated // 2] if positions else [None, None, rotated // 2])
    indexed = [positions.has_rank(2)] if positions else [table.dims[:2] for table in tables]
    if x.dtype not in _KERNEL_TYPES:
        for shape in indexed:
            broadcasts_to(node, shape, [batch, length])
        return
    rows = node.same_shape(*tables)[0]
    node.equal(indexed[0][0], batch)
    node.equal(indexed[0][1], length)
    if positions:
        node.require(length <= rows)
        require_in_range(node, positions, rows)


@op("TensorScatter")
def tensor_scatter(node: Site) -> None:
    """Keeps the cache's shape; the update differs only on the axis, where it is no longer."""
    cache, update = node.input(0), node.input(1)
    axis = node.axis("axis", node.rank_of(cache, update, node.output), -2)
    dims = at_least_rank(node, cache, 2)
    node.output.has_shape(dims)
    update.has_shape(with_dim(dims, axis, None))
    node.require(update.dim(axis) <= dims[axis])
    if starts := node.optional(2):
        starts.has_shape([dims[0]])
