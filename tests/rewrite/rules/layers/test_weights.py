"""Scales, biases and BatchNormalization folded into the layers beside them."""

import numpy as np
import onnx
import pytest

import rewrite
from rewrite.rules.layers.examples import example
from tests.rewrite.harness import fires, misses, ops, optimized, parse

NORM = "BatchNormalization<epsilon=0.25>({}, gain, bias, mean, var)"

# The input, the layer, its constants, and the numbers of input channels, output channels and axes after those.
LAYERS = {
    "conv": ("N,2,H,W", "Conv(x, w, b)", {"w": (4, 2, 2, 3), "b": (4,)}, 2, 4, 2),
    "depthwise": ("N,2,L", "Conv<group=2, dilations=[2]>(x, w)", {"w": (4, 1, 2)}, 2, 4, 1),
    "grouped 3d": ("N,4,2,2,L", 'Conv<group=2, auto_pad="VALID">(x, w)', {"w": (6, 2, 1, 2, 2)}, 4, 6, 3),
    "same": ("N,2,L", 'Conv<auto_pad="SAME_LOWER", strides=[2]>(x, w)', {"w": (2, 2, 3)}, 2, 2, 1),
    "padded": ("N,2,L", "Conv<pads=[0,1]>(x, w)", {"w": (2, 2, 2)}, 2, 2, 1),
    "transposed": ("N,2,L", "ConvTranspose<strides=[2]>(x, w, b)", {"w": (2, 2, 3), "b": (2,)}, 2, 2, 1),
    "transposed groups": ("N,4,H,W", "ConvTranspose<group=2>(x, w)", {"w": (4, 3, 2, 2)}, 4, 6, 2),
    "gemm": ("N,3", "Gemm<alpha=0.5, beta=3.0>(x, w, b)", {"w": (3, 3), "b": (3,)}, 3, 3, 0),
    "gemm transB": ("N,3", "Gemm<transB=1, beta=2.0>(x, w)", {"w": (3, 3)}, 3, 3, 0),
    "gemm beta 0": ("N,3", "Gemm<beta=0.0>(x, w, b)", {"w": (3, 2), "b": (1, 1)}, 3, 2, 0),
}
UNPADDED = {"conv", "depthwise", "grouped 3d", "gemm", "gemm transB", "gemm beta 0"}
STEPS = {"Mul": "Mul(s, {})", "Div": "Div({}, s)", "Add": "Add(s, {})", "Sub": "Sub({}, s)", "norm": NORM}
CONV = {"w": (2, 2, 1), "b": (2,)}


def statistics(channels):
    return dict.fromkeys(("gain", "bias", "mean", "var"), (channels,))


def step_constants(step, channels, trailing):
    return statistics(channels) if step == "norm" else {"s": (channels, *[1] * trailing)}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_step_after_a_layer_is_folded(layer, step):
    dims, call, weights, _, channels, trailing = LAYERS[layer]
    nodes = f"t = {call} y = {STEPS[step].format('t')}"
    model = example(f"float[{dims}] x", nodes, **weights, **step_constants(step, channels, trailing))
    rule = {"norm": "fold_batch_norm", "Mul": "fold_scale", "Div": "fold_scale"}.get(step, "fold_bias")
    assert len(ops(fires(rule, model).model)) == 1


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_step_before_a_layer_is_folded_unless_a_shift_meets_a_border(layer, step):
    dims, call, weights, channels, _, trailing = LAYERS[layer]
    nodes = f"x = {STEPS[step].format('u')} y = {call}"
    model = example(f"float[{dims}] u", nodes, **weights, **step_constants(step, channels, trailing))
    rule = "fold_input_scale" if step in ("Mul", "Div") else "fold_input_shift"
    if rule == "fold_input_scale" or layer in UNPADDED:
        assert len(ops(fires(rule, model).model)) == 1
    else:
        misses(rule, model)


@pytest.mark.parametrize("layer", [NORM.format("x"), "InstanceNormalization(x, gain, bias)"])
def test_a_normalization_takes_the_steps_after_it(layer):
    nodes = f"t = {layer} u = Mul(t, s) v = Sub(u, s) y = {NORM.format('v')}"
    model = example("float[N,2,5] x", nodes, s=(2, 1), **statistics(2))
    assert ops(optimized(model).model) == ops(parse(model))[:1]


@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-12), ("float", 1e-5)])
def test_the_weights_keep_the_precision_of_their_type(dtype, tolerance):
    model = example(f"{dtype}[N,3] x", f"t = Gemm(x, w) y = {NORM.format('t')}", w=(3, 2), **statistics(2))
    fires("fold_batch_norm", model, leaves="Gemm", tolerance=tolerance)


def halved(text, **arrays):
    model = parse(text)
    for tensor in model.graph.initializer:
        array = arrays.get(tensor.name, 1) * onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array.astype(np.float16), tensor.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return model


