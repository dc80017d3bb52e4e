"""What the two processes send each other."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import IO, Any, NamedTuple

_PACKAGE = __name__.partition(".")[0]


class Request(NamedTuple):
    """A call of a method of the object with this `key`. Without a `method`, the object is dropped in silence."""

    key: int
    method: str = ""
    arguments: tuple[Any, ...] = ()
    make: Callable[[], Any] | None = None
    """Builds the object, if the worker does not have it yet."""
    memory: int | None = None
    """The most bytes that the call may add to the worker."""


class Reply(NamedTuple):
    result: Any = None
    error: Exception | None = None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Where a user's file shadows this package, one of the two processes has it under a longer name."""
        package, dot, rest = module.partition(".")
        return super().find_class(_PACKAGE + dot + rest if package.endswith("rewrite") else module, name)


def send(stream: IO[bytes], message: Request | Reply) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Raises EOFError if the other process has ended."""
    try:
        return _Unpickler(stream).load()
    except pickle.UnpicklingError:
        raise EOFError from None
