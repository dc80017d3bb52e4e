"""Attributes that became inputs."""

from __future__ import annotations

import numpy as np

from infer.graph import FLOAT, numpy_type

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dtype_of
from ..history import upward

REDUCTIONS = (
    "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
    "ReduceSumSquare",
)  # fmt: skip
"""Those whose axes became an input in opset 18. ReduceSum's did in 13."""


def _lists_to_inputs(form: NodeForm, new: ConvertingBuilder, *names: str) -> None:
    """They follow the first input, in this order."""
    for position, name in enumerate(names, 1):
        if (numbers := form.take(name)) is not None:
            form.set_input(position, new.constant(numbers, "int64", name))


@upward(13, "ReduceSum", "Squeeze", "Unsqueeze")
@upward(18, *REDUCTIONS)
def axes_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.attr("axes") and form.op_type != "Unsqueeze":
        form.take("axes")
    _lists_to_inputs(form, new, "axes")


@upward(10, "Slice")
def bounds_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    _lists_to_inputs(form, new, "starts", "ends", "axes")


@upward(13, "Split")
def split_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.attr("split"):
        form.take("split")
    _lists_to_inputs(form, new, "split")


@upward(18, "Split")
def count_parts(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.input(1) is None:
        form.set("num_outputs", len(form.outputs))


@upward(10, "TopK")
def k_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set_input(1, new.constant([form.take("k")], "int64", "k"))


@upward(11, "Pad")
def pads_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    _lists_to_inputs(form, new, "pads")
    fill = form.take("value")
    if form.attr("mode") == "constant" and (fill != 0 or np.signbit(fill)):
        form.set_input(2, _scalar_like(form, new, fill, "value"))


@upward(11, "Clip")
def limits_to_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    """A limit that was left out is the largest float32, and is now the largest number of the input's type."""
    for position, name in enumerate(("min", "max"), 1):
        if name in form.attributes or form.x.dtype != FLOAT:
            form.set_input(position, _scalar_like(form, new, form.take(name), name))


def _scalar_like(form: NodeForm, new: ConvertingBuilder, number: float, name: str) -> Value:
    with np.errstate(over="ignore"):
        return new.constant(np.array(number).astype(numpy_type(dtype_of(form.x))), name=name)


@upward(10, "Dropout")
@upward(12, "Dropout")
def drop_ratio(form: NodeForm, new: ConvertingBuilder) -> None:
    """Outside training, a Dropout copies its input whatever its ratio."""
    if any(form.outputs[1:]):
        raise Skipped("its mask is used, and has no defined value before opset 12")
    del form.outputs[1:]
    if new.opset >= 12:
        form.take("ratio")


@upward(20, "DFT")
def axis_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    """The default was 1 and is now -2."""
    form.set_input(2, new.constant(form.take("axis"), "int64", "axis"))
