"""Types and shapes stated as a signature over named dims."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from onnx import AttributeProto

from ..dims import Cond, Dim, parse_condition, parse_dim, substitute, substitute_in, symbols_of
from ..errors import ParseError
from ..facts.types import type_number
from ..solver import Pending, Site, Tensor
from .shapes import at_least_rank


class _ShapeSpec(NamedTuple):
    dims: tuple[Dim | None, ...]
    """Formulas over the signature's names, and None for any size."""
    ellipsis: int | None
    """Where among the dims `...` stands."""


class _TensorSpec(NamedTuple):
    dtype: int
    type_variable: str
    shapes: tuple[_ShapeSpec, ...]


class _NamedFormula(NamedTuple):
    name: str
    formula: Dim


_Described: TypeAlias = tuple[Tensor, _TensorSpec]

_SHAPE = r"\[[^\[\]]*\]"
_ENTRY = rf"\w*{_SHAPE}(?:\|{_SHAPE})*|\w+"


def relate(node: Site, signature: str, /, *clauses: str, **given: Dim | None) -> NamedDims:
    """States the types and shapes of a node's inputs and outputs, and returns what the names stand for.

        relate(node, "T[..., k] T[k, n] _ int32[n]|[] -> T[..., half]", "half = n // 2", "k >= 1")

    One entry stands for each input and output. The node may leave out any but the first input. An entry is a type, a
    shape, both, or `_` for neither. A capitalised type is a variable. `|` separates shapes of different ranks. In a
    shape, `...` is one run of dims that all entries share, `?` is any size, and all else is a formula over names.

    A name is a keyword argument, an integer attribute, the size where it first stands alone, or defined by a clause.
    The other clauses are requirements. Whatever uses a name that nothing binds is left unstated.
    """
    return NamedDims(node, given).relate(signature, *clauses)


class NamedDims:
    """What the names of a signature stand for at one node. Reading one that is not bound yet suspends the rule."""

    def __init__(self, node: Site, given: dict[str, Dim | None]) -> None:
        self._node = node
        self._sizes: dict[str, Dim] = {
            name: attribute.i for name, attribute in node.attributes.items() if attribute.type == AttributeProto.INT
        }
        self._sizes.update({name: size for name, size in given.items() if size is not None})
        self._ellipsis: tuple[Dim, ...] | None = None

    def __getitem__(self, name: str) -> Dim:
        if name not in self._sizes:
            raise Pending
        return self._sizes[name]

    def __contains__(self, name: str) -> bool:
        return name in self._sizes

    def relate(self, signature: str, /, *clauses: str, **given: Dim | None) -> NamedDims:
        """States more, over the same names."""
        self._sizes.update({name: size for name, size in given.items() if size is not None})
        tensors = self._described_tensors(signature)
        parsed = [_parse_clause(clause) for clause in clauses]
        definitions = [clause for clause in parsed if isinstance(clause, _NamedFormula)]
        self._state_types(tensors)
        # What is known binds the names first, so that no symbol is made up for a size that has a formula.
        self._bind(tensors, definitions)
        for tensor, spec in tensors:
            if tensor.known_rank is None:
                self._state_shape(tensor, spec)
                self._bind([(tensor, spec)], definitions)
        for tensor, spec in tensors:
            self._state_shape(tensor, spec)
        for clause in parsed:
            self._state_clause(clause)
        return self

    def _described_tensors(self, signature: str) -> list[_Described]:
        node = self._node
        inputs, outputs = _parse_signature(signature)
        if inputs:
            # Only later inputs can be optional.
            node.input(0)
        present = [(tensor, spec) for tensor, spec in zip(node.operands, inputs) if tensor.name]
        return [*present, *zip(node.outputs, outputs)]

    def _state_types(self, tensors: Sequence[_Described]) -> None:
        by_variable: dict[str, list[Tensor]] = {}
        for tensor, spec in tensors:
            tensor.has_type(spec.dtype)
            if spec.type_variable:
                by_variable.setdefault(spec.type_variable, []).append(tensor)
        for alike in by_variable.values():
            self._node.same_type(*alike)

    def _bind(self, tensors: Iterable[_Described], definitions: Sequence[_NamedFormula]) -> None:
        """Gives each name that stands alone in a shape the dim that is there, and follows the definitions."""
        self._define(definitions)
        for tensor, spec in tensors:
            if tensor.known_rank is None or not (shape := self._choose_shape(tensor, spec)):
                continue
            for formula, dim in zip(shape.dims, self._dims_around_ellipsis(tensor, shape)):
                if formula is not None and (name := _bare_name(formula)):
                    self._sizes.setdefault(name, dim)
            self._define(definitions)

    def _dims_around_ellipsis(self, tensor: Tensor, shape: _ShapeSpec) -> tuple[Dim, ...]:
        """The first tensor with an ellipsis tells what it stands for."""
        if shape.ellipsis is None:
            return tensor.dims
        dims = at_least_rank(self._node, tensor, len(shape.dims))
        start = shape.ellipsis
        end = start + len(dims) - len(shape.dims)
        if self._ellipsis is None:
            self._ellipsis = dims[start:end]
        return dims[:start] + dims[end:]

    def _define(self, definitions: Sequence[_NamedFormula]) -> None:
        for name, formula in definitions:
            if name not in self._sizes and (size := self._size(formula)) is not None:
                self._sizes[name] = size

    def _choose_shape(self, tensor: Tensor, spec: _TensorSpec) -> _ShapeSpec | None:
        """The one that has the tensor's rank; None if there is none to state, or it is too early to choose."""
        rank = tensor.known_rank
        if rank is None or not spec.shapes:
            return spec.shapes[0] if len(spec.shapes) == 1 else None
        for shape in spec.shapes:
            if shape.ellipsis is not None or len(shape.dims) == rank:
                return shape
        ranks = " or ".join(str(len(shape.dims)) for shape in spec.shapes)
        self._node.fail(f"'{tensor.name}' must have rank {ranks}, but has rank {rank}")

    def _state_shape(self, tensor: Tensor, spec: _TensorSpec) -> None:
        shape = self._choose_shape(tensor, spec)
        if shape is None:
            return
        dims = [self._size(formula) for formula in shape.dims]
        if shape.ellipsis is None:
            tensor.has_shape(dims)
        elif self._ellipsis is not None:
            tensor.has_shape([*dims[: shape.ellipsis], *self._ellipsis, *dims[shape.ellipsis :]])

    def _state_clause(self, clause: _NamedFormula | Cond) -> None:
        if isinstance(clause, _NamedFormula):
            # The name may have been bound by a shape before its formula could be.
            if (size := self._size(clause.formula)) is not None:
                self._node.equal(self[clause.name], size)
        elif symbols_of(clause) <= self._sizes.keys():
            self._node.require(substitute_in(clause, self._sizes))

    def _size(self, formula: Dim | None) -> Dim | None:
        """None while the formula has a name that is not bound."""
        if formula is None or not symbols_of(formula) <= self._sizes.keys():
            return None
        name = _bare_name(formula)
        return self._sizes[name] if name else substitute(formula, self._sizes)


