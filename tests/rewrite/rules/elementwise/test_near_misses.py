"""For each rule, models that look like its examples and on which it would be wrong, or of no use."""

import pytest

from tests.rewrite.harness import misses, rules_of

IF = "If(c) <then_branch = a () => (float[N] p) { p = Neg(x) }, else_branch = b () => (float[N] q) { q = Exp(x) }>"

NEAR_MISSES = {
    "remove_cast": ["(float[N] x) => (double[N] y) { y = Cast<to=11>(x) }"],
    "merge_casts": [
        "(float[N] x) => (bool[N] y) { w = Cast<to=6>(x) y = Cast<to=9>(w) }",
        "(int32[N] x) => (int32[N] y) { w = Cast<to=1>(x) y = Cast<to=6>(w) }",
        "(int64[N] x) => (int64[N] y) { w = Cast<to=11>(x) y = Cast<to=7>(w) }",
        "(float[N] x) => (float[N] y) { w = Cast<to=10>(x) y = Cast<to=1>(w) }",
        "(int32[N] x) => (int64[N] y) { w = Cast<to=12>(x) y = Cast<to=7>(w) }",
    ],
    "cast_like_to_cast": ["(int32[N] x) => (float[N] y) { y = Cast<to=1>(x) }"],
    "remove_times_one": [
        "(float[N] x) => (float[1,N] y) <float[1,1] one = {1}> { y = Mul(x, one) }",
        "(float[N] x) => (float[N] y) <float one = {1}> { y = Div(one, x) }",
        "(float[N] x) => (float[N] y) <float nearly = {1.0000001}> { y = Mul(x, nearly) }",
    ],
    "remove_plus_zero": [
        "(float[N] x) => (float[N] y) <float e = {1e-9}> { a = Abs(x) t = Add(a, e) y = Log(t) }",
        "(float[N] x) => (float[N] y) <float z = {0}> { y = Sub(z, x) }",
        "(float[N] x) => (float[N] y) <float z = {0}> { m = Mul(x, z) a = Add(m, z) n = Neg(a) y = Reciprocal(n) }",
    ],
    "remove_lone_extreme": ["(float[N] x) => (float[N] y) <float low = {-3e38}> { y = Max(low, x) }"],
    "remove_double_negation": ["(float[N] x) => (float[N] y) { a = Abs(x) y = Neg(a) }"],
    "remove_repetition": ["(float[N] x) => (float[N] y) { a = Relu(x) y = Floor(a) }"],
    "absorb_negation": ["(float[N] a, float[N] b) => (float[N] y) { n = Neg(b) y = Sub(n, a) }"],
    "divide_directly": [
        "(float[N] a, float[N] b) => (float[N] y) { r = Reciprocal(b) q = Mul(a, r) y = Floor(q) }",
        "(int64[N] a) => (int64[N] y) <int64 one = {1}, int64 c = {2}> { b = Add(a, c) r = Div(one, b) y = Mul(c, r) }",
    ],
    "merge_factors": [
        "(float[N] x) => (int64[N] y) <float a = {0.1}> { p = Mul(a, x) q = Mul(p, a) y = Cast<to=7>(q) }",
        "(float[N] x) => (float[N] y) <float a = {1e-30}> { p = Mul(a, x) y = Mul(p, a) }",
    ],
    "merge_terms": [
        "(float[N] x) => (float[N] y) <float a = {12582912}, float b = {-12582912}> { p = Add(a, x) y = Add(p, b) }",
        "(float[N] x) => (float[N] y) <float a = {1}, float b = {1e-9}> { p = Add(a, x) y = Add(p, b) }",
    ],
    "merge_clips": [
        "(float[N] x) => (float[N] y) <float a = {-2}, float b = {-1}> { r = Relu(x) y = Clip(r, a, b) }",
        "(float[N] x, float a) => (float[N] y) { r = Relu(x) y = Clip(r, a) }",
    ],
    "remove_idle_rectifier": [
        "(float[N] x) => (float[N] y) { t = Tanh(x) a = Abs(t) y = Exp(a) }",
        "(float[N] x) => (float[N] y) { r = Relu(x) a = Abs(r) y = Reciprocal(a) }",
        "(int32[N] x) => (int32[N] y) { s = Mul(x, x) a = Abs(s) y = Neg(a) }",
        "(int32[N] x) => (int32[N] y) { a = Abs(x) r = Relu(a) y = Neg(r) }",
    ],
    "remove_idle_clip": [
        "(float[N] x) => (float[N] y) <float a = {-1}, float b = {1}> { t = Tanh(x) c = Clip(t, a, b) y = Exp(c) }",
        "(float[N] x) => (float[N] y) <float a = {-1}> { e = Exp(x) c = Clip(e, a) y = Neg(c) }",
        """(float[N] x) => (int64[N] y) <int64 zero = {0}, int64 one = {1}, int64 top = {511}>
            { n = Size(x) r = Range(zero, n, one) c = Clip(r, zero, top) y = Neg(c) }""",
    ],
    "remove_idle_extreme": [
        "(float[N] x) => (float[N] y) <float top = {1}> { s = Sigmoid(x) m = Min(top, s) y = Exp(m) }",
        "(float[N] x, float[N] z) => (float[N] y) { e = Exp(x) r = Sqrt(z) n = Neg(r) m = Max(e, n) y = Exp(m) }",
        "(float[N] x) => (float[2,N] y) <float[2,1] top = {2,3}> { s = Sigmoid(x) y = Min(top, s) }",
    ],
    "remove_idle_where": [
        """(float[3] x, int64[N] i) => (float[N] y) <int64 zero = {0}, int64 size = {3}>
            { back = Less(i, zero) front = Add(i, size) w = Where(back, front, i) y = Gather(x, w) }""",
        """(float[N] x) => (float[N] y) <float low = {-1}>
            { r = Sqrt(x) c = Greater(r, low) w = Where(c, r, low) y = Exp(w) }""",
    ],
    "remove_idle_remainder": [
        "(float[N,3] x) => (int64[N,1] y) <int64 n = {2}> { i = ArgMax<axis=1>(x) m = Mod(i, n) y = Neg(m) }"
    ],
    "remove_neutral_logic": [
        "(bool[N] x) => (bool[N] y) <bool t = {1}> { y = Xor(t, x) }",
        "(bool[N] x) => (bool[2,N] y) <bool[2,1] t = {1,1}> { y = And(t, x) }",
    ],
    "remove_where": ["(float[1] a, float[N] b) => (float[N] y) <bool t = {1}> { y = Where(t, a, b) }"],
    "swap_where": ["(bool[N] c, float[N] a, float[N] b) => (float[N] y) { y = Where(c, a, b) }"],
    "merge_wheres": [
        "(bool[N] c, bool[N] d, float[N] a, float[N] b) => (float[N] y) { w = Where(d, a, b) y = Where(c, a, w) }"
    ],
    "negate_comparison": ["(float[N] a, float[N] b) => (bool[N] y) { r = Sqrt(a) l = Less(r, b) y = Not(l) }"],
    "inline_known_branch": [
        f"(float[N] x) => (float[N] y) <int64 zero = {{0}}> {{ n = Size(x) c = Greater(n, zero) y = {IF} }}",
        f"(float[N] x, bool c) => (float[N] y) {{ y = {IF} }}",
    ],
}


@pytest.mark.parametrize(("name", "model"), [(name, text) for name, texts in NEAR_MISSES.items() for text in texts])
def test_a_near_miss_does_not_fire(name, model):
    misses(name, model, sizes=(0, 1, 2, 5))


def test_every_rule_has_a_near_miss():
    assert set(NEAR_MISSES) == rules_of("elementwise")
