"""What the user states about a model."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..dims import Cond, Dim
from ..facts import InferenceFact, TypedFact, type_number
from ..graph import element_limit

Trust: TypeAlias = Literal["inputs", "outputs", "all"]
FactLike: TypeAlias = InferenceFact | TypedFact | str | NDArray[Any]
"""A fact, its text, or an array. An array gives its type and shape and, unless it is for an input, its value."""
Axis: TypeAlias = tuple[str, int]
"""A tensor's name and one of its axes."""
SizeAxes: TypeAlias = Mapping[str, tuple[Axis, ...]]
"""By the name of a size, the axes that have it."""


@dataclass(frozen=True)
class Statement:
    """`input` replaces an input's declaration, `fact` adds to a tensor's, `set` fixes a size, `assume` restricts.

    `require` is a condition that a contract has from the nodes of the original model.
    """

    kind: Literal["input", "fact", "set", "assume", "require"]
    subject: str
    content: str
    contract: str = ""
    """Which contract it comes from, in words; empty if it comes from none."""
    sizes: SizeAxes = field(default_factory=dict, compare=False)
    """What the names of that contract stand for."""
    implied: bool = False
    """Nobody stated it: it only says that an input with a default can be fed."""

    @property
    def by_user(self) -> bool:
        return not (self.contract or self.implied)

    @property
    def is_condition(self) -> bool:
        return self.kind not in ("input", "fact")

    @property
    def text(self) -> str:
        """As a contract has it."""
        if self.kind == "set":
            return f"{self.subject} == {self.content}"
        return self.content if self.is_condition else f"{self.subject}={self.content}"

    def __str__(self) -> str:
        """As the command line has it."""
        if self.contract:
            return f"{self.contract} ({self.text})"
        return f"--{self.kind} {shlex.quote(f'{self.subject}={self.content}' if self.subject else self.content)}"


def _fact_text(fact: FactLike, with_value: bool) -> str:
    if not isinstance(fact, np.ndarray | np.generic):
        return str(fact)
    if with_value and fact.size <= element_limit(type_number(fact.dtype)):
        return str(InferenceFact.from_array(fact))
    return str(InferenceFact.of(fact.dtype, fact.shape))


def collect(
    inputs: Mapping[str, FactLike] | None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None,
    sizes: Mapping[str, Dim | str] | None,
    assume: Iterable[Cond | str] | Cond | str,
) -> list[Statement]:
    """The statements that the arguments of `analyze` of these names make."""
    statements = [Statement("input", name, _fact_text(fact, with_value=False)) for name, fact in (inputs or {}).items()]
    if facts:
        pairs = facts.items() if isinstance(facts, Mapping) else facts
        statements += [Statement("fact", name, _fact_text(fact, with_value=True)) for name, fact in pairs]
    statements += [Statement("set", name, str(size)) for name, size in (sizes or {}).items()]
    conditions = assume if isinstance(assume, Iterable) and not isinstance(assume, str) else [assume]
    return statements + [Statement("assume", "", str(condition)) for condition in conditions]
