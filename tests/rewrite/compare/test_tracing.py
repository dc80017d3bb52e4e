"""Following the error along the graph, on pairs that ONNX Runtime's own quantizer makes and on written ones."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import factoid
from rewrite.compare.precision import lost_precision
from tests.oracle import exposed, parse, session

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((20, 16)).astype("f")
WEIGHTS = {name: RANDOM.standard_normal((16, 16)).astype("f") / 4 for name in ("w1", "w2", "w3")}
LAYERS = """g (float[n,16] x) => (float[n,16] y) {
    [first] a = MatMul(x, w1)  [clamp] b = Relu(a)  [second] c = MatMul(b, w2)  [squash] d = Tanh(c)
    [third] y = MatMul(d, w3) }"""


def network(text=LAYERS, **changed):
    model = parse(text, opset=19)
    del model.opset_import[1:]
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (WEIGHTS | changed).items())
    return model


def tensors_of(model):
    full = exposed(model)
    return dict(zip([value.name for value in full.graph.output], session(full).run(None, {"x": X})))


def with_outlier():
    """One huge weight on a channel that is always 0 changes no result, and leaves few steps for the other weights."""
    w1, w2 = WEIGHTS["w1"].copy(), WEIGHTS["w2"].copy()
    w1[:, 0], w2[0, 0] = 0, 30
    return network(w1=w1, w2=w2)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = [{"x": X}]

    def get_next(self):
        return self.batches.pop() if self.batches else None


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_the_layer_that_quantizes_badly_is_blamed(tmp_path, form):
    source, target = tmp_path / "a.onnx", tmp_path / "b.onnx"
    onnx.save(with_outlier(), source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, reduce_range=True)
    else:
        options = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
        quantization.quantize_static(source, target, Calibration(), quantization.QuantFormat[form], **options)
    found = factoid.compare(source, target, feeds={"x": X})
    assert (found.growth[0].first.node, found.growth[0].converted) == ("second", True)
    # Static quantization drops the Relu, which must not pass for an error.
    early = [tensor.relative for tensor in found.tensors if tensor.first.node in ("first", "clamp")]
    assert early and max(early) < 0.05
    assert lost_precision(onnx.load(source), onnx.load(target))
    assert not lost_precision(onnx.load(target), onnx.load(source))


def test_the_errors_are_those_of_real_runs():
    first, second = network(), network(w2=WEIGHTS["w2"].round(1))
    found = factoid.compare(first, second, feeds={"x": X})
    a, b, norm = tensors_of(first), tensors_of(second), np.linalg.norm
    expected = {"x": 0} | {name: norm(a[name] - b[name]) / max(norm(a[name]), norm(b[name])) for name in a}
    assert {tensor.second.tensor: tensor.relative for tensor in found.tensors} == pytest.approx(expected, rel=1e-4)
    assert [tensor.incoming for tensor in found.tensors] == pytest.approx([0, *expected.values()][:-1], rel=1e-4)
    assert found.growth[0].first.node == "second"


@pytest.mark.parametrize("names", ["pqrs", "dcba"], ids=["new names", "the same names for other tensors"])
def test_tensors_are_paired_by_their_values(names):
    text = "g (float[n,16] x) => (y) {{ {0} = MatMul(x, w1) {1} = Relu({0}) {2} = MatMul({1}, w2) {3} = Tanh({2})"
    second = network(text.format(*names) + f" y = MatMul({names[3]}, w3) }}", w2=WEIGHTS["w2"].round(1))
    found = factoid.compare(network(), second, feeds={"x": X})
    assert {t.second.tensor: t.first.tensor for t in found.tensors if t.paired_by == "values"} == dict(
        zip(names, "abcd")
    )
    assert found.growth[0].first.node == "second"


def test_a_tensor_that_only_resembles_another_is_not_paired():
    first = parse("g (float[n,16] x) => (y) { s = Sin(x)  y = Neg(s) }")
    second = parse("g (float[n,16] x) => (y) { t = Sin(x)  near = Tanh(t)  back = Atanh(near)  y = Neg(back) }")
    assert "near" not in [tensor.second.tensor for tensor in factoid.compare(first, second, feeds={"x": X}).tensors]


def test_a_large_tensor_is_sampled_in_every_channel():
    first = parse("g (float[n,4] x) => (y) { w = Constant<value_floats=[1.0, 1.0, 1.0, 1.0]>()  y = Mul(x, w) }")
    second = parse("g (float[n,4] x) => (y) { w = Constant<value_floats=[1.0, 1.0, 1.0, 0.0]>()  y = Mul(x, w) }")
    found = factoid.compare(first, second, feeds={"x": np.ones((2**18, 4), "f")})
    assert found.tensors[-1].relative == pytest.approx(0.5, rel=0.03)


def onsets(found):
    return {(onset.kind, onset.model): onset.at.tensor for onset in found.onsets}


def test_an_overflow_is_followed_from_the_range_to_the_nan():
    first = parse("g (float[n] x) => (y) { a = Abs(x)  square = Mul(a, a)  y = Sub(square, square) }")
    second = parse("""g (float[n] x) => (y) { h = Cast<to=10>(x)  w = Cast<to=1>(h)  a = Abs(w)  wide = Mul(a, a)
        square = Cast<to=10>(wide)  back = Cast<to=1>(square)  y = Sub(back, back) }""")
    found = factoid.compare(first, second, feeds={"x": [1, 255, -256]})
    assert found.outputs[0].not_finite == 1
    assert onsets(found) == {
        ("float16_range", "first"): "square",
        ("infinity", "second"): "square",
        ("nan", "second"): "y",
    }
    assert not factoid.compare(first, second, feeds={"x": [1, 255]}).onsets
    assert lost_precision(first, second) == "float16"
    assert not lost_precision(second, first)


def test_a_clamped_mask_is_neither_an_error_nor_an_overflow():
    text = """g (float[n] x, float[n] m) => (y) {{
        k = Constant<value_float={}>()  b = Mul(m, k)  s = Add(x, b)  y = Softmax(s) }}"""
    found = factoid.compare(parse(text.format(-3e38)), parse(text.format(-1e4)), feeds={"x": [1, 2, 3], "m": [0, 0, 1]})
    assert found and len(found.tensors) == 5
    assert not found.growth and not found.onsets


def test_the_first_shape_that_differs_is_named():
    text = "g (float[n] x) => (y) {{ r = {}(x)  at = NonZero(r)  y = Cast<to=1>(at) }}"
    found = factoid.compare(parse(text.format("Ceil")), parse(text.format("Floor")), feeds={"x": [0.5, 2]})
    assert onsets(found) == {("shape", "second"): "at"}


@pytest.mark.parametrize(("taken", "blamed"), [(True, "grown"), (False, "shrunk")])
def test_the_branch_that_is_taken_is_traced(taken, blamed):
    text = """g (float[n] x, bool c) => (y) {{ y = If(c) <
        then_branch = t () => (out) <float k = {{{0}}}> {{ grown = Mul(x, k)  out = Neg(grown) }},
        else_branch = e () => (out) <float k = {{{0}}}> {{ shrunk = Div(x, k)  out = Neg(shrunk) }}> }}"""
    found = factoid.compare(parse(text.format(4)), parse(text.format(5)), feeds={"x": X[0], "c": taken})
    assert (found.growth[0].first.tensor, found.growth[0].relative) == (blamed, pytest.approx(0.2))


def test_branches_that_share_their_names_stay_closed():
    text = """g (float[n] x, bool c) => (y) {{
        h = If(c) <then_branch = t () => (out) {{ out = {}(x) }}, else_branch = e () => (out) {{ out = Neg(x) }}>
        y = If(c) <then_branch = t () => (out) {{ out = Abs(h) }}, else_branch = e () => (out) {{ out = Neg(h) }}> }}"""
    found = factoid.compare(parse(text.format("Sin")), parse(text.format("Tanh")), feeds={"x": X[0], "c": True})
    assert (found.growth[0].first.tensor, found.growth[0].first.op_type) == ("h", "If")


def test_a_type_that_cannot_be_fetched_does_not_stop_the_trace():
    first = parse("g (float[n] x) => (y) { y = Neg(x) }")
    second = parse("g (float[n] x) => (y) { b = Cast<to=16>(x)  w = Cast<to=1>(b)  y = Neg(w) }")
    found = factoid.compare(first, second, feeds={"x": [1 + 2**-10]})
    assert (found.growth[0].second.tensor, found.growth[0].relative) == ("w", pytest.approx(2**-10, rel=0.01))
