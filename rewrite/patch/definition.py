"""A rule: a pattern, and a function that makes the replacement."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import onnx

from infer.graph import parse_text

from ..ir.graph import Value
from ..match.matching import Match
from ..match.patterns import Pattern, source_patterns
from .builder import Builder

Replacement: TypeAlias = "Value | Pattern | Sequence[Value | Pattern | None] | Mapping[Value, Value] | None"
"""One value for the pattern's; several for the patterns' or for the matched node's outputs; or old to new."""

Action: TypeAlias = Callable[[Match, Builder], Replacement]

EXAMPLE_OPSET = 21

LIBRARY = f"{__name__.partition('.')[0]}.rules"

STATIC = "static"
"""The group of the steps that only a static rewrite takes, and the folder that they are in."""


def group_of(function: object) -> str:
    """The name of the library's module that defines the function of a rule or a pass, or else `user`."""
    module = getattr(function, "__module__", None) or ""
    if module.startswith(f"{__name__.partition('.')[0]}.{STATIC}."):
        return STATIC
    return module.rpartition(".")[2] if module.startswith(f"{LIBRARY}.") else "user"


@dataclass(frozen=True, eq=False)
class Rule:
    """See `rewrite.rule`, which makes and registers one."""

    name: str
    patterns: tuple[Pattern, ...]
    action: Action
    summary: str = ""
    group: str = "user"
    examples: tuple[str, ...] = ()
    shared: bool = False
    must_shrink: bool = False
    tentative: bool = False
    priority: int = 0
    since: int = 7
    exact: bool = False
    required: bool = False
    """A model is not static without it. It changes no arithmetic, and may grow the model and settle open sizes."""
    target: str | None = None
    """The only runtime that it runs for."""

    def __post_init__(self) -> None:
        source_patterns(self.patterns)

    def __repr__(self) -> str:
        return f"<Rule {self.name}: {', '.join(map(str, self.patterns))}>"

    @property
    def is_built_in(self) -> bool:
        return self.group != "user"

    def example_models(self) -> list[onnx.ModelProto]:
        return [parse_example(text) for text in self.examples]


def parse_example(text: str) -> onnx.ModelProto:
    """ONNX text from the graph's inputs on. A first word such as `opset11` picks another opset than 21."""
    text, opset = text.strip(), EXAMPLE_OPSET
    if text.startswith("opset"):
        word, _, text = text.partition(" ")
        opset, text = int(word.removeprefix("opset")), text.strip()
    header = f'<ir_version: 10, opset_import: ["" : {opset}]> {"example" if text.startswith("(") else ""} '
    return parse_text(text if text.startswith("<") else header + text)
