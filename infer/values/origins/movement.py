"""What becomes of the samples when a node moves the positions of the axis that carries them."""

from __future__ import annotations

from collections.abc import Sequence

from infer.dims import Dim, all_of
from infer.dims.forms import exact_quotient
from infer.solver import Site

from ..axes import indexed_axes, sliced_axes
from .lattice import Absent, AxisFactor, AxisOrigin, Mixed, Untraced
from .ramps import Ramp, component_of, ramp_of
from .traced_size import TracedSize


class Movement:
    """Of one node, whose operand at `position` has the samples in `place`."""

    def __init__(self, node: Site, given: Sequence[AxisOrigin], position: int, place: AxisFactor, size: TracedSize):
        self._node, self._given, self._position, self._place, self._size = node, given, position, place, size
        self.selects_by_position = False
        """Whether the indices turned out to give each sample its own elements."""

    def into(self, output: int) -> AxisFactor | Mixed | Untraced:
        node = self._node
        found: AxisFactor | Mixed | None = None
        dims = self._size.dims(node.results[output]) or ()
        if node.op_type in ("Concat", "Split", "Tile"):
            found = self._whole_blocks(output)
        elif node.op_type == "Slice":
            found = self._sliced(dims[self._place.axis])
        elif node.op_type in ("Gather", "GatherND") and self._position == 0 and isinstance(self._given[1], Absent):
            found = self._gathered()
        return found or Untraced(node, "moves the positions along it")

    def _blocks_in(self, dim: Dim) -> Dim | None:
        return exact_quotient(dim, self._size.dim * self._place.inner)

    def _whole_blocks(self, output: int) -> AxisFactor | None:
        """Joining, cutting and repeating keep the samples in place if every piece holds all of them."""
        node, (axis, _, inner) = self._node, self._place
        pieces = [own.place for own in self._given if node.op_type == "Concat"]
        if any(piece is None or (piece.axis, piece.inner) != (axis, inner) for piece in pieces):
            return None
        blocks = [self._blocks_in((self._size.dims(piece) or ())[axis]) for piece in node.results[: output + 1]]
        return None if None in blocks or blocks[-1] is None else AxisFactor(axis, blocks[-1], inner)

    def _sliced(self, length: Dim) -> AxisFactor | Mixed | None:
        node, (axis, outer, inner) = self._node, self._place
        steps = sliced_axes(node)
        starts = node.attr("starts") if node.optional(1) is None else node.input(1).elements
        start = None if starts is None else starts[list(steps).index(axis)]
        if start is None:
            return None
        start = self._size.read(start)
        starts_a_block = node.engine.store.decide(start >= 0) and self._blocks_in(start) is not None
        if steps[axis] == 1 and starts_a_block and (blocks := self._blocks_in(length)) is not None:
            return AxisFactor(axis, blocks, inner)
        if outer != 1 or not isinstance(start, int):
            return None
        if steps[axis] == -1 and length == self._size.dim * inner:
            return Mixed(node, "reverses the positions along it")
        return Mixed(node, "leaves out positions along it") if start != 0 or self._ends_early(axis) else None

    def _ends_early(self, axis: int) -> bool:
        """A large end may be meant as no end at all."""
        node = self._node
        ends = node.attr("ends") if node.optional(2) is None else node.input(2).elements
        end = None if ends is None else ends[list(sliced_axes(node)).index(axis)]
        return isinstance(end, int) and node.engine.store.decide(self._place.inner >= end) is True

    def _gathered(self) -> AxisFactor | Mixed | None:
        if self._place.outer != 1:
            return None
        found = self._by_ramp()
        indices = self._given[1]
        if found is None and isinstance(indices, Absent) and not indices.counted_by:
            return Mixed(self._node, "reads fixed positions along it")
        return found

    def _by_ramp(self) -> AxisFactor | None:
        node, axis = self._node, self._place.axis
        dims = self._size.dims(node.input(1)) or ()
        if node.op_type == "Gather":
            ramps, own, first = [ramp_of(node.input(1))], 0, axis
        else:
            indexed = indexed_axes(node)
            ramps = [component_of(node.input(1), at) for at in range(len(indexed))]
            own, first, dims = axis - indexed.start, 0, dims[:-1]
        counting = None if (ramp := ramps[own]) is None else self._counting_axis(ramp, dims)
        if counting is None:
            return None
        self.selects_by_position = all(
            other is not None and self._is_alike(other, counting, counts=at == own) for at, other in enumerate(ramps)
        )
        return AxisFactor(first + counting)

    def _counting_axis(self, ramp: Ramp, dims: Sequence[Dim]) -> int | None:
        """The axis of the indices along which they step from one sample to the next, and otherwise stay inside it."""
        inner, offset, steps = self._place.inner, self._size.read(ramp.offset), list(map(self._size.read, ramp.steps))
        for axis, (dim, step) in enumerate(zip(dims, steps)):
            if dim == self._size.dim and step == inner:
                others = [(step, dim) for at, (step, dim) in enumerate(zip(steps, dims)) if at != axis]
                last = offset + sum(step * (dim - 1) for step, dim in others)
                inside = all_of(offset >= 0, last < inner, *[step >= 0 for step, _ in others])
                return axis if self._node.engine.store.decide(inside) else None
        return None

    def _is_alike(self, ramp: Ramp, axis: int, counts: bool) -> bool:
        """Whether each sample is read at the same places."""
        return (counts or ramp.steps[axis] == 0) and not any(map(self._size.is_in, (ramp.offset, *ramp.steps)))
