"""What an axis means: Softmax's before opset 13, and negative axes and indices, which came with opset 11."""

from __future__ import annotations

from infer.dims import eq

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dims_of, known_numbers
from ..history import downward, upward
from .arguments import REDUCTIONS

_SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")


@upward(13, *_SOFTMAXES)
def along_one_axis(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """They worked on all axes from `axis` on, taken as one."""
    axis, x = form.attr("axis"), form.x
    if axis == -1:
        return None
    if x.dims is not None:
        long = [at for at in range(form.from_front(axis), len(x.dims)) if not new.knows(eq(x.dims[at], 1))]
        if len(long) <= 1:
            form.set("axis", axis if long in ([], [form.from_front(axis)]) else long[0])
            return None
    rows = new.op(form.op_type, new.Flatten(x, axis=axis), axis=-1)
    return new.Reshape(rows, new.Shape(x), allowzero=1)


@downward(13, *_SOFTMAXES)
def along_last_axes(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    axis = form.attr("axis")
    if axis == -1 or new.knows(*[eq(dim, 1) for dim in form.dims[form.from_front(axis) + 1 :]]):
        form.set("axis", axis)
        return None
    swap = list(range(len(form.dims)))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return new.Transpose(new.op(form.op_type, new.Transpose(form.x, perm=swap), axis=-1), perm=swap)


@downward(11, "ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Split", *_SOFTMAXES)
def axis_from_front(form: NodeForm, new: ConvertingBuilder) -> None:
    if "axis" in form.attributes:
        form.set("axis", form.from_front(form.attr("axis")))


@downward(11, "ReduceSum", "Squeeze", "Unsqueeze", *REDUCTIONS)
def axes_from_front(form: NodeForm, new: ConvertingBuilder) -> None:
    if axes := form.attr("axes"):
        added = len(axes) if form.op_type == "Unsqueeze" else 0
        form.set("axes", [form.from_front(axis, added) for axis in axes])


@downward(11, "Slice")
def sliced_axes_from_front(form: NodeForm, new: ConvertingBuilder) -> None:
    given = form.input(3)
    if given and (axes := known_numbers(given)) and min(axes) < 0:
        form.set_input(3, new.constant([form.from_front(axis) for axis in axes], given.dtype, "axes"))


@downward(11, "Gather")
def indices_from_front(form: NodeForm, new: ConvertingBuilder) -> None:
    """Indices that are computed stay: ONNX Runtime counts negative ones from the end in every opset."""
    indices = form.operand(1)
    numbers = known_numbers(indices)
    if numbers and min(numbers) < 0:
        size = new.cast(new.size(form.x, form.attr("axis")), indices.dtype)
        is_negative = new.constant([number < 0 for number in numbers], indices.dtype)
        shifts = new.Mul(size, new.Reshape(is_negative, list(dims_of(indices))))
        form.set_input(1, new.Add(indices, shifts))


@downward(11, "OneHot")
def new_axis_from_front(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.attr("axis") < -1:
        form.set("axis", form.from_front(form.attr("axis"), 1))


@downward(11, "Scan")
def check_scanned_axes(form: NodeForm, new: ConvertingBuilder) -> None:
    if min([0, *form.attr("scan_input_axes", []), *form.attr("scan_output_axes", [])]) < 0:
        raise Skipped("Scan has no negative axes before opset 11")
