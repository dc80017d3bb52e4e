"""The runs that are ruled out by what the user and a contract state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from infer.constraints import Role, satisfy
from infer.dims import Cond, Condition, Dim, Expr, eq, product, select, substitute_in, symbol, symbols_of
from infer.facts import InferenceFact, ValueFactoid, type_number
from infer.graph import is_constant
from infer.solving import Axis, Solution, Vocabulary, map_symbolic, stated_condition

from ..ir.constants import Array


class _AxesOfRun(Vocabulary):
    """An inner tensor's axis is a symbol that a run gives its size, and not the formula that inference found."""

    def __init__(self, solution: Solution, axes: dict[str, Axis]) -> None:
        super().__init__(solution.names, solution.tensors)
        self._solution, self._axes = solution, axes

    def axis(self, tensor: str, axis: int) -> Dim:
        inferred = super().axis(tensor, axis)
        # A runtime hands out nothing from inside a subgraph.
        if tensor not in self._solution.scope.tensors:
            return inferred
        place = tensor, self.places[-1][1]
        if (declared := self._solution.declared_dim(*place)) is not None:
            return declared
        self._axes[name := f"?axis{len(self._axes)}"] = place
        return symbol(name)


class Restrictions:
    """The statements of a solution, as a test of one run. What cannot be observed counts as broken."""

    def __init__(self, solution: Solution, ordinary_masks: bool = False) -> None:
        self._solution = solution
        self.ordinary_masks = ordinary_masks
        """Only runs with such masks count. That takes both models to tell, so `allow` does not test it."""
        self._inputs = {tensor.name for tensor in solution.inputs}
        self._facts = [(name, fact) for name, fact in solution.stated_facts if isinstance(fact, InferenceFact)]
        self._axes: dict[str, Axis] = {}
        names = _AxesOfRun(solution, self._axes)
        statements = [statement for statement in solution.statements if statement.is_condition]
        self._conditions = [stated_condition(solution, statement, names) for statement in statements]
        self._note_made_up_sizes()
        spoken_of = [*[name for name, _ in self._facts], *[name for name, _ in self._axes.values()]]
        self.inner = [name for name in dict.fromkeys(spoken_of) if name not in self._inputs]
        """The tensors besides the inputs that must be looked at."""

    def _note_made_up_sizes(self) -> None:
        origins, tensors = self._solution.store.symbols.origins, self._solution.scope.tensors
        for name in sorted({name for condition in self._conditions for name in symbols_of(condition)}):
            origin = origins.get(name)
            if origin and (tensor := origin.tensor) and tensors.get(label := tensor.name) is tensor:
                self._axes[name] = label, origin.axis

    def on_sizes(self) -> list[Cond]:
        """The conditions that can be decided from the sizes of the inputs."""
        conditions = list(self._conditions)
        for name, fact in self._facts:
            declared = [self._solution.declared_dim(name, axis) for axis in range(len(fact.shape.dims))]
            conditions += [eq(a, b) for a, b in zip(declared, fact.shape.dims) if a is not None and b is not None]
            known = [dim for dim in declared if dim is not None]
            if fact.value.elements is not None and len(known) == fact.rank:
                conditions.append(eq(product(known), len(fact.value.elements)))
        of_inputs = self._solution.store.symbols.of_inputs
        return [condition for condition in dict.fromkeys(conditions) if condition is not True and of_inputs(condition)]

    def input_values(self) -> dict[str, ValueFactoid]:
        """What is stated of the inputs' elements, or follows from what is stated of other tensors."""
        solution = self._solution
        values = {}
        for tensor in solution.inputs:
            fact = map_symbolic(tensor.fact, lambda item: item if solution.store.symbols.of_inputs(item) else None)
            if tensor.name in solution.stated_values:
                values[tensor.name] = solution.stated_values[tensor.name]
            elif self.inner and isinstance(fact, InferenceFact) and fact.value != ValueFactoid():
                values[tensor.name] = fact.value
        return values

    def depends_on_data(self) -> list[str]:
        """The inner tensors of which something is stated that the sizes of the inputs do not settle."""
        solution = self._solution

        def is_settled(name: str) -> bool:
            dims = solution.scope.tensors[name].current().dims
            return name not in solution.stated_values and dims is not None and all(map(of_inputs, dims))

        of_inputs = solution.store.symbols.of_inputs
        return [name for name in self.inner if not is_settled(name)]

    def allow(self, tensors: Mapping[str, Any]) -> bool:
        """Whether a run meets the statements, given the inputs that were fed and the `inner` tensors."""
        if not self._solution.statements and not self.inner:
            return True
        arrays = {name: np.asarray(x) for name, x in tensors.items() if isinstance(x, np.ndarray | np.generic)}
        sizes = dict(self._observed_sizes(arrays))
        conditions = [substitute_in(condition, sizes) for condition in self._conditions]
        precedence = self._solution.store.symbols.precedence
        unobserved = {name for condition in conditions for name in symbols_of(condition)}
        if any(name in self._axes or precedence(name)[0] > Role.ALIAS for name in unobserved):
            return False
        for name, fact in self._facts:
            if name in arrays:
                conditions += [substitute_in(part, sizes) for part in _to_meet(fact, arrays[name])]
        conditions = [condition for condition in conditions if condition is not True]
        return all(condition is not False for condition in conditions) and satisfy(conditions).possible is True

    def _observed_sizes(self, arrays: Mapping[str, Array]) -> Iterator[tuple[str, int]]:
        for name in self._inputs & arrays.keys():
            for axis, size in enumerate(arrays[name].shape):
                dim = self._solution.declared_dim(name, axis)
                if isinstance(dim, Expr) and dim == symbol(min(dim.symbols)):
                    yield min(dim.symbols), size
        for name, (tensor, axis) in self._axes.items():
            with suppress(KeyError, IndexError):
                yield name, arrays[tensor].shape[axis]


def _to_meet(fact: InferenceFact, array: Array) -> Iterator[Cond]:
    """The conditions on sizes under which an array meets a fact."""
    yield fact.dtype in (None, type_number(array.dtype))
    yield fact.rank in (None, array.ndim) and len(fact.shape.dims) <= array.ndim
    yield from (eq(dim, size) for dim, size in zip(fact.shape.dims, array.shape) if dim is not None)
    if fact.value.elements is not None:
        yield len(fact.value.elements) == array.size
        yield from (_equal(item, actual) for item, actual in zip(fact.value.elements, array.flat) if item is not None)
    yield from fact.value.keeps_range(array)
    if fact.value.fill is not None:
        yield from (_equal(fact.value.fill, actual) for actual in np.unique(array)[:2])


def _equal(item: Any, actual: Any) -> Cond:
    """A stated float means the nearest that the tensor can hold."""
    if not is_constant(item):
        is_whole = not isinstance(actual, str) and float(actual).is_integer()
        return is_whole and eq(select(item, 1, 0) if isinstance(item, Condition) else item, int(actual))
    if isinstance(item, str) or isinstance(actual, str) or actual.dtype.kind in "iub":
        return bool(item == actual)
    with np.errstate(all="ignore"):
        stated = np.array(float(item), actual.dtype)
    return bool(stated == actual or (stated != stated and actual != actual))
