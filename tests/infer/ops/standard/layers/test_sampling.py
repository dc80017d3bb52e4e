import pytest

from tests.infer.ops.single_node import check_node
from tests.oracle import check

DEFORMED = "[2,6,5,7] x, [4,6,2,3] w, [2,12,4,5] o"


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("[3,4,5,6] x, [3,7,8,2] g", "y = GridSample(x, g)"),
        ("[2,4,5,6,4] x, [2,4,5,1,3] g", "y = GridSample(x, g)"),
        ("[4,2,3] t, [4,1,5,6] like", "s = Shape(like)  y = AffineGrid(t, s)"),
        ("[2,3,4] t, [2,1,5,6,7] like", "s = Shape(like)  y = AffineGrid(t, s)"),
        ("[2,3,5,6] x, [7,4] r, int64[7] i", "y = RoiAlign<output_height=2, output_width=3>(x, r, i)"),
        (DEFORMED, "y = DeformConv(x, w, o)"),
        (f"{DEFORMED}, [4] b, [2,6,4,5] m", "y = DeformConv(x, w, o, b, m)"),
        (
            "[2,6,5,7] x, [4,3,2,2] w, [2,16,3,5] o",
            "y = DeformConv<group=2, offset_group=2, strides=[2,1], dilations=[1,2], pads=[1,0,0,0]>(x, w, o)",
        ),
    ],
)
def test_sampling(inputs, body):
    check_node(inputs, body, given={"r": 0})


def test_max_roi_pool():
    check_node("[2,3,4,6] x, [7,5] r", "y = MaxRoiPool<pooled_shape=[2,3]>(x, r)", given={"r": 0})


def test_a_grid_of_sizes_from_data():
    text = "g(float[n,2,3] t, int64[4] s) => () { y = AffineGrid(t, s) }"
    analysis = check(text, given={"s": lambda _, sizes: [sizes["n"], 1, 4, 5]}, resolved=False)
    batch, height, width, axes = analysis.fact("y").dims
    assert (str(batch), axes) == ("n", 2)
    assert height != width
