"""The parent's side: one worker serves all callers, and a new one is started whenever it is lost."""

from __future__ import annotations

import atexit
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from secrets import token_hex
from selectors import EVENT_READ, DefaultSelector
from threading import Lock
from time import monotonic
from typing import IO, Any, cast

from infer.constraints import check_time

from .messages import Reply, Request, receive, send

_ROOT = str(Path(__file__).parents[3])
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from rewrite.replay.worker.serving import serve; "
    "serve(int(sys.argv[1]), sys.argv[2])"
)
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_FAULTS = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP")
_SECONDS_BETWEEN_LOOKS = 0.05
_LAST_WORDS = 400


class WorkerLost(Exception):
    """The worker gave no answer. It `crashed` if its own code ended it, and not a limit or another process."""

    def __init__(self, message: str, crashed: bool = False) -> None:
        super().__init__(message)
        self.crashed = crashed


class _Process:
    def __init__(self, scratch: Path) -> None:
        self.keys: set[int] = set()
        """Those of the objects that it holds."""
        paths = [_ROOT, *[path for path in sys.path if isinstance(path, str)]]
        command = [sys.executable or "python", "-c", _START, str(os.getpid()), str(scratch), *paths]
        pipe, environment = subprocess.PIPE, {**os.environ, **_ONE_THREAD}
        # In a session of its own it gets no Ctrl-C from the terminal: the parent decides when it ends.
        self._popen = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=(log := _log()), env=environment, start_new_session=True
        )
        self._log = log
        self._requests, self._replies = cast("IO[bytes]", self._popen.stdin), cast("IO[bytes]", self._popen.stdout)
        self._selector = DefaultSelector()
        self._selector.register(self._replies, EVENT_READ)

    @property
    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def drop(self, key: int) -> None:
        if key in self.keys:
            self.keys.remove(key)
            with suppress(OSError):
                send(self._requests, Request(key))

    def ask(self, request: Request, seconds: float | None) -> Reply:
        started = monotonic()
        try:
            send(self._requests, request)
            while os.name == "posix" and not self._selector.select(_SECONDS_BETWEEN_LOOKS):
                check_time()
                if seconds is not None and monotonic() - started > seconds:
                    raise WorkerLost(f"was cut off after {seconds:g} s")
            return cast("Reply", receive(self._replies))
        except (EOFError, OSError):
            raise self._cause_of_end() from None

    def _cause_of_end(self) -> WorkerLost:
        status = self._popen.wait()
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LAST_WORDS, 0))
        words = self._log.read().decode(errors="replace").strip()
        if "bad_alloc" in words or "MemoryError" in words:
            return WorkerLost("ran out of memory")
        name = next((entry.name for entry in signal.Signals if entry == -status), None)
        if name in _FAULTS:
            return WorkerLost(f"crashed with {name}", crashed=True)
        if name:
            return WorkerLost(f"was ended by {name}")
        return WorkerLost(": ".join([f"ended with status {status}", *words.splitlines()[-1:]]))

    def end(self) -> None:
        self._popen.kill()
        self._popen.wait()
        for stream in (self._selector, self._requests, self._replies, self._log):
            with suppress(OSError):
                stream.close()


def _log() -> IO[bytes]:
    """For what the worker prints."""
    try:
        return tempfile.TemporaryFile()
    except OSError:
        return open(os.devnull, "w+b")


class _Worker:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child must use neither its parent's worker nor its files."""
        self._process: _Process | None = None
        self._lock = Lock()
        self._unused: list[int] = []
        self.scratch = Path(os.curdir)
        with suppress(OSError):
            self.scratch = Path(tempfile.gettempdir())
        self.scratch = self.scratch.resolve() / f"factoid-{token_hex(8)}"

    def close(self) -> None:
        self._stop()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()

    @contextmanager
    def running(self) -> Iterator[_Process]:
        """For one caller at a time. An exchange that breaks off, as by Ctrl-C, ends the process."""
        while not self._lock.acquire(timeout=_SECONDS_BETWEEN_LOOKS):
            check_time()
        try:
            if self._process is None or not self._process.is_alive:
                self._stop()
                self._process = self._started()
            self._drop_unused()
            yield self._process
        except BaseException:
            self._stop()
            raise
        finally:
            self._lock.release()

    def _started(self) -> _Process:
        try:
            return _Process(self.scratch)
        except OSError as error:
            raise WorkerLost(f"could not be started: {error}") from None

    def release(self, key: int) -> None:
        """The collector may call this at any moment, also in the middle of an exchange."""
        self._unused.append(key)
        if self._lock.acquire(blocking=False):
            try:
                self._drop_unused()
            finally:
                self._lock.release()

    def _drop_unused(self) -> None:
        while self._unused and self._process:
            self._process.drop(self._unused.pop())


_WORKER = _Worker()
_KEYS = count()
atexit.register(_WORKER.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_WORKER.forget)


def start_worker() -> None:
    """Does not wait for it, so it gets ready while the caller does other work."""
    with suppress(WorkerLost), _WORKER.running():
        pass


def scratch_folder() -> Path:
    """For files that the worker reads. It is removed when this process ends, however that happens. Raises OSError."""
    start_worker()
    _WORKER.scratch.mkdir(mode=0o700, exist_ok=True)
    return _WORKER.scratch


class Remote:
    """An object in the worker, which `make` builds there at the first call and again after the worker was lost."""

    def __init__(self, make: Callable[[], Any], memory: int | None = None, seconds: float | None = None) -> None:
        """One call may take so many bytes of `memory`, and so many `seconds`."""
        self._make, self._memory, self._seconds = make, memory, seconds
        self._key = next(_KEYS)
        weakref.finalize(self, _WORKER.release, self._key).atexit = False

    def call(self, method: str, *arguments: Any) -> Any:
        """Raises what the method raises, or WorkerLost."""
        check_time()
        with _WORKER.running() as process:
            make = None if self._key in process.keys else self._make
            reply = process.ask(Request(self._key, method, arguments, make, self._memory), self._seconds)
            process.keys.add(self._key)
        if reply.error:
            raise reply.error
        return reply.result
