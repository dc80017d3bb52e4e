"""Showing that two tensors are equal."""

from .tensors import difference, shape_difference

__all__ = ["difference", "shape_difference"]
