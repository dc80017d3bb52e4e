"""Constants: making tensors of arrays, and computing the nodes whose inputs are all constant."""

from __future__ import annotations

from collections.abc import Hashable
from hashlib import sha256
from math import prod

import numpy as np
from onnx import TensorProto

from infer.dims import symbol
from infer.graph import SourceNode, numpy_type

from ...reference import evaluate_node
from ..algebra.casts import INTEGERS, NUMERIC, PRECISION
from ..algebra.numeric import EXACT_INTEGERS, Array, Evaluated, Grid
from ..algebra.space import Space
from ..algebra.terms import Unsupported
from ..semantics import MAX_LISTED, Reader, Reading, SymbolicTensor, TensorFacts, in_pieces
from .side import Operands

_BY_REFERENCE = frozenset({"Compress", "EyeLike", "GatherND", "NonZero", "OneHot", "ScatterElements", "ScatterND"})

_TABLE = 1 << 20


def digest(array: Array) -> Hashable:
    """Equal only for equal arrays."""
    hashed = sha256()
    if array.dtype.kind in "OUS":
        hashed.update(repr(array.tolist()).encode())
    else:
        for piece in in_pieces(array):
            hashed.update(piece.view(np.uint8).data)
    return str(array.dtype), array.shape, hashed.digest()


def constant(name: str, array: Array, dtype: int, magnitude: Array | None = None) -> SymbolicTensor:
    if dtype not in NUMERIC:
        return SymbolicTensor(name, TensorFacts(dtype, array.shape))
    is_listed = dtype not in PRECISION and array.size <= MAX_LISTED
    facts = TensorFacts(dtype, array.shape, tuple(array.ravel().tolist()) if is_listed else None)
    return SymbolicTensor(name, facts, array=array, magnitude=magnitude)


def listed_array(facts: TensorFacts) -> Array | None:
    """The array of a tensor whose elements are all listed as numbers."""
    dtype, dims, elements, _ = facts
    if elements is None or dims is None or dtype not in NUMERIC:
        return None
    shape = [dim for dim in dims if isinstance(dim, int)]
    low, high = INTEGERS.get(dtype, (0, 1))
    if len(shape) < len(dims) or not all(isinstance(item, int) and low <= item <= high for item in elements):
        return None
    return np.array(elements, numpy_type(dtype)).reshape(shape)


def computed(space: Space, tensor: SymbolicTensor, max_elements: int) -> SymbolicTensor | None:
    """The constant that a node gives on constants, by its semantics. Each result is rounded to its type."""
    shape = [dim for dim in tensor.dims if isinstance(dim, int)]
    if len(shape) < tensor.rank or prod(shape) > max_elements or tensor.dtype not in NUMERIC:
        return None
    kind, reading = numpy_type(tensor.dtype), Reading({tensor})
    if 0 in shape:
        return constant(tensor.name, np.zeros(shape, kind), tensor.dtype)
    result = _evaluated(space, tensor, shape, reading)
    if result is None:
        return None
    values, magnitudes = (np.broadcast_to(part, shape) for part in result)
    with np.errstate(all="ignore"):
        array = values.astype(kind, order="C")
    changed = tensor.dtype == TensorProto.DOUBLE or not np.array_equal(array, values)
    is_rounded = tensor.dtype in PRECISION and (reading.read_rounded or (changed and tensor.is_rounded))
    return constant(tensor.name, array, tensor.dtype, magnitudes if is_rounded else None)


def _evaluated(space: Space, tensor: SymbolicTensor, shape: list[int], reading: Reading) -> Evaluated | None:
    """None where double precision does not tell what a runtime gives."""
    if (found := space.extended(shape)) is None:
        return None
    inner, point = found
    variables = {symbol(name): name for name in inner.ranges}
    names = [variables.get(at, f"@{axis}") for axis, at in enumerate(point)]  # type: ignore[arg-type]
    try:
        result = Grid().extended(names, shape).evaluate(Reader(inner, reading).read(tensor, point))
    except Unsupported:
        return None
    if tensor.dtype not in PRECISION and not np.all(result.magnitude < EXACT_INTEGERS):
        return None
    if np.isnan(result.value).any() and all(source.finite for source in tensor.inputs):
        return None
    return result


def _transposes_a_table(node: SourceNode, operands: Operands) -> bool:
    """Reading a stored weight through the semantics would take many times its memory."""
    table = operands[0] if node.op_type == "Transpose" and len(operands) == 1 else None
    return table is not None and table.magnitude is None and table.array is not None and table.array.size > _TABLE


def by_reference(node: SourceNode, opset: int, operands: Operands) -> list[Array] | None:
    """The outputs of a node on constants, for operators that do no float arithmetic."""
    reduces = any(attribute.name == "reduction" and attribute.s != b"none" for attribute in node.attributes)
    if node.domain or not (node.op_type in _BY_REFERENCE or _transposes_a_table(node, operands)) or reduces:
        return None
    for tensor in filter(None, operands):
        if tensor.array is None or not tensor.array.size or (node.op_type == "NonZero" and not tensor.rank):
            return None
    inputs = [tensor.array if tensor else None for tensor in operands]
    return evaluate_node(node.op_type, node.attributes, inputs, opset, len(node.outputs))
