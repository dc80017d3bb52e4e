"""Leaving out of a data file the weights that a model no longer reads, so that a changed weight is not stored twice."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from pathlib import Path
from typing import TypeAlias

from onnx import ModelProto, TensorProto

from ..errors import ModelError
from .external import data_blocks, data_file, extent_of, location_of
from .weights import external_tensors, file_beside, point_to

_WORTH_TRIMMING = 0.005
"""The share of a file below which unread weights are not worth a new file."""

_ALIGNMENT = 64
"""Tensors whose length is a multiple of this come first, then of its half, and so on. That aligns without padding."""

_Extents: TypeAlias = dict[tuple[int, int], list[TensorProto]]
"""The tensors that read each offset and length of one file."""


def trim(model: ModelProto, original: ModelProto, folder: Path, target: Path) -> set[str]:
    """Writes next to `target` what `model` reads of each file of which `original` read more. Returns the new names.

    The model is changed to name them.
    """
    before, names = _extents(original, folder), set()
    for location, extents in _extents(model, folder).items():
        had, has = (sum(length for _, length in found) for found in (before.get(location, extents), extents))
        if had - has > had * _WORTH_TRIMMING:
            names.add(_write(extents, folder, target))
    return names


def _extents(model: ModelProto, folder: Path) -> dict[str, _Extents]:
    files: dict[str, _Extents] = {}
    for tensor in external_tensors(model):
        if data_file(tensor, folder):
            try:
                files.setdefault(location_of(tensor), {}).setdefault(extent_of(tensor), []).append(tensor)
            except ValueError as error:
                raise ModelError(f"cannot read the data of tensor '{tensor.name}': {error}") from None
    return files


def _write(extents: _Extents, folder: Path, target: Path) -> str:
    ordered = sorted(extents.items(), key=lambda item: -gcd(item[0][1], _ALIGNMENT))

    def pieces() -> Iterator[bytes]:
        return (block for _, tensors in ordered for block in data_blocks(tensors[0], folder))

    path, offset = file_beside(target, f"{target.name}.data", pieces), 0
    for (_, length), tensors in ordered:
        for tensor in tensors:
            point_to(tensor, path, offset, length)
        offset += length
    return path.name
