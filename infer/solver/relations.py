"""The relations that a rule can state between tensors and dims, and the questions that it can ask of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ..constraints.store import Assumed, Constraint
from ..constraints.symbols import Role
from ..dims import Cond, Condition, Dim, Expr, broadcast, broadcastable, implies
from ..dims.conditions import to_prove, with_premise
from ..dims.guesses import current_log
from ..errors import ModelError
from ..graph.constants import MAX_ELEMENTS
from .engine import Pending, Task
from .tensor_facts import RefinableFacts

MAX_BROADCAST = 4


class Relations(Task):
    """The part of a `Site` that talks to the solver."""

    __slots__ = ()

    def sizes(self, tensor: RefinableFacts) -> list[Dim | None]:
        """The elements of an integer tensor, None where they depend on data. Waits until their number is known."""
        elements = tensor.elements
        if elements is not None:
            return [element if isinstance(element, int | Expr) else None for element in elements]
        count = self.constant(tensor.size)
        if count > MAX_ELEMENTS:
            raise Pending
        return [None] * count

    def known_ints(self, tensor: RefinableFacts) -> list[int] | None:
        """The elements of an integer tensor if all are numbers."""
        numbers = [None if item is None else self.known_constant(item) for item in tensor.elements or ()]
        return None if tensor.elements is None or None in numbers else [n for n in numbers if n is not None]

    def known_constant(self, dim: Dim) -> int | None:
        """The number that a dim equals, if any. The rule is run again should that become known."""
        if isinstance(dim, Expr):
            dim = self.simplify(dim)
        if isinstance(dim, Expr):
            self.engine.watch(self, dim.symbols)
            return None
        return dim

    def constant(self, dim: Dim) -> int:
        """Waits until a dim is a number."""
        number = self.known_constant(dim)
        if number is None:
            raise Pending
        return number

    def simplify(self, dim: Dim) -> Dim:
        return self.engine.store.view.dim(dim)

    def knows(self, condition: Cond) -> bool:
        """Whether a condition is known to hold by now."""
        if current_log() is not None:
            condition = to_prove(condition)
        return condition is True or self.engine.store.view.condition(condition) is True

    def decide(self, condition: Cond) -> bool | None:
        """True, False, or None for now: the rule is run again when more is known of these sizes."""
        engine = self.engine
        if current_log() is not None:
            premise, (condition,) = with_premise(condition)
            if premise is not True and not self.decide(premise):
                return None
        result = engine.store.view.condition(condition)
        if isinstance(result, Condition):
            engine.watch(self, result.symbols)
            return None
        return result

    def require(self, *conditions: Cond) -> None:
        """States conditions without which the run fails."""
        if current_log() is not None:
            premise, meant = with_premise(*conditions)
            conditions = tuple(implies(premise, condition) for condition in meant)
        for condition in conditions:
            if condition is not True:
                self.engine.require(condition)

    def assume(self, condition: Cond, kind: Assumed) -> bool:
        """Sets aside the runs that break a condition. If that is refused (False), the rule must do without."""
        if current_log() is not None:
            condition = to_prove(condition)
        return condition is True or self.engine.assume(condition, kind)

    def rely_on(self, condition: Cond, kind: Assumed) -> None:
        """Lists an assumption that a later requirement of this rule rests on, without learning from it."""
        if current_log() is not None:
            condition = to_prove(condition)
        store = self.engine.store
        if (remaining := store.view.condition(condition)) is not True:
            store.note(Constraint(remaining, self, kind))

    def equal(self, first: Dim, *others: Dim) -> None:
        for other in others:
            if other != first:
                self.engine.equate(first, other)

    def data_dependent(self, dim: Dim, at_most: Dim | None = None, at_least: Dim = 0) -> None:
        """States that a dim of an output, which the rule left open, depends on the values of the inputs."""
        origin = self.engine.store.symbols.origin(dim)
        if origin and origin.role is Role.UNKNOWN:
            holder = origin.tensor
            if isinstance(holder, RefinableFacts) and holder.producer is self:
                origin.role = Role.DATA
        self.require(dim >= at_least, at_most is None or dim <= at_most)

    def computed_shape(self, tensor: RefinableFacts, dims: Sequence[Dim | None]) -> tuple[Dim, ...]:
        """As `has_shape`, with each None standing for a size that depends on data. Returns the dims."""
        tensor.has_shape(dims)
        for given, dim in zip(dims, tensor.dims):
            if given is None:
                self.data_dependent(dim)
        return tensor.dims

    def same_type(self, *tensors: RefinableFacts) -> None:
        for source in tensors:
            if dtype := source.state.dtype:
                for tensor in tensors:
                    tensor.has_type(dtype)
                return

    def same_rank(self, *tensors: RefinableFacts) -> int:
        """Waits until one of them has a rank, and returns it."""
        rank = self._first_with_rank(tensors).rank
        for tensor in tensors:
            if tensor.known_rank != rank:
                tensor.has_rank(rank)
        return rank

    def rank_of(self, *tensors: RefinableFacts) -> int:
        """As `same_rank`, but the last tensor is left for the rule to shape, which spares it made-up symbols."""
        rank = self._first_with_rank(tensors).rank
        for tensor in tensors[:-1]:
            if tensor.known_rank != rank:
                tensor.has_rank(rank)
        return rank

    def same_shape(self, *tensors: RefinableFacts) -> tuple[Dim, ...]:
        source = self._first_with_rank(tensors)
        dims = source.dims
        for tensor in tensors:
            if tensor is not source:
                tensor.has_shape(dims)
        return dims

    def _first_with_rank(self, tensors: Sequence[RefinableFacts]) -> RefinableFacts:
        for tensor in tensors:
            if tensor.state.dims is not None:
                return tensor
        raise Pending

    def broadcast(self, *shapes: Sequence[Dim]) -> list[Dim]:
        """The shape that these broadcast to; requires that they can."""
        if len(shapes) == 2 and (shapes[0] == shapes[1] or not shapes[1]):
            return [*shapes[0]]
        result = [*max(shapes, key=len)]
        for shape in shapes:
            for axis, dim in enumerate(shape, len(result) - len(shape)):
                if dim != 1 and dim != (other := result[axis]):
                    if other != 1:
                        self.engine.require(broadcastable(other, dim))
                    result[axis] = dim if other == 1 else self._broadcast(other, dim)
        return result

    def _broadcast(self, left: Dim, right: Dim) -> Dim:
        """Each further size needs a condition with each earlier one, so a long broadcast counts as unknown."""
        joined = broadcast(left, right)
        if isinstance(joined, Expr) and joined.atom and len(joined.atom.args) > MAX_BROADCAST:
            return self.engine.fresh(Role.UNKNOWN)
        return self.simplify(joined)

    def fail(self, problem: str) -> NoReturn:
        """The node cannot run on these facts."""
        raise self.engine.clash(problem)

    def malformed(self, problem: str) -> NoReturn:
        """The node cannot run on any."""
        raise ModelError(f"{self}: {problem}")
