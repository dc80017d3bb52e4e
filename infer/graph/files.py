"""Reading and writing model files."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import onnx

from ..errors import ModelError

FORMAT_KEY, FORMAT = "factoid.format", "1"
"""The metadata entry of an annotated model. It says that the texts of the dims are formulas in factoid's syntax."""


def load(path: str | PathLike[str]) -> onnx.ModelProto:
    """The graph alone: external data stays in its files."""
    try:
        return onnx.load(Path(path), load_external_data=False)
    except Exception as error:
        raise ModelError(f"{path}: {error}") from error


def set_metadata(model: onnx.ModelProto, key: str, value: str) -> None:
    entry = next((entry for entry in model.metadata_props if entry.key == key), None)
    (model.metadata_props.add(key=key) if entry is None else entry).value = value
