"""Computing a node on constants. Only operators on which this is known to agree with ONNX Runtime are computed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from infer.graph import numpy_type, to_array

from ..ir.constants import Array
from ..ir.graph import Node
from ..ir.schemas import NUMPY_TYPES
from ..reference import evaluate_node
from ..rounding import CORRECTLY_ROUNDED, MOVING, PRECISION, SELECTING, SUMMING, cancels


class Undefined(Exception):
    """Runtimes differ on these inputs, or fail on them."""


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise Undefined
    return (a - np.fmod(a, b)) // b


def _modulo(node: Node, a: Array, b: Array) -> Any:
    # The runtime takes `fmod` of integers in double precision.
    is_inexact = node.attr("fmod") and a.dtype.kind != "f" and max(_largest(a), _largest(b)) > 2**53
    if is_inexact or not b.all():
        raise Undefined
    return np.fmod(a, b) if node.attr("fmod") else np.mod(a, b)


def _largest(array: Array) -> float:
    return float(np.abs(array.astype(np.float64)).max(initial=0))


def _integer_limit(array: Array) -> int:
    """Beyond this a reduction wraps around, saturates or rounds, depending on the runtime."""
    return min(int(np.iinfo(array.dtype).max), 2**31 - 1)


def _power(base: Array, exponent: Array) -> Any:
    result = np.power(base.astype(np.float64), exponent.astype(np.float64))
    if base.dtype.kind != "f" and not (_largest(result) < 2**31 and (result == np.trunc(result)).all()):
        raise Undefined
    return result


def _cast(node: Node, x: Array, *_: Array) -> Any:
    target = numpy_type(node.output.dtype)
    if x.dtype.kind == "f" and target.kind in "iu":
        limits, whole = np.iinfo(target), np.trunc(x.astype(np.float64))
        if not ((whole >= limits.min) & (whole < float(limits.max) + 1)).all():
            raise Undefined
    if target == np.float16 and x.dtype not in (np.float16, np.float32) and not (x.astype(np.float32) == x).all():
        # A runtime may go through single precision, and so round twice.
        raise Undefined
    return x.astype(np.float32 if target == np.float16 else target)


def _slice(node: Node, x: Array, *_: Array) -> Any:
    starts, ends = node.ints("starts"), node.ints("ends")
    assert starts is not None and ends is not None
    index = [slice(None)] * x.ndim
    axes = node.ints("axes", range(len(starts))) or []
    steps = node.ints("steps", [1] * len(starts)) or []
    for axis, start, end, step in zip(axes, starts, ends, steps):
        if step < 0 and (start < -x.shape[axis] or end in (2**31 - 1, 2**63 - 1)):
            raise Undefined
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def compute(node: Node, x: Array, *_: Array) -> Any:
        axes = node.ints("axes", [])
        if axes is None or not x.size or np.isnan(x).any() or (not axes and node.attr("noop_with_empty_axes")):
            raise Undefined
        result = function(x if x.dtype.kind == "b" else x.astype(np.float64), axis=tuple(axes) or None)
        if x.dtype.kind in "iu" and max(_largest(x), _largest(np.asarray(result))) > _integer_limit(x):
            raise Undefined
        return np.reshape(result, _shape(node))

    return compute


def _range(node: Node, start: Array, limit: Array, step: Array) -> Any:
    """The runtime adds the step again and again, in the elements' own type."""
    steps = np.full(_shape(node), step.reshape(()))
    steps[:1] = start.reshape(())
    return np.add.accumulate(steps, dtype=steps.dtype)


def _filled(node: Node, shape: Array) -> Any:
    value = node.attr("value")
    return np.full(_shape(node), 0 if value is None else to_array(value).reshape(()))


def _shape(node: Node) -> tuple[int, ...]:
    shape = node.output.tensor.fixed_shape
    if shape is None:
        raise Undefined
    return shape


