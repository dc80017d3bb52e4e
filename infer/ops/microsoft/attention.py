"""Multi-head attention, with or without the projections of its input."""

from __future__ import annotations

from infer.dims import any_of, eq
from infer.kit import NamedDims, Site, Tensor, only_int, positive_int, relate
from infer.ops.microsoft import contrib


def _projected_widths(node: Site) -> list[str]:
    """Clauses for weights of `packed` columns: the queries', the keys' and the values', side by side."""
    widths = node.attr("qkv_hidden_sizes", None)
    if not widths:
        return ["width = packed // 3", "v_width = width", "packed % 3 == 0"]
    if len(widths) != 3:
        node.malformed("'qkv_hidden_sizes' must have three entries")
    return [f"width = {widths[0]}", f"v_width = {widths[2]}", f"packed = {sum(widths)}"]


def _biases_scores(node: Site, sizes: NamedDims, bias: Tensor | None) -> None:
    """One entry for each query and key, which the batch and the heads may share."""
    if bias:
        bias.has_shape([None, None, sizes["seq"], sizes["total"]])
        for dim, name in zip(bias.dims, ("batch", "num_heads")):
            node.require(any_of(eq(dim, sizes[name]), eq(dim, 1)))


def _masks_scores(node: Site, sizes: NamedDims, mask: Tensor | None) -> None:
    """A mask of rank 1 holds lengths or offsets; the others have an entry for each key."""
    if mask is None:
        return
    batch, total = sizes["batch"], sizes["total"]
    if mask.known_rank == 1:
        node.require(any_of(*[eq(mask.dim(0), length) for length in (batch, 2 * batch, 3 * batch + 2)]))
    elif mask.known_rank == 2:
        rows, columns = mask.dims
        node.require(any_of(eq(rows, batch), eq(rows, 1)), any_of(eq(columns, total), eq(columns, 1)))
    elif mask.known_rank == 3:
        mask.has_shape([batch, sizes["seq"], total])


@contrib("Attention", "QAttention", "DecoderMaskedSelfAttention")
def attention(node: Site) -> None:
    """The output and the state are as wide as the projected values; the state grows, unless its buffer is shared."""
    positive_int(node, "num_heads")
    past = "T[2, batch, num_heads, past, head]"
    if quantized := node.op_type == "QAttention":
        inputs = f"Q[batch, seq, depth] W[depth, packed] T[packed] T T int32 Q W {past}"
    else:
        inputs = f"T[batch, seq, depth] T[depth, packed] T[packed] int32 {past} T int32"
    has_past = node.optional(8 if quantized else 4)
    shared = has_past and node.attr("past_present_share_buffer", 0)
    length = "past" if shared else "total"
    sizes = relate(
        node,
        f"{inputs} -> T[batch, seq, v_width] T[2, batch, num_heads, {length}, v_head]",
        *_projected_widths(node),
        "head = width // num_heads",
        "v_head = v_width // num_heads",
        *([] if shared else ["total = past + seq"]),
        past=None if has_past else 0,
    )
    if not shared and node.op_type != "DecoderMaskedSelfAttention":
        _masks_scores(node, sizes, node.optional(5 if quantized else 3))
        _biases_scores(node, sizes, None if quantized else node.optional(5))


@contrib("MultiHeadAttention")
def multi_head_attention(node: Site) -> None:
    """Each query gives a row as wide as the values; the state grows by the keys, unless its buffer is shared."""
    positive_int(node, "num_heads")
    shared = node.optional(6) and node.optional(8)
    relate(node, "T T T T int32 T T T int32 int32 -> T T T")
    sizes = _queries_keys_values(node)
    length = "past" if shared else "total"
    sizes.relate(
        "_ _ _ _ _ _ [batch, num_heads, past, head] [batch, num_heads, past, head]"
        f" -> _ [batch, num_heads, {length}, head] [batch, num_heads, {length}, v_head] [batch, num_heads, seq, total]",
        *([] if node.optional(6) else ["past = 0"]),
        "total = filled + keys" if shared else "total = past + keys",
        filled=only_int(node.optional(8)) if shared else None,
    )
    if not shared:
        _biases_scores(node, sizes, node.optional(5))


