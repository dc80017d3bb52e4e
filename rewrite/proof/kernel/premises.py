"""What a proof is given, and does not check."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from infer.constraints import Constraint, Role, Store, Symbols
from infer.dims import Cond, Condition, Dim, Expr, all_of, eq, product, select
from infer.facts import ValueFactoid, numpy_type

from ..algebra.casts import INTEGERS, NUMERIC, PRECISION
from ..algebra.space import Index, Space
from ..algebra.terms import Term, number
from ..semantics import MAX_LISTED, Reader, SymbolicTensor, TensorFacts
from .pool import Pool


class Stated(NamedTuple):
    """One statement about a tensor. What is 0 or None is left open."""

    dtype: int = 0
    rank: int | None = None
    axes: Mapping[int, Dim] | None = None
    """An axis may count from the end."""
    value: ValueFactoid | None = None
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
    """The tensor with the gaps in its type and shape filled. What is stated of sizes that it has joins the store."""
    dtype, dims, elements, container = tensor.facts
    rank = next((stated.rank for stated in statements if stated.rank is not None), None)
    sizes: list[Dim | None] = list(dims) if dims is not None else [None] * (rank or 0)
    for stated in statements:
        dtype, container = dtype or stated.dtype, container or stated.container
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


def with_value(store: Store, pool: Pool, tensor: SymbolicTensor, statements: Sequence[Stated]) -> SymbolicTensor:
    """The tensor with the elements that are stated of it. What they say of sizes joins the store."""
    value = next((stated.value for stated in statements if stated.value), None)
    if value is None or not tensor.is_typed or tensor.dtype not in NUMERIC or tensor.array is not None:
        return tensor
    if value.between and tensor.is_input:
        tensor = replace(tensor, between=value.between)
    if value.elements is None and value.fill is None:
        return tensor
    source, dtype, fill = f"what is stated of '{tensor.name}'", tensor.dtype, _as_element(value.fill, tensor.dtype)
    if value.elements is not None:
        store.add(Constraint(eq(product(tensor.dims), len(value.elements)), source))
    dims = tuple(map(store.simplify, tensor.dims))
    count, items = product(dims), [_as_element(item, dtype) for item in value.elements or ()]
    if value.elements is None and isinstance(count, int) and count <= MAX_LISTED:
        items = [fill] * count
    for at, known in enumerate(tensor.facts.elements or ()):
        if known is not None and at < len(items):
            if items[at] is not None:
                store.add(Constraint(eq(_as_dim(known), _as_dim(items[at])), source))
            items[at] = known if items[at] is None else items[at]
    shape = [dim for dim in dims if isinstance(dim, int)]
    if items and len(shape) == len(dims):
        if all(isinstance(item, int | float) for item in items):
            return pool.add_array(tensor.name, np.array(items, numpy_type(dtype)).reshape(shape), dtype)
        if dtype not in PRECISION and len(items) <= MAX_LISTED:
            space = Space(store.fork())
            return pool.folded(space, replace(tensor, facts=TensorFacts(dtype, dims, tuple(items)).simplified(space)))
    if fill is None and not 0 < len(items) <= MAX_LISTED:
        return tensor
    return pool.folded(Space(store.fork()), _partly_known(tensor, dims, items, fill))


def _as_dim(item: Dim | Cond) -> Dim:
    return select(item, 1, 0) if isinstance(item, bool | Condition) else item


def _as_element(item: Any, dtype: int) -> Any:
    """A stated element as a tensor of this type holds it. None if that is not plain."""
    if dtype in PRECISION:
        with np.errstate(all="ignore"):
            return float(np.array(float(item), numpy_type(dtype))) if isinstance(item, int | float) else None
    if dtype not in INTEGERS:
        return item if isinstance(item, Condition) else bool(item) if item in (0, 1) else None
    low, high = INTEGERS[dtype]
    return item if isinstance(item, Expr) or (type(item) is int and low <= item <= high) else None


def _partly_known(tensor: SymbolicTensor, dims: Index, items: Sequence[Any], fill: Any) -> SymbolicTensor:
    """Every element is `fill`. Without one, those are known that `items` has."""

    def term(at: Reader, item: Any) -> Term:
        if isinstance(item, Condition):
            return at.guard(item)
        return at.index(item) if isinstance(item, Expr) else number(item + 0)

    def element(at: Reader, point: Index) -> Term:
        if fill is not None:
            return term(at, fill)
        result, offset = at.read(tensor, point), at.space.offset(point, dims)
        for position, item in enumerate(items):
            if item is not None:
                result = at.within([eq(offset, position)], partial(term, at, item), result)
        return result

    inputs = [tensor] if fill is None else []
    return SymbolicTensor(tensor.name, TensorFacts(tensor.dtype, dims), inputs, "", element, element)
