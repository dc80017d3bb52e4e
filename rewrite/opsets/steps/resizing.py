"""Upsample, Resize, and the other operators that sample an image."""

from __future__ import annotations

import numpy as np

from infer.dims.forms import exact_quotient
from infer.graph import FLOAT

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, known_numbers
from ..history import downward, upward

_COORDINATES = "coordinate_transformation_mode"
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
    if factors is not None and max(factors) <= 1:
        return _asymmetric(new, x, scales, mode, "ceil")
    smaller = _asymmetric(new, x, new.Min(scales, 1.0), mode, "ceil")
    # The runtime copies where no size changes. It would not have if an axis shrinks, so a new axis then grows.
    doubling = new.Add(new.cast(new.Less(new.ReduceMin(scales), 1.0), FLOAT), 1.0)
    growth = new.Concat(doubling, new.Max(scales, 1.0), axis=0)
    return new.Gather(_asymmetric(new, new.Unsqueeze(smaller, axes=[0]), growth, mode, "floor"), 0)


def _asymmetric(new: ConvertingBuilder, x: Value, scales: Value, mode: str, rounding: str) -> Value:
    nearest = rounding if mode == "nearest" else None
    return new.Resize(x, scales=scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode=nearest)


@upward(13, "Resize")
def leave_out_empty_scales(form: NodeForm, new: ConvertingBuilder) -> None:
    """Coordinates that are half a pixel further on are gone too. Rounding them down is rounding to the nearest."""
    if form.attr(_COORDINATES) == "tf_half_pixel_for_nn":
        if (form.attr("mode"), form.attr("nearest_mode")) != ("nearest", "floor"):
            raise Skipped("Resize has no tf_half_pixel_for_nn from opset 13 on")
        form.set(_COORDINATES, "half_pixel")
        form.set("nearest_mode", "round_prefer_ceil")
    if form.operand(2).size == 0:
        form.set_input(2, None)


@downward(19, "Resize")
def check_coordinates(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.attr(_COORDINATES) == "half_pixel_symmetric":
        raise Skipped("Resize has no half_pixel_symmetric before opset 19")


@downward(18, "Resize")
def resize_all_axes(form: NodeForm, new: ConvertingBuilder) -> None:
    axes = [form.from_front(axis) for axis in form.take("axes", [])]
    if not axes:
        return
    if form.attr(_COORDINATES) == "tf_crop_and_resize":
        raise Skipped("Resize crops along all axes before opset 18")
    rank = len(form.dims)
    places = [rank + axes.index(axis) if axis in axes else axis for axis in range(rank)]
    form.set_input(1, None)
    for position in (2, 3):
        if (given := form.input(position)) is None or given.size == 0:
            continue
        if position == 2 and (scales := known_numbers(given)) is not None:
            form.set_input(2, new.constant(np.take([1] * rank + scales, places), "float32", "scales"))
        else:
            unchanged = [1.0] * rank if position == 2 else new.Shape(form.x)
            form.set_input(position, new.Gather(new.Concat(unchanged, given, axis=0), places))


@downward(13, "Resize")
def give_empty_inputs(form: NodeForm, new: ConvertingBuilder) -> None:
    for position in (1, 2):
        if form.input(position) is None:
            form.set_input(position, new.constant([], "float32", "empty"))


@downward(11, "Resize")
def to_fixed_coordinates(form: NodeForm, new: ConvertingBuilder) -> None:
    mode, coordinates, rounding = (form.attr(name) for name in ("mode", _COORDINATES, "nearest_mode"))
    sizes = form.input(3)
    scales = _whole_scales(form, new, sizes) if sizes else form.operand(2)
    factors = known_numbers(scales) or [np.nan]
    if mode == "nearest" and coordinates == "asymmetric":
        fits = all(factor == 1 or rounding == ("floor" if factor > 1 else "ceil") for factor in factors)
        fits = fits and not np.isnan(factors).any()
    elif mode == "nearest" and coordinates in ("half_pixel", "pytorch_half_pixel"):
        fits = rounding.startswith("round") and all(factor % 1 == 0 for factor in factors)
    else:
        fits = (mode, coordinates) == ("linear", "asymmetric")
    if not fits:
        raise Skipped(f"Resize has no such {mode} mode with {coordinates} coordinates before opset 11")
    form.inputs, form.attributes = [form.x, scales], {"mode": mode}


def _whole_scales(form: NodeForm, new: ConvertingBuilder, sizes: Value) -> Value:
    """Any other ratio is rounded as a scale, and may then give another size."""
    factors = []
    for before, after in zip(form.dims, sizes.elements or [None] * len(form.dims)):
        factor = exact_quotient(after, before) if after is not None and before != 0 else None
        if not isinstance(factor, int) or factor < 1:
            raise Skipped("Resize takes no sizes before opset 11, and these are not whole multiples of its input's")
        factors.append(factor)
    return new.constant(factors, "float32", "scales")


@downward(10, "Resize")
def resize_as_upsample(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    if min(known_numbers(form.operand(1)) or [0]) < 1:
        raise Skipped("its scales may be below 1, which those of Upsample cannot be")
    return new.emit(form.copy(op_type="Upsample", opset=9))


@downward(9, "Upsample")
def scales_to_attribute(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set("scales", form.take_input(1))


@upward(16, "RoiAlign")
def state_corner_coordinates(form: NodeForm, new: ConvertingBuilder) -> None:
    form.set(_COORDINATES, "output_half_pixel")


@downward(16, "RoiAlign")
def check_corner_coordinates(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.take(_COORDINATES) != "output_half_pixel":
        raise Skipped("RoiAlign has no half_pixel coordinates before opset 16")


@upward(20, "GridSample")
def rename_mode(form: NodeForm, new: ConvertingBuilder) -> None:
    if "mode" in form.attributes:
        form.set("mode", _RENAMED_MODES.get(form.attr("mode"), form.attr("mode")))


@downward(20, "GridSample")
def restore_mode(form: NodeForm, new: ConvertingBuilder) -> None:
    if len(form.dims) != 4:
        raise Skipped("GridSample takes only images of two dimensions before opset 20")
    if "mode" in form.attributes:
        form.set("mode", {name: old for old, name in _RENAMED_MODES.items()}.get(form.attr("mode"), form.attr("mode")))
