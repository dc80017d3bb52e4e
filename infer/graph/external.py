"""Reading a tensor's data from a file beside the model.

A model from elsewhere must not get at other files. Versions of onnx differ in what they check, so it is checked here.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Hashable
from pathlib import Path

from onnx import TensorProto

from ..errors import ModelError


def data_file(tensor: TensorProto, folder: Path | None) -> Path | None:
    """The file that holds an external tensor's data. None if it is absent, or is not one that may be read."""
    try:
        return None if folder is None else _checked_file(tensor, folder)
    except (OSError, ValueError):
        return None


def with_data(tensor: TensorProto, folder: Path | None) -> TensorProto:
    """The tensor itself, or for an external one a copy that holds its data. Raises ModelError."""
    if tensor.data_location != TensorProto.EXTERNAL:
        return tensor
    try:
        if folder is None:
            raise ValueError("it is in a file, and the model's folder is not known")
        data = _read(tensor, _checked_file(tensor, folder))
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read the data of tensor '{tensor.name}': {error}") from None
    return TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data)


def absent_identity(name: str, tensor: TensorProto) -> Hashable:
    """What identifies a tensor whose file is absent. Without an offset, only its name tells it from its neighbours."""
    entries = _entries(tensor)
    return "absent", tensor.data_type, tuple(tensor.dims), *sorted(entries.items()), "offset" in entries or name


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _checked_file(tensor: TensorProto, folder: Path) -> Path:
    """A regular file inside the folder, reached through no link. Raises ValueError or OSError."""
    location = _entries(tensor).get("location", "")
    if not isinstance(location, str) or not os.path.basename(location):
        raise ValueError(f"its location {location!r} names no file")
    relative = Path(os.path.normpath(location))
    if relative.anchor or os.pardir in relative.parts:
        raise ValueError(f"'{location}' is outside the model's folder")
    path = folder
    for part in relative.parts:
        path /= part
        if path.is_symlink():
            raise ValueError(f"'{location}' is reached through a symbolic link")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"'{location}' is not a regular file")
    if status.st_nlink > 1:
        raise ValueError(f"'{location}' has several hard links, so it may be a file outside the model's folder")
    return path


def _read(tensor: TensorProto, path: Path) -> bytes:
    entries, size = _entries(tensor), path.stat().st_size
    offset = int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if offset < 0 or length < 0 or offset + length > size:
        raise ValueError(f"'{path.name}' has {size} bytes, and so not {length} from offset {offset}")
    with path.open("rb") as stream:
        stream.seek(offset)
        return stream.read(length)
