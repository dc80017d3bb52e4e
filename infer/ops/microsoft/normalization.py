"""Normalizations, with what is fused into them."""

from __future__ import annotations

from infer.kit import Site, positive_int, relate
from infer.ops.microsoft import contrib

_POSITIONS_SUFFICE = "batch == 0 or seq <= positions"


@contrib("EmbedLayerNormalization")
def embed_layer_normalization(node: Site) -> None:
    """Each id becomes a row of the tables; without position ids, the position table bounds the sequence."""
    relate(
        node,
        "int32[batch, seq] int32[batch, seq] T[?, hidden] T[positions, hidden] T[?, hidden] T[hidden] T[hidden]"
        " int32[batch, seq] int32[rows, seq] -> T[batch, seq, hidden] int32[batch] T[batch, seq, hidden]",
        "rows == batch or rows == 1" if node.optional(8) else _POSITIONS_SUFFICE,
    )


@contrib("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(node: Site) -> None:
    """As EmbedLayerNormalization; the output has the scales' type."""
    relate(
        node,
        "int32[batch, seq] int32[batch, seq] Q[?, hidden] Q[positions, hidden] Q[?, hidden] Q[hidden] Q[hidden]"
        " int32[batch, seq] -> float32[batch, seq, hidden] int32[batch]",
        _POSITIONS_SUFFICE,
    )


@contrib(
    "SkipLayerNormalization",
    "SkipSimplifiedLayerNormalization",
    differs="The skip input may have any batch size; it is repeated or cut to fit.",
)
def skip_layer_normalization(node: Site) -> None:
    """Keeps the shape, whose last two dims the skip input has too; the statistics have one entry for each row."""
    rows, statistic = "T[..., seq, hidden]", "float32[..., seq, 1]"
    skip, parameter = "T[?, seq, hidden]|[seq, hidden]", "T[hidden]"
    relate(node, f"{rows} {skip} {parameter} {parameter} {parameter} -> {rows} {statistic} {statistic} {rows}")


@contrib("GroupNorm", "SkipGroupNorm")
def group_norm(node: Site) -> None:
    """Keeps the shape; the groups divide the channels, which have one scale and one bias each."""
    positive_int(node, "groups")
    image = "T[batch, ..., channels]" if node.attr("channels_last", 1) else "T[batch, channels, ...]"
    relate(node, f"{image} M[channels] M[channels] T T[channels] -> {image} {image}", "channels % groups == 0")


@contrib("BranchwiseRMSNorm")
def branchwise_norm(node: Site) -> None:
    """Keeps the shape."""
    relate(node, "T[...] -> T[...]")


@contrib("GatedRMSNorm")
def gated_norm(node: Site) -> None:
    """Keeps the shape, which the gate has too; the scale's size divides the last dim."""
    sizes = relate(node, "T[..., width] T T[..., width] -> T[..., width]")
    sizes.relate("", "group >= 1", "width % group == 0", group=node.input(1).size)


@contrib("EngramGate")
def engram_gate(node: Site) -> None:
    """The outputs have the keys' shape; the value is shared by all branches."""
    keys, scale = "T[batch, seq, branches, hidden]", "T[branches, hidden]"
    relate(node, f"{keys} {keys} T[batch, seq, hidden] {scale} {scale} {scale} -> {keys} {keys}")
