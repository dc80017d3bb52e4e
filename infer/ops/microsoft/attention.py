"""Attention."""

from __future__ import annotations

from ...solver.site import Site
from .layouts import contrib, relate


@contrib("Attention")
def attention(node: Site) -> None:
    """The weights project the input to queries, keys and values; the output is as wide as the values."""
    widths = node.attr("qkv_hidden_sizes", None)
    relate(
        node,
        "T[batch, seq, depth] T[depth, packed] T[packed] -> T[batch, seq, v_width] T",
        f"v_width = {widths[2] if widths else 'packed // 3'}",
    )
