"""Quantizing, and arithmetic on quantized tensors."""

from __future__ import annotations

from infer.dims import Dim
from infer.facts import type_number
from infer.kit import FLOAT, INT32, UINT8, Site, at_least_rank, like_concat, positive_int, reduced_dims, relate
from infer.ops.microsoft import contrib

_SHAPE_KEEPING = {
    "DequantizeLinear": "Q[...] T Q -> T[...]",
    "QLinearLeakyRelu": "Q[...] float32 Q float32 Q -> Q[...]",
    "QLinearSigmoid": "Q[...] float32 Q float32 Q -> Q[...]",
    "QLinearSoftmax": "Q[...] float32 Q float32 Q -> Q[...]",
    "QOrderedGelu": "int8[...] -> int8[...]",
    "QOrderedLayerNormalization": "int8[...] -> int8[...]",
    "QuantizeWithOrder": "[...] -> int8[...]",
}
_BROADCASTING = {
    "MulInteger": ("Q Q Q Q -> int32", (0, 2)),
    "QLinearAdd": ("Q float32 Q Q float32 Q float32 Q -> Q", (0, 3)),
    "QLinearMul": ("Q float32 Q Q float32 Q float32 Q -> Q", (0, 3)),
    "QLinearWhere": ("bool Q float32 Q Q float32 Q float32 Q -> Q", (0, 1, 4)),
}


@contrib(*_SHAPE_KEEPING)
def shape_keeping(node: Site) -> None:
    """Keeps the shape."""
    relate(node, _SHAPE_KEEPING[node.op_type])


@contrib("QuantizeLinear")
def quantize(node: Site) -> None:
    """Keeps the shape; the type is the zero point's, or uint8."""
    relate(node, f"T[...] T Q -> {'Q' if node.optional(2) else 'uint8'}[...]")


@contrib("DequantizeWithOrder")
def dequantize_with_order(node: Site) -> None:
    """Keeps the shape; `to` names the type."""
    node.output.has_type(node.attr("to"))
    relate(node, "int8[...] -> [...]")


@contrib("QuantizeBFP")
def quantize_blocks(node: Site) -> None:
    """The outputs are bytes, and the input's shape and strides."""
    relate(node, "-> uint8[?] int64[rank] int64[rank]", rank=node.input(0).known_rank)
    node.out(1).has_elements(node.input(0).dims)


@contrib("DequantizeBFP")
def dequantize_blocks(node: Site) -> None:
    """An input lists the output's dims."""
    node.output.has_type(node.attr("dtype", FLOAT))
    node.computed_shape(node.output, node.sizes(node.input(1)))


@contrib(*_BROADCASTING)
def broadcasting(node: Site) -> None:
    """The operands broadcast."""
    types, operands = _BROADCASTING[node.op_type]
    relate(node, types)
    node.output.has_shape(node.broadcast(*[node.input(index).dims for index in operands]))


@contrib("QLinearConcat")
def quantized_concat(node: Site) -> None:
    """As Concat; each part comes with its scale and its zero point."""
    parts = [node.input(index) for index in range(2, max(len(node.operands), 3), 3)]
    node.same_type(node.input(1), node.output)
    like_concat(node, parts, node.output, node.attr("axis"))


@contrib("QLinearReduceMean", "ReduceSumInteger")
def quantized_reduction(node: Site) -> None:
    """The listed axes, or all, become 1 or go."""
    x = node.input(0)
    if node.op_type == "QLinearReduceMean":
        node.same_type(x, node.output)
    elif x.dtype:
        node.output.has_type(type_number("uint32") if x.dtype == UINT8 else INT32)
    axes = [node.axis(axis, x.rank) for axis in node.attr("axes", None) or range(x.rank)]
    node.output.has_shape(reduced_dims(x.dims, axes, node.attr("keepdims", 1)))


@contrib("GatherBlockQuantized", differs="An index outside its axis is not an error.")
def gather_block_quantized(node: Site) -> None:
    """As Gather, with the scales' type; bytes that pack several values widen the last dim."""
    relate(node, "Q _ T Q -> T")
    data = node.input(0)
    dims = list(at_least_rank(node, data, 1))
    axis, per_byte = node.axis("gather_axis", len(dims), 0), max(8 // positive_int(node, "bits", 4), 1)
    output: list[Dim | None] = [*dims[:axis], *node.input(1).dims, *dims[axis + 1 :]]
    if axis < len(dims) - 1 and per_byte > 1 and data.dtype in (UINT8, 0):
        output[-1] = dims[-1] * per_byte if data.dtype else None
    node.output.has_shape(output)


@contrib("GatherPacked")
def gather_packed(node: Site) -> None:
    """Each index becomes a row of `K` values."""
    node.output.has_type(node.attr("output_dtype", type_number("bfloat16")))
    relate(node, "uint8[?, ?] [...] -> [..., K]")
