"""Which tensors to open when two are compared."""

from __future__ import annotations

import heapq

from ...rounding import PRECISION, SUMMING
from ..semantics import SymbolicTensor

MAX_REGION = 64
_MAX_STEPS_TO_WHOLE = 3

UP_TO_SUMS = 8
"""A depth at which no shared sum is opened: it reaches far into tables, and not into the layer before."""

_LEFT, _RIGHT, _BOTH = 1, 2, 3


def region(left: SymbolicTensor, right: SymbolicTensor, depth: int = 0) -> frozenset[SymbolicTensor]:
    """The tensors on the way back from two tensors to what they share, and `depth` steps beyond that.

    Both may read parts of a tensor that only one reads whole. The way back ends only once those parts are opened too.
    """
    nearest = _way_back(left, right, depth)
    if depth or len(nearest) < MAX_REGION:
        return nearest
    deeper = (_way_back(left, right, steps) for steps in range(1, _MAX_STEPS_TO_WHOLE + 1))
    return next((opened for opened in deeper if len(opened) < MAX_REGION), nearest)


def _way_back(left: SymbolicTensor, right: SymbolicTensor, depth: int) -> frozenset[SymbolicTensor]:
    reached_from = {left: _LEFT, right: _RIGHT}
    steps_left: dict[SymbolicTensor, int] = {}
    latest_first = sorted((-tensor.serial, id(tensor), tensor) for tensor in reached_from)
    opened: set[SymbolicTensor] = set()
    while latest_first and len(opened) < MAX_REGION:
        tensor = heapq.heappop(latest_first)[-1]
        remaining = steps_left.get(tensor, depth) - (reached_from[tensor] == _BOTH)
        is_layer = depth == UP_TO_SUMS and reached_from[tensor] == _BOTH and tensor.op_type in SUMMING
        if tensor.element is None or remaining < 0 or is_layer:
            continue
        opened.add(tensor)
        for source in tensor.inputs:
            if source not in reached_from:
                heapq.heappush(latest_first, (-source.serial, id(source), source))
            reached_from[source] = reached_from.get(source, 0) | reached_from[tensor]
            steps_left[source] = max(steps_left.get(source, 0), remaining)
    return frozenset(opened)


def with_masks(opened: frozenset[SymbolicTensor]) -> frozenset[SymbolicTensor]:
    """With all that makes the masks of its softmaxes, and of those that it guards. Empty if there are none."""
    guarded = [x for tensor in opened if tensor.op_type == "IsNaN" for x in tensor.inputs if x.op_type == "Softmax"]
    work = guarded + [x for x in opened if x.op_type == "Softmax" and x.inputs[0].may_hold_mask]
    added: set[SymbolicTensor] = set()
    while work and len(added) < 2 * MAX_REGION:
        tensor = work.pop()
        if tensor.element and tensor not in added:
            added.add(tensor)
            work += [x for x in tensor.inputs if x.may_hold_mask or not _holds_scores(x)]
    return opened | added if added else frozenset()


def _holds_scores(tensor: SymbolicTensor) -> bool:
    """As opposed to the flags of a mask, which come from an input through a few steps on each element."""
    for _ in range(MAX_REGION):
        computed = [x for x in tensor.inputs if x.dtype in PRECISION and not x.of_sizes]
        if len(computed) != 1 or tensor.op_type in SUMMING:
            return bool(computed)
        [tensor] = computed
    return True


def ancestors(tensor: SymbolicTensor) -> set[SymbolicTensor]:
    """A tensor, and all that it is computed from."""
    reached, work = {tensor}, [tensor]
    while work:
        fresh = set(work.pop().inputs) - reached
        reached |= fresh
        work += fresh
    return reached