def _split(node: Node, x: Array, *_: Array) -> Any:
    axis = node.attr("axis")
    sizes = [(value.tensor.fixed_shape or ())[axis] for value in node.outputs]
    return np.split(x, np.cumsum(sizes)[:-1], axis)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs, "Add": np.add, "And": np.logical_and, "Ceil": np.ceil, "Cos": np.cos, "Div": _divide,
    "Equal": np.equal, "Exp": np.exp, "Floor": np.floor, "Greater": np.greater, "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan, "Less": np.less, "LessOrEqual": np.less_equal, "Log": np.log, "MatMul": np.matmul,
    "Mul": np.multiply, "Neg": np.negative, "Not": np.logical_not, "Or": np.logical_or, "Pow": _power,
    "Reciprocal": np.reciprocal, "Round": np.rint, "Sin": np.sin, "Sqrt": np.sqrt, "Sub": np.subtract,
    "Tanh": np.tanh, "Where": np.where, "Xor": np.logical_xor, "Identity": np.asarray,
    "Max": lambda *xs: reduce(np.maximum, xs),
    "Min": lambda *xs: reduce(np.minimum, xs),
    "Sum": lambda *xs: reduce(np.add, xs),
}  # fmt: skip
_MOVING: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), lambda node, x, *_: x.reshape(_shape(node))),
    "Concat": lambda node, *xs: np.concatenate(xs, node.attr("axis")),
    "ConstantOfShape": _filled,
    "Expand": lambda node, x, _: np.broadcast_to(x, _shape(node)),
    "Gather": lambda node, x, indices: np.take(x, indices, node.attr("axis")),
    "Slice": _slice,
    "Split": _split,
    "Tile": lambda node, x, repeats: np.tile(x, repeats),
    "Transpose": lambda node, x: x.transpose(node.attr("perm")),
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "Cast": _cast,
    "CastLike": _cast,
    "Mod": _modulo,
    "Range": _range,
    "ReduceMax": _reduction(np.max),
    "ReduceMean": _reduction(np.mean),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
}
_BY_REFERENCE = frozenset(
    """Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Clip Compress Cosh
    CumSum Einsum Elu Erf EyeLike GatherElements GatherND Gemm HardSigmoid IsInf LeakyRelu NonZero OneHot Pad ReduceL1
    ReduceL2 ReduceSumSquare Relu ScatterElements ScatterND Sigmoid Sign Sinh Softplus Tan Trilu""".split()  # noqa: SIM905
)
OPERATORS = frozenset({*_ELEMENTWISE, *_MOVING, *_OTHERS, *_BY_REFERENCE})


class Computed(NamedTuple):
    arrays: list[Array]
    exact: bool
    """Whether the runtime gives these very bits."""
    loss: str | None
    """What cost more than the last bits: `overflow`, `underflow` or `cancellation`."""


def evaluate(node: Node, inputs: Sequence[Array | None]) -> Computed | None:
    """The outputs of a node on these inputs. None if they cannot be computed, or differ by more than rounding."""
    if not is_computable(node) or any(array is None and value is not None for array, value in zip(inputs, node.inputs)):
        return None
    try:
        if node.op_type in MOVING:
            return Computed(_typed(node, _compute(node, list(inputs))), True, None)
        return _arithmetic(node, [_widened(array) for array in inputs])
    except (Undefined, ValueError, IndexError, TypeError, AssertionError, MemoryError):
        return None


def _widened(array: Array | None) -> Array | None:
    """The runtime computes half precision in single precision."""
    return array.astype(np.float32) if array is not None and array.dtype == np.float16 else array


def _typed(node: Node, results: Any) -> list[Array]:
    results = results if isinstance(results, list) else [results]
    return [np.asarray(result, numpy_type(value.dtype), "C") for result, value in zip(results, node.outputs)]


def _arithmetic(node: Node, inputs: list[Array | None]) -> Computed:
    """Of an operator with one output."""
    if node.op_type in _DEPARTURES and _DEPARTURES[node.op_type](inputs[0]).any():
        raise Undefined
    faults: list[str] = []
    with np.errstate(all="ignore", over="call", under="call", call=lambda fault, _: faults.append(fault)):
        results = _compute(node, inputs)
        [result] = _typed(node, results)
    wide = np.asarray(results[0] if isinstance(results, list) else results)
    operands = [array for array in inputs if array is not None]
    floats = [array for array in (*operands, result) if array.dtype.kind == "f"]
    is_plain = node.op_type in CORRECTLY_ROUNDED
    if not is_plain and any((np.signbit(array) & (array == 0)).any() for array in floats):
        raise Undefined
    exact = is_plain or not floats or node.op_type in SELECTING or _only_copies(node)
    if node.op_type == "Pow" and floats:
        # Only a power with bits to spare in double precision was not rounded there.
        with np.errstate(all="ignore"):
            exact = bool((result.astype(np.float32) == wide).all() and (operands[1] % 0.5 == 0).all())
    if node.op_type in SUMMING or (node.op_type in ("Add", "Sub") and floats):
        terms = _magnitude(node, inputs)
        if not floats and terms > _integer_limit(result):
            raise Undefined
        if floats and cancels(terms, _largest(result), node.output.dtype):
            faults.append("cancellation")
        exact = exact or _adds_whole_numbers(node, operands, terms)
    if not np.isfinite(result).all() and all(np.isfinite(array).all() for array in operands):
        faults.append("overflow")
    # The runtime may hand the single-precision result to the next node.
    exact = exact and (result.dtype != np.float16 or np.array_equal(result, wide, equal_nan=True))
    return Computed([result], exact, faults[0] if faults else None)


