"""Keeping a written model together with its external data. No file that exists is ever overwritten here."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, count
from pathlib import Path

from onnx import FunctionProto, GraphProto, ModelProto, SparseTensorProto, StringStringEntryProto, TensorProto

from ..errors import ModelError
from .atomic import replacing
from .external import BLOCK, locate, location_of, real_path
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
        defaults = body.attribute_proto if isinstance(body, FunctionProto) else ()
        for attribute in chain(defaults, *[node.attribute for node in body.node]):
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
            sparse += [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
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
        copy = file_beside(target, Path(location).name, partial(_blocks, source))
        for entry in entries:
            entry.value = copy.name
    return notes


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, BLOCK), b"")


def file_beside(target: Path, name: str, pieces: Callable[[], Iterator[bytes]]) -> Path:
    """A file next to `target` with this content: one that has it already, or else a new one."""
    path = next(path for path in _file_names(target, name) if not os.path.lexists(path) or _holds(path, pieces()))
    if not os.path.lexists(path):
        with replacing(path) as stream:
            stream.writelines(pieces())
    return path


def _holds(path: Path, pieces: Iterator[bytes]) -> bool:
    """A link of either kind does not count, as onnx refuses to load it."""
    if path.is_symlink() or not path.is_file() or path.stat().st_nlink > 1:
        return False
    with path.open("rb") as stream:
        return all(stream.read(len(piece)) == piece for piece in pieces) and not stream.read(1)


def point_to(tensor: TensorProto, path: Path, offset: int, length: int) -> None:
    """Makes a tensor name these bytes of a file beside its model."""
    del tensor.external_data[:]
    for key, value in (("location", path.name), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))
    tensor.data_location = TensorProto.EXTERNAL


def is_too_large(model: ModelProto) -> bool:
    """Whether its tensors leave it too large for one file."""
    return sum(size for _, size in _worth_moving(model)) >= MAX_INLINE_BYTES


def move_out(model: ModelProto, target: Path) -> None:
    """Moves the model's larger tensors to a new file next to `target`."""
    path = next(path for path in _file_names(target, f"{target.name}.data") if not os.path.lexists(path))
    with replacing(path) as stream:
        for tensor, size in _worth_moving(model):
            point_to(tensor, path, stream.tell(), size)
            stream.write(tensor.raw_data)
            tensor.ClearField("raw_data")


def _worth_moving(model: ModelProto) -> list[tuple[TensorProto, int]]:
    return [(tensor, size) for tensor in stored_tensors(model) if (size := len(tensor.raw_data)) >= _WORTH_MOVING]


def _file_names(target: Path, name: str) -> Iterator[Path]:
    """Next to `target`: the name, and then the name with ever higher numbers."""
    for number in count(1):
        path = target.with_name(name if number == 1 else f"{name}.{number}")
        if path != target:
            yield path
