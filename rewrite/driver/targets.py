"""The runtimes that a model can be rewritten for."""

from __future__ import annotations

from infer.solving import no_such

TARGETS = ("onnxruntime",)


def check_target(target: str | None) -> None:
    if target is not None and target not in TARGETS:
        raise no_such("target", str(target), TARGETS)
