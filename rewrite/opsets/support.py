"""Whether an opset allows a node's types, and whether ONNX Runtime has a kernel for them there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from onnx import TensorProto

from infer.facts import Fact, InferenceFact, OptionalFact, SequenceFact, type_name
from infer.graph import find_schema

from ..errors import Skipped
from ..ir.graph import Node, Value
from ..ir.schemas import UNARY
from ..patch.harm.loading import kernel_types, types_without_kernel
from .history import version_in

_RUN_AS = {"Bernoulli": "RandomUniformLike"}
"""The runtime expands these functions into an operator that it lacks in some opsets."""


def check_types(nodes: Iterable[Node], needs_kernels: bool) -> None:
    """For nodes of the model's opset. Raises Skipped."""
    for node in nodes:
        opset = node.graph.model.opset
        _check_constraints(node, opset)
        if needs_kernels and (lack := _lacking_kernel(node, opset)):
            raise Skipped(f"ONNX Runtime has no {lack} in opset {opset}")


def has_kernel(node: Node, opset: int) -> bool:
    """A node that has none is taken to be meant for another runtime."""
    return _lacking_kernel(node, opset) is None


def runs_as_function(node: Node, opset: int) -> bool:
    """Whether the runtime expands an activation for want of a kernel. It does so only in some opsets."""
    is_activation = node.op_type in UNARY or node.op_type == "PRelu"
    return is_activation and _is_function(node.op_type, opset) and _lacking_kernel(node, opset) is not None


def _is_function(op_type: str, opset: int) -> bool:
    schema: Any = find_schema("", op_type, opset)  # onnx's type stubs lack these members
    return schema is not None and bool(schema.has_function or schema.has_context_dependent_function)


def _check_constraints(node: Node, opset: int) -> None:
    bound: dict[str, str] = {}
    sides: list[Sequence[Value | None]] = [node.inputs, node.outputs]
    for values, formals in zip(sides, _formals(node.op_type, opset)):
        for position, value in enumerate(values):
            if value and value.name and (spelled := _spelled(value.fact)):
                variable, allowed = formals[min(position, len(formals) - 1)]
                if spelled not in allowed:
                    raise Skipped(f"{node.op_type} takes no {spelled} in opset {opset}")
                if variable and bound.setdefault(variable, spelled) != spelled:
                    raise Skipped(f"{node.op_type} does not mix {bound[variable]} and {spelled} in opset {opset}")


def _lacking_kernel(node: Node, opset: int) -> str | None:
    if has_lost_kernel(node.op_type, opset):
        return node.op_type
    return next((f"{node.op_type} for {type_name(dtype)}" for dtype in types_without_kernel(node, opset)), None)


@cache
def has_lost_kernel(op_type: str, opset: int) -> bool:
    """Whether the runtime has a kernel for some version of an operator, and can run none in this opset."""
    op_type = _RUN_AS.get(op_type, op_type)
    version = version_in(op_type, opset)
    if version is None or _is_function(op_type, opset):
        return False
    return (op_type, version) not in kernel_types() and any(op_type == key for key, _ in kernel_types())


@cache
def _formals(op_type: str, opset: int) -> tuple[list[tuple[str, frozenset[str]]], ...]:
    """For each input and for each output: its type variable, unless its values may differ in type, and its types."""
    schema = find_schema("", op_type, opset)
    assert schema is not None
    return tuple(
        [(formal.type_str if formal.is_homogeneous else "", frozenset(formal.types)) for formal in side]
        for side in (schema.inputs, schema.outputs)
    )


def loses_types(op_type: str, source: int, opset: int) -> bool:
    """Whether a node could have types in `source` that it cannot have, or has no kernel for, in `opset`."""
    for before, after in zip(_formals(op_type, source), _formals(op_type, opset)):
        if any(old - new for (_, old), (_, new) in zip(before, after)):
            return True
    had, has = (kernel_types().get((op_type, version_in(op_type, at) or 0), {}) for at in (source, opset))
    return has_lost_kernel(op_type, opset) or any(had[variable] - has[variable] for variable in had.keys() & has.keys())


def _spelled(fact: Fact) -> str | None:
    """As schemas spell a type. None if it is not known."""
    if isinstance(fact, SequenceFact | OptionalFact):
        inner = _spelled(fact.element)
        return inner and f"{'seq' if isinstance(fact, SequenceFact) else 'optional'}({inner})"
    dtype = fact.type.dtype if isinstance(fact, InferenceFact) else 0
    return f"tensor({TensorProto.DataType.Name(dtype).lower()})" if dtype else None
