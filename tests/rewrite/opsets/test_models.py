"""Converting whole models: subgraphs, functions, the IR version, and the other options of a rewrite."""

import json
import pickle

import numpy as np
import onnx
import pytest

import rewrite
from infer import UsageError
from rewrite.opsets.history import UPWARD
from tests.rewrite.harness import ops
from tests.rewrite.opsets.converting import converted, model_at, refused, standard_opsets

SUMMED = "(float[N, 3] x) => (float[?, ?] y) { a = ReduceSum<axes=[1]>(x) y = Softmax<axis=0>(a) }"
NORMALIZED = "(float[N, 4] x, float[4] w) => (float[N, 4] y) { y = LayerNormalization(x, w) }"
ERF = "(float[N] x) => (float[N] y) { e = Erf(x) y = Neg(e) }"
FUNCTIONS = """<ir_version: 8, opset_import: ["" : 11, "mine" : 1]>
    g (float[N, 3] x) => (float[?, ?] y) { a = mine.Outer(x) y = mine.Square(a) }
    <domain: "mine", opset_import: ["" : 11]> Square (x) => (y) { y = Mul(x, x) }
    <domain: "mine", opset_import: ["" : 11]> Total <over> (x) => (y) { y = ReduceSum<axes: ints = @over>(x) }
    <domain: "mine", opset_import: ["mine" : 1]> Outer (x) => (y) { y = mine.Total<over=[1]>(x) }"""


def test_subgraphs_are_converted_and_proved():
    text = """(float[N, 3] x, bool c) => (float[?, ?] y) <int64 trips = {2}> {
        m = ReduceMean<axes=[1]>(x)
        y = If(c) <then_branch = a () => (float[?, ?] p) { p = ReduceSum<axes=[0]>(m) },
            else_branch = b () => (float[?, ?] q) {
                q = Loop(trips, "", m) <body = step (int64 i, bool go, float[?, ?] s) => (bool on, float[?, ?] t) {
                    on = Identity(go) top = ReduceMax<axes=[1]>(s) t = Add(top, m) }> }> }"""
    result = converted(text, 11, 21, prove="strict")
    assert result.fired == {"convert_reducemean": 1, "convert_reducesum": 1, "convert_reducemax": 1}
    assert result.outcome.verdict == "proved"


def test_a_branch_that_cannot_run_does_not_stand_in_the_way():
    text = """(float[N, 3] x) => (float[N, 3] y) <int64 one = {1}> {
        s = Shape(x) n = Gather(s, one) c = Equal(n, one)
        y = If(c) <then_branch = a () => (p) { p = Squeeze<axes=[1]>(x) },
            else_branch = b () => (q) { q = Neg(x) }> }"""
    model = model_at(text, 11)
    assert ops(rewrite.optimize(model, opset=13, passes=[])) == ["Neg"]


def test_a_function_stays_unless_one_of_its_nodes_changes():
    result = converted(FUNCTIONS, 11, 18, prove="strict")
    assert ops(result.model) == ["ReduceSum", "Square"]
    assert [function.name for function in result.model.functions] == ["Square"]
    assert result.outcome.verdict == "proved"


def test_a_static_model_has_its_functions_inlined_before_it_is_converted():
    result = rewrite.run(model_at(FUNCTIONS.replace("[N", "[2"), 11), opset=18, static=True, check=True)
    assert not result.model.functions
    assert result.check.verdict == "same"


@pytest.mark.parametrize("opset, ir_version", [(7, 4), (11, 6), (13, 7), (17, 8), (20, 9), (21, 10), (23, 11)])
def test_the_ir_version_is_the_one_that_came_with_the_opset(opset, ir_version):
    model = model_at("(float[3] x) => (float[3] y) { y = Neg(x) }", 17)
    del model.opset_import[1:]
    assert rewrite.optimize(model, opset=opset).ir_version == ir_version


def test_the_ir_version_holds_the_types_and_the_functions():
    model = model_at("(float[3] x, int4[2] packed) => (float[3] y) { y = Neg(x) }", 21)
    assert rewrite.optimize(model, opset=13).ir_version == 10
    assert rewrite.optimize(model_at(FUNCTIONS, 11), opset=12).ir_version == 8


def test_the_rules_run_at_the_new_opset():
    lowered = converted(NORMALIZED, 17, 13, passes=None).model
    assert "LayerNormalization" not in ops(lowered)
    assert ops(rewrite.optimize(lowered, opset=17, prove="strict")) == ["LayerNormalization"]


def test_a_refusal_names_the_node_and_the_nearest_opset_and_changes_nothing():
    graph = rewrite.load_graph(model_at("(float[N] x) => (float[N] y) { e = Erf(x) y = Mish(e) }", 18))
    before = rewrite.to_model(graph)
    with pytest.raises(rewrite.ConversionError, match=r"Erf node 'e'.*the nearest opset that works is 9") as caught:
        rewrite.run(graph, opset=7)
    assert rewrite.to_model(graph) == before
    assert pickle.loads(pickle.dumps(caught.value)).refusals == caught.value.refusals


