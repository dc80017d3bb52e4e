"""Words that messages and printed objects share."""

from __future__ import annotations

from collections.abc import Sequence

_MOST_LISTED = 6


def counted(number: int, noun: str) -> str:
    """`1 node`, `2,048 nodes`, `3 patches`."""
    ending = "" if number == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    if len(names) <= _MOST_LISTED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_LISTED])} and {len(names) - _MOST_LISTED} more"
