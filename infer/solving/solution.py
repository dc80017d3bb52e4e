"""A model with what is stated of it, and the solver's state for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from onnx import ModelProto

from ..constraints.store import Assumed, Contradiction, Store
from ..dims import Cond, Condition, Dim, Expr, eq, parse_condition, parse_dim
from ..errors import ConflictError, ModelError, UsageError
from ..facts import Element, Fact, InferenceFact, ValueFactoid
from ..facts.containers import map_symbolic
from ..facts.types import BOOL, INTEGER_RANGES, STRING, numpy_type
from ..graph.schemas import opset_versions
from ..ops.catalog import Catalog
from ..solver import MAX_RANK, Context, Engine, Scope, Tensor
from .statements import Statement, Trust
from .symbol_names import SymbolNames
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Problem:
    """The arguments of `solve`."""

    model: ModelProto
    statements: Sequence[Statement]
    trust: Trust
    folder: Path | None
    exact: bool
    fill_gaps: bool
    refine: Callable[[Solution], None] | None = None
    """States what is known beyond the operators' rules, once those have run."""


class Solution:
    """The state of one attempt at a problem. It starts out empty, and `solve` returns one that is complete."""

    def __init__(
        self, problem: Problem, refused: frozenset[Assumed] = frozenset(), distrusted: frozenset[str] = frozenset()
    ) -> None:
        self.problem = problem
        self.model, self.trust = problem.model, problem.trust
        self.statements = list(problem.statements)
        """Those of a contract are taken out if they name what the model does not have."""
        self.folder, self.exact = problem.folder, problem.exact
        self.refused = refused
        """The kinds of assumption that made an earlier attempt fail."""
        self.distrusted = distrusted
        """The tensors whose declarations an earlier attempt took to fill a gap, and found to contradict the graph."""
        self.opsets = opset_versions(self.model.opset_import)
        self.engine = Engine(Context(Catalog(self.model), self.folder, self.exact, refused=refused))
        self.store = self.engine.store
        self.scope = Scope(self.engine, self.opsets)
        self.names = SymbolNames(self.store.symbols)
        self.inputs: list[Tensor] = []
        """Without those that stand for an initializer."""
        self.stated_dims: dict[Tensor, tuple[str, tuple[Dim | None, ...]]] = {}
        """For each input and each tensor with a stated fact: who gave its dims, and as what."""
        self.stated_facts: list[tuple[str, Fact]] = []
        """What the inputs' declarations and the user say of tensors, as they say it. No rule has a part in these."""
        self.stated_values: dict[str, ValueFactoid] = {}
        """By tensor, all that those facts say of its elements."""
        self.filled: list[str] = []
        """The tensors whose declarations stand in for what an unknown operator leaves open."""

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return dict(named_tensors(self.scope))

    @property
    def warnings(self) -> list[str]:
        return list(self.engine.context.warnings)

    def state_fact(self, tensor: Tensor, fact: Fact) -> None:
        if isinstance(fact, InferenceFact) and (rank := len(fact.shape.dims)) > MAX_RANK:
            raise ModelError(f"'{tensor.name}' is said to have rank {rank}, and the most that is handled is {MAX_RANK}")
        if isinstance(fact, InferenceFact) and fact.value != ValueFactoid():
            fact = replace(fact, value=_rounded(fact.value, fact.dtype or tensor.dtype))
            tensor.has_fact(fact.without_value())
            self._state_value(tensor, fact.value)
        tensor.has_fact(fact)
        self.stated_facts.append((tensor.name, fact))

    def _state_value(self, tensor: Tensor, value: ValueFactoid) -> None:
        """The solver keeps only one fill and only short lists, so two stated values are compared here."""
        conditions: list[Cond] = []
        if value.between and tensor.dtype == STRING:
            raise UsageError(f"'{tensor.name}' holds strings, which have no range")
        earlier = self.stated_values.get(tensor.name, ValueFactoid())
        try:
            value = earlier.unify(value, conditions)
        except ConflictError as conflict:
            raise self.engine.clash(f"'{tensor.name}' is stated to have two values: {conflict}") from None
        self.stated_values[tensor.name] = value
        if value.elements is not None and tensor.known_rank is not None:
            conditions.append(eq(tensor.size, len(value.elements)))
        for condition in conditions:
            self.engine.require(condition)

    def declared_dim(self, name: str, axis: int) -> Dim | None:
        """An axis of an input as its declaration has it, with no size solved for another."""
        tensor = self.scope.tensors.get(name)
        if tensor is None or not tensor.is_input or tensor not in self.stated_dims:
            return None
        dims = self.stated_dims[tensor][1]
        return dims[axis] if 0 <= axis < len(dims) else None

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, self.tensors)

    def parse_condition(self, text: str) -> Cond:
        """A condition on the model's sizes and axes, over the solver's symbols. Raises UsageError."""
        return parse_condition(text, self.vocabulary())

    def parse_dim(self, text: str) -> Dim:
        return parse_dim(text, self.vocabulary())

    def shown(self, fact: Fact, store: Store | None = None) -> Fact:
        """A fact in the names that people see. `store` is the one that it was simplified in."""

        def renamed(item: Expr | Condition) -> Element:
            return self.names.dim(item, store) if isinstance(item, Expr) else self.names.condition(item, store)

        return map_symbolic(fact, renamed)

    def hold_nodes(self) -> None:
        """After this, the sites keep their nodes even if the caller adds nodes to the model or removes some."""
        waiting = [self.scope]
        while waiting:
            scope = waiting.pop()
            scope.protos = scope.protos[:]
            waiting += [body for site in scope.sites if site.bodies for body in site.bodies.values()]

    def release(self) -> None:
        """Frees the main graph's sites and tensors, after which the solution cannot be used.

        They refer to each other, so they would otherwise wait for the cycle collector, which takes longer.
        """
        for site in self.scope.listed:
            del site.operands, site.results
        for table in (self.scope.tensors, self.scope.sites, self.scope.listed, self.engine.results):
            table.clear()


