"""The types that numpy lacks, which releases of onnx treat differently."""

import numpy as np
import pytest
from onnx import TensorProto

import infer
from infer.facts import type_number
from infer.graph import from_array, numpy_type, to_array
from tests.oracle import parse


@pytest.mark.parametrize(
    ("name", "values", "stored"),
    [
        ("bfloat16", [1, -2, 0.5], "803f 00c0 003f"),
        ("float8e4m3fn", [1, -2, 0.5], "38 c0 30"),
        ("float8e4m3fnuz", [1, -2, 0.5], "40 c8 38"),
        ("float8e5m2", [1, -2, 0.5], "3c c0 38"),
        ("float8e5m2fnuz", [1, -2, 0.5], "40 c4 3c"),
        ("float4e2m1", [1, -2, 0.5], "c2 01"),
        ("int4", [1, -2, 7], "e1 07"),
        ("uint4", [1, 15, 7], "f1 07"),
    ],
)
def test_an_array_holds_the_values_and_not_their_bits(name, values, stored):
    dtype = type_number(name)
    tensor = TensorProto(data_type=dtype, dims=[3], raw_data=bytes.fromhex(stored))
    array = to_array(tensor)
    assert array.astype(np.float32).tolist() == values
    assert array.dtype == numpy_type(dtype)
    assert type_number(array.dtype) == dtype
    assert from_array(array) == tensor


@pytest.mark.parametrize("name", ["bfloat16", "int4"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 2)])
def test_any_shape_and_layout_is_written(name, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(numpy_type(type_number(name))).T
    assert to_array(from_array(array)).astype(int).tolist() == array.astype(int).tolist()


def test_a_bfloat16_constant_has_its_value():
    model = parse("g () => (y) <bfloat16[1] two = {16384}> { n = Cast<to = 7>(two) y = ConstantOfShape(n) }")
    assert infer.analyze(model).fact("y").dims == (2,)
