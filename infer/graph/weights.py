"""Keeping a written model together with its external data. No file that exists is ever overwritten here."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from onnx import GraphProto, ModelProto, SparseTensorProto, StringStringEntryProto, TensorProto

from ..errors import ModelError
from .atomic import replacing
from .external import locate, location_of, real_path
from .nesting import graphs_in

MAX_INLINE_BYTES = 2**31 - 2**27
"""A protobuf message must stay under 2 GiB."""

_WORTH_MOVING = 1024


def stored_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """The initializers and the tensors in attributes, at any depth. A sparse tensor gives its values and indices."""
    for body in graphs_in(model):
        sparse: list[SparseTensorProto] = []
        if isinstance(body, GraphProto):
            yield from body.initializer
            sparse += body.sparse_initializer
        for node in body.node:
            for attribute in node.attribute:
                yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
                if attribute.HasField("sparse_tensor"):
                    sparse.append(attribute.sparse_tensor)
        for tensor in sparse:
            yield from (tensor.values, tensor.indices)


def external_tensors(model: ModelProto) -> Iterator[TensorProto]:
    return (tensor for tensor in stored_tensors(model) if tensor.data_location == TensorProto.EXTERNAL)


def data_locations(model: ModelProto) -> list[str]:
    """The names of the model's data files, without those that no file can have."""
    locations = dict.fromkeys(map(location_of, external_tensors(model)))
    return [location for location in locations if isinstance(location, str) and "\0" not in location]


def bring_along(model: ModelProto, source_folder: Path, target: Path, there: Collection[str] = ()) -> list[str]:
    """Copies the model's data files next to `target`, a real path, and makes the model name the copies.

    ONNX loaders refuse links and paths that leave the folder. So even in the folder that the model came from, a file
    that was reached through such a link is copied. Files that are `there` already are left. Returns warnings.
    """
    references: dict[str, list[StringStringEntryProto]] = {}
    for tensor in external_tensors(model):
        for entry in tensor.external_data:
            if entry.key == "location" and entry.value not in there:
                references.setdefault(entry.value, []).append(entry)
    stays, notes = real_path(source_folder) == target.parent, []
    for location, entries in references.items():
        try:
            source = locate(location, source_folder)
        except ModelError as error:
            if not stays:
                notes.append(f"{error}, so it was not copied next to {target.name}")
            continue
        if stays and source.is_relative_to(target.parent):
            continue
        copy = _copy_beside(target, source, Path(location).name)
        for entry in entries:
            entry.value = copy.name
    return notes


def _copy_beside(target: Path, source: Path, name: str) -> Path:
    copy = next(path for path in file_names(target, name) if not os.path.lexists(path) or _is_copy(path, source))
    if not os.path.lexists(copy):
        with replacing(copy) as stream, source.open("rb") as original:
            shutil.copyfileobj(original, stream)
    return copy


def _is_copy(path: Path, source: Path) -> bool:
    """A link of either kind is none, as onnx refuses to load it."""
    return not path.is_symlink() and path.stat().st_nlink == 1 and filecmp.cmp(source, path, shallow=False)


def is_too_large(model: ModelProto) -> bool:
    """Whether its tensors leave it too large for one file."""
    return sum(size for _, size in _worth_moving(model)) >= MAX_INLINE_BYTES


def move_out(model: ModelProto, target: Path) -> None:
    """Moves the model's larger tensors to a new file next to `target`."""
    path = next(path for path in file_names(target, f"{target.name}.data") if not os.path.lexists(path))
    with replacing(path) as stream:
        for tensor, size in _worth_moving(model):
            for key, value in (("location", path.name), ("offset", stream.tell()), ("length", size)):
                tensor.external_data.add(key=key, value=str(value))
            stream.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            tensor.data_location = TensorProto.EXTERNAL


def _worth_moving(model: ModelProto) -> list[tuple[TensorProto, int]]:
    return [(tensor, size) for tensor in stored_tensors(model) if (size := len(tensor.raw_data)) >= _WORTH_MOVING]


def file_names(target: Path, name: str) -> Iterator[Path]:
    """Next to `target`: the name, and then the name with ever higher numbers."""
    for number in count(1):
        path = target.with_name(name if number == 1 else f"{name}.{number}")
        if path != target:
            yield path
