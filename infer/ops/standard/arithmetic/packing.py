"""Narrow codes packed into words, and quantized blocks packed into bytes."""

from __future__ import annotations

from math import prod

from onnx import TensorProto

from infer.dims import Dim, ceildiv
from infer.kit import FLOAT, UINT8, Site, divide_evenly, only_int, op, positive_int, require_one_element, with_dim

_BYTES_BY_BLOCK = {
    32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17},
    64: {"nvfp4": 36, "q2_0": 18},
    128: {"q1_0": 18},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292, "tq1_0": 54, "tq2_0": 66}
    | {"iq1_s": 50, "iq1_m": 56, "iq2_xxs": 66, "iq2_xs": 74, "iq2_s": 82, "iq3_xxs": 98, "iq3_s": 110, "iq4_xs": 136},
}
_BLOCKS = {f"gguf:{name}": (block, size) for block, sizes in _BYTES_BY_BLOCK.items() for name, size in sizes.items()}
"""By format, the elements of a block and the bytes that hold them."""

_WORD_BITS: dict[int, int] = {UINT8: 8, TensorProto.UINT32: 32}


def _words(node: Site, codes: Dim, word_type: int) -> Dim | None:
    """How many words hold a row of codes; None while their type is unknown."""
    if node.attr("bits", None) is not None:
        group, width = 1, positive_int(node, "bits")
    else:
        group = positive_int(node, "group_size")
        if group > 63:
            node.malformed(f"a group of {group} codes does not fit an int64")
        width = (positive_int(node, "radix") ** group - 1).bit_length()
    bits = _WORD_BITS.get(word_type)
    return ceildiv(ceildiv(codes, group) * width, bits) if bits else None


@op("Pack")
def pack(node: Site) -> None:
    """The axis shrinks to the words that hold its codes."""
    x, output = node.input(0), node.output
    output.has_type(node.attr("output_type", UINT8))
    axis = node.axis("axis", node.rank_of(x, output), -1)
    output.has_shape(with_dim(x.dims, axis, _words(node, x.dim(axis), output.dtype)))


@op("Unpack")
def unpack(node: Site) -> None:
    """The axis grows to `count` codes, which must fill its words."""
    x, count = node.input(0), node.input(1)
    require_one_element(node, count)
    axis = node.axis("axis", node.rank_of(x, node.output), -1)
    dims = node.computed_shape(node.output, with_dim(x.dims, axis, only_int(count)))
    x.has_shape(with_dim(dims, axis, _words(node, dims[axis], x.dtype)))


@op("DequantizePacked")
def dequantize_packed(node: Site) -> None:
    """The attributes give the type and the shape; the input holds the bytes of exactly that many blocks."""
    shape, layout = node.attr("shape"), _BLOCKS.get(node.attr("format"))
    if not shape:
        node.malformed("'shape' must have at least one dim")
    node.output.has_type(node.attr("output_dtype", FLOAT))
    node.output.has_shape(shape)
    if layout is None:
        node.input(0).has_rank(1)
        return
    block_elements, block_bytes = layout
    blocks = prod(shape[:-1]) * divide_evenly(node, shape[-1], block_elements)
    node.input(0).has_shape([blocks * block_bytes])
