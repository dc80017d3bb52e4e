"""The last step of a proved rewrite: verifying the model that is written against the one that was read.

Proofs of patches cover neither reading and writing, nor what a pass changes by itself. This covers all.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress

from onnx import ModelProto

from infer import ConflictError, ModelError
from infer.constraints import Contradiction
from infer.facts import type_name
from infer.solving import Solution, solve

from ..proof.models import verify_rewrite
from ..proof.verdict import Outcome, gist
from ..replay import CustomOps


def verify_result(
    solution: Solution, after: ModelProto, custom_ops: CustomOps, dropped: Collection[str], renamed: Mapping[str, str]
) -> Outcome:
    """The user had the inputs `dropped`. `renamed` has the earlier names of the outputs of random nodes."""
    if fault := _changed_interface(solution, after, dropped) or _malformation(solution, after):
        return Outcome("refuted", reason=fault)
    try:
        return verify_rewrite(solution, after, custom_ops, renamed)
    except (ModelError, ConflictError) as error:
        return Outcome("unknown", reason=str(error))


def describe_result(outcome: Outcome) -> str:
    return gist(outcome, "the rewritten model fails")


def _malformation(solution: Solution, after: ModelProto) -> str | None:
    """The original could be read, so a result that cannot is at fault. Whether it can run is for the prover to say."""
    try:
        with suppress(Contradiction):
            solve(after, folder=solution.folder)
    except ModelError as error:
        return f"the result is malformed: {error}"
    return None


def _changed_interface(solution: Solution, after: ModelProto, dropped: Collection[str]) -> str | None:
    """An input that has an initializer may have become a constant, and a statement may have given one its type."""
    before = solution.model
    old_outputs, new_outputs = ([value.name for value in model.graph.output] for model in (before, after))
    if old_outputs != new_outputs:
        return f"the outputs were {old_outputs} and are {new_outputs}"
    old_inputs, new_inputs = _required_inputs(before), _required_inputs(after)
    if lost := old_inputs - {*dropped, *[value.name for value in after.graph.input]}:
        return f"the input '{min(lost)}' is gone"
    if added := new_inputs - {value.name for value in before.graph.input}:
        return f"the input '{min(added)}' is new"
    types = {tensor.name: tensor.dtype for tensor in solution.inputs}
    for declared in after.graph.input:
        old, new = types.get(declared.name), declared.type.tensor_type.elem_type
        if old and new and old != new:
            return f"the input '{declared.name}' was {type_name(old)} and is {type_name(new)}"
    return None


def _required_inputs(model: ModelProto) -> set[str]:
    return {value.name for value in model.graph.input} - {tensor.name for tensor in model.graph.initializer}
