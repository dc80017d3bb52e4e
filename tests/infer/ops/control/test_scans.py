import pytest

import infer
from infer.errors import ConflictError
from tests.infer.ops.control_flow import dims, graph, sound, texts
from tests.oracle import parse

FILLED = (1, 2, 3)


def scanning(body, attributes="", inputs="float[h] s, float[t,k] x, float[u,m] w", lengths=""):
    inner = f"g (float[?] a, float[?] e, float[?] v) => (float[?] b, float[] o) {{ {body} }}"
    return graph(inputs, "f, y", f"f, y = Scan({lengths} s, x, w) <num_scan_inputs = 2, {attributes} body = {inner}>")


def test_inputs_share_a_length_that_is_not_zero():
    analysis = sound(scanning("b = Relu(a) o = Concat<axis=0>(e, v)"), sizes=(0, 1, 2), exact=True)
    assert dims(analysis, "f") == ["h"] and dims(analysis, "f/body/e") == ["k"]


@pytest.mark.parametrize("axes", ["scan_input_axes = [1, 0],", "scan_input_axes = [-1, -2], scan_output_axes = [-1],"])
def test_axes(axes):
    sound(scanning("b = Relu(a) o = Concat<axis=0>(e, v)", axes), sizes=FILLED, exact=True)


def test_an_output_axis_in_the_middle():
    text = scanning("b = Relu(a) o = Unsqueeze(e, at0)", "scan_output_axes = [1], scan_output_directions = [1],")
    assert dims(sound(text, sizes=FILLED), "y") == ["1", "t", "k"]


@pytest.mark.parametrize("body", ["b = Add(a, e)", "b = Relu(e)", "b = Concat<axis=0>(a, v)"])
def test_a_state_keeps_its_shape(body):
    sound(scanning(f"{body} o = Relu(e)", inputs="float[h] s, float[t,k] x, float[t,m] w"), sizes=(0, 1, 2), exact=True)


def test_a_state_that_must_grow_is_a_conflict():
    with pytest.raises(ConflictError):
        infer.analyze(
            parse(scanning("b = Concat<axis=0>(a, e) o = Relu(e)", inputs="float[2] s, float[3,1] x, float[3,1] w"))
        )


def test_the_value_of_a_state_is_not_kept():
    nodes = (
        """f = Scan(one, x) <num_scan_inputs = 1, body = g (int64 a, float[?] e) => (int64 b) { b = Add(a, one) }>"""
    )
    assert texts(sound(graph("float[t,k] x", "f", nodes), exact=True).requirements) == ["t >= 1"]


@pytest.mark.parametrize("lengths", ['"",', "l,"])
def test_opset_8_has_a_batch_axis(lengths):
    inputs = "float[n,h] s, float[n,t,k] x, float[p,t,2] w, int64[n] l"
    text = scanning("b = Relu(a) o = Concat<axis=0>(e, v)", inputs=inputs, lengths=lengths).replace("[] o", "[?] o")
    analysis = sound(text, opset=8, sizes=FILLED, given={"l": 1}, exact=True)
    assert dims(analysis, "f") == ["n", "h"] and dims(analysis, "y") == ["n", "t", "k + 2"]
