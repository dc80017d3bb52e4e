"""The masks of a block as the one bias that a kernel takes.

A query whose keys are all hidden gets the mean of the values under a finite mask, and NaN under `-inf`, which a guard
turns into zeros. The standard's kernel gives it zeros from ONNX Runtime 1.27 or so on, for `-inf` and for the lowest
float alike, and earlier releases do not. So no kernel is given either number: the mask is rebuilt with `HIDDEN`, on
which all agree, and where the original gives zeros the result is multiplied by 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from infer.dims import Dim, eq, product
from rewrite import Builder, Match, Value
from rewrite.kit import BROADCASTING, VIEWS, decline

from .blocks import AttentionBlock, MaskStep
from .layouts import AxisRole
from .operands import KernelOperands, sizes, with_dims

LOWEST = float(np.finfo(np.float32).min)
HIDDEN = LOWEST / 2
"""It swallows any score, and two such masks still add up to a finite number."""

_LEAST_FILL = -10_000.0
_CARRYING = BROADCASTING | VIEWS | {"Cast", "Concat", "Expand", "Pad", "Slice", "Split", "Tile", "Transpose", "Trilu"}
"""The number that hides a key gets through these."""


class KernelMask(NamedTuple):
    bias: Value | None
    """Its dims are `[batch or 1, heads or 1, queries, keys]`."""
    has_keys: Value | None = None
    """What the result is to be multiplied by: 1 for a query that sees a key, and else 0. Its last dim is 1."""


def kernel_mask(m: Match, new: Builder, block: AttentionBlock, operands: KernelOperands, finite: bool) -> KernelMask:
    """Unless it must be `finite`, the mask keeps its numbers where no guard depends on them."""
    if not block.masking:
        return KernelMask(None)
    floats = [value for step in block.masking for value in _carried(step.fill or step.value)]
    may_give_nan = any(_least(value) == -inf for value in floats)
    is_zeroed, is_of_data = may_give_nan and block.is_guarded, any(depends_on_data(x.value) for x in block.masking)
    if finite and may_give_nan and is_of_data and not is_zeroed:
        decline("a query whose keys are all hidden gets NaN, which Attention does not give in every runtime")
    if finite and (given := next((value for value in floats if _is_given(value)), None)):
        decline(f"'{given.name}' may hold -inf or the lowest float, on which releases of ONNX Runtime disagree")
    remade = _Rebuilder(new) if finite or is_zeroed else lambda value: value
    bias = None
    for step in block.masking:
        bias = _after_step(m, new, operands, step, bias, remade)
    assert bias is not None
    bias, has_keys = _for_each_query_and_key(m, new, operands, bias), None
    if is_zeroed and is_of_data:
        has_keys = new.ReduceMax(new.Cast(new.Greater(bias, HIDDEN), to=TensorProto.FLOAT), axes=[-1])
    return KernelMask(bias, has_keys)


def _for_each_query_and_key(m: Match, new: Builder, operands: KernelOperands, bias: Value) -> Value:
    """The kernels broadcast a mask over the batch and the heads alone."""
    queries, fresh = (source.length(AxisRole.POSITION) for source in (operands.queries, operands.keys))
    keys = fresh + ((operands.pasts[0].dims or ())[2] if operands.pasts else 0)
    copies = [1 if m.knows(eq(has, wanted)) else wanted for has, wanted in zip((bias.dims or ())[-2:], (queries, keys))]
    return bias if copies == [1, 1] else new.Expand(bias, sizes(m, new, operands, copies))


def _after_step(
    m: Match,
    new: Builder,
    operands: KernelOperands,
    step: MaskStep,
    bias: Value | None,
    remade: Callable[[Value], Value],
) -> Value:
    if step.fill is None:
        term = _in_four_axes(m, new, operands, remade(step.value), step)
        term = term if step.scale == 1 else new.Mul(term, step.scale)
        return term if bias is None else new.Add(bias, term)
    fill = step.fill.uniform
    if not isinstance(fill, float) or not fill * step.scale <= _LEAST_FILL:
        decline(f"its scores are replaced by '{step.fill.name}', which is not known to hide them")
    # A score that is replaced is gone, so a bias that stands for that must swallow it.
    hidden = remade(step.fill) if fill <= LOWEST else new.constant(HIDDEN)
    choices = [new.constant(0.0) if bias is None else bias, hidden]
    test = _in_four_axes(m, new, operands, step.value, step)
    return new.Where(test, *(choices if step.keeps else choices[::-1]))


def _in_four_axes(m: Match, new: Builder, operands: KernelOperands, mask: Value, step: MaskStep) -> Value:
    """For a tensor with the dims of the step's. It is copied only along an axis that it shares in part."""
    scores, dims, spans = step.dims, _aligned_dims(step), _batch_and_head_axes(step.dims, operands.heads)
    is_shared = [all(dims[axis] == 1 for axis in span) for span in spans]
    copies: list[Dim] = [1] * len(scores)
    for span, shared in zip(spans, is_shared):
        for axis in span:
            copies[axis] = 1 if shared or dims[axis] == scores[axis] else scores[axis]
    if any(count != 1 for count in copies):
        mask = new.Expand(mask, sizes(m, new, operands, copies))
    leading = [1 if is_shared[0] else operands.batch, 1 if is_shared[-1] else operands.heads]
    return with_dims(m, new, operands, mask, [*leading, *dims[-2:]])


