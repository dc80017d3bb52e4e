"""Keeping a written model together with its external data. No file that exists is ever overwritten here."""

from __future__ import annotations

import filecmp
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from onnx import GraphProto, ModelProto, SparseTensorProto, StringStringEntryProto, TensorProto

from ..errors import ModelError
from .atomic import replacing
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


def bring_along(model: ModelProto, source_folder: Path, target: Path) -> list[str]:
    """Copies the model's data files next to `target`, as ONNX loaders refuse links and paths out of the folder."""
    references: dict[str, list[StringStringEntryProto]] = {}
    for tensor in stored_tensors(model):
        if tensor.data_location == TensorProto.EXTERNAL:
            for entry in tensor.external_data:
                if entry.key == "location":
                    references.setdefault(entry.value, []).append(entry)
    home, notes = source_folder.resolve(), []
    for location, entries in references.items():
        source = (home / location.replace("\0", "")).resolve()
        if source == target.resolve():
            raise ModelError(f"cannot write {target}: it holds the model's weights")
        if home == target.parent.resolve() or (target.exists() and not target.is_file()):
            continue
        if not source.is_relative_to(home) or not source.is_file():
            cause = "is missing" if source.is_relative_to(home) else "is outside the model's folder"
            notes.append(f"the weights file '{location}' {cause}, so it was not copied next to {target}")
            continue
        copy = next(
            path for path in _candidates(target, source.name) if not path.exists() or filecmp.cmp(source, path, False)
        )
        if not copy.exists():
            with replacing(copy) as stream, source.open("rb") as original:
                shutil.copyfileobj(original, stream)
        for entry in entries:
            entry.value = copy.name
    return notes


def move_out_if_large(model: ModelProto, target: Path) -> None:
    inline = [(tensor, size) for tensor in stored_tensors(model) if (size := len(tensor.raw_data)) >= _WORTH_MOVING]
    if sum(size for _, size in inline) < MAX_INLINE_BYTES:
        return
    path = next(path for path in _candidates(target, f"{target.name}.data") if not path.exists())
    with replacing(path) as stream:
        for tensor, size in inline:
            for key, value in (("location", path.name), ("offset", stream.tell()), ("length", size)):
                tensor.external_data.add(key=key, value=str(value))
            stream.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            tensor.data_location = TensorProto.EXTERNAL


def _candidates(target: Path, name: str) -> Iterator[Path]:
    for number in count(1):
        path = target.with_name(name if number == 1 else f"{name}.{number}")
        if path != target and not path.is_symlink():
            yield path
