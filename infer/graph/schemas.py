"""The opsets of a model, and ONNX's schemas of the operators in them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from onnx import FunctionProto, NodeProto, OperatorSetIdProto, TypeProto, defs

from ..errors import ModelError
from .node import SourceNode


def opset_versions(imports: Sequence[OperatorSetIdProto]) -> dict[str, int]:
    """By domain; the default one is always spelt ''."""
    for entry in imports:
        if not 0 <= entry.version < 2**31:
            raise ModelError(f"{entry.version} is not a version of opset '{entry.domain or 'ai.onnx'}'")
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}


@cache
def newest_opset(domain: str) -> int | None:
    """The last version of one of ONNX's own domains that the installed onnx defines."""
    if domain == "ai.onnx.ml":
        return defs.onnx_ml_opset_version()
    return None if domain else defs.onnx_opset_version()


def is_beyond_schemas(domain: str, opset: int) -> bool:
    """Whether an opset is later than the installed onnx, so that an operator may differ from its last schema."""
    return opset > (newest_opset(domain) or opset)


@cache
def find_schema(domain: str, op_type: str, opset: int) -> defs.OpSchema | None:
    """The version of an operator that an opset holds, if ONNX defines one."""
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def schema_function(
    schema: defs.OpSchema, opset: int, node: SourceNode, input_types: Sequence[TypeProto | None]
) -> FunctionProto | None:
    """The body that a schema gives a node, with the defaults of its attributes. None if it has none for these types.

    The type of an input that is left out is an empty TypeProto, and an unknown one is None.
    """
    source: Any = schema  # onnx's type stubs lack these members
    fixed: list[int] = source.function_opset_versions
    versions = [*fixed, *source.context_dependent_function_opset_versions]
    if not versions:
        return None
    version = max([version for version in versions if version <= opset], default=min(versions))
    if version in fixed:
        data = source.get_function_with_opset_version(version)
    else:
        types = [declared.SerializeToString() for declared in input_types if declared is not None]
        if len(types) < len(input_types):
            return None
        proto = NodeProto(op_type=node.op_type, input=node.inputs, output=node.outputs, attribute=node.attributes)
        data = source.get_context_dependent_function_with_opset_version(version, proto.SerializeToString(), types)
    function: FunctionProto = FunctionProto.FromString(data)
    if not function.output:
        return None
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
            function.attribute_proto[-1].name = name
    return function
