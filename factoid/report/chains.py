"""The steps of `why` for a page, each with the row of the tensor that it is about."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from infer import Analysis, UsageError
from infer.explain import Step

MOST_EXPLAINED = 32
"""The chain of a requirement takes a replay of the analysis, so only the first ones have theirs."""

_ELEMENT_OF = re.compile(r"(the value|the first element|the last element|element \d+) of ")
_AFTER_NAME = re.compile(r"\[\d+\] = | = | is ")


class ChainWriter:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._tensors = analysis.solution.tensors
        self._rows = {name: row for row, name in enumerate(analysis.tensors)}
        self._named: dict[str, list[str]] = {}
        """A step calls a tensor by its name in its own graph, which another subgraph may use too."""
        self._first_outputs: dict[str, str] = {}
        for name, tensor in self._tensors.items():
            self._named.setdefault(tensor.name, []).append(name)
            if tensor.producer:
                self._first_outputs.setdefault(str(tensor.producer), name)

    def rows(self, steps: Sequence[Step]) -> list[tuple[object, ...]]:
        return [(step.claim, step.source, step.how, step.uses, self._row_of(step)) for step in steps]

    def with_chains(self, requirements: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        explained = [entry | {"steps": self._behind(entry["condition"])} for entry in requirements[:MOST_EXPLAINED]]
        return [*explained, *requirements[MOST_EXPLAINED:]]

    def _behind(self, condition: str) -> list[tuple[object, ...]]:
        try:
            return self.rows(self._analysis.why(condition))
        except UsageError:
            # The solver may not derive again, within its limits, what the list has put together.
            return []

    def _row_of(self, step: Step) -> int | None:
        """The tensor that the claim names. That of a condition is the output of the node that imposes it."""
        found = next((self._named[name] for name in _possible_names(step.claim) if name in self._named), [])
        if len(found) > 1:
            found = [name for name in found if step.source.startswith(str(self._tensors[name].producer))]
        return self._rows.get(found[0] if len(found) == 1 else self._first_outputs.get(step.source, ""))


def _possible_names(claim: str) -> Iterator[str]:
    """A name stands between two bounds, or first. It may hold the signs that follow it, so long ones go first."""
    yield from claim.split(" <= ")[1:-1]
    prefix = _ELEMENT_OF.match(claim)
    for end in reversed([sign.start() for sign in _AFTER_NAME.finditer(claim)]):
        yield claim[:end]
        if prefix:
            yield claim[prefix.end() : end]
