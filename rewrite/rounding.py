"""The policy on rounding: what may change the last bits of a float, and where they must not change.

The patch checks, the folder and the prover's kernel all ask here, so this module imports nothing else of `rewrite`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from math import exp2, inf, pi, prod
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

PRECISION: dict[int, int] = {
    TensorProto.BFLOAT16: 8,
    TensorProto.FLOAT16: 11,
    TensorProto.FLOAT: 24,
    TensorProto.DOUBLE: 53,
}
"""The significant bits of each type in which floats are computed."""

CARRIED_WIDER = TensorProto.FLOAT16
"""ONNX Runtime computes this type in float32, and whether it rounds between two nodes depends on their neighbours."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MOVING = _names(
    """Compress Concat ConcatFromSequence ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Gather
    GatherElements GatherND Identity Pad Reshape SequenceAt SequenceConstruct Shape Size Slice SpaceToDepth Split
    SplitToSequence Squeeze Tile Transpose Trilu Unsqueeze"""
)
"""They copy elements, or do not read them."""

CORRECTLY_ROUNDED = _names(
    """Abs Add Cast CastLike Ceil Div Equal Floor Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Mod Mul Neg
    Reciprocal Round Sqrt Sub"""
)
"""Each has one right result, down to the sign of a zero."""

SELECTING = _names("ArgMax ArgMin Clip Max MaxPool Min NonZero OneHot ReduceMax ReduceMin Relu Sign Where")
"""They do not round, but which zero they give is up to the kernel."""

_ALIKE_EVERYWHERE = _names("Clip Relu Sign")
"""These selecting operators give the same zero at every position, which Max and Where do not."""

SUMMING = _names(
    """AveragePool BatchNormalization Conv ConvTranspose CumSum Einsum Gemm GlobalAveragePool InstanceNormalization
    LayerNormalization MatMul Mean ReduceL1 ReduceL2 ReduceMean ReduceSum ReduceSumSquare Sum"""
)
"""They add in an order of the runtime's choosing."""

_PACKING = _names("Attention ConvTranspose FusedGemm FusedMatMul Gemm GRU LSTM MatMul")

_STEPS = _names(
    """Bernoulli Binarizer BitCast Ceil Equal Floor Greater GreaterOrEqual Hardmax Less LessOrEqual Mod Range Round
    Shrink Sign Tan ThresholdedRelu Unique"""
)
"""These jump, or have poles."""

_PLACED_BY_FLOATS = _names("GridSample MaxRoiPool Resize RoiAlign Upsample")
"""The inputs after the first give positions or sizes, which are rounded."""

_SMOOTH_CONTRIB = _names(
    """Attention BiasAdd BiasGelu BiasSoftmax BiasSplitGelu EmbedLayerNormalization FastGelu FusedConv FusedGemm
    FusedMatMul Gelu GemmFastGelu GroupNorm GroupQueryAttention MultiHeadAttention NhwcConv QuickGelu RotaryEmbedding
    SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization"""
)

_LARGEST_ANGLE = 8 * pi
"""Sin and Cos turn a relative error of their argument into one that is as many times larger as the argument."""

LEAST_MASK = 10_000
"""The least that models subtract from a score to hide it from a softmax."""

_FOLLOWED_BACK = 6
_LARGEST_FACTOR = 2.0**20


class Change(IntEnum):
    """What a patch may do to a float. Each includes the one before it."""

    NOTHING = 0
    SIGN_OF_ZERO = 1
    LAST_BITS = 2


def change_by(old: Sequence[str], new: Sequence[str], same_arithmetic: bool) -> Change:
    """Of a patch in which the operators `new` take the place of `old`, counting those that work on floats.

    With `same_arithmetic` each element comes from the same operations on the same numbers, less those that do nothing.
    Even then a kernel such as Sin rounds otherwise at another position in a tensor.
    """
    inexact = {*old, *new} - MOVING
    if same_arithmetic:
        inexact -= CORRECTLY_ROUNDED | _ALIKE_EVERYWHERE
        if inexact.intersection(new) <= SELECTING:
            return Change.SIGN_OF_ZERO if inexact else Change.NOTHING
    if not inexact:
        return Change.NOTHING
    return Change.SIGN_OF_ZERO if inexact <= SELECTING else Change.LAST_BITS


