"""Operators that reduce or accumulate along axes."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from infer.dims import Dim, Expr, implies, product
from infer.facts.types import INT64, INTEGER_RANGES
from infer.kit.common import as_array, filled_with, listed, nonempty, numbers, rank_differs, scalar
from infer.kit.registry import op
from infer.ops.standard.values import elements, floats
from infer.solver.site import Site
from infer.solver.state import Sketch
from infer.solver.tensor import Tensor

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
    given = listed(node, 1, "axes")
    if not given and node.attr("noop_with_empty_axes", 0) == 1:
        node.same_shape(x, output)
        return
    if not given and not keep:
        output.has_rank(0)
    if keep or (given and len(given) == 1):
        rank_differs(x, output, 0 if keep else -1)
    fixed = numbers(node, given or range(x.rank))
    if fixed is None:
        if keep:
            node.computed_shape(output, [1 if dim == 1 else None for dim in x.dims])
        elif given and len(given) == 1:
            node.computed_shape(output, [None] * (x.rank - 1))
        return
    axes = sorted({node.axis(axis, x.rank) for axis in fixed})
    output.has_shape(reduced(x.dims, axes, keep))
    if node.op_type in _FOLDS and x.elements and (array := as_array(x)) is not None:
        rows = np.moveaxis(array, axes, range(-len(axes), 0)).reshape(node.constant(output.size), -1)
        output.has_elements(
            [(_fold if x.dtype in INTEGER_RANGES else _fold_floats)(node, row.tolist()) for row in rows]
        )
    elif node.op_type == "ReduceSum" and (fill := _small_fill(x)) is not None:
        filled_with(output, fill * product([x.dim(axis) for axis in axes]))


def _small_fill(x: Tensor) -> Dim | None:
    """What every element is, if sums of it cannot overflow."""
    sketch = x.sketch if x.dtype == INT64 else None
    fill = sketch.first if sketch and sketch.uniform else None
    return fill if isinstance(fill, int | Expr) and elements.largest_constant(fill) < 2**16 else None


def _fold(node: Site, row: list[Any]) -> Any:
    function, dtype = _FOLDS[node.op_type], node.output.dtype

    def step(a: Any, b: Any) -> Any:
        return None if a is None or b is None else elements.fit(node, function(node, dtype, a, b), dtype)

    # The runtime may accumulate in double precision, or saturate.
    result = None if any(isinstance(item, int) and abs(item) >= 2**31 for item in row) else reduce(step, row)
    exact = reduce(lambda a, b: function(node, dtype, a, b), row) if isinstance(result, int) else result
    return result if result == exact and not (isinstance(result, int) and abs(result) > 2**53) else None


def _fold_floats(node: Site, row: list[Any]) -> Any:
    """Only where the order of the steps makes no difference."""
    function, dtype, values = _FOLDS[node.op_type], node.output.dtype, [floats.as_exact(item) for item in row]
    if node.op_type == "ReduceSum" or dtype not in floats.EXACT_UP_TO:
        return None
    if not all(
        value and value.denominator == 1 and elements.largest_constant(value.numerator) < 2**24 for value in values
    ):
        return None
    return reduce(lambda a, b: a and function(node, dtype, a, b), values)


def reduced(dims: tuple[Dim, ...], axes: list[int], keep: bool) -> list[Dim]:
    return [1 if axis in axes else dim for axis, dim in enumerate(dims) if keep or axis not in axes]


@op("ArgMax", "ArgMin")
def arg_extreme(node: Site) -> None:
    """The axis, which is not empty, becomes 1 or goes."""
    x, keep = node.input(0), node.attr("keepdims", 1) == 1
    axis = node.axis("axis", rank_differs(x, node.output, 0 if keep else -1), 0)
    node.output.has_shape(reduced(x.dims, [axis], keep))
    node.require(implies(nonempty(node.output.dims), x.dim(axis) >= 1))


@op("CumProd", "CumSum", "LogCumSumExp")
def cumulative(node: Site) -> None:
    """Keeps the shape."""
    x = node.input(0)
    dims, axis = node.same_shape(x, node.output), scalar(given) if (given := node.optional(1)) else None
    if node.op_type != "CumSum" or not isinstance(axis, int):
        return
    if len(dims) == 1 and x.dtype == INT64 and x.elements and None not in x.elements:
        order = -1 if node.attr("reverse", 0) else 1
        sums = [elements.fit(node, total, INT64) for total in accumulate(x.elements[::order], initial=0)]
        node.output.has_elements((sums[:-1] if node.attr("exclusive", 0) else sums[1:])[::order])
    elif (fill := _small_fill(x)) is not None:
        counts = [1, dims[node.axis(axis, len(dims))]][:: -1 if node.attr("reverse", 0) else 1]
        first, last = (fill * (count - bool(node.attr("exclusive", 0))) for count in counts)
        node.output.has_sketch(Sketch(first, last))


@op("Hardmax", "LogSoftmax", "LpNormalization", "Softmax")
def along_axis(node: Site) -> None:
    """Keeps the shape, which must have the axis."""
    rank = len(node.same_shape(node.input(0), node.output))
    if node.attribute("axis") is not None:
        node.axis("axis", rank)
