"""A limit on the time that a piece of work may take. Whatever can take long looks at it now and then."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)


class OutOfTime(BaseException):
    """Like an interrupt it is no Exception, so that no handler takes it for the failure of a rule or of a model."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """The block raises OutOfTime soon after so many seconds. It holds for this thread alone."""
    deadlines = [_DEADLINE.get(), None if seconds is None else monotonic() + seconds]
    token = _DEADLINE.set(min((deadline for deadline in deadlines if deadline is not None), default=None))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def check_time() -> None:
    if (deadline := _DEADLINE.get()) is not None and monotonic() >= deadline:
        raise OutOfTime
