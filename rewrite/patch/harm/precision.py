"""Holding a patch to the policy on rounding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...ir.constants import Array
from ...ir.graph import Node, Value
from ...numerics.evaluation import evaluate
from ...numerics.sensitivity import why_rounding_matters, why_sign_of_zero_matters
from ...rounding import CARRIED_WIDER, MOVING, PRECISION, SELECTING, Change, change_by, fuses_constant, packs_constant
from ..checks import same_by_construction
from ..patch import Patch

_CONSTANT_DEPTH = 4


def lost_precision(patch: Patch) -> str | None:
    """How the patch may change a float where that matters, if it may."""
    for value, change in _changes(patch):
        if change is Change.LAST_BITS and value.dtype not in PRECISION:
            return f"it may change the last bits of a float from which '{value.name}' is made"
        if change is Change.LAST_BITS and (reason := why_rounding_matters(value)):
            return f"it may change the last bits of '{value.name}', and {reason}"
        if change is Change.SIGN_OF_ZERO and (reason := why_sign_of_zero_matters(value)):
            return f"it may change the sign of a zero in '{value.name}', and {reason}"
    return _early_rounding(patch) or _loss_in_constants(patch.planned)


def _early_rounding(patch: Patch) -> str | None:
    """The runtime rounds an output to half precision for all its readers, where it may overflow."""
    for old, new in patch.replacements:
        if new.dtype == CARRIED_WIDER and new.node and bool(old.exits) != bool(new.exits):
            readers = new.users if old.exits else old.users
            if any(node not in patch.removed for node in readers):
                return f"nodes that read '{new.name}' in single precision would get it in half"
    return None


def _changes(patch: Patch) -> Iterator[tuple[Value, Change]]:
    """Values of the model as it is, each with what may happen to it."""
    change = _change(patch)
    for old, new in patch.replacements:
        yield old, change
        if not old.is_constant and (new.is_constant or new.node in patch.planned):
            results = [value for node in _rearranged_by_runtime(old, patch.rule.required) for value in node.outputs]
            yield from ((value, Change.LAST_BITS) for value in results if value.dtype in PRECISION)
    if patch.expands and patch.root.bodies and _packs_a_carried_constant(patch):
        yield from ((old, Change.LAST_BITS) for old, _ in patch.replacements if old.dtype in PRECISION)
    touched = [*patch.taps, *(value for node in patch.removed for value in (*node.operands, *node.outputs))]
    if patch.rule.required and [node.operator for node in patch.nodes] == [patch.root.operator]:
        # A node that only gets other arguments keeps its neighbours.
        touched = [value for value in touched if value not in (patch.root.input(0), patch.root.output)]
    yield from ((value, Change.LAST_BITS) for value in touched if value.dtype == CARRIED_WIDER and value.node)


def _packs_a_carried_constant(patch: Patch) -> bool:
    """A constant that a loop is given as an input reaches the copies of its body as a constant."""
    given = [value for value in patch.root.operands if value.is_constant and value.dtype in PRECISION]
    return any(
        x in given and packs_constant(node.op_type, at) for node in patch.nodes for at, x in enumerate(node.inputs)
    )


def _rearranged_by_runtime(folded: Value, is_required: bool) -> Iterator[Node]:
    """The nodes that the runtime may compute in another way once a value is a constant."""
    for user in folded.users:
        # A function, or an operator of another domain, may hold a product.
        is_opaque = not user.schema.exists and folded.dtype in PRECISION
        positions = [at for at, value in enumerate(user.inputs) if value is folded]
        if is_opaque or any(packs_constant(user.op_type, at) for at in positions):
            yield user
    # The runtime's optimizer folds what it can, so only a constant that it could not have found is news to it.
    # It finds those of a required patch too, once the sizes of the inputs are numbers.
    if is_required or _runtime_folds(folded, set()):
        return
    known, work = {folded}, [folded]
    while work:
        for user in work.pop().users:
            if not user.bodies and all(_runtime_folds(value, known) for value in user.operands):
                fresh = [value for value in user.outputs if value not in known]
                known.update(fresh)
                work += fresh
            elif fuses_constant(user.op_type):
                yield user


def _runtime_folds(value: Value, known: set[Value], depth: int = _CONSTANT_DEPTH) -> bool:
    """Whether it is computed from constants and the `known` values alone."""
    if value.is_constant or value in known:
        return True
    if value.node is None or value.node.bodies or not depth:
        return False
    return all(_runtime_folds(operand, known, depth - 1) for operand in value.node.operands)


def _change(patch: Patch) -> Change:
    if patch.inlined or patch.rule.required:
        return Change.NOTHING
    if all(old.is_constant or _has_same_bits(old, new) for old, new in patch.replacements):
        return Change.NOTHING
    if patch.rule.exact and all(new.is_constant and new not in patch.root.inputs for _, new in patch.replacements):
        return Change.NOTHING  # `fold` has asked the policy itself.
    new = _on_floats(patch.nodes)
    if not new and not any(old.dtype in PRECISION for old, _ in patch.replacements):
        return Change.NOTHING
    replaced = [old.node for old, _ in patch.replacements if old.node]
    bypassed = [node for node in patch.matched if not any(value in patch.taps for value in node.outputs)]
    return change_by(_on_floats([*replaced, *bypassed]), new, patch.rule.exact)


def _has_same_bits(old: Value, new: Value) -> bool:
    """Of two zeros, Max and Min pick by the order of their inputs."""
    is_swapped = old.node and new.node and old.node.op_type in SELECTING and old.node.inputs != new.node.inputs
    return not is_swapped and same_by_construction(old, new)


def _on_floats(nodes: Iterable[Node]) -> list[str]:
    return [node.operator for node in nodes if any(v.dtype in PRECISION for v in (*node.operands, *node.outputs))]


def _loss_in_constants(planned: list[Node]) -> str | None:
    if MOVING.issuperset(_on_floats(planned)):
        return None
    arrays: dict[Value, Array] = {}
    for node in planned:
        computed = evaluate(node, [arrays.get(value, value.array) if value else None for value in node.inputs])
        if computed is None:
            return "its new constants cannot be computed"
        if computed.loss:
            return f"its new constants would suffer {computed.loss}"
        arrays.update(zip(node.outputs, computed.arrays))
    return None