def differs_by_head(step: MaskStep, heads: int) -> bool:
    """Whether the kernel would get a mask for each head."""
    return any(_aligned_dims(step)[axis] != 1 for axis in _batch_and_head_axes(step.dims, heads)[-1])


def _aligned_dims(step: MaskStep) -> list[Dim]:
    """Those of the mask, at the rank of the scores."""
    dims = step.value.dims
    if dims is None:
        decline(f"the rank of the mask '{step.value.name}' is not known")
    return [*[1] * (len(step.dims) - len(dims)), *dims]


def _batch_and_head_axes(scores: Sequence[Dim], heads: int) -> list[range]:
    """The axes of the batch, and those of the heads. They are one range if an axis has a part of each."""
    groups = len(scores) - 2
    cuts = [axis for axis in range(groups + 1) if product(scores[axis:groups]) == heads]
    return [range(cuts[0]), range(cuts[0], groups)] if cuts else [range(groups)]


class _Rebuilder:
    """Makes a float tensor anew, with `HIDDEN` for each lower number that it is made of."""

    def __init__(self, new: Builder) -> None:
        self._new, self._made = new, dict[Value, Value]()

    def __call__(self, value: Value) -> Value:
        if value not in self._made:
            self._made[value] = self._remade(value)
        return self._made[value]

    def _remade(self, value: Value) -> Value:
        new, node = self._new, value.node
        if _least(value) <= LOWEST:
            if node is None:
                return new.constant(np.maximum(value.array, np.float32(HIDDEN)))  # type: ignore[arg-type]
            return new.like(node, *node.inputs, value=np.array([HIDDEN], np.float32))
        if node is None or not _carries(value) or len(node.outputs) > 1:
            return value
        inputs = [operand and self(operand) for operand in node.inputs]
        return value if inputs == node.inputs else new.like(node, *inputs)


def _carries(value: Value) -> bool:
    return value.dtype == TensorProto.FLOAT and value.node is not None and value.node.operator in _CARRYING


def _carried(mask: Value) -> Iterator[Value]:
    """The float tensors whose elements may get into the mask as they are."""
    seen, work = {mask}, [mask]
    while work:
        value = work.pop()
        if value.dtype == TensorProto.FLOAT:
            yield value
        if value.node is not None and _carries(value):
            work += [operand for operand in value.node.operands if operand not in seen]
            seen.update(value.node.operands)


def _least(value: Value) -> float:
    """The least element of a float constant or of a ConstantOfShape; 0 for any other tensor."""
    if value.dtype != TensorProto.FLOAT:
        return 0.0
    if value.made_by("ConstantOfShape"):
        return value.uniform or 0.0
    array = value.array
    return 0.0 if array is None else float(array.min(initial=0))


def _is_given(value: Value) -> bool:
    """Whether the caller supplies it, or it comes from where its numbers cannot be seen."""
    return not value.is_constant and (value.node is None or value.node.operator in ("If", "Loop", "Log"))


def depends_on_data(mask: Value) -> bool:
    """As opposed to the sizes of the inputs alone."""
    seen, work = {mask}, [mask]
    while work:
        value = work.pop()
        if value.is_constant or value.uniform is not None or value.made_by("Shape", "Size"):
            continue
        if value.node is None or value.node.operator in ("If", "Loop", "Scan"):
            return True
        work += [operand for operand in value.node.operands if operand not in seen]
        seen.update(value.node.operands)
    return False
