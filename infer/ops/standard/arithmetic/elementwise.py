"""Operators that work element by element."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from infer.dims import Expr, all_of, any_of, ne, negate
from infer.facts import type_number
from infer.kit import (
    BOOL,
    INTEGER_RANGES,
    Site,
    Sketch,
    Tensor,
    element_array,
    element_limit,
    float_element,
    identical,
    only_element,
    op,
)
from infer.ops.standard.values import elements

_UNARY: dict[str, elements.Function] = {
    "Abs": elements.absolute,
    "Ceil": elements.ceiling,
    "Floor": elements.floor,
    "Neg": elements.negative,
    "Not": lambda node, dtype, a: negate(a),
    "Reciprocal": elements.reciprocal,
    "Relu": elements.relu,
    "Round": elements.nearest,
    "Sign": elements.sign,
    "Sqrt": elements.square_root,
}
_BINARY: dict[str, elements.Function] = {
    "Add": elements.add,
    "And": lambda node, dtype, a, b: all_of(a, b),
    "Div": elements.divide,
    "Equal": elements.comparison(elements.equal),
    "Greater": elements.comparison(operator.gt),
    "GreaterOrEqual": elements.comparison(operator.ge),
    "Less": elements.comparison(operator.lt),
    "LessOrEqual": elements.comparison(operator.le),
    "Max": elements.larger,
    "Min": elements.smaller,
    "Mod": elements.modulo,
    "Mul": elements.multiply,
    "Or": lambda node, dtype, a, b: any_of(a, b),
    "Pow": elements.power,
    "Sub": elements.subtract,
    "Sum": elements.add,
    "Xor": lambda node, dtype, a, b: elements.differ(a, b),
}
_FLOAT_MAX = float(np.finfo(np.float32).max)
"""What a bound of Clip that is left out may stand for."""
_SHAPE_ONLY = """Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh Elu Erf Exp Expm1 Gelu HardSigmoid HardSwish
    IsInf IsNaN LeakyRelu Log Log1p Mish RegexFullMatch Selu Shrink Sigmoid Sin Sinh Softplus Softsign Swish Tan Tanh
    ThresholdedRelu"""


def map_elements(node: Site, operands: Sequence[Tensor], function: Callable[..., Any], partial: bool = False) -> None:
    """The output's elements are `function` of the operands' broadcast ones; if `partial`, of unknown ones too."""
    sketches = [sketch for tensor in operands if (sketch := tensor.sketch)]
    all_known = len(sketches) == len(operands)
    if not sketches or not (all_known or partial):
        return
    output = node.output
    dtype, shape = output.dtype, output.fixed_shape
    if element_limit(dtype) < 0:
        return

    def apply(*values: Any) -> Any:
        return None if not partial and None in values else elements.fit(node, function(*values), dtype)

    if shape is not None and prod(shape) <= element_limit(dtype):
        listed = [tensor.elements for tensor in operands]
        if any(listed) and (partial or None not in listed):
            output.has_elements(map(apply, *[_broadcast_elements(*pair, shape) for pair in zip(operands, listed)]))
            return
    uniform = all(sketch.uniform for sketch in sketches)
    if all_known and (uniform or dtype in INTEGER_RANGES):
        first = apply(*[sketch.first for sketch in sketches])
        last = apply(*[sketch.last for sketch in sketches])
        output.has_sketch(Sketch(first, last, uniform))


def _broadcast_elements(tensor: Tensor, listed: Sequence[Any] | None, shape: tuple[int, ...]) -> Sequence[Any]:
    """A tensor's `listed` elements, one for each position of a shape that it broadcasts to."""
    count = prod(shape)
    if not listed:
        return [None] * count
    if len(listed) == count:
        return listed
    if len(listed) == 1:
        return [listed[0]] * count
    return tuple(np.broadcast_to(np.asarray(element_array(tensor)), shape).ravel())


def broadcast_inputs(node: Site, operands: Sequence[Tensor], output: Tensor) -> None:
    if output.known_rank is not None:
        unranked = [tensor for tensor in operands if tensor.known_rank is None]
        # If no other operand accounts for the output's rank, the one without a rank does.
        if len(unranked) == 1 and all(tensor in unranked or tensor.rank < output.rank for tensor in operands):
            unranked[0].has_rank(output.rank)
    output.has_shape(node.broadcast(*[tensor.dims for tensor in operands]))


