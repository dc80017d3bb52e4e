"""A small transformer goes through the steps of docs/quantizing.md, as they are written there."""

import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import rewrite
from tests.test_docs import ROOT, blocks
from tests.versions import Session, skip_without_opset

PAGE = ROOT / "docs/quantizing.md"
WIDTH, TOKENS = 32, 160

TRANSFORMER = """<ir_version: 8, opset_import: ["" : 17]>
    g (int64[batch, seq] ids, int64[batch, seq] mask) => (float[batch, seq, 160] logits)
    <int64[2] middle = {1, 2}, int64[4] split = {0, 0, 2, 16}, int64[3] joined = {0, 0, 32},
     float one = {1}, float lowest = {-3.4e38}, float root = {4}> {
        wide_mask = Unsqueeze(mask, middle)
        kept = Cast<to=1>(wide_mask)
        padding = Sub(one, kept)
        bias = Mul(padding, lowest)
        x = Gather(table, ids)
        q0 = MatMul(x, wq)  q1 = Add(q0, bq)  q2 = Reshape(q1, split)  q = Transpose<perm=[0, 2, 1, 3]>(q2)
        k0 = MatMul(x, wk)  k1 = Add(k0, bk)  k2 = Reshape(k1, split)  k = Transpose<perm=[0, 2, 3, 1]>(k2)
        v0 = MatMul(x, wv)  v1 = Add(v0, bv)  v2 = Reshape(v1, split)  v = Transpose<perm=[0, 2, 1, 3]>(v2)
        scores = MatMul(q, k)
        scaled = Div(scores, root)
        masked = Add(scaled, bias)
        shares = Softmax<axis=-1>(masked)
        heads = MatMul(shares, v)
        by_token = Transpose<perm=[0, 2, 1, 3]>(heads)
        mixed = Reshape(by_token, joined)
        projected = MatMul(mixed, wo)
        residual = Add(projected, x)
        normed = LayerNormalization(residual, gain, shift)
        logits = MatMul(normed, head)
    }"""
PRODUCT_WEIGHTS = 4 * WIDTH * WIDTH + WIDTH * TOKENS


def transformer():
    """Its head is a stored transpose of its table of tokens."""
    random, model = np.random.default_rng(0), onnx.parser.parse_model(TRANSFORMER)
    weights = {name: random.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5 for name in ("wq", "wk", "wv", "wo")}
    weights |= {name: random.normal(size=WIDTH) / 10 for name in ("bq", "bk", "bv", "gain", "shift")}
    weights["table"] = random.normal(size=(TOKENS, WIDTH))
    weights["head"] = weights["table"].T
    model.graph.initializer.extend(
        numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()
    )
    return model


def sample(seed):
    ids = np.random.default_rng(seed).integers(0, TOKENS, (3, 12))
    return {"ids": ids, "mask": (np.arange(12) < np.array([[12], [9], [4]])).astype(np.int64)}


def relative_error(path):
    """On a sample that no calibration has seen."""
    expected, found = (Session(name).run(None, sample(99))[0] for name in ("model.onnx", path))
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def quantized_product_weights(path):
    """How many weights products read as int8, themselves or through a DequantizeLinear."""
    graph = onnx.load(path).graph
    sizes = {tensor.name: np.prod(tensor.dims) for tensor in graph.initializer if tensor.data_type == tensor.INT8}
    sizes |= {n.output[0]: sizes.get(n.input[0], 0) for n in graph.node if n.op_type == "DequantizeLinear"}
    return sum(sizes.get(node.input[1], 0) for node in graph.node if node.op_type in ("MatMul", "MatMulInteger"))


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(transformer(), "model.onnx")
    Path("samples").mkdir()
    for seed in range(8):
        np.savez(f"samples/{seed}.npz", **sample(seed))


def test_the_documented_steps_quantize_every_product_with_weights(factoid):
    def run_commands(block):
        for line in block.splitlines():
            done = factoid(*shlex.split(line)[1:])
            assert done.exit_code == 0, done.output

    skip_without_opset(23)
    (prepare, compare), (dynamic, static) = blocks(PAGE, "sh"), blocks(PAGE, "py")
    run_commands(prepare)
    exec(dynamic, {})
    assert quantized_product_weights("int8.onnx") == PRODUCT_WEIGHTS
    assert not operators("int8.onnx").keys() & {"MatMul", "Softmax"}
    assert relative_error("int8.onnx") < 0.03
    run_commands(compare)

    exec(static, {})
    assert quantized_product_weights("int8.onnx") == PRODUCT_WEIGHTS
    assert operators("int8.onnx")["QuantizeLinear"] >= 6
    assert relative_error("int8.onnx") < 0.06


def test_a_default_rewrite_hides_no_weights_from_the_quantizer():
    from onnxruntime.quantization import quantize_dynamic

    result = rewrite.run("model.onnx")
    assert result.fired["share_tables"]
    result.save("rewritten.onnx")
    quantize_dynamic("rewritten.onnx", "int8.onnx", per_channel=True)
    assert quantized_product_weights("int8.onnx") == PRODUCT_WEIGHTS
    assert relative_error("int8.onnx") < 0.03


def test_a_quantized_model_keeps_its_bits_under_a_target():
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic("model.onnx", "int8.onnx")
    rewrite.run("int8.onnx", target="onnxruntime").save("rewritten.onnx")
    assert operators("rewritten.onnx")["Softmax"] == 1
    before, after = (Session(name).run(None, sample(0))[0] for name in ("int8.onnx", "rewritten.onnx"))
    np.testing.assert_array_equal(after, before)
