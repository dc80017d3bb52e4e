"""Whether the masks of a run are ordinary: they hold only 0 and 1, and leave each row of a softmax an element."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from infer.graph import graphs_in

from ...rounding import LEAST_MASK
from ..programs import Program
from ..runtimes import Failure, Feeds, Unavailable
from .ordinary import is_mask

ORDINARY_MASKS = "ordinary masks"
"""The statement, as `--assume` takes it."""


def odd_mask(programs: Sequence[Program], feeds: Feeds) -> str:
    """What is not ordinary in this run, in words. Empty if all is."""
    masks = {name: array for name, array in feeds.items() if is_mask(name, array.ndim) and array.dtype.kind in "iub"}
    if name := next((name for name, array in masks.items() if ((array != 0) & (array != 1)).any()), None):
        return f"'{name}' holds other values than 0 and 1"
    for program in programs:
        with suppress(Failure, Unavailable):
            if name := _fully_masked(program, feeds):
                return f"a row of '{name}' is fully masked"
    # A causal mask leaves the first query no other key than the first.
    if all(map(_hides_a_softmax, programs)) and not all(array[..., :1].all() for array in masks.values()):
        return "a row may be fully masked"
    return ""


def _fully_masked(program: Program, feeds: Feeds) -> str | None:
    """The input of the first softmax of the main graph that has such a row along its last axis."""
    scores = list(dict.fromkeys(node.inputs[0] for node in program.nodes if node.op_type == "Softmax"))
    made = [name for name in scores if name not in feeds]
    found = {name: _has_masked_row(feeds[name]) for name in scores if name in feeds}
    found |= program.summaries(feeds, _has_masked_row, made) if made else {}
    return next((name for name in scores if found[name]), None)


def _has_masked_row(scores: Any) -> bool:
    return bool(scores.size and (np.atleast_1d(scores) <= -LEAST_MASK / 2).all(axis=-1).any())


def _hides_a_softmax(program: Program) -> bool:
    """A run shows nothing from inside a fused operator, a subgraph or a function."""
    main, *inner = graphs_in(program.model)
    if any(node.op_type == "Softmax" for graph in inner for node in graph.node):
        return True
    return any("Attention" in node.op_type for graph in (main, *inner) for node in graph.node)
