"""What each version of each standard operator has changed. A version that is not listed here is never crossed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from infer.graph import find_schema

from ..ir.graph import Value
from .forms import NodeForm

OLDEST_OPSET = 7
LAST_OPSET = 28
"""The last that these tables cover, and that ONNX Runtime loads."""

Change: TypeAlias = Callable[[NodeForm, Any], "Value | Sequence[Value | None] | None"]
"""Respells a form in place, or returns what a builder computes in its stead. Raises Skipped with the reason."""

UPWARD: dict[tuple[str, int], Change] = {}
"""By the operator and the version that they lead to."""
DOWNWARD: dict[tuple[str, int], Change] = {}
"""By the operator and the version that they leave. That of its first version is the operator's definition."""

_EXTENDED = {
    8: "Max MaxPool Mean Min Sum",
    9: "Cast Constant Flatten Gemm Greater Less MatMul PRelu",
    10: "AveragePool MaxPool",
    11: """ArgMax ArgMin AveragePool Compress Concat Constant Conv ConvTranspose DepthToSpace Equal Flatten Gather Gemm
        Hardmax If LogSoftmax Loop LpPool MaxPool MaxUnpool NonMaxSuppression OneHot ReduceL1 ReduceL2 ReduceLogSum
        ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Scan Slice Softmax Split
        Squeeze TopK Unsqueeze""",
    12: "ArgMax ArgMin Clip Constant GatherND Max MaxPool Min Pow ReduceMax ReduceMin",
    13: """Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace DequantizeLinear Div Dropout Equal Erf Exp
        Expand Flatten Floor Gather GatherElements GatherND Gemm Greater Identity If IsNaN LRN Less Log Loop MatMul Max
        Mean MeanVarianceNormalization Min Mod Mul Neg NegativeLogLikelihoodLoss NonZero Pad Pow QuantizeLinear
        Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
        ReduceSumSquare Relu Reshape ScatterElements ScatterND Shape Sigmoid Sign Size Slice SoftmaxCrossEntropyLoss
        SpaceToDepth Sqrt Sub Sum Tanh Tile Transpose""",
    14: "Add CumSum Div GRU Identity LSTM Mul RNN Relu Reshape Sub",
    15: "BatchNormalization Pow Shape",
    16: "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Scan ScatterElements ScatterND Where",
    18: "LpPool OptionalGetElement OptionalHasElement Pad Resize ScatterElements ScatterND",
    19: """AveragePool Cast CastLike Constant DequantizeLinear Equal Identity If Loop Pad QuantizeLinear Reshape Resize
        Scan Shape Size""",
    20: "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin",
    21: """Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QLinearMatMul
        QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze""",
    22: """Acos Acosh Asin Asinh Atan Atanh AveragePool Bernoulli Conv ConvTranspose Cos Cosh DeformConv Det Dropout Elu
        EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization
        LSTM LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN
        RandomNormal RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Softsign Tan
        ThresholdedRelu""",
    23: """Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear Reshape
        Scan Shape Size Squeeze Transpose Unsqueeze""",
    24: """Attention Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear
        Reshape Scan Shape Size SplitToSequence Squeeze TopK Transpose Unsqueeze""",
    25: """Attention Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear
        Reshape Scan Shape Size Squeeze Transpose Unsqueeze""",
    27: "Range",
    28: """BitShift Cast Celu Compress DepthToSpace DequantizeLinear Einsum Mod OneHot Optional OptionalGetElement
        OptionalHasElement QuantizeLinear ReduceLogSum ReduceLogSumExp ReverseSequence SpaceToDepth Unique""",
}
EXTENSIONS = frozenset((op_type, version) for version, names in _EXTENDED.items() for op_type in names.split())
"""The versions in which a node of the version before means what it did.

On the way down, the types, attributes, inputs and outputs that one has added are found from the schemas. Whatever else
it allows, such as a negative axis, has a step in `DOWNWARD`.
"""


def _registering(table: dict[tuple[str, int], Change]) -> Callable[..., Callable[[Change], Change]]:
    def for_version(version: int, *op_types: str) -> Callable[[Change], Change]:
        def register(change: Change) -> Change:
            table.update({(op_type, version): change for op_type in op_types})
            return change

        return register

    return for_version


upward, downward = _registering(UPWARD), _registering(DOWNWARD)


def version_in(op_type: str, opset: int) -> int | None:
    schema = find_schema("", op_type, opset)
    return None if schema is None else int(schema.since_version)


@cache
def versions_between(op_type: str, one: int, other: int) -> tuple[int, ...]:
    """Those of an operator that one of the opsets has behind it and the other has not, from the first opset on."""
    low, high = sorted((one, other))
    found = [opset for opset in range(low + 1, high + 1) if version_in(op_type, opset) == opset]
    return tuple(found if one < other else reversed(found))
