"""Values that are the same in every run become constants."""

from __future__ import annotations

from math import prod

import numpy as np

from infer.dims import Condition, Expr
from infer.facts import numpy_type
from rewrite import Builder, Match, Prim, Value, rule
from rewrite.kit import QUANTIZING, Replacement, fixed_shape, fold

_LONGEST_AXES = 1 << 18

_WEIGHT = 1024
"""A constant of more elements is worth a look at its other readers."""


def _known_array(value: Value) -> np.ndarray | None:
    """The value's data, if the solver knows every element as a number."""
    elements = value.elements
    if elements is None or any(item is None or isinstance(item, Expr | Condition) for item in elements):
        return None
    shape = fixed_shape(value)
    # An empty tensor can have axes too long for numpy.
    if shape is None or not value.dtype or prod(size for size in shape if size) > _LONGEST_AXES:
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
    # `fold` knows where the runtime computes floats otherwise, and the solver does not.
    gives_floats = any(isinstance(item, float) for item in m.output.elements or ())
    if gives_floats and all(value.is_constant for value in m.root.operands):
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
    exact=True,
    examples="(float[N,2] x) => (float[N,2] y) <float[2] c = {1, 2}> { e = Exp(c) y = Mul(x, e) }",
)
def fold_constants(m: Match, new: Builder) -> Replacement:
    """An operator on constants is computed now, unless the runtime may compute otherwise or the model would grow."""
    if folded := fold(m.root):
        return folded
    # The parts of a weight that several nodes cut up are together no larger than it is.
    weight = m.root.input(0)
    if weight is None or not weight.is_constant or prod(fixed_shape(weight) or ()) <= _WEIGHT:
        return None
    readers = list(weight.users)
    return fold(*readers) if len(readers) > 1 and all(node.graph is m.graph for node in readers) else None
