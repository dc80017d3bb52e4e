"""A model in onnx's reference evaluator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from onnx import ModelProto

from infer import ModelError
from infer.graph import ModelFolder, external_tensors, with_data

from ...reference import EvaluationError, Evaluator, Override
from .errors import Failure, Unavailable, one_line


class ReferenceSession:
    """As `RuntimeSession`. The `corrections` replace some of the evaluator's operators."""

    def __init__(
        self, model: bytes, names: Sequence[str], files: Mapping[str, Path], corrections: Mapping[str, Override]
    ) -> None:
        self._source, self._names, self._files, self._corrections = model, names, files, corrections

    @cached_property
    def _evaluator(self) -> Evaluator:
        model, folder = ModelProto.FromString(self._source), ModelFolder.with_files(None, self._files)
        try:
            for tensor in external_tensors(model):
                tensor.CopyFrom(with_data(tensor, folder))
            return Evaluator(model, self._corrections)
        except (EvaluationError, ModelError) as error:
            raise Unavailable(one_line(error)) from None

    def load(self) -> None:
        _ = self._evaluator

    def run(self, feeds: Mapping[str, Any], afresh: bool) -> list[Any]:
        if afresh:
            vars(self).pop("_evaluator", None)
        return self._run(self._names, feeds)

    def summaries(self, feeds: Mapping[str, Any], names: Sequence[str], summary: Callable[[Any], Any]) -> list[Any]:
        vars(self).pop("_evaluator", None)
        return list(map(summary, self._run(names, feeds)))

    def _run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        try:
            return self._evaluator.run(names, feeds)
        except EvaluationError as error:
            if isinstance(error.__context__, MemoryError):
                raise MemoryError from None
            raise (Unavailable if error.unsupported else Failure)(one_line(error)) from None
