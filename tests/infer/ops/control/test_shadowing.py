"""A branch's initializer with the name of an outer value."""

import numpy as np
import onnxruntime
import pytest

import infer
import rewrite
from rewrite.proof import verify
from tests.oracle import parse

MODEL = """g (bool c, float[1] x) => (float[1] y, float[1] z) <float[1] w = {1}> {
    y = If(c) <then_branch = t () => (float[1] a) <float[1] %s = {2}> { a = Add(x, %s) },
               else_branch = e () => (float[1] b) { b = Mul(x, %s) }>
    z = Add(x, w) }"""


def result(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [output.item() for output in session.run(None, {"c": np.array(True), "x": np.float32([100])})]


def test_it_hides_a_value_that_the_other_branch_does_not_read():
    model = parse(MODEL % ("w", "w", "x"))
    assert result(model) == result(rewrite.optimize(model, prove="strict")) == [102, 101]


def test_otherwise_the_runtime_overrides_it_and_the_model_is_refused():
    shadowing, renamed = parse(MODEL % ("w", "w", "w")), parse(MODEL % ("own", "own", "w"))
    assert result(shadowing) != result(renamed)
    for command in (infer.analyze, rewrite.run, lambda m: verify(m, renamed), lambda m: verify(renamed, m)):
        with pytest.raises(infer.ModelError, match="the initializer 'w' of subgraph 't' has the name of an outer"):
            command(shadowing)
