"""Element types, as an operator's schema constrains them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from onnx import defs

from ..facts.types import ONNX_NAMES, type_name
from ..solver import Site

_TENSOR_TYPES = {f"tensor({name})": number for number, name in ONNX_NAMES.items()}
_TYPE_TEXTS = {number: text for text, number in _TENSOR_TYPES.items()}


@cache
def _shared(allowed: tuple[str, ...]) -> tuple[str, ...]:
    """Most operators allow one of a few lists of types."""
    return allowed


class Signature:
    """Values that share a type variable share an element type, which must be one that the variable allows."""

    def __init__(self, schema: defs.OpSchema) -> None:
        # The schema is a deep copy, with its documentation and function bodies. Only what is needed is kept.
        self._allowed = {
            entry.type_param_str: _shared(tuple(entry.allowed_type_strs)) for entry in schema.type_constraints
        }
        self._formals = [
            [formal.type_str if formal.is_homogeneous else None for formal in formals]
            for formals in (schema.inputs, schema.outputs)
        ]
        self._arity = schema.min_input, schema.max_input, schema.min_output, schema.max_output
        self._consequences: dict[tuple[int, ...], list[tuple[int, int]]] = {}

    def _group(self, counts: tuple[int, int]) -> list[tuple[Sequence[str], list[int]]]:
        """For each variable, its allowed types and its positions among the inputs followed by the outputs."""
        positions: dict[str, list[int]] = {}
        for start, count, formals in zip((0, counts[0]), counts, self._formals):
            for index in range(count if formals else 0):
                if variable := formals[min(index, len(formals) - 1)]:
                    positions.setdefault(variable, []).append(start + index)
        return [(self._allowed.get(variable, [variable]), places) for variable, places in positions.items()]

    def apply(self, node: Site) -> None:
        tensors = node.operands + node.results
        known = (len(node.operands), *[tensor.state.dtype for tensor in tensors])
        consequences = self._consequences.get(known)
        if consequences is None:
            least_in, most_in, least_out, most_out = self._arity
            if not (least_in <= known[0] <= most_in and least_out <= len(node.results) <= most_out):
                self._refuse_arity(node)
            consequences = self._consequences[known] = self._infer(node, known[1:])
        for place, dtype in consequences:
            if place >= known[0] or tensors[place].name:
                tensors[place].has_type(dtype)

    def _infer(self, node: Site, known: tuple[int, ...]) -> list[tuple[int, int]]:
        """Each position whose type is not yet the one that it must be, with that type."""
        consequences = []
        for allowed, places in self._group((len(node.operands), len(node.results))):
            dtype = 0
            for place in places:
                if dtype := known[place]:
                    if _TYPE_TEXTS.get(dtype) not in allowed:
                        name = [*node.operands, *node.results][place].name
                        node.fail(f"it does not take '{name}' of type {type_name(dtype)} in opset {node.opset}")
                    break
            if not dtype and len(allowed) == 1:
                dtype = _TENSOR_TYPES.get(allowed[0], 0)
            consequences += [(place, dtype) for place in places if dtype and known[place] != dtype]
        return consequences

    def _refuse_arity(self, node: Site) -> None:
        for what, count, least, most in (
            ("inputs", len(node.operands), *self._arity[:2]),
            ("outputs", len(node.results), *self._arity[2:]),
        ):
            if not least <= count <= most:
                limit = f"at least {least}" if count < least else f"at most {most}"
                node.malformed(f"it has {count} {what}, but takes {limit} in opset {node.opset}")


@cache
def signature(domain: str, op_type: str, version: int) -> Signature | None:
    try:
        return Signature(defs.get_schema(op_type, version, domain))
    except (defs.SchemaError, TypeError):
        return None
