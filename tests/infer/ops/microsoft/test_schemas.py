"""The rules against ONNX Runtime's schemas, which are all there is for an operator without a CPU kernel."""

import pytest
from onnx import AttributeProto, TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema, get_all_opkernel_def

import infer
from infer.ops.families import MICROSOFT, all_rules

SCHEMAS = {schema.name: schema for schema in get_all_operator_schema() if schema.domain == MICROSOFT}
OPAQUE = {"EPContext", "Snpe"}
"""These wrap a compiled model, of which only the declarations tell anything."""
TYPES = {f"tensor({name.lower()})": number for name, number in TensorProto.DataType.items()}


def test_each_schema_and_cpu_kernel_has_a_rule():
    assert not {(MICROSOFT, name) for name in SCHEMAS.keys() - OPAQUE} - all_rules().keys()
    kernels = {(kernel.domain, kernel.op_name) for kernel in get_all_opkernel_def()}
    assert not {kernel for kernel in kernels if kernel[0].startswith(MICROSOFT)} - all_rules().keys()


def typings(schema):
    """For each type that a variable of the inputs allows, one choice for all variables."""
    allowed = {
        entry.type_param_str: sorted(TYPES.keys() & entry.allowed_type_strs) for entry in schema.type_constraints
    }
    usual = {variable: types[-1] for variable, types in allowed.items()}
    for variable in {formal.typeStr for formal in schema.inputs} & allowed.keys():
        for dtype in allowed[variable]:
            yield usual | {variable: dtype}


def one_node(schema, typing):
    inputs = [
        helper.make_tensor_value_info(f"x{index}", TYPES[typing.get(formal.typeStr, formal.typeStr)], None)
        for index, formal in enumerate(schema.inputs)
    ]
    counts = {
        name: 1 for name, entry in schema.attributes.items() if entry.required and int(entry.type) == AttributeProto.INT
    }
    names = [value.name for value in inputs], [f"y{index}" for index in range(len(schema.outputs))]
    node = helper.make_node(schema.name, *names, domain=MICROSOFT, **counts)
    if "kernel_shape" in schema.attributes:
        node.attribute.append(helper.make_attribute("kernel_shape", [1]))
    graph = helper.make_graph([node], "g", inputs, [helper.make_empty_tensor_value_info("y0")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)])


@pytest.mark.parametrize("name", sorted(SCHEMAS.keys() - OPAQUE - {"GridSample", "SparseToDenseMatMul"}))
def test_types_agree_with_the_schema(name):
    """GridSample's schema allows types that no kernel takes, and a sparse tensor cannot be declared here."""
    schema = SCHEMAS[name]
    allowed = {entry.type_param_str: entry.allowed_type_strs for entry in schema.type_constraints}
    given = {formal.typeStr for formal in schema.inputs}
    for typing in typings(schema):
        analysis = infer.analyze(one_node(schema, typing))
        assert not analysis.warnings
        for index, formal in enumerate(schema.outputs):
            variable, found = formal.typeStr, analysis.fact(f"y{index}").type.dtype
            options = [typing[variable]] if variable in given & typing.keys() else allowed.get(variable, [variable])
            assert found in [TYPES.get(option) for option in options] or (not found and len(options) > 1), (
                index,
                typing,
            )
