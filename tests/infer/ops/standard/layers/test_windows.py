import pytest

from infer import ConflictError
from tests.infer.ops.claims import analyzed, inferred_back, shape_at
from tests.oracle import check

LENGTHS = range(11)
WINDOWS = [
    "strides=[1]",
    "strides=[2]",
    "strides=[4],pads=[1,2]",
    "strides=[2],dilations=[2],pads=[2,0]",
    'strides=[2],auto_pad="SAME_UPPER"',
    'strides=[3],auto_pad="SAME_LOWER"',
    'strides=[2],auto_pad="VALID"',
]


@pytest.mark.parametrize("window", WINDOWS)
def test_conv(window):
    check(f"g(float[2,2,L] x, float[4,2,3] w) => (y) {{ y = Conv<{window}>(x, w) }}", sizes=LENGTHS, exact=True)


def test_conv_relates_channels_groups_and_bias():
    text = "g(float[1,C,4,4] x, float[F,2,K,1] w, float[4] b) => (y) { y = Conv<group=2>(x, w, b) }"
    check(text, sizes=(2, 4, 5), exact=True)


@pytest.mark.parametrize("call", ["ConvInteger<strides=[2,1]>(x, w)", "QLinearConv(x, s, z, w, s, z, s, z)"])
def test_quantized_conv(call):
    text = f"g(uint8[1,2,H,W] x, uint8[3,2,2,3] w) => (y) <float s = {{0.5}}, uint8 z = {{1}}> {{ y = {call} }}"
    check(text, exact=True)


@pytest.mark.parametrize(
    "window", [*WINDOWS, "strides=[3],output_padding=[2]", "strides=[2],output_shape=[9]", "group=2"]
)
def test_conv_transpose(window):
    text = f"g(float[2,2,L] x, float[2,3,3] w) => (y) {{ y = ConvTranspose<{window}>(x, w) }}"
    check(text, sizes=range(1, 9), exact="output_shape" not in window)


@pytest.mark.parametrize("name", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("ceil", [0, 1])
@pytest.mark.parametrize("window", WINDOWS)
def test_pool(name, ceil, window):
    text = f"g(float[1,2,L] x) => (y) {{ y = {name}<kernel_shape=[3],ceil_mode={ceil},{window}>(x) }}"
    check(text, sizes=LENGTHS, exact=True)


def test_no_window_starts_in_the_padding_at_the_end():
    text = "g(float[1,1,L] x) => (y) { y = AveragePool<kernel_shape=[3],strides=[3],pads=[0,2],ceil_mode=1>(x) }"
    assert shape_at(check(text, sizes=LENGTHS), "y", L=6) == [1, 1, 2]


@pytest.mark.parametrize("mode", [-1, 2])
def test_only_one_turns_ceil_mode_on(mode):
    text = f"g(float[1,1,L] x) => (y) {{ y, i = MaxPool<kernel_shape=[2],strides=[3],ceil_mode={mode}>(x) }}"
    check(text, opset=22, sizes=LENGTHS)


def test_same_padding_with_a_dilation_is_left_open():
    text = 'g(float[1,1,8] x) => (y) { y, i = MaxPool<kernel_shape=[3],dilations=[2],auto_pad="SAME_UPPER">(x) }'
    analysis = check(text, resolved=False)
    assert not isinstance(analysis.fact("y").dims[2], int)
    assert analysis.fact("y").dims == analysis.fact("i").dims


@pytest.mark.parametrize("opset", [8, 12, 22])
def test_max_pool_with_indices(opset):
    check("g(float[N,2,H,W] x) => (y) { y, i = MaxPool<kernel_shape=[2,3],strides=[1,2]>(x) }", opset=opset, exact=True)


@pytest.mark.parametrize("name", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
def test_global_pool(name):
    check(f"g(float[N,C,H,2] x) => (y) {{ y = {name}(x) }}", sizes=(0, 1, 3), exact=True)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Conv(x, w)", [5, 2, 9]),
        ("Conv<strides=[2]>(x, w)", [5, 2, None]),
        ("ConvTranspose<group=2,strides=[2]>(x, w)", [5, 4, 3]),
        ("MaxPool<kernel_shape=[2]>(x)", [5, 4, 8]),
    ],
)
def test_backward(call, expected):
    assert inferred_back(f"g(float[] x, float[4,2,3] w) => (y) {{ y = {call} }}", y="float32[5,4,7]") == expected


@pytest.mark.parametrize("shape", ["1,3,9", "1,2,2", "1,2,9,9"])
def test_an_input_that_does_not_fit_the_filter_conflicts(shape):
    with pytest.raises(ConflictError):
        analyzed(f"g(float[{shape}] x, float[4,2,3] w) => (y) {{ y = Conv(x, w) }}")
