"""Quantizing and dequantizing."""

from __future__ import annotations

from infer.dims import any_of, ceildiv, eq
from infer.kit import UINT8, Site, op, positive_int, require_one_element, with_dim

_ONE_SCALE = "A vector of one element counts as a scalar, in the scale and in the zero point."


@op("QuantizeLinear", differs=_ONE_SCALE)
def quantize(node: Site) -> None:
    """Keeps the shape, with a scale per tensor, axis entry or block; the type is `output_dtype` or the zero point's."""
    zero_point = node.optional(2)
    node.output.has_type(node.attr("output_dtype", 0) or (zero_point.dtype if zero_point else UINT8))
    _scaled(node)


@op("DequantizeLinear", differs=_ONE_SCALE)
def dequantize(node: Site) -> None:
    """Keeps the shape, with a scale per tensor, axis entry or block; the type is `output_dtype` or the scale's."""
    node.output.has_type(node.attr("output_dtype", 0) or node.input(1).dtype)
    _scaled(node)


def _scaled(node: Site) -> None:
    """The scale and the zero point have one entry for each block, one in all, or one for each entry of the axis."""
    dims = node.same_shape(node.input(0), node.output)
    scale, zero_point = node.input(1), node.optional(2)
    if node.attr("block_size", 0):
        axis = node.axis("axis", len(dims), 1)
        for tensor in filter(None, (scale, zero_point)):
            tensor.has_shape(with_dim(dims, axis, ceildiv(dims[axis], positive_int(node, "block_size"))))
    elif scale.rank == 0:
        require_one_element(node, zero_point)
    else:
        (count,) = scale.has_rank(1)
        axis = node.attr("axis", 1)
        fits_axis = -len(dims) <= axis < len(dims) and eq(count, dims[axis])
        node.require(any_of(eq(count, 1), fits_axis))
        if zero_point:
            node.equal(zero_point.size, count)


@op("DynamicQuantizeLinear")
def dynamic_quantize(node: Site) -> None:
    """Keeps the shape; the scale and the zero point are scalars."""
    node.out(1).has_rank(0)
    node.out(2).has_rank(0)
    node.same_shape(node.input(0), node.output)