def value_in(store: Store, value: ValueFactoid) -> ValueFactoid:
    """A stated value, with its formulas as simple as a store makes them."""

    def one(item: Element) -> Element:
        if isinstance(item, Condition):
            return store.view.condition(item)
        return store.simplify(item) if isinstance(item, Expr) else item

    return value.mapped(one)


def _rounded(value: ValueFactoid, dtype: int) -> ValueFactoid:
    """A fact without a type has its numbers as they were typed, and not as the tensor would hold them."""
    if dtype in (0, BOOL, STRING) or dtype in INTEGER_RANGES:
        return value

    def one(item: Element) -> Element:
        return float(np.array(float(item), numpy_type(dtype)).real) if isinstance(item, int | float) else item

    with np.errstate(all="ignore"):
        return value.mapped(one)


class Unsolvable(Contradiction):
    """A contradiction that no retry gets round, with the state in which it came to light."""

    def __init__(self, clash: Contradiction, solution: Solution) -> None:
        super().__init__(clash.source, clash.problem, clash.condition)
        self.solution = solution


def named_tensors(scope: Scope, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """All tensors in evaluation order. One inside a body is `NODE/ATTRIBUTE/NAME`."""
    for name, tensor in scope.tensors.items():
        if tensor.producer is None and tensor.name == name:
            yield prefix + name, tensor
    for site in scope.sites:
        for tensor in site.results:
            if tensor.name:
                yield prefix + tensor.name, tensor
    for site in scope.sites:
        for attribute, body in (site.bodies or {}).items():
            outer = {id(tensor) for tensor in site.operands}
            inner = named_tensors(body, f"{prefix}{site.node.name}/{attribute}/")
            yield from ((name, tensor) for name, tensor in inner if id(tensor) not in outer)
