"""The operands of a layer: who else reads them, and how a constant one lines up with the channels."""

from __future__ import annotations

from math import prod

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from rewrite import Builder, Node, Value
from rewrite.kit import fixed_shape

FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
"""The types in which constant folding computes and Gemm runs."""

_SMALL = 1024


def fixed_dims(value: Value) -> tuple[int, ...]:
    """Empty also if they are not all numbers."""
    return fixed_shape(value) or ()


def is_private(value: Value) -> bool:
    """Whether a node of its own graph reads it once, and nothing else does."""
    user = value.only_user
    return user is not None and user.graph is value.graph and user.inputs.count(value) == 1


def is_replaceable(weights: Value) -> bool:
    """Whether it is a constant that may be changed. A large one that others read would have to be stored twice."""
    if not weights.is_constant:
        return False
    return weights.only_user is not None or prod(fixed_dims(weights)) <= _SMALL


def is_quantized(node: Node) -> bool:
    """Runtimes turn such a node into an integer kernel, if it stays as it is."""
    return any(value.made_by("DequantizeLinear") for value in node.operands)


def is_inference(node: Node) -> bool:
    """Whether a normalization gives only its result, and one with running statistics uses those, for each channel."""
    # Before opset 14, it is by asking for the statistics that a BatchNormalization is put in training mode.
    gives_statistics = any(value.name for value in node.outputs[1:])
    return not gives_statistics and not node.attr("training_mode") and node.attr("spatial", 1) == 1


def finite_floats(constant: Value) -> NDArray[np.float64] | None:
    """The elements of a float constant that has some, if all are finite."""
    array = constant.array if constant.dtype in FLOATS else None
    if array is None or not array.size or not np.isfinite(array).all():
        return None
    return array.astype(np.float64)


def varying_axes(constant: Value, tensor: Value) -> list[int] | None:
    """The axes of a tensor along which a constant varies. None if broadcasting them could change its shape."""
    own, dims = constant.dims, tensor.dims
    if own is None or dims is None or len(own) > len(dims):
        return None
    axes = []
    for axis, size in enumerate(own, len(dims) - len(own)):
        if size == 1:
            continue
        if size != dims[axis]:
            return None
        axes.append(axis)
    return axes


def with_shape(new: Builder, constant: Value, *dims: int) -> Value:
    return constant if constant.dims == dims else new.Reshape(constant, list(dims))


def per_channel(new: Builder, constant: Value, channels: int) -> Value:
    """A vector, from a constant with one element in all or one for each channel."""
    if constant.size == channels:
        return with_shape(new, constant, channels)
    return new.Tile(with_shape(new, constant, 1), [channels])
