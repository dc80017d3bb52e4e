"""Positions that a CumSum counts from a mask. They reach the length of a sequence only where nothing is padded."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from infer.solver import Pending, Site, Tensor
from infer.solving import Solution

from ..axes import sliced_axes
from .lattice import ValueRange, at_most, point
from .movement import KEEPING
from .tracing import Ranges

_SAME_ELEMENTS = frozenset({*KEEPING.split(), "Cast"})
_ORDER_KEEPING = frozenset({"Add", "Cast", "Clip", "Identity", "Max", "Min", "Mul", "Sub", "Where"})


def unpadded(solution: Solution, nodes: Sequence[Site], ranges: Ranges) -> Ranges | None:
    """The ranges in the runs in which each mask that is summed is all ones. None if there is no such mask."""
    masks = [_mask_behind(node.input(0), ranges) for node in nodes if node.op_type == "CumSum"]
    given = {mask: point(1) for mask in masks if mask and _may_be_one(mask, ranges.of(mask))}
    if not given:
        return None
    given = ranges.given | given
    full = Ranges(solution, given, ordinary_sizes=True)
    for node in nodes:
        if node.op_type == "Slice" and _keeps_the_greatest(node, full):
            given[node.output] = ValueRange(high=full.of(node.input(0)).high, high_attained=True)
    return Ranges(solution, given, ordinary_sizes=True)


def _source(tensor: Tensor) -> Tensor:
    while tensor.producer and tensor.producer.op_type in _SAME_ELEMENTS:
        tensor = tensor.producer.input(0)
    return tensor


def _mask_behind(summed: Tensor, ranges: Ranges) -> Tensor | None:
    """An input that is named a mask, or the test that an input's elements are not the padding token."""
    mask = _source(summed)
    if mask.is_input:
        return mask if "mask" in mask.name.lower() else None
    test = mask.producer.input(0).producer if mask.producer and mask.producer.op_type == "Not" else None
    if test is None or test.op_type != "Equal":
        return None
    tokens = [tensor for tensor in test.operands if not ranges.of(tensor).is_point]
    return mask if len(tokens) == 1 and _source(tokens[0]).is_input else None


def _may_be_one(mask: Tensor, found: ValueRange) -> bool:
    store = mask.engine.store
    return not found.is_point and not found.low_attained and at_most(store, 1, found.high)


def _keeps_the_greatest(node: Site, ranges: Ranges) -> bool:
    """Whether a Slice takes the end of a running total, as a decoder does to drop the positions of its cache."""
    x, ends = node.input(0), node.optional(2)
    with suppress(Pending):
        axis = _rising_axis(x, ranges)
        if axis is not None and ends and sliced_axes(node) == {axis % x.rank: 1} and ranges.of(x).high_attained:
            end = ranges.of(ends)
            return end.is_point and at_most(node.engine.store, x.dims[axis], end.low)
    return False


def _rising_axis(tensor: Tensor, ranges: Ranges) -> int | None:
    """Counted from the end, an axis along which the elements are known not to fall."""
    while (node := tensor.producer) and node.op_type in _ORDER_KEEPING:
        varied = [operand for operand in node.inputs if not ranges.of(operand).is_point]
        constants = [ranges.of(operand).low for operand in node.inputs if operand not in varied]
        if len(varied) != 1 or (node.op_type == "Mul" and not at_most(node.engine.store, 0, constants[0])):
            return None
        is_first = varied[0] is node.input(0)
        if (node.op_type == "Sub" and not is_first) or (node.op_type == "Where" and is_first):
            return None
        tensor = varied[0]
    if node is None or node.op_type != "CumSum" or node.attr("reverse", 0):
        return None
    axis = ranges.of(node.input(1))
    is_rising = axis.is_point and isinstance(axis.low, int) and ranges.of(node.input(0)) == point(1)
    return axis.low % tensor.rank - tensor.rank if is_rising else None
