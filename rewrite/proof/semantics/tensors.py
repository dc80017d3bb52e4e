"""The tensors of a proof."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from infer.constraints import check_time
from infer.dims import Cond, Dim
from infer.graph import release_mapped_pages

from ...rounding import LEAST_MASK, SUMMING, Source, amplifies_rounding, largest_magnitude
from ..algebra.casts import PRECISION
from ..algebra.numeric import Array
from ..algebra.space import Index, Space
from ..algebra.terms import Term, number
from .patterns import pattern_of

_PARTIAL = frozenset({"Div", "Reciprocal", "Log", "Sqrt", "Pow", "Mod", "Asin", "Acos", "Acosh", "Atanh"})
_SPENDING_MASKS = SUMMING - {"Sum"} | {"RMSNormalization", "Softmax"}
_PIECE = 1 << 22
_serials = count()


def in_pieces(array: Array) -> Iterator[Array]:
    """Its elements in order. Of a mapped weight, only one piece is in memory at a time."""
    flat = array.reshape(-1)
    for start in range(0, flat.size, _PIECE):
        yield np.ascontiguousarray(flat[start : start + _PIECE])
        if flat.size > _PIECE:
            check_time()
            release_mapped_pages()


class TensorFacts(NamedTuple):
    """What the prover itself has established of a tensor, or has been given as a premise."""

    dtype: int = 0
    """0 if it is unknown."""
    dims: Index | None = None
    elements: tuple[Dim | Cond | None, ...] | None = None
    """Of a small integer or bool tensor, in row-major order; None where one is unknown."""
    container: Hashable = None
    """Describes a sequence, a map or an optional. Only shape rules read it."""

    def simplified(self, space: Space) -> TensorFacts:
        dims = self.dims and tuple(map(space.dim, self.dims))
        elements = self.elements and tuple(None if item is None else space.item(item) for item in self.elements)
        return self._replace(dims=dims, elements=elements)


@dataclass(eq=False)
class SymbolicTensor:
    """Its elements are unknown unless it has an `element` function, an `array`, or facts that list them."""

    name: str
    facts: TensorFacts
    inputs: Sequence[SymbolicTensor] = ()
    op_type: str = ""
    element: Callable[[Any, Index], Term] | None = None
    """Takes a Reader and a point."""
    exact_element: Callable[[Any, Index], Term] | None = None
    """As `element`, but with no law of the reals applied to floats."""
    array: Array | None = None
    magnitude: Array | None = None
    """Only for a constant that float arithmetic gave: see `numeric.Evaluated`."""
    members: Sequence[SymbolicTensor] | None = None
    """The tensors in a sequence."""
    is_input: bool = False
    """Of the two sides that are compared."""
    between: tuple[Any, Any] | None = None
    """The range that is stated of such an input."""
    is_in_scores: bool = False
    """A softmax reads it, or a sum of which it is a term."""
    serial: int = field(default_factory=_serials.__next__)
    """Greater than those of its inputs."""

    def __post_init__(self) -> None:
        divisor = self.inputs[-1].array if self.op_type == "Div" else None
        is_total = self.op_type not in _PARTIAL or (divisor is not None and bool(divisor.all()))
        self.defined: bool = is_total and all(x.defined and x.finite for x in self.inputs)
        """Nothing on the way to it makes a NaN or an infinity of ordinary numbers."""
        derived = self.element is not None and all(x.of_sizes for x in self.inputs)
        self.of_sizes: bool = derived or self.array is not None or self.listed is not None
        """Its elements depend on sizes and constants alone."""

    @property
    def dtype(self) -> int:
        return self.facts.dtype

    @property
    def dims(self) -> Index:
        assert self.facts.dims is not None
        return self.facts.dims

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_typed(self) -> bool:
        """Its element type and its rank are known."""
        return bool(self.dtype) and self.facts.dims is not None

    @property
    def is_bool(self) -> bool:
        return self.dtype == TensorProto.BOOL

    @property
    def is_rounded(self) -> bool:
        """Its own operator does float arithmetic."""
        return self.element is not self.exact_element

    @cached_property
    def finite(self) -> bool:
        return self.array is None or all(np.isfinite(piece).all() for piece in in_pieces(self.array))

    @cached_property
    def extremes(self) -> list[tuple[Any, Any]]:
        """The least and the greatest element of each piece of a constant."""
        assert self.array is not None
        return [(piece.min().item(), piece.max().item()) for piece in in_pieces(self.array)]

    @cached_property
    def largest(self) -> float:
        """A bound on the magnitude of its elements, from the few nodes before it."""
        return largest_magnitude(self, _source)

    @cached_property
    def amplifies(self) -> bool:
        """Its operator may turn the last bits of a computed float into a whole step."""
        computed = [at for at, x in enumerate(self.inputs) if x.dtype in PRECISION and x.array is None]
        return any(
            amplifies_rounding("", self.op_type, position, self.dtype, lambda at: self.inputs[at].largest)
            for position in computed
        )

    @property
    def may_be_float(self) -> bool:
        """Or be a container of floats."""
        return self.dtype in PRECISION or not self.dtype

    @cached_property
    def may_hold_mask(self) -> bool:
        """Whether it is a float that a mask's value may have got into, since the last sum or softmax."""
        seen, work = set[SymbolicTensor](), [self]
        while work:
            tensor = work.pop()
            if tensor in seen or tensor.dtype not in PRECISION or tensor.op_type in _SPENDING_MASKS:
                continue
            if tensor.op_type in ("ConstantOfShape", "Log") or not (
                tensor.array is None or tensor.largest < LEAST_MASK
            ):
                return True
            seen.add(tensor)
            work += tensor.inputs
        return False

    @cached_property
    def fill(self) -> Term | None:
        """The one value that all elements of a constant have."""
        if self.array is None or not self.array.size:
            return None
        first = self.array[(0,) * self.array.ndim]
        return None if any((piece != first).any() for piece in in_pieces(self.array)) else self.stored(0)

    @cached_property
    def pattern(self) -> Callable[[Any, Index], Term] | None:
        """The formula of a regular constant, by which it can equal a tensor that is computed from sizes."""
        return None if self.array is None else pattern_of(self.array)

    @cached_property
    def listed(self) -> tuple[Dim | Cond, ...] | None:
        """The elements, if there is a formula for each."""
        elements = self.facts.elements
        known = tuple(item for item in elements or () if item is not None)
        return known if elements is not None and len(known) == len(elements) else None

    def stored(self, offset: int) -> Term:
        assert self.array is not None
        item = self.array.item(offset)
        return number(float(item) if self.dtype in PRECISION else int(item))


def _source(tensor: SymbolicTensor) -> Source[SymbolicTensor]:
    if tensor.array is not None:
        return tensor.array
    return (tensor.op_type, tensor.inputs) if tensor.element else None
