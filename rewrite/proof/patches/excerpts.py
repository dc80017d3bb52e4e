"""A patch cut out of its model: the nodes of both sides, back to the values that they start from."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from functools import cache, cached_property

from ...ir.graph import Node, Value
from ...ir.protos import needed_nodes
from ...numerics.ranges import has_range_from_operands, is_listed
from ...patch.checks import is_pure
from ...patch.patch import Patch, upstream
from ...rounding import MOVING, PRECISION, SUMMING

SHAPING = ("shape", "axes", "starts", "ends", "steps", "pads", "split", "repeats")
"""The inputs of operators whose elements decide a shape."""

_MOVING_OR_SCALING = MOVING | {"Div", "Mul"}


class Excerpt:
    """Of the nodes that the model has, it holds the `opened` ones. What else they read are its leaves."""

    def __init__(self, patch: Patch, opened: Collection[Node]) -> None:
        self.patch, self.opened = patch, opened
        self.kept = [tap for tap in patch.taps if tap.node in opened]
        """The taps that are computed here, on both sides alike."""
        self.old = self._back_from([*[old for old, _ in patch.replacements], *self.kept])
        inlined = needed_nodes(patch.inlined) if patch.inlined else []
        self.new = [*self._back_from(self.kept), *inlined, *patch.nodes]

    @classmethod
    def of(cls, patch: Patch) -> Excerpt:
        """What was matched or goes away, and the producer of a value that takes the place of another."""
        opened = set(patch.old_nodes)
        reached = {value for node in opened for value in node.reads()}
        substitutes = [new for _, new in patch.replacements if new in patch.taps and new not in reached]
        return cls(patch, opened | {value.node for value in substitutes if value.node and _can_open(value)})

    def _back_from(self, values: Iterable[Value]) -> list[Node]:
        opened = self.opened
        return upstream([value for value in values if value.node in opened], lambda value: value.node in opened)

    @cached_property
    def _leaves_by_side(self) -> list[list[Value]]:
        sides = []
        for nodes, results in zip((self.old, self.new), zip(*self.patch.replacements)):
            made, read = set(nodes), [value for node in nodes for value in node.reads()]
            sides.append([value for value in (*read, *results) if value.node not in made])
        return sides

    @cached_property
    def leaves(self) -> list[Value]:
        return list(dict.fromkeys(value for side in self._leaves_by_side for value in side))

    @cached_property
    def old_values(self) -> list[Value]:
        """Its leaves, and what its old side makes."""
        return [*self.leaves, *[value for node in self.old for value in node.outputs if value.name]]

    def widened(self, most: int, shared: bool) -> Excerpt:
        """With up to `most` more nodes, the latest first. Unless `shared`, it stops at what both sides read."""
        excerpt = self
        for _ in range(most):
            old, new = excerpt._leaves_by_side
            ends = [value for value in excerpt.leaves if shared or (value in old) != (value in new)]
            nodes = [value.node for value in ends if value.node and _can_open(value)]
            if not nodes:
                break
            excerpt = Excerpt(self.patch, {*excerpt.opened, max(nodes, key=lambda node: node.position)})
        return excerpt

    def with_sizes_computed(self) -> Excerpt:
        """No leaf is left of which some elements are known, as an input of a model cannot say that."""

        def opens(value: Value) -> bool:
            state = value.tensor.state
            return value.node in self.opened or state.elements is not None or state.sketch is not None

        return Excerpt(self.patch, {*self.opened, *upstream(filter(opens, self.leaves), opens)})

    def with_ranges_computed(self) -> Excerpt:
        """With the nodes from which the ranges of its leaves follow, so that the kernel can find them for itself."""

        def opens(value: Value) -> bool:
            return value.node in self.opened or (has_range_from_operands(value) and not is_listed(value))

        return Excerpt(self.patch, {*self.opened, *upstream(filter(opens, self.leaves), opens)})

    def with_computation_of(self, values: Iterable[Value]) -> Excerpt:
        """With the nodes that make the values, back to sizes, to inputs and to the results of layers."""

        def opens(value: Value) -> bool:
            node = value.node
            is_layer = node is not None and node.op_type in SUMMING and value.dtype in PRECISION
            return node in self.opened or (_can_open(value) and not is_layer)

        return Excerpt(self.patch, {*self.opened, *upstream(filter(opens, values), opens)})

    def back_to_taps(self) -> Excerpt:
        """With the nodes that only move or scale a float that the new side reads, even those that stay for others."""
        taps = {tap for tap in self.patch.taps if tap.dtype in PRECISION and not tap.stored}

        @cache
        def is_from_tap(value: Value) -> bool:
            node = value.node
            if node is None or value.dtype not in PRECISION or node.op_type not in _MOVING_OR_SCALING or node.domain:
                return False
            return any(operand in taps or is_from_tap(operand) for operand in node.operands)

        return Excerpt(self.patch, {*self.opened, *upstream(filter(is_from_tap, self.leaves), is_from_tap)})

    def whole(self) -> Excerpt:
        """Back to the inputs."""
        return Excerpt(self.patch, {*self.opened, *upstream(self.leaves, lambda value: True)})

    @cached_property
    def structure(self) -> Hashable:
        """Equal for excerpts that differ only in their names and in what their leaves are."""
        numbers: dict[Value | None, int] = {value: at for at, value in enumerate((None, *self.leaves))}
        parts: list[Hashable] = [len(self.old)]
        for node in (*self.old, *self.new):
            attributes = [attribute.SerializeToString() for attribute in node.attributes] if not node.bodies else []
            # A subgraph can be rewritten, so it equals no other.
            operator = object() if node.bodies else (node.domain, node.op_type, node.source and node.source.overload)
            wires = tuple([numbers[value] for value in node.inputs])
            results = [numbers.setdefault(value, len(numbers)) if value.name else 0 for value in node.outputs]
            parts.append((operator, *attributes, wires, *results))
        return *parts, *[(numbers[old], numbers[new]) for old, new in self.patch.replacements]


def _can_open(value: Value) -> bool:
    return value.node is not None and is_pure(value.node) and not is_listed(value)
