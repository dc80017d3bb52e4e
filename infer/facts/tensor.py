"""What is known of one tensor: in part (`InferenceFact`) or with its type and all dims (`TypedFact`)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..dims import Cond, Condition, Dim, Expr, all_of, any_of, eq, evaluate, product, substitute_in, symbols_of
from ..dims.expr import TooManyTerms
from ..dims.parsing import Names
from ..dims.univariate import solutions
from ..errors import ConflictError, NotTypedError, UsageError
from .display import ShownAsText
from .lattice import Element, equality, simplest
from .parsing import parse_factoids
from .shapes import ShapeFactoid, parse_size
from .types import DTypeLike, TypeFactoid, numpy_type, type_bits, type_number
from .values import ValueFactoid, is_constant

ShapeLike: TypeAlias = "Iterable[Dim | str | EllipsisType | None]"


@dataclass(frozen=True, repr=False)
class InferenceFact(ShownAsText):
    """A type, a shape and a value factoid. `InferenceFact()` knows nothing."""

    type: TypeFactoid = field(default_factory=TypeFactoid)
    shape: ShapeFactoid = field(default_factory=ShapeFactoid)
    value: ValueFactoid = field(default_factory=ValueFactoid)

    @staticmethod
    def of(dtype: DTypeLike | None = None, shape: ShapeLike | None = None) -> InferenceFact:
        """As in `InferenceFact.of("float32", ["batch", 3, None, ...])`."""
        fact = InferenceFact() if dtype is None else InferenceFact().with_type(dtype)
        return fact if shape is None else fact.with_shape(shape)

    @staticmethod
    def from_array(array: ArrayLike) -> InferenceFact:
        """The fact of a constant."""
        data = np.asarray(array)
        fact = InferenceFact.of(data.dtype, data.shape)
        return fact if data.dtype.kind == "c" else replace(fact, value=ValueFactoid(_elements(data)))

    @staticmethod
    def parse(text: str) -> InferenceFact:
        """Reads what `str` writes, and the other usual spellings of a type and a shape."""
        return parse_fact(text)

    @property
    def dtype(self) -> int | None:
        return self.type.concretize()

    @property
    def rank(self) -> int | None:
        return self.shape.rank

    @property
    def dims(self) -> tuple[Dim | None, ...] | None:
        """None if the rank is unknown."""
        return None if self.shape.open else self.shape.dims

    def with_type(self, dtype: DTypeLike) -> InferenceFact:
        """A value of another type is dropped."""
        fact = replace(self, type=TypeFactoid(type_number(dtype)))
        return fact if self.dtype in (None, fact.dtype) else fact.without_value()

    def with_shape(self, shape: ShapeLike) -> InferenceFact:
        """Elements that do not fit the new shape are dropped."""
        given = list(shape)
        is_open = bool(given) and given[-1] is ...
        fact = replace(self, shape=ShapeFactoid(tuple(map(_dim, given[: len(given) - is_open])), is_open))
        return fact.without_value() if _fits(fact.value, fact.shape) is False else fact

    def with_value(self, array: ArrayLike) -> InferenceFact:
        """Also sets the shape; the elements take this fact's type if it has one."""
        return self.from_array(np.asarray(array, numpy_type(self.dtype) if self.dtype else None))

    def without_type(self) -> InferenceFact:
        return replace(self, type=TypeFactoid())

    def without_shape(self) -> InferenceFact:
        return replace(self, shape=ShapeFactoid())

    def without_value(self) -> InferenceFact:
        return replace(self, value=ValueFactoid())

    def unify(self, other: InferenceFact, equations: list[Cond] | None = None) -> InferenceFact:
        """The meet; raises ConflictError. What must hold of the symbols is appended to `equations`."""
        shape = self.shape.unify(other.shape, equations)
        left, right, implied = self.value, other.value, list[Cond]()
        if left.fill is not None and right.fill is not None:
            # Any two fills describe an empty tensor. Without dims to state that by, the meet forgets one of them.
            dims, counts = shape.concretize(), [len(v.elements) for v in (left, right) if v.elements is not None]
            empty = not all(counts) if counts else dims is None or eq(product(dims), 0)
            implied.append(any_of(empty, equality(left.fill, right.fill)))
            fill = simplest(left.fill, right.fill)
            left, right = replace(left, fill=fill), replace(right, fill=fill)
        value = left.unify(right, equations)
        implied.append(_fits(value, shape))
        if any(condition is False for condition in implied):
            raise ConflictError(f"{self} is not {other}")
        if equations is not None:
            equations += [condition for condition in implied if condition is not True]
        return InferenceFact(self.type.unify(other.type), shape, value)

    def compatible_with(self, other: InferenceFact) -> bool:
        """False if no tensor can meet both. True is no proof that one can."""
        equations: list[Cond] = []
        try:
            self.unify(other, equations)
        except ConflictError:
            return False
        return _possible(equations)

    def concretize(self) -> NDArray[Any] | None:
        """The array, if this is the fact of a constant."""
        dims = self.shape.concretize()
        if not self.dtype or dims is None or any(isinstance(dim, Expr) for dim in dims):
            return None
        shape, dtype = [evaluate(dim, {}) for dim in dims], numpy_type(self.dtype)
        if (elements := self.value.concretize()) is not None:
            return np.array(elements, dtype).reshape(shape)
        return np.broadcast_to(np.array(self.value.fill, dtype), shape) if is_constant(self.value.fill) else None

    def matches(self, array: ArrayLike, sizes: Mapping[str, int] | None = None) -> bool:
        """Whether a real array meets this fact. A symbol that `sizes` lacks may be any one size.

        False is always certain. True is certain if the dims give away those symbols one at a time.
        """
        data = np.asarray(array)
        if self.dtype not in (None, type_number(data.dtype)) or data.ndim < len(self.shape.dims):
            return False
        if self.rank not in (None, data.ndim):
            return False
        gaps = [dim - size for dim, size in zip(self.shape.dims, data.shape) if dim is not None]
        equations = [eq(*pair) for pair in combinations([0, *gaps], 2)]
        if self.value != ValueFactoid():
            actual = _elements(data)
            claimed = [self.value.fill] * len(actual) if self.value.elements is None else self.value.elements
            equations.append(len(claimed) == len(actual))
            # A formula that fills a large tensor is compared once with each integer that occurs.
            pairs = dict.fromkeys(zip(claimed, actual)) if data.dtype.kind in "iub" else zip(claimed, actual)
            equations += [equality(a, b) for a, b in pairs if a is not None]
        equations += self.value.keeps_range(data)
        given = {name: int(size) for name, size in (sizes or {}).items()}
        return _possible([substitute_in(equation, given) for equation in equations])

    def to_typed(self) -> TypedFact:
        dims = self.shape.concretize()
        if not self.dtype or dims is None:
            lacking = "element type" if not self.dtype else "rank" if self.shape.open else None
            raise NotTypedError(
                f"{self} is not yet typed: its {lacking or f'dim {self.shape.dims.index(None)}'} is unknown"
            )
        return TypedFact(self.dtype, dims, self.value)

    def __str__(self) -> str:
        value = str(self.value)
        return f"{self.type}{self.shape}" + ("" if value == "?" else f" = {value}")


