"""What the solver knows of one value of the graph. These facts only ever grow more precise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from math import prod
from typing import Any, TypeAlias

from ..constraints.simplifier import Simplifier
from ..constraints.symbols import Role
from ..dims import MAX_SIZE, Cond, Condition, Dim, Expr, product
from ..dims.conditions import as_condition
from ..dims.expr import as_dim, is_unwieldy
from ..dims.guesses import Guess
from ..errors import ConflictError
from ..facts import Container, DTypeLike, Fact, InferenceFact, ShapeFactoid, type_name, type_number
from ..graph.constants import element_limit
from .engine import Engine, Pending, Task
from .state import BLANK, PLAIN, Sketch, State, fact_of, simplified, state_from, unify_states

MAX_RANK = 128
"""A higher rank counts as unknown."""

MAX_CONDITION = 256
"""A bool element with more atoms than this counts as unknown."""

_SHORT_KEY = 150
"""A formula that is this short is within every limit."""


Readers: TypeAlias = "tuple[Task, Readers] | None"
"""The last one and those before it. Most tensors have one reader, and a pair is half as dear as a list."""


@cache
def _only_type(dtype: int) -> State:
    return State(dtype)


class RefinableFacts:
    """Reading what is not known yet (`rank`, `dims`, `dim`, `size`) suspends the rule. `has_…` states a fact."""

    __slots__ = ("engine", "is_input", "name", "producer", "readers", "state", "view")

    def __init__(self, name: str, engine: Engine, producer: Task | None = None, state: State = BLANK) -> None:
        self.name = name
        self.engine = engine
        self.producer = producer
        self.state = state
        self.readers: Readers = None
        self.view: Simplifier | None = None
        """The knowledge that `state` was last simplified under."""
        self.is_input = False

    def current(self) -> State:
        view = self.engine.store.view
        if self.view is not view:
            self.state, self.view = simplified(self.state, view), view
        return self.state

    @property
    def dtype(self) -> int:
        """The ONNX number of the element type; 0 while it is unknown."""
        return self.state.dtype

    @property
    def known_rank(self) -> int | None:
        return None if self.state.dims is None else len(self.state.dims)

    @property
    def rank(self) -> int:
        if self.state.dims is None:
            raise Pending
        return len(self.state.dims)

    @property
    def dims(self) -> tuple[Dim, ...]:
        dims = (self.state if self.view is self.engine.store.view else self.current()).dims
        if dims is None:
            raise Pending
        return dims

    def dim(self, axis: int) -> Dim:
        dims = self.dims
        if not -len(dims) <= axis < len(dims):
            raise self.engine.clash(f"'{self.name}' has rank {len(dims)}, and so no axis {axis}")
        return dims[axis]

    @property
    def size(self) -> Dim:
        return product(self.dims)

    @property
    def fixed_shape(self) -> tuple[int, ...] | None:
        """The dims if all are numbers."""
        dims: Any = self.current().dims
        return None if dims is None or Expr in map(type, dims) else dims

    @property
    def elements(self) -> tuple[Any, ...] | None:
        """In row-major order, None where unknown; None as a whole for a large tensor or an unknown one."""
        state = self.current()
        if state.elements is None and (state.sketch or 0 in (state.dims or ())):
            shape = self.fixed_shape
            count = -1 if shape is None else prod(shape)
            if count == 0:
                return ()
            if state.sketch and 0 < count <= element_limit(state.dtype) and (state.sketch.uniform or count == 1):
                return (state.sketch.first,) * count
        return state.elements

    @property
    def sketch(self) -> Sketch | None:
        state = self.current()
        if elements := state.elements:
            uniform = elements[0] is not None and elements.count(elements[0]) == len(elements)
            return Sketch(elements[0], elements[-1], uniform)
        return state.sketch

    @property
    def container(self) -> Container | None:
        """The fact of a sequence, an optional or a map."""
        return self.current().container

    @property
    def fact(self) -> Fact:
        return fact_of(self.current())

    def has_type(self, dtype: DTypeLike | None) -> None:
        """States the element type by its ONNX number, its name or its numpy dtype. 0 and None state nothing."""
        if type(dtype) is not int:
            dtype = 0 if dtype is None else type_number(dtype)
        state = self.state
        if dtype and dtype != state.dtype:
            if state is BLANK:
                self._become(_only_type(dtype))
            else:
                self._merge(_only_type(dtype))

    def has_rank(self, rank: int) -> tuple[Dim, ...]:
        """Returns the dims; those that are not known yet are made-up symbols."""
        if (dims := self.state.dims) is None or len(dims) != rank:
            self.has_shape([None] * rank)
        return self.dims

    def has_shape(self, dims: Sequence[Dim | None]) -> None:
        """States the rank, and each dim that is not None. That no dim is negative goes without saying."""
        engine, state = self.engine, self.state
        if state.dims is not None:
            self._refine_shape(dims)
            return
        if len(dims) > MAX_RANK:
            raise Pending
        if len(dims) < len(state.prefix) or state.container:
            raise engine.clash(f"'{self.name}' must have rank {len(dims)}, but is {self.fact}")
        if self.is_input:
            loose = [dim for dim in dims if dim is not None and not engine.store.symbols.of_inputs(dim)]
            if loose:
                self._adopt(dims, loose)
                return
        view = engine.store.view
        settled: list[Dim] = []
        for dim in dims:
            if type(dim) is Expr:
                dim = view.dim(dim)
                usual = type(dim) is Expr and dim.nonneg and len(dim.key) < _SHORT_KEY
            else:
                usual = type(dim) is int and 0 <= dim <= MAX_SIZE
            settled.append(dim if usual and dim is not None else self._settle(dim, len(settled)))
        self._become(state_from((state.dtype, tuple(settled), state.elements, state.sketch, (), None)))
        if state.elements is None and state.sketch is None:
            self.view = view
        if state.prefix:
            self._merge(State(prefix=state.prefix))

    def _refine_shape(self, dims: Sequence[Dim | None]) -> None:
        known = self.dims
        if len(known) != len(dims):
            raise self.engine.clash(f"'{self.name}' must have rank {len(dims)}, but has rank {len(known)}")
        for old, new in zip(known, dims):
            if new is not None and new is not old and new != old:
                self._merge(State(prefix=tuple([None if dim is None else as_dim(dim) for dim in dims])))
                return

    def _adopt(self, dims: Sequence[Dim | None], loose: list[Dim]) -> None:
        """Sizes that were made up further on turn out to be this input's: it gets symbols of its own for them."""
        self.has_shape([None if dim in loose else dim for dim in dims])
        symbols = self.engine.store.symbols
        for own, dim in zip(self.dims, dims):
            if dim is not None and dim in loose:
                if (origin := symbols.origin(own)) and (earlier := symbols.origin(dim)):
                    origin.hint = earlier.hint
                self.engine.equate(own, dim)

    def _settle(self, dim: Dim | None, axis: int) -> Dim:
        engine = self.engine
        if dim is None or is_unwieldy(dim) or (isinstance(dim, Expr) and abs(dim.terms[0][1]) > MAX_SIZE):
            return engine.fresh(Role.UNNAMED if self.is_input else Role.UNKNOWN, self, axis)
        if isinstance(dim, Expr):
            if not dim.nonneg:
                engine.require(dim >= 0)
            return dim
        if not 0 <= dim <= MAX_SIZE:
            raise engine.clash(f"axis {axis} of '{self.name}' would have size {dim}")
        return int(dim)

    def has_elements(self, elements: Iterable[Any] | None) -> None:
        """States the elements in row-major order, None where unknown."""
        if elements is None:
            return
        given = tuple(elements)
        if not PLAIN.issuperset(map(type, given)):
            given = tuple(map(_bounded, given))
        state = self.current()
        if state.elements is None:
            self._become(state_from((state.dtype, state.dims, given, None, state.prefix, None)))
        elif given != state.elements:
            self._merge(State(elements=given))

    def has_sketch(self, sketch: Sketch | None) -> None:
        state = self.state
        if sketch and state.elements is None and state.sketch is None:
            first, last = _bounded(sketch.first), _bounded(sketch.last)
            if first is not None or last is not None:
                self._become(State(state.dtype, state.dims, None, Sketch(first, last, sketch.uniform), state.prefix))

    def has_state(self, state: State) -> None:
        """States all that is known of a constant."""
        if self.state is BLANK:
            self._become(state)
        else:
            self.has_fact(fact_of(state))

    def has_values_of(self, other: RefinableFacts) -> None:
        """States that both hold the same elements in the same order, whatever their shapes."""
        state = other.current()
        if state.elements is not None:
            self.has_elements(state.elements)
        elif state.sketch:
            self.has_sketch(state.sketch)

    def has_fact(self, fact: Fact) -> None:
        if isinstance(fact, InferenceFact):
            self.has_type(fact.type.dtype)
            self._has_shape_factoid(fact.shape)
            if (elements := fact.value.elements) is not None and len(elements) <= element_limit(self.dtype):
                self.has_elements(elements)
            elif (fill := fact.value.fill) is not None:
                self.has_sketch(Sketch(fill, fill, True))
                self.has_elements(None if self.state.elements is None else [fill] * len(self.state.elements))
        else:
            self._merge(simplified(State(container=fact), self.engine.store.view))

    def _has_shape_factoid(self, shape: ShapeFactoid) -> None:
        if not shape.open:
            self.has_shape(shape.dims)
        elif shape.dims:
            self._merge(State(prefix=shape.dims))

    def _merge(self, given: State) -> None:
        """Every statement of what is partly known already comes here."""
        known, equations = self.current(), list[Cond]()
        try:
            merged = unify_states(known, given, equations)
        except ConflictError:
            if problem := self._describe_clash(known, given):
                raise self.engine.clash(problem) from None
            # Two numbers differ. As a failed requirement, that is traced back to where they come from.
            merged = known
            equations.append(False)
        if merged != known:
            self._become(merged)
        for equation in equations:
            self.engine.require(equation)

    def _describe_clash(self, known: State, given: State) -> str | None:
        if given.dtype:
            return f"'{self.name}' must be {type_name(given.dtype)}, but is {known.container or type_name(known.dtype)}"
        if known.container or given.container:
            return f"'{self.name}' must be {fact_of(given)}, but is {self.fact}"
        if known.dims is not None and len(given.prefix) > len(known.dims):
            return f"'{self.name}' must have rank {len(given.prefix)}, but has rank {len(known.dims)}"
        if known.elements is not None and given.elements is not None and len(known.elements) != len(given.elements):
            return f"'{self.name}' must have {len(given.elements)} elements, but has {len(known.elements)}"
        return None

    def add_reader(self, task: Task) -> None:
        """The task is run again when this tensor changes."""
        self.readers = task, self.readers

    def all_readers(self) -> list[Task]:
        """In the order in which they were added."""
        tasks, link = [], self.readers
        while link:
            task, link = link
            tasks.append(task)
        return tasks[::-1]

    def _become(self, state: State) -> None:
        self.state, self.view = state, None
        engine = self.engine
        if self.readers:
            for reader in self.all_readers():
                engine.wake(reader)
        if self.producer is not engine.source:
            engine.repeatable = False
            if self.producer:
                engine.wake(self.producer)

    def __repr__(self) -> str:
        return f"{self.name}: {self.fact}"


def _bounded(element: Any) -> Any:
    if type(element) is Guess:
        element = None if element.tested else as_condition(element)
    if isinstance(element, Condition):
        return None if element.size > MAX_CONDITION else element
    return None if isinstance(element, Expr) and is_unwieldy(element) else element
