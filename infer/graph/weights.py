"""Keeping a written model together with its external data. No file that exists is ever overwritten here."""

from __future__ import annotations

import filecmp
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from onnx import GraphProto, ModelProto, NodeProto, SparseTensorProto, StringStringEntryProto, TensorProto

from ..errors import ModelError
from .files import replacing
from .node import subgraphs

MAX_INLINE_BYTES = 2**31 - 2**27
"""A protobuf message must stay under 2 GiB."""

_WORTH_MOVING = 1024


def stored_tensors(model: ModelProto) -> Iterator[TensorProto]:
    yield from _of_graph(model.graph)
    for function in model.functions:
        yield from _of_nodes(function.node)


def _of_graph(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from _parts(graph.sparse_initializer)
    yield from _of_nodes(graph.node)


def _of_nodes(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
            yield from _parts([attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else ())
        for graph in subgraphs(node.attribute):
            yield from _of_graph(graph)


def _parts(sparse: Iterable[SparseTensorProto]) -> Iterator[TensorProto]:
    return (part for tensor in sparse for part in (tensor.values, tensor.indices))


def bring_along(model: ModelProto, source_folder: Path, target: Path) -> list[str]:
    """Copies the model's data files next to `target`, as ONNX loaders refuse links and paths out of the folder."""
    references: dict[str, list[StringStringEntryProto]] = {}
    for tensor in stored_tensors(model):
        for entry in tensor.external_data if tensor.data_location == TensorProto.EXTERNAL else ():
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