def packs_constant(op_type: str, position: int) -> bool:
    """Whether the runtime rearranges this input if it is a constant, and then adds the products in another order."""
    return op_type in _PACKING and position in (1, 2)


def fuses_constant(op_type: str) -> bool:
    """Whether the runtime's optimizer may compute this operation in another way once an operand is a constant."""
    return op_type in ("Add", "Div", "Mul", "Pow", "Sub") or op_type in _PACKING


def amplifies_rounding(
    domain: str, op_type: str, position: int, output_type: int, largest: Callable[[int], float] = lambda at: inf
) -> bool:
    """Whether a change in the last bit of a float input can move an output by far more than that.

    That holds for whatever makes integers, truth values or floats of a few bits, and for an operator of which nothing
    is known. An `output_type` of 0 is unknown. `largest` gives a bound on the magnitude of the input at a position.
    """
    if domain:
        return domain != "com.microsoft" or op_type not in _SMOOTH_CONTRIB
    if op_type in ("Sin", "Cos"):
        return not largest(0) <= _LARGEST_ANGLE
    if op_type in ("Add", "Sub") and (bits := PRECISION.get(output_type)):
        # Such a term leaves few bits for the fraction, which is a known way to round. Masks are far larger.
        return swallows(term := largest(1 - position), output_type) and term <= 2**bits
    if (op_type, position) == ("Pow", 1):
        # A negative base has whole powers only.
        return True
    if op_type in ("IsInf", "IsNaN", "Shape", "Size") or (op_type, position) == ("CastLike", 1):
        return False
    if op_type in _STEPS or (op_type in _PLACED_BY_FLOATS and position > 0) or (op_type == "OneHot" and position < 2):
        return True
    if not output_type:
        return op_type.startswith(("Arg", "Cast", "Non")) or "Quantize" in op_type
    return output_type not in PRECISION


T = TypeVar("T")
Source: TypeAlias = "NDArray[Any] | tuple[str, Sequence[T]] | None"
"""What a tensor is: a constant, a standard operator on other tensors, or neither."""


def largest_magnitude(tensor: T, source: Callable[[T], Source[T]], depth: int = _FOLLOWED_BACK) -> float:
    """A bound on a tensor's elements, from the few nodes before it."""
    found = source(tensor)
    if isinstance(found, np.ndarray):
        return float(np.maximum(abs(float(found.min())), abs(float(found.max())))) if found.size else 0.0
    if found is None or not depth:
        return inf
    op_type, operands = found
    if op_type in ("Cos", "Erf", "HardSigmoid", "Sigmoid", "Sign", "Sin", "Softmax", "Softsign", "Tanh"):
        return 1.0
    if op_type in ("Acos", "Asin", "Atan"):
        return pi
    if op_type in ("Abs", "Expand", "Gather", "Identity", "Neg", "Reshape", "Slice", "Transpose", "Unsqueeze"):
        return largest_magnitude(operands[0], source, depth - 1)
    if op_type in ("Add", "Sub", "Mul") or (op_type == "Clip" and len(operands) == 3):
        bounds = [largest_magnitude(operand, source, depth - 1) for operand in operands[-2:]]
        return prod(bounds) if op_type == "Mul" else sum(bounds)
    return inf


def is_moderate(factor: float) -> bool:
    """Whether it may be applied earlier or later, with no risk that ordinary data overflows or underflows between."""
    return 1 / _LARGEST_FACTOR < abs(factor) < _LARGEST_FACTOR


def swallows(term: float, dtype: int) -> bool:
    """Whether adding a term this large leaves an ordinary number less than a third of its bits."""
    return term > exp2(PRECISION[dtype] * 2 / 3)


def absorbs(term: float, dtype: int) -> bool:
    """Whether adding a term this large leaves nothing of any number that is smaller than a mask."""
    return abs(term) > LEAST_MASK * 2.0 ** (PRECISION[dtype] + 1)


def cancels(term: float, result: float, dtype: int) -> bool:
    """Whether a sum loses more than a third of its bits, if a term is this large and the result is that large."""
    return not term <= result * 2.0 ** (PRECISION[dtype] / 3)
