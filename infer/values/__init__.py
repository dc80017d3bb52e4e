"""What is known of elements beyond their values. It is computed when a question needs it.

`Origins(solution, axes).of(tensor)` says where an input axis is in a tensor: see `origins/lattice.py`.

`Ranges(solution).of(tensor)` bounds all its elements by a `ValueRange`: see `ranges/lattice.py`. For a graph that no
solution holds, `node_ranges(site, operand)` takes one step, `array_range` and `type_range` give the ranges to start
from, and `at_most(store, a, b)` compares two bounds. `value_limits(solution)` goes backwards, from tables to inputs.
"""

from .axes import REGROUPING, AxisMap, axis_map, indexed_axes, sliced_axes
from .origins.batch import batch_axes, is_batch_name
from .origins.lattice import Absent, AxisFactor, AxisOrigin, Carried, Mixed, Untraced
from .origins.tracing import Origins
from .ranges.lattice import ValueRange, array_range, at_most, type_range
from .ranges.limits import ValueLimit, value_limits
from .ranges.needs import conditions_to_run
from .ranges.tracing import Ranges
from .ranges.transfer import node_ranges

__all__ = [
    "REGROUPING", "Absent", "AxisFactor", "AxisMap", "AxisOrigin", "Carried", "Mixed", "Origins", "Ranges", "Untraced",
    "ValueLimit", "ValueRange", "array_range", "at_most", "axis_map", "batch_axes", "conditions_to_run", "indexed_axes",
    "is_batch_name", "node_ranges", "sliced_axes", "type_range", "value_limits",
]  # fmt: skip