def _only_copies(node: Node) -> bool:
    return node.op_type.startswith("Scatter") and node.attr("reduction", "none") == "none"


def _magnitude(node: Node, inputs: list[Array | None]) -> float:
    """The largest result of a sum if none of its terms cancelled."""
    summed = 1 if node.op_type.startswith(("Reduce", "CumSum")) else len(inputs)
    terms = [None if array is None else np.abs(array.astype(np.float64)) for array in inputs[:summed]]
    with np.errstate(all="ignore"):
        if node.op_type in ("Add", "Sub"):
            return sum(_largest(array) for array in terms if array is not None)
        return _largest(np.asarray(_compute(node, [*terms, *inputs[summed:]])))


def _adds_whole_numbers(node: Node, operands: list[Array], magnitude: float) -> bool:
    """Then no step rounds, in whatever order they are added."""
    is_small = magnitude < 2 ** PRECISION.get(node.output.dtype, 0)
    only_adds = node.op_type in ("CumSum", "Einsum", "MatMul", "ReduceL1", "ReduceSum", "Sum")
    return only_adds and is_small and all((array == np.trunc(array)).all() for array in operands)


def is_computable(node: Node) -> bool:
    """Elements of any known type can be moved, but numpy computes only with its own types."""
    types = [value.dtype for value in (*node.operands, *node.outputs)]
    if node.domain or node.op_type not in OPERATORS or not all(types):
        return False
    return node.op_type in _MOVING or NUMPY_TYPES.issuperset(types)


def _compute(node: Node, inputs: list[Array | None]) -> Any:
    """One array, or a list of them."""
    if node.op_type in _ELEMENTWISE:
        return _ELEMENTWISE[node.op_type](*inputs)
    if node.op_type in _BY_REFERENCE:
        return _by_reference(node, inputs)
    return (_MOVING.get(node.op_type) or _OTHERS[node.op_type])(node, *inputs)


def _exponents(x: Array) -> Any:
    """How many powers of two each element is away from 1. A zero counts as none."""
    return np.abs(np.log2(np.abs(np.where(x == 0, 1, x).astype(np.float64))))


_DEPARTURES: dict[str, Callable[[Any], Any]] = {
    # A bound that is left out is the largest finite number.
    "Clip": np.isinf,
    # The runtime's error on these two is absolute, so their small results have few right digits.
    "Elu": lambda x: (x > -0.01) & (x < 0),
    "Sigmoid": lambda x: x < -4,
    # In double precision the runtime takes the exponential first, which overflows.
    "Softplus": lambda x: x > 700,
    # A square or a partial product may leave the range of the type, and the reference evaluator wraps integers.
    "ReduceL2": lambda x: (_exponents(x) > 50) | (x.dtype.kind != "f"),
    "ReduceSumSquare": lambda x: _exponents(x) > 50,
    "ReduceProd": lambda x: _exponents(x).sum() > 100,
}
"""The elements of the first input on which the runtime differs from what is computed here by more than rounding."""


def _within_depth(indices: Any, depth: Any, _: Any) -> bool:
    """Whether the indices of a OneHot are in range. The reference evaluator wraps others around."""
    return bool(indices.dtype.kind in "iu" and ((indices >= 0) & (indices < depth.astype(np.int64))).all())


def _by_reference(node: Node, inputs: list[Array | None]) -> list[Array]:
    if any(array is not None and (not array.size or np.isnan(array).any()) for array in inputs):
        raise Undefined
    if node.op_type == "Pad" and (node.attr("mode") != "constant" or min(node.ints("pads") or [-1]) < 0):
        raise Undefined
    if node.op_type == "OneHot" and not _within_depth(*inputs):
        raise Undefined
    results = evaluate_node(node.op_type, node.attributes, inputs, node.graph.model.opset)
    if results is None:
        raise Undefined
    return results
