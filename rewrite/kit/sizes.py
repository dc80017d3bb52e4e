"""Small tensors whose elements are formulas over sizes: where a graph has them, and how to make them anew."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import TypeAlias

from onnx import TensorProto

from infer.dims import Dim, Expr
from infer.dims.forms import from_atom

from ..ir.graph import Node, Value
from ..match.matching import Match
from ..patch.builder import Builder
from .index import ValueIndex, known_elements

_SHAPE_HAS_RANGE = 15
"""The opset from which Shape has `start` and `end`."""

_Elements: TypeAlias = tuple[Dim, ...]


def equal_values(m: Match) -> list[Value]:
    """Values that are computed no later than the matched one, and whose elements are the same numbers or formulas."""
    value = m.output
    elements = known_elements(value)
    if elements is None:
        return []
    index = ValueIndex.of(m.graph)
    equal = list(index.with_elements(value.dtype, value.dims, elements, m.root))
    # The value may be newer than the index, and later ones should find it.
    index.add(value)
    return [other for other in equal if other.position_in(m.graph) <= m.root.position]


class SizeBuilder:
    """Makes int64 tensors that hold given dims when the model runs, from what the graph has at hand.

    One dim gives a scalar, and a sequence of them a vector. Nothing is read that depends on the match's root, or on
    one of the nodes `before`.
    """

    def __init__(self, m: Match, new: Builder, *, before: Sequence[Node] = ()) -> None:
        self._readers, self._opset, self._new = (m.root, *before), m.opset, new
        self._index = ValueIndex.of(m.graph)
        self._made: dict[tuple[_Elements, int], Value] = {}

    def make(self, dims: Dim | Sequence[Dim]) -> Value | None:
        """By as few nodes as it sees a way to. None if it sees none."""
        elements, rank = _elements_and_rank(dims)
        if _first_formula(elements) is None:
            return self._new.constant(elements if rank else elements[0], TensorProto.INT64)  # type: ignore[arg-type]
        made = (
            self._existing(elements, rank)
            or self.read(dims)
            or self._derived(elements, rank)
            or self._joined(elements, only_existing=True)
            or self._gathered(elements, rank)
            or self._joined(elements, only_existing=False)
        )
        if made is not None:
            self._made[elements, rank] = made
        return made

    def compute(self, dims: Sequence[Dim]) -> Value | None:
        """As `make`, but a sum or a product that no tensor has is worked out from its terms."""
        if made := self.make(dims):
            return made
        parts = [self.make([dim]) or self._polynomial(dim) for dim in dims]
        return None if None in parts else parts[0] if len(parts) == 1 else self._new.Concat(*parts, axis=0)

    def _polynomial(self, dim: Dim) -> Value | None:
        assert isinstance(dim, Expr)
        summands: list[Value | None] = []
        for monomial, coefficient in dim.terms:
            factors: list[Dim] = [*map(from_atom, monomial), coefficient]
            made = [self.make([factor]) for factor in factors if factor != 1]
            if None in made:
                return None
            summands.append(reduce(self._new.Mul, made))
        return reduce(self._new.Add, summands + [self.make([dim.const])] * bool(dim.const))

    def read(self, dims: Dim | Sequence[Dim]) -> Value | None:
        """By one node: a Shape, or a Gather from a Shape that is there. None also if all the dims are numbers."""
        elements, rank = _elements_and_rank(dims)
        formula = _first_formula(elements)
        if formula is None:
            return None
        if rank and (found := self._run_of_axes(elements)):
            value, start = found
            end = start + len(elements)
            return self._new.Shape(value, start=start or None, end=None if end == value.rank else end)
        for shape in self._index.shapes_with(formula, *self._readers):
            if set(elements) <= set(shape.elements or ()):
                return self._pick(shape, elements, rank)
        return None

    def holder(self, dims: Sequence[Dim]) -> Value | None:
        """The first tensor from which one Shape node reads these dims. None also if all of them are numbers."""
        found = self._run_of_axes(tuple(dims))
        return None if found is None else found[0]

    def _run_of_axes(self, elements: _Elements) -> tuple[Value, int] | None:
        """The first tensor that has these dims in a row, and the axis at which they start."""
        for value in self._tensors_with(elements):
            dims = value.dims or ()
            if len(dims) > len(elements) and self._opset < _SHAPE_HAS_RANGE:
                continue
            for start in range(len(dims) - len(elements) + 1):
                if dims[start : start + len(elements)] == elements:
                    return value, start
        return None

    def _tensors_with(self, elements: _Elements) -> list[Value]:
        formula = _first_formula(elements)
        return [] if formula is None else list(self._index.with_dim(formula, *self._readers))

    def _existing(self, elements: _Elements, rank: int) -> Value | None:
        if (elements, rank) in self._made:
            return self._made[elements, rank]
        dims = (len(elements),) if rank else ()
        return next(self._index.with_elements(TensorProto.INT64, dims, elements, *self._readers), None)

    def _pick(self, vector: Value, elements: _Elements, rank: int) -> Value:
        available = vector.elements or ()
        indices = [available.index(element) for element in elements]
        return self._new.Gather(vector, indices if rank else indices[0])

    def _gathered(self, elements: _Elements, rank: int) -> Value | None:
        """By a Shape and a Gather."""
        for value in self._tensors_with(elements):
            if set(elements) <= set(value.dims or ()):
                return self._pick(self._new.Shape(value), elements, rank)
        return None

    def _derived(self, elements: _Elements, rank: int) -> Value | None:
        """A single size by one node: from the same size at the other rank, or from one that differs by a number."""
        new, element = self._new, elements[0]
        if len(elements) > 1 or not isinstance(element, Expr):
            return None
        if other := self._existing(elements, 1 - rank):
            return new.Unsqueeze(other, axes=[0]) if rank else new.Squeeze(other, axes=[0])
        if element.const:
            other = self._existing((element - element.const,), rank)
            return None if other is None else new.Add(other, element.const)
        _, factor = element.terms[0]
        if len(element.terms) == 1 and factor > 1 and (other := self._existing((element // factor,), rank)):
            return new.Mul(other, factor)
        return None

    def _joined(self, elements: _Elements, only_existing: bool) -> Value | None:
        """By a Concat of runs of numbers and runs of formulas."""
        if len(elements) == 1:
            return None
        parts: list[Value | None] = []
        for are_formulas, items in groupby(elements, lambda item: isinstance(item, Expr)):
            run = tuple(items)
            if not are_formulas:
                parts.append(self.make(run))
            elif whole := self._existing(run, 1):
                parts.append(whole)
            else:
                parts += self._parts_of(run, only_existing, may_read=len(run) < len(elements))
        return None if None in parts else self._new.Concat(*parts, axis=0)

    def _parts_of(self, run: _Elements, only_existing: bool, may_read: bool) -> list[Value | None]:
        singles = [self._existing((item,), 1) for item in run]
        if only_existing or None not in singles:
            return singles
        if may_read and (whole := self.read(run)):
            return [whole]
        return [self.make([item]) for item in run]


def _elements_and_rank(dims: Dim | Sequence[Dim]) -> tuple[_Elements, int]:
    return ((dims,), 0) if isinstance(dims, int | Expr) else (tuple(dims), 1)


def _first_formula(elements: _Elements) -> Expr | None:
    return next((item for item in elements if isinstance(item, Expr)), None)
