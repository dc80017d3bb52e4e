"""Attributes that became inputs."""

from __future__ import annotations

import sys

import numpy as np

from infer.graph import DOUBLE, FLOAT, INTEGER_RANGES

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, known_numbers
from ..history import downward, upward

REDUCTIONS = (
    "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
    "ReduceSumSquare",
)  # fmt: skip
"""Those whose axes became an input in opset 18. ReduceSum's did in 13."""

_LARGEST = float(np.finfo(np.float32).max)
_KEEP_ONE_ELEMENT = frozenset({"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"})


def _lists_to_inputs(form: NodeForm, new: ConvertingBuilder, *names: str) -> None:
    """They follow the first input, in this order."""
    for position, name in enumerate(names, 1):
        if (numbers := form.take(name)) is not None:
            form.set_input(position, new.constant(numbers, "int64", name))


def _inputs_to_lists(form: NodeForm, *names: str) -> None:
    for position, name in enumerate(names, 1):
        if numbers := form.take_input(position):
            form.set(name, numbers)


@upward(13, "ReduceSum", "Squeeze", "Unsqueeze")
@upward(18, *REDUCTIONS)
def axes_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.attr("axes") and form.op_type != "Unsqueeze":
        form.take("axes")
    _lists_to_inputs(form, new, "axes")


@downward(13, "ReduceSum", "Squeeze", "Unsqueeze")
@downward(18, *REDUCTIONS)
def axes_to_attribute(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    _inputs_to_lists(form, "axes")
    reduces_nothing = form.take("noop_with_empty_axes") or form.op_type == "Unsqueeze"
    if form.attr("axes") or not reduces_nothing:
        return None
    if form.op_type in REDUCTIONS and form.op_type not in _KEEP_ONE_ELEMENT:
        raise Skipped("it has no axes, and runtimes disagree on what it then does to each element")
    return form.x


@upward(10, "Slice")
def bounds_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    _lists_to_inputs(form, new, "starts", "ends", "axes")


@downward(10, "Slice")
def bounds_to_attributes(form: NodeForm, new: ConvertingBuilder) -> None:
    _inputs_to_lists(form, "starts", "ends", "axes", "steps")
    if set(form.take("steps", [1])) != {1}:
        raise Skipped("Slice has no steps before opset 10")


@upward(13, "Split")
def split_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.attr("split"):
        form.take("split")
    _lists_to_inputs(form, new, "split")


@downward(13, "Split")
def split_to_attribute(form: NodeForm, new: ConvertingBuilder) -> list[Value | None] | None:
    sizes = form.input(1)
    if sizes is None or known_numbers(sizes) is not None:
        _inputs_to_lists(form, "split")
        return None
    ends, axes = new.CumSum(sizes, new.constant(0)), new.constant([form.attr("axis")])
    starts = new.Sub(ends, sizes)
    bounds = [[new.part(side, 0, at, at + 1) for side in (starts, ends)] for at in range(len(form.outputs))]
    return [new.Slice(form.x, start, end, axes) for start, end in bounds]


@upward(10, "TopK")
def k_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set_input(1, new.constant([form.take("k")], "int64", "k"))


@downward(10, "TopK")
def k_to_attribute(form: NodeForm, new: ConvertingBuilder) -> None:
    (k,) = form.take_input(1) or [0]
    if not k:
        raise Skipped("its k is 0, which the attribute cannot be")
    form.set("k", k)


@upward(11, "Pad")
def pads_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    _lists_to_inputs(form, new, "pads")
    fill = form.take("value")
    if form.attr("mode") == "constant" and (fill != 0 or np.signbit(fill)):
        form.set_input(2, new.scalar(fill, form.x))


@downward(11, "Pad")
def pads_to_attributes(form: NodeForm, new: ConvertingBuilder) -> None:
    _inputs_to_lists(form, "pads")
    for fill in form.take_input(2) or ():
        if form.x.dtype == DOUBLE and float(np.float32(fill)) != fill:
            raise Skipped(f"its fill {fill} is no float32, as the attribute must be")
        form.set("value", float(fill))


@upward(11, "Clip")
def limits_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    """A limit that was left out is the largest float32, and is now the largest number of the input's type."""
    for position, name in enumerate(("min", "max"), 1):
        if name in form.attributes or form.x.dtype != FLOAT:
            form.set_input(position, new.scalar(form.take(name), form.x))


@downward(11, "Clip")
def limits_to_attributes(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    low, high = _limit(form, 1, -_LARGEST), _limit(form, 2, _LARGEST)
    is_within_float32 = form.x.dtype == FLOAT or (form.x.dtype != DOUBLE and form.input(1) and form.input(2))
    # The runtime refuses attributes that are the wrong way round.
    if not (is_within_float32 and low <= high):
        return _by_max_and_min(form, new)
    for position, name in enumerate(("min", "max"), 1):
        for limit in form.take_input(position) or ():
            form.set(name, float(limit))
    return None


def _limit(form: NodeForm, position: int, default: float) -> float:
    """NaN if it is not known."""
    value = form.input(position)
    return default if value is None else float((known_numbers(value) or [np.nan])[0])


@downward(12, "Clip")
def clip_other_types(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """The runtime has only float32 in earlier versions."""
    return _by_max_and_min(form, new) if form.x.dtype in (DOUBLE, *INTEGER_RANGES) else None


def _by_max_and_min(form: NodeForm, new: ConvertingBuilder) -> Value:
    """A limit that is left out still makes an infinity finite."""
    x = form.x
    for position, op_type, sign in ((1, "Max", -1), (2, "Min", 1)):
        limit = form.input(position)
        if limit is None and x.dtype not in INTEGER_RANGES:
            limit = new.scalar(sign * (sys.float_info.max if x.dtype == DOUBLE else _LARGEST), x)
        x = x if limit is None else new.op(op_type, x, limit)
    return x


@upward(10, "Dropout")
@upward(12, "Dropout")
@downward(10, "Dropout")
def drop_ratio(form: NodeForm, new: ConvertingBuilder) -> None:
    """Outside training, a Dropout copies its input whatever its ratio."""
    if any(form.outputs[1:]):
        raise Skipped("its mask is used, and has no defined value before opset 12")
    del form.outputs[1:]
    if new.opset >= 12:
        form.take("ratio")


@downward(12, "Dropout")
def dropout_as_copy(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    training = form.input(2)
    if training is not None and known_numbers(training) != [False]:
        raise Skipped("it may be in training mode, which no input turns on before opset 12")
    return [form.x, new.Expand(new.constant(True), new.Shape(form.x)) if any(form.outputs[1:]) else None]


@upward(20, "DFT")
def axis_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    """The default was 1 and is now -2."""
    form.set_input(2, new.constant(form.take("axis"), "int64", "axis"))


@downward(20, "DFT")
def axis_to_attribute(form: NodeForm, new: ConvertingBuilder) -> None:
    (axis,) = form.take_input(2) or [-2]
    form.set("axis", axis)
