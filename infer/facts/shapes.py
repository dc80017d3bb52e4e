"""The lattice of shapes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import cast

from ..dims import Cond, Dim, text
from ..errors import ConflictError
from .lattice import meet


@dataclass(frozen=True)
class ShapeFactoid:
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
