"""How a node is respelled from one version of its operator to the next, a module for each family."""

from . import arguments, layers, resizing, softmax

__all__ = ["arguments", "layers", "resizing", "softmax"]
