"""Keeping Python's cycle collector out of the way."""

from __future__ import annotations

import gc


class PausedCollector:
    """Inference makes many objects that all live until it ends. Collections meanwhile free nothing, and are slow."""

    def __enter__(self) -> None:
        self._was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._was_enabled:
            gc.enable()
