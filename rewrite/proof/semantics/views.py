"""Tensors that no node makes, and that have the elements of another."""

from __future__ import annotations

from collections.abc import Sequence

from infer.constraints import Store
from infer.dims import eq, product

from ..algebra.casts import PRECISION
from ..algebra.space import Index
from ..algebra.terms import Term
from .operators.reshaping import regrouped
from .reader import Reader
from .tensors import SymbolicTensor, TensorFacts


def rearranged(store: Store, x: SymbolicTensor, order: Sequence[int], like: SymbolicTensor) -> SymbolicTensor | None:
    """With its axes in this order, and then the shape of `like`. None unless that is sure to fit."""
    if not (x.is_typed and like.is_typed) or sorted(order) != list(range(x.rank)):
        return None
    if not store.implies(eq(product(x.dims), product(like.dims))):
        return None
    turned, dims = [x.dims[axis] for axis in order], like.dims

    def element(at: Reader, point: Index) -> Term:
        source = regrouped(at.space, point, dims, turned)
        return at.read(x, [source[order.index(axis)] for axis in range(x.rank)])

    return SymbolicTensor(like.name, TensorFacts(x.dtype, dims), [x], "Reshape", element, element)


def rounded_anew(name: str, op_type: str, x: SymbolicTensor) -> SymbolicTensor:
    """What a fused kernel gives, which equals the result of its graph only over the reals."""
    if x.dtype not in PRECISION or not x.is_typed:
        return x
    return SymbolicTensor(
        name, TensorFacts(x.dtype, x.dims), [x], f"fused {op_type}", lambda at, point: at.read(x, point)
    )
