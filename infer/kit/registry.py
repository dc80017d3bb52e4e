"""The table of operator rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, TypeAlias, TypeVar

from ..dims.guesses import GuessLog
from ..solver import Site

Rule: TypeAlias = Callable[[Site], None]
R = TypeVar("R", bound=Rule)

_BUILT_IN = f"{__name__.partition('.')[0]}.ops."


class Entry(NamedTuple):
    rule: Rule
    differs: str


RULES: dict[tuple[str, str], Entry] = {}
"""By domain and operator: those that are loaded so far."""


def op(*op_types: str, domain: str = "", differs: str = "") -> Callable[[R], R]:
    """Registers a function as the rule of these operators, in place of any earlier one.

    A rule states relations between the facts of a node's inputs and outputs. It must depend on the node's attributes
    and those facts alone. `differs` says where ONNX Runtime, which facts follow, departs from the operator's text.
    """

    def register(rule: R) -> R:
        for op_type in op_types:
            key = ("" if domain == "ai.onnx" else domain, op_type)
            if not str(getattr(rule, "__module__", "")).startswith(_BUILT_IN):
                RULES[key] = Entry(_with_guess_log(rule), differs)
            elif key not in RULES:
                # A family that loads late must not displace a user's rule.
                RULES[key] = Entry(rule, differs)
        return rule

    return register


def _with_guess_log(rule: Rule) -> Rule:
    """Lets a user's rule state and ask conditions that it wrote with `==` or `!=`."""

    @wraps(rule)
    def logged(node: Site) -> None:
        with GuessLog():
            rule(node)

    return logged
