"""Where each symbol comes from, which decides the one that an equation eliminates."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from ..dims import Cond, Dim, Expr, symbol, symbols_of


class Role(IntEnum):
    """A symbol is only ever solved in terms of symbols of the same or an earlier role."""

    NAMED = 0
    """An input size that the model or the user named."""
    UNNAMED = 1
    """An input size without a name."""
    ALIAS = 2
    """A name that the user brought in for some other size."""
    DATA = 3
    """A size that depends on the values of the inputs."""
    UNKNOWN = 4
    """A size that nothing has told yet."""


class NamedValue(Protocol):
    """The value that a symbol was made up for, as far as constraints need to know it."""

    @property
    def name(self) -> str: ...


@dataclass
class Origin:
    role: Role
    age: int
    tensor: NamedValue | None = None
    axis: int = 0
    hint: str = ""
    """A name for an input size that suits its use, such as `h`."""
    declared_as: str = ""


class Symbols:
    """Made-up symbols are called `?1`, `?2`... until a result is shown, so they cannot clash with a user's."""

    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}
        self.may_be_empty: set[str] = set()
        """Sizes such as a cache's length, which no assumption may take to be positive."""

    def declare(self, name: str, role: Role) -> Expr:
        self.origins.setdefault(name, Origin(role, len(self.origins)))
        return symbol(name)

    def fresh(self, role: Role, tensor: NamedValue | None = None, axis: int = 0) -> Expr:
        name = f"?{len(self.origins)}"
        self.origins[name] = Origin(role, len(self.origins), tensor, axis)
        return symbol(name)

    def origin(self, dim: Dim) -> Origin | None:
        """If `dim` is a bare symbol."""
        return self.origins.get(dim.atom.name) if isinstance(dim, Expr) and dim.atom else None

    def precedence(self, name: str) -> tuple[Role, int, str]:
        origin = self.origins.get(name)
        return (origin.role, origin.age, name) if origin else (Role.ALIAS, 0, name)

    def role(self, item: Dim | Cond) -> Role:
        """The latest role among the symbols of `item`."""
        return max([self.precedence(name)[0] for name in symbols_of(item)], default=Role.NAMED)

    def of_inputs(self, item: Dim | Cond) -> bool:
        return self.role(item) <= Role.UNNAMED
