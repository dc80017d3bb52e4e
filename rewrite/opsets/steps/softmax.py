"""Before opset 13, Softmax and its kin work on all axes from `axis` on, taken as one."""

from __future__ import annotations

from infer.dims import eq

from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm
from ..history import upward

_FAMILY = ("Softmax", "LogSoftmax", "Hardmax")


@upward(13, *_FAMILY)
def along_one_axis(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    axis, x = form.attr("axis"), form.x
    if axis == -1:
        return None
    if x.dims is not None:
        axes = range(form.from_front(axis), len(x.dims))
        long = [at for at in axes if not new.knows(eq(x.dims[at], 1))]
        if len(long) <= 1:
            form.set("axis", axis if len(axes) == 1 or not long else long[0])
            return None
    rows = new.op(form.op_type, new.Flatten(x, axis=axis), axis=-1)
    return new.Reshape(rows, new.Shape(x), allowzero=1)
