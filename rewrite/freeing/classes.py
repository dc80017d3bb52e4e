"""The axes of a model that must be equally long, and what its nodes do along them.

With these, a choice at one node can go by what later nodes require.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Flag, auto
from typing import TypeAlias

from infer.dims import product
from infer.dims.forms import exact_quotient
from infer.solving import Site, Solution, Tensor
from infer.values import REGROUPING, AxisMap, axis_map

TensorAxis: TypeAlias = tuple[Tensor, int]

INDEXING = frozenset({"Gather", "GatherND", "ScatterND"})


class Use(Flag):
    NONE = 0
    MIXED = auto()
    """Positions along it are combined or moved, so it cannot hold samples."""
    INDEXED = auto()
    """It is addressed by indices. It can hold samples, at the cost of some nodes."""
    STRETCHED = auto()
    """It has length 1, and is broadcast to more."""
    PINNED = auto()
    """Weights give it its length."""
    LEADING = auto()
    """It is the first axis of an output, and has length 1."""
    SETTING = auto()
    """Its tensor says how a node works, as a Resize's scales do."""


class AxisClasses:
    """Only tensors that are computed from the elements of inputs take part: a constant may serve unrelated nodes."""

    def __init__(self, solution: Solution) -> None:
        self._parents: dict[TensorAxis, TensorAxis] = {}
        self._uses: dict[TensorAxis, Use] = {}
        self.sources: dict[Tensor, frozenset[str]] = {tensor: frozenset([tensor.name]) for tensor in solution.inputs}
        """The inputs from whose elements a tensor is computed, if there are any."""
        sites = solution.scope.sites
        for node in sites:
            self._add(node)
        for value in solution.model.graph.output:
            tensor = solution.scope[value.name]
            if tensor in self.sources and tensor.known_rank and tensor.dims[0] == 1:
                self._note((tensor, 0), Use.LEADING)
        for node in reversed(sites):
            if node.op_type in REGROUPING and node.results[0] in self.sources:
                self._pin_through(node)

    def find(self, tensor: Tensor, axis: int) -> TensorAxis:
        """The member that stands for the class."""
        member = root = tensor, axis
        while root in self._parents:
            root = self._parents[root]
        while member != root:
            self._parents[member], member = root, self._parents[member]
        return root

    def use(self, tensor: Tensor, axis: int) -> Use:
        return self._uses.get(self.find(tensor, axis), Use.NONE)

    def meets(self, tensor: Tensor, axis: int, source: str) -> bool:
        """Whether its class has an axis of a tensor that is computed from the input `source`."""
        root = self.find(tensor, axis)
        members = [member for member in (root, *self._parents) if source in self.sources[member[0]]]
        return any(self.find(*member) == root for member in members)

    def _note(self, member: TensorAxis, use: Use) -> None:
        self._uses[self.find(*member)] = self.use(*member) | use

    def _join(self, first: TensorAxis, second: TensorAxis) -> None:
        root, other = self.find(*first), self.find(*second)
        if root != other:
            self._parents[other] = root
            self._note(root, self._uses.pop(other, Use.NONE))

    def _add(self, node: Site) -> None:
        read = [*node.operands, *(node.scope[name] for name in node.form.captures)]
        sources = frozenset[str]().union(*(self.sources.get(tensor, ()) for tensor in read))
        if not sources or node.op_type in ("Shape", "Size"):
            return
        self.sources.update(dict.fromkeys(node.results, sources))
        if node.op_type == "If":
            self._add_branches(node)
        labels = axis_map(node)
        for at, tensor in enumerate(node.operands):
            is_setting = (
                at not in (*labels.operands, *labels.unread)
                if labels
                else at > 0 or node.op_type in ("If", "Loop", "Range")
            )
            if is_setting and tensor in self.sources:
                for axis in range(tensor.known_rank or 0):
                    self._note((tensor, axis), Use.SETTING)
        if labels is None:
            return
        members: dict[Hashable, list[TensorAxis]] = {}
        for tensors, labelled in ((node.operands, labels.operands), (node.results, labels.results)):
            for at, own in labelled.items():
                for axis, label in enumerate(own):
                    members.setdefault(label, []).append((tensors[at], axis))
        for label, found in members.items():
            self._link(node, labels, label, found)

    def _add_branches(self, node: Site) -> None:
        for attribute, body in (node.bodies or {}).items():
            for name, copy in body.captured.items():
                if name in node.scope and node.scope[name] in self.sources:
                    self.sources[copy] = self.sources[node.scope[name]]
                    self._join_all(node.scope[name], copy)
            for inner in body.sites:
                self._add(inner)
            for result, value in zip(node.results, node.attr(attribute).output):
                if body[value.name] in self.sources:
                    self._join_all(result, body[value.name])

    def _join_all(self, first: Tensor, second: Tensor) -> None:
        if first.known_rank == second.known_rank:
            for axis in range(first.known_rank or 0):
                self._join((first, axis), (second, axis))

    def _link(self, node: Site, labels: AxisMap, label: Hashable, members: list[TensorAxis]) -> None:
        computed = [member for member in members if member[0] in self.sources]
        read = [member for member in computed if member[0] in node.operands]
        if not labels.keeps(label):
            for member in read:
                self._note(member, Use.INDEXED if node.op_type in INDEXING else Use.MIXED)
        if label in labels.moved:
            return
        full = [(tensor, axis) for tensor, axis in members if tensor.dims[axis] != 1 or not labels.broadcasts]
        linked = [member for member in computed if member in (full or members)]
        for member in computed:
            if member in linked:
                self._join(linked[0], member)
            else:
                self._note(member, Use.STRETCHED)
        has_weights = any(tensor not in self.sources and not _repeats(tensor) for tensor, _ in full)
        if linked and (has_weights or (not labels.keeps(label) and len(full) > len(linked))):
            self._note(linked[0], Use.PINNED)

    def _pin_through(self, node: Site) -> None:
        """An axis that goes whole into a pinned one is pinned too."""
        x, output = node.input(0), node.output
        if x.known_rank is None or output.known_rank is None:
            return
        for target in range(output.rank):
            if Use.PINNED not in self.use(output, target):
                continue
            start, end = product(output.dims[:target]), product(output.dims[: target + 1])
            for axis in range(x.rank):
                is_after = exact_quotient(product(x.dims[:axis]), start) is not None
                if x.dims[axis] != 1 and is_after and exact_quotient(end, product(x.dims[: axis + 1])) is not None:
                    self._note((x, axis), Use.PINNED)


def _repeats(tensor: Tensor) -> bool:
    sketch = tensor.sketch
    return bool(sketch and sketch.uniform)
