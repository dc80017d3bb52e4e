"""Keeping a model loadable: ONNX Runtime has kernels for far fewer types than the operators allow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from infer.facts import Fact, MapFact, OptionalFact, SequenceFact, type_name
from infer.graph import FLOAT, find_schema

from ...ir.graph import Node, Value
from ...rounding import CARRIED_WIDER
from ..checks import can_be_output
from ..patch import Patch

TABLE = Path(__file__).with_name("kernels.txt")
"""A line for each version of an operator: the types for which every supported release has a kernel on the CPU."""

_FIRST_IDENTITY = {SequenceFact: 14, OptionalFact: 16}
"""The opset from which Identity takes each kind of container. It never takes a map."""


@cache
def kernel_types() -> dict[tuple[str, int], dict[str, frozenset[str]]]:
    """By operator and version, and then by the schema's type variable."""
    table = {}
    for op_type, version, *entries in map(str.split, TABLE.read_text("utf-8").splitlines()):
        pairs = [entry.split("=") for entry in entries]
        table[op_type, int(version)] = {variable: frozenset(types.split(",")) for variable, types in pairs}
    return table


@cache
def _allowed(op_type: str, opset: int) -> tuple[list[frozenset[str] | None], ...]:
    """For each formal input and output. None where the table says nothing, as for an operator that is a function."""
    schema = find_schema("", op_type, opset)
    if schema is None:
        return [], []
    types = kernel_types().get((op_type, schema.since_version), {})
    return tuple([types.get(formal.type_str) for formal in side] for side in (schema.inputs, schema.outputs))


def types_without_kernel(node: Node, opset: int) -> Iterator[int]:
    if node.domain:
        return
    sides: list[Sequence[Value | None]] = [node.inputs, node.outputs]
    for values, formals in zip(sides, _allowed(node.op_type, opset)):
        for position, value in enumerate(values):
            allowed = formals[min(position, len(formals) - 1)] if formals else None
            if value is not None and value.dtype and allowed is not None:
                stand_in = FLOAT if value.dtype == CARRIED_WIDER else value.dtype
                if allowed.isdisjoint((type_name(value.dtype), type_name(stand_in))):
                    yield value.dtype


def missing_kernel(patch: Patch) -> str | None:
    """A model that has such a node already is meant for another runtime."""
    opset = patch.graph.model.opset
    for node in patch.nodes:
        if patch.expands or node in patch.planned:
            continue
        for dtype in types_without_kernel(node, opset):
            others = (other for graph in patch.graph.model.graph.walk() for other in graph.nodes)
            alike = (other for other in others if other.op_type == node.op_type)
            if not any(dtype in types_without_kernel(other, opset) for other in alike):
                return f"ONNX Runtime has no {node.op_type} for {type_name(dtype)}"
    return None


def failing_fusion(patch: Patch) -> str | None:
    """The runtime fuses a Relu with the Clip after it as it loads a model, and gives up on most types as it does so."""
    clipped = [node.operands[0] for node in patch.nodes if node.operator == "Clip"]
    for old, new in patch.replacements:
        if not old.made_by("Relu") and any(user.operator == "Clip" for user in old.users):
            clipped.append(new)
    for value in clipped:
        if value.made_by("Relu") and value.dtype not in (FLOAT, CARRIED_WIDER):
            return f"ONNX Runtime would fail to fuse a Relu and a Clip for {type_name(value.dtype)}"
    return None


def unwritable_output(patch: Patch) -> str | None:
    """An output whose name no node can take is written as an Identity, which does not take everything."""
    named: set[Value] = set()
    for old, new in patch.replacements:
        if patch.graph not in old.exits:
            continue
        moves_here = new.graph is patch.inlined and new.node is not None
        is_copied = new in named or not (moves_here or can_be_output(new, patch.graph))
        if is_copied and not _identity_takes(old.fact, patch.graph.model.opset):
            return f"output '{old.name}' would need an Identity, which does not take its type in this opset"
        named.add(new)
    return None


def _identity_takes(fact: Fact, opset: int) -> bool:
    if isinstance(fact, SequenceFact | OptionalFact):
        return opset >= _FIRST_IDENTITY[type(fact)] and _identity_takes(fact.element, opset)
    return not isinstance(fact, MapFact)
