"""Whether an opset allows a node's types, and whether ONNX Runtime has a kernel for them there."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from onnx import TensorProto

from infer.facts import Fact, InferenceFact, OptionalFact, SequenceFact, type_name
from infer.graph import find_schema

from ..errors import Skipped
from ..ir.graph import Node
from ..patch.harm.loading import kernel_types, types_without_kernel
from .history import version_in


def check_types(nodes: Iterable[Node], original: Node, source: int) -> None:
    """For nodes of the model's opset that stand for `original`, which is of opset `source`. Raises Skipped."""
    opset = original.graph.model.opset
    for node in nodes:
        if node is original and version_in(node.op_type, source) == version_in(node.op_type, opset):
            continue
        for values, formals in zip((node.inputs, node.outputs), allowed_types(node.op_type, opset)):
            for position, value in enumerate(values):
                spelled = _spelled(value.fact) if value and value.name else None
                if spelled and spelled not in formals[min(position, len(formals) - 1)]:
                    raise Skipped(f"{node.op_type} takes no {spelled} in opset {opset}")
        # A node that had no kernel either is meant for another runtime.
        if (lacking := set(types_without_kernel(node, opset))) and not any(types_without_kernel(original, source)):
            raise Skipped(f"ONNX Runtime has no {node.op_type} for {type_name(min(lacking))} in opset {opset}")


@cache
def allowed_types(op_type: str, opset: int) -> tuple[list[frozenset[str]], ...]:
    """For each formal input, and for each formal output."""
    schema = find_schema("", op_type, opset)
    assert schema is not None
    return tuple([frozenset(formal.types) for formal in side] for side in (schema.inputs, schema.outputs))


def loses_types(op_type: str, source: int, opset: int) -> bool:
    """Whether a node could have types in `source` that it cannot have, or has no kernel for, in `opset`."""
    for before, after in zip(allowed_types(op_type, source), allowed_types(op_type, opset)):
        if any(old - new for old, new in zip(before, after)):
            return True
    had, has = (kernel_types().get((op_type, version_in(op_type, at) or 0), {}) for at in (source, opset))
    return any(had[variable] - has[variable] for variable in had.keys() & has.keys())


def _spelled(fact: Fact) -> str | None:
    """As schemas spell a type. None if it is not known."""
    if isinstance(fact, SequenceFact | OptionalFact):
        inner = _spelled(fact.element)
        return inner and f"{'seq' if isinstance(fact, SequenceFact) else 'optional'}({inner})"
    dtype = fact.type.dtype if isinstance(fact, InferenceFact) else 0
    return f"tensor({TensorProto.DataType.Name(dtype).lower()})" if dtype else None
