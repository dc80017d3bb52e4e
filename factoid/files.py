"""The files that a command reads and writes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import output

if TYPE_CHECKING:
    from onnx import ModelProto

_READ = "factoid.read"


def note_read(ctx: click.Context, parameter: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """The callback of an option whose files are read, so that no output overwrites them."""
    ctx.meta.setdefault(_READ, []).extend(paths)
    return paths


def note_feed(path: Path) -> None:
    """Keeps the outputs from overwriting the files that `--inputs` reads."""
    from infer.solving import files_at

    click.get_current_context().meta.setdefault(_READ, []).extend(files_at(path))


def read_model(path: Path) -> tuple[ModelProto, Path]:
    """A model and the folder of its external data."""
    from infer.graph import load_with_folder, refusals

    model, folder = load_with_folder(path)
    if reasons := refusals(folder):
        others = f"; nor are {len(reasons) - 1} more" if len(reasons) > 1 else ""
        output.warn(f"{path}: {reasons[0]}, so it is not read{others}")
    return model, folder


def check_outputs(folders: Iterable[Path | None], other: Path | None, model_output: Path | None = None) -> None:
    """To be called before the work, with the folders of all models that are read and all files that will be written."""
    from infer import graph

    ctx = click.get_current_context()
    graph.check_outputs(folders, other, model_output=model_output, also_read=ctx.meta.get(_READ, ()))
    # Text after a file's bytes would spoil it for its reader.
    if any(path and _is_standard_output(path) for path in (other, model_output)):
        ctx.with_resource(redirect_stdout(sys.stderr))


def _is_standard_output(path: Path) -> bool:
    """A terminal and /dev/null keep no file, so they do not count."""
    return path.exists() and not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
