"""Ways to tell attention where a token stands."""

from __future__ import annotations

from infer.kit import Site, only_int, relate
from infer.ops.microsoft import contrib


@contrib("RotaryEmbedding", "MRotaryEmbedding")
def rotary_embedding(node: Site) -> None:
    """Keeps the shape; each token has a position, or all count from one, and the tables bound the sequence."""
    x = "T[batch, seq, ?]|[batch, ?, seq, ?]"
    ids = "[3, batch, seq]" if node.op_type == "MRotaryEmbedding" else "[batch, seq]|[1]|[]"
    bound = [] if node.attr("is_packed_batching", 0) or node.op_type == "MRotaryEmbedding" else ["seq <= positions"]
    relate(node, "T[...] -> T[...]")
    relate(node, f"{x} int64{ids} T[positions, half] T[positions, half]", *bound)


@contrib("GemmaRotaryEmbedding")
def gemma_rotary_embedding(node: Site) -> None:
    """The outputs have the shapes of the queries and of the keys."""
    queries, keys = "T[batch, heads, seq, head]", "T[batch, kv_heads, seq, head]"
    relate(node, f"_ {queries} T {keys} T -> {queries} {keys}")


@contrib("RMSNormRotary")
def norm_rotary(node: Site) -> None:
    """Joins the heads, each as wide as the scale."""
    dtype = "float16" if node.attr("output_fp16", 0) else "bfloat16"
    rows = "1, batch * seq" if node.attr("flatten_batch", 0) else "batch, seq"
    relate(node, f"[batch, seq, heads, ?] float32[width] -> {dtype}[{rows}, heads * width] float32")


@contrib("RelativePositionBias")
def relative_position_bias(node: Site) -> None:
    """One bias for each head, query and key."""
    signature = "T[?, heads] int64 int64 -> T[1, heads, queries, keys]"
    lengths = {"queries": only_int(node.optional(1)), "keys": only_int(node.optional(2))}
    sizes = relate(node, signature, **lengths)
    for name, length in lengths.items():
        if length is None:
            node.data_dependent(sizes[name])


@contrib("GatedRelativePositionBias")
def gated_relative_position_bias(node: Site) -> None:
    """One bias for each sequence, head and pair of tokens."""
    queries = "T[?, ?]" if node.optional(6) else "T[batch, seq, ?]"
    relate(node, f"{queries} T T T T T int32[batch, seq] -> T[batch, num_heads, seq, seq]")
