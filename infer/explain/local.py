"""What one node says of its own operands, found by running its rule again on blank symbols.

Inference keeps no record of which dim went into which. This recovers it on demand, from the rule itself.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from ..constraints.store import Contradiction, Store
from ..constraints.symbols import Role, Symbols
from ..dims import Cond, Dim, Expr, eq, symbols_of
from ..dims.conditions import conjuncts
from ..errors import FactoidError
from ..facts.types import INTEGER_RANGES
from ..ops.standard.values.floats import ExactFloat
from ..solver import Context, Site, Sketch, State, Tensor
from ..solving import Environment, NodeSolver

FIRST, LAST = -2, -1
"""The positions of a sketch's two elements."""


class Place(NamedTuple):
    """A dim of a tensor, or one of its integer elements."""

    tensor: Tensor
    position: int
    is_element: bool = False

    def read(self, state: State | None = None) -> Dim | None:
        item = self._item(state or self.tensor.current())
        item = item.numerator if isinstance(item, ExactFloat) and item.denominator == 1 else item
        return item if isinstance(item, int | Expr) and not isinstance(item, bool) else None

    def _item(self, state: State) -> Any:
        listed = state.elements if self.is_element else state.dims
        if listed:
            position = {FIRST: 0, LAST: len(listed) - 1}.get(self.position, self.position)
            return listed[position] if position < len(listed) else None
        if self.is_element and state.sketch:
            return {FIRST: state.sketch.first, LAST: state.sketch.last}.get(self.position)
        return None

    def __str__(self) -> str:
        name = self.tensor.name
        if not self.is_element:
            return f"{name}[{self.position}]"
        if self.tensor.fixed_shape in ((), (1,)):
            return f"the value of {name}"
        if self.position < 0:
            return f"the {'first' if self.position == FIRST else 'last'} element of {name}"
        return f"element {self.position} of {name}"


def is_stored(tensor: Tensor) -> bool:
    """A weight or a constant."""
    while tensor.producer and tensor.producer.op_type == "Identity":
        tensor = tensor.producer.operands[0]
    if tensor.producer:
        return tensor.producer.op_type == "Constant"
    return not tensor.is_input and tensor.fixed_shape is not None


class Blanked(IntEnum):
    """How much is replaced by symbols. The more, the more exact the answer, but some rules need numbers to work on."""

    ALL = 0
    ALL_BUT_FLOAT_LISTS = 1
    FORMULAS = 2


class Local:
    """A node's rule, run on symbols that each stand for one place."""

    def __init__(self, site: Site, blanked: Blanked, opened: Collection[Tensor] | None = None) -> None:
        """With `opened`, a dim of 1 is a symbol too, and of the numbers in lists, only the positive ones in those."""
        self.site, self._blanked, self._opened = site, blanked, opened
        self._numbers = blanked is not Blanked.FORMULAS
        self.places: dict[str, Place] = {}
        """What each symbol stands for."""
        self._store = Store(Symbols())
        self._results: dict[str, Tensor] = {}
        if site.node.captures or (site.node.signature is None and site.bodies):
            return
        states: dict[str, State | None] = {}
        for name, tensor in zip(site.node.inputs, site.operands):
            if name not in states:
                states[name] = self._blank(tensor) if tensor.name else None
        outer = site.scope.engine.context
        environment = Environment(Context(outer.catalog, outer.folder), site.scope.opsets, site.scope.bindings)
        solver = NodeSolver(self._store, environment)
        with suppress(Contradiction, FactoidError):
            solver.infer(site.node, states)
        # What the rule has stated up to a contradiction is what explains that contradiction.
        self._results = {name: solver.tensors[name] for name in site.node.outputs if name in solver.tensors}

    def _symbol(self, place: Place) -> Expr:
        name = f"p{len(self.places):03}"
        self.places[name] = place
        return self._store.symbols.declare(name, Role.NAMED)

    def _blank(self, tensor: Tensor) -> State:
        state = tensor.current()
        numbers = self._numbers and not is_stored(tensor) if self._opened is None else tensor in self._opened
        least = 2 if self._opened is None else 1

        def element(position: int, item: Any) -> Any:
            if isinstance(item, ExactFloat) and item.denominator == 1:
                numerator = element(position, item.numerator)
                return None if numerator is None else ExactFloat(numerator)
            if isinstance(item, Expr):
                is_size = tensor.engine.store.decide(item >= 0)
            else:
                is_size = numbers and type(item) is int and item >= least
            if is_size:
                return self._symbol(Place(tensor, position, True))
            return item if isinstance(item, int | float) else None

        elements = state.elements and tuple(element(*entry) for entry in enumerate(state.elements))
        sketch = state.sketch and Sketch(
            element(FIRST, state.sketch.first), element(LAST, state.sketch.last), state.sketch.uniform
        )
        keeps_floats = self._blanked is not Blanked.ALL or state.dims == ()
        fixed = state.elements is not None and (state.dtype in INTEGER_RANGES or keeps_floats)
        fixed &= self._opened is None or len(state.dims or ()) <= 1
        dims = state.dims and tuple(
            self._symbol(Place(tensor, axis))
            if isinstance(dim, Expr) or (self._numbers and not fixed and dim >= least)
            else dim
            for axis, dim in enumerate(state.dims)
        )
        return State(state.dtype, dims, elements if fixed else None, sketch)

    def formula(self, place: Place) -> Dim | None:
        """A place of one of the node's outputs, over the symbols of `places`."""
        blank = self._results.get(place.tensor.name) if place.tensor in self.site.results else None
        value = None if blank is None else place.read(blank.current())
        return value if value is not None and symbols_of(value) <= self.places.keys() else None

    def requirements(self) -> list[Cond]:
        """What the node requires of its operands."""
        log = self._store.log
        stated = [
            part for entry in log if not entry.derived and not entry.assumed for part in conjuncts(entry.condition)
        ]
        return [condition for condition in stated if symbols_of(condition) <= self.places.keys()]

    def conditions(self) -> list[Cond]:
        """Its requirements, and then that each output dim is what it makes."""
        stated = self.requirements()
        for result in self.site.results:
            for axis in range(result.known_rank or 0):
                if (made := self.formula(Place(result, axis))) is not None:
                    stated.append(eq(self._symbol(Place(result, axis)), made))
        return stated

    def values(self) -> dict[str, Dim]:
        return {name: value for name, place in self.places.items() if (value := place.read()) is not None}
