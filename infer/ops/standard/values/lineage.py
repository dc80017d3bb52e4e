"""What a tensor's facts cannot hold, read off the nodes that made it.

A rule that looks here no longer depends on its inputs' facts alone, so its result is not reused for other nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from infer.dims import Dim, Expr
from infer.facts.types import INT32, INT64
from infer.kit.registry import RULES
from infer.solver.site import Site
from infer.solver.tensor import Pending, Tensor

MAX_STEPS = 8
KEEP_ORDER = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
"""The output has the elements of the first input, in the same order."""

_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")
_MAX_COMPARED = 32


def ancestors(tensor: Tensor) -> Iterator[tuple[Site, Tensor]]:
    """The standard nodes behind a tensor, nearest first, each with its first input, which the next one made."""
    tensor.engine.repeatable = False
    for _ in range(MAX_STEPS):
        maker = tensor.producer
        if maker is None or maker.node.domain or not maker.operands:
            return
        tensor = maker.operands[0]
        yield maker, tensor


def counted_dims(tensor: Tensor) -> tuple[Dim, ...]:
    """Dims whose product is the number of elements, which may be known although the rank is not. Waits for them."""
    if tensor.known_rank is None:
        for maker, source in ancestors(tensor):
            if maker.op_type not in KEEP_ORDER:
                raise Pending
            if source.known_rank is not None:
                return source.dims
    return tensor.dims


def common_difference(tensor: Tensor) -> Dim | None:
    """By how much each element of an int64 tensor exceeds the one before it, if that is always the same."""
    if tensor.dtype != INT64:
        return None
    if (step := _listed_difference(tensor)) is not None:
        return step
    for maker, source in ancestors(tensor):
        kind, result = maker.op_type, maker.output
        if kind == "Range":
            delta = maker.input(2).sketch
            return delta.first if delta and isinstance(delta.first, int | Expr) else None
        if kind in ("Add", "Sub"):
            offset = maker.input(1).sketch
            kept = result.dtype == INT64 and offset is not None and offset.uniform and same_count(source, result)
        elif kind == "Cast":
            kept = result.dtype == INT64 and source.dtype in (INT32, INT64)
        else:
            kept = kind in KEEP_ORDER or (kind == "Expand" and same_count(source, result))
        if not kept:
            return None
        if (step := _listed_difference(source)) is not None:
            return step
    return None


def _listed_difference(tensor: Tensor) -> Dim | None:
    elements = tensor.elements or ()
    if None in elements:
        return None
    steps: set[Dim] = {after - before for before, after in pairwise(elements)}
    return steps.pop() if len(steps) == 1 else None


def same_count(first: Tensor, second: Tensor) -> bool:
    return first.known_rank is not None and second.known_rank is not None and first.size == second.size


def same_value(first: Tensor, second: Tensor) -> bool:
    """Whether both come from the same values by the same few operations. False says nothing."""
    pairs = [(first, second)]
    for compared, (a, b) in enumerate(pairs):
        if a is b or _same_constant(a, b):
            continue
        one, other = a.producer, b.producer
        if compared >= _MAX_COMPARED or not (one and other and _same_operation(one, other)):
            return False
        if one.results.index(a) != other.results.index(b):
            return False
        pairs += zip(one.operands, other.operands)
    return True


def _same_constant(first: Tensor, second: Tensor) -> bool:
    state = first.current()
    if state.elements is None or state.dims is None or state != second.current():
        return False
    return all(isinstance(element, int | float | Expr) for element in state.elements)


def _same_operation(one: Site, other: Site) -> bool:
    first, second = ((s.operator, s.op_type, s.node.signature, len(s.operands), len(s.results)) for s in (one, other))
    node = one.node
    pure = (node.domain, node.op_type) in RULES and not node.domain and not node.op_type.startswith(_RANDOM)
    return pure and node.signature is not None and first == second
