"""Deciding whether a patch that has passed its re-check is worth applying."""

from __future__ import annotations

from ...errors import Harmful
from ..patch import Patch
from .growth import check_required_growth, growth, planned_nodes
from .loading import failing_fusion, missing_kernel, unwritable_output
from .precision import lost_precision


def assess(patch: Patch, plans_folding: bool) -> None:
    """Fills in the patch's `planned`, `growth` and `harm`. Raises Harmful.

    A user's rule is what the user asked for, so its harm is only reported, unless the user has set the limit too.
    """
    limits = patch.graph.model.limits
    if patch.root in limits.planned and all(new.is_constant for _, new in patch.replacements):
        return
    if fault := _lost_annotation(patch) or unwritable_output(patch):
        raise Harmful(fault)
    patch.planned = planned_nodes(patch) if plans_folding and not patch.rule.required else []
    patch.growth = growth(patch)
    if patch.rule.required:
        check_required_growth(limits, patch.growth)
    elif patch.growth > limits.room:
        _found(patch, f"it makes the model {patch.growth:,} bytes larger", limits.max_growth is not None)
    _found(patch, missing_kernel(patch) or failing_fusion(patch), is_asked_for=False)
    if patch.rule.required and not limits.exact:
        patch.harm = lost_precision(patch)
    else:
        _found(patch, lost_precision(patch), limits.exact)


def _found(patch: Patch, harm: str | None, is_asked_for: bool) -> None:
    if harm and (patch.rule.is_built_in or is_asked_for):
        raise Harmful(harm)
    patch.harm = patch.harm or harm


def _lost_annotation(patch: Patch) -> str | None:
    """A tensor that is annotated must keep its name and its readers."""
    if not patch.graph.model.pinned:
        return None
    folded = planned_nodes(patch)
    read = {value for node in patch.nodes if node not in folded for value in node.operands}
    read.update(new for _, new in patch.replacements)
    lost = [value for node in (*patch.old_nodes, *patch.removed) for value in (*node.operands, *node.outputs)]
    for value in (*[old for old, _ in patch.replacements], *lost):
        if value.is_pinned and value not in read:
            return f"a quantization annotation names '{value.name}'"
    return None
