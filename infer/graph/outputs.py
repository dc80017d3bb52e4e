"""Making sure that no output takes the place of a file that is read, or of another output."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import ModelError, UsageError
from .atomic import destination
from .external import ModelFolder, real_path

_MODEL = "the model"


class OverwriteError(ModelError, UsageError):
    """An output names a file that must be kept."""


def check_outputs(
    folders: Iterable[Path | None],
    *outputs: str | os.PathLike[str] | None,
    model_output: str | os.PathLike[str] | None = None,
    also_read: Iterable[Path] = (),
) -> None:
    """Raises ModelError if an output cannot be written, or not without loss. None stands for one that is not wanted.

    `folders` are those of the models that are read, as `model_and_folder` gives them. Only `model_output` may take the
    place of such a model.
    """
    kept = [entry for folder in folders for entry in _files_of(folder)]
    kept += [(path, f"{path}, which is read") for path in also_read]
    for position, output in enumerate((model_output, *outputs)):
        if output is None or destination(output) is None:
            continue
        for path, description in kept:
            in_place = position == 0 and description == _MODEL
            if not in_place and _is_same_file(output, path):
                raise OverwriteError(f"cannot write {output}: it would overwrite {description}")
        kept.append((Path(output), f"the other output, {output}"))


def _files_of(folder: Path | None) -> Iterator[tuple[Path, str]]:
    if not isinstance(folder, ModelFolder):
        return
    if folder.model_file:
        yield folder.model_file, _MODEL
    for location in folder.locations:
        yield folder / location, f"'{location}', which holds the model's weights"


def _is_same_file(first: str | os.PathLike[str], second: Path) -> bool:
    """Through links of both kinds. A file that is not there yet is known by its path."""
    try:
        return os.path.samefile(first, second)
    except OSError:
        return real_path(first) == real_path(second)
