"""An index of a graph's values by the sizes in their shapes and by their elements."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from infer.dims import Dim, Expr

from ..ir.graph import Graph, Node, Value
from ..operators import FUSING_OPSET
from .attention import is_in_attention

_MAX_CANDIDATES = 8
"""So many values are kept for each key, the earliest first. It bounds the work for each node."""

_MAX_ANCESTORS = 24
"""A value with more ancestors that might depend on the reader is taken to depend on it."""


class ValueIndex:
    """It is made once in a sweep and then grows stale, so every look-up checks that the reader can read the value."""

    def __init__(self, graph: Graph) -> None:
        self._values: dict[Hashable, list[Value]] = {}
        computed = [value for node in graph.nodes for value in node.outputs if value.name]
        # A Shape that reads a tensor of an attention block would keep it from being fused.
        shapes, may_fuse = set(), graph.model.opset >= FUSING_OPSET or graph.model.limits.target is not None
        for value in (*graph.inputs, *computed):
            dims = value.dims
            if dims and dims not in shapes and not (may_fuse and is_in_attention(value)):
                shapes.add(dims)
                self._file_by_formulas("dim", dims, value)
            self.add(value)

    @staticmethod
    def of(graph: Graph) -> ValueIndex:
        if ValueIndex not in graph.notes:
            graph.notes[ValueIndex] = ValueIndex(graph)
        index: ValueIndex = graph.notes[ValueIndex]
        return index

    def add(self, value: Value) -> None:
        """Files a value by its elements, if all are known."""
        elements = known_elements(value)
        if elements is None:
            return
        self._file((value.dtype, value.dims, elements), value)
        if value.made_by("Shape"):
            self._file_by_formulas("shape", elements, value)

    def with_dim(self, dim: Expr, *readers: Node) -> Iterator[Value]:
        return self._find(("dim", dim), readers)

    def shapes_with(self, dim: Expr, *readers: Node) -> Iterator[Value]:
        """The outputs of Shape nodes that have it among their elements."""
        return self._find(("shape", dim), readers)

    def with_elements(
        self, dtype: int, dims: tuple[Dim, ...] | None, elements: tuple[Hashable, ...], *readers: Node
    ) -> Iterator[Value]:
        return self._find((dtype, dims, elements), readers)

    def _file_by_formulas(self, kind: str, items: tuple[Hashable, ...], value: Value) -> None:
        for item in items:
            if isinstance(item, Expr):
                self._file((kind, item), value)

    def _file(self, key: Hashable, value: Value) -> None:
        values = self._values.setdefault(key, [])
        if len(values) == _MAX_CANDIDATES:
            values[:] = [other for other in values if other.node is None or other.node.live]
        if len(values) < _MAX_CANDIDATES and value not in values:
            values.append(value)

    def _find(self, key: Hashable, readers: Sequence[Node]) -> Iterator[Value]:
        return (value for value in self._values.get(key, ()) if all(_can_read(reader, value) for reader in readers))


def known_elements(value: Value) -> tuple[Hashable, ...] | None:
    """The elements, if there are some and all are known, as are the type and the shape."""
    elements = value.elements
    if not elements or None in elements or not value.dtype or value.dims is None:
        return None
    return elements


def _can_read(reader: Node, value: Value) -> bool:
    """Whether the value is still in the graph, and does not depend on the reader."""
    if value.node is None:
        return True
    stack, budget = [value.node], _MAX_ANCESTORS
    while stack:
        node = stack.pop()
        if node is reader or not node.live or not budget:
            return False
        if node.position >= reader.position:
            budget -= 1
            stack += [source.node for source in node.reads() if source.node and source.graph is reader.graph]
    return True
