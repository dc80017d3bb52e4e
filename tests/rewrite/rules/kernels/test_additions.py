"""What ONNX Runtime makes of a model as it loads it, after the additions were kept out of its slow kernels."""

import onnx
import onnxruntime
import pytest

import rewrite
from rewrite.proof.rules import prove_rule
from tests.rewrite.harness import fires, misses, ops, optimized, parse

INPUTS = "(float[B,N,4] x, float[B,N,4] skip)"
WEIGHTS = "<float[4] g = {1,2,3,4}, float[4] b = {4,-3,2,1}>"
NORM = "t = Add(x, skip) y = LayerNormalization(t, g, b)"
GELU = "t = Add(x, b) y = Gelu(t)"
SKIP = "y = com.microsoft.SkipLayerNormalization(x, skip, g, b)"
FUSED = '<ir_version: 10, opset_import: ["" : {}, "com.microsoft" : 1]> g '


def model(nodes, outputs="float[] y", inputs=INPUTS):
    return f"{inputs} => ({outputs}) {WEIGHTS} {{ {nodes} }}"


def as_loaded(made, folder):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "loaded.onnx"), 4
    onnxruntime.InferenceSession(made.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return ops(onnx.load(options.optimized_model_filepath))


@pytest.mark.parametrize(
    ("nodes", "slow", "kept"), [(NORM, "SkipLayerNormalization", "LayerNormalization"), (GELU, "BiasGelu", "Gelu")]
)
def test_the_runtime_fuses_only_without_the_target(nodes, slow, kept, tmp_path):
    assert as_loaded(rewrite.optimize(parse(model(nodes))), tmp_path) == [slow]
    result = optimized(model(nodes), target="onnxruntime", prove="strict")
    assert result.outcome.verdict == "proved"
    assert as_loaded(result.model, tmp_path) == ["Sum", kept]


def test_a_sum_that_the_next_layer_reads_too_is_not_fused_anyway():
    misses("sum_before_layer_norm", model(f"{NORM} z = Add(t, y)", "float[] z"))


def test_the_approximate_gelu_keeps_its_add():
    misses("sum_before_gelu", model(GELU.replace("Gelu", 'Gelu<approximate="tanh">')))


def test_a_sum_of_two_activations_is_no_bias():
    misses("sum_before_gelu", model("t = Add(x, skip) y = Gelu(t)"))


def test_a_fused_node_is_parted_with_its_sum():
    nodes = "y, mean, spread, total = com.microsoft.SkipLayerNormalization(x, skip, g)"
    made = FUSED.format(17) + model(nodes, "float[] y, float[] total")
    fires("part_skip_layer_norm", made, leaves="Sum LayerNormalization", prove="strict")


def test_a_fused_node_stays_with_a_smaller_skip():
    misses("part_skip_layer_norm", FUSED.format(17) + model(SKIP, inputs="(float[B,N,4] x, float[1,N,4] skip)"))


@pytest.mark.parametrize(
    ("after", "named", "opset", "left"),
    [
        ("Relu", None, 17, "Sum LayerNormalization Relu"),
        ("Relu", 16, 16, "SkipLayerNormalization Relu"),
        ("Round", None, 11, "SkipLayerNormalization Round"),
    ],
)
def test_an_old_model_gets_the_opset_of_the_standard_operator_if_it_may_use_it(after, named, opset, left):
    made = FUSED.format(11) + model(f"{SKIP} z = {after}(y)", "float[] z")
    result = optimized(made, target="onnxruntime", opset=named)
    assert (result.model.opset_import[0].version, ops(result.model)) == (opset, left.split())


def test_parting_is_proved_on_models_that_are_grown_from_its_pattern():
    proof = prove_rule(rewrite.find_pass("part_skip_layer_norm"), 10)
    assert proof, proof.reason
