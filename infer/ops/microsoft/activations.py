"""Activations."""

from __future__ import annotations

from ...solver.site import Site
from .layouts import contrib, relate


@contrib("BiasGelu", "FastGelu")
def biased_gelu(node: Site) -> None:
    """Keeps the shape; the bias has one entry for each along the last axis."""
    relate(node, "T[..., hidden] T[hidden] -> T[..., hidden]")
