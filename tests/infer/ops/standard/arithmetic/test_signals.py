import pytest

from tests.infer.ops.single_node import check_node
from tests.oracle import check

LENGTH = "s = Shape(like)  n = Squeeze(s)"


@pytest.mark.parametrize("opset", [17, 20])
@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("[3,5,4,1] x", "y = DFT(x)"),
        ("[3,5,4,1] x", "y = DFT<onesided=1>(x)"),
        ("[3,5,4,2] x", "y = DFT<inverse=1>(x)"),
        ("[3,5,4,2] x", "y = DFT<inverse=1, onesided=1>(x)"),
        ("[3,5,1] x, [7] like", f"{LENGTH}  y = DFT<onesided=1>(x, n)"),
        ("[3,5,2] x, [7] like", f"{LENGTH}  y = DFT<inverse=1, onesided=1>(x, n)"),
    ],
)
def test_dft(inputs, body, opset):
    check_node(inputs, body, opset=opset)


def test_dft_on_a_chosen_axis():
    check_node("[3,5,4,1] x", "y = DFT<onesided=1>(x, , a)", "int64 a = {-4}")
    check_node("[3,5,4,1] x, int64[] a", "y = DFT(x, , a)", given={"a": 1})
    check_node("[3,5,4,1] x, int64[] a", "y = DFT<onesided=1>(x, , a)", given={"a": 1}, resolved=False, exact=False)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("[3,9,1] x", "y = STFT(x, step, , frame)"),
        ("[3,9] x", "y = STFT(x, step, , frame)"),
        ("[3,9,2] x, [5] w", "y = STFT<onesided=0>(x, step, w)"),
        ("[3,9,1] x, [4] w", "y = STFT(x, step, w, frame)"),
        ("[3,9,1] x, [3] like", f"{LENGTH}  y = STFT(x, n, , frame)"),
    ],
)
def test_stft(inputs, body):
    check_node(inputs, body, "int64 step = {2}, int64 frame = {4}", least=1)


def test_frames_of_a_signal_too_long_for_float32():
    text = f"g(float[1,{2**24 + 3},1] x) => () <int64 step = {{172961}}, int64 n = {{2}}> {{ y = STFT(x, step, , n) }}"
    check(text, sizes=[{}], given={"x": 0}, resolved=False)


@pytest.mark.parametrize("name", ["BlackmanWindow", "HammingWindow", "HannWindow"])
def test_windows(name):
    check_node("[7] like", f"{LENGTH}  y = {name}(n)  z = {name}<output_datatype=11>(n)")


def test_mel_weights():
    constants = "int64 bands = {3}, int64 rate = {8000}, float low = {0}, float high = {2000}"
    check_node("[16] like", f"{LENGTH}  y = MelWeightMatrix(bands, n, rate, low, high)", constants, least=1)
