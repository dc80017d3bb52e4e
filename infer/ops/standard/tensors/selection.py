"""Operators that keep some of their input's entries, often a number that depends on the data."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from infer.dims import Dim, maximum, minimum
from infer.kit import Site, Tensor, element_array, fill_value, only_int, op, with_dim


def _entries(node: Site) -> tuple[tuple[Dim, ...], int]:
    """The input's dims and the axis to select on. Without an axis, the input counts as flattened."""
    x = node.input(0)
    if node.attr("axis", None) is not None:
        axis = node.axis("axis", node.rank_of(x, node.output))
        return x.dims, axis
    if x.known_rank is None:
        node.data_dependent(node.output.has_rank(1)[0])
    return (x.size,), 0


@op("TopK")
def top_k(node: Site) -> None:
    """The axis gets size `k`, which is at most the input's."""
    x, given = node.input(0), node.optional(1)
    if given:
        given.has_shape([1])
    if x.known_rank is None:
        node.same_rank(x, *node.outputs)
    axis = node.axis("axis", x.rank, -1)
    dims = node.computed_shape(node.output, with_dim(x.dims, axis, only_int(given) if given else node.attr("k")))
    node.require(dims[axis] <= x.dim(axis))
    node.out(1).has_shape(dims)


@op("Unique")
def unique(node: Site) -> None:
    """The number of distinct entries is at most that of all entries, and is 0 only if there are none."""
    dims, axis = _entries(node)
    x, total = node.input(0), dims[axis]
    cannot_repeat = node.known_constant(minimum(total, 2)) in (0, 1)
    distinct = total if cannot_repeat else None
    if (
        x.elements
        and all(isinstance(item, int | float) for item in x.elements)
        and (array := element_array(x)) is not None
    ):
        rows = np.moveaxis(array if len(dims) > 1 else array.ravel(), axis, 0)
        distinct = len({tuple(row) for row in rows.reshape(len(rows), -1)})
    node.output.has_shape(with_dim(dims, axis, distinct))
    found = node.output.dim(axis)
    node.data_dependent(found, at_most=total, at_least=minimum(total, 1))
    for output, length in zip(node.outputs[1:], (found, total, found)):
        output.has_shape([length])


@op("Compress", differs="The condition may have any rank, and may be longer than the axis.")
def compress(node: Site) -> None:
    """The axis keeps one entry for each true element of the condition that lies within it."""
    dims, axis = _entries(node)
    condition, total = node.input(1), dims[axis]
    node.output.has_shape(with_dim(dims, axis, _true_count(condition, total)))
    node.data_dependent(node.output.dim(axis), at_most=total)
    node.require(node.output.dim(axis) <= condition.size)


def _true_count(condition: Tensor, within: Dim) -> Dim | None:
    """How many of the first `within` elements are true; None if that depends on data."""
    flags, fill = condition.elements, fill_value(condition)
    if isinstance(fill, int):
        return minimum(condition.size, within) if fill else 0
    if flags is None or not all(isinstance(flag, int) for flag in flags):
        return None
    count: Dim = 0
    start = 0
    for flag, run in groupby(flags):
        end = start + len(list(run))
        count += minimum(end, within) - minimum(start, within) if flag else 0
        start = end
    return count


@op("NonMaxSuppression")
def non_max_suppression(node: Site) -> None:
    """A row of three indices per kept box; each image and class keeps at most the given number, by default none."""
    boxes, scores, given = node.input(0), node.input(1), node.optional(2)
    boxes.has_shape([None, None, 4])
    batch, count, _ = boxes.dims
    scores.has_shape([batch, None, count])
    limit = only_int(given) if given else 0
    each = minimum(maximum(limit, 0), count) if limit is not None else count
    most = batch * scores.dim(1) * each
    node.output.has_shape([0 if most == 0 else None, 3])
    node.data_dependent(node.output.dim(0), at_most=most)
