"""onnx's reference evaluator, for single nodes and for whole models.

The prover's kernel relies on this module, so it implements no operator itself and imports nothing of the rewriter.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, numpy_helper

from infer.graph import holds_bit_patterns

Override: TypeAlias = Callable[[NodeProto, int, Sequence[Any]], Sequence[Any] | None]
"""Computes a standard operator from its node, the opset and its inputs. Gives None for a use that it cannot compute."""


class EvaluationError(Exception):
    """The evaluator gave no result. If it is `unsupported`, that says nothing about the model or its inputs."""

    def __init__(self, cause: Exception, unsupported: bool) -> None:
        super().__init__(str(cause))
        self.unsupported = unsupported


class Evaluator:
    """Raises EvaluationError, both when it is built and when it is run."""

    def __init__(
        self, proto: ModelProto | NodeProto, overrides: Mapping[str, Override] | None = None, opset: int | None = None
    ) -> None:
        """`overrides` replace the evaluator's own operators, by name. A single node needs an `opset`."""
        # The import takes longer than most analyses.
        from onnx.reference import ReferenceEvaluator

        operators = [_operator_class(name, compute) for name, compute in (overrides or {}).items()]
        try:
            self._evaluator = ReferenceEvaluator(
                proto, opsets=None if opset is None else {"": opset}, new_ops=operators
            )
        except Exception as error:  # the evaluator has no exceptions of its own
            raise EvaluationError(error, unsupported=True) from None

    def run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return self._run(list(names), dict(feeds))
        except Exception as error:
            raise EvaluationError(error, isinstance(error, NotImplementedError | MemoryError)) from None

    def _run(self, names: list[str], feeds: dict[str, Any]) -> list[Any]:
        if not _computes_on_bit_patterns():
            return list(self._evaluator.run(names, feeds))
        _refuse_types_that_numpy_lacks(feeds.values())
        values: Any = self._evaluator.run(None, feeds, intermediate=True)
        _refuse_types_that_numpy_lacks(values.values())
        return [values[name] for name in names]


@cache
def _computes_on_bit_patterns() -> bool:
    """The evaluator of onnx 1.18 keeps bfloat16 and the like as integers, and some operators take them for that."""
    return holds_bit_patterns(numpy_helper.to_array(TensorProto(data_type=TensorProto.BFLOAT16, int32_data=[0])))


def _refuse_types_that_numpy_lacks(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, np.ndarray) and (holds_bit_patterns(value) or value.dtype.type.__module__ == "ml_dtypes"):
            raise NotImplementedError("evaluating bfloat16, float8 or 4-bit tensors needs onnx 1.19 or later")


def evaluate_node(
    op_type: str,
    attributes: Iterable[AttributeProto],
    inputs: Sequence[NDArray[Any] | None],
    opset: int,
    outputs: int = 1,
) -> list[NDArray[Any]] | None:
    """The outputs of a standard operator, or None if the evaluator fails. An input that is left out is None."""
    input_names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    output_names = [f"y{index}" for index in range(outputs)]
    node = NodeProto(op_type=op_type, input=input_names, output=output_names, attribute=attributes)
    feeds = {name: array for name, array in zip(input_names, inputs) if name}
    try:
        return [np.asarray(result) for result in Evaluator(node, opset=opset).run(output_names, feeds)]
    except EvaluationError:
        return None


def _operator_class(op_type: str, compute: Override) -> type[Any]:
    """The evaluator finds an operator by the name of its class."""
    from onnx.reference.op_run import OpRun

    def run(self: OpRun, *arrays: Any, **attributes: Any) -> tuple[Any, ...]:
        results = compute(self.onnx_node, self.run_params["opsets"][""], arrays)
        if results is None:
            raise NotImplementedError(f"this use of {op_type} needs onnxruntime")
        return tuple(results)

    return type(op_type, (OpRun,), {"op_domain": "", "_run": run})
