"""Upsample, Resize, and the other operators that sample an image."""

from __future__ import annotations

import numpy as np

from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, known_numbers
from ..history import upward

_RENAMED_MODES = {"bilinear": "linear", "bicubic": "cubic"}


@upward(9, "Upsample")
def scales_to_input(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set_input(1, new.constant(form.take("scales"), "float32", "scales"))


@upward(10, "Upsample")
def upsample_as_resize(form: NodeForm, new: ConvertingBuilder) -> list[Value | None] | Value:
    """Its scales are at least 1."""
    if new.opset == 10:
        return new.emit(form.copy(op_type="Resize", opset=10))
    return _asymmetric(new, form.x, form.operand(1), form.attr("mode"), "floor")


@upward(11, "Resize")
def state_coordinates(form: NodeForm, new: ConvertingBuilder) -> Value:
    """In opset 10, the nearest element is the one before on an axis that grows, and the next on one that shrinks."""
    x, scales, mode = form.x, form.operand(1), form.attr("mode")
    factors = known_numbers(scales)
    if mode != "nearest" or (factors is not None and min(factors, default=1) >= 1):
        return _asymmetric(new, x, scales, mode, "floor")
    if factors is None:
        down, up = new.Min(scales, 1.0), new.Max(scales, 1.0)
    elif max(factors) <= 1:
        return _asymmetric(new, x, scales, mode, "ceil")
    else:
        down, up = (new.constant(pick(factors, 1), "float32", "scales") for pick in (np.minimum, np.maximum))
    return _asymmetric(new, _asymmetric(new, x, down, mode, "ceil"), up, mode, "floor")


def _asymmetric(new: ConvertingBuilder, x: Value, scales: Value, mode: str, rounding: str) -> Value:
    nearest = rounding if mode == "nearest" else None
    return new.Resize(x, scales=scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode=nearest)


@upward(13, "Resize")
def leave_out_empty_inputs(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    for position in (1, 2):
        if (value := form.input(position)) and value.size == 0:
            form.set_input(position, None)
    return None


@upward(16, "RoiAlign")
def state_corner_coordinates(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set("coordinate_transformation_mode", "output_half_pixel")


@upward(20, "GridSample")
def rename_mode(form: NodeForm, new: ConvertingBuilder) -> None:
    if "mode" in form.attributes:
        form.set("mode", _RENAMED_MODES.get(form.attr("mode"), form.attr("mode")))
