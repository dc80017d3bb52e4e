"""Values that a conversion to float16 would turn into infinities."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from ..explain.local import is_stored
from ..facts.types import DOUBLE, FLOAT
from ..solver import Tensor
from ..solving import Solution
from ..values import Ranges, ValueRange
from .findings import Diagnosis, blame

_LARGEST = 65504
_MOST_READ = 2**16
"""Elements of a constant. A check does not read the large weights."""


def past_float16(solution: Solution) -> Iterator[Diagnosis]:
    """A note for each constant, and for each tensor that is the first on its path to be sure to pass the range."""
    ranges = Ranges(solution, most_read=_MOST_READ)
    wide = {name: tensor for name, tensor in solution.tensors.items() if tensor.dtype in (FLOAT, DOUBLE)}
    passing = {tensor: value for tensor in wide.values() if (value := _past(ranges.of(tensor)))}
    alike: dict[tuple[bool, float], list[str]] = {}
    for name, tensor in wide.items():
        if tensor in passing and not any(operand in passing for operand in _operands(tensor)):
            alike.setdefault((is_stored(tensor), passing[tensor]), []).append(name)
    for (is_constant, value), (name, *others) in alike.items():
        node, more = wide[name].producer, f", as do {len(others)} more," if others else ""
        subject = f"the constant '{name}' holds" if is_constant else f"'{name}'{f' of {node}' if node else ''} reaches"
        message = f"{subject} {value:g}{more or ','} past the {_LARGEST} that float16 can hold"
        yield replace(Diagnosis("float16-range", name, message, **blame(node)), constant=name if is_constant else None)


def _operands(tensor: Tensor) -> tuple[Tensor, ...]:
    return tensor.producer.operands if tensor.producer else ()


def _past(found: ValueRange) -> float | None:
    """A finite value beyond the range that some element is sure to reach, unless the tensor is empty."""
    bottom, top = found.sure_ends
    return float(top) if _LARGEST < top < inf else float(bottom) if -inf < bottom < -_LARGEST else None
