"""Reading a tensor's data from a file beside the model.

A model from elsewhere must not get at other files. Versions of onnx differ in what they check, so it is checked here.
"""

from __future__ import annotations

import mmap
import os
import stat
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import prod
from pathlib import Path
from types import MappingProxyType
from weakref import WeakValueDictionary

from onnx import TensorProto

from ..errors import ModelError
from ..facts.types import type_bits, type_name

BLOCK = 1 << 20
"""The bytes that are held at a time while weights are copied."""

_MAPS: WeakValueDictionary[Hashable, mmap.mmap] = WeakValueDictionary()
_MOST_MAPS = 64
"""Each keeps a file open."""


# `Path` itself can be subclassed only from Python 3.12 on.
class ModelFolder(type(Path())):  # type: ignore[misc]
    """The folder of a model's external data, which remembers the files that the model was read from."""

    model_file: Path | None = None
    """Where the model really is, behind any link."""
    locations: tuple[str, ...] = ()
    """The data files that the model names."""
    files: Mapping[str, os.PathLike[str]] = MappingProxyType({})
    """By location, data files that factoid has written or checked itself. They may lie anywhere."""

    @classmethod
    def of(cls, folder: Path, model_file: Path | None, locations: Iterable[str]) -> ModelFolder:
        made = cls(folder)
        made.model_file, made.locations = model_file, tuple(locations)
        return made

    @classmethod
    def with_files(cls, folder: Path | None, files: Mapping[str, os.PathLike[str]]) -> ModelFolder:
        """Without a `folder`, no other file is found."""
        made = cls(folder or os.devnull)
        if isinstance(folder, ModelFolder):
            made.model_file, made.locations, made.files = folder.model_file, folder.locations, folder.files
        made.files = {**made.files, **files}
        return made


class MissingFileError(ModelError):
    """A data file is not there. Most work can do without it."""


def real_path(path: str | os.PathLike[str]) -> Path:
    """With all links followed. Unlike `Path.resolve`, it does not raise on a circle of links."""
    return Path(os.path.realpath(path))


def locate(location: str, folder: Path) -> Path:
    """The real path of a data file, if it is one that may be read. Raises ModelError."""
    if isinstance(folder, ModelFolder) and location in folder.files:
        return Path(folder.files[location])
    subject = f"the weights file {location!r}"
    # Protobuf lets a damaged string through, as bytes.
    if not isinstance(location, str) or not os.path.basename(location) or "\0" in location:
        raise ModelError(f"{subject} is not the name of a file")
    relative = Path(os.path.normpath(location))
    if relative.anchor or os.pardir in relative.parts:
        raise ModelError(f"{subject} is outside the model's folder")
    path = real_path(folder / relative)
    if not path.is_relative_to(real_path(folder)) and path.parent != _real_home(folder):
        raise ModelError(f"{subject} is a link to a file outside the model's folder")
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        raise MissingFileError(f"{subject} is missing") from None
    except OSError as error:
        raise ModelError(f"{subject} cannot be opened ({error.strerror})") from None
    if not stat.S_ISREG(mode):
        raise ModelError(f"{subject} is not a regular file")
    return path


def _real_home(folder: Path) -> Path | None:
    """The folder in which the model really lies. If it came without its file, only a Hugging Face cache tells that."""
    if isinstance(folder, ModelFolder) and folder.model_file:
        return folder.model_file.parent
    return next((above.with_name("blobs") for above in real_path(folder).parents if above.name == "snapshots"), None)


def refusals(folder: ModelFolder) -> list[str]:
    """Why data files of the model will not be read, for those that are not just missing."""
    reasons = []
    for location in folder.locations:
        try:
            locate(location, folder)
        except MissingFileError:
            continue
        except ModelError as error:
            reasons.append(str(error))
    return reasons


def location_of(tensor: TensorProto) -> str:
    return _entries(tensor).get("location", "")


def data_file(tensor: TensorProto, folder: Path | None) -> Path | None:
    """The file that holds an external tensor's data. None if it is absent, or is not one that may be read."""
    try:
        return None if folder is None else locate(location_of(tensor), folder)
    except ModelError:
        return None


def with_data(tensor: TensorProto, folder: Path | None) -> TensorProto:
    """The tensor itself, or for an external one a copy that holds its data. Raises ModelError."""
    if tensor.data_location != TensorProto.EXTERNAL:
        return tensor
    data = b"".join(data_blocks(tensor, folder, sys.maxsize))
    return TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data)


def data_blocks(tensor: TensorProto, folder: Path | None, most: int = BLOCK) -> Iterator[bytes]:
    """An external tensor's data, at `most` so many bytes at a time. Raises ModelError."""
    try:
        if folder is None:
            raise ValueError("it is in a file, and the model's folder is not known")
        yield from _read(tensor, locate(location_of(tensor), folder), most)
    except (OSError, ValueError, ModelError) as error:
        raise ModelError(f"cannot read the data of tensor '{tensor.name}': {error}") from None


def mapped_data(tensor: TensorProto, folder: Path | None) -> memoryview | None:
    """An external tensor's bytes, which are not read until they are used. None if they cannot be mapped."""
    if (path := data_file(tensor, folder)) is None:
        return None
    try:
        (offset, length), status = extent_of(tensor), path.stat()
        key = path, status.st_ino, status.st_size, status.st_mtime_ns
        if (mapped := _MAPS.get(key)) is None:
            if len(_MAPS) >= _MOST_MAPS:
                return None
            with path.open("rb") as stream:
                mapped = _MAPS[key] = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    return memoryview(mapped)[offset : offset + length] if 0 <= offset <= offset + length <= len(mapped) else None


def release_mapped_pages() -> None:
    """What was read of a mapped file counts as this process's memory until then. It is read again if need be."""
    if _MAPS and hasattr(mmap, "MADV_DONTNEED"):
        for reference in _MAPS.valuerefs():
            if (mapped := reference()) is not None:
                mapped.madvise(mmap.MADV_DONTNEED)


def absent_identity(name: str, tensor: TensorProto) -> Hashable:
    """What identifies a tensor whose file is absent. Without an offset, only its name tells it from its neighbours."""
    entries = _entries(tensor)
    return "absent", tensor.data_type, tuple(tensor.dims), *sorted(entries.items()), "offset" in entries or name


def place_of(tensor: TensorProto) -> Hashable:
    """Where an external tensor's data starts."""
    return location_of(tensor), _entries(tensor).get("offset", "0")


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def extent_of(tensor: TensorProto) -> tuple[int, int]:
    """The offset and the length of its data. Raises ValueError."""
    entries = _entries(tensor)
    # ONNX Runtime takes a length of 0 for one that is not given.
    return int(entries.get("offset", 0)), int(entries.get("length", 0)) or _stored_bytes(tensor)


def _read(tensor: TensorProto, path: Path, most: int) -> Iterator[bytes]:
    (offset, length), size = extent_of(tensor), path.stat().st_size
    if offset < 0 or length < 0 or offset + length > size:
        raise ValueError(f"'{location_of(tensor)}' has {size} bytes, and so not {length} from offset {offset}")
    with path.open("rb") as stream:
        stream.seek(offset)
        for start in range(0, length, most):
            yield stream.read(min(most, length - start))


def _stored_bytes(tensor: TensorProto) -> int:
    """Types narrower than a byte are packed, and the last byte is filled up."""
    bits = type_bits(tensor.data_type)
    if bits is None:
        raise ValueError(f"its length is not given, and does not follow from the type {type_name(tensor.data_type)}")
    return (prod(tensor.dims) * bits + 7) // 8
