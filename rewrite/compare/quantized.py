"""The real numbers that the integers of a quantized model stand for."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod

import numpy as np

from ..ir.constants import Array, Stored
from ..replay.preparing import named_constants
from .tracing import GraphTrace, TensorSample

_KEEPING_THE_SCALE = frozenset(
    {"Flatten", "Gather", "MaxPool", "Pad", "Reshape", "Resize", "Split", "Squeeze", "Transpose", "Unsqueeze"}
)


def dequantized(trace: GraphTrace) -> dict[str, TensorSample]:
    """The samples of the quantized tensors that have one scale, as real numbers.

    DequantizeLinear and the QLinear operators all take a quantized operand followed by its scale and its zero point.
    """
    stored = {name: tensor for name, tensor in named_constants(trace.program.model) if prod(tensor.dims) == 1}

    def number(name: str) -> Array | None:
        if name in stored:
            return Stored(stored[name], trace.program.folder).read()
        return trace.samples[name].values if name in trace.samples else None

    scales: dict[str, tuple[float, float]] = {}
    for node in reversed(trace.nodes):
        if node.op_type in _KEEPING_THE_SCALE and node.outputs[0] in scales:
            scales.setdefault(node.inputs[0], scales[node.outputs[0]])
        elif node.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")):
            for name, scale_name, zero_name in zip(node.inputs, node.inputs[1:], [*node.inputs[2:], ""]):
                scale, zero = number(scale_name), number(zero_name) if zero_name else np.zeros(1)
                if scale is not None and zero is not None and scale.dtype.kind == "f" and scale.size == zero.size == 1:
                    scales[name] = float(scale.item()), float(zero.item())
    return _scaled(trace.samples, scales)


def _scaled(samples: Mapping[str, TensorSample], scales: Mapping[str, tuple[float, float]]) -> dict[str, TensorSample]:
    return {
        name: sample._replace(values=(sample.values.astype(np.float32) - scales[name][1]) * scales[name][0])
        for name, sample in samples.items()
        if name in scales and sample.values.dtype.kind in "iu"
    }
