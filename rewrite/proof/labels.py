"""Which tensors of two models look alike in a run, and so are worth comparing."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from ..replay import Marks, Rearrangements, Refuter


class RunLabels:
    """Its `labels` and its `layouts` are those that a strategy takes."""

    def __init__(self, refuter: Refuter) -> None:
        old, self._new = fingerprints = refuter.fingerprints()
        self._marks = list(map(Marks().of_all, fingerprints))
        self._rearrangements = Rearrangements(old)

    def labels(self, new: bool, name: str) -> list[Hashable]:
        """Of the tensors that look alike, the namesake comes first.

        A run shows nothing of a branch, so a tensor that was moved out of one is only found by its name.
        """
        own = self._marks[new]
        if name not in own:
            return [name]
        return [(name, own[name]), own[name], *([name] if new and name not in self._marks[False] else [])]

    def layouts(self, name: str) -> Iterable[tuple[str, Sequence[int]]]:
        return self._rearrangements.of(self._new[name]) if name in self._new else ()
