"""Quantizing, dequantizing, and the products of quantized matrices."""

from __future__ import annotations

from onnx import TensorProto

from infer.dims import Dim, any_of, ceildiv, eq
from infer.graph import FLOAT

from ...algebra.casts import INTEGERS
from ..application import Application
from .body import INT32, MICROSOFT, Composition, common_type, composite, flag, only_dims, requires_dims

INT8, UINT8 = TensorProto.INT8, TensorProto.UINT8
_BYTES = (INT8, UINT8)
_ONE_NUMBER = ((), (1,))


def _has_since(node: Application, opset: int) -> bool:
    """ONNX Runtime's own operators had axes and 16-bit types before the standard ones."""
    return node.opset >= opset or node.source.domain == MICROSOFT


def _levels(node: Application) -> tuple[int, ...]:
    return (*_BYTES, TensorProto.INT16, TensorProto.UINT16) if _has_since(node, 21) else _BYTES


def _scale_and_zero_point(node: Application, body: Composition) -> list[str]:
    """As floats that broadcast to the first input. A vector of one element counts as a scalar on any axis."""
    dims, counts = node.dims(0), node.dims(1)
    axis = node.attr("axis", 1) if _has_since(node, 13) else 1
    block = node.attr("block_size", 0) if node.opset >= 21 else 0
    parameters = [body.input(1), body.cast(body.input(2), FLOAT)]
    if not block and counts in _ONE_NUMBER:
        only_dims(node, 2, *_ONE_NUMBER)
        return [body.reshape(x) if x and node.input(at).rank else x for at, x in enumerate(parameters, 1)]
    node.only_if(_has_since(node, 13) and block >= 0, "it is malformed")
    [axis] = node.axes([axis], len(dims))
    only_dims(node, 2, counts)
    if block:
        only_dims(node, 1, (*dims[:axis], ceildiv(dims[axis], block), *dims[axis + 1 :]))
        node.only_if(node.op_type == "DequantizeLinear", "runtimes disagree on large values in blocks")
        # The kernel refuses blocks where it sees a single scale.
        node.needs(len(dims) > 1 or counts[0] >= 2)
        return [x and body.part(body.repeated(x, counts, axis, block), axis, 0, dims[axis]) for x in parameters]
    node.only_if(len(counts) == 1, "its scale is not a vector")
    node.requires(any_of(eq(counts[0], dims[axis]), eq(counts[0], 1)))
    return [x and body.reshape(x, *counts, *[1] * (len(dims) - axis - 1)) for x in parameters]


def _quantized(body: Composition, x: str, scale: str, zero_point: str, dtype: int) -> str:
    steps = body.plus(body.add("Round", body.add("Div", x, scale)), zero_point)
    return body.cast(body.add("Clip", steps, *[body.constant(limit, FLOAT) for limit in INTEGERS[dtype]]), dtype)


@composite("", "QuantizeLinear", rounds=False, since=10)
@composite(MICROSOFT, "QuantizeLinear", rounds=False)
def quantize(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT], (0, 1))
    stated = node.attr("output_dtype", 0) if node.opset >= 21 else 0
    dtype = node.input(2).dtype if node.optional(2) else stated or UINT8
    node.only_if(dtype in _levels(node) and stated in (0, dtype), "its type is not covered")
    if node.opset >= 19:
        # Only 8-bit floats can do without saturation.
        flag(node, "saturate", 1)
    if node.opset >= 23:
        node.only_if(node.attr("precision", 0) in (0, FLOAT), "it divides in another type")
    scale, zero_point = _scale_and_zero_point(node, body)
    return _quantized(body, body.input(0), scale, zero_point, dtype)


@composite("", "DequantizeLinear", rounds=False, since=10)
@composite(MICROSOFT, "DequantizeLinear", rounds=False)
def dequantize(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT], [1])
    if common_type(node, [*_levels(node), INT32], (0, 2)) == INT32 and (given := node.optional(2)):
        node.only_if(given.array is not None and not given.array.any(), "its zero point may not be 0")
    if node.opset >= 23:
        node.only_if(node.attr("output_dtype", 0) in (0, FLOAT), "its type is not covered")
    scale, zero_point = _scale_and_zero_point(node, body)
    return body.add("Mul", body.minus(body.cast(body.input(0), FLOAT), zero_point), scale)


