"""Inferring a model for a rewrite, which can afford to believe less than an analysis does."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto

from infer import ModelError
from infer.explain import explained
from infer.facts import type_name
from infer.solving import Solution, Statement, Trust
from infer.solving import solve as solve_model


def overridable(model: ModelProto) -> list[str]:
    """The inputs that have an initializer. From IR version 4 on, that is only a default."""
    stored = {tensor.name for tensor in model.graph.initializer} if model.ir_version >= 4 else set()
    return [value.name for value in model.graph.input if value.name in stored]


def solve(
    model: ModelProto, statements: Sequence[Statement], trust: Trust, folder: Path | None, freeze_defaults: bool
) -> Solution:
    if model.training_info:
        raise ModelError("the model has training steps, which change its weights, so it cannot be rewritten")
    graph = model.graph
    free = set() if freeze_defaults else set(overridable(model))
    free -= {statement.subject for statement in statements if statement.kind == "input"}
    types = [Statement("input", t.name, type_name(t.data_type)) for t in graph.initializer if t.name in free]
    with explained():
        # A stale declaration after an unknown operator would otherwise be built into the model.
        return solve_model(model, [*types, *statements], trust, folder, fill_gaps=False)
