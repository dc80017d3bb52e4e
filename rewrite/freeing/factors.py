"""Axes as products of factors in row-major order, each with its length before and after the sizes are freed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from infer.dims import Dim, product


class Factor(NamedTuple):
    old: Dim
    new: Dim

    @property
    def is_freed(self) -> bool:
        return self.old != self.new

    @property
    def is_hidden(self) -> bool:
        """Whether it is freed from 1, so that the old dims do not show where it is."""
        return self.old == 1 and self.is_freed


Factors: TypeAlias = tuple[Factor, ...]
Layout: TypeAlias = list[Factors]
"""The factors of each axis of a tensor."""


def fixed(length: Dim) -> Factor:
    return Factor(length, length)


def old_length(factors: Iterable[Factor]) -> Dim:
    return product([factor.old for factor in factors])


def new_length(factors: Iterable[Factor]) -> Dim:
    return product([factor.new for factor in factors])


def dims_of(layout: Layout) -> list[Dim]:
    return [new_length(factors) for factors in layout]


def has_freed(factors: Iterable[Factor]) -> bool:
    return any(factor.is_freed for factor in factors)


def merged(factors: Iterable[Factor]) -> Factors:
    """The same axis with its fixed neighbours multiplied, so that equal axes have equal factors."""
    result: list[Factor] = []
    for factor in factors:
        if result and not factor.is_freed and not result[-1].is_freed:
            result[-1] = fixed(result[-1].old * factor.old)
        elif factor != fixed(1):
            result.append(factor)
    return tuple(result)


def flat(layout: Sequence[Factors]) -> Factors:
    return merged(factor for factors in layout for factor in factors)


def without(layout: Sequence[Factors], gone: Factor) -> Layout:
    return [merged(factor for factor in factors if factor != gone) for factors in layout]