@dataclass(frozen=True, repr=False)
class TypedFact(ShownAsText):
    """A known element type and known dims, which may be symbolic."""

    dtype: int
    dims: tuple[Dim, ...]
    value: ValueFactoid = field(default_factory=ValueFactoid)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def constant(self) -> NDArray[Any] | None:
        """The array, if it is the same in every run."""
        return self.to_inference().concretize()

    @property
    def uniform(self) -> Element:
        """The value that all elements have; None if they differ or are unknown."""
        elements = self.value.elements
        return elements[0] if elements and len(set(elements)) == 1 else self.value.fill

    @property
    def size_in_bytes(self) -> Dim | None:
        """Packed as ONNX stores it; None for strings, and where the formula would be too long."""
        bits = type_bits(self.dtype)
        try:
            return None if bits is None else (product(self.dims) * bits + 7) // 8
        except TooManyTerms:
            return None

    def to_inference(self) -> InferenceFact:
        return InferenceFact(TypeFactoid(self.dtype), ShapeFactoid(self.dims, False), self.value)

    def __str__(self) -> str:
        return str(self.to_inference())


def parse_fact(text: str, names: Names | None = None) -> InferenceFact:
    """`names` says what the names in the text mean; by default each is a symbol."""
    return InferenceFact(*parse_factoids(text, names))


def _dim(given: Dim | str | EllipsisType | None) -> Dim | None:
    if isinstance(given, EllipsisType):
        raise UsageError("`...` can only end a shape")
    if given is None or isinstance(given, Expr):
        return given
    return parse_size(given) if isinstance(given, str) else int(given) if given >= 0 else None


def _fits(value: ValueFactoid, shape: ShapeFactoid) -> Cond:
    dims = shape.concretize()
    return dims is None or value.elements is None or eq(product(dims), len(value.elements))


def _elements(data: NDArray[Any]) -> tuple[Element, ...]:
    elements = [e.decode(errors="surrogateescape") if isinstance(e, bytes) else e for e in data.ravel().tolist()]
    # One NaN object, so that a fact with a NaN equals itself.
    return tuple(math.nan if element != element else element for element in elements)


def _possible(equations: list[Cond]) -> bool:
    """False if the equations, taken one symbol at a time, have no solution."""
    while True:
        equations = [equation for equation in equations if equation is not True]
        if any(equation is False for equation in equations):
            return False
        fixed = {}
        for name in {name for equation in equations for name in symbols_of(equation)}:
            own = all_of(*[equation for equation in equations if symbols_of(equation) == {name}])
            sizes = solutions(own) if isinstance(own, Condition) else None
            if own is False or (sizes is not None and not sizes):
                return False
            if sizes and sizes.low == sizes.high:
                fixed[name] = sizes.low
        if not fixed:
            return True
        equations = [substitute_in(equation, fixed) for equation in equations]
