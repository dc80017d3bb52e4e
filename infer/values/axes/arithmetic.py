"""The axis rules of elementwise operators, reductions and products."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from infer.kit import Site
from infer.kit.einsum import einsum_labels

from .axis_map import AxisMap, Labels, axes, numbers, plain, trailing


@axes(
    "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Celu "
    "Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN "
    "LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Shrink "
    "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor",
    microsoft="BiasAdd BiasGelu FastGelu Gelu QLinearAdd QLinearLeakyRelu QLinearMul QLinearSigmoid QLinearWhere "
    "QuickGelu",
)
def elementwise(node: Site) -> AxisMap | None:
    # Before opset 7, this attribute aligned the second input at another axis than the last.
    return None if node.attribute("axis") else _broadcast(node, range(len(node.operands)))


def _broadcast(node: Site, positions: Iterable[int]) -> AxisMap:
    labels = plain(node.output)
    operands = {at: trailing(tensor, labels) for at in positions if (tensor := node.optional(at))}
    return AxisMap(operands, dict.fromkeys(range(len(node.results)), labels), broadcasts=True)


@axes("CastLike")
def cast_like(node: Site) -> AxisMap:
    return replace(_broadcast(node, [0]), unread=[1])


@axes("Expand")
def expand(node: Site) -> AxisMap:
    return replace(_broadcast(node, [0]), shapes=[1])


@axes("Dropout")
def dropout(node: Site) -> AxisMap | None:
    training = node.optional(2)
    return _broadcast(node, [0]) if training is None or training.elements == (False,) else None


@axes("QuantizeLinear DequantizeLinear", microsoft="QuantizeLinear DequantizeLinear")
def quantize(node: Site) -> AxisMap | None:
    labels = plain(node.input(0))
    operands = {0: labels}
    for at in (1, 2):
        if (tensor := node.optional(at)) and tensor.size != 1:
            if node.attr("block_size", 0) or tensor.rank > 1:
                return None
            operands[at] = (labels[node.attr("axis", 1)],)
    return AxisMap(operands, {0: labels})


@axes("DynamicQuantizeLinear")
def dynamic_quantize(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    return AxisMap({0: labels}, {0: labels, 1: (), 2: ()}, shares_scale=True)


@axes(
    "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
def reduce(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    listed = [node.attr("axis", 0)] if node.op_type.startswith("Arg") else numbers(node, 1, "axes")
    if listed or node.attr("noop_with_empty_axes", 0):
        reduced = {labels[axis] for axis in listed or ()}
    else:
        reduced = set(labels)
    result: Labels = tuple(label for label in labels if label not in reduced)
    if node.attr("keepdims", 1):
        result = tuple(("reduced", label) if label in reduced else label for label in labels)
    return AxisMap({0: labels}, {0: result})


@axes("Softmax LogSoftmax Hardmax LpNormalization", microsoft="QLinearSoftmax")
def softmax(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    if node.attr("opset", node.opset) < 13 and node.op_type != "LpNormalization":
        return AxisMap({0: labels}, {0: labels}, mixed=labels[node.attr("axis", 1) :])
    return AxisMap({0: labels}, {0: labels}, mixed=[labels[node.attr("axis", -1)]])


@axes("CumSum CumProd")
def cumulative(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    return AxisMap({0: labels}, {0: labels}, mixed=[labels[axis] for axis in numbers(node, 1, "axis") or ()])


@axes("TopK")
def top_k(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    along = [labels[node.attr("axis", -1)]]
    return AxisMap({0: labels}, {0: labels, 1: labels}, mixed=along, moved=along)


@axes("Trilu")
def triangle(node: Site) -> AxisMap:
    """An element of the last two axes depends on its position, so they count as moved."""
    labels = plain(node.input(0))
    return AxisMap({0: labels}, {0: labels}, moved=labels[-2:])


@axes("MatMul MatMulInteger QLinearMatMul", microsoft="DynamicQuantizeMatMul FusedMatMul MatMulIntegerToFloat")
def matmul(node: Site) -> AxisMap:
    second = 3 if node.op_type == "QLinearMatMul" else 1
    a, b = node.input(0), node.input(second)
    stack = tuple(range(max(a.rank, b.rank) - 2))
    left = _matrix(stack, a.rank, ("row", "sum"), node.attr("transA", 0))
    right = _matrix(stack, b.rank, ("sum", "column"), node.attr("transB", 0))
    result = (*stack, *[label for label in ("row", "column") if label in (*left, *right)])
    if node.attr("transBatchA", 0):
        left = (*left[-2:-1], *left[:-2], left[-1])
    if node.attr("transBatchB", 0):
        right = (*right[-2:-1], *right[:-2], right[-1])
    is_dynamic = node.op_type == "DynamicQuantizeMatMul"
    return AxisMap({0: left, second: right}, {0: result}, broadcasts=True, shares_scale=is_dynamic)


def _matrix(stack: Labels, rank: int, last: Labels, transposed: int) -> Labels:
    return ("sum",) if rank == 1 else (*stack[len(stack) - rank + 2 :], *(last[::-1] if transposed else last))


@axes("Gemm", microsoft="FusedGemm QGemm")
def gemm(node: Site) -> AxisMap:
    result = ("row", "column")
    second, third = (3, 6) if node.op_type == "QGemm" else (1, 2)
    operands = {
        0: _matrix((), 2, ("row", "sum"), node.attr("transA", 0)),
        second: _matrix((), 2, ("sum", "column"), node.attr("transB", 0)),
    }
    if bias := node.optional(third):
        operands[third] = trailing(bias, result)
    return AxisMap(operands, {0: result}, broadcasts=True)


@axes("", microsoft="MatMulNBits MatMulBnb4 BiasSplitGelu")
def along_last_axis(node: Site) -> AxisMap:
    labels = plain(node.input(0))
    return AxisMap({0: labels}, {0: (*labels[:-1], "column")})


@axes("Einsum")
def einsum(node: Site) -> AxisMap | None:
    operands, result = einsum_labels(node)
    if any(len(set(labels)) < len(labels) for labels in operands):
        return None
    return AxisMap(dict(enumerate(operands)), {0: result}, broadcasts=True)
