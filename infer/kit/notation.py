"""Types and shapes stated as a signature over named dims.

    relate(node, "T[..., k] T[k, n] _ int32[n]|[] -> T[..., n]", "half = n // 2", "k >= 1")

One entry stands for each input and output; one that the node leaves out is skipped. An entry is a type, a shape, both,
or `_` for neither. A capitalised type is a variable. `|` separates shapes of different ranks. In a shape, `...` is one
run of dims that all entries share, `?` is any size, and all else is a dim over names. A name is a keyword argument, an
integer attribute, the size where it first stands alone, or defined by a clause. The other clauses are requirements.
Whatever uses a name that nothing binds is left unstated.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from onnx import AttributeProto

from infer.dims import Cond, Dim, Expr, parse_condition, parse_dim, substitute, substitute_in, symbols_of
from infer.facts.types import type_number
from infer.kit.common import at_least_rank, scalar
from infer.kit.registry import op
from infer.solver.site import Site
from infer.solver.tensor import Pending, Tensor

contrib = partial(op, domain="com.microsoft")


class Shape(NamedTuple):
    dims: tuple[Dim | None, ...]
    run: int | None
    """Where among the dims `...` stands."""


class Entry(NamedTuple):
    dtype: int
    variable: str
    shapes: tuple[Shape, ...]


def _shape(text: str) -> Shape:
    parts = [part.strip() for part in re.findall(r"(?:[^,(]|\([^)]*\))+", text)]
    dims = tuple(None if part == "?" else parse_dim(part) for part in parts if part != "...")
    return Shape(dims, parts.index("...") if "..." in parts else None)


def _entry(text: str) -> Entry:
    name = text.partition("[")[0].strip("_")
    shapes = tuple(map(_shape, re.findall(r"\[(.*?)\]", text)))
    return Entry(type_number(name), "", shapes) if name.islower() else Entry(0, name, shapes)


@cache
def _signature(text: str) -> list[list[Entry]]:
    return [list(map(_entry, re.findall(r"(?:[\w|]|\[.*?\])+", side))) for side in text.partition("->")[::2]]


@cache
def _clause(text: str) -> tuple[str, Dim] | Cond:
    name, defines, formula = text.partition(" = ")
    return (name, parse_dim(formula)) if defines else parse_condition(text)


class Sizes(dict[str, Dim]):
    """What the names stand for at one node. Reading one that is not bound yet suspends the rule."""

    def __init__(self, node: Site, given: dict[str, Dim | None]) -> None:
        super().__init__({item.name: item.i for item in node.node.attributes if item.type == AttributeProto.INT})
        self.update({name: size for name, size in given.items() if size is not None})
        self.node = node
        self.run: tuple[Dim, ...] | None = None

    def __missing__(self, name: str) -> Dim:
        raise Pending

    def relate(self, signature: str, *clauses: str) -> Sizes:
        """States more, over the same names."""
        node, (inputs, outputs) = self.node, _signature(signature)
        node.input(0)
        operands = [(tensor, entry) for tensor, entry in zip(node.operands, inputs) if tensor.name]
        results = list(zip(node.outputs, outputs))
        _state_types(node, operands + results)
        parsed = [_clause(clause) for clause in clauses]
        definitions = [clause for clause in parsed if isinstance(clause, tuple)]
        # What is known binds the names first, so that no symbol is made up for a size that has a formula.
        self._bind([pair for pair in operands + results if pair[0].known_rank is not None], definitions)
        for pair in operands + results:
            if pair[0].known_rank is None:
                self._state_shape(*pair)
                self._bind([pair], definitions)
        for pair in operands + results:
            self._state_shape(*pair)
        for clause in parsed:
            if not isinstance(clause, tuple):
                node.require(not symbols_of(clause) <= self.keys() or substitute_in(clause, self))
            elif (size := self._size(clause[1])) is not None:
                node.equal(self[clause[0]], size)
        return self

    def _bind(self, pairs: Iterable[tuple[Tensor, Entry]], definitions: list[tuple[str, Dim]]) -> None:
        self._define(definitions)
        for tensor, entry in pairs:
            if tensor.known_rank is not None and (shape := self._choose(tensor, entry)):
                dims = tensor.dims
                if shape.run is not None:
                    end = shape.run + len(at_least_rank(self.node, tensor, len(shape.dims))) - len(shape.dims)
                    self.run = dims[shape.run : end] if self.run is None else self.run
                    dims = dims[: shape.run] + dims[end:]
                for formula, dim in zip(shape.dims, dims):
                    if formula is not None and (name := _bare_name(formula)):
                        self.setdefault(name, dim)
                self._define(definitions)

    def _define(self, definitions: list[tuple[str, Dim]]) -> None:
        for name, formula in definitions:
            if name not in self and (size := self._size(formula)) is not None:
                self[name] = size

    def _choose(self, tensor: Tensor, entry: Entry) -> Shape | None:
        rank = tensor.known_rank
        if rank is None or not entry.shapes:
            return entry.shapes[0] if len(entry.shapes) == 1 else None
        for shape in entry.shapes:
            if shape.run is not None or len(shape.dims) == rank:
                return shape
        ranks = " or ".join(str(len(shape.dims)) for shape in entry.shapes)
        self.node.fail(f"'{tensor.name}' must have rank {ranks}, but has rank {rank}")

    def _state_shape(self, tensor: Tensor, entry: Entry) -> None:
        if shape := self._choose(tensor, entry):
            dims = [self._size(formula) for formula in shape.dims]
            if shape.run is not None:
                if self.run is None:
                    return
                dims[shape.run : shape.run] = self.run
            tensor.has_shape(dims)

    def _size(self, formula: Dim | None) -> Dim | None:
        if formula is None or not symbols_of(formula) <= self.keys():
            return None
        return self[name] if (name := _bare_name(formula)) else substitute(formula, self)


@cache
def _bare_name(formula: Dim) -> str:
    return str(formula) if str(formula).isidentifier() else ""


def _state_types(node: Site, pairs: list[tuple[Tensor, Entry]]) -> None:
    groups: dict[str, list[Tensor]] = {}
    for tensor, entry in pairs:
        tensor.has_type(entry.dtype)
        if entry.variable:
            groups.setdefault(entry.variable, []).append(tensor)
    for tensors in groups.values():
        node.same_type(*tensors)


def relate(node: Site, signature: str, *clauses: str, **given: Dim | None) -> Sizes:
    return Sizes(node, given).relate(signature, *clauses)


def positive(node: Site, attribute: str, default: int | None = None) -> int:
    """An attribute that counts something."""
    value: int = node.attr(attribute) if default is None else node.attr(attribute, default)
    if value < 1:
        node.malformed(f"'{attribute}' must be positive, but is {value}")
    return value


def given_size(node: Site, index: int) -> Dim | None:
    """The integer that an input holds; None if it is left out or depends on data."""
    value = scalar(tensor) if (tensor := node.optional(index)) else None
    return value if isinstance(value, int | Expr) else None
