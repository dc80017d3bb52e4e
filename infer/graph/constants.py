"""Reading stored tensors. Inference reads only the small ones, so the file of the large ones may be absent."""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterable
from math import copysign, prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, SparseTensorProto, TensorProto

from ..errors import ModelError
from ..facts import Element
from ..facts.types import BOOL, DOUBLE, FLOAT, INT32, INT64, INTEGER_RANGES, STRING, numpy_type, type_bits
from .arrays import MAX_ARRAY_RANK, to_array
from .external import mapped_data, with_data

MAX_ELEMENTS = 256
"""Of a tensor whose integer or bool elements are followed."""

MAX_FLOAT_ELEMENTS = 16

_WORTH_MAPPING = 2**14

_FLOATS = (FLOAT, DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_RAW_FORMATS: dict[int, str] = {INT64: "q", INT32: "i", FLOAT: "f"}
_FIELDS: dict[int, str] = {INT64: "int64_data", INT32: "int32_data", FLOAT: "float_data"}


def element_limit(dtype: int) -> int:
    return MAX_ELEMENTS if dtype in INTEGER_RANGES or dtype == BOOL else MAX_FLOAT_ELEMENTS if dtype in _FLOATS else -1


def comparable(numbers: Iterable[float]) -> tuple[Element, ...]:
    """Facts are compared with `==`, which misjudges NaN and -0.0: those two count as unknown."""
    return tuple([x if x == x and (x or copysign(1, x) > 0) else None for x in numbers])


def constant_tensor(attribute: AttributeProto) -> TensorProto | None:
    """What a Constant node with this attribute holds. None for a sparse tensor, and for what is no Constant's."""
    match attribute.name:
        case "value":
            return attribute.t if attribute.HasField("t") else None
        case "value_int":
            return TensorProto(data_type=INT64, int64_data=[attribute.i])
        case "value_ints":
            return TensorProto(data_type=INT64, dims=[len(attribute.ints)], int64_data=attribute.ints)
        case "value_float":
            return TensorProto(data_type=FLOAT, float_data=[attribute.f])
        case "value_floats":
            return TensorProto(data_type=FLOAT, dims=[len(attribute.floats)], float_data=attribute.floats)
        case "value_string":
            return TensorProto(data_type=STRING, string_data=[attribute.s])
        case "value_strings":
            return TensorProto(data_type=STRING, dims=[len(attribute.strings)], string_data=attribute.strings)
    return None


def read_array(tensor: TensorProto, folder: Path | None) -> NDArray[Any]:
    """All of a tensor's data, wherever it is stored. Raises ModelError if it is absent or does not fit."""
    try:
        return to_array(with_data(tensor, folder))
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"cannot read the data of tensor '{tensor.name}': {error}") from None


def map_array(tensor: TensorProto, folder: Path | None) -> NDArray[Any]:
    """As `read_array`, but a large tensor in a file is not copied, and so cannot be written to."""
    count, bits = prod(tensor.dims), type_bits(tensor.data_type) or 0
    is_as_in_memory = bits >= 8 and sys.byteorder == "little" and len(tensor.dims) <= MAX_ARRAY_RANK
    if tensor.data_location == TensorProto.EXTERNAL and count > _WORTH_MAPPING and is_as_in_memory:
        data = mapped_data(tensor, folder)
        if data is not None and 8 * len(data) == count * bits and min(tensor.dims) > 0:
            return np.frombuffer(data, numpy_type(tensor.data_type)).reshape(tuple(tensor.dims))
    return read_array(tensor, folder)


def read_elements(tensor: TensorProto, count: int, folder: Path | None) -> tuple[Element, ...] | None:
    """None if the tensor is large or of too high a rank, or its data is in a file that is not in `folder`."""
    dtype = tensor.data_type
    if count > element_limit(dtype) or len(tensor.dims) > MAX_ARRAY_RANK:
        return None
    if tensor.data_location == TensorProto.EXTERNAL:
        try:
            tensor = with_data(tensor, folder)
        except ModelError:
            return None
    try:
        if dtype in _RAW_FORMATS and (raw := tensor.raw_data):
            elements = struct.unpack(f"<{count}{_RAW_FORMATS[dtype]}", raw)
        elif dtype in _FIELDS and len(listed := getattr(tensor, _FIELDS[dtype])) == count:
            elements = tuple(listed[:])
        else:
            elements = tuple(to_array(tensor).ravel().tolist())
    except (struct.error, ValueError, TypeError):
        raise ModelError(f"the data of tensor '{tensor.name}' does not fit its shape {list(tensor.dims)}") from None
    return comparable(elements) if dtype in _FLOATS else elements


def read_sparse_elements(sparse: SparseTensorProto, folder: Path | None) -> tuple[Element, ...] | None:
    count, dtype = prod(sparse.dims), sparse.values.data_type
    if count > element_limit(dtype) or len(sparse.dims) > MAX_ARRAY_RANK:
        return None
    values, indices = (read_elements(part, prod(part.dims), folder) for part in (sparse.values, sparse.indices))
    if values is None or indices is None:
        return None
    dense = np.full(list(sparse.dims), False if dtype == BOOL else 0.0 if dtype in _FLOATS else 0, object)
    try:
        positions = np.array(indices, np.int64).reshape(list(sparse.indices.dims))
        if positions.ndim == 1:
            dense.reshape(-1)[positions] = values
        else:
            dense[tuple(positions.T)] = values
    except (IndexError, ValueError):
        raise ModelError(f"the indices of sparse tensor '{sparse.values.name}' do not fit its shape") from None
    return tuple(dense.ravel().tolist())
