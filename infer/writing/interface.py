"""Bringing the declarations of an edited model up to date, without adding any."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeAlias

from onnx import GraphProto, TensorShapeProto, ValueInfoProto

from ..constraints.symbols import Role
from ..dims import Dim
from ..graph.declarations import declared_dims, dim_names
from ..solver import Tensor
from ..solving import Solution
from ..solving.declared import over_known_names
from .spelling import Spelling

Entry: TypeAlias = TensorShapeProto.Dimension


def correct_interface(graph: GraphProto, solution: Solution, tensors: Mapping[str, Tensor]) -> None:
    """`graph` was made from the solution's model, and `tensors` has the facts of its declared, computed values
    and of its free inputs. A declaration in `value_info` without facts is taken at its word.
    """
    spelling = Spelling(solution)
    replaced = {entry.subject for entry in solution.statements if entry.kind == "input"}
    bears_on_all = any(entry.kind != "input" for entry in solution.statements)
    for declared in graph.input:
        if declared.name in tensors and (bears_on_all or declared.name in replaced):
            _correct_input(declared, tensors[declared.name], solution, spelling, declared.name in replaced)
    claims = _Claims(graph, solution, spelling)
    for declared in graph.output:
        claims.correct(declared, tensors[declared.name])
    claims.confirm_inner(graph, tensors)


def _correct_input(
    declared: ValueInfoProto, tensor: Tensor, solution: Solution, spelling: Spelling, was_replaced: bool
) -> None:
    """A dim that had no name gets none, unless the user has declared the input anew."""
    for entry, dim in _with_type_and_rank(declared, tensor):
        if isinstance(dim, int):
            entry.dim_value = dim
        elif was_replaced or (entry.dim_param and solution.names.declared(entry.dim_param) is not None):
            entry.dim_param = spelling.of(dim, solution.store)
    spelling.restore_names(declared)


def _with_type_and_rank(declared: ValueInfoProto, tensor: Tensor) -> list[tuple[Entry, Dim]]:
    """Declares those of a tensor, as far as they are known. Returns each declared dim with its formula."""
    dims = tensor.current().dims
    if not tensor.dtype or declared.type.WhichOneof("value") not in (None, "tensor_type"):
        return []
    written = declared.type.tensor_type
    written.elem_type = tensor.dtype
    if dims is None:
        return []
    if len(written.shape.dim) != len(dims):
        del written.shape.dim[:]
        written.shape.dim.extend(Entry() for _ in dims)
    written.shape.SetInParent()
    return list(zip(written.shape.dim, dims))


class _Claims:
    """Respells declarations in the names that the inputs have now."""

    def __init__(self, graph: GraphProto, solution: Solution, spelling: Spelling) -> None:
        self._solution, self._spelling = solution, spelling
        self._names = {name for declared in graph.input for name in dim_names(declared.type)}
        self._gone = {name for old in solution.model.graph.input for name in dim_names(old.type)} - self._names

    def correct(self, declared: ValueInfoProto, tensor: Tensor) -> None:
        """What the facts do not bear out is replaced. Where they know nothing, the claim stays."""
        known = _with_type_and_rank(declared, tensor)
        if not known:
            self.restate(declared)
        for entry, dim in known:
            if self._solution.store.symbols.role(dim) is Role.UNKNOWN:
                self._restate_dim(entry)
            elif not self._write(entry, dim) and (self._claims_a_size(entry) or self._uses_gone_name(entry)):
                entry.ClearField("value")

    def confirm_inner(self, graph: GraphProto, tensors: Mapping[str, Tensor]) -> None:
        """Keeps what the facts bear out of `value_info`, in its own words: a runtime chooses its fusions by that."""
        meanings: dict[str, Dim] = {}
        for output in graph.output:
            for entry, dim in zip(output.type.tensor_type.shape.dim, tensors[output.name].current().dims or ()):
                meanings.setdefault(entry.dim_param, dim)
        kept = []
        for declared in graph.value_info:
            if declared.name not in tensors:
                self.restate(declared)
            elif not self._confirm(declared, tensors[declared.name], meanings):
                continue
            kept.append(declared)
        del graph.value_info[:]
        graph.value_info.extend(kept)

    def _confirm(self, declared: ValueInfoProto, tensor: Tensor, meanings: dict[str, Dim]) -> bool:
        """False unless the type and the rank are right. A name that no input has means the first dim that bore it."""
        claim, dims = declared.type.tensor_type, tensor.current().dims
        if dims is None or (claim.elem_type, len(claim.shape.dim)) != (tensor.dtype, len(dims)):
            return False
        for entry, dim in zip(claim.shape.dim, dims):
            name = entry.dim_param
            if name in self._names:
                is_true = self._spelling.names_it(entry, dim)
            elif name:
                is_true = not self._uses_gone_name(entry) and meanings.setdefault(name, dim) == dim
            else:
                is_true = entry.dim_value == dim or not entry.HasField("dim_value")
            if not is_true:
                entry.ClearField("value")
                if isinstance(dim, int):
                    entry.dim_value = dim
        return True

    def restate(self, declared: ValueInfoProto) -> None:
        for entry in declared_dims(declared.type):
            self._restate_dim(entry)

    def _restate_dim(self, entry: Entry) -> None:
        if self._uses_gone_name(entry):
            meant = over_known_names(self._solution, entry.dim_param)
            if meant is None or not self._write(entry, self._solution.store.simplify(meant)):
                entry.ClearField("value")

    def _write(self, entry: Entry, dim: Dim) -> bool:
        """False if the inputs' names cannot express the dim."""
        if isinstance(dim, int):
            entry.dim_value = dim
        elif not self._spelling.is_readable(dim, self._names):
            return False
        elif not (entry.dim_param in self._names and self._spelling.names_it(entry, dim)):
            entry.dim_param = self._spelling.of(dim, self._solution.store)
        return True

    def _claims_a_size(self, entry: Entry) -> bool:
        """A name that no input has claims nothing."""
        if entry.HasField("dim_value"):
            return entry.dim_value >= 0
        return bool(entry.dim_param) and over_known_names(self._solution, entry.dim_param) is not None

    def _uses_gone_name(self, entry: Entry) -> bool:
        claim = entry.dim_param
        return claim not in self._names and any(
            re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", claim) for name in self._gone
        )
