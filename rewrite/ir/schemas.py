"""What the rewriter needs of operator schemas, read once for each operator."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from onnx import TensorProto, defs

from infer.graph import attribute_value, find_schema

NUMPY_TYPES = frozenset(
    {*range(TensorProto.FLOAT, TensorProto.STRING), *range(TensorProto.BOOL, TensorProto.COMPLEX64)}
)
"""The integer, float and bool types that numpy has too."""

COMMUTATIVE = frozenset(
    {"Add", "And", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "Max", "Mean", "Min", "Mul", "Or", "Sum", "Xor"}
)
UNARY = frozenset(
    """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign
    Sqrt Swish Tan Tanh ThresholdedRelu""".split()  # noqa: SIM905
)
"""Each element of the output comes from the same element of the only input."""
BROADCASTING = COMMUTATIVE | {"Div", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Mod", "Pow", "Sub", "Where"}
QUANTIZING = frozenset({"QuantizeLinear", "DequantizeLinear"})
"""Runtimes find their integer kernels by where these stand, so no built-in rule moves, merges or folds one."""


class Schema(NamedTuple):
    exists: bool
    positions: dict[str, int]
    """The position of each input, by its name."""
    input_types: list[str]
    """A type variable such as `T`, or a type."""
    attributes: dict[str, Any]
    """The type of each attribute, by its name."""
    defaults: dict[str, Any]
    fewest_inputs: int = 0
    """So many must be listed, even those that are left out."""
    most_inputs: int = 0
    most_outputs: int = 0
    optional_outputs: tuple[int, ...] = ()

    def input_type(self, position: int) -> str:
        """The last input of a schema may repeat. Empty if there is no schema."""
        return self.input_types[min(position, len(self.input_types) - 1)] if self.input_types else ""


@cache
def schema(domain: str, op_type: str, version: int) -> Schema:
    """Optimizers write an operator into an opset that does not have it yet. It then reads as it will when it exists."""
    declared = find_schema(domain, op_type, version)
    if declared is None and not domain and version < defs.onnx_opset_version():
        return schema(domain, op_type, version + 1)._replace(exists=False)
    if declared is None or declared.deprecated:
        return Schema(False, {}, [], {}, {})
    attributes = declared.attributes
    return Schema(
        True,
        {formal.name: index for index, formal in enumerate(declared.inputs)},
        [formal.type_str for formal in declared.inputs],
        {name: attribute.type for name, attribute in attributes.items()},
        {name: attribute_value(entry.default_value) for name, entry in attributes.items() if entry.default_value.type},
        declared.min_input,
        declared.max_input,
        declared.max_output,
        tuple(at for at, formal in enumerate(declared.outputs) if formal.option == formal.option.Optional),
    )


@cache
def ever_has(op_type: str, argument: str | None = None) -> bool:
    """Whether any opset has this standard operator, with this attribute or input. If none has, it is misspelt."""
    found = [schema("", op_type, version) for version in range(1, defs.onnx_opset_version() + 1)]
    return any(each.exists and argument in (None, *each.attributes, *each.positions) for each in found)
