"""Raising a solver's contradiction as an error that a person can act on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..solving.solution import Unsolvable


@contextmanager
def explained() -> Iterator[None]:
    """If a `solve` in the block meets a contradiction, raises the ConflictError that explains it."""
    try:
        yield
    except Unsolvable as clash:
        from .conflicts import explain

        raise explain(clash.solution, clash) from None
