import pytest

from tests.infer.ops.single_node import check_node, shapes


@pytest.mark.parametrize(
    ("attributes", "scales"),
    [("", ""), ("", "1"), ("", "5"), ("<axis=-1>", "3"), ("<axis=3>", "1"), ("<axis=1, block_size=2>", "2,3,3")],
)
@pytest.mark.parametrize(("name", "dtype"), [("QuantizeLinear", "float"), ("DequantizeLinear", "int8")])
def test_granularity(name, dtype, attributes, scales):
    inputs = f"{dtype}[2,5,3] x, [{scales}] s, int8[{scales}] z"
    check_node(inputs, f"y = {name}{attributes}(x, s, z)  plain = {name}{attributes}(x, s)")


def test_a_zero_point_of_one_element_goes_with_a_scalar_scale():
    check_node("[2,5] x, [] s, uint8[1] z", "y = QuantizeLinear(x, s, z)")


def test_types():
    body = "y = QuantizeLinear<output_dtype=5>(x, s)  z = DequantizeLinear(y, s)"
    check_node("float16[2,5] x, float16[] s", body)


def test_dynamic_quantization():
    check_node("[2,5] x", "y, s, z = DynamicQuantizeLinear(x)")


def test_the_scales_tell_the_channels():
    text = "g(int8[n,?] x, float[16] s) => () { y = DequantizeLinear(x, s) }"
    assert shapes(text, "y") == ["float32[n, 16]"]
