"""What loaded still loads, and nothing that the model names is lost."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

import rewrite
from rewrite.driver.registry import find_pass
from rewrite.patch.harm.loading import kernel_types
from tests.rewrite.harm.running import both, model_of, noise, outputs
from tests.rewrite.harness import ops
from tests.rewrite.kernel_table import installed

F = np.float32


def test_the_runtime_has_every_kernel_in_the_table():
    table, real = kernel_types(), installed()
    shared = [(key, variable) for key in table.keys() & real.keys() for variable in table[key].keys() & real[key]]
    assert len(shared) > 400
    assert not [(key, variable) for key, variable in shared if not table[key][variable] <= real[key][variable]]


def test_a_patch_needs_no_kernel_that_is_missing():
    nodes = "q = QuantizeLinear<output_dtype=17>(x, s) u = Reshape(q, a) r = Reshape(u, b) y = DequantizeLinear(r, s)"
    model = model_of(f"(float[1,4] x) => (float[1,1,4] y) {{ {nodes} }}", s=F(1), a=[1, 4, 1], b=[1, 1, 4])
    before, after, _ = both(model, {"x": [[1, 2, 3, 4]]})
    assert after.tolist() == before.tolist() == [[[1, 2, 3, 4]]]


def test_a_kernel_that_the_original_needs_may_be_used():
    text = "(int16[N] a, int16[N] b, bool[N] c) => (int16[N] y) { n = Not(c) y = Where(n, a, b) }"
    assert "int16" not in kernel_types()["Where", 16]["T"]
    assert ops(rewrite.optimize(model_of(text))) == ["Where"]


@pytest.mark.parametrize(("opset", "left"), [(13, "SequenceConstruct"), (14, "Identity")])
def test_no_identity_is_put_on_a_sequence_before_it_takes_one(opset, left):
    nodes = "y = SequenceConstruct(x) z = SequenceConstruct(x)"
    model = rewrite.optimize(model_of(f"opset{opset} (float[2] x) => (seq(float[2]) y, seq(float[2]) z) {{ {nodes} }}"))
    assert ops(model) == ["SequenceConstruct", left]
    assert outputs(model, {"x": [1, 2]})[1][0].tolist() == [1, 2]


def test_no_identity_is_put_on_maps():
    call = "ai.onnx.ml.ZipMap<classlabels_int64s=[3,4]>(x)"
    model = model_of(f"""<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> g (float[1,2] x)
        => (seq(map(int64, float)) y, seq(map(int64, float)) z) {{ y = {call} z = {call} }}""")
    assert outputs(rewrite.optimize(model), {"x": [[1, 2]]}) == [[{3: 1, 4: 2}]] * 2


def test_an_operator_outside_its_opset_is_left():
    text = "opset14 (float[N,3] x) => (float[N,3] y) { t = LayerNormalization(x, g, b) y = Mul(t, s) }"
    before, after, result = both(model_of(text, g=noise(3), b=noise(3), s=F(22.6)), {"x": [[1, 2, 4]]})
    assert not result.warnings
    assert after.tolist() == before.tolist()


def test_a_built_in_rule_that_raises_is_reported_and_skipped():
    faulty = replace(find_pass("remove_repetition"), action=lambda m, new: 1 // 0)
    model = model_of("(float[N] x) => (float[N] y) { a = Abs(x) b = Abs(a) c = Abs(b) i = Identity(c) y = Neg(i) }")
    result = rewrite.run(model, passes=[faulty, "remove_identity"])
    assert ops(result.model) == ["Abs", "Abs", "Abs", "Neg"]
    (warning,) = result.warnings
    assert "remove_repetition failed at Abs node 'b': ZeroDivisionError" in warning


@pytest.mark.parametrize("name", ["x", "w", "p", "q", "i", "y"])
def test_a_tensor_that_an_annotation_names_stays(name):
    nodes = "p = MatMul(x, w) q = Mul(p, s) i = Identity(q) y = Identity(i)"
    model = model_of(f"(float[N,2] x) => (float[N,2] y) {{ {nodes} }}", w=noise(2, 2), s=F(3), scale=F(3), zero=0)
    annotation = model.graph.quantization_annotation.add(tensor_name=name)
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    annotation.quant_parameter_tensor_names.add(key="ZERO_POINT_TENSOR", value="zero")
    before, after, result = both(model, {"x": [[1, 2]]})
    graph = result.model.graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    assert graph.quantization_annotation == model.graph.quantization_annotation
    assert (stored["scale"], stored["zero"]) == (3, 0)
    assert name in {"y", *(read for node in graph.node for read in node.input)}
    assert name != "w" or np.array_equal(stored["w"], noise(2, 2))
    np.testing.assert_allclose(after, before, rtol=1e-5)


def test_a_loop_without_a_condition_or_carried_values_keeps_its_two_inputs():
    body = "g (int64 i, bool c) => (bool d, float[N] v) { d = Identity(c) v = Neg(x) }"
    model = model_of(f"(float[N] x, int64 n) => (y) {{ y = Loop(n) <body = {body}> }}")
    model.graph.node[0].input.append("")
    before, after, result = both(model, {"x": [1, 2], "n": 2}, prove="strict")
    assert after.tolist() == before.tolist() == [[-1, -2], [-1, -2]]
    assert result.outcome.verdict == "proved"


def test_an_integer_relu_does_not_meet_a_clip():
    nodes = "r = Relu(x) m = Reshape(r, flat) y = Clip(m, low, high)"
    model = model_of(f"(int32[N] x) => (y) {{ {nodes} }}", flat=[-1], low=np.int32(1), high=np.int32(6))
    assert outputs(rewrite.optimize(model), {"x": [-3, 4, 9]}, optimizing=True)[0].tolist() == [1, 4, 6]
