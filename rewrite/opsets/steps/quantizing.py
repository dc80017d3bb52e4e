"""QuantizeLinear and DequantizeLinear."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from infer.graph import numpy_type

from ...errors import Skipped
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dims_of
from ..history import downward


@downward(13, "DequantizeLinear", "QuantizeLinear")
def check_one_scale(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.operand(1).size != 1:
        raise Skipped(f"{form.op_type} has no scale for each channel before opset 13")
    form.take("axis")


@downward(19, "QuantizeLinear")
def drop_saturation(form: NodeForm, new: ConvertingBuilder) -> None:
    """It bears only on 8-bit floats, which came with it."""
    form.take("saturate")


@downward(21, "QuantizeLinear")
def type_by_zero_point(form: NodeForm, new: ConvertingBuilder) -> None:
    dtype = form.take("output_dtype")
    if form.input(2) is None and dtype not in (0, TensorProto.UINT8):
        dims = dims_of(form.operand(1))
        if not all(isinstance(dim, int) for dim in dims):
            raise Skipped("it needs a zero point to state its type, and the shape of its scale is not fixed")
        form.set_input(2, new.constant(np.zeros(dims, numpy_type(dtype)), name="zero_point"))


@downward(23, "DequantizeLinear", "QuantizeLinear")
def type_by_scale(form: NodeForm, new: ConvertingBuilder) -> None:
    name = "precision" if form.op_type == "QuantizeLinear" else "output_dtype"
    if form.attr(name) == form.operand(1).dtype:
        form.take(name)
