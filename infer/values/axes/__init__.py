"""For each operator, which axis of its inputs becomes which axis of its outputs."""

from . import arithmetic, layers  # noqa: F401
from .axis_map import AxisMap, axis_map
from .tensors import REGROUPING, indexed_axes, sliced_axes

__all__ = ["REGROUPING", "AxisMap", "axis_map", "indexed_axes", "sliced_axes"]
