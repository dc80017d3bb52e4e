"""Which earlier tensors a fresh one may equal."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ...rounding import MOVING
from ..algebra.space import Space
from ..algebra.terms import Unsupported
from ..semantics import MAX_LISTED, Mode, Reader, Reading, SymbolicTensor, equal_by_ranges

Labels: TypeAlias = Callable[[bool, str], Iterable[Hashable]]
"""Given whether a tensor is new, and its name, gives labels that it shares with the tensors that it may equal."""

Layouts: TypeAlias = Callable[[str], Iterable[tuple[str, Sequence[int]]]]
"""Given the name of a new tensor, gives old ones that may have its elements, each with the order of their axes."""

CHOOSING = frozenset({"Abs", "Clip", "Max", "Min", "Mod", "Relu", "Where"})
"""Each element of these may be that of an operand."""

_PRODUCTS = frozenset({"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul", "MatMulInteger"})
_SCALING = frozenset({"Add", "Div", "Mul"})
_LANDMARKS = frozenset({"Erf", "LayerNormalization", "Relu", "Sigmoid", "Softmax", "Sqrt", "Tanh"})
_PRODUCT = "a product, perhaps scaled or shifted by constants"


class _Landmark(NamedTuple):
    kind: str
    """Empty for a tensor that models make in too many ways."""
    depth: int
    """The most products on a path to it."""


def no_labels(new: bool, name: str) -> Iterable[Hashable]:
    return ()


def no_layouts(name: str) -> Iterable[tuple[str, Sequence[int]]]:
    return ()


def passed_through(space: Space, tensor: SymbolicTensor) -> list[SymbolicTensor]:
    """The operand that a clamp or a choice gives unchanged, as far as ranges tell. It needs no run to be noticed."""
    if tensor.op_type not in CHOOSING or (extended := space.extended(tensor.dims)) is None:
        return []
    inside, point = extended
    reader = Reader(inside, Reading({tensor}, Mode.EXACT))
    try:
        element = reader.read(tensor, point)
        alike = [x for x in tensor.inputs if x.dtype == tensor.dtype and x.rank == tensor.rank]
        return [x for x in alike if equal_by_ranges(inside, reader.broadcast(x, point, tensor.dims), element)][:1]
    except Unsupported:
        return []


def _come_from_run(labels: Iterable[Hashable], name: str) -> bool:
    """A tensor that no run has shown has only its name for a label."""
    return any(label != name for label in labels)


class Lookalikes:
    """The tensors of one graph and of those around it, by what they have in common with others."""

    def __init__(self, labels: Labels, layouts: Layouts, outer: Lookalikes | None) -> None:
        self._labels, self._layouts = labels, layouts
        self._labelled: ChainMap[Hashable, list[SymbolicTensor]] = outer._labelled.new_child() if outer else ChainMap()
        self._places: dict[SymbolicTensor, _Landmark] = outer._places if outer else {}
        self._old: dict[str, SymbolicTensor] = {}
        self._seen_in_run: set[SymbolicTensor] = set()

    def note(self, name: str, tensor: SymbolicTensor, new: bool) -> None:
        """The name is empty for a tensor inside a function, a composite operator or an unrolled loop."""
        labels = self._labels_of(name, new)
        if _come_from_run(labels, name):
            self._seen_in_run.add(tensor)
        self._place(tensor)
        if not new:
            self._old[name] = tensor
            labels += self._marks_of_place(tensor)
        for label in labels:
            earlier = self._labelled.get(label, [])
            if tensor not in earlier:
                self._labelled[label] = [*earlier, tensor]

    def by_label(self, name: str, new: bool) -> list[SymbolicTensor]:
        found = [tensor for label in self._labels_of(name, new) for tensor in self._labelled.get(label, ())]
        return list(dict.fromkeys(found))

    def by_place(self, name: str, tensor: SymbolicTensor) -> list[SymbolicTensor]:
        """The old tensors that are made alike, where no run tells them apart."""
        is_seen = _come_from_run(self._labels_of(name, True), name)
        alike = {old for mark in self._marks_of_place(tensor) for old in self._labelled.get(mark, ())}
        found = [old for old in alike if not (is_seen and old in self._seen_in_run)]
        return sorted(found, key=lambda old: (-len({*old.inputs} & {*tensor.inputs}), -old.serial))

    def by_layout(self, name: str, tensor: SymbolicTensor) -> Iterator[tuple[SymbolicTensor, Sequence[int]]]:
        """A tensor that only moves elements needs no match of its own, as it is cheap to look through."""
        if name and tensor.op_type not in MOVING and not tensor.of_sizes:
            yield from ((self._old[old], order) for old, order in self._layouts(name) if old in self._old)

    def _marks_of_place(self, tensor: SymbolicTensor) -> list[Hashable]:
        """Its kind at its depth in the network, and its operator on each operand that few nodes read."""
        rare = [x for x in tensor.inputs if not x.of_sizes or (x.array is not None and x.array.size > MAX_LISTED)]
        place = self._place(tensor)
        return [*[(tensor.op_type, x) for x in rare], *([place] if place.kind else [])]

    def _labels_of(self, name: str, new: bool) -> list[Hashable]:
        return list(self._labels(new, name)) if name else []

    def _place(self, tensor: SymbolicTensor) -> _Landmark:
        if tensor not in self._places:
            data = [self._places.get(source, _Landmark("", 0)) for source in tensor.inputs if not source.of_sizes]
            depth = max([place.depth for place in data], default=0)
            if tensor.op_type in _PRODUCTS:
                self._places[tensor] = _Landmark(_PRODUCT, depth + 1)
            elif tensor.op_type in _SCALING and data == [_Landmark(_PRODUCT, depth)]:
                self._places[tensor] = data[0]
            else:
                self._places[tensor] = _Landmark(tensor.op_type if tensor.op_type in _LANDMARKS else "", depth)
        return self._places[tensor]
