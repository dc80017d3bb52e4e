"""Showing that a new node does not fail on data that the old side accepts."""

from __future__ import annotations

from collections.abc import Iterator

from infer.dims import eq, ne

from ..algebra.casts import lossless
from ..semantics import PICKING, REARRANGING, Formulas, Risk, SymbolicTensor, inside
from .equality import difference
from .scope import ProofScope

MAX_COMPARED_RISKS = 4


def is_covered(scope: ProofScope, risk: Risk) -> bool:
    """Whether the old side fails on all the data that this risk fails on."""
    alike = [old for old in scope.risks if old.kind == risk.kind and scope.store.implies(eq(old.size, risk.size))]
    sources = list(_sources(risk.tensor, REARRANGING | PICKING))
    if any(not set(sources).isdisjoint(_sources(old.tensor, REARRANGING)) for old in alike):
        return True
    if any(_never_fails(scope, risk._replace(tensor=source)) for source in dict.fromkeys((sources[-1], sources[0]))):
        return True
    return any(difference(scope, old.tensor, risk.tensor) is None for old in alike[:MAX_COMPARED_RISKS])


def _never_fails(scope: ProofScope, risk: Risk) -> bool:
    """By the elements of a constant, or by a formula for an arbitrary one."""
    tensor = risk.tensor
    if (array := tensor.array) is not None:
        if risk.kind == "divisor" or not array.size:
            return bool(array.all())
        return all(scope.store.implies(inside(int(end), risk.size)) for end in (array.min(), array.max()))
    if not tensor.of_sizes:
        return False
    if (found := scope.space.extended(tensor.dims)) is None:
        return True
    space, point = found
    item = Formulas.assuming_nothing(tensor, space).integer(point)
    return item is not None and space.store.implies(ne(item, 0) if risk.kind == "divisor" else inside(item, risk.size))


def _sources(tensor: SymbolicTensor, op_types: frozenset[str]) -> Iterator[SymbolicTensor]:
    """A tensor, and those that it takes its elements from by these operators or by widening casts."""
    yield tensor
    while tensor.element:
        widens = tensor.op_type == "Cast" and lossless(tensor.inputs[0].dtype, tensor.dtype)
        if tensor.op_type not in op_types and not widens:
            return
        tensor = tensor.inputs[0]
        yield tensor
