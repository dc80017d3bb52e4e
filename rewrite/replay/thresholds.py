"""The numbers in two models at which their behaviour may change, and which are therefore worth trying."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto

from infer.graph import ModelFolder, graphs_in, location_of, read_array, to_array

from ..ir.schemas import NUMPY_TYPES
from .preparing import named_constants

NUMBER_TYPES = NUMPY_TYPES | {TensorProto.BFLOAT16}

_SMALL = 16


class Thresholds(NamedTuple):
    integers: Sequence[int] = ()
    floats: Sequence[float] = ()
    unshared: Sequence[float] = ()
    """The floats that only one of the models has. They lie in the regions that differ."""


def thresholds(models: Sequence[ModelProto], folders: Sequence[Path | None] = (None, None)) -> Thresholds:
    """The indices at which large constants differ, then the numbers that only one model has, then those of both."""
    tables = list(map(_numeric_constants, models, folders))
    first, second = (dict.fromkeys(_small_numbers(model, table)) for model, table in zip(models, tables))
    numbers: list[float] = []
    for name, tensor in tables[0].items():
        if name in tables[1]:
            numbers += _first_change(tensor, tables[1][name], folders)
    numbers += sorted(first | second, key=lambda number: number in first and number in second)
    integers = [int(number) for number in numbers if abs(number) < 2**62 and number == int(number)]
    floats = [float(number) for number in numbers if 0 < abs(number) < 1e38]
    return Thresholds(list(dict.fromkeys(integers)), floats, [x for x in floats if (x in first) != (x in second)])


def _numeric_constants(model: ModelProto, folder: Path | None) -> dict[str, TensorProto]:
    """Those that the model held itself. Its data files may be too large to search."""
    moved = folder.files if isinstance(folder, ModelFolder) else {}
    numeric = ((name, tensor) for name, tensor in named_constants(model) if tensor.data_type in NUMBER_TYPES)
    return {name: tensor for name, tensor in numeric if not tensor.external_data or location_of(tensor) in moved}


def _small_numbers(model: ModelProto, constants: Mapping[str, TensorProto]) -> Iterator[float]:
    for tensor in constants.values():
        if prod(tensor.dims) <= _SMALL:
            array = to_array(tensor).ravel()
            yield from (array if array.dtype.kind in "iu" else array.astype(np.float64)).tolist()
    for graph in graphs_in(model.graph):
        for node in graph.node:
            for attribute in node.attribute:
                yield from _attribute_numbers(attribute)


def _attribute_numbers(attribute: AttributeProto) -> list[float]:
    numbers: list[float] = [*attribute.ints[:_SMALL], *attribute.floats[:_SMALL]]
    if attribute.type == AttributeProto.FLOAT:
        numbers.append(attribute.f)
    elif attribute.name != "to":
        numbers.append(attribute.i)
    return numbers


def _first_change(first: TensorProto, second: TensorProto, folders: Sequence[Path | None]) -> list[int]:
    """The index of the first element in which two large tensors of one shape differ."""
    if first.dims != second.dims or prod(first.dims) <= _SMALL or first == second:
        return []
    changed = read_array(first, folders[0]) != read_array(second, folders[1])
    return list(map(int, np.unravel_index(np.argmax(changed), changed.shape))) if changed.any() else []
