"""Small integer tensors whose elements are formulas over sizes: where a graph has them, and how to make them anew."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from infer.dims import Dim, Expr
from infer.graph import INT64

from ..ir.graph import Graph, Node, Value
from ..match.matching import Match
from ..patch.builder import Builder

_CANDIDATES = 8
"""Kept for each key, the earliest first. It bounds the work for each node."""

_ANCESTORS = 24
_SHAPE_HAS_RANGE = 15


def formulas(value: Value) -> tuple[Dim, ...] | None:
    """The elements of an int64 scalar or vector, if all are known and not all are numbers."""
    if value.dtype != INT64 or value.rank not in (0, 1) or value.tensor.fixed_shape is None:
        return None
    elements = value.elements
    return elements if elements and None not in elements and Expr in map(type, elements) else None


def identity(value: Value) -> Hashable | None:
    """Equal for values that the facts show to be equal."""
    elements = value.elements if value.dtype and value.dims is not None else None
    return (value.dtype, value.dims, elements) if elements and None not in elements else None


def _usable(value: Value, at: Node) -> bool:
    """Whether `at` can read it: it is still there, and does not depend on `at`."""
    if value.node is None:
        return True
    stack, budget = [value.node], _ANCESTORS
    while stack:
        node = stack.pop()
        if node is at or not node.live or not budget:
            return False
        if node.position >= at.position:
            budget -= 1
            stack += [source.node for source in node.reads() if source.node and source.graph is at.graph]
    return True


class Sizes:
    """An index of one graph, made once in a round."""

    def __init__(self, graph: Graph) -> None:
        self._index: dict[Hashable, list[Value]] = {}
        shapes = set()
        for value in (*graph.inputs, *(value for node in graph.nodes for value in node.outputs if value.name)):
            if (dims := value.dims) and dims not in shapes:
                shapes.add(dims)
                for dim in dims:
                    if isinstance(dim, Expr):
                        self._file(("dim", dim), value)
            self.add(value)

    @staticmethod
    def of(graph: Graph) -> Sizes:
        sizes: Sizes = graph.notes.get(Sizes) or graph.notes.setdefault(Sizes, Sizes(graph))
        return sizes

    def add(self, value: Value) -> None:
        if key := identity(value):
            self._file(key, value)
        for element in (formulas(value) or ()) if value.made_by("Shape") else ():
            if isinstance(element, Expr):
                self._file(("shape", element), value)

    def _file(self, key: Hashable, value: Value) -> None:
        values = self._index.setdefault(key, [])
        if len(values) == _CANDIDATES:
            values[:] = [other for other in values if other.node is None or other.node.live]
        if len(values) < _CANDIDATES and value not in values:
            values.append(value)

    def find(self, key: Hashable, at: Node) -> Iterator[Value]:
        return (value for value in self._index.get(key, ()) if _usable(value, at))


class Maker:
    """Makes the scalar or vector with given elements from what the graph has, by as few nodes as it sees a way to."""

    def __init__(self, m: Match, new: Builder) -> None:
        self._at, self._opset, self._new, self._sizes = m.root, m.opset, new, Sizes.of(m.graph)
        self._made: dict[Hashable, Value] = {}

    def make(self, elements: Sequence[Dim], rank: int = 1) -> Value | None:
        elements = tuple(elements)
        if Expr not in map(type, elements):
            return self._new.constant(elements if rank else elements[0], INT64)  # type: ignore[arg-type]
        made = (
            self._existing(elements, rank)
            or self.read(elements, rank)
            or (self._derived(elements[0], rank) if len(elements) == 1 else None)
            or self._joined(elements, only_existing=True)
            or self._gathered(elements, rank)
            or self._joined(elements, only_existing=False)
        )
        if made:
            self._made[elements, rank] = made
        return made

    def _existing(self, elements: tuple[Dim, ...], rank: int) -> Value | None:
        key = (INT64, (len(elements),) * rank, elements)
        return self._made.get((elements, rank)) or next(self._sizes.find(key, self._at), None)

    def _holders(self, kind: str, elements: tuple[Dim, ...]) -> Iterator[Value]:
        return self._sizes.find((kind, next(item for item in elements if isinstance(item, Expr))), self._at)

    def holder(self, elements: tuple[Dim, ...]) -> tuple[Value, int] | None:
        """The first tensor from which one Shape node reads these, and the axis at which they start."""
        for value in self._holders("dim", elements):
            dims = value.dims or ()
            for start in range(len(dims) - len(elements) + 1):
                whole = len(dims) == len(elements)
                if dims[start : start + len(elements)] == elements and (whole or self._opset >= _SHAPE_HAS_RANGE):
                    return value, start
        return None

    def read(self, elements: tuple[Dim, ...], rank: int) -> Value | None:
        """By one node: a Shape, or a Gather from a Shape that is there."""
        if rank and (found := self.holder(elements)):
            value, start = found
            end = start + len(elements)
            return self._new.Shape(value, start=start or None, end=None if end == value.rank else end)
        for shape in self._holders("shape", elements):
            if set(elements) <= set(shape.elements or ()):
                return self._pick(shape, elements, rank)
        return None

    def _pick(self, vector: Value, elements: tuple[Dim, ...], rank: int) -> Value:
        indices = [(vector.elements or ()).index(element) for element in elements]
        return self._new.Gather(vector, indices if rank else indices[0])

    def _gathered(self, elements: tuple[Dim, ...], rank: int) -> Value | None:
        for value in self._holders("dim", elements):
            if set(elements) <= set(value.dims or ()):
                return self._pick(self._new.Shape(value), elements, rank)
        return None

    def _derived(self, element: Dim, rank: int) -> Value | None:
        """By one node, from the same size at the other rank, or from one that differs by a number."""
        new = self._new
        if other := self._existing((element,), 1 - rank):
            return new.Unsqueeze(other, axes=[0]) if rank else new.Squeeze(other, axes=[0])
        assert isinstance(element, Expr)
        if element.const and (other := self._existing((element - element.const,), rank)):
            return new.Add(other, element.const)
        if len(element.terms) == 1 and not element.const:
            factor = element.terms[0][1]
            if factor > 1 and (other := self._existing((element // factor,), rank)):
                return new.Mul(other, factor)
        return None

    def _joined(self, elements: tuple[Dim, ...], only_existing: bool) -> Value | None:
        if len(elements) == 1:
            return None
        parts: list[Value | None] = []
        for symbolic, run in groupby(elements, lambda item: isinstance(item, Expr)):
            items = tuple(run)
            if not symbolic:
                parts.append(self.make(items))
            elif whole := self._existing(items, 1):
                parts.append(whole)
            elif all(singles := [self._existing((item,), 1) for item in items]) or only_existing:
                parts += singles
            elif len(items) < len(elements) and (whole := self.read(items, 1)):
                parts.append(whole)
            else:
                parts += [self.make([item]) for item in items]
        return self._new.Concat(*parts, axis=0) if all(parts) else None
