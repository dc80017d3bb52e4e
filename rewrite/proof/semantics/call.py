"""A node as its semantics see it, and the table of semantics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from infer.dims import Cond, Condition, Dim, any_of, eq
from infer.solving import Site, State

from ..algebra.casts import NUMERIC
from ..algebra.space import Index, Space
from ..algebra.terms import Beyond
from .values import Element, Value

F = TypeVar("F", bound="Callable[[Call], Element | Sequence[Element | None]]")


class Meaning(NamedTuple):
    define: Callable[[Call], Element | Sequence[Element | None]]
    """Gives the element of each output, or raises Beyond for a use of the operator that it does not cover."""
    rounds: bool
    """On floats it does arithmetic, and does not just move or compare elements."""
    pointwise: bool
    since: int


class Risk(NamedTuple):
    """A way to fail on some data: an index `tensor` may leave an axis of `size`, or `size` divisions may be by 0."""

    kind: Literal["index", "divisor"]
    tensor: Value
    size: Dim


MEANINGS: dict[str, Meaning] = {}


def meaning(*op_types: str, rounds: bool = False, pointwise: bool = False, since: int = 1) -> Callable[[F], F]:
    def register(define: F) -> F:
        MEANINGS.update(dict.fromkeys(op_types, Meaning(define, rounds, pointwise, since)))
        return define

    return register


@dataclass
class Call:
    """All inputs and outputs have a known type and rank."""

    site: Site
    operands: Sequence[Value | None]
    results: Sequence[State]
    space: Space
    conditions: list[Cond] = field(default_factory=list)
    """With the requirements that `infer` states, these are enough for the node to run."""
    risks: list[Risk] = field(default_factory=list)
    """A new node may only take those that an old one takes."""

    @property
    def op_type(self) -> str:
        return self.site.op_type

    @property
    def opset(self) -> int:
        return self.site.opset

    @property
    def inputs(self) -> list[Value]:
        return [value for value in self.operands if value]

    @property
    def shape(self) -> Index:
        """Of the first output."""
        return self.results[0].dims or ()

    @property
    def dtype(self) -> int:
        return self.results[0].dtype

    @property
    def types(self) -> list[int]:
        return [self.dtype, *[value.dtype for value in self.inputs]]

    def attr(self, name: str, default: Any = None) -> Any:
        return self.site.attr(name, default)

    def optional(self, position: int) -> Value | None:
        return self.operands[position] if position < len(self.operands) else None

    def input(self, position: int) -> Value:
        value = self.optional(position)
        if value is None:
            raise Beyond(f"input {position} is missing")
        return value

    def only_if(self, covered: object, otherwise: str) -> None:
        if not covered:
            raise Beyond(otherwise)

    def only_numbers(self) -> None:
        self.only_if(NUMERIC.issuperset(self.types), "its type is not covered")

    def needs(self, *conditions: Cond) -> None:
        self.conditions += conditions

    def needs_broadcast(self, dims: Sequence[Dim], sizes: Sequence[Dim]) -> None:
        """That `dims` stretch to `sizes`, which stay as they are."""
        self.only_if(len(dims) <= len(sizes), "an operand has too high a rank")
        self.needs(*[any_of(eq(dim, size), eq(dim, 1)) for dim, size in zip(reversed(dims), reversed(sizes))])

    def dims(self, position: int, name: str) -> list[Dim] | None:
        """A list of integers that is an input, or in older opsets an attribute."""
        value = self.optional(position)
        if value is None:
            return self.site.attr(name, None)  # type: ignore[no-any-return]
        if value.listed is None and 0 not in value.dims:
            raise Beyond(f"its {name} depend on data")
        return [self.space.dim(item) for item in value.listed or () if not isinstance(item, Condition)]

    def ints(self, position: int, name: str) -> list[int] | None:
        dims = self.dims(position, name)
        numbers = [dim for dim in dims or () if isinstance(dim, int)]
        self.only_if(len(numbers) == len(dims or ()), f"its {name} depend on sizes")
        return None if dims is None else numbers

    def axes(self, axes: Sequence[int], rank: int) -> list[int]:
        self.only_if(all(-rank <= axis < rank for axis in axes), "an axis is out of range")
        self.only_if(len({axis % rank for axis in axes}) == len(axes), "an axis is named twice")
        return [axis % rank for axis in axes]

    def axis(self, default: int, rank: int) -> int:
        return self.axes([self.attr("axis", default)], rank)[0]