@cache
def _bare_name(formula: Dim) -> str:
    return str(formula) if str(formula).isidentifier() else ""


@cache
def _parse_signature(text: str) -> tuple[list[_TensorSpec], list[_TensorSpec]]:
    inputs, _, outputs = text.partition("->")
    return _parse_entries(inputs), _parse_entries(outputs)


def _parse_entries(text: str) -> list[_TensorSpec]:
    blanked = re.sub(_ENTRY, lambda entry: " " * len(entry[0]), text)
    if stray := re.search(r"\S", blanked):
        raise ParseError(f"'{stray[0]}' is out of place in a signature", text, stray.start())
    return [_parse_entry(entry) for entry in re.findall(_ENTRY, text)]


def _parse_entry(text: str) -> _TensorSpec:
    name = text.partition("[")[0].strip("_")
    shapes = tuple(_parse_shape(shape[1:-1]) for shape in re.findall(_SHAPE, text))
    return _TensorSpec(type_number(name), "", shapes) if name.islower() else _TensorSpec(0, name, shapes)


def _parse_shape(text: str) -> _ShapeSpec:
    parts = _split_at_commas(text) if text.strip() else []
    if parts.count("...") > 1:
        raise ParseError("a shape may have only one '...'", text, text.rindex("..."))
    dims = tuple(None if part == "?" else parse_dim(part) for part in parts if part != "...")
    return _ShapeSpec(dims, parts.index("...") if "..." in parts else None)


def _split_at_commas(text: str) -> list[str]:
    """At those outside parentheses, so that `max(a, b)` is one dim."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return [part.strip() for part in parts]


@cache
def _parse_clause(text: str) -> _NamedFormula | Cond:
    if definition := re.fullmatch(r"\s*(\w+)\s*=(?!=)\s*(.*)", text):
        return _NamedFormula(definition[1], parse_dim(definition[2]))
    return parse_condition(text)
