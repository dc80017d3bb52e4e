"""The transfer functions of the operators that sum, rank or count elements."""

from __future__ import annotations

from dataclasses import replace

from infer.dims import Dim, all_of, maximum, product
from infer.dims.forms import magnitude

from ..axes import axis_map
from .arithmetic import multiplied
from .lattice import FLOATS, ValueRange, greatest
from .transfer import RangeSite, bounds

_EXACT_IN_DOUBLES = 2**53


def _reduced_dims(site: RangeSite) -> list[Dim]:
    """Those along which the first input is reduced; all of its dims, if that is not known."""
    dims, found = site.node.input(0).dims, axis_map(site.node)
    if found is None:
        return list(dims)
    return [dim for dim, label in zip(dims, found.operands[0]) if label not in found.results[0]]


@bounds("ReduceMax ReduceMin")
def extreme(site: RangeSite) -> ValueRange | None:
    """Of no elements, the extreme is that of the type. Some kernels start from the largest finite number."""
    x = site.operand(0)
    if not x.is_finite or not site.knows(all_of(*[dim >= 1 for dim in _reduced_dims(site)])):
        return None
    return replace(x, low_attained=False) if site.node.op_type == "ReduceMax" else replace(x, high_attained=False)


@bounds("ReduceSum")
def total(site: RangeSite) -> ValueRange | None:
    if site.node.output.dtype in FLOATS:
        return _signed_sum(site)
    if axis_map(site.node) is None:
        return None
    x, count = site.operand(0).unattained, product(_reduced_dims(site))
    found = replace(x, low=x.low * count, high=x.high * count)
    # Some kernels sum integers as doubles.
    return found if max(magnitude(found.low), magnitude(found.high)) <= _EXACT_IN_DOUBLES else None


def _signed_sum(site: RangeSite) -> ValueRange | None:
    """Floats are summed in an order and a precision of the kernel's choice, which keeps only their sign."""
    x = site.operand(0)
    return ValueRange(low=0.0, nan=x.nan) if x.low >= 0 else ValueRange(high=0.0, nan=x.nan) if x.high <= 0 else None


@bounds("CumSum")
def running_total(site: RangeSite) -> ValueRange | None:
    node = site.node
    if node.output.dtype in FLOATS:
        return _signed_sum(site)
    axis = site.operand(1)
    if not axis.is_point or not isinstance(axis.low, int) or not -node.output.rank <= axis.low < node.output.rank:
        return None
    left_out = 1 if node.attr("exclusive", 0) else 0
    counts = ValueRange(1 - left_out, node.output.dims[axis.low] - left_out, False, True, True)
    return multiplied(site, site.operand(0).unattained, counts)


def _positions(length: Dim) -> ValueRange:
    return ValueRange(0, length - 1)


@bounds("ArgMax ArgMin")
def position(site: RangeSite) -> ValueRange | None:
    length = site.node.input(0).dims[site.node.attr("axis", 0)]
    return _positions(maximum(length, 1))


@bounds("TopK")
def top(site: RangeSite) -> list[ValueRange]:
    return [site.operand(0).unattained, _positions(site.node.input(0).dims[site.node.attr("axis", -1)])]


@bounds("NonZero")
def nonzero(site: RangeSite) -> ValueRange:
    return _positions(greatest(site.store, site.node.input(0).dims or [1]))


@bounds("NonMaxSuppression")
def kept_boxes(site: RangeSite) -> ValueRange:
    return _positions(greatest(site.store, site.node.input(1).dims))
