"""Tensors and nodes by name, by glob, and by the text of a real error of ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

import infer
from infer.solving import nodes_named

HEADER = '<ir_version: 8, opset_import: ["" : 17, "local" : 1]>\ng (float[1, a] x, float[b] y) => (float[?, ?] z) '


def model_of(text, **names):
    """`names` gives each node its name by its first output."""
    model = onnx.parser.parse_model(HEADER + text)
    nodes = [*model.graph.node, *[node for function in model.functions for node in function.node]]
    for node in nodes:
        node.name = names.get(node.output[0], "")
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
    return model


def runtime_error(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    with pytest.raises(Exception, match="while running") as failure:
        session.run(None, {"x": np.ones((1, 3), np.float32), "y": np.ones(2, np.float32)})
    return str(failure.value)


PLAIN = model_of("{ t = Add(x, y) u, v = Dropout(t) z = Neg(t) }", t="/embeddings/Add_1", u="/embeddings/Drop", z="t")
BRANCHING = model_of(
    """{ s = ReduceSum<keepdims = 0>(x) c = Cast<to = 9>(s)
    z = If(c) <then_branch = a () => (float[?, ?] p) { p = Add(x, y) },
               else_branch = b () => (float[?, ?] q) { q = Neg(x) }> }""",
    z="choice",
    p="/inner/Add",
)
CALLING = model_of(
    '{ z = local.F(x, y) } <domain: "local", opset_import: ["" : 17]> F (u, v) => (w) { t = Add(u, v) w = Neg(t) }',
    z="call",
    t="inner",
)
FUSED = model_of(
    "<float[2, 2] w = {1, 2, 3, 4}, float[2] c = {1, 2}> { t = MatMul(x, w) z = Add(t, c) }", t="/fc/MatMul"
)


@pytest.mark.parametrize("text", ["/embeddings/Add_1", "'/embeddings/Add_1'", "Name:'/embeddings/Add_1'", "*/Add_?"])
def test_a_node_stands_for_its_output(text):
    assert infer.analyze(PLAIN).find(text) == ["t"]


def test_a_glob_gives_all_outputs_of_all_its_nodes():
    assert infer.analyze(PLAIN).find("/embeddings/*") == ["t", "u", "v"]


def test_a_tensor_wins_over_a_node_of_its_name():
    analysis = infer.analyze(PLAIN)
    assert analysis.find("t") == analysis.find("t*") == ["t"]
    assert [site.op_type for site in nodes_named(analysis.solution, "t")] == ["Neg"]


@pytest.mark.parametrize(
    ("model", "tensor"),
    [(PLAIN, "t"), (BRANCHING, "choice/then_branch/p"), (CALLING, "call/function/t"), (FUSED, "t")],
    ids=["plain", "branch", "function", "fused"],
)
def test_the_runtimes_whole_error_names_the_node(model, tensor):
    assert infer.analyze(model).find(runtime_error(model)) == [tensor]


def test_a_fused_convolution_is_named_for_the_last_output():
    model = model_of("{ t = Conv(x, y) u = Relu(t) z = Softmax(u) }", t="/conv")
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    assert infer.analyze(model).find("u_nchwc") == ["t"]


def test_an_error_without_a_name_says_what_to_do():
    model = model_of("{ z = Add(x, y) }")
    with pytest.raises(infer.UsageError, match="has no name; --inputs"):
        infer.analyze(model).find(runtime_error(model))


def test_a_misspelt_node_gets_a_suggestion():
    with pytest.raises(infer.UsageError, match="did you mean '/embeddings/Add_1'"):
        infer.analyze(PLAIN).find("/embedings/Add_1")
