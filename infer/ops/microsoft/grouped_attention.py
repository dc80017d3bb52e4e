"""Attention in which groups of query heads share a head of keys and values."""

from __future__ import annotations

from infer.kit import Site, only_int, positive_int, relate
from infer.ops.microsoft import contrib


def _heads(node: Site, packed: bool) -> list[str]:
    """Clauses for the `width` of the queries, which if `packed` hold the keys and the values too."""
    heads, kv_heads = positive_int(node, "num_heads"), positive_int(node, "kv_num_heads")
    count = heads + 2 * kv_heads if packed else heads
    return [f"head = width // {count}", f"joined = {heads} * head" if packed else "joined = width"]


@contrib(
    "GroupQueryAttention",
    differs="The state is as long as the past or as `total_sequence_length`, whichever is more.",
)
def group_query_attention(node: Site) -> None:
    """The output has a row for each query; the state is long enough for the past and for the total length."""
    has_past, windowed, total = node.optional(3), node.attr("sliding_window_cache", 0), only_int(node.optional(6))
    clauses = [*_heads(node, not node.optional(1)), "head % 8 == 0", "total >= 1", "total <= positions"]
    clauses.append("length = past" if windowed else "length = max(past, total)")
    if node.attr("kv_cache_bit_width", 0) != 4:
        clauses.append("stored = head")
    if has_past:
        clauses.append("keys == seq or keys == 0")
    if not windowed:
        clauses.append("total >= keys")
    if not node.optional(16):
        clauses.append("seq <= 1 or seq == total or batch == 1")
        if not windowed:
            clauses.append("total == past + keys or total <= past")
    if not node.optional(1):
        clauses.append("keys = seq")
    cache = "C" if has_past or node.attr("k_quant_type", "NONE") != "NONE" else "T"
    new, past = "T[batch, keys, kv_num_heads * head]", "C[batch, kv_num_heads, past, stored]"
    present = f"{cache}[batch, kv_num_heads, length, stored]"
    sizes = relate(
        node,
        f"T[batch, seq, width] {new} {new} {past} {past} int32 int32 T[positions, ?] T int64 T T"
        f" -> T[batch, seq, joined] {present} {present} T[batch, num_heads, seq, total]",
        *clauses,
        total=total,
        past=None if has_past else 0,
    )
    if total is None:
        node.data_dependent(sizes["length"], at_least=sizes["past"])
        node.data_dependent(sizes["total"])


@contrib("SparseAttention")
def sparse_attention(node: Site) -> None:
    """The output has a row for each query; the caches keep their shape."""
    new, cache = "T[batch, keys, kv_num_heads * head]", "T[batch, kv_num_heads, length, head]"
    relate(
        node,
        f"T[batch, seq, width] {new} {new} {cache} {cache} int32 int32 int32 int32 T T"
        f" -> T[batch, seq, joined] {cache} {cache}",
        *_heads(node, not node.optional(1)),
    )


@contrib("DynamicSparseAttention")
def dynamic_sparse_attention(node: Site) -> None:
    """The output has a row for each query; the caches hold each head of keys and values."""
    output = "bfloat16" if node.attr("output_bf16", 0) else ""
    cache = "C[batch, kv_num_heads, ?, head]"
    relate(
        node,
        f"[batch, seq, width] _ _ C C -> {output}[batch, seq, joined] {cache} {cache} int32",
        *_heads(node, not node.optional(1)),
    )
    node.same_type(node.output, *[table for index in (5, 6, 11, 12, 14, 15, 16) if (table := node.optional(index))])


@contrib("PagedAttention", "SparsePagedAttention")
def paged_attention(node: Site) -> None:
    """The output has a row for each token; the caches keep their type and shape."""
    latent = node.attr("kv_cache_layout", "SEPARATE") == "LATENT"
    relate(
        node,
        "T[tokens, width] T T K V -> T[tokens, num_heads * v_head] K V",
        *_heads(node, not latent and not node.optional(1)),
        f"v_head = {(latent and node.attr('v_head_size', 0)) or 'head'}",
    )
    for index in (1, 2):
        if cache := node.optional(index + 2):
            node.same_shape(cache, node.out(index))


def _selection_clause(node: Site) -> str:
    by_token = node.attr("policy_mode", "") == "qsa"
    return "chosen = token_budget + compress_ratio - 1" if by_token else "chosen = index_topk"


@contrib("SparseAttentionIndexer")
def sparse_attention_indexer(node: Site) -> None:
    """Each query selects a fixed number of entries; the cache grows by the keys, unless it is shared or compressed."""
    clauses = [_selection_clause(node)]
    if node.optional(12):
        clauses.append("length = past")
    elif node.attr("policy_mode", "") == "qsa":
        clauses.append("length = past + seq")
    relate(
        node,
        "T[batch, seq, ?] _ T[head] _ _ _ _ T[batch, past, head]"
        " -> int32[batch, seq, chosen] T[batch, length, head] T[2, batch, ?, 2 * head]",
        *clauses,
    )


@contrib("PackedSparseAttentionIndexer")
def packed_sparse_attention_indexer(node: Site) -> None:
    """Each token selects a fixed number of entries; the states keep their type and shape."""
    relate(
        node,
        "T[tokens, ?] _ T[head] _ _ _ _ int32[batch] _ _ _ _ K T T int32 -> int32[tokens, chosen] int32[tokens]"
        " K T T int32 T[batch, state_update_capacity, head] int32[tokens] int32[batch]",
        *([] if node.attr("max_output_entries", 0) else [_selection_clause(node)]),
    )
    for index in range(2, 6):
        if state := node.optional(index + 10):
            node.same_shape(state, node.out(index))


@contrib("PackedSparseAttentionIndexerMerge")
def merge_selections(node: Site) -> None:
    """Each query gets room for `max_output_entries` entries, a count and a status."""
    relate(node, "int32 int32 int32[queries] -> int32[queries, max_output_entries] int32[queries] int32[queries]")
