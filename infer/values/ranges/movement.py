"""The transfer functions of the operators that make, move or choose elements."""

from __future__ import annotations

from dataclasses import replace

from infer.dims import all_of, eq
from infer.graph import constant_tensor

from .lattice import FLOATS, ValueRange, join, point
from .transfer import RangeSite, bounds, stored_range

KEEPING = "Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile DepthToSpace SpaceToDepth"
"""An output that is not empty has every element of the first input, and no other."""

PICKING = "Slice Split Gather GatherElements GatherND Compress"
"""An output has some of the elements of the first input."""


@bounds(KEEPING)
def kept(site: RangeSite) -> ValueRange:
    return site.operand(0)


@bounds(PICKING, microsoft="GatherND")
def picked(site: RangeSite) -> list[ValueRange]:
    x = site.operand(0)
    return [x if takes_all(site, output) else x.unattained for output in range(len(site.node.results))]


def takes_all(site: RangeSite, output: int) -> bool:
    """Whether an output of a node that picks elements has all of them."""
    node = site.node
    source, result = node.input(0), node.results[output]
    if node.op_type not in ("Slice", "Split") or source.known_rank is None or result.known_rank is None:
        return False
    return site.knows(all_of(*map(eq, source.dims, result.dims)))


@bounds("Concat")
def concat(site: RangeSite) -> ValueRange:
    parts = site.node.operands
    return join(site.store, list(map(site.operand, range(len(parts)))), list(map(site.has_elements, parts)))


@bounds("Where")
def where(site: RangeSite) -> ValueRange:
    condition = site.operand(0)
    if condition.is_point and condition.low in (0, 1):
        return site.operand(1 if condition.low else 2)
    # Where both choices are the same everywhere, they are met as surely as the condition takes each value.
    chosen = [site.operand(1), site.operand(2)]
    taken = [condition.high == 1 and condition.high_attained, condition.low == 0 and condition.low_attained]
    return join(site.store, chosen, [is_taken and own.is_point for own, is_taken in zip(chosen, taken)])


@bounds("Pad")
def pad(site: RangeSite) -> ValueRange:
    node, x = site.node, site.operand(0)
    fill = site.optional(2, point(node.attr("value", 0)))
    return join(site.store, [x, fill]) if node.attr("mode", "constant") == "constant" else x.unattained


@bounds("Trilu", microsoft="Trilu")
def triangle(site: RangeSite) -> ValueRange:
    return join(site.store, [site.operand(0), point(0)])


@bounds("Scatter ScatterElements ScatterND")
def scatter(site: RangeSite) -> ValueRange | None:
    if site.node.attr("reduction", "none") != "none":
        return None
    return join(site.store, [site.operand(0), site.operand(2)])


@bounds("OneHot")
def one_hot(site: RangeSite) -> ValueRange:
    return site.operand(2).unattained


@bounds("EyeLike Hardmax")
def zeros_and_ones(site: RangeSite) -> ValueRange:
    return ValueRange(0, 1)


@bounds("Constant ConstantOfShape")
def constant(site: RangeSite) -> ValueRange | None:
    stored = next(map(constant_tensor, site.node.attributes.values()), None)
    return None if stored is None else stored_range(stored, site.node.output)


@bounds("Shape Size")
def size(site: RangeSite) -> ValueRange:
    return ValueRange(0, 2**63 - 1)


@bounds("Range")
def range_(site: RangeSite) -> ValueRange | None:
    output = site.node.output
    if output.dtype in FLOATS:
        return None
    start, limit, step = map(site.operand, range(3))
    is_rising = site.at_most(0, step.low)
    if not is_rising and not site.at_most(step.high, 0):
        return None
    if start.is_point and step.is_point and limit.is_point:
        last = limit.low - step.low if step.low in (1, -1) else start.low + (output.dim(0) - 1) * step.low
        low, high = (start.low, last) if is_rising else (last, start.low)
        return ValueRange(low, high, False, True, True)
    # The length is computed in doubles, so of huge numbers the last element may pass the limit.
    if not all(site.at_most(-(2**52), end.low) and site.at_most(end.high, 2**52) for end in (start, limit)):
        return None
    if is_rising:
        return replace(start, high=limit.high - 1, high_attained=False)
    return replace(start, low=limit.low + 1, low_attained=False)
