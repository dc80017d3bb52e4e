"""Operators on which onnx's reference evaluator departs from ONNX Runtime, computed by their semantics instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper

from infer.solving import Engine

from ..reference import Override
from .kernel.pool import Pool
from .kernel.steps import Side


def _by_semantics(node: NodeProto, opset: int, arrays: Sequence[Any]) -> list[Any] | None:
    side = Side.of(ModelProto(opset_import=[helper.make_opsetid("", opset)]), None, new=False, exact=True)
    pool = Pool(Engine(side.context))
    names = {name: pool.add_array(name, np.asarray(array)) for name, array in zip(node.input, arrays) if name}
    results = [value.array for value in pool.add_nodes([node], node.output, side, names)]
    return None if any(array is None for array in results) else results


CORRECTIONS: dict[str, Override] = dict.fromkeys(
    ("AveragePool", "BatchNormalization", "ConvTranspose", "MaxPool", "Slice"), _by_semantics
)