def _queries_keys_values(node: Site) -> NamedDims:
    """Relates the first three inputs, in any of their packings, to the first output."""
    key, output = node.optional(1), "-> T[batch, seq, v_width]"
    head_size = "head = width // num_heads"
    values_like_keys = ("v_head = head", "v_width = num_heads * head")
    if key is None:
        if node.input(0).rank == 3:
            return relate(
                node,
                f"T[batch, seq, packed] {output}",
                "width = packed // 3",
                "keys = seq",
                head_size,
                *values_like_keys,
            )
        return relate(node, f"T[batch, seq, num_heads, 3, head] {output}", "keys = seq", *values_like_keys)
    relate(node, "T[batch, seq, ?] T T -> T[batch, seq, ?]")
    query = "T[batch, seq, width]"
    if key.rank == 5:
        return relate(node, f"{query} T[batch, keys, num_heads, 2, head] {output}", head_size, *values_like_keys)
    if key.rank == 4:
        inputs = f"{query} T[batch, num_heads, keys, head] T[batch, num_heads, keys, v_head]"
        return relate(node, f"{inputs} {output}", head_size, "v_width = num_heads * v_head")
    inputs = f"{query} T[batch, keys, width] T[batch, keys, v_width]"
    return relate(node, f"{inputs} {output}", head_size, "v_head = v_width // num_heads")


@contrib("DecoderMaskedMultiHeadAttention")
def decoder_masked_attention(node: Site) -> None:
    """As MultiHeadAttention for one token, with a state that keeps its shape."""
    positive_int(node, "num_heads")
    relate(node, "T T T int32 T T T int32 int32 int32 T -> T T T")
    state = "[batch, num_heads, past, head]"
    outputs = f"{state} {state}" if node.optional(5) else "_ _"
    _queries_keys_values(node).relate(f"_ _ _ _ _ {state} {state} -> _ {outputs} [batch, num_heads, 1, ?]")


@contrib("DecoderAttention")
def decoder_attention(node: Site) -> None:
    """Keeps the queries' shape; the length of the new caches depends on the flags among the inputs."""
    positive_int(node, "num_heads")
    cache = "T[batch, num_heads, length, hidden // num_heads]"
    sizes = relate(node, f"T[seq, batch, hidden] T T T T -> T[seq, batch, hidden] {cache} {cache}")
    node.data_dependent(sizes["length"])


@contrib("LongformerAttention", "QOrderedLongformerAttention", "QOrderedAttention")
def shape_keeping_attention(node: Site) -> None:
    """Keeps the batch and the sequence; the output is as wide as the values."""
    if node.op_type == "QOrderedAttention":
        widths = node.attr("qkv_hidden_sizes", None)
        relate(node, "int8[batch, seq, ?] -> int8[batch, seq, width]", width=widths[-1] if widths else None)
    else:
        relate(node, "T[batch, seq, hidden] -> T[batch, seq, hidden]")


@contrib("PackedAttention")
def packed_attention(node: Site) -> None:
    """One row for each token, as wide as the values that the weights project."""
    relate(
        node,
        "T[tokens, depth] T[depth, packed] T[packed] int32[batch, ?] int32[batch + 1] T -> T[tokens, v_width]",
        *_projected_widths(node),
    )


@contrib("PackedMultiHeadAttention")
def packed_multi_head_attention(node: Site) -> None:
    """One row for each token, as wide as the values."""
    rest = "T int32[batch, ?] int32[batch + 1] T -> T[tokens, v_width]"
    if node.optional(2):
        relate(node, f"T[tokens, width] T[tokens, width] T[tokens, v_width] {rest}")
    else:
        relate(node, f"T[tokens, num_heads, 3, head] _ _ {rest}", "v_width = num_heads * head")


@contrib("RemovePadding")
def remove_padding(node: Site) -> None:
    """One row for each token that is not padding."""
    sizes = relate(
        node,
        "T[batch, seq, hidden] int32[batch] -> T[tokens, hidden] int32[batch, seq] int32[batch + 1] int32[1]",
    )
    node.data_dependent(sizes["tokens"])


@contrib("RestorePadding")
def restore_padding(node: Site) -> None:
    """One row for each token offset."""
    relate(node, "T[?, hidden] int32[batch, seq] -> T[batch, seq, hidden]")
