"""Seeded choices of types, shapes and numbers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from math import prod
from random import Random
from types import CodeType, FunctionType
from typing import Any

from onnx import TensorProto, defs

from ...ir.constants import Array
from ...patch.definition import Rule
from .draft import Size, TensorType, as_array

RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5)
SYMBOLS = "ABCDEFGH"
TYPES = {
    TensorProto.FLOAT: 30,
    TensorProto.INT64: 6,
    TensorProto.INT32: 2,
    TensorProto.DOUBLE: 2,
    TensorProto.FLOAT16: 2,
    TensorProto.BOOL: 2,
    TensorProto.UINT8: 1,
    TensorProto.INT8: 1,
}
"""Each with how often it is drawn."""

_NUMBERS = (0, 1, 1, -1, 2, 2, 3, -2, 0.5, -0.5, 0.25, 6)
_RARE_NUMBERS = (-7, 300, 100_000, -100_000, 2**-10, 1 + 2**-7)
_MOST_ELEMENTS = 2048
_MOST_LITERALS = 16


def _literals(action: Callable[..., object]) -> Iterator[object]:
    """The literals in a function, and in the functions and constants of its own module that it names."""
    work: list[object] = [action]
    seen: set[object] = set()
    scope = getattr(action, "__globals__", {})
    while work:
        item = work.pop()
        if isinstance(item, FunctionType) and item.__globals__ is scope and item not in seen:
            seen.add(item)
            work += [item.__code__, *inspect.getclosurevars(item).nonlocals.values()]
        elif isinstance(item, CodeType):
            work += [*item.co_consts, *[scope[name] for name in item.co_names if name in scope]]
        elif isinstance(item, tuple | frozenset | list | set) and len(item) <= _MOST_LITERALS:
            work += sorted((part for part in item if isinstance(part, int | float | str)), key=repr)
        else:
            yield item


class Chooser(Random):
    """Random choices for the instances of one rule, seeded by its name.

    The numbers and operator names in the code of the rule are drawn too, as it is likely to test for them.
    """

    def __init__(self, rule: Rule) -> None:
        super().__init__(rule.name)
        literals = list(dict.fromkeys(item for item in _literals(rule.action) if type(item) in (int, float, str)))
        self.rule_numbers = [item for item in literals if isinstance(item, int | float) and abs(item) < 2**62]
        self.rule_operators = [item for item in literals if isinstance(item, str) and item.isalnum() and defs.has(item)]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def one_of(self, *options: Any) -> Any:
        return self.choice(options)

    def number(self) -> float:
        if self.rule_numbers and self.chance(0.3):
            number = self.choice(self.rule_numbers)
            return self.choice((number, number, number, number + 1, number - 1, number / 2, number * 2))
        return self.choice(_RARE_NUMBERS if self.chance(0.08) else _NUMBERS)

    def integer(self, *usual: int) -> int:
        if self.rule_numbers and self.chance(0.2):
            return int(self.choice(self.rule_numbers)) + self.choice((0, 0, 0, 1, -1))
        return self.choice(usual)

    def dtype(self, allowed: Callable[[int], bool] = lambda dtype: True) -> int:
        """One of the usual types that is allowed, or float if none is."""
        options = [dtype for dtype in TYPES if allowed(dtype)] or [TensorProto.FLOAT]
        return self.choices(options, [TYPES[dtype] for dtype in options])[0]

    def size(self) -> Size:
        return self.choice(SYMBOLS) if self.chance(0.5) else self.choice((1, 1, 2, 2, 3, 4, 6))

    def dims(self, rank: int) -> tuple[Size, ...]:
        """Where all axes are alike, shapes cannot give away a rule that confuses them."""
        if self.chance(0.35):
            return tuple(SYMBOLS[:rank])
        if self.chance(0.3):
            return (self.one_of("A", "A", 2, 3),) * rank
        return tuple(SYMBOLS[axis] if self.chance(0.35) else self.size() for axis in range(rank))

    def tensor_type(self) -> TensorType:
        return TensorType(self.dtype(), self.dims(self.choice(RANKS)))

    def broadcastable(self, dims: Sequence[Size]) -> tuple[Size, ...]:
        """A shape that broadcasts with `dims`, now and then to more than they are."""
        dims = tuple(dims)
        axis = self.randrange(len(dims) or 1)
        trailing_ones = (1,) * (len(dims) - axis - 1)
        one_axis = (*dims[axis : axis + 1], *trailing_ones)
        larger = tuple(self.size() if dim == 1 else dim for dim in dims)
        mixed = tuple(self.one_of(1, dim) for dim in dims)
        ones = (1,) * self.randint(1, len(dims) + 1)
        # The size of one axis on another catches a rule that takes any bias to be one for each channel.
        borrowed = one_axis
        if dims and isinstance(dims[axis], str):
            fixed_sizes = [dim for dim in dims if isinstance(dim, int) and dim > 1] or [2]
            borrowed = (self.choice(fixed_sizes), *trailing_ones)
        higher = (self.size(), *mixed)
        shapes = [(), (), dims, dims, dims[axis:], one_axis, one_axis, mixed, ones, larger, borrowed, borrowed, higher]
        return self.choice(shapes)

    def fixed_shape(self, dims: Sequence[Size]) -> tuple[int, ...]:
        """A shape for a constant, with a small number in place of each symbol."""
        chosen = {dim: self.one_of(1, 1, 2, 3) for dim in dims}
        shape = tuple(dim if isinstance(dim, int) else chosen[dim] for dim in dims)
        return shape if prod(shape) <= _MOST_ELEMENTS else (1,) * len(shape)

    def array(self, dtype: int, shape: Sequence[int]) -> Array:
        """Full of one number, or of numbers that differ and are mostly positive, as a variance must be."""
        size = prod(shape)
        if size <= 1 or self.chance(0.2):
            return as_array([self.number()] * size, dtype).reshape(shape)
        if dtype == TensorProto.BOOL:
            return as_array([self.chance(0.5) for _ in range(size)], dtype).reshape(shape)
        low = self.one_of(4, 4, -15)
        return as_array([self.randint(low, 23) / 4 for _ in range(size)], dtype).reshape(shape)
