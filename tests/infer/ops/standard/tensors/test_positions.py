import pytest

from tests.infer.ops.single_node import check_node

VALUES = "float[2] v = {0,1}"


@pytest.mark.parametrize(
    ("inputs", "body", "constants"),
    [
        ("int64[2,3] i", "y = OneHot(i, d, v)", f"int64 d = {{4}}, {VALUES}"),
        ("[2,3] i", "y = OneHot<axis=1>(i, d, v)", f"float[1] d = {{4.7}}, {VALUES}"),
        ("int64[2,3] i, [4] like", "d = Shape(like)  y = OneHot<axis=-3>(i, d, v)", VALUES),
        ("[4,3,2] x, int64[3] n", "y = ReverseSequence(x, n)", ""),
        ("[2,4] x", "y = ReverseSequence<batch_axis=0, time_axis=1>(x, n)", "int64[2] n = {1,3}"),
        ("[2,4] x", "y = Multinomial(x)  z = Multinomial<sample_size=3, dtype=7>(x)", ""),
    ],
)
def test_positions(inputs, body, constants):
    check_node(inputs, body, constants)


def test_a_depth_from_data():
    check_node("int64[2,3] i, int64[] d", "y = OneHot(i, d, v)", VALUES, given={"d": 4}, resolved=False)
