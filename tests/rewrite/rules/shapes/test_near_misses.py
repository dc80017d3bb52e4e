"""For each rule, models that look like its examples and on which it would be wrong, or of no use."""

import pytest

from tests.rewrite.harness import misses, rules_of

AXES = "int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] last = {-1}"

NEAR_MISSES = {
    "reuse_equal_values": [
        "(float[N] a, float[M] b) => (int64[1] y) { p = Shape(a) q = Shape(b) y = Sub(p, q) }",
        "(float[N] a) => (int64[1] p, int64 q) { p = Shape(a) q = Size(a) }",
    ],
    "read_sizes_directly": ["(float[N,M] x) => (int64[2] y) { s = Shape(x) y = Add(s, s) }"],
    "read_shape_earlier": ["(float[N,3] x) => (int64[2] y) { t = Transpose(x) y = Shape(t) }"],
    "recompute_sizes": ["(float[N] x) => (int64[1] y) { s = Shape(x) y = Mul(s, s) }"],
    "remove_reshape": [
        """(float[N,M] x) => (float[M,N] y) <int64[2] i = {1,0}>
            { s = Shape(x) t = Gather(s, i) y = Reshape<allowzero=1>(x, t) }"""
    ],
    "merge_reshapes": [
        "(float[2,1,3] x) => (float[6] y) <int64[1] s = {6}> { t = Transpose<perm=[2,1,0]>(x) y = Reshape(t, s) }",
        """(float[N,M,K] x) => (float[M,N,K] y) <int64[3] order = {1,0,2}>
            { s = Shape(x) t = Gather(s, order) f = Flatten(x) y = Reshape<allowzero=1>(f, t) }""",
    ],
    "constant_reshape_target": [
        """(float[B,2,S] x) => (float[B,S,2] y) <int64[3] i = {0,2,1}>
            { s = Shape(x) t = Gather(s, i) y = Reshape<allowzero=1>(x, t) }""",
    ],
    "skip_reshape": [
        "(float[N,2,3] x) => (float[N,6] y) <int64[2] s = {0,0}> { f = Flatten(x) y = Reshape(f, s) }",
    ],
    "merge_reshapes_around_unary": [
        f"(float[N,3] x) => (float[N,3] y) <{AXES}> {{ u = Unsqueeze(x, two) r = Softmax(u) y = Squeeze(r, two) }}"
    ],
    "reshape_into_gather": [
        f"""(float[N,3,M] x) => (float[1,N,M] y) <int64 i = {{1}}, {AXES}>
            {{ g = Gather<axis=1>(x, i) y = Unsqueeze(g, zero) }}"""
    ],
    "unflatten_gemm": [
        """(float[2,3,2] x) => (float[3,2,1] y) <int64[2] a = {-1,2}, int64[3] b = {3,2,1}, float[2,1] w = {1,2}>
            { r = Reshape(x, a) g = Gemm(r, w) y = Reshape(g, b) }""",
        """(float[1,2,2] x, float[2,1] c) => (float[1,2,1] y)
            <int64[2] a = {-1,2}, int64[3] b = {1,2,1}, float[2,1] w = {1,2}>
            { r = Reshape(x, a) g = Gemm<beta=2.0>(r, w, c) y = Reshape(g, b) }""",
    ],
    "remove_transpose": ["(float[N,N] x) => (float[N,N] y) { y = Transpose(x) }"],
    "merge_transposes": ["(float[N,N] x) => (float[N,N] y) { t = Transpose(x) s = Softmax(t) y = Transpose(s) }"],
    "cancel_transposes_around_elementwise": [
        "(float[N,N] x, float[N] z) => (float[N,N] y) { t = Transpose(x) s = Add(t, z) y = Transpose(s) }"
    ],
    "transpose_before_merging_axes": [
        """(float[2,6] x) => (float[12] y) <int64[2] a = {3,4}, int64[1] b = {12}>
            { r = Reshape(x, a) t = Transpose(r) y = Reshape(t, b) }"""
    ],
    "transpose_into_gemm": ["(float[N,N] a, float[N,N] c) => (float[N,N] y) { t = Transpose(c) y = Gemm(a, a, t) }"],
    "remove_slice": [
        "(float[N,2] x) => (float[?,2] y) <int64[1] s = {0}, int64[1] e = {4096}> { y = Slice(x, s, e) }",
        f"(float[3,N] x) => (float[3,N] y) <{AXES}, int64[1] e = {{-9}}> {{ y = Slice(x, last, e, zero, last) }}",
    ],
    "constant_slice_bounds": [
        f"(float[N] x) => (float[?] y) <{AXES}> {{ n = Shape(x) e = Sub(n, two) y = Slice(x, zero, e) }}",
        f"(float[N] x, float[M] z) => (float[?] y) <{AXES}> {{ e = Shape(z) y = Slice(x, zero, e) }}",
    ],
    "merge_slices": [
        f"(float[N] x) => (float[?] y) <{AXES}> {{ t = Slice(x, one, last) y = Slice(t, one, last) }}",
        f"""(float[N] x) => (float[?] y) <{AXES}, int64[1] e = {{9}}>
            {{ t = Slice(x, zero, e, zero, two) y = Slice(t, one, e) }}""",
    ],
    "slices_to_split": [
        f"""(float[3,N] x) => (float[1,N] a, float[1,N] b) <{AXES}>
            {{ a = Slice(x, zero, one) b = Slice(x, one, two) }}""",
        f"(float[N] x) => (float[?] a, float[?] b) <{AXES}> {{ a = Slice(x, zero, one) b = Slice(x, one, two) }}",
    ],
    "slice_of_concat": [
        """(float[2] a, float[2] b) => (float[2] y) <int64[1] s = {1}, int64[1] e = {3}>
            { c = Concat<axis=0>(a, b) y = Slice(c, s, e) }"""
    ],
    "rejoin_parts": [
        "(float[N,4] x) => (float[N,4] y) { a, b = Split<axis=1, num_outputs=2>(x) y = Concat<axis=1>(b, a) }",
        f"(float[2,N] x) => (float[2,N] y) <{AXES}> {{ a = Slice(x, zero, one) y = Concat<axis=0>(a, a) }}",
    ],
    "remove_split": ["(float[N,4] x) => (float[N,2] a) { a, b = Split<axis=1, num_outputs=2>(x) }"],
    "remove_gather": [
        "(float[N,3] x) => (float[N,3] y) <int64[3] i = {0,2,1}> { y = Gather<axis=1>(x, i) }",
        "(float[N] x) => (float[2] y) <int64[2] i = {0,1}> { y = Gather(x, i) }",
    ],
    "merge_gathers": [
        "(float[2,2] x) => (float[2,2] y) <int64[2] i = {1,0}> { g = Gather(x, i) y = Gather<axis=1>(g, i) }"
    ],
    "remove_concat": ["(float[N] a, float[M] b) => (float[?] y) { y = Concat<axis=0>(a, b) }"],
    "drop_empty_parts": ["(float[2,past] cache, float[2,N] x) => (float[2,?] y) { y = Concat<axis=1>(cache, x) }"],
    "merge_concats": ["(float[N,N] a) => (float[?,?] y) { c = Concat<axis=0>(a, a) y = Concat<axis=1>(c, c) }"],
    "remove_pad": ["(float[4] x) => (float[4] y) <int64[2] p = {1,-1}> { y = Pad(x, p) }"],
    "merge_pads": [
        "(float[N] x) => (float[?] y) <int64[2] p = {1,0}, float v = {3}> { t = Pad(x, p, v) y = Pad(t, p) }",
        "(float[4] x) => (float[4] y) <int64[2] p = {-1,0}, int64[2] q = {1,0}> { t = Pad(x, p) y = Pad(t, q) }",
        """(float[4] x) => (float[8] y) <int64[2] p = {2,0}>
            { t = Pad<mode="reflect">(x, p) y = Pad<mode="reflect">(t, p) }""",
    ],
    "pick_from_sequence": [
        "(float[N] a, float[N] b, int64 i) => (float[N] y) { s = SequenceConstruct(a, b) y = SequenceAt(s, i) }"
    ],
    "concat_without_sequence": [
        "(float[N] a) => (float[2,N] y) { s = SequenceConstruct(a, a) y = ConcatFromSequence<axis=0, new_axis=1>(s) }"
    ],
    "split_without_sequence": [
        """(float[N] x) => (float[?] y) <int64 n = {2}, int64 i = {0}>
            { s = SplitToSequence(x, n) y = SequenceAt(s, i) }"""
    ],
    "remove_expand": [
        "(float[N] x) => (float[1,N] y) <int64[2] ones = {1,1}> { y = Expand(x, ones) }",
        "(float[N] x, float[M] z) => (float[?] y) { s = Shape(z) y = Expand(x, s) }",
    ],
    "constant_expand_target": ["(float[1,2] x, float[M,2] z) => (float[M,2] y) { s = Shape(z) y = Expand(x, s) }"],
    "shorten_expand": [
        """(float[N] x, float[M] z) => (float[2,?] y) <int64[2] c = {2,1}>
            { s = Shape(z) e = Expand(x, s) y = Expand(e, c) }"""
    ],
    "leave_to_broadcasting": [
        "(float[1,4] x, float[4] p, float[B,4] z) => (float[B,4] y) { s = Shape(z) e = Expand(p, s) y = Add(x, e) }",
        f"(float[N,N] x, float[N] p) => (float[N,N] y) <{AXES}> {{ u = Unsqueeze(p, one) y = Sub(u, x) }}",
    ],
    "expand_last": [
        "(float[1] x, float[N] z) => (float[N] y) { s = Shape(z) e = Expand(x, s) y = Softmax(e) }",
        """(int64[1] x, float[N] z) => (int64[N] y) <int64 c = {7}>
            { s = Shape(z) e = Expand(x, s) m = Mul(e, c) y = Add(m, e) }""",
    ],
    "remove_reduction": [
        f"(int64[N,1] x) => (int64[N,1] y) <{AXES}> {{ y = ReduceProd(x, one) }}",
        f"(float[N,M] x) => (float[N,1] y) <{AXES}> {{ y = ReduceSum(x, one) }}",
        f"(float[N,1] x) => (float[N,1] y) <{AXES}> {{ y = ReduceL2(x, one) }}",
    ],
    "reshape_into_keepdims": [
        f"(float[N,3] x) => (float[1,N] y) <{AXES}> {{ r = ReduceSum<keepdims=0>(x, one) y = Unsqueeze(r, zero) }}"
    ],
    "fuse_softmax": [
        f"""(float[N,N] x) => (float[N,N] y) <{AXES}>
            {{ t = ReduceMax(x, zero) d = Sub(x, t) e = Exp(d) s = ReduceSum(e, one) y = Div(e, s) }}""",
        """opset11 (float[N,3] x) => (float[N,3] y)
            { t = ReduceMax<axes=[0]>(x) d = Sub(x, t) e = Exp(d) s = ReduceSum<axes=[0]>(e) y = Div(e, s) }""",
    ],
    "remove_pool": ["(float[1,1,L] x) => (float[1,1,?] y) { y = MaxPool<kernel_shape=[1], strides=[2]>(x) }"],
}


@pytest.mark.parametrize(("name", "model"), [(name, text) for name, texts in NEAR_MISSES.items() for text in texts])
def test_a_near_miss_does_not_fire(name, model):
    misses(name, model, sizes=(0, 1, 2, 5))


def test_every_rule_has_a_near_miss():
    assert set(NEAR_MISSES) == rules_of("shapes")
