import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import infer
from tests.infer.ops.single_node import refused, shapes
from tests.oracle import parse
from tests.versions import skip_without_opset


@pytest.mark.parametrize("storage", [2, 12])
@pytest.mark.parametrize("code", ["bits=3", "bits=8", "radix=3, group_size=5", "radix=4, group_size=3"])
def test_packing_agrees_with_the_reference(code, storage):
    skip_without_opset(29)
    text = f"""g(uint8[n,2] x) => (words, y) {{
        words = Pack<{code}, axis=0, output_type={storage}>(x)
        shape = Shape<end=1>(x)  count = Squeeze(shape)  y = Unpack<{code}, axis=0>(words, count) }}"""
    model = parse(text, 29)
    analysis, reference = infer.analyze(model), ReferenceEvaluator(model)
    assert not analysis.requirements
    for n in (0, 1, 5, 11, 33):
        for name, actual in zip(("words", "y"), reference.run(None, {"x": np.ones((n, 2), np.uint8)})):
            assert str(infer.analyze(model, sizes={"n": n}).fact(name)).startswith(f"{actual.dtype}{[*actual.shape]}")
            assert analysis.fact(name).matches(actual, {"n": n})


def test_the_count_tells_the_words():
    text = "g(uint8[?] x) => () <int64 count = {11}> { y = Unpack<bits=3>(x, count) }"
    assert shapes(text, "x", opset=29) == ["uint8[5]"]


def test_the_format_tells_the_bytes():
    text = 'g(uint8[?] x) => () { y = DequantizePacked<format="gguf:q4_0", shape=[3,64], output_dtype=10>(x) }'
    assert shapes(text, "x", "y", opset=29) == [f"uint8[{3 * 2 * 18}]", "float16[3, 64]"]
    refused(text.replace("64", "48"), infer.ConflictError, "DequantizePacked", opset=29)
