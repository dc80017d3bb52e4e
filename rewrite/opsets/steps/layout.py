"""Operators that read shapes, or move and select elements."""

from __future__ import annotations

from infer.dims import eq
from infer.graph import BOOL, to_array

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ENDLESS, ConvertingBuilder
from ..forms import NodeForm, dims_of, dtype_of, known_numbers
from ..history import downward, upward


@downward(15, "Shape")
def slice_shape(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    start, end = form.take("start"), form.take("end", ENDLESS)
    return None if (start, end) == (0, ENDLESS) else new.part(new.Shape(form.x), 0, start, end)


@upward(18, "Split")
def count_parts(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.input(1) is None:
        form.set("num_outputs", len(form.outputs))


@downward(18, "Split")
def state_uneven_parts(form: NodeForm, new: ConvertingBuilder) -> None:
    """With `num_outputs` the last part may be shorter."""
    count, axis, x = form.take("num_outputs"), form.attr("axis"), form.x
    if count is None or (x.dims and new.knows(eq(x.dims[axis] % count, 0))):
        return
    size = new.size(x, axis)
    longest = new.Div(new.Add(size, count - 1), count)
    is_last = [0] * (count - 1) + [1]
    form.set_input(1, new.Add(new.Mul(longest, [1] * (count - 1) + [1 - count]), new.Mul(size, is_last)))


@downward(18, "Pad")
def pad_all_axes(form: NodeForm, new: ConvertingBuilder) -> None:
    if form.input(3) is None:
        return
    axes, pads = [form.from_front(axis) for axis in form.take_input(3) or ()], form.operand(1)
    zero = 2 * len(axes)
    places = [
        side + axes.index(axis) if axis in axes else zero for side in (0, len(axes)) for axis in range(len(form.dims))
    ]
    if (numbers := known_numbers(pads)) is None:
        form.set_input(1, new.Gather(new.Concat(pads, [0], axis=0), places))
    else:
        form.set_input(1, new.constant([[*numbers, 0][place] for place in places], "int64", "pads"))


@downward(19, "Pad")
def wrap_by_joining(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    if form.attr("mode") != "wrap":
        return None
    pad_all_axes(form, new)
    x, dims, pads = form.x, form.dims, known_numbers(form.operand(1))
    if pads is None or not all(pad >= 0 and new.knows(pad <= dim) for pad, dim in zip(pads, dims * 2)):
        raise Skipped("Pad does not wrap before opset 19, and its pads are not known to lie within its input")
    for axis, (before, after) in enumerate(zip(pads, pads[len(dims) :])):
        if before or after:
            parts = [before and new.part(x, axis, -before), x, after and new.part(x, axis, 0, after)]
            x = new.Concat(*filter(None, parts), axis=axis)
    return x


@downward(14, "Trilu")
def trilu_as_choice(form: NodeForm, new: ConvertingBuilder) -> Value:
    x, shift = form.x, form.input(1)
    rows, columns = (new.Range(0, new.size(x, axis), 1) for axis in (-2, -1))
    diagonal = new.Unsqueeze(rows if shift is None else new.Add(rows, shift), axes=[1])
    is_cut = new.op("Less" if form.attr("upper") else "Greater", columns, diagonal)
    if dtype_of(x) == BOOL:
        return new.And(x, new.Not(is_cut))
    return new.Where(is_cut, new.scalar(0, x), x)


@downward(9, "ConstantOfShape")
def fill_by_expanding(form: NodeForm, new: ConvertingBuilder) -> Value:
    fill = form.attr("value")
    return new.Expand(new.constant(0.0 if fill is None else to_array(fill).reshape(())), form.x)


@upward(11, "Scatter")
def scatter_as_scatter_elements(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    return new.emit(form.copy(op_type="ScatterElements", opset=11))


@downward(11, "ScatterElements")
def scatter_elements_as_scatter(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    return new.emit(form.copy(op_type="Scatter", opset=10))


@downward(18, "ScatterElements", "ScatterND")
def check_reduction(form: NodeForm, new: ConvertingBuilder) -> None:
    if (reduction := form.attr("reduction")) in ("max", "min"):
        raise Skipped(f"{form.op_type} has no reduction={reduction!r} before opset 18")


@downward(9, "Scan")
def refuse_scan(form: NodeForm, new: ConvertingBuilder) -> None:
    raise Skipped("Scan has a batch axis in opset 8")


@downward(11, "If")
def check_branches(form: NodeForm, new: ConvertingBuilder) -> None:
    for one, other in zip(*[body.outputs for body in new.match.root.subgraphs]):
        if one.dims is None or other.dims is None:
            continue
        sizes = [(a, b) for a, b in zip(dims_of(one), dims_of(other)) if isinstance(a, int) and isinstance(b, int)]
        if one.rank != other.rank or any(a != b for a, b in sizes):
            raise Skipped("its branches give different shapes, which they cannot before opset 11")
