"""Which tensors to open when two are compared."""

from __future__ import annotations

import heapq

from ..semantics import SymbolicTensor

MAX_REGION = 64

_LEFT, _RIGHT, _BOTH = 1, 2, 3


def region(left: SymbolicTensor, right: SymbolicTensor, depth: int = 0) -> frozenset[SymbolicTensor]:
    """The tensors on the way back from two tensors to what they share, and `depth` steps beyond that."""
    reached_from = {left: _LEFT, right: _RIGHT}
    steps_left: dict[SymbolicTensor, int] = {}
    latest_first = sorted((-tensor.serial, id(tensor), tensor) for tensor in reached_from)
    opened: set[SymbolicTensor] = set()
    while latest_first and len(opened) < MAX_REGION:
        tensor = heapq.heappop(latest_first)[-1]
        remaining = steps_left.get(tensor, depth) - (reached_from[tensor] == _BOTH)
        if tensor.element is None or remaining < 0:
            continue
        opened.add(tensor)
        for source in tensor.inputs:
            if source not in reached_from:
                heapq.heappush(latest_first, (-source.serial, id(source), source))
            reached_from[source] = reached_from.get(source, 0) | reached_from[tensor]
            steps_left[source] = max(steps_left.get(source, 0), remaining)
    return frozenset(opened)


def ancestors(tensor: SymbolicTensor) -> set[SymbolicTensor]:
    """A tensor, and all that it is computed from."""
    reached, work = {tensor}, [tensor]
    while work:
        fresh = set(work.pop().inputs) - reached
        reached |= fresh
        work += fresh
    return reached
