"""`check`, as a function."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Unpack

from infer import Analysis
from infer.checking import CheckResult, Diagnosis, check_solution
from infer.solving import collect

from .questions import Analyzable, Statements, infer

__all__ = ["CheckResult", "Diagnosis", "check"]


def check(
    model: Analyzable,
    *,
    forbid: Collection[str] = (),
    accept: Collection[str] = (),
    batch: str | None = None,
    path: str | os.PathLike[str] | None = None,
    **statements: Unpack[Statements],
) -> CheckResult:
    """Looks for frozen sizes, mixed samples, false declarations, refused sizes and forbidden operators.

    `sizes` and `assume` give the range in which every size must run. `forbid` has operators or globs of them, `accept`
    has codes or `CODE:SUBJECT`, and `batch` is a size or an axis such as `x[1]`. Remedies call the model `path`, by
    default its own. Raises ConflictError if the model runs at no size.
    """
    stated = []
    if not isinstance(model, Analysis):
        stated = collect(None, None, statements.pop("sizes", None), statements.pop("assume", ()))
    forbid, accept = ([texts] if isinstance(texts, str) else texts for texts in (forbid, accept))
    return check_solution(
        infer(model, **statements).solution,
        stated,
        forbid=[name for text in forbid for name in text.replace(",", " ").split()],
        accept=accept,
        batch=batch,
        path=os.fspath(path or (model if isinstance(model, str | os.PathLike) else "model.onnx")),
    )
