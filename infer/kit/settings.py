"""Reading the attributes and inputs that hold a setting (a length, a count, an axis) and not data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..dims import Dim, Expr
from ..solver import Site, Tensor


def positive_int(node: Site, attribute: str, default: int | None = None) -> int:
    """An attribute that counts something. Without a default it must be there."""
    value: int = node.attr(attribute) if default is None else node.attr(attribute, default)
    if value < 1:
        node.malformed(f"'{attribute}' must be positive, but is {value}")
    return value


def positive_ints(node: Site, attribute: str, count: int, default: int | None = None) -> list[int]:
    """An attribute with a positive entry for each of `count` axes. Without a default entry it must be there."""
    values: list[int]
    if default is None:
        values = node.attr(attribute)
    else:
        values = node.attr(attribute, None) or [default] * count
    if len(values) != count:
        node.fail(f"'{attribute}' has {len(values)} entries for {count} axes")
    if min(values, default=1) < 1:
        node.malformed(f"'{attribute}' must be positive, but is {values}")
    return values


def input_or_attribute(node: Site, index: int, attribute: str) -> list[Dim | None] | None:
    """Integers that are an attribute in early opsets and an input in later ones; None if they are not given."""
    if tensor := node.optional(index):
        return node.sizes(tensor)
    values: list[Dim | None] | None = node.attr(attribute, None)
    return values


def known_constants(node: Site, dims: Sequence[Dim | None]) -> list[int] | None:
    """The dims as numbers, if all are. The rule is run again should that become known."""
    found = [number for dim in dims if dim is not None and (number := node.known_constant(dim)) is not None]
    return found if len(found) == len(dims) else None


def only_element(tensor: Tensor | None) -> Any:
    """The element of a tensor that has just one; None if it is unknown or the tensor is left out."""
    elements = tensor.elements if tensor else None
    return elements[0] if elements and len(elements) == 1 else None


def only_int(tensor: Tensor | None) -> Dim | None:
    """As `only_element`, as a dim. A float loses its fraction."""
    value = only_element(tensor)
    if isinstance(value, float):
        return int(value) if abs(value) < 2**63 else None
    return value if isinstance(value, int | Expr) else None
