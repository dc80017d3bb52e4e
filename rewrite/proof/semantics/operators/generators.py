"""Operators that make a tensor from sizes."""

from __future__ import annotations

from math import ceil

import numpy as np
from onnx import TensorProto

from infer.constraints import Assumed
from infer.dims import Dim, ceildiv, maximum, ne, product
from infer.dims.forms import magnitude
from infer.graph import to_array

from ...algebra.casts import INTEGERS, PRECISION
from ...algebra.terms import Unsupported, number
from ..application import Application, semantics
from ..formulas import Formulas, Ratio, keeps_neighbours
from ..reader import Element


@semantics("Shape")
def shape(node: Application) -> list[None]:
    dims = node.dims(0)[node.attr("start", 0) : node.attr("end")]
    node.gives([len(dims)])
    node.lists(dims)
    return [None]


@semantics("Size")
def size(node: Application) -> list[None]:
    node.gives([])
    node.lists([product(node.dims(0))])
    return [None]


@semantics("ConstantOfShape")
def constant_of_shape(node: Application) -> Element:
    sizes, given = node.entries(0, "sizes") or [], node.attr("value")
    node.requires(*[size >= 0 for size in sizes if size is not None])
    node.gives(sizes, dtype=TensorProto.FLOAT if given is None else given.data_type)
    node.only_numbers()
    node.only_if(given is None or (not given.external_data and product(given.dims) == 1), "its value cannot be read")
    item = 0 if given is None else to_array(given).ravel()[0]
    fill = number(float(item) if node.dtype in PRECISION else int(item))
    return lambda at, point: fill


@semantics("Range", rounds=True)
def range_(node: Application) -> Element:
    node.only_if(all(node.dims(position) in ((), (1,)) for position in range(3)), "a limit is not a scalar")
    node.gives([_integer_count(node) if node.dtype in INTEGERS else _float_count(node)])
    if node.dtype not in INTEGERS:
        first, delta = _whole_steps(node)
        return lambda at, point: at.index(first + delta * point[0])
    start, step = node.scalar(0, "start"), node.scalar(2, "step")
    if start is None or not isinstance(step, int):
        raise Unsupported("its start depends on data, or its step is not fixed")
    return lambda at, point: at.index(start + step * point[0])


def _whole_steps(node: Application) -> tuple[int, int]:
    """The start and the step of a range of floats in which no sum rounds: all are small whole numbers."""
    arrays = [tensor.array for tensor in node.inputs if tensor.array is not None and tensor.magnitude is None]
    numbers = [float(array.ravel()[0]) for array in arrays]
    is_whole = len(numbers) == 3 and all(x.is_integer() and abs(x) <= 2 ** PRECISION[node.dtype] for x in numbers)
    node.only_if(is_whole and repr(numbers[0]) != "-0.0", "a range of floats gathers rounding errors")
    return int(numbers[0]), int(numbers[2])


def _integer_count(node: Application) -> Dim | None:
    start, limit, step = node.scalar(0, "start"), node.scalar(1, "limit"), node.scalar(2, "step")
    if step is not None:
        node.requires(ne(step, 0))
    if start is None or limit is None or step is None:
        return None
    # ONNX Runtime counts in double precision.
    exact = max(magnitude(start), magnitude(limit)) <= 2**53
    return maximum(ceildiv(limit - start, step), 0) if exact else None


def _float_count(node: Application) -> Dim | None:
    """Runtimes differ in the precision that they count in, so a count that depends on it is left unknown."""
    arrays = [tensor.array for tensor in node.inputs if tensor.array is not None and tensor.magnitude is None]
    if len(arrays) == 3:
        first, end, delta = (array.ravel()[0] for array in arrays)
        with np.errstate(all="ignore"):
            counts = [(end - first) / delta, (end - first) / np.float64(delta), (np.float64(end) - first) / delta]
        agree = np.isfinite(counts).all() and len(set(map(ceil, counts))) == 1
        return max(ceil(counts[0]), 0) if agree else None
    start, limit, step = (Formulas(x, node.space, node.holds).integer([0] * x.rank) for x in node.inputs)
    if start is None or limit is None or step is None or not node.knows(step >= 1):
        return None
    exact = node.holds(keeps_neighbours(Ratio(limit - start, step), node.dtype), Assumed.FLOAT)
    return maximum(ceildiv(limit - start, step), 0) if exact else None
