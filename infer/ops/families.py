"""Loading the built-in rules, one module for each family of operators.

The families that nearly every model uses are imported here. The others load when an operator is first asked for.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pathlib import Path

from ..kit.registry import RULES, Entry
from .standard.arithmetic import elementwise, products, quantization, reductions  # noqa: F401
from .standard.layers import normalization, resizing, windows  # noqa: F401
from .standard.tensors import generators, indexing, joining, reshaping  # noqa: F401

MICROSOFT = "com.microsoft"


def find_rule(domain: str, op_type: str) -> Entry | None:
    """Loads families until one has the operator, starting with the folder that is likeliest to have it."""
    key = domain, op_type
    if key in RULES:
        return RULES[key]
    folders = ["standard.tensors", "control", "standard", "microsoft"]
    if domain.startswith(MICROSOFT):
        folders = ["microsoft", "standard"]
    for folder in folders:
        for module in _modules(folder):
            import_module(module)
            if key in RULES:
                return RULES[key]
    return None


def all_rules() -> dict[tuple[str, str], Entry]:
    for folder in ("control", "standard", "microsoft"):
        for module in _modules(folder):
            import_module(module)
    return RULES


@cache
def _modules(folder: str) -> list[str]:
    from pkgutil import walk_packages

    path = str(Path(__file__).parent.joinpath(*folder.split(".")))
    return [module.name for module in walk_packages([path], f"{__package__}.{folder}.")]
