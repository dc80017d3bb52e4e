"""Operators that are defined as a graph of simpler ones, a module for each family. The tests run each graph."""

from . import (  # noqa: F401
    activations,
    attention,
    earlier,
    embeddings,
    fused_attention,
    grouped_attention,
    normalizations,
    products,
    quantization,
    rotary,
    standard,
)
from .body import COMPOSITES, OPSET, Composition, body_of

__all__ = ["COMPOSITES", "OPSET", "Composition", "body_of"]
