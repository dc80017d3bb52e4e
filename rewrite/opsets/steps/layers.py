"""Normalizations, pools and products."""

from __future__ import annotations

from operator import gt

from infer.dims import eq
from infer.graph import DOUBLE, FLOAT

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dims_of, dtype_of
from ..history import downward, upward
from .definitions import by_schema


@upward(9, "BatchNormalization")
def drop_spatial(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """With `spatial=0`, each element of a sample is a channel."""
    if form.take("spatial"):
        return None
    check_inference(form, new)
    new.rounds = True
    parameters = [new.Reshape(value, [-1]) for value in form.inputs[1:]]
    flat = new.BatchNormalization(new.Flatten(form.x), *parameters, **form.attributes)
    return new.Reshape(flat, new.Shape(form.x), allowzero=1)


@downward(9, "BatchNormalization")
@upward(14, "BatchNormalization")
@downward(14, "BatchNormalization")
def check_inference(form: NodeForm, new: ConvertingBuilder) -> None:
    if len(form.outputs) > 1 or form.attr("training_mode"):
        raise Skipped("it is in training mode, whose outputs changed with opset 14")


@upward(21, "GroupNormalization")
def parameters_for_each_channel(form: NodeForm, new: ConvertingBuilder) -> None:
    """They were for each group. The statistics were in the input's type, and are now in float32 unless it says so."""
    repeats = new.Unsqueeze(new.Div(new.size(form.x, 1), form.attr("num_groups")), axes=[0])
    for position in (1, 2):
        column = new.Unsqueeze(form.operand(position), axes=[1])
        form.set_input(position, new.Reshape(new.Expand(column, repeats), [-1]))
    if dtype_of(form.x) != FLOAT:
        form.set("stash_type", form.x.dtype)


# The version of opset 18 is deprecated, so that onnx's checker refuses it.
downward(21, "GroupNormalization")(by_schema)


@downward(17, "LayerNormalization")
@downward(23, "RMSNormalization")
def normalization_by_formula(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    """The schema's body takes the variance as a difference of two means, which cancels where the kernel does not."""
    new.rounds = True
    dtype, axis = dtype_of(form.x), form.attr("axis")
    axes = list(range(axis if axis < 0 else axis - len(form.dims), 0))
    x, mean = new.cast(form.x, DOUBLE if dtype == DOUBLE else FLOAT), None
    if form.op_type == "LayerNormalization":
        mean = new.ReduceMean(x, axes=axes)
        x = new.Sub(x, mean)
    deviation = new.Sqrt(new.Add(new.ReduceMean(new.Mul(x, x), axes=axes), form.attr("epsilon")))
    y = new.Mul(new.cast(new.Div(x, deviation), dtype_of(form.operand(1))), form.operand(1))
    if (bias := form.input(2)) is not None:
        y = new.Add(y, bias)
    if mean is None or not any(form.outputs[1:]):
        return [y]
    return [y, *[new.cast(value, form.attr("stash_type")) for value in (mean, new.Reciprocal(deviation))]]


@upward(22, "GlobalLpPool")
def pool_as_reduction(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """ONNX Runtime has no kernel for this version."""
    if form.attr("p") not in (1, 2):
        return None
    new.rounds = True
    return new.op(f"ReduceL{form.attr('p')}", form.x, axes=list(range(2, len(form.dims))))


@downward(10, "MaxPool")
@downward(18, "LpPool")
def drop_plain_dilations(form: NodeForm, new: ConvertingBuilder) -> None:
    if set(form.attr("dilations", [])) <= {1}:
        form.take("dilations")


@downward(19, "AveragePool")
def check_padding(form: NodeForm, new: ConvertingBuilder) -> None:
    drop_plain_dilations(form, new)
    kernel, strides = form.attr("kernel_shape"), form.attr("strides", [])
    if form.attr("auto_pad").startswith("SAME") and any(map(gt, strides, kernel)):
        axes = zip(form.dims[2:], kernel, strides)
        if not new.knows(*[(dim - 1) % stride < size for dim, size, stride in axes]):
            raise Skipped("its padding may be negative, which ONNX Runtime refuses before opset 19")


@downward(22, "AveragePool", "MaxPool")
def keep_last_window(form: NodeForm, new: ConvertingBuilder) -> None:
    """From opset 22, `ceil_mode` leaves out a last window that would start in the padding.

    ONNX Runtime always does, but checks a model against the shapes that onnx infers for its opset.
    """
    if not form.attr("ceil_mode") or form.attr("auto_pad").startswith("SAME"):
        return
    kernel = form.attr("kernel_shape")
    ones, pads = [1] * len(kernel), form.attr("pads") or [0, 0] * len(kernel)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, form.attr("dilations") or ones)]
    axes = list(zip(spans, form.attr("strides") or ones, pads, pads[len(kernel) :]))
    if all(stride + after <= span for span, stride, _, after in axes):
        return
    starts_inside, is_floor = [], []
    for dim, windows, (span, stride, before, after) in zip(form.dims[2:], dims_of(new.match.output)[2:], axes):
        room = dim + before + after - span
        starts_inside.append(eq(windows, (room + stride - 1) // stride + 1))
        is_floor.append(eq(windows, room // stride + 1))
    if new.knows(*starts_inside):
        return
    if not new.knows(*is_floor):
        raise Skipped("its last window may start in the padding, and would then count before opset 22")
    form.take("ceil_mode")


@downward(11, "Gemm")
def add_zero(form: NodeForm, new: ConvertingBuilder) -> None:
    """Adding -0.0 changes no number, and no sign of a zero."""
    if form.input(2) is None:
        form.take("beta")
        form.set_input(2, new.scalar(-0.0, form.x))
