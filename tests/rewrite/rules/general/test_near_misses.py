"""For each rule, models that look like its examples and on which it would be wrong, or of no use."""

import pytest

from tests.rewrite.harness import misses, rules_of

NEAR_MISSES = {
    "fold_known_values": ["(float[N,3] x) => (int64[2] y) { y = Shape(x) }"],
    "fold_constants": [
        "(float[N] x) => (float y) <int64[2] s = {1000,1000}> { c = ConstantOfShape(s) y = ReduceSum<keepdims=0>(c) }",
        "(float[N] x) => (float[2] y) <int8[2] q = {1,2}, float s = {0.5}> { y = DequantizeLinear(q, s) }",
        "(float[N] x) => (int32[1] y) <float[1] c = {1e20}> { y = Cast<to=6>(c) }",
    ],
    "remove_identity": ["(float[N] x) => (float[N] y) { y = Identity(x) }"],
    "merge_duplicates": [
        "(float[N] a, float[N] b) => (float[N] y) { p = Sub(a, b) q = Sub(b, a) y = Mul(p, q) }",
        "(float[N,2] x) => (float[N,2] y) { p = Softmax<axis=0>(x) q = Softmax(x) y = Mul(p, q) }",
        """(int8[N] x) => (float[N] y) <float s = {0.5}>
            { p = DequantizeLinear(x, s) q = DequantizeLinear(x, s) y = Mul(p, q) }""",
    ],
    "remove_dropout": [
        "(float[N] x) => (float[N] y) <float r = {0}, bool t = {1}> { d = Dropout(x, r, t) y = Relu(d) }"
    ],
}


@pytest.mark.parametrize(("name", "model"), [(name, text) for name, texts in NEAR_MISSES.items() for text in texts])
def test_a_near_miss_does_not_fire(name, model):
    misses(name, model, sizes=(0, 1, 2, 5))


def test_every_rule_has_a_near_miss():
    assert set(NEAR_MISSES) == rules_of("general")
