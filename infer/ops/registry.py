"""The table of operator rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from ..solver.site import Site

MICROSOFT = "com.microsoft"
ML = "ai.onnx.ml"

Rule: TypeAlias = Callable[[Site], None]
R = TypeVar("R", bound=Rule)


class Entry(NamedTuple):
    rule: Rule
    differs: str


RULES: dict[tuple[str, str], Entry] = {}
"""By domain and operator."""


def op(*op_types: str, domain: str = "", differs: str = "") -> Callable[[R], R]:
    """Registers a function as the rule of these operators, in place of any earlier one.

    A rule states relations between the facts of a node's inputs and outputs. It must depend on the node's attributes
    and those facts alone. `differs` says where ONNX Runtime, which facts follow, departs from the operator's text.
    """

    def register(rule: R) -> R:
        for op_type in op_types:
            RULES["" if domain == "ai.onnx" else domain, op_type] = Entry(rule, differs)
        return rule

    return register
