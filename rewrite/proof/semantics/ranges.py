"""What all the elements of a tensor lie between, from the semantics of the operators that make it."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, sqrt
from typing import Any

from infer.dims import Condition, Expr
from infer.graph import topological_order

from ..algebra.casts import NUMERIC, PRECISION
from ..algebra.enclosures import Encloser, Enclosure, between, of_type
from ..algebra.space import Space
from ..algebra.terms import Term, Unsupported
from .reader import Mode, Reader, Reading
from .tensors import SymbolicTensor

REARRANGING = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"})
PICKING = frozenset({"Gather", "GatherElements", "GatherND", "Slice", "Split", "Expand", "Tile"})
"""Like those that rearrange, they take all their elements from their first input."""

_SLACK = 2**-20
"""Kernels approximate: ONNX Runtime's Sigmoid and Tanh pass 1 by up to two units in the last place."""

_SMALLEST_ROOT = 2**-63
"""A kernel may take the square of a smaller one for 0."""

_KERNELS = {
    **dict.fromkeys(("Cos", "Erf", "Sin", "Softsign", "Tanh"), between(-1 - _SLACK, 1 + _SLACK)),
    **dict.fromkeys(("Exp", "Softplus"), between(0, inf)),
    "HardSigmoid": between(0, 1),
    "Sigmoid": between(-_SLACK, 1 + _SLACK),
    "Softmax": between(0, 1 + _SLACK),
}
_ADDING = frozenset({"CumSum", "ReduceSum"})
"""In whatever order they add floats, they keep a sign that all have."""


def equal_by_ranges(space: Space, a: Term, b: Term) -> bool:
    """Whether two terms differ only by choices that the ranges of their tensors decide."""
    return _encloser(space, space).equal(a, b)


def range_of(space: Space, tensor: SymbolicTensor) -> Enclosure:
    """It holds of the very numbers that a runtime computes, and says nothing of NaN or of an empty tensor."""
    known = space.enclosures
    for each in topological_order([tensor], lambda each: () if each in known else _sources(each)):
        if each not in known:
            known[each] = _range(space, each)
    found: Enclosure = known[tensor]
    return found


def _encloser(space: Space, inside: Space) -> Encloser:
    return Encloser(inside, lambda tensor: range_of(space, tensor))


def _sources(tensor: SymbolicTensor) -> Sequence[SymbolicTensor]:
    """The tensors whose ranges its own depends on."""
    if tensor.element is None:
        return ()
    if tensor.op_type in REARRANGING | PICKING or (tensor.op_type in _ADDING and tensor.dtype in PRECISION):
        return tensor.inputs[:1]
    return tensor.inputs if tensor.exact_element and tensor.op_type not in _KERNELS else ()


def _range(space: Space, tensor: SymbolicTensor) -> Enclosure:
    whole = Enclosure(0, 1) if tensor.is_bool else of_type(tensor.dtype)
    if tensor.dtype not in NUMERIC or tensor.magnitude is not None:
        return whole
    encloser = _encloser(space, space)
    if tensor.array is not None:
        return encloser.hull([between(*pair) for pair in tensor.extremes] or [whole])
    if tensor.listed and not any(isinstance(item, Condition) for item in tensor.listed):
        return encloser.hull([Enclosure(item + 0, item + 0) for item in tensor.listed])  # type: ignore[operator]
    if tensor.element is None:
        return _stated(tensor.between, whole) if tensor.between else whole
    sources = [range_of(space, source) for source in _sources(tensor)]
    if tensor.op_type in REARRANGING | PICKING | {"Concat"}:
        return encloser.hull(sources)
    if tensor.dtype in PRECISION:
        sources = list(map(encloser.in_numbers, sources))
        if tensor.op_type in _KERNELS:
            return _KERNELS[tensor.op_type]
        if tensor.op_type in _ADDING:
            return between(0 if sources[0].low >= 0 else -inf, 0 if sources[0].high <= 0 else inf)
        if tensor.op_type == "Sqrt":
            low, high = (sqrt(max(end, 0)) for end in sources[0])
            roots = between(low * (1 - _SLACK) if low > _SMALLEST_ROOT else 0, high * (1 + _SLACK))
            return encloser.as_float(roots, tensor.dtype)
    found = _of_any_element(space, tensor) if tensor.exact_element else Enclosure()
    return Enclosure(*[limit if end in (-inf, inf) else end for end, limit in zip(found, whole)])


def _stated(ends: tuple[Any, Any], whole: Enclosure) -> Enclosure:
    low, high = ends
    return Enclosure(
        low if isinstance(low, Expr) else max(between(low, inf).low, whole.low),
        high if isinstance(high, Expr) else min(between(-inf, high).high, whole.high),
    )


def _of_any_element(space: Space, tensor: SymbolicTensor) -> Enclosure:
    if (extended := space.extended(tensor.dims)) is None:
        return Enclosure()
    (inside, point), reading = extended, Reading({tensor}, Mode.EXACT)
    try:
        found = _encloser(space, inside).enclose(Reader(inside, reading).read(tensor, point))
    except Unsupported:
        return Enclosure()
    # The runtime may compute a constant otherwise than the prover did.
    return Enclosure() if reading.read_rounded else found
