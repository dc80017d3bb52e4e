import pytest

import infer
from tests.infer.ops.single_node import check_node, refused, shapes

HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.preview.training" : 1]>'


@pytest.mark.parametrize("name", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("attributes", ['<reduction="none">', "", '<reduction="none", ignore_index=1>'])
@pytest.mark.parametrize("inputs", ["[2,3] x, int64[2] t, [3] w", "[2,3,4,5] x, int64[2,4,5] t, [3] w"])
def test_losses(name, attributes, inputs):
    check_node(inputs, f"y = {name}{attributes}(x, t, w)", exact=False)


def test_log_probabilities():
    check_node("[2,3,4] x, int64[2,4] t", "y, p = SoftmaxCrossEntropyLoss(x, t)", least=1)


def test_an_optimizer_steps_each_weight():
    text = f"""{HEADER} g(float r, int64 t, float[n,3] a, double[5] b) => () {{
        na, nb, va, vb, ha, hb = ai.onnx.preview.training.Adam(r, t, a, b, a, b, a, b, a, b) }}"""
    assert shapes(text, "na", "nb", "va", "vb", "ha", "hb") == ["float32[n, 3]", "float64[5]"] * 3
    refused(text.replace(", hb =", " ="), infer.ModelError, "each weight needs 4 inputs and 3 outputs")


def test_a_gradient_is_shaped_as_its_input():
    text = f"""{HEADER} g(float[n,3] a, float[3] b) => () {{
        c = Add(a, b)  da, db = ai.onnx.preview.training.Gradient<xs=["a", "b"], y="c">(a, b) }}"""
    assert shapes(text, "da", "db") == ["float32[n, 3]", "float32[3]"]
