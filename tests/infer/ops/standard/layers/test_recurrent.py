import pytest

from tests.infer.ops.single_node import check_node, shapes


@pytest.mark.parametrize(("direction", "d"), [("forward", 1), ("bidirectional", 2)])
@pytest.mark.parametrize(("name", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_layers(name, gates, direction, d):
    rows, cell = 3 * gates, name == "LSTM"
    inputs = f"[7,5,4] x, [{d},{rows},4] w, [{d},{rows},3] r, [{d},{2 * rows}] b, int32[5] n, [{d},5,3] h, [{d},9] p"
    call = f'{name}<hidden_size=3, direction="{direction}">(x, w, r, b, n, h{", h, p" * cell})'
    check_node(inputs, f"y, last{', c' * cell} = {call}", given={"n": 1}, least=1)


def test_known_lengths_fit_the_steps():
    inputs = "[4,2,5] x, [1,3,5] w, [1,3,3] r"
    check_node(inputs, "y = RNN<hidden_size=3>(x, w, r, , n)", "int32[2] n = {4,1}", least=1)


def test_the_batch_may_come_first():
    text = "g(float[b,t,?] x, float[1,9,4] w, float[1,9,3] r) => () { y, h = GRU<layout=1>(x, w, r) }"
    assert shapes(text, "x", "y", "h") == ["float32[b, t, 4]", "float32[b, t, 1, 3]", "float32[b, 1, 3]"]
