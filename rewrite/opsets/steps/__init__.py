"""How a node is respelled from one version of its operator to the next, a module for each family."""

from . import arguments, attention, axes, definitions, elementwise, layers, layout, quantizing, reshaping, resizing

__all__ = [
    "arguments", "attention", "axes", "definitions", "elementwise", "layers", "layout", "quantizing", "reshaping",
    "resizing",
]  # fmt: skip
