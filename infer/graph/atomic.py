"""Writing a file whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import ModelError
from .external import real_path


def destination(path: str | os.PathLike[str]) -> Path | None:
    """The entry of a folder that writing to `path` replaces: a link itself, since others may share the file behind it.

    None for a device or a pipe. Raises ModelError if the path can name no file.
    """
    with _explained(path):
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        folder = Path(os.path.realpath(Path(path).parent, strict=True))
        # Links such as /dev/stdout and /dev/fd/3 belong to the system, and stand for a file that is open.
        target = real_path(path) if folder in (Path("/dev"), real_path("/dev/fd")) else folder / Path(path).name
        # This raises for a name that is too long.
        with suppress(FileNotFoundError):
            target.lstat()
        return None if os.path.exists(path) and not target.is_file() else target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content takes the file's place only once all of it is on disk."""
    target = destination(path)
    with _explained(path):
        if target is None:
            with open(path, "wb") as device:
                yield device
            return
        partial = target.with_name(f".factoid-{os.urandom(6).hex()}.partial")
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if not target.is_symlink() and target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # A reader that went away is no fault of the file.
        raise
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror or error}") from None
