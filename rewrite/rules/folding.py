"""Values that are the same in every run become constants."""

from __future__ import annotations

from math import prod

import numpy as np

from infer.graph import is_constant

from ..driver.registry import rule
from ..ir.graph import Node, Value
from ..ir.schemas import QUANTIZING
from ..match.matching import Match
from ..match.patterns import Prim, numpy_type
from ..patch.builder import Builder
from ..patch.definition import Replacement
from ..replay.evaluation import evaluate

MAX_GROWTH = 1 << 18
"""A folded node's outputs may hold this many elements more than its inputs."""


def _has_known_elements(value: Value) -> bool:
    elements = value.elements
    if elements is None or not all(map(is_constant, elements)) or (shape := value.tensor.fixed_shape) is None:
        return False
    return prod(filter(None, shape)) <= MAX_GROWTH


@rule(
    Prim(),
    priority=100,
    since=1,
    examples=[
        "(float[N,3] x) => (int64[1] y) { y = Shape<start=1>(x) }",
        "(float[N,4] x) => (int64 y) <int64 i = {1}> { s = Shape(x) y = Gather(s, i) }",
    ],
)
def fold_known_values(m: Match, new: Builder) -> Replacement:
    """A tensor whose elements the solver knows is a constant, whatever it was computed from."""
    if m.root.op_type in QUANTIZING or not any(map(_has_known_elements, m.root.outputs)):
        return None
    return {
        value: new.constant(np.array(value.elements, numpy_type(value.dtype)).reshape(shape), name=value.name)
        for value in m.root.outputs
        if value.dtype and (shape := value.tensor.fixed_shape) is not None and _has_known_elements(value)
    }


def _stays_small(node: Node) -> bool:
    given = sum(value.stored.count for value in node.operands if value.stored)
    # Without the second bound, a chain of Concats could double a constant at every link.
    given = min(given, node.graph.model.weight_count)
    if node.op_type in ("NonZero", "Compress"):
        return given <= MAX_GROWTH
    sizes = [size for value in node.outputs if isinstance(size := value.size, int)]
    return len(sizes) == len(node.outputs) and sum(sizes) <= given + MAX_GROWTH


@rule(
    Prim(),
    priority=99,
    examples="(float[N,2] x) => (float[N,2] y) <float[2] c = {1, 2}> { e = Exp(c) y = Mul(x, e) }",
)
def fold_constants(m: Match, new: Builder) -> Replacement:
    """An operator on constants is computed now, unless it is random or its result is much larger than they are."""
    node = m.root
    if not all(value is None or value.stored for value in node.inputs) or not _stays_small(node):
        return None
    arrays = evaluate(node) or ()
    return {value: m.graph.model.constant(array, value.name) for array, value in zip(arrays, node.outputs)}
