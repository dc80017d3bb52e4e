"""A node as its semantics see it, and the table of semantics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from infer.constraints import Assumed
from infer.dims import Cond, Condition, Dim, all_of, any_of, broadcast, broadcastable, eq, negate
from infer.graph import SourceNode, attribute_value

from ..algebra.casts import NUMERIC
from ..algebra.space import Index, Space
from ..algebra.terms import Unsupported
from .reader import Element
from .tensors import SymbolicTensor, TensorFacts

MAX_LISTED = 256
"""The most elements of a tensor for which formulas are kept."""

MAX_BROADCAST = 4
"""Each further size needs a condition with each earlier one, so a broadcast of more counts as unknown."""

Define: TypeAlias = "Callable[[Application], Element | Sequence[Element | None]]"
F = TypeVar("F", bound=Define)


class Semantics(NamedTuple):
    define: Define
    """States the conditions and the dims of a node, and returns the element function of each output.

    It raises Unsupported for a use of the operator that it does not cover. What it has stated by then still counts.
    """
    rounds: bool
    """On floats it does arithmetic, and does not just move or compare elements."""
    pointwise: bool
    since: int


SEMANTICS: dict[str, Semantics] = {}


def semantics(*op_types: str, rounds: bool = False, pointwise: bool = False, since: int = 1) -> Callable[[F], F]:
    def register(define: F) -> F:
        SEMANTICS.update(dict.fromkeys(op_types, Semantics(define, rounds, pointwise, since)))
        return define

    return register


class Risk(NamedTuple):
    """A way to fail on some data: an index `tensor` may leave an axis of `size`, or `size` divisions may be by 0."""

    kind: Literal["index", "divisor"]
    tensor: SymbolicTensor
    size: Dim
    is_certain: bool = True
    """The node is sure to fail on such data, so that an old one's risk can cover a new one's."""


class Conditions(Protocol):
    """Where a node's conditions on sizes go. What is known grows with each, so `space` is not to be kept."""

    @property
    def space(self) -> Space: ...

    def require(self, condition: Cond) -> None:
        """The node fails unless the condition holds."""

    def require_unless_empty(self, condition: Cond, filled: Cond) -> None:
        """The node fails where `filled` holds and the condition does not. Elsewhere the condition is assumed."""

    def holds(self, condition: Cond, assumable: Assumed | None) -> bool:
        """Whether the condition follows from what is known, or has now been listed as an assumption of this kind."""

    def note_open_case(self, condition: Cond) -> None:
        """A rank depends on the condition, so the proof may be tried again with it and with its negation."""

    def unknown_size(self, at_most: Dim | None = None) -> Dim: ...


def inside(index: Dim, size: Dim) -> Cond:
    """An index may count from the end."""
    return all_of(index >= -size, index < size)


def nonempty(dims: Sequence[Dim]) -> Cond:
    return all_of(*[dim >= 1 for dim in dims])


