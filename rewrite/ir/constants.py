"""The data of constants. A weight is only read when a rule asks for its elements."""

from __future__ import annotations

from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from infer.facts import type_number
from infer.graph import BOOL, INTEGER_RANGES, comparable, data_file, element_limit, from_array, read_array, type_bits
from infer.solving import State, stored_state

Array: TypeAlias = NDArray[Any]

SMALL = 1024
"""Constants of up to this many elements are compared on sight, and equal ones are one value."""


class Stored:
    """A tensor of the model as it was read, or an array that a rule made."""

    def __init__(self, data: TensorProto | Array, folder: Path | None = None) -> None:
        self.proto: TensorProto | None = None
        self._array: Array | None = None
        if isinstance(data, TensorProto):
            self.proto, self.dtype, self.dims = data, data.data_type, tuple(data.dims)
        else:
            self._array, self.dtype, self.dims = _read_only(data), type_number(data.dtype), data.shape
        self.count: int = prod(self.dims)
        self.folder = folder
        self.shares_data = False
        """Whether another tensor reads the same bytes of a file, so that removing this one frees none."""

    @property
    def external(self) -> bool:
        return self.proto is not None and self.proto.data_location == TensorProto.EXTERNAL

    @property
    def available(self) -> bool:
        """Whether its data is at hand. Reads none of it."""
        return self.proto is None or not self.external or data_file(self.proto, self.folder) is not None

    @cached_property
    def size_in_bytes(self) -> int:
        """What its data takes up, in the model's file or beside it."""
        if self.proto is not None and not self.external and not self.proto.HasField("raw_data"):
            return int(self.proto.ByteSize())
        if self._array is not None and self._array.dtype.kind in "OUS":
            return int(from_array(self._array).ByteSize())
        return data_bytes(self.dtype, self.count)

    def read(self) -> Array | None:
        """None if its file is absent. An array that is kept for the next reader cannot be written to."""
        if self._array is not None or self.proto is None or not self.available:
            return self._array
        array = read_array(self.proto, self.folder)
        if self.count <= SMALL:
            self._array = array = _read_only(array)
        return array

    def state(self) -> State:
        """What the solver knows of it."""
        if self.proto is not None:
            return stored_state(self.proto, self.folder)
        if self._array is None or self.count > element_limit(self.dtype):
            return State(self.dtype, self.dims)
        elements = self._array.ravel().tolist()
        if self.dtype == BOOL or self.dtype in INTEGER_RANGES:
            return State(self.dtype, self.dims, tuple(elements))
        return State(self.dtype, self.dims, comparable(map(float, elements)))

    def uniform(self) -> Any:
        """The number that all elements are, bit for bit. A large weight in a file is not read to find out."""
        return self._uniform

    @cached_property
    def _uniform(self) -> Any:
        array = None if self.external and self.count > SMALL else self.read()
        if array is None or not array.size or array.dtype.kind in "OUS":
            return None
        bits = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(array.size, -1)
        # The last element tells most weights from a uniform tensor, without a look at the others.
        if (bits[0] == bits[-1]).all() and (bits == bits[0]).all():
            return array.item(0)
        return None

    @cached_property
    def extremes(self) -> Array | None:
        """Its least and its greatest number, if it has any. None if its file is absent."""
        array = self.read()
        return array if array is None or array.size <= 2 else np.array([array.min(), array.max()])

    def content(self) -> bytes | None:
        """Equal for equal tensors of one type and shape. None for strings and for data in a file."""
        if self.external:
            return None
        if self.proto is not None and (raw := self.proto.raw_data):
            return raw
        array = self.read()
        if array is None or array.dtype.kind in "OUS":
            return None
        # Types narrower than a byte are packed in a file and not in an array.
        return array.tobytes() if array.dtype.kind in "fiub" else from_array(array).raw_data

    def write(self, target: TensorProto, name: str) -> None:
        if self.proto is not None:
            target.CopyFrom(self.proto)
        elif self._array is not None:
            target.CopyFrom(from_array(self._array))
        target.name = name


def data_bytes(dtype: int, count: int) -> int:
    """Of so many elements. A string counts as 16 bytes."""
    return -(-count * (type_bits(dtype) or 128) // 8)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
