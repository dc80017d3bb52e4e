"""The table of operator rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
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
"""By domain and operator: those that are loaded so far."""


def op(*op_types: str, domain: str = "", differs: str = "") -> Callable[[R], R]:
    """Registers a function as the rule of these operators, in place of any earlier one.

    A rule states relations between the facts of a node's inputs and outputs. It must depend on the node's attributes
    and those facts alone. `differs` says where ONNX Runtime, which facts follow, departs from the operator's text.
    """

    def register(rule: R) -> R:
        for op_type in op_types:
            key = ("" if domain == "ai.onnx" else domain, op_type)
            # A family that loads late must not displace a user's rule.
            if key not in RULES or not str(getattr(rule, "__module__", "")).startswith(f"{__package__}."):
                RULES[key] = Entry(rule, differs)
        return rule

    return register


def find_rule(domain: str, op_type: str) -> Entry | None:
    """Loads families until one has the operator."""
    for family in () if (domain, op_type) in RULES else _families(domain.startswith(MICROSOFT)):
        import_module(family)
        if (domain, op_type) in RULES:
            break
    return RULES.get((domain, op_type))


def all_rules() -> dict[tuple[str, str], Entry]:
    for family in _families(False):
        import_module(family)
    return RULES


@cache
def _families(microsoft_first: bool) -> list[str]:
    from pkgutil import walk_packages

    names = [module.name for module in walk_packages([str(Path(__file__).parent)], f"{__package__}.")]
    return sorted(names, key=lambda name: (".microsoft" in name) != microsoft_first)
