"""Moving large weights into a temporary file, so that a model is cheap to copy and every reader maps the same bytes."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from hashlib import sha256
from math import prod
from pathlib import Path
from secrets import token_hex
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

from infer.graph import ModelFolder, from_array, point_to, read_array, stored_tensors

from ..worker import scratch_folder

LARGE = 2**14
"""Up to so many elements, a tensor stays in the model, where the runtime's shape inference can read it."""

_ALIGNMENT = 64


class WeightFile:
    """It is removed when no folder names it any more. Equal weights get the same place in it."""

    def __init__(self) -> None:
        self._name = f"{token_hex(8)}.weights"
        self._path: Path | None = None
        self._places: dict[Hashable, tuple[int, int]] = {}

    def __fspath__(self) -> str:
        return str(self._path or self._name)

    @classmethod
    def of(cls, folder: Path | None) -> WeightFile:
        """The one that a folder names already, or else a new one."""
        files = folder.files.values() if isinstance(folder, ModelFolder) else ()
        return next((file for file in files if isinstance(file, cls)), None) or cls()

    def added_to(self, folder: Path | None) -> Path:
        """A folder that finds this file too."""
        return ModelFolder.with_files(folder, {self._name: self})

    def add(self, tensor: TensorProto, content: bytes) -> None:
        """As `store`, with the content for a key."""
        self.store(tensor, (prod(tensor.dims), sha256(content).digest()), lambda: content)

    def store(self, tensor: TensorProto, key: Hashable, data: Callable[[], bytes]) -> None:
        """Gives a tensor the data that goes by this key: in the file if it is large and the file can be written."""
        if key not in self._places:
            content = data()
            if prod(tensor.dims) > LARGE:
                with suppress(OSError):
                    self._places[key] = self._append(content), len(content)
            if key not in self._places:
                tensor.CopyFrom(TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))
                tensor.raw_data = content
                return
        point_to(tensor, Path(self._name), *self._places[key])

    def _append(self, content: bytes) -> int:
        if self._path is None:
            self._path = scratch_folder() / self._name
            weakref.finalize(self, _remove, self._path, os.getpid())
        with self._path.open("ab") as stream:
            stream.write(bytes(-stream.tell() % _ALIGNMENT))
            offset = stream.tell()
            stream.write(content)
        return offset

    def lightened(self, model: ModelProto, folder: Path | None) -> tuple[ModelProto, Path | None]:
        """The model with its large initializers and constants in this file, and the folder in which to find them."""
        large = [tensor for tensor in stored_tensors(model) if prod(tensor.dims) > LARGE]
        light = model
        if any(map(_is_worth_moving, large)):
            self._copy(model, light := ModelProto())
        return light, self.added_to(folder) if large else folder

    def _copy(self, source: Any, target: Any) -> None:
        """Field by field, since a copy of the whole would hold all the weights once more."""
        if isinstance(source, TensorProto) and _is_worth_moving(source):
            target.CopyFrom(TensorProto(name=source.name, data_type=source.data_type, dims=source.dims))
            self.add(target, source.raw_data or from_array(read_array(source, None)).raw_data)
        elif not _may_hold_weights(source):
            target.CopyFrom(source)
        else:
            target.SetInParent()
            for field, value in source.ListFields():
                own = getattr(target, field.name)
                if field.message_type and hasattr(own, "add"):
                    for item in value:
                        self._copy(item, own.add())
                elif field.message_type:
                    self._copy(value, own)
                elif hasattr(own, "extend"):
                    own.extend(value)
                else:
                    setattr(target, field.name, value)


def _may_hold_weights(message: Any) -> bool:
    """The runtime reads no other node's tensors from a file."""
    if isinstance(message, NodeProto):
        return message.op_type == "Constant" or any(attribute.HasField("g") for attribute in message.attribute)
    return isinstance(message, ModelProto | GraphProto | FunctionProto | AttributeProto)


def _is_worth_moving(tensor: TensorProto) -> bool:
    is_inline = tensor.data_location != TensorProto.EXTERNAL
    return prod(tensor.dims) > LARGE and is_inline and tensor.data_type != TensorProto.STRING


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            path.unlink()
