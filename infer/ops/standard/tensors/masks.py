"""NonZero, which exporters emit once for each use of a mask."""

from __future__ import annotations

import numpy as np

from infer.dims import Cond, Condition, Expr, ne, select
from infer.kit import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    Site,
    Sketch,
    Tensor,
    ancestors,
    element_array,
    element_limit,
    fill_value,
    op,
    recent_peers,
    same_value,
)
from infer.ops.standard.values.lineage import KEEP_ORDER, same_count

_PLAIN_TYPES = {BOOL, INT32, INT64, FLOAT, DOUBLE}


@op("NonZero", differs="A scalar counts as a vector of one element.")
def non_zero(node: Site) -> None:
    """One row per axis, and one column per element that is not zero. One mask has one count."""
    x, output = node.input(0), node.output
    if x.known_rank is None:
        node.data_dependent(output.has_rank(2)[1])
    rows = max(x.rank, 1)
    is_constant = x.elements is not None and all(isinstance(element, int | float) for element in x.elements)
    if is_constant and (array := element_array(x)) is not None:
        found = np.array(np.nonzero(np.atleast_1d(array)))
        output.has_shape(found.shape)
        output.has_elements(found.ravel().tolist() if found.size <= element_limit(INT64) else None)
    elif (takes_all := _is_nonzero(fill_value(x))) is not None:
        output.has_shape([rows, select(takes_all, x.size, 0)])
        output.has_sketch(Sketch(0, x.dim(-1) - 1 if x.rank else 0))
    else:
        output.has_shape([rows, None])
        _share_count(node)
        node.data_dependent(output.dim(1), at_most=x.size)


def _is_nonzero(element: object) -> Cond | None:
    if isinstance(element, Condition):
        return element
    if isinstance(element, Expr):
        return ne(element, 0)
    return element != 0 if isinstance(element, int | float) else None


def _share_count(node: Site) -> None:
    """Takes the count from an earlier NonZero of the same mask, or of its negation."""
    x, count = node.input(0), node.output.dim(1)
    mask, inverted = _underlying_mask(node, x)
    for other in recent_peers(node):
        other_mask, other_inverted = _underlying_mask(node, other.input(0))
        if same_value(node, mask, other_mask):
            known = other.output.dim(1)
            node.equal(count, known if inverted == other_inverted else x.size - known)
            return


def _underlying_mask(node: Site, tensor: Tensor) -> tuple[Tensor, bool]:
    """An earlier tensor of the same size with as many zeros; or, if the flag is set, with as many non-zeros."""
    inverted = False
    for producer, source in ancestors(node, tensor):
        if producer.op_type == "Not":
            inverted = not inverted
        elif not _keeps_zeros(producer.op_type, source, tensor):
            break
        tensor = source
    return tensor, inverted


def _keeps_zeros(op_type: str, source: Tensor, result: Tensor) -> bool:
    if op_type == "Expand":
        return same_count(source, result)
    if op_type == "Cast":
        types = {source.dtype, result.dtype}
        return BOOL in types and types <= _PLAIN_TYPES
    return op_type in KEEP_ORDER or op_type == "Transpose"
