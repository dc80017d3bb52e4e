"""What is known of elements beyond their values. It is computed when a question needs it.

`Origins(solution, axes).of(tensor)` says where an input axis is in a tensor: see `origins/lattice.py`.
"""

from .axes import REGROUPING, AxisMap, axis_map, indexed_axes, sliced_axes
from .origins.batch import batch_axes, is_batch_name
from .origins.lattice import Absent, AxisFactor, AxisOrigin, Carried, Mixed, Untraced
from .origins.tracing import Origins

__all__ = [
    "REGROUPING", "Absent", "AxisFactor", "AxisMap", "AxisOrigin", "Carried", "Mixed", "Origins", "Untraced",
    "axis_map", "batch_axes", "indexed_axes", "is_batch_name", "sliced_axes",
]  # fmt: skip
