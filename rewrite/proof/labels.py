"""Which tensors of two models look alike in a run, and so are worth comparing."""

from __future__ import annotations

from collections.abc import Hashable

from ..replay import Marks, Refuter
from .strategy import Labels


def labels_by_run(refuter: Refuter) -> Labels:
    marks = list(map(Marks().of_all, refuter.fingerprints()))

    def labels(new: bool, name: str) -> list[Hashable]:
        """Of the tensors that look alike, the namesake comes first.

        A run shows nothing of a branch, so a tensor that was moved out of one is only found by its name.
        """
        own = marks[new]
        if name not in own:
            return [name]
        return [(name, own[name]), own[name], *([name] if new and name not in marks[False] else [])]

    return labels
