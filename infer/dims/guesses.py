"""Keeping `==` and `!=` on dims from misleading the solver in a user's rule.

Both compare normal forms, so `dim != 1` is true of a size that may be 1: Python has *guessed* that two formulas which
are spelled differently have different values. That is what an `if` wants, but it is no answer to give the solver.

While a user's rule runs, such a comparison gives a `Guess`. It acts as the bool that it stands for, and the solver
reads it as the condition that was meant. `not`, `and`, `or` and `in` turn it into a plain bool before the solver sees
it, so the place of each use is noted too: an argument is only right if the guesses that were made inside it hold.
"""

from __future__ import annotations

import sys
from contextvars import ContextVar
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple, cast

_OWN_MODULES = ("infer.", "rewrite.", "_factoid_infer.", "_factoid_rewrite.")
"""These compare normal forms on purpose. The packages have the last two names when a user's files shadow them."""


class Guess(int):
    """The result of `left == right` (0) or `left != right` (1) for two dims that are spelled differently."""

    left: Any
    right: Any
    tested = False
    """Python has branched on it, so it may be what is left of a longer expression."""
    understood = False
    """It has been read as a condition."""

    def __bool__(self) -> bool:
        log, frame = current_log(), sys._getframe(1)
        if log is not None and not _is_own(frame):
            self.tested = True
            log.add(self, frame)
        return self == 1

    def __repr__(self) -> str:
        return repr(self == 1)


class _SourceSpan(NamedTuple):
    """The source text of an expression, from one line and column to another."""

    file: str
    start: tuple[int, int]
    end: tuple[int, int]

    def contains(self, other: _SourceSpan) -> bool:
        return self.file == other.file and self.start <= other.start and other.end <= self.end


@lru_cache(1024)
def _span(file: str, code: CodeType, offset: int) -> _SourceSpan:
    """Of the instruction at `offset`. Where Python keeps no columns, it is the whole lines."""
    first, last, left, right = next(islice(code.co_positions(), offset // 2, None))
    return _SourceSpan(file, (first or 0, left or 0), (last or 0, sys.maxsize if right is None else right))


def _running(frame: FrameType) -> _SourceSpan:
    return _span(frame.f_code.co_filename, frame.f_code, frame.f_lasti)


def _is_own(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_OWN_MODULES)


def _users_call() -> _SourceSpan:
    frame = sys._getframe()
    while frame.f_back is not None and _is_own(frame):
        frame = frame.f_back
    return _running(frame)


class GuessLog:
    """The guesses that a user's code makes inside `with GuessLog():`."""

    __slots__ = ("_token", "_uses")

    def __enter__(self) -> GuessLog:
        self._uses: list[tuple[Guess, _SourceSpan | None]] = []
        self._token = _LOG.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _LOG.reset(self._token)

    def compared(self, left: Any, right: Any, answer: bool, frame: FrameType) -> bool:
        """What the code in `frame` gets for a comparison of dims that are spelled differently."""
        if _is_own(frame):
            return answer
        guess = Guess(answer)
        guess.left, guess.right = left, right
        self.add(guess, frame)
        return cast(bool, guess)

    def add(self, guess: Guess, frame: FrameType | None) -> None:
        """Without a frame, the use counts for the next question, wherever that is asked."""
        self._uses.append((guess, None if frame is None else _running(frame)))

    def take(self, anywhere: bool = False) -> list[Guess]:
        """Removes the guesses inside the call that the user's code is making. Returns those used as bools."""
        if not self._uses:
            return []
        call = None if anywhere else _users_call()
        taken: list[Guess] = []
        left: list[tuple[Guess, _SourceSpan | None]] = []
        for guess, span in self._uses:
            if call is None or span is None or call.contains(span):
                taken.append(guess)
            else:
                left.append((guess, span))
        self._uses = left
        return [guess for guess in taken if guess.tested or not guess.understood]


_LOG: ContextVar[GuessLog | None] = ContextVar("guesses", default=None)

current_log = _LOG.get
"""Gives None unless a rule is running."""
