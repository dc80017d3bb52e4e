"""Taking a whole model to another opset, or leaving it as it is.

A graph cannot hold nodes of two opsets. So every patch is made, checked and shown to the gate while the model still has
its old one, and only then are all committed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import defs

from infer import FactoidError, UsageError

from ..ir.graph import Model
from ..patch.definition import Rule
from ..patch.patch import Patch, Verdict
from ..patch.session import Session
from ..wording import listed
from .history import LAST_OPSET, OLDEST_OPSET
from .planning import Unconverted, plan
from .preparing import prepare


class ConversionError(FactoidError):
    """A model cannot be converted to `opset`. `refusals` say why, and `nearest` is an opset that it can have."""

    def __init__(
        self, opset: int, refusals: Sequence[Unconverted], nearest: int | None, undecided: bool = False
    ) -> None:
        super().__init__(opset, refusals, nearest, undecided)
        self.opset, self.refusals, self.nearest = opset, list(refusals), nearest
        self.undecided = undecided
        """Whether all that stood in the way was the lack of a proof."""

    def __str__(self) -> str:
        remedy = f"; the nearest opset that works is {self.nearest}" if self.nearest else ""
        return f"the model cannot be converted to opset {self.opset}: {listed(list(map(str, self.refusals)))}{remedy}"


def check_opset(opset: object) -> None:
    known = defs.onnx_opset_version()
    newest = min(known, LAST_OPSET)
    if not isinstance(opset, int | np.integer) or not OLDEST_OPSET <= opset <= newest:
        whose = "the installed onnx knows" if known == newest else "ONNX Runtime loads"
        raise UsageError(f"the opset is a number from {OLDEST_OPSET} to {newest}, the last that {whose}, not {opset!r}")


def convert(session: Session, opset: int, take_branch: Rule) -> None:
    """Raises ConversionError. The model then has its opset and its meaning, but may have lost dead code and calls."""
    model, newest = session.model, defs.onnx_opset_version()
    if opset != model.opset and "" in model.opsets and not OLDEST_OPSET <= model.opset <= newest:
        reason = f"it has opset {model.opset}, and only those from {OLDEST_OPSET} to {newest} can be converted"
        raise ConversionError(opset, [Unconverted("", "", reason)], None)
    patches = _patches(session, opset, take_branch) if opset != model.opset else []
    verdicts = _verdicts(session, patches, opset)
    model.opset = model.opsets[""] = opset
    model.is_converted = True
    # A patch reads values that earlier ones replace. It is committed before them, and so is redirected with the rest.
    first = len(session.records)
    for patch, verdict in zip(reversed(patches), reversed(verdicts)):
        if patch.root.live:
            session.accept(patch, verdict)
    session.records[first:] = reversed(session.records[first:])


def _patches(session: Session, opset: int, take_branch: Rule) -> list[Patch]:
    session.remove_unused()
    if refusals := list(prepare(session, opset, take_branch)):
        raise ConversionError(opset, refusals, None)
    planned = list(plan(session.model, opset))
    if refusals := [item for item in planned if isinstance(item, Unconverted)]:
        raise ConversionError(opset, refusals, _nearest(session.model, opset))
    patches = [item for item in planned if isinstance(item, Patch)]
    limits, gained = session.model.limits, sum(patch.growth for patch in patches)
    if limits.max_growth is not None and gained > limits.room:
        raise ConversionError(
            opset, [Unconverted("", "", f"that takes {gained:,} bytes, more than it may grow by")], None
        )
    return patches


def _verdicts(session: Session, patches: list[Patch], opset: int) -> list[Verdict | None]:
    verdicts = [session.gate(patch) if session.gate else None for patch in patches]
    vetoes = [(patch.root, verdict) for patch, verdict in zip(patches, verdicts) if verdict and not verdict.allowed]
    if vetoes:
        refusals = [Unconverted(node.label, node.op_type, f"its conversion is {verdict}") for node, verdict in vetoes]
        raise ConversionError(opset, refusals, None, all(verdict.label == "unknown" for _, verdict in vetoes))
    return verdicts


def _nearest(model: Model, opset: int) -> int:
    """On the way to the model's own, which always works."""
    for other in range(opset, model.opset, 1 if opset < model.opset else -1)[1:]:
        if not any(isinstance(item, Unconverted) for item in plan(model, other)):
            return other
    return model.opset