@dataclass
class Application:
    """An operator applied to tensors, all of which have a known type and rank.

    Two kinds of condition are stated. What it `requires` holds in every run that succeeds, and so becomes known.
    With what it `needs` besides, the node is sure to run; a new node must be shown to meet both.
    """

    source: SourceNode
    opset: int
    operands: Sequence[SymbolicTensor | None]
    conditions: Conditions
    results: list[TensorFacts]
    """At first each has only the type that the schema decides."""
    rounds: bool = True
    """The semantics may clear it for a use of the operator that only moves elements."""
    needed: list[Cond] = field(default_factory=list)
    risks: list[Risk] = field(default_factory=list)
    """A new node may only take those that an old one takes."""
    has_unknown_sizes: bool = False

    @property
    def op_type(self) -> str:
        return self.source.op_type

    @property
    def space(self) -> Space:
        return self.conditions.space

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return [tensor for tensor in self.operands if tensor]

    @property
    def dtype(self) -> int:
        """That of the first output."""
        return self.results[0].dtype

    @property
    def types(self) -> list[int]:
        return [self.dtype, *[tensor.dtype for tensor in self.inputs]]

    def attr(self, name: str, default: Any = None) -> Any:
        return next((attribute_value(given) for given in self.source.attributes if given.name == name), default)

    def choice(self, name: str, default: Any, *others: Any) -> Any:
        """An attribute that needs to have one of these values."""
        given = self.attr(name, default)
        self.needs(given in (default, *others))
        return given

    def optional(self, position: int) -> SymbolicTensor | None:
        return self.operands[position] if position < len(self.operands) else None

    def input(self, position: int) -> SymbolicTensor:
        tensor = self.optional(position)
        if tensor is None:
            raise Unsupported(f"input {position} is missing")
        return tensor

    def dims(self, position: int) -> Index:
        """The dims of an input, as simple as they can be made by now."""
        return tuple(map(self.space.dim, self.input(position).dims))

    def gives(self, dims: Sequence[Dim | None], output: int = 0, dtype: int = 0) -> Index:
        """States the dims of an output, each None a size that depends on data, and returns them."""
        shape = tuple(self.unknown_size() if dim is None else self.space.dim(dim) for dim in dims)
        if output < len(self.results):
            self.results[output] = TensorFacts(dtype or self.results[output].dtype, shape)
        return shape

    def lists(self, elements: Sequence[Dim]) -> None:
        """States the elements of the first output, for an operator that does not compute them from elements."""
        self.results[0] = self.results[0]._replace(elements=tuple(elements))

    def unknown_size(self, at_most: Dim | None = None) -> Dim:
        self.has_unknown_sizes = True
        return self.conditions.unknown_size(at_most)

    def requires(self, *conditions: Cond) -> None:
        for condition in conditions:
            self.conditions.require(condition)

    def requires_unless_empty(self, condition: Cond, dims: Sequence[Dim]) -> None:
        """For what the runtime only checks where none of `dims` is 0."""
        self.conditions.require_unless_empty(condition, nonempty(dims))

    def needs(self, *conditions: Cond) -> None:
        self.needed += conditions

    def knows(self, condition: Cond) -> bool:
        """By the fast procedures alone."""
        return self.space.knows(condition)

    def holds(self, condition: Cond, assumable: Assumed | None = None) -> bool:
        """By the full solver; or by a listed assumption of the given kind, where the proof may take one."""
        return self.conditions.holds(condition, assumable)

    def decides(self, condition: Cond) -> bool:
        """The truth of a condition that the rank of an output depends on."""
        if self.holds(condition):
            return True
        if self.holds(negate(condition)):
            return False
        self.conditions.note_open_case(condition)
        raise Unsupported("its rank depends on sizes")

    def only_if(self, covered: object, otherwise: str) -> None:
        if not covered:
            raise Unsupported(otherwise)

    def only_numbers(self) -> None:
        self.only_if(NUMERIC.issuperset(self.types), "its type is not covered")

    def broadcast(self, *shapes: Sequence[Dim]) -> list[Dim]:
        """The dims that the shapes broadcast to, which is required of them."""
        rank = max(map(len, shapes))
        result: list[Dim] = [1] * rank
        for shape in shapes:
            for axis, dim in enumerate(shape, rank - len(shape)):
                result[axis] = self._broadcast(result[axis], self.space.dim(dim))
        return result

    def _broadcast(self, left: Dim, right: Dim) -> Dim:
        if left == 1 or left == right:
            return right
        if right == 1:
            return left
        self.requires(broadcastable(left, right))
        joined = broadcast(left, right)
        too_long = not isinstance(joined, int) and joined.atom and len(joined.atom.args) > MAX_BROADCAST
        return self.unknown_size() if too_long else self.space.dim(joined)

    def stretching(self, dims: Sequence[Dim], sizes: Sequence[Dim]) -> list[Cond]:
        """When `dims` broadcast to `sizes` and leave them as they are."""
        self.only_if(len(dims) <= len(sizes), "an operand has too high a rank")
        return [any_of(eq(dim, size), eq(dim, 1)) for dim, size in zip(reversed(dims), reversed(sizes))]

    def entries(self, position: int, name: str) -> list[Dim | None] | None:
        """A list of integers that is an input, or in older opsets an attribute. An entry that is unknown is None."""
        tensor = self.optional(position)
        if tensor is None:
            return self.attr(name)  # type: ignore[no-any-return]
        self.needs(tensor.rank == 1)
        return self._entries(position, name)

    def scalar(self, position: int, name: str) -> Dim | None:
        """An input that is one integer, or None if that is unknown."""
        self.only_if(self.dims(position) in ((), (1,)), f"its {name} is not a scalar")
        return self._entries(position, name)[0]

    def _entries(self, position: int, name: str) -> list[Dim | None]:
        tensor = self.input(position)
        if tensor.facts.elements is not None:
            items = tensor.facts.elements
            return [None if item is None or isinstance(item, Condition) else self.space.dim(item) for item in items]
        sizes = [dim for dim in self.dims(position) if isinstance(dim, int)]
        self.only_if(len(sizes) == tensor.rank and prod(sizes) <= MAX_LISTED, f"its {name} depend on data")
        return [None] * prod(sizes)

    def formulas(self, position: int, name: str) -> list[Dim] | None:
        """As `entries`, where all must be known."""
        entries = self.entries(position, name)
        known = [entry for entry in entries or () if entry is not None]
        self.only_if(len(known) == len(entries or ()), f"its {name} depend on data")
        return None if entries is None else known

    def has_ints(self, position: int, name: str) -> bool:
        return all(isinstance(entry, int) for entry in self.entries(position, name) or ())

    def ints(self, position: int, name: str) -> list[int] | None:
        """As `entries`, where all must be numbers."""
        formulas = self.formulas(position, name)
        numbers = [formula for formula in formulas or () if isinstance(formula, int)]
        self.only_if(len(numbers) == len(formulas or ()), f"its {name} depend on sizes")
        return None if formulas is None else numbers

    def axes(self, axes: Sequence[int], rank: int) -> list[int]:
        self.only_if(all(-rank <= axis < rank for axis in axes), "an axis is out of range")
        self.only_if(len({axis % rank for axis in axes}) == len(axes), "an axis is named twice")
        return [axis % rank for axis in axes]

    def axis(self, default: int, rank: int) -> int:
        return self.axes([self.attr("axis", default)], rank)[0]
