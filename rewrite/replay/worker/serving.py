"""The worker's side: it answers requests until the process that started it is gone."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, NoReturn

from .messages import Reply, Request, receive, send

_SECONDS_BETWEEN_LOOKS = 0.2


def serve(parent: int, scratch: str) -> NoReturn:
    """`scratch` is the parent's folder of temporary files, which it cannot remove itself if it is killed."""
    replies = os.fdopen(os.dup(1), "wb")
    # What a library prints must not end up among the replies.
    os.dup2(2, 1)
    if os.name == "posix":
        Thread(target=_watch, args=(parent, scratch), daemon=True).start()
    objects: dict[int, Any] = {}
    with suppress(EOFError, OSError):
        while True:
            request: Request = receive(sys.stdin.buffer)
            if request.method:
                send(replies, _answer(request, objects))
            else:
                objects.pop(request.key, None)
    _end(scratch)


def _answer(request: Request, objects: dict[int, Any]) -> Reply:
    try:
        with _memory_limit(request.memory):
            if request.make:
                objects[request.key] = request.make()
            return Reply(getattr(objects[request.key], request.method)(*request.arguments))
    except Exception as error:  # it is raised again in the parent
        return Reply(error=error.with_traceback(None))


@contextmanager
def _memory_limit(extra: int | None) -> Iterator[None]:
    """Only Linux both tells and limits the address space of a process."""
    if extra is None or sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + extra
    resource.setrlimit(resource.RLIMIT_AS, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def _watch(parent: int, scratch: str) -> None:
    """In the middle of a long call, the worker would not notice that its pipe is closed."""
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    _end(scratch)


def _end(scratch: str) -> NoReturn:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
