"""Operators on which onnx's reference evaluator departs from ONNX Runtime, computed by their semantics instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper

from infer.constraints import Contradiction, Store, Symbols

from ..reference import Override
from .kernel import ProofScope, add_nodes
from .shape_rules import side_of
from .strategy import Search


def _by_semantics(node: NodeProto, opset: int, arrays: Sequence[Any]) -> list[Any] | None:
    side = side_of(ModelProto(opset_import=[helper.make_opsetid("", opset)]), None)
    scope = ProofScope.start(Store(Symbols()), Search())
    names = {name: scope.pool.add_array(name, np.asarray(array)) for name, array in zip(node.input, arrays) if name}
    try:
        results = [tensor.array for tensor in add_nodes(scope, [node], node.output, side, names)]
    except Contradiction:
        raise ValueError(f"{node.op_type} cannot run on inputs of these shapes") from None
    return None if any(array is None for array in results) else results


CORRECTIONS: dict[str, Override] = dict.fromkeys(
    ("AveragePool", "BatchNormalization", "ConvTranspose", "MaxPool", "Slice"), _by_semantics
)
