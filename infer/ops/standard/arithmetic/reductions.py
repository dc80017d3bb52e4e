"""Operators that reduce or accumulate along axes."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from infer.dims import Dim, Expr, implies, product
from infer.kit import (
    INT64,
    INTEGER_RANGES,
    Site,
    Sketch,
    Tensor,
    element_array,
    fill_value,
    filled_with,
    input_or_attribute,
    known_constants,
    nonempty,
    only_element,
    op,
    reduced_dims,
    source_rank,
)
from infer.ops.standard.values import elements, floats

_FOLDS: dict[str, elements.Function] = {
    "ReduceMax": elements.larger,
    "ReduceMin": elements.smaller,
    "ReduceProd": elements.multiply,
    "ReduceSum": elements.add,
}


@op(*_FOLDS, "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare")
def reduce_axes(node: Site) -> None:
    """The listed axes, or all, become 1 or go."""
    x, output, keep = node.input(0), node.output, node.attr("keepdims", 1) == 1
    given = input_or_attribute(node, 1, "axes")
    if not given and node.attr("noop_with_empty_axes", 0) == 1:
        node.same_shape(x, output)
        return
    if not given and not keep:
        output.has_rank(0)
    if keep or (given and len(given) == 1):
        source_rank(node, x, output, 0 if keep else -1)
    fixed = known_constants(node, given or range(x.rank))
    if fixed is None:
        if keep:
            node.computed_shape(output, [1 if dim == 1 else None for dim in x.dims])
        elif given and len(given) == 1:
            node.computed_shape(output, [None] * (x.rank - 1))
        return
    axes = sorted({node.axis(axis, x.rank) for axis in fixed})
    output.has_shape(reduced_dims(x.dims, axes, keep))
    if node.op_type in _FOLDS:
        _reduce_elements(node, x, axes)


def _reduce_elements(node: Site, x: Tensor, axes: list[int]) -> None:
    output = node.output
    if x.elements and (array := element_array(x)) is not None:
        rows = np.moveaxis(array, axes, range(-len(axes), 0)).reshape(node.constant(output.size), -1)
        fold = _fold_integers if x.dtype in INTEGER_RANGES else _fold_floats
        output.has_elements([fold(node, row.tolist()) for row in rows])
    elif node.op_type == "ReduceSum" and (fill := _small_fill(x)) is not None:
        filled_with(output, elements.fit(node, fill * product([x.dim(axis) for axis in axes]), INT64))


def _small_fill(x: Tensor) -> Dim | None:
    """What every element is, if sums of it stay exact in double precision."""
    fill = fill_value(x) if x.dtype == INT64 else None
    return fill if isinstance(fill, int | Expr) and elements.largest_constant(fill) < 2**16 else None


def _fold_integers(node: Site, row: list[Any]) -> Any:
    """The runtime may accumulate in double precision, or saturate, so only results that neither changes are known."""
    function, dtype = _FOLDS[node.op_type], node.output.dtype
    if any(isinstance(item, int) and abs(item) >= 2**31 for item in row):
        return None

    def stored_step(a: Any, b: Any) -> Any:
        return None if a is None or b is None else elements.fit(node, function(node, dtype, a, b), dtype)

    result = reduce(stored_step, row)
    if not isinstance(result, int):
        return result
    without_overflow = reduce(lambda a, b: function(node, dtype, a, b), row)
    return result if result == without_overflow and abs(result) <= 2**53 else None


def _fold_floats(node: Site, row: list[Any]) -> Any:
    """Only where the order of the steps makes no difference."""
    function, dtype = _FOLDS[node.op_type], node.output.dtype
    if node.op_type == "ReduceSum" or dtype not in floats.EXACT_UP_TO:
        return None
    values = [floats.as_exact(item) for item in row]
    for value in values:
        if value is None or value.denominator != 1 or elements.largest_constant(value.numerator) >= 2**24:
            return None
    return reduce(lambda a, b: a and function(node, dtype, a, b), values)


@op("ArgMax", "ArgMin")
def arg_extreme(node: Site) -> None:
    """The axis, which is not empty, becomes 1 or goes."""
    x, keep = node.input(0), node.attr("keepdims", 1) == 1
    axis = node.axis("axis", source_rank(node, x, node.output, 0 if keep else -1), 0)
    node.output.has_shape(reduced_dims(x.dims, [axis], keep))
    node.require(implies(nonempty(node.output.dims), x.dim(axis) >= 1))


@op("CumProd", "CumSum", "LogCumSumExp")
def cumulative(node: Site) -> None:
    """Keeps the shape."""
    x = node.input(0)
    node.same_shape(x, node.output)
    axis = only_element(node.optional(1))
    if node.op_type == "CumSum" and isinstance(axis, int):
        _running_sums(node, x, axis)


def _running_sums(node: Site, x: Tensor, axis: int) -> None:
    order = -1 if node.attr("reverse", 0) else 1
    is_exclusive = bool(node.attr("exclusive", 0))
    if x.rank == 1 and x.dtype == INT64 and x.elements and None not in x.elements:
        from_zero = [elements.fit(node, total, INT64) for total in accumulate(x.elements[::order], initial=0)]
        sums = from_zero[:-1] if is_exclusive else from_zero[1:]
        node.output.has_elements(sums[::order])
    elif (fill := _small_fill(x)) is not None:
        length = x.dim(node.axis(axis, x.rank))
        counts = [0, length - 1] if is_exclusive else [1, length]
        node.output.has_sketch(Sketch(*[elements.fit(node, fill * count, INT64) for count in counts[::order]]))


@op("Hardmax", "LogSoftmax", "LpNormalization", "Softmax")
def along_axis(node: Site) -> None:
    """Keeps the shape, which must have the axis."""
    rank = len(node.same_shape(node.input(0), node.output))
    if node.attr("axis", None) is not None:
        node.axis("axis", rank)
