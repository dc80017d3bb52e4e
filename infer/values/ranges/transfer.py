"""The ranges of one node's outputs, from those of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias, TypeVar

from onnx import TensorProto

from infer.constraints.store import Store
from infer.dims import Cond, Expr, all_of
from infer.dims.expr import TooManyTerms
from infer.dims.forms import ORDINARY, magnitude
from infer.errors import ModelError
from infer.facts.types import INT32, INT64
from infer.graph import map_array
from infer.solver import Pending, Site, Tensor

from .lattice import (
    FLOATS,
    Bound,
    ValueRange,
    array_range,
    at_most,
    element_bound,
    has_ranges,
    join,
    meet,
    point,
    rounded_outwards,
    type_range,
)

_LONGEST_BOUND = 40
"""In atoms. Each further node could double what a longer formula costs."""


class RangeSite:
    """A node as its transfer function sees it."""

    def __init__(self, node: Site, given: Callable[[int], ValueRange], ordinary_sizes: bool = False) -> None:
        """With `ordinary_sizes`, an int32 is taken not to wrap around if it does not at sizes of some thousands."""
        self.node, self.store = node, node.engine.store
        self.operand = given
        self._ordinary_sizes = ordinary_sizes

    def optional(self, position: int, default: ValueRange) -> ValueRange:
        return self.operand(position) if self.node.optional(position) else default

    def knows(self, condition: Cond) -> bool:
        return self.store.decide(condition) is True

    def at_most(self, first: object, second: object) -> bool:
        return at_most(self.store, first, second)

    def has_elements(self, tensor: Tensor) -> bool:
        """Whether a tensor is known not to be empty in the runs in which the node's output is not."""
        if tensor.known_rank is None:
            return False
        positive = self.node.output.current().dims or ()
        return self.knows(all_of(*[dim >= 1 for dim in tensor.dims if dim not in positive]))

    def results(self) -> list[ValueRange]:
        node, found = self.node, None
        rule = _RULES.get((node.node.domain, node.op_type)) if node.operator.known else None
        if rule and all(tensor.dtype for tensor in node.inputs):
            # A node that refuses a feed may lack the axis that it names.
            with suppress(Pending, TooManyTerms, IndexError):
                found = rule(self)
        computed = [found] if isinstance(found, ValueRange) else list(found or ())
        computed += [None] * (len(node.results) - len(computed))
        return [
            with_facts(tensor, self._fitted(own, tensor.dtype) if own else type_range(tensor.dtype))
            for tensor, own in zip(node.results, computed)
        ]

    def _fitted(self, exact: ValueRange, dtype: int) -> ValueRange:
        """What is left of a range of exact results once they are stored in this type."""
        whole = type_range(dtype)
        if dtype in FLOATS:
            return rounded_outwards(exact, dtype)
        if not has_ranges(dtype) or exact.nan:
            return whole
        low, high = (self.store.simplify(b) if isinstance(b, Expr) else b for b in (exact.low, exact.high))
        # One element that wraps around may land anywhere, so the other bound goes too.
        if self._fits(low, whole, dtype) and self._fits(high, whole, dtype):
            return replace(exact, low=low, high=high)
        return whole

    def _fits(self, bound: Expr | float, whole: ValueRange, dtype: int) -> bool:
        if not isinstance(bound, Expr):
            return isinstance(bound, int) and whole.low <= bound <= whole.high
        if bound.size > _LONGEST_BOUND:
            return False
        if dtype == INT64 and magnitude(bound) <= whole.high:
            return True
        if dtype == INT32 and self._ordinary_sizes and magnitude(bound, ORDINARY) <= whole.high:
            return True
        return self.knows(all_of(bound >= whole.low, bound <= min(whole.high, 2**63 - 1)))


RangeRule: TypeAlias = Callable[[RangeSite], ValueRange | Sequence[ValueRange | None] | None]
"""Gives the exact results' range for the first output, or for each. Rounding and wrap-around are seen to afterwards."""
R = TypeVar("R", bound=RangeRule)

_RULES: dict[tuple[str, str], RangeRule] = {}


def bounds(names: str, microsoft: str = "") -> Callable[[R], R]:
    """Registers a function as the transfer function of these standard operators, and of these of ONNX Runtime."""

    def register(rule: R) -> R:
        _RULES.update({("", name): rule for name in names.split()})
        _RULES.update({("com.microsoft", name): rule for name in microsoft.split()})
        return rule

    return register


def node_ranges(node: Site, operand: Callable[[int], ValueRange]) -> list[ValueRange]:
    """The range of each output. `operand` gives that of the input at a position, and is asked only where it matters.

    Subgraphs and the bodies of functions are not entered.
    """
    return RangeSite(node, operand).results()


def listed_range(tensor: Tensor) -> ValueRange | None:
    """The exact range of a tensor whose elements the solver knows."""
    sketch = tensor.sketch if has_ranges(tensor.dtype) else None
    if sketch is None:
        return None
    elements = [sketch.first] if sketch.uniform else dict.fromkeys(tensor.elements or [None])
    values: list[Bound] = list(map(element_bound, elements))
    if None in values or sum(isinstance(value, Expr) for value in values) > _LONGEST_BOUND:
        return None
    if tensor.dtype in FLOATS:
        if any(isinstance(value, Expr) for value in values):
            return None
        values = list(map(float, values))
    return join(tensor.engine.store, list(map(point, values)), [True] * len(values))


def with_facts(tensor: Tensor, found: ValueRange) -> ValueRange:
    """A range of a tensor, made tighter by what the solver knows of its elements."""
    if listed := listed_range(tensor):
        return listed
    store: Store = tensor.engine.store
    if sketch := tensor.sketch:
        ends = [element_bound(sketch.first), element_bound(sketch.last)]
        low, high = found.low_attained or found.low in ends, found.high_attained or found.high in ends
        found = replace(found, low_attained=low, high_attained=high)
    return meet(store, found, found)


def stored_range(stored: TensorProto, tensor: Tensor) -> ValueRange:
    """That of the constant behind a tensor; its type's if its data is in a file that is absent."""
    if has_ranges(stored.data_type):
        with suppress(ModelError):
            return array_range(map_array(stored, tensor.engine.context.folder))
    return type_range(stored.data_type)
