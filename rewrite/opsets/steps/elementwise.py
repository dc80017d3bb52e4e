"""Types and broadcasting that elementwise operators and reductions have gained."""

from __future__ import annotations

from functools import reduce

from onnx import TensorProto

from infer.dims import eq
from infer.graph import BOOL, FLOAT, INTEGER_RANGES

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dims_of, dtype_of, known_numbers
from ..history import downward

_SHORT_INTEGERS = (TensorProto.INT8, TensorProto.INT16, TensorProto.UINT8, TensorProto.UINT16)


@downward(15, "CastLike")
def cast_like_as_cast(form: NodeForm, new: ConvertingBuilder) -> Value:
    return new.cast(form.x, dtype_of(form.operand(1)))


@downward(19, "Cast", "CastLike")
def drop_saturate(form: NodeForm, new: ConvertingBuilder) -> None:
    """It bears only on 8-bit floats, which came with it."""
    form.take("saturate")


@downward(24, "Cast", "CastLike")
def drop_round_mode(form: NodeForm, new: ConvertingBuilder) -> None:
    """It bears only on float8e8m0, which came with it."""
    form.take("round_mode")


@downward(27, "Range")
def drop_stash_type(form: NodeForm, new: ConvertingBuilder) -> None:
    """It bears only on 16-bit floats, which came with it."""
    form.take("stash_type")


@downward(28, "Mod")
def check_integers(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.attr("fmod") and dtype_of(form.x) not in INTEGER_RANGES:
        raise Skipped("Mod with fmod=0 takes no floats before opset 28")


@downward(12, "Pow")
def exponent_like_base(form: NodeForm, new: ConvertingBuilder) -> None:
    """Any other mix of types is refused with the rest."""
    x, exponent = form.x, form.operand(1)
    numbers = known_numbers(exponent)
    if x.dtype not in (0, exponent.dtype, *INTEGER_RANGES) and numbers is not None:
        held = new.constant(numbers, x.dtype).array
        if held is not None and held.tolist() == numbers:
            new.rounds = True
            form.set_input(1, new.cast(exponent, x.dtype))


@downward(12, "Max", "Min")
def choose_integers(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    if form.x.dtype not in INTEGER_RANGES:
        return None
    order = "Greater" if form.op_type == "Max" else "Less"
    dtype = form.x.dtype
    operands = [new.cast(x, TensorProto.INT32) if dtype in _SHORT_INTEGERS else x for x in form.inputs if x]
    return new.cast(reduce(lambda a, b: new.Where(new.op(order, a, b), a, b), operands), dtype)


@downward(14, "Relu")
def relu_of_integers(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    return new.Max(form.x, 0) if form.x.dtype in INTEGER_RANGES else None


@downward(14, "Add", "Mul", "Sub")
def widen_short_integers(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """The cast back wraps around, as the operator does."""
    dtype = form.x.dtype
    if dtype not in _SHORT_INTEGERS:
        return None
    wide = [new.cast(form.operand(position), TensorProto.INT64) for position in (0, 1)]
    return new.cast(new.op(form.op_type, *wide), dtype)


@downward(20, "ReduceMax", "ReduceMin")
def reduce_truth_values(form: NodeForm, new: ConvertingBuilder) -> Value | None:
    """They are counted, as the sum of no elements is defined and their maximum is not."""
    if form.x.dtype != BOOL:
        return None
    is_any = form.op_type == "ReduceMax"
    counted = new.cast(form.x if is_any else new.Not(form.x), FLOAT)
    found = new.Greater(new.ReduceSum(counted, form.input(1), **form.attributes), 0.0)
    return found if is_any else new.Not(found)


@downward(8, "Max", "Mean", "Min", "Sum")
def check_equal_shapes(form: NodeForm, new: ConvertingBuilder) -> None:
    for value in filter(None, form.inputs[1:]):
        if len(dims_of(value)) != len(form.dims) or not new.knows(*map(eq, dims_of(value), form.dims)):
            raise Skipped(f"{form.op_type} does not broadcast before opset 8")
