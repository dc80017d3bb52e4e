"""A proved model loads as it is shipped."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from infer.solving import solve
from rewrite.proof import verify
from rewrite.replay import check_rewrite, loading, runtimes
from tests.oracle import session


def model(text, opset=18, imports=""):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}{imports}]> g {text}')


MEAN = "(float[N,3] x) => (float[N,1] y) { y = ReduceMean<axes=[1]>(x) }"
HALF = "(float16[N,3] x) => (%s[N,3] y) %s { t = Relu(x) y = Neg(t) }"
PRODUCT = "(int64[N,1] x) => (int64[N,1] y) <int64[1,1] w = {3}> { y = %s(x, w) }"
UNLOADABLE = {
    "a raised opset": (model(MEAN, 17), model(MEAN, 18), "axes"),
    "a stale type": (model(HALF % ("float16", "")), model(HALF % ("float16", "<float[N,3] t>")), "Type"),
    "a stale output": (model(HALF % ("float16", "")), model(HALF % ("float", "")), "Type"),
    "no kernel": (model(PRODUCT % "MatMul"), model(PRODUCT % "Gemm"), "Gemm"),
}


@pytest.mark.parametrize("name", UNLOADABLE)
def test_a_second_model_that_does_not_load_is_refuted(name):
    before, after, reason = UNLOADABLE[name]
    with pytest.raises(Exception, match=reason):
        onnxruntime.InferenceSession(after.SerializeToString())
    found = verify(before, after).counterexample
    assert not found.loads and reason in found.failure
    assert session(before).run(None, found.inputs)[0].size
    assert check_rewrite(solve(before), after).verdict == "different"


def test_the_command_saves_inputs_on_which_the_first_runs(factoid, tmp_path):
    paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
    for stored, path in zip(UNLOADABLE["a stale type"], paths):
        onnx.save(stored, path)
    done = factoid("verify", *paths, "--save-inputs", tmp_path / "in.npz")
    assert done.exit_code == 1 and done.stdout.startswith("refuted: the second model does not load")
    assert np.load(tmp_path / "in.npz")["x"].dtype == np.float16
    assert json.loads(factoid("verify", *paths, "--json").stdout)["counterexample"]["loads"] is False


def test_it_is_refuted_even_if_no_inputs_can_be_made():
    text = "(string[N] x) => (string[N] y) %s { t = Identity(x) y = Identity(t) }"
    outcome = verify(model(text % ""), model(text % "<float[N] t>"))
    assert outcome.verdict == "refuted" and "does not load" in outcome.reason


def test_if_neither_loads_the_proof_says_so():
    stale = UNLOADABLE["a stale type"][1]
    outcome = verify(stale, stale)
    assert outcome and "not checked" in outcome.notes[0] and "the first either" in outcome.notes[0]


def test_so_it_does_without_the_runtime(monkeypatch):
    monkeypatch.setattr(runtimes, "find_spec", lambda name: None)
    outcome = verify(*UNLOADABLE["a raised opset"][:2])
    assert outcome.verdict != "refuted"
    outcome = verify(*UNLOADABLE["a stale type"][:2])
    assert outcome and "ONNX Runtime is not installed" in outcome.notes[0]


def test_a_custom_operator_without_its_library_is_no_fault():
    text = "(float[N] x) => (float[N] y) { y = %s(x) }"
    assert verify(model(text % "Relu"), model(text % "my.Relu", imports=', "my" : 1')).verdict == "unknown"


def test_nor_is_a_limit(monkeypatch):
    def exhausted(self, optimized):
        raise runtimes.Exhausted("out of memory")

    monkeypatch.setattr(runtimes.Loaded, "check", exhausted)
    found = loading.check_loading(UNLOADABLE["no kernel"][:2], [None, None], runtimes.NO_EXTRAS)
    assert not found.refusal and "out of memory" in found.unchecked


def test_absent_weights_hide_no_fault():
    text = "(float[N,200] x) => (float[N,200] y) %s { t = MatMul(x, w) y = Neg(t) }"
    pair = model(text % ""), model(text % "<double[N,200] t>")
    for stored in pair:
        weight = stored.graph.initializer.add(name="w", data_type=1, dims=[200, 200], data_location=1)
        weight.external_data.add(key="location", value="absent.bin")
    assert verify(*pair).verdict == "refuted"
    outcome = verify(pair[0], pair[0])
    assert outcome and not outcome.notes


def test_a_complaint_of_the_checker_is_a_note():
    text = "(float[N] x) => (%s y) { y = Neg(x) }"
    outcome = verify(model(text % "float[N]"), model(text % "float[]"))
    assert outcome and outcome.notes[0].startswith("onnx's checker refuses the second model")


def test_a_stale_shape_that_makes_a_run_fail_is_refuted():
    text = "(float[N] x) => (float[M] y) %s { a = Neg(x) b = Concat<axis=0>(a, a) c = Abs(b) d = Neg(c) y = Abs(d) }"
    before, after = model(text % ""), model(text % "<float[N] a, float[N] b, float[N] c, float[N] d>")
    found = verify(before, after).counterexample
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    with pytest.raises(Exception, match="re-use buffer"):
        onnxruntime.InferenceSession(after.SerializeToString(), options).run(None, found.inputs)
    assert "re-use buffer" in found.failure and verify(after, after)
