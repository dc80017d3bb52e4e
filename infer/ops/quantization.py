"""Quantizing and dequantizing."""

from __future__ import annotations

from ..facts.types import UINT8
from ..solver.site import Site
from .registry import op


@op("QuantizeLinear")
def quantize(node: Site) -> None:
    """Keeps the shape; the type is the zero point's, `output_dtype`, or uint8."""
    zero_point = node.optional(2)
    node.output.has_type(node.attr("output_dtype", 0) or (zero_point.dtype if zero_point else UINT8))
    node.same_shape(node.input(0), node.output)


@op("DequantizeLinear")
def dequantize(node: Site) -> None:
    """Keeps the shape; the type is `output_dtype`, or the scale's."""
    node.output.has_type(node.attr("output_dtype", 0) or node.input(1).dtype)
    node.same_shape(node.input(0), node.output)


@op("DynamicQuantizeLinear")
def dynamic_quantize(node: Site) -> None:
    """Keeps the shape; the scale and the zero point are scalars."""
    node.out(1).has_rank(0)
    node.out(2).has_rank(0)
    node.same_shape(node.input(0), node.output)
