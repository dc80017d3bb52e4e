"""Operators that an older opset lacks, put as the body of their schema."""

from __future__ import annotations

from math import pi, sqrt

from onnx import TypeProto, helper

from infer.graph import SourceNode, constant_tensor, find_schema, opset_versions, schema_function

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm, dtype_of
from ..history import downward

_FAITHFUL = {
    9: ("Shrink",),
    10: ("ThresholdedRelu",),
    12: ("Celu", "GreaterOrEqual", "LessOrEqual", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"),
    14: ("HardSwish",),
    18: ("CenterCropPad", "GroupNormalization", "Mish"),
    24: ("Swish",),
    28: ("SwiGLU",),
}
"""By their first version: those whose body computes what ONNX Runtime does, and has no subgraph."""


def by_schema(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    schema = find_schema("", form.op_type, form.opset)
    assert schema is not None
    call = _as_call(form)
    function = schema_function(schema, form.opset, call, [_declared(value) for value in form.inputs])
    if function is None:
        raise Skipped("onnx has no definition of it for these types")
    new.rounds = True
    opset = opset_versions(function.opset_import)[""]
    bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attributes)}
    values = dict(zip(function.input, form.inputs))
    for node in [SourceNode(proto, bindings) for proto in function.node]:
        if node.op_type == "Constant":
            tensor = constant_tensor(node.attributes[0])
            assert tensor is not None
            values[node.outputs[0]] = new.match.graph.model.constant(tensor)
            continue
        attributes = {attribute.name: attribute for attribute in node.attributes}
        inner = NodeForm(node.op_type, opset, [*map(values.get, node.inputs)], attributes, [True] * len(node.outputs))
        values.update(zip(node.outputs, new.emit(inner)))
    return [values.get(name) for name in function.output]


for first_version, op_types in _FAITHFUL.items():
    downward(first_version, *op_types)(by_schema)


def _as_call(form: NodeForm) -> SourceNode:
    inputs = [f"input {at}" if value else "" for at, value in enumerate(form.inputs)]
    outputs = [f"output {at}" for at in range(len(form.outputs))]
    attributes = {name: form.attr(name) for name in form.attributes}
    return SourceNode(helper.make_node(form.op_type, inputs, outputs, **attributes))


def _declared(value: Value | None) -> TypeProto:
    if value is None:
        return TypeProto()
    dims = None if value.dims is None else [dim if isinstance(dim, int) else None for dim in value.dims]
    return helper.make_tensor_type_proto(dtype_of(value), dims)


@downward(20, "Gelu")
def gelu_by_formula(form: NodeForm, new: ConvertingBuilder) -> Value:
    """As exporters write it, which is the form that runtimes fuse again."""
    new.rounds, x = True, form.x
    if form.attr("approximate") == "tanh":
        cubic = new.Add(x, new.Mul(new.Pow(x, new.scalar(3, x)), 0.044715))
        curve = new.Tanh(new.Mul(cubic, sqrt(2 / pi)))
    else:
        curve = new.Erf(new.Div(x, sqrt(2)))
    return new.Mul(new.Mul(x, 0.5), new.Add(curve, 1.0))
