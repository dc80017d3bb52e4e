"""Reading model files, and writing files whole or not at all."""

from __future__ import annotations

import os
import warnings
from collections.abc import Container, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeAlias

import onnx
from onnx import GraphProto, ModelProto, serialization

from ..errors import ModelError
from .atomic import destination, replacing
from .external import ModelFolder, real_path
from .nesting import graphs_in
from .outputs import check_outputs
from .text import parse_text, to_text
from .trimming import trim
from .weights import bring_along, data_locations, is_too_large, move_out

PathLike: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = ModelProto | bytes | PathLike

FORMAT_KEY, FORMAT = "factoid.format", "1"
"""The metadata entry of an annotated model. It says that the texts of the dims are formulas in factoid's syntax."""

_LFS_POINTER = b"version https://git-lfs"


def _format_of(path: Path) -> str:
    return serialization.registry.get_format_from_file_extension(path.suffix.lower()) or "protobuf"


def load(path: PathLike) -> ModelProto:
    """The graph alone: external data stays in its files."""
    file = Path(path)
    try:
        data = file.read_bytes()
    except (OSError, ValueError) as error:
        cause = "it is a folder, not a model file" if os.path.isdir(file) else getattr(error, "strerror", error)
        raise ModelError(f"cannot read {file}: {cause}") from None
    if not data or data.isspace():
        raise ModelError(f"{file} is empty")
    if data.startswith(_LFS_POINTER):
        raise ModelError(f"{file} is a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    model = _parse(data, _format_of(file), str(file))
    if not model.HasField("graph") or not (model.opset_import or model.ir_version in (1, 2)):
        lacking = "names no opset" if model.HasField("graph") else "has no graph"
        raise ModelError(f"{file} is not an ONNX model, or it is cut short: it {lacking}")
    if bytes in map(type, _names(model)):
        raise ModelError(f"{file} is damaged: one of its names is not UTF-8 text")
    return model


def model_and_folder(model: ModelLike, data_folder: PathLike | None = None) -> tuple[ModelProto, Path | None]:
    """A model however it is given, and the folder of its external data: by default that of its file, if it has one."""
    if isinstance(model, str | os.PathLike):
        return load_with_folder(model, data_folder)
    if isinstance(model, bytes):
        model = _parse(model, "protobuf", "the data")
    if not isinstance(model, ModelProto):
        raise TypeError(f"a model is a ModelProto, its bytes or a path, not {type(model).__name__}")
    if data_folder is None or isinstance(data_folder, ModelFolder):
        return model, data_folder
    return model, ModelFolder.of(Path(data_folder), None, data_locations(model))


def load_with_folder(path: PathLike, data_folder: PathLike | None = None) -> tuple[ModelProto, ModelFolder]:
    """By default the data lies beside the path, or beside the file behind a link if only that folder has any of it."""
    model, file = load(path), real_path(path)
    locations = data_locations(model)
    choices = [Path(path).parent, file.parent] if data_folder is None else [Path(data_folder)]
    with_data = (folder for folder in choices if any(os.path.lexists(folder / name) for name in locations))
    return model, ModelFolder.of(next(with_data, choices[0]), file, locations)


def _parse(data: bytes, kind: str, subject: str) -> ModelProto:
    """`kind` is one of onnx's formats, and `subject` is what an error calls the data."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _decode(data, kind)
    except UnicodeDecodeError:
        raise ModelError(f"{subject} is not UTF-8 text, which a {Path(subject).suffix} model must be") from None
    except Exception as error:  # each format's parser has exceptions of its own
        if kind == "protobuf":
            raise ModelError(f"{subject} is not an ONNX model, or it is cut short") from None
        detail = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else error
        words = " ".join(str(detail).split())
        excerpt = words if len(words) <= 300 else f"{words[:150]} ... {words[-150:]}"
        raise ModelError(f"{subject} is not an ONNX model in {kind} syntax: {excerpt}") from None


def _decode(data: bytes, kind: str) -> ModelProto:
    if kind == "protobuf":
        return onnx.load_model_from_string(data)
    text = data.decode("utf-8-sig")
    return parse_text(text) if kind == "onnxtxt" else onnx.load_model_from_string(text, kind)


def _encode(model: ModelProto, kind: str) -> bytes:
    if kind == "onnxtxt":
        return to_text(model).encode()
    data: bytes = serialization.registry.get(kind).serialize_proto(model)
    return data


def _names(model: ModelProto) -> Iterator[object]:
    """Protobuf lets a damaged string through, as bytes."""
    yield from (entry.domain for entry in model.opset_import)
    for body in graphs_in(model):
        for node in body.node:
            yield from (node.name, node.op_type, node.domain, *node.input[:], *node.output[:])
            yield from (attribute.name for attribute in node.attribute)
        if isinstance(body, GraphProto):
            yield from (tensor.name for tensor in body.initializer)
            for value in (*body.input, *body.output, *body.value_info):
                yield value.name
                yield from (dim.dim_param for dim in value.type.tensor_type.shape.dim)


def save(
    model: ModelProto, path: PathLike, source_folder: PathLike | None = None, original: ModelProto | None = None
) -> list[str]:
    """Writes a model in the format of the path's extension, and returns warnings.

    External data is looked for in `source_folder`, and copied along if the written model could not reach it.
    Weights that only the `original` of a rewritten model reads are left behind.
    """
    _, folder = model_and_folder(model, source_folder)
    check_outputs([folder], model_output=path)
    target, notes = destination(path), []
    with replacing(path) as stream:
        # The caller's model must go on naming the files that it was read with, so a copy is changed.
        if target and folder and data_locations(model):
            model = deepcopy(model)
            trimmed = set() if original is None else trim(model, original, folder, target)
            notes = bring_along(model, folder, target, trimmed)
        if target and is_too_large(model):
            model = deepcopy(model)
            move_out(model, target)
        with warnings.catch_warnings(action="ignore"):
            stream.write(_encode(model, _format_of(Path(path))))
    return notes


def set_metadata(model: ModelProto, key: str, value: str) -> None:
    entry = next((entry for entry in model.metadata_props if entry.key == key), None)
    (model.metadata_props.add(key=key) if entry is None else entry).value = value


def remove_metadata(model: ModelProto, *keys: str) -> None:
    for entry in [entry for entry in model.metadata_props if entry.key in keys]:
        model.metadata_props.remove(entry)


def copy_fields(source: Any, target: Any, but: Container[str]) -> None:
    """From one protobuf message to another of its kind."""
    for field, content in source.ListFields():
        if field.name in but:
            continue
        if hasattr(content, "extend") and not isinstance(content, str | bytes):
            getattr(target, field.name).extend(content)
        elif hasattr(content, "CopyFrom"):
            getattr(target, field.name).CopyFrom(content)
        else:
            # A description that is not UTF-8 is read as bytes, and cannot be set again as it is.
            damaged = field.type == field.TYPE_STRING and isinstance(content, bytes)
            setattr(target, field.name, content.decode(errors="replace") if damaged else content)
