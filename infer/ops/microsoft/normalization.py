"""Normalizations, with what is fused into them."""

from __future__ import annotations

from ...solver.site import Site
from .layouts import contrib, relate


@contrib("EmbedLayerNormalization")
def embed_layer_normalization(node: Site) -> None:
    """Each id becomes a row of the tables; without position ids, the position table bounds the sequence."""
    relate(
        node,
        "int32[batch, seq] int32[batch, seq] T[?, hidden] T[positions, hidden] T[?, hidden] T[hidden] T[hidden]"
        " int32[batch, seq] int32 -> T[batch, seq, hidden] int32[batch] T[batch, seq, hidden]",
        *([] if node.optional(8) else ["batch == 0 or seq <= positions"]),
    )


@contrib("SkipLayerNormalization")
def skip_layer_normalization(node: Site) -> None:
    """Keeps the shape."""
    relate(node, "T[..., hidden] T T[hidden] T[hidden] T[hidden] -> T[..., hidden] _ _ T[..., hidden]")
