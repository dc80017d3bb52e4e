"""Converting between stored tensors and arrays, with the same result on every supported release of onnx.

The types that numpy lacks, such as bfloat16, are those of ml_dtypes. onnx 1.18 gives their bit patterns as integers
instead, which arithmetic would take for the values.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from ..errors import ModelError
from ..facts.types import ML_DTYPES, numpy_type, type_bits, type_number

MAX_ARRAY_RANK = 64
"""The limit of numpy."""


def to_array(tensor: TensorProto) -> NDArray[Any]:
    """Of a tensor that holds its own data. Raises ModelError if no array can have its rank."""
    if len(tensor.dims) > MAX_ARRAY_RANK:
        subject = f"tensor '{tensor.name}'" if tensor.name else "a constant"
        raise ModelError(f"{subject} has rank {len(tensor.dims)}, and data is read only up to rank {MAX_ARRAY_RANK}")
    array = numpy_helper.to_array(tensor)
    if not holds_bit_patterns(array):
        return array
    if tensor.data_type in (TensorProto.INT4, TensorProto.UINT4):
        return array.view(np.int8).astype(numpy_type(tensor.data_type))
    return array.view(numpy_type(tensor.data_type))


def from_array(array: NDArray[Any], name: str = "") -> TensorProto:
    dtype = type_number(array.dtype)
    if dtype not in ML_DTYPES:
        return numpy_helper.from_array(array, name)
    if type_bits(dtype) == 4:
        # Two elements share a byte, the first in its low half.
        halves = np.pad(array.ravel().view(np.uint8) & 0x0F, (0, array.size % 2))
        data = (halves[::2] | halves[1::2] << 4).tobytes()
    else:
        data = array.view(f"u{array.itemsize}").astype(f"<u{array.itemsize}").tobytes()
    return TensorProto(name=name or None, data_type=dtype, dims=array.shape, raw_data=data)


def holds_bit_patterns(array: NDArray[Any]) -> bool:
    """Whether it has one of the integer types with a named field, in which onnx 1.18 keeps what numpy lacks."""
    return array.dtype.names is not None
