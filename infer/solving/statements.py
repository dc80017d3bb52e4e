"""What the user states about a model."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..dims import Cond, Dim
from ..facts import InferenceFact, TypedFact, type_number
from ..graph import element_limit

Trust: TypeAlias = Literal["inputs", "outputs", "all"]
FactLike: TypeAlias = InferenceFact | TypedFact | str | NDArray[Any]
"""A fact, its text, or an array. An array gives its type and shape and, unless it is for an input, its value."""


@dataclass(frozen=True)
class Statement:
    """`input` replaces an input's declaration, `fact` adds to a tensor's, `set` fixes a size, `assume` restricts."""

    kind: Literal["input", "fact", "set", "assume"]
    subject: str
    content: str

    def __str__(self) -> str:
        """As the command line has it."""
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
