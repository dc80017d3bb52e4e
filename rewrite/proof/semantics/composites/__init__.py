"""Operators that are defined as a graph of simpler ones, a module for each family. The tests run each graph."""

from . import activations, normalizations, products, quantization  # noqa: F401
from .body import COMPOSITES, OPSET, Composition, body_of

__all__ = ["COMPOSITES", "OPSET", "Composition", "body_of"]
