"""The classes of operators, against the schemas and against real runs."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, defs, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from rewrite.operators import amplifies_rounding, may_be_random


def test_the_random_operators_are_those_with_a_seed():
    schemas = [*defs.get_all_schemas(), *get_all_operator_schema()]
    seeded = {schema.name for schema in schemas if "seed" in {*schema.attributes, *(i.name for i in schema.inputs)}}
    # The seed of a hash only selects the function.
    assert {schema.name for schema in schemas if may_be_random(schema.name)} == seeded - {"MurmurHash3"}


@pytest.mark.parametrize(
    ("op_type", "point", "attributes", "output_type"),
    [
        ("Floor", 1.0, {}, TensorProto.FLOAT),
        ("Ceil", 1.0, {}, TensorProto.FLOAT),
        ("Round", 0.5, {}, TensorProto.FLOAT),
        ("Sign", 0.0, {}, TensorProto.FLOAT),
        ("Shrink", 0.5, {}, TensorProto.FLOAT),
        ("ThresholdedRelu", 1.0, {}, TensorProto.FLOAT),
        ("Cast", 1.0, {"to": TensorProto.INT32}, TensorProto.INT32),
        ("Cast", 1.0, {"to": TensorProto.DOUBLE}, TensorProto.DOUBLE),
        ("Relu", 0.0, {}, TensorProto.FLOAT),
        ("Tanh", 0.0, {}, TensorProto.FLOAT),
    ],
)
def test_an_operator_amplifies_rounding_where_it_jumps(op_type, point, attributes, output_type):
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x"], ["y"], **attributes)],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2])],
        [helper.make_tensor_value_info("y", output_type, [2])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    below, above = session.run(None, {"x": np.array([point - 1e-6, point + 1e-6], np.float32)})[0]
    assert amplifies_rounding(op_type, output_type) == (abs(above - below) > 0.1)


def test_a_shape_does_not_read_the_elements():
    assert not amplifies_rounding("Shape", TensorProto.INT64)
