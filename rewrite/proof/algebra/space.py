"""Where an element lies: what is known of the sizes, and the ranges of the index variables in use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from infer.constraints import Constraint, Contradiction, Store
from infer.dims import Cond, Condition, Dim, Expr, product, substitute, symbol, symbols_of
from infer.dims.forms import Monomial, cancel, exact_quotient, polynomial, terms_of

Index = tuple[Dim, ...]


def is_variable(name: str) -> bool:
    return name[0] in "#$@"


def of_sizes(item: Dim | Cond) -> bool:
    return not any(map(is_variable, symbols_of(item)))


class Space:
    """Never changes: knowing more gives another space, or None if no point is left."""

    def __init__(self, store: Store, ranges: dict[str, Dim] | None = None) -> None:
        self.store = store
        self.ranges = ranges or {}
        """Each variable runs from 0 up to, but not including, its size."""
        self.enclosures: dict[Any, Any] = {}
        """The ranges of tensors that have been found here."""
        self._extensions: dict[Index, tuple[Space, Index] | None] = {}

    def dim(self, dim: Dim) -> Dim:
        return self.store.view.dim(dim)

    def condition(self, condition: Cond) -> Cond:
        return self.store.view.condition(condition)

    def item(self, item: Dim | Cond) -> Dim | Cond:
        return self.condition(item) if isinstance(item, bool | Condition) else self.dim(item)

    def knows(self, condition: Cond) -> bool:
        return self.store.view.condition(condition) is True

    def given(self, *conditions: Cond) -> Space | None:
        store = self.store.fork()
        try:
            for condition in conditions:
                store.add(Constraint(condition, "a case of the proof"))
        except Contradiction:
            return None
        return Space(store, self.ranges)

    def extended(self, sizes: Sequence[Dim]) -> tuple[Space, Index] | None:
        """With a new variable for each size other than 1."""
        key = tuple(map(self.dim, sizes))
        if key not in self._extensions:
            ranges, point = dict(self.ranges), list[Dim]()
            for size in key:
                point.append(0 if size == 1 else symbol(name := f"#{len(ranges)}"))
                if size != 1:
                    ranges[name] = size
            inner = self.given(*[size >= 1 for size in key], *[at < size for at, size in zip(point, key)])
            self._extensions[key] = (Space(inner.store, ranges), tuple(point)) if inner else None
        return self._extensions[key]

    def offset(self, point: Sequence[Dim], sizes: Sequence[Dim]) -> Dim:
        """In row-major order."""
        result: Dim = 0
        for at, size in zip(point, sizes):
            result = result * self.dim(size) + at
        return self.dim(result)

    def point(self, offset: Dim, sizes: Sequence[Dim]) -> Index:
        """The inverse of `offset`. Each entry is a difference of quotients, so that flattening again cancels them."""
        sizes = [self.dim(size) for size in sizes]
        point: list[Dim] = []
        above: Dim = 0
        for axis, size in enumerate(sizes):
            quotient = above if size == 1 else self.divide(offset, product(sizes[axis + 1 :]))
            point.append(quotient - size * above)
            above = quotient
        return tuple(point)

    def divide(self, offset: Dim, stride: Dim) -> Dim:
        """`offset // stride`, using that `(f * q + r) // (f * d) == q // d` where `0 <= r < f`."""
        offset, stride = self.dim(offset), self.dim(stride)
        if stride in (0, 1):
            return offset
        weights = _by_variables(offset)
        shared = [cancel([weight], [stride])[2] for weight in weights.values()]
        for factor in dict.fromkeys([stride, *shared]):
            if factor != 1 and (left := exact_quotient(stride, factor)) is not None:
                whole = sum(part * (exact_quotient(weight, factor) or 0) for part, weight in weights.items())
                if self._below(offset - whole * factor, factor) and self.knows(left >= 1):
                    return self.divide(whole, left)
        return self.dim(offset // stride)

    def _below(self, dim: Dim, limit: Dim) -> bool:
        """Whether `0 <= dim < limit`."""
        if isinstance(dim, Expr) and dim.nonneg:
            atoms = [item for monomial, _ in dim.terms for item in monomial]
            if all(item.name or of_sizes(polynomial({(item,): 1})) for item in atoms):
                highest = substitute(dim, {name: size - 1 for name, size in self.ranges.items()})
                if self.knows(self.dim(highest) < limit):
                    return True
        return self.knows(dim >= 0) and self.knows(dim < limit)


def _by_variables(dim: Dim) -> dict[Dim, Dim]:
    """A dim as a sum of products: the keys involve index variables, and the values only sizes."""
    weights: dict[Dim, Dim] = {}
    for monomial, c in terms_of(dim).items():
        moving: Monomial = tuple(item for item in monomial if any(map(is_variable, item.symbols)))
        key = polynomial({moving: 1})
        weights[key] = weights.get(key, 0) + polynomial({tuple(item for item in monomial if item not in moving): c})
    return weights
