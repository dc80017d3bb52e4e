"""Element types, as an operator's schema constrains them."""

from __future__ import annotations

from functools import cache

from onnx import defs

from ..facts.types import ONNX_NAMES, type_name
from ..solver.site import Site
from ..solver.tensor import Tensor

_TENSOR_TYPES = {f"tensor({name})": number for number, name in ONNX_NAMES.items()}


class Signature:
    """Values that share a type variable share an element type, which must be one that the variable allows."""

    def __init__(self, schema: defs.OpSchema) -> None:
        self.schema = schema
        self._allowed = {entry.type_param_str: entry.allowed_type_strs for entry in schema.type_constraints}
        self._formals = schema.inputs, schema.outputs
        self._groups: dict[tuple[int, int], list[tuple[list[str], list[int]]]] = {}

    def _group(self, counts: tuple[int, int]) -> list[tuple[list[str], list[int]]]:
        """For each variable, its allowed types and its positions among the inputs followed by the outputs."""
        positions: dict[str, list[int]] = {}
        for start, count, formals in zip((0, counts[0]), counts, self._formals):
            for index in range(count if formals else 0):
                formal = formals[min(index, len(formals) - 1)]
                if formal.is_homogeneous:
                    positions.setdefault(formal.type_str, []).append(start + index)
        return [(list(self._allowed.get(variable, [variable])), places) for variable, places in positions.items()]

    def apply(self, node: Site) -> None:
        counts = len(node.operands), len(node.results)
        groups = self._groups.get(counts)
        if groups is None:
            self._check_arity(node)
            groups = self._groups[counts] = self._group(counts)
        tensors = node.operands + node.results
        for allowed, places in groups:
            source: Tensor | None = None
            for place in places:
                if tensors[place].state.dtype:
                    source = tensors[place]
                    break
            if len(allowed) == 1 and not source:
                dtype = _TENSOR_TYPES.get(allowed[0], 0)
            elif source:
                dtype = source.state.dtype
                if f"tensor({ONNX_NAMES.get(dtype)})" not in allowed:
                    node.fail(f"it does not take '{source.name}' of type {type_name(dtype)} in opset {node.opset}")
            else:
                continue
            for place in places:
                tensor = tensors[place]
                if tensor.state.dtype != dtype and (tensor.name or place >= counts[0]):
                    tensor.has_type(dtype)

    def _check_arity(self, node: Site) -> None:
        schema = self.schema
        for what, count, least, most in (
            ("inputs", len(node.operands), schema.min_input, schema.max_input),
            ("outputs", len(node.results), schema.min_output, schema.max_output),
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
