import pytest

from tests.infer.ops.single_node import check_node, shapes

UNPOOL = "MaxUnpool<kernel_shape=[2,3], strides=[2,2]"


@pytest.mark.parametrize(
    ("inputs", "body", "constants"),
    [
        ("[2,8,3,5] x", "y = DepthToSpace<blocksize=2>(x)", ""),
        ("[2,5,6,9] x", "y = SpaceToDepth<blocksize=3>(x)", ""),
        ("[2,12,9] x", "y = Col2Im(x, s, b)", "int64[2] s = {4,5}, int64[2] b = {2,3}"),
        (
            "[2,12,4] x",
            "y = Col2Im<strides=[2,1], dilations=[1,2], pads=[1,0,0,1]>(x, s, b)",
            "int64[2] s = {4,5}, int64[2] b = {2,3}",
        ),
        ("[2,8,6] x, [3,4] like", "s = Shape(like)  y = Col2Im(x, s, b)", "int64[2] b = {2,2}"),
        ("[2,5,3,4] x, int64[2,5,3,4] i", f"y = {UNPOOL}, pads=[1,0,0,1]>(x, i)", ""),
        ("[2,5,3,4] x, int64[2,5,3,4] i, [2,5,7,9] like", f"s = Shape(like)  y = {UNPOOL}>(x, i, s)", ""),
        ("[2,5,3] x", "y = CenterCropPad<axes=[-1,1]>(x, s)", "int64[2] s = {7,4}"),
        ("[2,5] x, [3,4] like", "s = Shape(like)  y = CenterCropPad(x, s)", ""),
    ],
)
def test_blocks(inputs, body, constants):
    check_node(inputs, body, constants)


def test_the_output_tells_the_input():
    text = "g(float[?,?,?,?] x) => () { y = DepthToSpace<blocksize=2>(x) }"
    assert shapes(text, "x", facts={"y": "float32[1,3,8,10]"}) == ["float32[1, 12, 4, 5]"]
