"""Evaluating a term that depends on constants alone, for whole grids of indices at once, in double precision."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from infer.dims import Cond, Dim, symbol
from infer.dims.forms import Atom, Comparison, Junction
from infer.graph import MAX_ARRAY_RANK, numpy_type

from .casts import INTEGERS
from .sums import picking
from .terms import BINDERS, Term, TermAtom, Unsupported

MAX_GRID = 2**25
MAX_PRODUCTS = 2**30
EXACT_INTEGERS = 2**53

Array = NDArray[Any]

TRANSCENDENTAL: dict[str, Callable[..., Any]] = {
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh, "acosh": np.arccosh,
    "atanh": np.arctanh, "erf": np.vectorize(math.erf, otypes=[float]),
}  # fmt: skip

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "inf": lambda: np.inf,
    "nan": lambda: np.nan,
    "max": lambda *args: reduce(np.maximum, args),
    "where": lambda test, then, otherwise: np.where(test != 0, then, otherwise),
    "positive": lambda x: x > 0,
    "zero": lambda x, negated: x == 0,
    "picks": lambda position, at, size: (position == at) | (position + size == at),
    "inverse": lambda x: np.divide(1.0, x),
    "quotient": lambda a, b: np.divide(a - np.fmod(a, b), b),
    "integer mean": lambda whole, count: np.trunc(whole / np.maximum(count, 1)),
    "Equal": np.equal, "Less": np.less, "Greater": np.greater,
    "LessOrEqual": np.less_equal, "GreaterOrEqual": np.greater_equal,
    "is infinity": np.isposinf,
    "BitwiseAnd": lambda a, b: a.astype(np.int64) & b.astype(np.int64),
    "BitwiseOr": lambda a, b: a.astype(np.int64) | b.astype(np.int64),
    "BitwiseXor": lambda a, b: a.astype(np.int64) ^ b.astype(np.int64),
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "power": np.power, "floor": np.floor, "rint": np.rint,
    "isnan": np.isnan, "add": np.add, "multiply": np.multiply, "mod": np.mod, "fmod": np.fmod,
    **TRANSCENDENTAL,
}  # fmt: skip


class Evaluated(NamedTuple):
    value: Array
    magnitude: Array
    """What the value would be if no terms cancelled. Rounding errors are proportional to it."""


class Grid:
    """Gives each variable an axis of its own; a later one goes in front."""

    def __init__(self, values: Mapping[str, Any] | None = None, rank: int = 0) -> None:
        self.values, self.rank = dict(values or {}), rank
        self._atoms: dict[TermAtom, Evaluated] = {}

    def extended(self, names: Sequence[str], sizes: Sequence[int]) -> Grid:
        if max(sizes, default=0) > MAX_GRID or self.rank + len(names) > MAX_ARRAY_RANK:
            raise Unsupported("a constant is too large to evaluate")
        grid = Grid(self.values, self.rank + len(names))
        for at, (name, size) in enumerate(zip(names, sizes)):
            grid.values[name] = np.arange(size).reshape([size] + [1] * (grid.rank - at - 1))
        return grid

    def dim(self, dim: Dim) -> Any:
        if isinstance(dim, int):
            return dim
        if not dim.symbols <= self.values.keys():
            raise Unsupported("a constant is read at a place that depends on an unbounded size")
        self._check(dim.symbols)
        return sum(reduce(np.multiply, map(self._dim_atom, monomial), c) for monomial, c in dim.terms) + dim.const

    def _check(self, names: frozenset[str]) -> None:
        if math.prod(np.size(self.values.get(name, 1)) for name in names) > MAX_GRID:
            raise Unsupported("a constant is too large to evaluate")

    def _dim_atom(self, item: Atom) -> Any:
        if item.name:
            return self.values[item.name]
        args = [self.dim(arg) for arg in item.args]
        if item.test is not None:
            return np.where(self.condition(item.test), args[0], args[1])
        if item.kind == "broadcast":
            return reduce(lambda a, b: np.where(a == 1, b, a), args)
        return reduce({"floor": np.floor_divide, "min": np.minimum, "max": np.maximum}[item.kind], args)

    def condition(self, condition: Cond) -> Any:
        if isinstance(condition, Junction):
            return reduce(
                np.logical_and if condition.conjunctive else np.logical_or, map(self.condition, condition.parts)
            )
        return (
            _compared(condition.relation, self.dim(condition.expr)) if isinstance(condition, Comparison) else condition
        )

    def evaluate(self, term: Term, may_underflow: bool = True) -> Evaluated:
        with np.errstate(all="ignore", under="ignore" if may_underflow else "raise"):
            try:
                return self._term(term)
            except FloatingPointError:
                raise Unsupported("a constant is too small to evaluate") from None
            except OverflowError:
                raise Unsupported("a constant is too large to evaluate") from None

    def _term(self, term: Term) -> Evaluated:
        self._check(frozenset().union(*[item.symbols for item in term.atoms()]))
        value = magnitude = np.zeros(())
        for monomial, c in term.parts.items():
            if not float(c):
                raise Unsupported("a constant is too small to evaluate")
            part, size = np.asarray(float(c)), np.asarray(abs(float(c)))
            for item, power in sorted(monomial, key=lambda pair: pair[0].kind == "guard"):
                factor = self._atom(item)
                if item.kind == "guard":
                    part, size = np.where(factor.value, part, 0), np.where(factor.value, size, 0)
                else:
                    part, size = part * factor.value ** float(power), size * factor.magnitude ** float(power)
            value, magnitude = value + part, magnitude + size
        return Evaluated(value, magnitude)

    def _atom(self, item: TermAtom) -> Evaluated:
        if item not in self._atoms:
            self._atoms[item] = self._compute(item)
        return self._atoms[item]

    def _compute(self, item: TermAtom) -> Evaluated:
        self._check(item.symbols)
        if item.kind == "load":
            return self._load(item)
        if item.kind in BINDERS:
            return self._reduce(item)
        args = [self._term(arg) for arg in item.args]
        if item.kind in ("index", "guard"):
            value = self.dim(item.dims[0])
            value = value if item.kind == "index" else _compared(item.tag, value)
        elif item.kind in ("rounded", "truncated", "wrapped"):
            value = _converted(item, args[0])
        elif function := FUNCTIONS.get(item.tag if item.kind in ("commutative", "compared") else item.kind):
            value = function(*[arg.value for arg in args])
        else:
            raise Unsupported(f"{item.kind} cannot be evaluated")
        value = np.asarray(value, np.float64)
        return Evaluated(value, np.abs(value))

    def _load(self, item: TermAtom) -> Evaluated:
        """An offset outside the tensor belongs to a point that a guard hides, or that lies outside the ranges."""
        tensor, offset = item.tag, self.dim(item.dims[0])
        if tensor.array is None:
            raise Unsupported("a term is not constant")
        if not tensor.array.size:
            return Evaluated(np.zeros(()), np.zeros(()))
        value = np.asarray(tensor.array.take(offset, mode="clip"), np.float64)
        if tensor.dtype in INTEGERS and np.abs(value).max(initial=0) >= EXACT_INTEGERS:
            raise Unsupported("an integer is too large to evaluate")
        return Evaluated(
            value, np.abs(value) if tensor.magnitude is None else tensor.magnitude.take(offset, mode="clip")
        )

    def _reduce(self, item: TermAtom) -> Evaluated:
        sizes = [self.dim(size) for size in item.dims]
        if any(np.size(size) != 1 for size in sizes):
            raise Unsupported("the length of a sum is not fixed")
        sizes = [int(np.ravel(size)[0]) for size in sizes]
        if (source := picking(Term({((item, 1),): 1}))) is not None:
            return self._picked(sizes[0], self._term(source[1]).value, source[2])
        inner, body = self.extended(item.tag, sizes), item.args[0]
        if item.kind == "sum" and len(body.parts) == 1 and not body.non_finite and all(sizes):
            [(monomial, c)] = body.parts.items()
            factors = [inner._term(Term({(pair,): 1})) for pair in monomial]
            if all(np.isfinite(factor.value).all() for factor in factors):
                value, magnitude = (inner._contracted(side, sizes) for side in zip(*factors))
                return Evaluated(value * float(c), magnitude * abs(float(c)))
        result = inner._term(body)
        shape = np.broadcast_shapes(result.value.shape, (*sizes, *[1] * self.rank))
        values, magnitudes = (np.broadcast_to(a, shape).reshape(math.prod(sizes), *shape[len(sizes) :]) for a in result)
        if item.kind == "sum":
            return Evaluated(values.sum(0), magnitudes.sum(0))
        if item.kind in ("greatest", "product"):
            value = values.max(0, initial=-np.inf) if item.kind == "greatest" else values.prod(0)
        elif not len(values):
            raise Unsupported("an empty axis has no greatest element")
        else:
            value = values.argmax(0) if item.kind == "argmax" else len(values) - 1 - values[::-1].argmax(0)
        return Evaluated(np.asarray(value, np.float64), np.abs(value))

    def _picked(self, size: int, position: Array, entry: Callable[[Dim], Term]) -> Evaluated:
        """A sum against a unit vector is one look-up."""
        place = np.where(position < 0, position + size, position).astype(np.int64)
        name = f"@picked{len(self.values)}"
        found = Grid({**self.values, name: place}, self.rank)._term(entry(symbol(name)))
        value, magnitude = (np.where((place >= 0) & (place < size), part, 0) for part in found)
        return Evaluated(value, magnitude)

    def _contracted(self, factors: Sequence[Array], sizes: Sequence[int]) -> Array:
        """The product of the factors, summed over the leading axes, without the whole product in memory."""
        shape = np.broadcast_shapes(*[factor.shape for factor in factors], (*sizes, *[1] * self.rank)[: self.rank])
        if math.prod(shape) > MAX_PRODUCTS:
            raise Unsupported("a constant is too large to evaluate")
        operands: list[Any] = [part for axis, size in enumerate(sizes) for part in (np.ones(size), [axis])]
        for factor in factors:
            axes = [axis for axis, size in enumerate(factor.shape, self.rank - factor.ndim) if size != 1]
            operands += [factor.reshape([shape[axis] for axis in axes]), axes]
        kept = [axis for axis in range(len(sizes), self.rank) if shape[axis] != 1]
        result = np.einsum(*operands, kept, optimize=math.prod(shape) > 10_000)
        return np.reshape(result, shape[len(sizes) :])


def _compared(relation: str, value: Any) -> Any:
    return value >= 0 if relation == ">=" else value == 0 if relation == "==" else value != 0


def _converted(item: TermAtom, source: Evaluated) -> Array:
    dtype = numpy_type(item.tag)
    if item.kind == "rounded":
        return source.value.astype(dtype)
    low, high = INTEGERS[item.tag] if item.kind == "truncated" else (-np.inf, np.inf)
    if not np.all((source.magnitude < EXACT_INTEGERS) & (low - 1 < source.value) & (source.value < high + 1)):
        raise Unsupported("an integer is too large to evaluate")
    return source.value.astype(np.int64).astype(dtype)
