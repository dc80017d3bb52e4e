"""Constants: reading stored tensors, and computing nodes whose inputs are all constant."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from hashlib import blake2b
from math import prod
from pathlib import Path

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from infer.dims import symbol
from infer.graph import DOUBLE, SourceNode, comparable, element_limit
from infer.solving import State

from ...ir.constants import Stored, absent_identity
from ...reference import evaluate_node
from ..algebra.casts import INTEGERS, NUMERIC, PRECISION
from ..algebra.numeric import EXACT_INTEGERS, MAX_GRID, Array, Grid
from ..algebra.space import Space
from ..algebra.terms import Beyond
from ..semantics.values import Reader, Reading, Value

_BY_REFERENCE = frozenset({"Compress", "EyeLike", "GatherND", "NonZero", "OneHot", "ScatterElements", "ScatterND"})
_LITERALS = {"value_int": np.int64, "value_ints": np.int64, "value_float": np.float32, "value_floats": np.float32}


def literal(attribute: AttributeProto) -> TensorProto | None:
    """The tensor of a Constant node."""
    if attribute.name in _LITERALS:
        return numpy_helper.from_array(np.array(helper.get_attribute_value(attribute), _LITERALS[attribute.name]))
    return attribute.t if attribute.name == "value" else None


def digest(array: Array) -> Hashable:
    data = repr(array.tolist()).encode() if array.dtype.kind in "OUS" else array.tobytes()
    return str(array.dtype), array.shape, blake2b(data).digest()


def constant(name: str, array: Array, dtype: int, magnitude: Array | None = None) -> Value:
    if dtype not in NUMERIC:
        return Value(name, State(dtype, array.shape))
    elements = None
    if array.size <= element_limit(dtype):
        items = (array.astype(np.float64) if dtype in PRECISION else array).ravel().tolist()
        elements = comparable(items) if dtype in PRECISION else tuple(items)
    return Value(name, State(dtype, array.shape, elements), array=array, magnitude=magnitude)


def read(name: str, tensor: TensorProto, folder: Path | None) -> tuple[Hashable, Value]:
    """A stored tensor, and a key that is the same only for equal ones."""
    array = Stored(tensor, folder).read()
    if array is None:
        return absent_identity(name, tensor), Value(name, State(tensor.data_type, tuple(tensor.dims)))
    return digest(array), constant(name, array, tensor.data_type)


def from_elements(state: State) -> Array | None:
    """The array of a tensor whose elements the solver knows as numbers."""
    elements, dims = state.elements, state.dims
    if elements is None or dims is None or state.dtype not in NUMERIC:
        return None
    shape = [dim for dim in dims if isinstance(dim, int)]
    low, high = INTEGERS.get(state.dtype, (-np.inf, np.inf))
    if len(shape) < len(dims) or not all(isinstance(item, int | float) and low <= item <= high for item in elements):
        return None
    return np.array(elements, helper.tensor_dtype_to_np_dtype(state.dtype)).reshape(shape)


def computed(space: Space, value: Value) -> Value | None:
    """The constant that a node gives on constants, by its semantics. Each result is rounded to its type."""
    shape = [dim for dim in value.dims if isinstance(dim, int)]
    if len(shape) < value.rank or prod(shape) > MAX_GRID or value.dtype not in NUMERIC:
        return None
    kind = helper.tensor_dtype_to_np_dtype(value.dtype)
    if (found := space.extended(shape)) is None:
        return constant(value.name, np.zeros(shape, kind), value.dtype) if 0 in shape else None
    (inner, point), reading = found, Reading({value})
    names = [next((name for name in inner.ranges if symbol(name) == at), f"@{axis}") for axis, at in enumerate(point)]
    try:
        result = Grid().extended(names, shape).evaluate(Reader(inner, reading).read(value, point))
    except Beyond:
        return None
    if value.dtype not in PRECISION and not np.all(result.magnitude < EXACT_INTEGERS):
        return None
    if np.isnan(result.value).any() and all(source.finite for source in value.inputs):
        return None
    with np.errstate(all="ignore"):
        array = np.broadcast_to(result.value, shape).astype(kind, order="C")
    changed = value.dtype == DOUBLE or not np.array_equal(array, np.broadcast_to(result.value, shape))
    inexact = changed and value.element is not value.exact_element
    rounded = value.dtype in PRECISION and (reading.met_rounded or inexact)
    return constant(value.name, array, value.dtype, np.broadcast_to(result.magnitude, shape) if rounded else None)


def by_reference(node: SourceNode, opsets: Mapping[str, int], operands: Sequence[Value | None]) -> list[Array] | None:
    """The outputs of a node without semantics on constants, for operators that do no float arithmetic."""
    arrays = {name: value.array for name, value in zip(node.inputs, operands) if value}
    reduces = any(attribute.name == "reduction" and attribute.s != b"none" for attribute in node.attributes)
    if node.domain or node.op_type not in _BY_REFERENCE or reduces:
        return None
    if any(
        array is None or not array.size or (node.op_type == "NonZero" and not array.ndim) for array in arrays.values()
    ):
        return None
    inputs = [arrays.get(name) for name in node.inputs]
    return evaluate_node(node.op_type, node.attributes, inputs, opsets[""], len(node.outputs))
