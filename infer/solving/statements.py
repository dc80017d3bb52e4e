"""What the user states about a model."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..dims import Cond, Dim
from ..facts import InferenceFact

Trust: TypeAlias = Literal["inputs", "outputs", "all"]


@dataclass(frozen=True)
class Statement:
    """`input` replaces an input's declaration, `fact` adds to a tensor's, `set` fixes a size, `assume` restricts."""

    kind: Literal["input", "fact", "set", "assume"]
    subject: str
    content: str

    def __str__(self) -> str:
        """As the command line has it."""
        return f"--{self.kind} {shlex.quote(f'{self.subject}={self.content}' if self.subject else self.content)}"


def collect(
    inputs: Mapping[str, InferenceFact | str] | None,
    facts: Mapping[str, InferenceFact | str] | Iterable[tuple[str, InferenceFact | str]] | None,
    sizes: Mapping[str, Dim | str] | None,
    assume: Iterable[Cond | str] | Cond | str,
) -> list[Statement]:
    statements = [Statement("input", name, str(fact)) for name, fact in (inputs or {}).items()]
    pairs = facts.items() if isinstance(facts, Mapping) else facts or ()
    statements += [Statement("fact", name, str(fact)) for name, fact in pairs]
    statements += [Statement("set", name, str(size)) for name, size in (sizes or {}).items()]
    conditions = assume if isinstance(assume, Iterable) and not isinstance(assume, str) else [assume]
    return statements + [Statement("assume", "", str(condition)) for condition in conditions]
