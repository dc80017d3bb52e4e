"""Values that are the same in every run become constants."""

from __future__ import annotations

from math import prod

import numpy as np

from infer.dims import Condition, Expr
from infer.facts import numpy_type
from rewrite import Builder, Match, Prim, Value, rule
from rewrite.kit import MAX_GROWTH, QUANTIZING, Replacement, fixed_shape, fold


def _known_array(value: Value) -> np.ndarray | None:
    """The value's data, if the solver knows every element as a number."""
    elements = value.elements
    if elements is None or any(item is None or isinstance(item, Expr | Condition) for item in elements):
        return None
    shape = fixed_shape(value)
    # An empty tensor can have axes too long for numpy.
    if shape is None or not value.dtype or prod(size for size in shape if size) > MAX_GROWTH:
        return None
    return np.array(elements, numpy_type(value.dtype)).reshape(shape)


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
    if m.root.op_type in QUANTIZING:
        return None
    constants = {}
    for value in m.root.outputs:
        array = _known_array(value)
        if array is not None:
            constants[value] = new.constant(array, name=value.name)
    return constants or None


@rule(
    Prim(),
    priority=99,
    examples="(float[N,2] x) => (float[N,2] y) <float[2] c = {1, 2}> { e = Exp(c) y = Mul(x, e) }",
)
def fold_constants(m: Match, new: Builder) -> Replacement:
    """An operator on constants is computed now, unless it is random or its result is much larger than they are."""
    return fold(m.root)
