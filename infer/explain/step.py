"""One link in the answer to `why`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """One link of a chain. In `how`, `#2` stands for the value of the second step."""

    claim: str
    source: str
    """The node, declaration or statement that gives it."""
    how: str = ""
    uses: tuple[int, ...] = ()
    """The numbers of the earlier steps that it rests on, counted from 1."""
