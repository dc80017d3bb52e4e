"""A sample of every tensor of one run, so that the run itself is never held in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from infer import FactoidError
from infer.constraints import Contradiction
from infer.graph import STRING, SourceNode
from infer.solving import solve

from ..ir.constants import Array
from ..ir.schemas import NUMPY_TYPES
from ..replay import Program
from ..replay.fingerprints import MASK_MAGNITUDE
from ..replay.runtimes import Feeds
from .results import GraphPlace

_ALL_SAMPLES = 2**24
_LEAST_SAMPLE, _GREATEST_SAMPLE = 2**10, 2**16
_MASK = -MASK_MAGNITUDE
"""Lower values stand for a mask, which a conversion to float16 may clamp without harm."""


class TensorSample(NamedTuple):
    """All but `values` is about the whole tensor."""

    shape: tuple[int, ...]
    values: Array
    """At places that depend only on the number of elements."""
    has_nan: bool
    has_infinity: bool
    has_mask: bool
    peak: float
    """The largest finite magnitude, masks apart."""


def sample_size(tensors: int) -> int:
    """How many elements of each tensor are kept, if there are so many tensors."""
    return min(max(_ALL_SAMPLES // max(tensors, 1), _LEAST_SAMPLE), _GREATEST_SAMPLE)


class GraphTrace:
    """The tensors of numbers in a model's main graph that depend on the inputs. Raises Failure or Unavailable."""

    def __init__(self, program: Program, feeds: Feeds, size: int) -> None:
        """`size` elements of each tensor are kept."""
        self.program = program
        self.nodes = list(_fed_nodes(program.nodes, set(feeds)))
        self.makers = {name: node for node in self.nodes for name in node.outputs if name}
        self.operators = {name: node.op_type for node in program.nodes for name in node.outputs}
        """By tensor, the operator that makes it, also where it is computed from weights alone."""
        sample, withheld = partial(sample_of, size=size), withheld_tensors(program)
        found = {name: sample(value) for name, value in feeds.items()}
        found |= program.summaries(feeds, sample, [name for name in self.makers if name not in withheld])
        self.samples = {name: sample for name, sample in found.items() if sample}
        """In the order of evaluation."""

    def place(self, name: str) -> GraphPlace:
        node = self.makers.get(name)
        return GraphPlace(name, node.name, node.op_type) if node else GraphPlace(name)


def withheld_tensors(program: Program) -> set[str]:
    """Those of a type that numpy lacks. The runtime refuses to hand them out, or gives their bits as integers."""
    try:
        tensors = solve(program.model, folder=program.folder).scope.tensors
    except (Contradiction, FactoidError):
        return set()
    return {name for name, tensor in tensors.items() if tensor.dtype not in (0, STRING, *NUMPY_TYPES)}


def _fed_nodes(nodes: Sequence[SourceNode], fed: set[str]) -> Iterator[SourceNode]:
    for node in nodes:
        if not fed.isdisjoint((*node.inputs, *node.captures)):
            fed.update(filter(None, node.outputs))
            yield node


def sample_of(value: Any, size: int) -> TensorSample | None:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiub":
        return None
    flat = value.reshape(-1)
    values = flat[_places(flat.size, size)] if flat.size > size else flat.copy()
    if value.dtype.kind != "f":
        return TensorSample(value.shape, values, False, False, False, 0.0)
    low, high = float(flat.min(initial=0)), float(flat.max(initial=0))
    if low > _MASK and high < np.inf:
        return TensorSample(value.shape, values, False, False, False, max(-low, high))
    is_mask = flat <= np.float64(_MASK)
    peak = float(np.abs(flat[np.isfinite(flat) & ~is_mask]).max(initial=0))
    return TensorSample(value.shape, values, bool(np.isnan(low)), bool(np.isinf(flat).any()), bool(is_mask.any()), peak)


@lru_cache(maxsize=32)
def _places(elements: int, size: int) -> Array:
    """Random ones, as a stride would meet only some of the channels."""
    return np.sort(np.random.default_rng(elements).choice(elements, size, replace=False))
