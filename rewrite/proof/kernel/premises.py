"""What a proof is given, and does not check."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from infer.constraints import Constraint, Role, Store, Symbols
from infer.dims import Cond, Dim, all_of, eq

from ..semantics import SymbolicTensor, TensorFacts


class Stated(NamedTuple):
    """One statement about a tensor. What is 0 or None is left open."""

    dtype: int = 0
    rank: int | None = None
    axes: Mapping[int, Dim] | None = None
    """An axis may count from the end."""
    elements: tuple[Dim | Cond | None, ...] | None = None
    container: Hashable = None


class Premises(NamedTuple):
    symbols: Symbols
    conditions: Sequence[Cond] = ()
    stated: Mapping[str, Sequence[Stated]] | None = None
    """By the name of a tensor of the old side's main graph."""

    def store(self) -> Store:
        """One that knows the conditions and nothing else. Raises Contradiction."""
        store = with_own_symbols(Store(self.symbols))
        for condition in self.conditions:
            store.add(Constraint(condition, "what is stated or assumed"))
        return store


def with_own_symbols(store: Store) -> Store:
    """A fork in which sizes can be made up without leaving a trace."""
    fork = store.fork()
    fork.symbols = copy(store.symbols)
    fork.symbols.origins = dict(store.symbols.origins)
    return fork


def with_statements(store: Store, tensor: SymbolicTensor, statements: Sequence[Stated]) -> SymbolicTensor:
    """The tensor with the gaps in its facts filled. What is stated of sizes that it has already joins the store."""
    dtype, dims, elements, container = tensor.facts
    rank = next((stated.rank for stated in statements if stated.rank is not None), None)
    sizes: list[Dim | None] = list(dims) if dims is not None else [None] * (rank or 0)
    for stated in statements:
        dtype, container = dtype or stated.dtype, container or stated.container
        elements = stated.elements if elements is None else elements
        for axis, size in (stated.axes or {}).items():
            if not -len(sizes) <= axis < len(sizes):
                continue
            if (known := sizes[axis]) is None:
                sizes[axis] = known = size
            store.add(Constraint(all_of(eq(known, size), size >= 0), f"what is stated of '{tensor.name}'"))
    if dims is None and rank is not None:
        dims = tuple(store.symbols.fresh(Role.UNKNOWN) if size is None else store.simplify(size) for size in sizes)
    facts = TensorFacts(dtype, dims, elements, container)
    return tensor if facts == tensor.facts else replace(tensor, facts=facts)
