"""Reading the elements of small stored tensors. Large ones are never read, so their file may be absent."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from math import copysign, prod
from pathlib import Path

import numpy as np
from onnx import SparseTensorProto, TensorProto, checker, external_data_helper, numpy_helper

from ..errors import ModelError
from ..facts import Element
from ..facts.types import BOOL, DOUBLE, FLOAT, INT32, INT64, INTEGER_RANGES

MAX_ELEMENTS = 256
"""Of a tensor whose integer or bool elements are followed."""

MAX_FLOAT_ELEMENTS = 16

_FLOATS = (FLOAT, DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_RAW_FORMATS: dict[int, str] = {INT64: "q", INT32: "i", FLOAT: "f"}
_FIELDS: dict[int, str] = {INT64: "int64_data", INT32: "int32_data", FLOAT: "float_data"}


def element_limit(dtype: int) -> int:
    return MAX_ELEMENTS if dtype in INTEGER_RANGES or dtype == BOOL else MAX_FLOAT_ELEMENTS if dtype in _FLOATS else -1


def comparable(numbers: Iterable[float]) -> tuple[Element, ...]:
    """Facts are compared with `==`, which misjudges NaN and -0.0: those two count as unknown."""
    return tuple([x if x == x and (x or copysign(1, x) > 0) else None for x in numbers])


def read_elements(tensor: TensorProto, count: int, folder: Path | None) -> tuple[Element, ...] | None:
    """None if the tensor is large, or its data is in a file that is not in `folder`."""
    dtype = tensor.data_type
    if count > element_limit(dtype):
        return None
    if tensor.data_location == TensorProto.EXTERNAL:
        if folder is None:
            return None
        stored, tensor = tensor, TensorProto()
        tensor.CopyFrom(stored)
        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, checker.ValidationError):
            return None
        tensor.data_location = TensorProto.DEFAULT
    try:
        if dtype in _RAW_FORMATS and (raw := tensor.raw_data):
            elements = struct.unpack(f"<{count}{_RAW_FORMATS[dtype]}", raw)
        elif dtype in _FIELDS and len(listed := getattr(tensor, _FIELDS[dtype])) == count:
            elements = tuple(listed[:])
        else:
            elements = tuple(numpy_helper.to_array(tensor).ravel().tolist())
    except (struct.error, ValueError, TypeError):
        raise ModelError(f"the data of tensor '{tensor.name}' does not fit its shape {list(tensor.dims)}") from None
    return comparable(elements) if dtype in _FLOATS else elements


def read_sparse_elements(sparse: SparseTensorProto, folder: Path | None) -> tuple[Element, ...] | None:
    count, dtype = prod(sparse.dims), sparse.values.data_type
    if count > element_limit(dtype):
        return None
    values, indices = (read_elements(part, prod(part.dims), folder) for part in (sparse.values, sparse.indices))
    if values is None or indices is None:
        return None
    dense = np.full(list(sparse.dims), False if dtype == BOOL else 0.0 if dtype in _FLOATS else 0, object)
    try:
        positions = np.array(indices, np.int64).reshape(list(sparse.indices.dims))
        (dense.reshape(-1) if positions.ndim == 1 else dense)[
            positions if positions.ndim == 1 else tuple(positions.T)
        ] = values
    except (IndexError, ValueError):
        raise ModelError(f"the indices of sparse tensor '{sparse.values.name}' do not fit its shape") from None
    return tuple(dense.ravel().tolist())
