"""NonZero, which exporters emit once for each use of a mask."""

from __future__ import annotations

from itertools import islice

import numpy as np

from infer.dims import Condition, Expr, ne, select
from infer.facts.types import BOOL, DOUBLE, FLOAT, INT32, INT64
from infer.graph.constants import MAX_ELEMENTS
from infer.kit.common import as_array
from infer.kit.registry import op
from infer.ops.standard.values.lineage import KEEP_ORDER, ancestors, same_count, same_value
from infer.solver.site import Site
from infer.solver.state import Sketch
from infer.solver.tensor import Tensor

_RECENT_SYMBOLS = 256


@op("NonZero", differs="A scalar counts as a vector of one element.")
def non_zero(node: Site) -> None:
    """One row per axis, and one column per element that is not zero. One mask has one count."""
    x, output = node.input(0), node.output
    if x.known_rank is None:
        node.data_dependent(output.has_rank(2)[1])
    array = as_array(x) if x.elements is not None and all(isinstance(e, int | float) for e in x.elements) else None
    sketch, rows = x.sketch, max(x.rank, 1)
    if array is not None:
        found = np.array(np.nonzero(np.atleast_1d(array)))
        output.has_shape(found.shape)
        output.has_elements(found.ravel().tolist() if found.size <= MAX_ELEMENTS else None)
    elif sketch and sketch.uniform and isinstance(fill := sketch.first, int | float | Expr | Condition):
        taken = fill if isinstance(fill, Condition) else ne(fill, 0) if isinstance(fill, Expr) else fill != 0
        output.has_shape([rows, select(taken, x.size, 0)])
        output.has_sketch(Sketch(0, x.dim(-1) - 1 if x.rank else 0))
    else:
        output.has_shape([rows, None])
        _share_count(node)
        node.data_dependent(output.dim(1), at_most=x.size)


def _share_count(node: Site) -> None:
    x, count = node.input(0), node.output.dim(1)
    mask, inverted = _underlying_mask(x)
    for origin in islice(reversed(node.scope.engine.store.symbols.origins.values()), _RECENT_SYMBOLS):
        other = origin.tensor.producer if origin.tensor else None
        if other and other is not node and other.operator is node.operator and other.scope is node.scope:
            other_mask, other_inverted = _underlying_mask(other.input(0))
            if same_value(mask, other_mask):
                known = other.output.dim(1)
                node.equal(count, known if inverted == other_inverted else x.size - known)
                return


def _underlying_mask(tensor: Tensor) -> tuple[Tensor, bool]:
    """An earlier tensor of the same size with as many zeros; or, if the flag is set, with as many non-zeros."""
    inverted = False
    for maker, source in ancestors(tensor):
        kind, types = maker.op_type, {source.dtype, tensor.dtype}
        if not (
            kind in KEEP_ORDER
            or kind in ("Not", "Transpose")
            or (kind == "Expand" and same_count(source, tensor))
            or (kind == "Cast" and BOOL in types and types <= {BOOL, INT32, INT64, FLOAT, DOUBLE})
        ):
            break
        tensor, inverted = source, inverted != (kind == "Not")
    return tensor, inverted