def test_half_precision_is_folded_with_an_epsilon_that_it_cannot_hold():
    nodes = "t = Conv(x, w, b) y = BatchNormalization<epsilon=1e-8>(t, gain, bias, mean, var)"
    model = halved(example("float[N,2,L] x", nodes, **CONV, **statistics(2)), var=0, mean=0, gain=1e-4)
    fires("fold_batch_norm", model, leaves="Conv", tolerance=1e-2)


@pytest.mark.parametrize("factor", [1e3, 1e-3])
def test_weights_are_not_scaled_out_of_range(factor):
    model = halved(example("float[N,2] x", "t = MatMul(x, w) y = Mul(t, s)", w=(2, 2), s=1), w=factor, s=factor)
    misses("fold_scale", model, given={"x": 0.01 / factor})


def test_half_precision_keeps_its_order_where_range_or_rounding_is_at_stake():
    nodes = "q = MatMul(x, w) t = MatMul(q, k) y = Mul(t, s)"
    misses("fold_scale", halved(example("float[N,2] x, float[2,M] k", nodes, w=(2, 2), s=4)))
    misses("fold_input_shift", halved(example("float[N,2] x", "t = Add(x, s) y = Gemm(t, w)", w=(2, 2), s=4)))


@pytest.mark.parametrize(
    ("rule", "inputs", "nodes", "constants"),
    [
        ("fold_scale", "N,2,2", "t = Conv(x, w, b) y = Mul(t, s)", {"s": (2,)}),
        ("fold_scale", "N,2,2", "t = Conv(x, w, b) y = Mul(t, s)", {"s": (2, 2)}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) y = Mul(t, s)", {"s": (1, 1, 2, 1)}),
        ("fold_scale", "N,2,L", "t = Conv(x, w) y = Mul(t, s)", {"w": (1, 2, 1), "s": (3, 1)}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) y = Div(s, t)", {"s": 2}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) y = Div(t, s)", {"s": 0}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) y = Mul(t, s)", {"s": float("inf")}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) u = Mul(t, s) y = Add(t, u)", {"s": 2}),
        ("fold_scale", "N,2,L", "t = Conv(x, w, b) u = Relu(t) y = Mul(u, s)", {"s": -2}),
        ("fold_scale", "2,2,1", "t = Conv(x, x) y = Mul(t, s)", {"s": 2}),
        ("fold_scale", "2,2", "t = Gemm(x, w, x) y = Mul(t, s)", {"w": (2, 2), "s": 2}),
        (
            "fold_bias",
            "2,2,1",
            "c = ReduceSum<keepdims=0>(x, axes) t = Conv(x, w, c) y = Add(t, s)",
            {"axes": [1, 2], "s": 2},
        ),
        ("fold_scale", "2,2", "t = Gemm(x, w, b) y = Mul(t, s)", {"w": (2, 2), "s": (2, 1)}),
        ("fold_scale", "2,2", "t = Gemm(x, w, b) y = Mul(t, s)", {"w": (2, 2), "b": (2, 1), "s": (2,)}),
        ("fold_scale", "2,2", "t = MatMul(x, w) y = Mul(t, s)", {"w": (2,), "s": (2,)}),
        ("fold_scale", "2,2", "t = MatMul(x, w) u = MatMul(t, x) y = Mul(u, s)", {"w": (2, 2), "s": (2,)}),
        ("fold_scale", "2,2", "t = MatMul(x, w) u = MatMul(t, t) y = Mul(u, s)", {"w": (2, 2), "s": 2}),
        ("fold_scale", "2,2", "t = MatMul(x, w) u = Transpose(t) y = Mul(u, s)", {"w": (2, 2), "s": (2,)}),
        ("fold_scale", "2,2", "t = LayerNormalization<axis=0>(x, b) y = Mul(t, s)", {"s": (2, 1)}),
        ("fold_bias", "N,2,L", "t = Conv(x, w, b) y = Sub(s, t)", {"s": 2}),
        ("fold_bias", "N,2,L", "t = Conv(x, w, b) u = Add(t, s) y = Sub(u, s)", {"s": 1.5 * 2**23}),
        ("fold_bias", "N,2,2", "t = Conv(x, w, b) y = Add(t, s)", {"s": (2,)}),
        ("fold_bias", "N,2,3", "t = Conv(x, w) u = Reshape(t, to) y = Add(u, s)", {"to": [0, 3, 2], "s": (2,)}),
        ("fold_bias", "B,N,2", "t = MatMul(x, w) y = Add(t, s)", {"w": (2, 2), "s": (2,)}),
        ("fold_bias", "2,2", "t = Gemm(x, w) u = MatMul(t, x) y = Add(u, s)", {"w": (2, 2), "s": 2}),
        ("fold_batch_norm", "N,2,2", f"t = MatMul(x, w) y = {NORM.format('t')}", {"w": (2, 2), **statistics(2)}),
        ("fold_input_scale", "N,2,2", "t = Mul(x, s) y = Conv(t, w)", {"s": (2,)}),
        ("fold_input_scale", "N,1,L", "t = Mul(x, s) y = Conv(t, w)", {"s": (2, 1)}),
        ("fold_input_scale", "2,L", "t = Mul(x, s) y = Conv(t, w)", {"s": (1, 1, 1)}),
        ("fold_input_scale", "N,2,L", "t = Mul(x, s) u = Conv(t, w) y = Add(t, u)", {"s": 2}),
        ("fold_input_scale", "2,2", "t = Mul(x, s) y = Gemm<transA=1>(t, w)", {"w": (2, 2), "s": (2,)}),
        ("fold_input_shift", "N,2", "t = Add(x, s) y = MatMul(t, w)", {"w": (2, 2), "s": (2,)}),
    ],
)
def test_near_misses(rule, inputs, nodes, constants):
    misses(rule, example(f"float[{inputs}] x", nodes, **{**CONV, **constants}))


