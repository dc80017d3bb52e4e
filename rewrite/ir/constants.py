"""The data of constants. A weight is only read when a rule asks for its elements."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, checker, external_data_helper, numpy_helper

from infer import ModelError
from infer.facts import type_number

Array: TypeAlias = NDArray[Any]

SMALL = 1024
"""Constants of up to this many elements are compared on sight, and equal ones are one value."""

_LITERALS: dict[str, Any] = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


class Stored:
    """A tensor of the model as it was read, or an array that a rule made."""

    def __init__(self, data: TensorProto | Array, folder: Path | None = None) -> None:
        self.proto = data if isinstance(data, TensorProto) else None
        self._array = None if isinstance(data, TensorProto) else data
        self.dims = tuple(data.dims) if isinstance(data, TensorProto) else data.shape
        self.dtype = data.data_type if isinstance(data, TensorProto) else type_number(data.dtype)
        self.count: int = prod(self.dims)
        self.folder = folder

    @property
    def external(self) -> bool:
        return self.proto is not None and self.proto.data_location == TensorProto.EXTERNAL

    @property
    def available(self) -> bool:
        """Whether its data is at hand. Reads none of it."""
        if self.proto is None or not self.external:
            return True
        location = next((entry.value for entry in self.proto.external_data if entry.key == "location"), "")
        return self.folder is not None and (self.folder / location).is_file()

    def read(self) -> Array | None:
        if self._array is not None or self.proto is None or not self.available:
            return self._array
        tensor = self.proto
        try:
            if self.external:
                tensor = TensorProto()
                tensor.CopyFrom(self.proto)
                external_data_helper.load_external_data_for_tensor(tensor, str(self.folder))
            array = numpy_helper.to_array(tensor)
        except (OSError, ValueError, TypeError, checker.ValidationError) as error:
            raise ModelError(f"cannot read the data of tensor '{tensor.name}': {error}") from None
        if self.count <= SMALL:
            self._array = array
        return array

    def uniform(self) -> Any:
        """The number that all elements are, bit for bit. A large weight in a file is not read to find out."""
        return self._uniform

    @cached_property
    def _uniform(self) -> Any:
        array = None if self.external and self.count > SMALL else self.read()
        if array is None or not array.size or array.dtype.kind in "OUS":
            return None
        bits = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(array.size, -1)
        return array.flat[0].item() if (bits[0] == bits[-1]).all() and (bits == bits[0]).all() else None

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
        return array.tobytes() if array.dtype.kind in "fiub" else numpy_helper.from_array(array).raw_data

    def write(self, target: TensorProto, name: str) -> None:
        if self.proto is not None:
            target.CopyFrom(self.proto)
        elif self._array is not None:
            target.CopyFrom(numpy_helper.from_array(self._array))
        target.name = name


def absent_identity(name: str, tensor: TensorProto) -> Hashable:
    """What identifies a tensor whose file is absent. Without an offset, only its name tells it from its neighbours."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    return "absent", tensor.data_type, tuple(tensor.dims), *sorted(entries.items()), "offset" in entries or name


def literal(attribute: AttributeProto) -> TensorProto | Array | None:
    """What a Constant node with this attribute holds; None for sparse tensors and strings."""
    if attribute.name == "value":
        return attribute.t
    if attribute.name not in _LITERALS:
        return None
    given = {"value_int": attribute.i, "value_float": attribute.f, "value_ints": attribute.ints[:]}
    return np.array(given.get(attribute.name, attribute.floats[:]), _LITERALS[attribute.name])
