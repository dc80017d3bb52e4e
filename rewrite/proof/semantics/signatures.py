"""The element types of a node's outputs, as its schema's type variables give them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from onnx import TensorProto

from infer.graph import find_schema

from ..algebra.terms import Unsupported

_TYPE_NUMBERS = {f"tensor({name.lower()})": number for name, number in TensorProto.DataType.items()}


class Typing(NamedTuple):
    outputs: tuple[int, ...]
    """0 where the inputs do not decide the type."""
    allowed: bool
    """The schema takes inputs of these types."""


@cache
def typing(op_type: str, opset: int, inputs: tuple[int, ...], output_count: int) -> Typing:
    """An input that is left out has type 0."""
    schema = find_schema("", op_type, opset)
    if schema is None:
        raise Unsupported("its opset has no such operator")
    if not schema.min_input <= len(inputs) <= schema.max_input or output_count > schema.max_output:
        raise Unsupported("it is malformed")
    choices = {constraint.type_param_str: constraint.allowed_type_strs for constraint in schema.type_constraints}

    def options(variable: str) -> list[int]:
        return [_TYPE_NUMBERS.get(name, 0) for name in choices.get(variable, [variable])]

    bound: dict[str, int] = {}
    for variable, dtype in zip(_variables([formal.type_str for formal in schema.inputs], len(inputs)), inputs):
        if dtype and bound.setdefault(variable, dtype) != dtype:
            raise Unsupported("the types of its inputs do not agree")
    outputs = []
    for variable in _variables([formal.type_str for formal in schema.outputs], output_count):
        only = options(variable)[0] if len(options(variable)) == 1 else 0
        outputs.append(bound.get(variable, only))
    return Typing(tuple(outputs), all(dtype in options(variable) for variable, dtype in bound.items()))


def _variables(formals: Sequence[str], count: int) -> list[str]:
    """The last formal parameter may be repeated."""
    return [formals[min(position, len(formals) - 1)] for position in range(count)]
