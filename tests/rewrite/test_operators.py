"""The classes of operators, against the schemas."""

from onnx import defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from rewrite.operators import may_be_random


def test_the_random_operators_are_those_with_a_seed():
    schemas = [*defs.get_all_schemas(), *get_all_operator_schema()]
    seeded = {schema.name for schema in schemas if "seed" in {*schema.attributes, *(i.name for i in schema.inputs)}}
    # The seed of a hash only selects the function.
    assert {schema.name for schema in schemas if may_be_random(schema.name)} == seeded - {"MurmurHash3"}
