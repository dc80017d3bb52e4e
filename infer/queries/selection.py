"""Choosing tensors by name, operator, symbol or what is unknown of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..dims import symbols_of
from ..solving import Solution, no_such, tensors_named
from .gaps import is_known


def find(
    solution: Solution, patterns: Sequence[str], op_types: Collection[str], symbols: Collection[str], unknown: bool
) -> list[str]:
    tensors = solution.tensors
    chosen = {name for pattern in patterns for name in tensors_named(solution, pattern)} if patterns else tensors.keys()
    present = sorted({tensor.producer.op_type for tensor in tensors.values() if tensor.producer})
    for op_type in op_types:
        if op_type.casefold() not in map(str.casefold, present):
            raise no_such("operator of this model", op_type, present)
    operators = {op_type.casefold() for op_type in op_types}
    vocabulary = solution.vocabulary()
    wanted = {name for text in symbols for name in symbols_of(solution.store.simplify(vocabulary.size(text)))}
    return [
        name
        for name, tensor in tensors.items()
        if name in chosen
        and (not operators or (tensor.producer and tensor.producer.op_type.casefold() in operators))
        and (not symbols or any(wanted & symbols_of(dim) for dim in tensor.current().dims or ()))
        and not (unknown and is_known(tensor))
    ]
