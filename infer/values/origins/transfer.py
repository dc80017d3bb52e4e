"""The origins of a node's outputs, from those of its inputs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from infer.dims import Condition, Dim, Expr, product
from infer.dims.forms import exact_quotient
from infer.solver import Site

from ..axes import REGROUPING, AxisMap, axis_map
from .lattice import FIXED, Absent, AxisFactor, AxisOrigin, Carried, Mixed, Untraced
from .movement import Movement
from .traced_size import TracedSize, is_polynomial, regrouped

_STRETCHING = ("ConstantOfShape", "Expand", "Tile")


class Transfer:
    """Of one node without a subgraph. `given` has the origin of each of its inputs."""

    def __init__(self, node: Site, given: Sequence[AxisOrigin], size: TracedSize, shared_scales: bool) -> None:
        self._labels = axis_map(node)
        if self._labels and self._labels.unread:
            given = [FIXED if at in self._labels.unread else origin for at, origin in enumerate(given)]
        self._node, self._given, self._size, self._shared_scales = node, given, size, shared_scales
        self._has_data = not all(isinstance(origin, Absent) for origin in given)
        self._is_standard = not node.node.domain

    def results(self) -> list[AxisOrigin]:
        node, outputs = self._node, range(len(self._node.results))
        if self._is_standard and node.op_type in ("Shape", "Size"):
            found = [self._measured()]
        elif self._is_standard and node.op_type in REGROUPING:
            found = [self._regrouped()]
        elif self._is_standard and node.op_type in _STRETCHING and (repeated := self._stretched()):
            found = [repeated]
        elif labels := self._labels:
            found = [self._mapped(labels, output) for output in outputs]
        else:
            reason = "has no axis rule" if node.operator.known else "is an unknown operator"
            found = [self.opaque(reason)] * len(outputs)
        return [self._with_facts(origin, output) for output, origin in enumerate(found)]

    def opaque(self, reason: str) -> AxisOrigin:
        """For an output that may depend on all that is read, in any way."""
        if not self._has_data:
            is_fixed = all(origin == FIXED for origin in self._given)
            return FIXED if is_fixed else Absent(counted_by=self._counted_by() or self._node)
        lost = [origin for origin in self._given if isinstance(origin, Untraced)]
        if not self._node.operator.known:
            return Untraced(self._node, reason)
        return max(lost, key=lambda origin: origin.by_unknown_operator, default=Untraced(self._node, reason))

    def _counted_by(self, but: Sequence[int] = ()) -> Site | None:
        sources = [origin for at, origin in enumerate(self._given) if at not in but]
        return next((own.counted_by for own in sources if isinstance(own, Absent | Carried) and own.counted_by), None)

    def _with_facts(self, origin: AxisOrigin, output: int) -> AxisOrigin:
        """The dims and the elements that inference knows may show more than the operator does, or less."""
        tensor, size = self._node.results[output], self._size
        dims, elements = size.dims(tensor), tensor.elements
        symbols = tensor.engine.store.symbols
        if dims is not None and elements is not None and not any(map(size.is_in, (*dims, *elements))):
            formulas = [item for item in elements if not isinstance(item, int | float)]
            if all(isinstance(item, Expr | Condition) and symbols.of_inputs(item) for item in formulas):
                return FIXED
        if isinstance(origin, Absent | Carried) and origin.place and not origin.counted_by:
            if dims is None or not size.is_only_in(dims, origin.place):
                return replace(origin, counted_by=self._node)
            # A dim that has no formula may hide the size.
            return origin if all(map(symbols.of_inputs, dims)) else replace(origin, counted_by=self._counted_by())
        if origin == FIXED and any(map(size.is_in, dims or ())):
            return Absent(counted_by=self._node)
        return origin

    def _measured(self) -> AxisOrigin:
        x = self._node.input(0)
        dims = x.current().dims
        if dims is not None and all(map(x.engine.store.symbols.of_inputs, dims)):
            return Absent(counted_by=self._node) if any(map(self._size.is_in, dims)) else FIXED
        return self.opaque("reads a size that may depend on the data")

    def _stretched(self) -> Absent | None:
        """Elements that are repeated to a computed shape do not depend on it."""
        node, dims = self._node, self._size.dims(self._node.output)
        if self._has_data or dims is None or (node.op_type != "ConstantOfShape" and self._given[0] != FIXED):
            return None
        if not all(map(node.engine.store.symbols.of_inputs, dims)):
            return None
        place = self._size.repeated_in(dims)
        if place and node.op_type == "Expand":
            before = node.input(0).current().dims
            if before is None or ((1,) * len(dims) + before)[place.axis - len(dims)] != 1:
                return None
        return Absent(place)

    def _regrouped(self) -> AxisOrigin:
        node, origin = self._node, self._given[0]
        before, after = self._size.dims(node.input(0)), self._size.dims(node.output)
        if before is None or after is None or not all(isinstance(other, Absent) for other in self._given[1:]):
            return origin if isinstance(origin, Mixed) and not origin.place else self.opaque("gives unknown dims")
        if isinstance(origin, Mixed) and origin.scattered:
            found = regrouped(after, origin.scattered[0], self._size.dim)
            return Carried(found, origin.scattered[1]) if found else origin
        if origin.place is None:
            is_known = all(map(node.engine.store.symbols.of_inputs, after))
            return self.opaque("") if origin == FIXED and not is_known else origin
        axis, outer, inner = origin.place
        blocks, length = product(before[:axis]) * outer, exact_quotient(before[axis], outer * inner)
        found = None if length is None else regrouped(after, blocks, length)
        if isinstance(origin, Mixed):
            return replace(origin, place=found)
        if found:
            return replace(origin, place=found)
        if isinstance(origin, Carried) and self._is_sure_of([blocks, *after]):
            reason = "spreads its positions over several axes, so that they end up in each other's rows"
            return Mixed(node, reason, scattered=(blocks, origin.counted_by))
        return self.opaque("splits it")

    def _is_sure_of(self, dims: Sequence[Dim]) -> bool:
        """Whether equal values of these dims have equal formulas."""
        store = self._node.engine.store
        tied = {name for condition in store.known.residual for name in condition.symbols if _is_equation(condition)}
        return all(
            is_polynomial(dim) and store.symbols.of_inputs(dim) and (isinstance(dim, int) or not dim.symbols & tied)
            for dim in dims
        )

    def _mapped(self, labels: AxisMap, output: int) -> AxisOrigin:
        given = self._given
        settings = [origin for at, origin in enumerate(given) if at not in labels.operands]
        if output not in labels.results:
            return self.opaque("has an output without an axis rule")
        if labels.shares_scale and self._has_data:
            if not self._shared_scales:
                return self._mixing(labels, output, "takes one quantization scale from all positions along it")
            if output and not labels.results[output]:
                return FIXED
        if any(isinstance(given[at], Mixed) for at in labels.operands):
            return self._still_mixed(labels, output)
        if any(isinstance(origin, Untraced) for origin in given) or not all(isinstance(s, Absent) for s in settings):
            return self.opaque("takes a setting from the data")
        return self._kept_apart(labels, output)

    def _mixing(self, labels: AxisMap, output: int, reason: str) -> AxisOrigin:
        """The first node that mixes is the one to blame."""
        sources = [(at, self._given[at]) for at in labels.operands]
        if any(isinstance(origin, Mixed) for _, origin in sources):
            return self._still_mixed(labels, output)
        carriers = [(at, origin.place) for at, origin in sources if isinstance(origin, Carried)]
        if not carriers or self._size.dim == 1:
            return self.opaque(reason)
        return Mixed(self._node, reason, self._survivor(labels, output, *carriers[0]))

    def _still_mixed(self, labels: AxisMap, output: int) -> AxisOrigin:
        given, node = self._given, self._node
        mixed = {at: origin for at in labels.operands if isinstance(origin := given[at], Mixed)}
        at, first = next(iter(mixed.items()))
        if first.scattered:
            others = [own for position, own in enumerate(given) if position != at and own != first]
            result = labels.results[output]
            is_elementwise = all(labels.operands[own] == result for own in mixed) and all(map(labels.keeps, result))
            if is_elementwise and node.input(at).dims == node.results[output].dims and set(others) <= {FIXED}:
                # Whatever was added to the scattered elements may differ from one sample to the next.
                return replace(first, scattered=(first.scattered[0], node if others else first.scattered[1]))
        places = [self._survivor(labels, output, at, place) for at in labels.operands if (place := given[at].place)]
        return Mixed(first.node, first.reason, next(filter(None, places), None))

    def _survivor(self, labels: AxisMap, output: int, operand: int, place: AxisFactor) -> AxisFactor | None:
        """The factor of an output that stems from one of an operand, whether or not it has been mixed."""
        label, result = labels.operands[operand][place.axis], labels.results[output]
        if label not in result:
            return None
        before, after = self._size.dims(self._node.input(operand)), self._size.dims(self._node.results[output])
        axis = result.index(label)
        is_as_long = before and after and label not in labels.moved and before[place.axis] == after[axis]
        return place._replace(axis=axis) if is_as_long or place[1:] == (1, 1) else None

    def _kept_apart(self, labels: AxisMap, output: int) -> AxisOrigin:
        """No operand is mixed or untraced. Those that only repeat are followed where none has the samples."""
        node, given = self._node, self._given
        placed = {at: place for at in labels.operands if (place := given[at].place)}
        leading = {at: place for at, place in placed.items() if isinstance(given[at], Carried)} or placed
        counted_by = self._counted_by(but=list(labels.shapes))
        if not leading:
            dims = node.results[output].current().dims or ()
            is_known = not labels.shapes or all(map(node.engine.store.symbols.of_inputs, dims))
            return Absent(counted_by=counted_by if is_known else self._counted_by())
        at, place = next(iter(leading.items()))
        label = labels.operands[at][place.axis]
        if any(labels.operands[other][own.axis] != label for other, own in leading.items()):
            if not labels.moved:
                return self._mixing(labels, output, "pairs each position along it with every other")
            return self.opaque("moves the positions along it")
        if label in labels.moved and label not in labels.mixed:
            return self._moved(labels, output, at, place)
        if label in labels.mixed or label not in labels.results[output]:
            return self._mixing(labels, output, "combines the positions along it")
        if any(own[1:] != place[1:] for own in leading.values()):
            if all(map(is_polynomial, [own.outer for own in leading.values()])):
                return self._mixing(labels, output, "pairs positions along it that its inputs have in different orders")
            return self.opaque("has inputs whose factors cannot be compared")
        found = self._survivor(labels, output, at, place)
        if found is None or self._length(output, found) != self._size.dim * place.outer * place.inner:
            return self.opaque("may broadcast it")
        if not counted_by and not all(self._is_alike(labels, other, label, place) for other in range(len(given))):
            counted_by = node
        return Carried(found, counted_by) if self._has_data else Absent(found, counted_by)

    def _length(self, output: int, place: AxisFactor) -> Dim:
        return (self._size.dims(self._node.results[output]) or ())[place.axis]

    def _is_alike(self, labels: AxisMap, operand: int, label: Hashable, place: AxisFactor) -> bool:
        """Whether an operand gives the same to every sample, or each its own."""
        own, axes = self._given[operand].place, labels.operands.get(operand, ())
        if own:
            return bool(axes) and axes[own.axis] == label and own[1:] == place[1:]
        return label not in axes or self._node.input(operand).dims[axes.index(label)] == 1

    def _moved(self, labels: AxisMap, output: int, operand: int, place: AxisFactor) -> AxisOrigin:
        movement = Movement(self._node, self._given, operand, place, self._size)
        found = movement.into(output)
        if not isinstance(found, AxisFactor):
            return found if self._has_data and self._size.dim != 1 else self.opaque(found.reason)
        if movement.selects_by_position:
            counted_by = self._counted_by(but=[1])
        elif self._node.op_type.startswith("Gather"):
            counted_by = self._counted_by() or self._node
        else:
            counted_by = self._counted_by(but=list(labels.shapes))
        return Carried(found, counted_by) if self._has_data else Absent(found, counted_by)


def _is_equation(condition: Condition) -> bool:
    return getattr(condition, "relation", "==") == "=="
