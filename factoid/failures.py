"""Turning whatever goes wrong into a message and an exit status.

Python and click end with status 1 after most failures, which a pipeline would read as a finding about the model.
"""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from threading import Event, Timer
from typing import TYPE_CHECKING, NoReturn

import click

from . import output

if TYPE_CHECKING:
    from infer import ConflictError

INTERRUPTED, PIPE_CLOSED = 130, 141

_SECONDS_TO_LEAVE_A_FINALIZER = 0.02
_interrupted = Event()


def heed_interrupts() -> None:
    """For the whole process. z3's bindings may turn Ctrl-C into another error, or lose it in a finalizer."""

    def interrupt(number: int, frame: object) -> None:
        _interrupted.set()
        raise KeyboardInterrupt

    def unraisable(lost: sys.UnraisableHookArgs) -> None:
        if not _interrupted.is_set():
            sys.__unraisablehook__(lost)
            return
        again = Timer(_SECONDS_TO_LEAVE_A_FINALIZER, signal.raise_signal, [signal.SIGINT])
        again.daemon = True
        again.start()

    # A shell starts a background job with the signal ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = unraisable


@contextmanager
def reported(ctx: click.Context) -> Iterator[None]:
    """Lets no exception out but click's `Exit`."""
    try:
        with _own_errors_reported(ctx):
            yield
    except click.exceptions.Exit:
        raise
    except BaseException as error:
        ctx.exit(_report_failure(error, as_json=ctx.meta.get(output.WANTS_JSON, False)))


@contextmanager
def guarded_streams() -> Iterator[None]:
    """For the whole process, whose standard output and error may be closed or full."""
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    try:
        if sys.stdout is None:
            raise OSError("standard output is not open")
        yield
    except Exception as error:
        sys.exit(_report_failure(error, as_json=False))
    finally:
        # Python flushes both once more as it exits, and changes the status if what was left unwritten fails again.
        for stream in (sys.stdout, sys.stderr):
            try:
                if stream and not stream.closed:
                    stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _own_errors_reported(ctx: click.Context) -> Iterator[None]:
    """Handles the errors that factoid raises on purpose. A conflict that cannot be delivered becomes a failure."""
    try:
        yield
    except (click.exceptions.Exit, click.ClickException):
        raise
    except Exception as error:
        from infer import ConflictError, FactoidError

        if isinstance(error, ConflictError):
            exit_with_conflict(ctx, error)
        if not isinstance(error, FactoidError):
            raise
        output.error("error", str(error))
        if ctx.meta.get(output.WANTS_JSON):
            output.print_json({"error": {"message": str(error)}})
        ctx.exit(output.BAD_USAGE)


def exit_with_conflict(ctx: click.Context, conflict: ConflictError, **answer: object) -> NoReturn:
    """`answer` has the JSON keys of what the command could tell in spite of the conflict."""
    output.error("conflict", str(conflict))
    if ctx.meta.get(output.WANTS_JSON):
        details = {key: getattr(conflict, key) for key in ("node", "statements", "nearest")}
        refusals = list(map(asdict, conflict.refusals))
        output.print_json({**answer, "conflict": {"message": str(conflict), **details, "refusals": refusals}})
    ctx.exit(output.REFUTED)


def _report_failure(error: BaseException, as_json: bool) -> int:
    """Says what it still can, and returns the exit status."""
    if isinstance(error, KeyboardInterrupt) or _interrupted.is_set():
        return INTERRUPTED
    if isinstance(error, BrokenPipeError):
        return PIPE_CLOSED
    with suppress(Exception):
        if isinstance(error, click.ClickException):
            error.show()
        else:
            message = _describe(error)
            output.error("error", message)
            if as_json:
                output.print_json({"error": {"message": message}})
    return output.BAD_USAGE


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    what = traceback.format_exception_only(error)[-1].strip()
    return f"unexpected {what} ({place.filename}, line {place.lineno})"