@composite("", "DynamicQuantizeLinear", rounds=False, since=11)
def dynamic_quantize(node: Application, body: Composition) -> list[str]:
    """Unlike the schema's body, the kernel gives a tensor of zeros the scale 1."""
    common_type(node, [FLOAT])
    x, zero, one, top = body.input(0), *[body.constant(value, FLOAT) for value in (0, 1, 255)]
    low, high = (body.add(end, body.add(f"Reduce{end}", x, keepdims=0), zero) for end in ("Min", "Max"))
    step = body.add("Div", body.add("Sub", high, low), top)
    scale = body.add("Where", body.add("Greater", high, low), step, one)
    zero_point = body.add("Round", body.add("Clip", body.add("Neg", body.add("Div", low, scale)), zero, top))
    return [_quantized(body, x, scale, zero_point, UINT8), scale, body.cast(zero_point, UINT8)]


def _columns(node: Application) -> Dim:
    """Of the weights. The kernels check little where the product is empty."""
    node.only_if(node.input(0).rank >= 2 and node.input(1).rank == 2, "its ranks are not covered")
    depth, columns = node.dims(1)
    node.only_if(node.holds(depth >= 1), "its sums may be empty")
    requires_dims(node, 1, node.dims(0)[-1], columns)
    return columns


@composite("", "MatMulInteger", rounds=False, since=10)
def matmul_integer(node: Application, body: Composition) -> str:
    """Processors without VNNI saturate the sums of unsigned times signed bytes, so those stay an unknown function."""
    common_type(node, _BYTES)
    only_dims(node, 2, *_ONE_NUMBER)
    only_dims(node, 3, *_ONE_NUMBER, [_columns(node)])
    a, b, a_zero, b_zero = (body.cast(body.input(position), INT32) for position in range(4))
    return body.add("MatMul", body.minus(a, a_zero), body.minus(b, b_zero))


def _rescaled(body: Composition, product: str, a_scale: str, b_scale: str, bias: str) -> str:
    return body.plus(body.add("Mul", body.cast(product, FLOAT), body.add("Mul", a_scale, b_scale)), bias)


@composite(MICROSOFT, "DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: Application, body: Composition) -> str:
    common_type(node, [FLOAT], (0, 2, 4))
    common_type(node, _BYTES, (1, 3))
    columns = _columns(node)
    node.only_if(node.optional(2), "it lacks a scale")
    for position in (2, 3):
        only_dims(node, position, *_ONE_NUMBER, [columns])
    only_dims(node, 4, [columns])
    a, a_scale, a_zero = body.add_with_outputs(3, "DynamicQuantizeLinear", body.input(0))
    product = body.add("MatMulInteger", a, body.input(1), a_zero, body.input(3))
    return _rescaled(body, product, a_scale, body.input(2), body.input(4))


@composite(MICROSOFT, "MatMulIntegerToFloat")
def matmul_integer_to_float(node: Application, body: Composition) -> str:
    """The two scales may come in either order, and at most one of them has an entry for each column."""
    common_type(node, [FLOAT], (2, 3, 6))
    is_signed = common_type(node, _BYTES, (0, 4)) == INT8
    common_type(node, [INT8] if is_signed else _BYTES, (1, 5))
    columns = _columns(node)
    node.only_if(node.optional(3), "it lacks a scale")
    single, other = (2, 3) if node.dims(2) in _ONE_NUMBER else (3, 2)
    for position in (single, 4):
        only_dims(node, position, *_ONE_NUMBER)
    for position in (other, 5):
        only_dims(node, position, *_ONE_NUMBER, [columns])
    only_dims(node, 6, [columns])
    product = body.add("MatMulInteger", *map(body.input, (0, 1, 4, 5)))
    return _rescaled(body, product, body.input(2), body.input(3), body.input(6))
