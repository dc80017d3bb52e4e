"""Inferring a model for a rewrite, which can afford to believe less than an analysis does."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto

from infer import ModelError
from infer.explain import explained
from infer.solving import Solution, Statement, Trust, as_free_inputs, overridable
from infer.solving import solve as solve_model


def solve(
    model: ModelProto, statements: Sequence[Statement], trust: Trust, folder: Path | None, freeze_defaults: bool
) -> Solution:
    if model.training_info:
        raise ModelError("the model has training steps, which change its weights, so it cannot be rewritten")
    free = set() if freeze_defaults else set(overridable(model))
    free -= {statement.subject for statement in statements if statement.kind == "input"}
    with explained():
        # A stale declaration after an unknown operator would otherwise be built into the model.
        return solve_model(model, [*as_free_inputs(model, free), *statements], trust, folder, fill_gaps=False)
