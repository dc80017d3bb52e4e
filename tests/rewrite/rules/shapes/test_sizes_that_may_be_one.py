"""A symbolic dim is neither known to be 1 nor known not to be, and two of them may or may not be equal."""

import pytest

from tests.rewrite.harness import misses, optimized

SIZES = (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("rule", "model"),
    [
        (
            "merge_reshapes",
            "(float[N,M] x) => (float[?] y) <int64[1] s = {-1}> { t = Transpose(x) y = Reshape(t, s) }",
        ),
        ("drop_empty_parts", "(float[N] a, float[M] b) => (float[?] y) { y = Concat<axis=0>(a, b) }"),
        ("remove_expand", "(float[N] x, float[M] z) => (float[?] y) { s = Shape(z) y = Expand(x, s) }"),
        ("constant_expand_target", "(float[N] x, float[M] z) => (float[?] y) { s = Shape(z) y = Expand(x, s) }"),
        (
            "leave_to_broadcasting",
            "(float[N] x, float[1] p, float[M] z) => (float[?] y) { s = Shape(z) e = Expand(p, s) y = Add(x, e) }",
        ),
        (
            "unflatten_gemm",
            """(float[B,S,2] x, float[2,3] w, float[K,3] b) => (float[B,S,3] y)
                <int64[2] rows = {-1,2}, int64[1] three = {3}>
                { r = Reshape(x, rows) g = Gemm(r, w, b)
                  h = Shape<end=2>(x) s = Concat<axis=0>(h, three) y = Reshape(g, s) }""",
        ),
    ],
)
def test_a_rule_does_not_count_on_it(rule, model):
    misses(rule, model, sizes=SIZES)


@pytest.mark.parametrize(
    "model",
    [
        """(float[N,M] x, float[K,M] z) => (float[?,M] y)
            { s = Shape(z) e = Expand(x, s) r = Relu(e) y = Add(r, x) }""",
        """(float[N,M] x, float[K] z) => (float[N,?] y)
            { t = Transpose(x) u = Transpose(t) a = Mul(u, z) y = Neg(a) }""",
        """(float[N,M,K] x) => (float[K,?] y)
            { f = Flatten<axis=2>(x) t = Transpose(f) y = Flatten(t) }""",
    ],
)
def test_the_rules_together_keep_the_results_where_it_is(model):
    assert optimized(model, sizes=SIZES).fired
