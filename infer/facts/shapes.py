"""The lattice of shapes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import cast

from ..dims import MAX_SIZE, Cond, Dim, parse_dim, text
from ..dims.parsing import Names
from ..errors import ConflictError, ParseError
from .display import ShownAsText
from .lattice import meet

_UNKNOWN = {"?", "_", "-1", "None", "none", "null", "*", "\u22121"}


def parse_size(text: str, names: Names | None = None) -> Dim | None:
    """One dim of a shape; None for any spelling of an unknown one."""
    if text.strip() in _UNKNOWN:
        return None
    dim = parse_dim(text, names)
    if isinstance(dim, int) and not 0 <= dim <= MAX_SIZE:
        raise ParseError("a size lies between 0 and 2**63 - 1; write ? for an unknown one", text.strip(), 0)
    return dim


@dataclass(frozen=True, repr=False)
class ShapeFactoid(ShownAsText):
    """The leading dims (None where unknown); if `open`, any number of others may follow."""

    dims: tuple[Dim | None, ...] = ()
    open: bool = True

    @property
    def rank(self) -> int | None:
        return None if self.open else len(self.dims)

    def unify(self, other: ShapeFactoid, equations: list[Cond] | None = None) -> ShapeFactoid:
        """The meet. Dims that may be equal do not clash: their equality is appended to `equations`."""
        length = max(len(self.dims), len(other.dims))
        if any(not side.open and len(side.dims) < length for side in (self, other)):
            raise ConflictError(f"{self} and {other} differ in rank")
        try:
            dims = [cast("Dim | None", meet(a, b, equations)) for a, b in zip_longest(self.dims, other.dims)]
        except ConflictError as clash:
            raise ConflictError(f"{self} is not {other}: {clash}") from None
        return ShapeFactoid(tuple(dims), self.open and other.open)

    def concretize(self) -> tuple[Dim, ...] | None:
        """All the dims, symbolic ones included, once the rank and each of them is known."""
        return None if self.open or None in self.dims else cast("tuple[Dim, ...]", self.dims)

    def __str__(self) -> str:
        return f"[{', '.join(['?' if dim is None else text(dim) for dim in self.dims] + ['...'] * self.open)}]"
