"""Operators on which onnx's reference evaluator departs from ONNX Runtime, computed by their semantics instead."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from onnx import ModelProto, helper
from onnx.reference.op_run import OpRun

from infer.solving import Engine

from .kernel.pool import Pool
from .kernel.steps import Side

CORRECTED = ("AveragePool", "BatchNormalization", "ConvTranspose", "MaxPool", "Slice")


class _BySemantics(OpRun):
    op_domain = ""

    def _run(self, *arrays: Any, **attributes: Any) -> tuple[Any, ...]:
        node, opsets = self.onnx_node, [helper.make_opsetid("", self.run_params["opsets"][""])]
        side = Side.of(ModelProto(opset_import=opsets), None, new=False, exact=True)
        pool = Pool(Engine(side.context))
        names = {name: pool.add_array(name, np.asarray(array)) for name, array in zip(node.input, arrays) if name}
        results = [value.array for value in pool.add_nodes([node], node.output, side, names)]
        if any(array is None for array in results):
            raise NotImplementedError(f"this use of {node.op_type} needs onnxruntime")
        return tuple(results)


@cache
def corrected_operators() -> list[type[OpRun]]:
    return [type(name, (_BySemantics,), {}) for name in CORRECTED]
