"""The length of the traced axis, and finding it among the dims of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from infer.dims import Condition, Dim, Expr, product, substitute, symbols_of
from infer.dims.forms import atoms_of, exact_quotient
from infer.solver import Tensor

from .lattice import AxisFactor


class TracedSize:
    """The traced inputs may have several names for it. All dims are read as if those were equal."""

    def __init__(self, sizes: Sequence[Dim]) -> None:
        self.dim = sizes[0]
        self._symbols = symbols_of(self.dim)
        others = [size.atom.name for size in sizes[1:] if isinstance(size, Expr) and size.atom and size != self.dim]
        self._aliases = dict.fromkeys(filter(None, others), self.dim)

    def read(self, dim: Dim) -> Dim:
        return substitute(dim, self._aliases) if self._aliases else dim

    def dims(self, tensor: Tensor) -> tuple[Dim, ...] | None:
        dims = tensor.current().dims
        return tuple(map(self.read, dims)) if dims and self._aliases else dims

    def is_in(self, item: Any) -> bool:
        """Whether a dim or an element depends on it."""
        if not isinstance(item, Expr | Condition):
            return False
        return not (item.symbols.isdisjoint(self._symbols) and item.symbols.isdisjoint(self._aliases))

    def is_only_in(self, dims: Sequence[Dim], place: AxisFactor | None) -> bool:
        """Whether a tensor has the same dims for each sample, however many there are."""
        rest = [dim for axis, dim in enumerate(dims) if place is None or axis != place.axis]
        return not any(map(self.is_in, [*rest, *(place[1:] if place else ())]))

    def repeated_in(self, dims: Sequence[Dim]) -> AxisFactor | None:
        """Its place in a tensor that was stretched to it."""
        for axis, dim in enumerate(dims):
            if self.is_in(dim) and (inner := exact_quotient(dim, self.dim)) is not None:
                return AxisFactor(axis, 1, inner)
        return None


def regrouped(dims: Sequence[Dim], blocks: Dim, length: Dim) -> AxisFactor | None:
    """The factor of this `length` that has so many `blocks` ahead of it in row-major order, if one axis holds it."""
    for axis, dim in enumerate(dims):
        outer = exact_quotient(blocks, product(dims[:axis]))
        if outer is None:
            return None
        if (inner := exact_quotient(dim, outer * length)) is not None:
            return AxisFactor(axis, outer, inner)
    return None


def is_polynomial(dim: Dim) -> bool:
    """Only of such dims does a failed division show that one is no multiple of the other."""
    return isinstance(dim, int) or all(atom.name for atom in atoms_of(dim))