def test_integers_are_left_alone():
    misses(
        "fold_scale",
        "(int32[N,1] x) => (int32[N,1] y) <int32[1,1] w = {3}, int32 s = {2}> { t = MatMul(x, w) y = Div(t, s) }",
    )


@pytest.mark.parametrize(
    ("opset", "norm"),
    [
        (15, "y, a, c = BatchNormalization<training_mode=1>"),
        (13, "y, a, c, d, e = BatchNormalization"),
    ],
)
def test_training_mode_is_left_alone(opset, norm):
    nodes = f"t = Conv(x, w, b) {norm}(t, gain, bias, mean, var)"
    model = parse(example("float[N,2,3] x", nodes, opset=opset, **CONV, **statistics(2)))
    assert not rewrite.run(model, passes=["weights"]).records


def test_a_factor_is_folded_across_the_heads_of_attention():
    nodes = """t = MatMul(x, w) u = Add(t, b) h = Reshape(u, heads) q = Transpose<perm=[0,2,1,3]>(h)
        scores = MatMul(q, k) y = Div(scores, s)"""
    model = example("float[B,N,3] x, float[B,2,2,M] k", nodes, w=(3, 4), b=(4,), heads=[0, 0, 2, 2], s=3)
    fires("fold_scale", model, leaves="MatMul Add Reshape Transpose MatMul")


def test_a_bias_is_folded_across_a_squeeze():
    model = example(
        "float[N,2,L,1] x", "t = Conv(x, w) u = Squeeze(t, last) y = Add(u, s)", w=(3, 2, 2, 1), last=[3], s=(3, 1)
    )
    fires("fold_bias", model, leaves="Conv Squeeze")


def test_a_reshape_to_sizes_that_are_data_causes_no_rejected_patch():
    nodes = "t = MatMul(x, w) u = Reshape(t, target) y = Mul(u, s)"
    optimized(example("float[N,2] x, int64[2] target", nodes, w=(2, 2), s=3), given={"target": [-1, 1]})


def test_other_readers_of_the_weights_see_them_unchanged():
    nodes = "t = Conv(x, w, b) u = Mul(t, s) y = Conv(u, w, b)"
    fires("fold_scale", example("float[N,2,L] x", nodes, **CONV, s=(2, 1)), leaves="Conv Conv")


def test_large_shared_weights_are_not_stored_twice():
    model = parse(example("float[N,600] x", "t = MatMul(x, w) u = Mul(t, s) y = MatMul(u, w)", s=3))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(600, dtype=np.float32), "w"))
    misses("weights", model)


def test_weights_in_an_absent_file_are_left_alone():
    model = parse(example("float[N,2,L] x", "t = Conv(x, w) y = Mul(t, s)", w=(2, 2, 1), s=3))
    weights = model.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="absent.bin")
    assert ops(rewrite.optimize(model)) == ["Conv", "Mul"]


def test_a_quantized_layer_is_left_alone():
    nodes = "q = QuantizeLinear(x, step) d = DequantizeLinear(q, step) t = Conv(d, w) y = Mul(t, s)"
    misses("fold_scale", example("float[N,2,L] x", nodes, **CONV, step=0.125, s=3))


@pytest.mark.parametrize(
    "formula",
    [
        "d = Div(x, root) e = Erf(d) p = Add(e, one) t = Mul(x, p)",
        "q = Mul(x, x) p = ReduceMean<axes=[-1]>(q) e = Add(p, one) r = Sqrt(e) t = Div(x, r)",
    ],
)
def test_a_formula_that_runtimes_fuse_keeps_its_last_factor(formula):
    nodes = f"{formula} u = Mul(t, half) y = MatMul(u, w)"
    misses("fold_input_scale", example("float[N,2] x", nodes, opset=13, root=2**0.5, one=1, half=0.5, w=(2, 2)))