@pytest.mark.parametrize("opset", [6, 1000, "13", 13.0, True])
def test_an_opset_that_does_not_exist_is_a_usage_error(opset):
    with pytest.raises(UsageError, match="the opset is a number from 7"):
        rewrite.run(model_at(ERF, 13), opset=opset)


def test_a_model_before_opset_7_is_refused():
    assert "it has opset 6" in str(refused("(float[3] x) => (float[3] y) { y = Neg(x) }", 6, 13))


def test_an_exact_rewrite_takes_no_definition_that_rounds():
    assert "every bit must stay" in str(refused(NORMALIZED, 17, 13, exact=True))
    assert converted(SUMMED, 11, 18, exact=True).applied


def test_a_definition_that_rounds_ahead_of_a_jump_is_warned_of():
    model = model_at("(float[N] x) => (float[N] y) { g = Gelu(x) y = Floor(g) }", 20)
    assert "Floor node 'y' may amplify that" in rewrite.run(model, opset=13).warnings[0]


def test_the_prover_refutes_a_faulty_conversion(monkeypatch):
    monkeypatch.setitem(UPWARD, ("Softmax", 13), lambda form, new: form.set("axis", -1))
    error = refused("(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }", 11, 13, prove=True)
    assert "its conversion is refuted" in str(error)
    assert not error.undecided


def test_the_verification_refutes_a_node_that_is_wrongly_left(monkeypatch):
    monkeypatch.setitem(UPWARD, ("Softmax", 13), lambda form, new: None)
    with pytest.raises(rewrite.RefutedError):
        rewrite.run(model_at("(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }", 11), opset=13, prove=True)


def test_a_conversion_is_whole_however_early_the_rewrite_stops():
    result = converted(SUMMED, 11, 18, passes=None, stop_after=0)
    assert result.fired == {"convert_reducesum": 1}


def test_a_static_model_can_have_another_opset():
    text = "(float[N, 2, 3] x) => (float[?, ?, ?] y) { y = Softmax(x) }"
    result = converted(text, 11, 13, passes=None, static=True, sizes=[{"N": 2}], inputs={"x": "float32[2,2,3]"})
    assert not result.open_parts
    assert "Shape" not in ops(result.model)


def test_a_target_takes_the_opset_that_it_wishes_for_or_does_without(monkeypatch):
    monkeypatch.setattr("rewrite.driver.pipeline.opset_for", lambda target, graph: 23)
    assert standard_opsets(rewrite.optimize(model_at(SUMMED, 11), target="onnxruntime")) == {23}
    assert standard_opsets(rewrite.optimize(model_at(SUMMED, 11), target="onnxruntime", opset=13)) == {13}
    noisy = "(float[N] x) => (float[N] y) { a = Identity(x) y = RandomNormalLike(a) }"
    result = rewrite.run(model_at(noisy, 11), target="onnxruntime")
    assert standard_opsets(result.model) == {11}
    assert ops(result.model) == ["RandomNormalLike"]
    assert "ONNX Runtime has no RandomNormalLike in opset 23" in result.warnings[0]


def test_weights_in_a_file_are_not_read(tmp_path):
    model = model_at("(float[N, 64] x) => (float[?, ?] y) { p = MatMul(x, w) y = ReduceSum<axes=[1]>(p) }", 11)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 64), np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (tmp_path / "m.data").unlink()
    after = rewrite.optimize(tmp_path / "m.onnx", opset=18)
    assert standard_opsets(after) == {18}
    assert [tensor.name for tensor in after.graph.initializer if tensor.external_data] == ["w"]


@pytest.fixture
def command(factoid, tmp_path):
    def run(text, source, *words):
        onnx.save(model_at(text, source), tmp_path / "m.onnx")
        return factoid("rewrite", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", *words)

    return run


def test_the_command_converts_and_reports(command, tmp_path):
    done = command(SUMMED, 11, "--opset", "18", "--json", "--report", str(tmp_path / "page.html"))
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["opset"] == {"before": 11, "after": 18}
    assert standard_opsets(onnx.load(tmp_path / "out.onnx")) == {18}
    assert "convert_reducesum" in (tmp_path / "page.html").read_text("utf-8")


def test_the_command_writes_nothing_that_is_refused(command, tmp_path):
    done = command(ERF, 13, "--opset", "8", "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout) == {
        "refusals": [{"node": "e", "op_type": "Erf", "reason": "there is no Erf before opset 9"}],
        "nearest_opset": 9,
        "written": None,
    }
    assert not (tmp_path / "out.onnx").exists()
    assert command(ERF, 13, "--opset", "99").exit_code == 2


def test_a_constant_takes_a_type_that_is_not_known_from_its_tensor():
    text = "(float[N] x) => (y) { u = mine.Unknown(x) y = Gelu(u) }"
    assert "CastLike" in ops(rewrite.optimize(model_at(text, 20), opset=15))
    assert "the type of 'u', which is not known" in str(refused(text, 20, 13))
