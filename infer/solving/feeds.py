"""Reading the user's inputs: arrays, `.npz` files, and folders of them or of ONNX test data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from ..errors import UsageError
from ..graph import to_array

Array: TypeAlias = NDArray[Any]
FeedSource: TypeAlias = Mapping[str, Any] | str | PathLike[str]
"""Arrays by the name of their input, or the path of a `.npz` file or of a folder."""


class InputSet(NamedTuple):
    """The inputs of one run."""

    source: str
    feeds: dict[str, Array]


def read_sets(sources: FeedSource | Iterable[FeedSource], names: Sequence[str]) -> Iterator[InputSet]:
    """One at a time, so that a data set need not fit in memory. `names` are the inputs to feed, in order."""
    if isinstance(sources, Mapping | str | PathLike):
        sources = [sources]
    for at, source in enumerate(sources):
        if isinstance(source, Mapping):
            yield _from_values(f"feeds[{at}]", source)
        elif isinstance(source, str | PathLike):
            for path in _sets_at(Path(source)):
                yield InputSet(str(path), _read_test_data(path, names) if path.is_dir() else _read_archive(path))
        else:
            raise UsageError(f"the inputs of a run are arrays by name or a path, not {type(source).__name__}")


def files_at(path: Path) -> list[Path]:
    """Those that are read for it. Raises UsageError if there are none."""
    return [file for found in _sets_at(path) for file in _tensor_files(found) or [found]]


def _from_values(source: str, values: Mapping[str, Any]) -> InputSet:
    feeds = {}
    for name, value in values.items():
        try:
            feeds[name] = np.asarray(value)
        except ValueError as error:
            raise UsageError(f"{source}: '{name}' is not an array: {error}") from None
    return InputSet(source, feeds)


def _sets_at(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(f"there are no inputs at {path}: no such file or folder")
    if not path.is_dir():
        return [path]
    kinds = {
        "test_data_set_* folders": _in_order(folder for folder in path.glob("test_data_set_*") if folder.is_dir()),
        "input_*.pb files": [path] if _tensor_files(path) else [],
        ".npz files": _in_order(path.glob("*.npz")),
    }
    found = [kind for kind, paths in kinds.items() if paths]
    if not found:
        raise UsageError(f"{path} holds no inputs: no {', no '.join(kinds)}")
    if len(found) > 1:
        raise UsageError(f"{path} holds both {found[0]} and {found[1]}; name those that are meant")
    return kinds[found[0]]


def _tensor_files(folder: Path) -> list[Path]:
    return _in_order(folder.glob("input_*.pb"))


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """`input_2` comes before `input_10`."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))


def _read_archive(path: Path) -> dict[str, Array]:
    from zipfile import is_zipfile

    with path.open("rb") as stream:
        if not is_zipfile(stream):
            raise UsageError(f"{path} is not a .npz file, as numpy.savez(path, NAME=array) writes it")
        stream.seek(0)
        try:
            with np.load(stream, allow_pickle=False) as archive:
                arrays = dict(archive)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and numpy each have exceptions of their own
            if "allow_pickle" in str(error):
                raise UsageError(f"{path} holds pickled objects, which are never loaded; save plain arrays") from None
            raise UsageError(f"{path} is damaged: {error}") from None
    if others := [name for name, value in arrays.items() if not isinstance(value, np.ndarray)]:
        raise UsageError(f"{path} is not a .npz file: its member '{others[0]}' is no array")
    return arrays


def _read_test_data(folder: Path, names: Sequence[str]) -> dict[str, Array]:
    """The tensors go by their names if any has that of an input, and otherwise by the numbers of their files."""
    files = _tensor_files(folder)
    if not files:
        raise UsageError(f"{folder} holds no input_*.pb files")
    tensors = list(map(_read_tensor, files))
    if any(name in names for name, _ in tensors):
        if len(feeds := dict(tensors)) < len(tensors) or "" in feeds:
            raise UsageError(f"{folder}: its tensors do not each have a name of their own")
        return feeds
    if [file.name for file in files] != [f"input_{at}.pb" for at in range(len(names))]:
        found = ", ".join(file.name for file in files)
        raise UsageError(
            f"{folder}: no tensor is named for an input, and {found} cannot be numbered for the model's "
            f"{len(names)} input{'s' * (len(names) != 1)}"
        )
    return {name: array for name, (_, array) in zip(names, tensors)}


def _read_tensor(path: Path) -> tuple[str, Array]:
    data = path.read_bytes()
    try:
        tensor = TensorProto.FromString(data)
        if tensor.data_location != TensorProto.EXTERNAL:
            return tensor.name, to_array(tensor)
    except MemoryError:
        raise
    except Exception:  # protobuf, onnx and numpy each have exceptions of their own
        raise UsageError(f"{path} is not an ONNX tensor, or it is cut short") from None
    raise UsageError(f"{path} keeps its data in another file, which is not read")
