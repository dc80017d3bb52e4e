"""The one set-up of onnx's reference evaluator."""

import numpy as np
import pytest
from onnx import helper

from rewrite.reference import EvaluationError, Evaluator, evaluate_node
from tests.oracle import parse

X = np.float32([[1, -2, 3], [-4, 5, 6]])


def test_a_node_with_attributes_and_several_outputs():
    attributes = [helper.make_attribute("axis", 1)]
    first, second = evaluate_node("Split", attributes, [X, np.int64([1, 2])], 18, outputs=2)
    assert (first.tolist(), second.tolist()) == ([[1], [-4]], [[-2, 3], [5, 6]])


def test_an_input_that_is_left_out():
    [clipped] = evaluate_node("Clip", [], [X, None, np.array(2, np.float32)], 18)
    assert clipped.tolist() == [[1, -2, 2], [-4, 2, 2]]


def test_a_node_that_cannot_be_computed_gives_none():
    assert evaluate_node("MatMul", [], [X, X], 18) is None
    assert evaluate_node("NoSuchOperator", [], [X], 18) is None


def test_an_override_replaces_an_operator_or_declines():
    model = parse("g (float[2,3] x) => (y) { y = Relu(x) }")
    [doubled] = Evaluator(model, {"Relu": lambda node, opset, arrays: [2 * arrays[0]]}).run(["y"], {"x": X})
    assert np.array_equal(doubled, 2 * X)
    with pytest.raises(EvaluationError) as raised:
        Evaluator(model, {"Relu": lambda node, opset, arrays: None}).run(["y"], {"x": X})
    assert raised.value.unsupported


def test_a_failure_of_the_model_is_not_taken_for_a_lack_of_support():
    with pytest.raises(EvaluationError) as raised:
        Evaluator(parse("g (float[N,M] x) => (y) { y = MatMul(x, x) }")).run(["y"], {"x": X})
    assert not raised.value.unsupported
