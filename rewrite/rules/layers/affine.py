"""Nodes that scale and shift each channel by constants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from rewrite import Builder, Node, Value
from rewrite.kit import cancels, is_moderate

from .operands import FLOATS, finite_floats, is_inference, per_channel, varying_axes


class AffineStep(NamedTuple):
    """A Mul, Div, Add or Sub by a constant, or a BatchNormalization: `x * scale + shift` along one axis."""

    node: Node
    x: Value
    constants: list[Value]
    axis: int | None
    """None if all elements are treated alike."""

    @property
    def scales(self) -> bool:
        return self.node.op_type not in ("Add", "Sub")

    @property
    def shifts(self) -> bool:
        return self.node.op_type not in ("Mul", "Div")

    def coefficients(self, new: Builder, channels: int) -> tuple[Value | None, Value | None]:
        """The scale and the shift, as vectors. None stands for no change."""
        op_type = self.node.op_type
        if op_type == "BatchNormalization":
            return self._batch_norm_coefficients(new)
        vector = per_channel(new, self.constants[0], channels)
        if op_type == "Div":
            vector = new.Reciprocal(vector)
        elif op_type == "Sub":
            vector = new.Neg(vector)
        return (vector, None) if self.scales else (None, vector)

    def _batch_norm_coefficients(self, new: Builder) -> tuple[Value, Value]:
        dtype = self.x.dtype
        # Half precision cannot hold the usual epsilon.
        wide = TensorProto.FLOAT if dtype == TensorProto.FLOAT16 else dtype
        gain, bias, mean, variance = (_cast(new, value, wide) for value in self.constants)
        scale = new.Div(gain, new.Sqrt(new.Add(variance, self.node.epsilon)))
        return _cast(new, scale, dtype), _cast(new, new.Sub(bias, new.Mul(mean, scale)), dtype)


def affine_step_of(value: Value) -> AffineStep | None:
    """The step that makes a value, if its coefficients are moderate."""
    node = value.made_by("Add", "Sub", "Mul", "Div", "BatchNormalization")
    if node is None or value.dtype not in FLOATS or not is_inference(node):
        return None
    x, *constants = node.operands
    if x.is_constant and node.op_type in ("Add", "Mul"):
        x, constants = constants[0], [x]
    if node.op_type == "BatchNormalization":
        axes = [1] if (x.rank or 0) >= 2 else None
    else:
        axes = varying_axes(constants[0], x)
    if axes is None or len(axes) > 1:
        return None
    arrays = [array for constant in constants if (array := finite_floats(constant)) is not None]
    if len(arrays) < len(constants):
        return None
    scale, shift = _largest_coefficients(node, arrays)
    # Folded into a layer, a large shift is no longer taken off before the products are rounded and added.
    if not is_moderate(scale) or cancels(shift, 1, value.dtype):
        return None
    return AffineStep(node, x, constants, axes[0] if axes else None)


def _largest_coefficients(node: Node, constants: list[NDArray[np.float64]]) -> tuple[float, float]:
    """Of the scale and the shift, which for a BatchNormalization is in units of the data's spread. NaN if undefined."""
    scale, shift = np.ones(1), np.zeros(1)
    with np.errstate(all="ignore"):
        if node.op_type == "BatchNormalization":
            gain, _, mean, variance = constants
            scale, shift = (each / np.sqrt(variance + node.epsilon) for each in (gain, mean))
        elif node.op_type == "Mul":
            scale = constants[0]
        elif node.op_type == "Div":
            scale = 1 / constants[0]
        else:
            shift = constants[0]
    return float(np.abs(scale).max()), float(np.abs(shift).max())


def _cast(new: Builder, value: Value, dtype: int) -> Value:
    return value if value.dtype == dtype else new.Cast(value, to=dtype)