@op(*_SHAPE_ONLY.split())
def keeps_shape(node: Site) -> None:
    """The output has the shape of the first input."""
    node.same_shape(node.input(0), node.output)


@op(*_UNARY)
def unary(node: Site) -> None:
    """Keeps the shape, and follows the elements."""
    x, function = node.input(0), _UNARY[node.op_type]
    node.same_shape(x, node.output)
    map_elements(node, [x], lambda a: function(node, x.dtype, a))


@op(*_BINARY, "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mean", "StringConcat")
def broadcasting(node: Site) -> None:
    """The inputs broadcast to the output."""
    operands = node.inputs
    if node.opset < 7 and node.attr("broadcast", 0):
        node.same_shape(operands[0], node.output)
        return
    broadcast_inputs(node, operands, node.output)
    function, dtype = _BINARY.get(node.op_type), operands[0].dtype
    if function is None:
        return
    if node.op_type in ("Div", "Mod") and dtype in INTEGER_RANGES:
        _require_divisors(node, operands[1])
    if len(operands) == 2:
        map_elements(node, operands, lambda a, b: function(node, dtype, a, b))
    elif dtype in INTEGER_RANGES:
        map_elements(node, operands, lambda *values: _fold(node, function, dtype, values))


def _require_divisors(node: Site, divisors: Tensor) -> None:
    """An integer division by zero fails the run, provided that any element is computed."""
    shape = node.output.fixed_shape
    if shape is not None and 0 not in shape:
        node.require(*[ne(divisor, 0) for divisor in divisors.elements or () if isinstance(divisor, Expr)])


def _fold(node: Site, function: elements.Function, dtype: int, values: Sequence[Any]) -> Any:
    result = values[0]
    for value in values[1:]:
        result = elements.fit(node, result, dtype)
        if result is None:
            return None
        result = function(node, dtype, result, value)
    return result


@op("PRelu", differs="The slope broadcasts both ways, so it can enlarge the input.")
def prelu(node: Site) -> None:
    """The input and the slope broadcast to the output."""
    if node.opset < 7:
        node.same_shape(node.input(0), node.output)
    else:
        broadcast_inputs(node, node.inputs, node.output)


@op("Where")
def where(node: Site) -> None:
    """The three inputs broadcast to the output; a known condition picks the element."""
    broadcast_inputs(node, node.inputs, node.output)
    map_elements(node, node.inputs, elements.choose, partial=True)


@op("Clip")
def clip(node: Site) -> None:
    """Keeps the shape; the bounds are single elements."""
    x = node.input(0)
    node.same_shape(x, node.output)
    steps = []
    for index, name, step in ((1, "min", elements.larger), (2, "max", elements.smaller)):
        if tensor := node.optional(index):
            steps.append((step, only_element(tensor)))
        elif node.attr(name, None) is not None:
            steps.append((step, float_element(node.attr(name))))

    def clamp(value: Any) -> Any:
        for step, bound in steps:
            value = None if value is None or bound is None else step(node, x.dtype, value, bound)
        return None if isinstance(value, float) and abs(value) > _FLOAT_MAX else value

    map_elements(node, [x], clamp)


@op("Cast", "CastLike")
def cast(node: Site) -> None:
    """Keeps the shape, and changes the element type."""
    x, output = node.input(0), node.output
    if node.op_type == "Cast":
        output.has_type(type_number(node.attr("to")))
    node.same_shape(x, output)
    if x.dtype == output.dtype:
        output.has_values_of(x)
    elif x.dtype:
        map_elements(node, [x], lambda value: elements.convert(node, x.dtype, value, output.dtype))


@op("BitCast")
def bit_cast(node: Site) -> None:
    """Keeps the shape, and changes the element type."""
    node.output.has_type(node.attr("to"))
    node.same_shape(node.input(0), node.output)


@op("Identity")
def identity(node: Site) -> None:
    """The output is the input."""
    identical(node.input(0), node.output)


@op("Dropout")
def dropout(node: Site) -> None:
    """The output and the mask have the shape of the input."""
    if node.opset >= 10:
        node.out(1).has_type(BOOL)
    node.same_shape(node.input(0), *node.outputs)


@op("GeGLU", "SwiGLU")
def gated(node: Site) -> None:
    """The gate, the values and the output have one shape."""
    node.same_shape(*node.inputs, node.output)
