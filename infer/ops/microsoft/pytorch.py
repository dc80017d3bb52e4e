"""Calls into PyTorch and training losses, as its exporter leaves them for ONNX Runtime."""

from __future__ import annotations

from collections.abc import Callable

from infer.dims import Dim, ceildiv, maximum, minimum
from infer.kit import INT64, Site, at_least_rank, only_int, op, reduced_dims, relate
from infer.ops.microsoft import contrib
from infer.ops.microsoft.tensors import unfolded


@contrib("PythonOp")
def python_op(node: Site) -> None:
    """After the handle of the call's context, the attributes list each output's type and rank."""
    node.output.has_type(INT64)
    for output, dtype in zip(node.outputs[1:], node.attr("output_tensor_types", [])):
        output.has_type(dtype)
    for output, rank in zip(node.outputs[1:], node.attr("output_tensor_ranks", [])):
        output.has_rank(rank)
    node.has_no_rule()


@contrib("NegativeLogLikelihoodLossInternal", "SoftmaxCrossEntropyLossInternal")
def loss(node: Site) -> None:
    """The loss has the labels' shape, unless it is reduced; the log probabilities have the scores'."""
    for output in node.outputs:
        output.has_type(node.attr("output_type", 0) or node.input(0).dtype)
    losses = "[batch, ...]" if node.attr("reduction", "mean") == "none" else "[]"
    relate(node, f"[batch, classes, ...] [batch, ...] -> {losses} [batch, classes, ...]")


def _number(node: Site, index: int) -> int | None:
    size = only_int(node.optional(index))
    return None if size is None else node.known_constant(size)


def _bitwise_or(node: Site) -> None:
    left, right = node.input(0), node.input(1)
    if left.dtype == right.dtype:
        node.output.has_type(left.dtype)
    node.output.has_shape(node.broadcast(left.dims, right.dims))


def _diagonal(node: Site) -> None:
    relate(node, "T -> T")
    dims = at_least_rank(node, node.input(0), 2)
    offset, first, second = only_int(node.optional(1)), _number(node, 2), _number(node, 3)
    if first is not None and second is not None:
        axes = [node.axis(axis, len(dims)) for axis in (first, second)]
        rows, columns = dims[axes[0]], dims[axes[1]]
        length = None if offset is None else maximum(minimum(rows, columns, rows + offset, columns - offset), 0)
        node.computed_shape(node.output, [*reduced_dims(dims, axes, False), length])


def _extreme(node: Site) -> None:
    """max and min, of all elements or along an axis, and argmax."""
    x = node.input(0)
    relate(node, "-> int64" if node.attr("operator") == "argmax" else "T -> T int64")
    if len(node.operands) == 1:
        node.output.has_rank(0)
    elif len(node.operands) == 3 and (keep := _number(node, 2)) is not None:
        axis = _number(node, 1)
        if axis is not None or not node.optional(1):
            axes = list(range(x.rank)) if axis is None else [node.axis(axis, max(x.rank, 1))]
            for output in node.outputs:
                output.has_shape(reduced_dims(x.dims, axes, bool(keep)))


def _multinomial(node: Site) -> None:
    node.output.has_type(INT64)
    node.computed_shape(node.output, [*node.input(0).dims[:-1], only_int(node.optional(1))])


def _unfold(node: Site) -> None:
    relate(node, "T -> T")
    axis, size, step = _number(node, 1), only_int(node.optional(2)), _number(node, 3)
    if axis is not None and size is not None and step and node.input(0).rank:
        node.output.has_shape(unfolded(node, axis, size, step))


def _transpose(node: Site) -> None:
    relate(node, "T -> T")
    node.output.has_shape(node.input(0).dims[::-1])


def _group_norm(node: Site) -> None:
    relate(node, "T[batch, ...] -> T[batch, ...] [batch, groups] [batch, groups]", groups=only_int(node.optional(6)))


def _pair(node: Site, index: int, default: list[int] | None) -> list[int] | None:
    """An argument for two axes, which may be given once for both."""
    values = node.known_ints(tensor) if (tensor := node.optional(index)) else []
    if values is None:
        return None
    return (values * 2)[:2] if values else default


def _pool(node: Site) -> None:
    relate(node, "T -> T int64")
    dilated = node.attr("operator") == "max_pool2d_with_indices"
    *leading, height, width = at_least_rank(node, node.input(0), 3)
    kernel = _pair(node, 1, None)
    strides, pads = _pair(node, 2, kernel), _pair(node, 3, [0, 0])
    dilations = _pair(node, 4, [1, 1]) if dilated else [1, 1]
    rounds_up = _number(node, 5 if dilated else 4)
    counts: list[Dim | None] = [None, None]
    if kernel and strides and pads and dilations and rounds_up is not None and min(strides) >= 1:
        for axis, (size, stride, pad) in enumerate(zip((height, width), strides, pads)):
            slack = size + 2 * pad - dilations[axis] * (kernel[axis] - 1) - 1
            # Rounding up never adds a window that starts in the padding after the input.
            rounded_up = minimum(ceildiv(slack, stride) + 1, ceildiv(size + pad, stride))
            counts[axis] = rounded_up if rounds_up else slack // stride + 1
    for output in node.outputs:
        node.computed_shape(output, [*leading, *counts])


def _resample(node: Site) -> None:
    """To the size that the second argument lists, if there is one. The operator's name ends in its number of axes."""
    relate(node, "T -> T")
    count = int(node.attr("operator")[-2])
    dims, target = at_least_rank(node, node.input(0), count + 1), node.optional(1)
    sizes = node.sizes(target) if target else []
    node.computed_shape(node.output, [*dims[:-count], *(sizes if len(sizes) == count else [None] * count)])


_ATEN: dict[str, Callable[[Site], object]] = {
    "_adaptive_avg_pool2d": _resample,
    "argmax": _extreme,
    "avg_pool2d": _pool,
    "bitwise_or": _bitwise_or,
    "diagonal": _diagonal,
    "embedding": lambda node: relate(node, "T[?, width] [...] -> T[..., width]"),
    "max": _extreme,
    "max_pool2d_with_indices": _pool,
    "min": _extreme,
    "multinomial": _multinomial,
    "native_group_norm": _group_norm,
    "numpy_T": _transpose,
    "unfold": _unfold,
    **{f"upsample_{mode}d": _resample for mode in ("nearest1", "nearest2", "nearest3", "bilinear2", "bicubic2")},
}


@op("ATen", domain="org.pytorch.aten")
def aten(node: Site) -> None:
    """As the PyTorch function that `operator` names, for the common ones."""
    if rule := _ATEN.get(node.attr("operator", "")):
        rule(node)
    else:
        node.has_no_rule()
