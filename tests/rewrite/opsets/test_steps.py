"""Each change of an operator, in the directions in which it can be converted."""

import pytest

from tests.rewrite.harness import ops
from tests.rewrite.opsets.converting import converted, refused
from tests.versions import skip_on_older_runtime

X = "(float[N, 3, 4] x) => (float[?, ?, ?] y)"
IMAGE = "(float[1, 2, 4, 6] x) => (float[?, ?, ?, ?] y)"
HEADS = "float[N, 4, M, 4] q, float[N, 2, M, 4] k"
SAMPLED = "(float[1, 2, 4, 6] x, float[1, 3, 3, 2] grid) => (float[?, ?, ?, ?] y)"
REGIONS = f"{IMAGE} <float[1, 4] r = {{0.5, 0.5, 3, 3}}, int64[1] i = {{0}}>"

PROVED = {
    "softmax over the trailing axes": (11, 23, f"{X} {{ y = Softmax(x) }}"),
    "softmax of one free size": (11, 13, f"{X} {{ y = LogSoftmax(x) }}"),
    "softmax over one long axis": (11, 13, "(float[N, 3, 1] x) => (float[?, ?, ?] y) { y = Softmax(x) }"),
    "softmax over a middle axis": (13, 7, f"{X} {{ y = Softmax<axis=1>(x) }}"),
    "softmax by default": (13, 11, f"{X} {{ y = Softmax(x) }}"),
    "hardmax": (11, 21, f"{X} {{ y = Hardmax(x) }}"),
    "axes up": (7, 23, f"{X} {{ a = ReduceSum<axes=[1], keepdims=0>(x) y = Unsqueeze<axes=[0]>(a) }}"),
    "axes down": (21, 7, f"{X} <int64[1] a = {{-2}}> {{ m = ReduceMean<keepdims=0>(x, a) y = Unsqueeze(m, a) }}"),
    "no axes": (18, 11, f"{X} {{ y = ReduceSum<noop_with_empty_axes=1>(x) }}"),
    "slice up": (9, 13, f"{X} {{ y = Slice<starts=[1], ends=[-1], axes=[2]>(x) }}"),
    "slice down": (13, 9, f"{X} <int64[1] a = {{1}}, int64[1] b = {{-1}}> {{ y = Slice(x, a, b, b) }}"),
    "even split": (11, 18, f"{X} {{ a, y = Split<axis=2>(x) }}"),
    "uneven split": (18, 11, f"{X} {{ a, y = Split<axis=1, num_outputs=2>(x) }}"),
    "pad up": (7, 21, f"{X} {{ y = Pad<pads=[0, 1, 0, 0, 0, 2], value=1.5>(x) }}"),
    "pad down": (18, 7, f"{X} <int64[2] p = {{1, 2}}, float v = {{2}}, int64[1] a = {{-2}}> {{ y = Pad(x, p, v, a) }}"),
    "clip up": (7, 13, f"{X} {{ y = Clip<min=0.25>(x) }}"),
    "clip down": (13, 7, f'{X} <float top = {{0.25}}> {{ y = Clip(x, "", top) }}'),
    "dropout up": (7, 22, f"{X} {{ y = Dropout<ratio=0.25>(x) }}"),
    "dropout down": (13, 7, f"{X} <float ratio = {{0.25}}> {{ y = Dropout(x, ratio) }}"),
    "top k up": (9, 13, f"{X} {{ y, at = TopK<k=2>(x) }}"),
    "top k down": (13, 9, f"{X} <int64[1] k = {{2}}> {{ y, at = TopK(x, k) }}"),
    "upsample": (7, 19, f'{IMAGE} {{ y = Upsample<scales=[1.0, 1.0, 1.5, 2.0], mode="linear">(x) }}'),
    "nearest upsample": (9, 11, f"{IMAGE} <float[4] s = {{1, 1, 1.5, 2.5}}> {{ y = Upsample(x, s) }}"),
    "shrinking resize": (10, 13, f"{IMAGE} <float[4] s = {{1, 1, 0.75, 0.6}}> {{ y = Resize(x, s) }}"),
    "resize to sizes": (18, 7, f'{IMAGE} <int64[1] s = {{12}}> {{ y = Resize<axes=[3]>(x, "", "", s) }}'),
    "resize of free sizes": (
        13,
        11,
        '(float[1, 1, N, M] x) => (float[?, ?, ?, ?] y) <float[4] s = {1, 1, 2, 2}> { y = Resize(x, "", s) }',
    ),
    "scatter up": (9, 18, "(float[3] x, int64[1] i, float[1] u) => (float[3] y) { y = Scatter(x, i, u) }"),
    "scatter down": (18, 9, "(float[3] x, int64[1] i, float[1] u) => (float[3] y) { y = ScatterElements(x, i, u) }"),
    "roi align up": (10, 16, f"{REGIONS} {{ y = RoiAlign(x, r, i) }}"),
    "grid sample up": (16, 20, f'{SAMPLED} {{ y = GridSample<mode="bicubic">(x, grid) }}'),
    "grid sample down": (20, 16, f'{SAMPLED} {{ y = GridSample<mode="linear">(x, grid) }}'),
    "dft up": (17, 20, "(float[1, 4, 3, 1] x) => (float[?, ?, ?, ?] y) { y = DFT(x) }"),
    "dft down": (20, 17, "(float[1, 4, 3, 1] x) => (float[?, ?, ?, ?] y) { y = DFT(x) }"),
    "gemm without addend": (13, 9, "(float[N, 3] x) => (float[?, ?] y) { y = Gemm<transB=1>(x, x) }"),
    "negative index": (13, 9, "(float[N, M] x) => (float[?] y) <int64 i = {-1}> { y = Gather<axis=1>(x, i) }"),
    "part of a shape": (15, 13, "(float[N, 3, M] x) => (int64[?] y) { y = Shape<start=-2>(x) }"),
    "cast like": (19, 13, "(int64[N] x, float[1] z) => (float[N] y) { y = CastLike(x, z) }"),
    "trilu": (14, 11, "(float[N, M] x) => (float[N, M] y) <int64 k = {1}> { y = Trilu<upper=0>(x, k) }"),
    "activations": (20, 9, f'{X} {{ a = Gelu(x) b = Gelu<approximate="tanh">(a) c = HardSwish(b) y = Mish(c) }}'),
    "layer normalization": (17, 7, f"(float[3, 4] w, {X[1:]} {{ y = LayerNormalization<axis=1>(x, w, w) }}"),
    "rms normalization": (23, 13, f"(float[4] w, {X[1:]} {{ y = RMSNormalization(x, w) }}"),
    "zeros in a shape": (
        14,
        13,
        """(float[N, 2, 2, M] x) => (float[?, ?, ?] y) <int64[3] at = {0, 4, 3}, int64[1] four = {4}> {
            s = Shape(x) all = Concat<axis=0>(s, four) t = Gather(all, at) y = Reshape<allowzero=1>(x, t) }""",
    ),
    "zeros beside a rest": (
        15,
        13,
        """(float[N, 8] x) => (float[?, ?, ?] y) <int64[2] rest = {-1, 2}> {
            s = Shape<end=1>(x) t = Concat<axis=0>(s, rest) y = Reshape<allowzero=1>(x, t) }""",
    ),
    "rotary embedding": (
        23,
        13,
        """(float[2, N, 8] x, float[2, N, 1] c, float[2, N, 1] s) => (float[?, ?, ?] y) {
            y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=2>(x, c, s) }""",
    ),
    "attention": (23, 13, f"({HEADS}) => (float[?, ?, ?, ?] y) {{ y = Attention<is_causal=1>(q, k, k) }}"),
    "masked attention": (23, 13, f"({HEADS}, bool[M, M] m) => (float[?, ?, ?, ?] y) {{ y = Attention(q, k, k, m) }}"),
}

TESTED = {
    "softmax of any rank": (
        11,
        13,
        "(float[N, M, 2, 3] x) => (float[?, ?, ?, ?] y) { s = Squeeze(x) y = Softmax(s) }",
    ),
    "softmax without allowzero": (11, 13, "(float[2, N, M] x) => (float[?, ?, ?] y) { y = LogSoftmax(x) }"),
    "resize both ways": (10, 13, f"{IMAGE} <float[4] s = {{1, 1, 0.75, 1.1}}> {{ y = Resize(x, s) }}"),
    "coordinates of tensorflow": (
        11,
        13,
        f"""{IMAGE} <float[4] s = {{1, 1, 0.75, 2.5}}, float[0] roi = {{}}> {{
            y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">(x, roi, s) }}""",
    ),
    "batch normalization of each element": (
        7,
        15,
        f"(float[3, 4] w, {X[1:]} {{ v = Exp(w) y = BatchNormalization<spatial=0>(x, w, w, w, v) }}",
    ),
    "group normalization up": (
        18,
        21,
        "(float[2, 6, 3] x, float[2] w) => (float[?, ?, ?] y) { y = GroupNormalization<num_groups=2>(x, w, w) }",
    ),
    "group normalization down": (
        21,
        18,
        "(float[2, 6, 3] x, float[6] w) => (float[?, ?, ?] y) { y = GroupNormalization<num_groups=2>(x, w, w) }",
    ),
    "split by a free size": (18, 11, "(float[N] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs=2>(x) }"),
    "wrapping pad": (19, 13, f'{X} <int64[6] p = {{0, 1, 2, 0, 3, 0}}> {{ y = Pad<mode="wrap">(x, p) }}'),
    "limits the wrong way round": (13, 9, f"{X} <float a = {{1}}, float b = {{0}}> {{ y = Clip(x, a, b) }}"),
    "limit from an input": (13, 9, f"(float low, {X[1:]} {{ y = Clip(x, low) }}"),
    "integers": (14, 11, "(int32[N] x, int32[N] z) => (int32[N] y) { d = Sub(x, z) y = Relu(d) }"),
    "any of truth values": (20, 13, "(bool[2, 3] x) => (bool[?, ?] y) <int64[1] a = {1}> { y = ReduceMin(x, a) }"),
    "activation without a kernel": (17, 23, "(int64[N] x, int64 slope) => (int64[N] y) { y = PRelu(x, slope) }"),
    "pool without a kernel": (21, 22, f"{IMAGE} {{ y = GlobalLpPool(x) }}"),
    "last window in the padding": (
        22,
        21,
        f"{IMAGE} {{ y = MaxPool<kernel_shape=[1, 1], strides=[2, 2], ceil_mode=1>(x) }}",
    ),
    "zeros in a reversed shape": (
        14,
        13,
        """(float[N, M] x) => (float[?, ?] y) <int64[2] at = {1, 0}> {
            s = Shape(x) t = Gather(s, at) y = Reshape<allowzero=1>(x, t) }""",
    ),
    "type of a quantization": (
        21,
        13,
        "(float[N] x) => (int8[N] y) <float s = {0.1}> { y = QuantizeLinear<output_dtype=3>(x, s) }",
    ),
    "attention with a cache": (
        23,
        13,
        """(float[2, 3, 8] x, float[2, 2, N, 4] past) => (float[?, ?, ?] y, float[?, ?, ?, ?] k, float[?, ?, ?, ?] v) {
            y, k, v = Attention<is_causal=1, q_num_heads=2, kv_num_heads=2, scale=0.3>(x, x, x, "", past, past) }""",
    ),
    "batched scan": (
        8,
        21,
        """(float[N, 2] start, float[N, M, 2] x) => (float[?, ?] last, float[?, ?, ?] all) {
            last, all = Scan<num_scan_inputs=1, directions=[1], body = step (float[2] sum, float[2] item)
                => (float[2] next, float[2] out) { next = Add(sum, item) out = Clip<min=0.0>(next) }>("", start, x)
        }""",
    ),
}

REFUSED = {
    "there is no Erf before opset 9": (13, 8, f"{X} {{ y = Erf(x) }}"),
    "its input 'axes' is not a constant": (13, 12, f"(int64[1] a, {X[1:]} {{ y = ReduceSum(x, a) }}"),
    "has no select_last_index=1": (13, 11, "(float[3] x) => (int64[1] y) { y = ArgMax<select_last_index=1>(x) }"),
    "Equal takes no tensor(float)": (13, 10, "(float[3] x) => (bool[3] y) { y = Equal(x, x) }"),
    "Pow does not mix": (15, 11, "(float[3] x, double[3] z) => (float[3] y) { y = Pow(x, z) }"),
    "no half_pixel coordinates": (16, 13, f"{REGIONS} {{ y = RoiAlign(x, r, i) }}"),
    "ONNX Runtime has no RoiAlign in opset 22": (16, 22, f"{REGIONS} {{ y = RoiAlign(x, r, i) }}"),
    "ONNX Runtime has no Bernoulli in opset 23": (15, 23, f"{X} {{ y = Bernoulli(x) }}"),
    "its mask is used": (10, 12, "(float[3] x) => (bool[3] mask) { y, mask = Dropout(x) }"),
    "it may be in training mode": (13, 11, f"(bool on, float r, {X[1:]} {{ y = Dropout(x, r, on) }}"),
    "no such linear mode": (13, 10, f'{IMAGE} <float[4] s = {{1, 1, 2, 2}}> {{ y = Resize<mode="linear">(x, "", s) }}'),
    "no scale for each channel": (
        13,
        11,
        "(int8[2, 3] x, float[3] s) => (float[2, 3] y) { y = DequantizeLinear(x, s) }",
    ),
    "does not broadcast": (8, 7, "(float[2, 3] x, float[3] z) => (float[2, 3] y) { y = Max(x, z) }"),
    "no such operator": (13, 14, f"{X} {{ y = Unheard(x) }}"),
}


@pytest.mark.parametrize("name", PROVED)
def test_a_conversion_keeps_the_results_and_is_proved(name):
    source, opset, text = PROVED[name]
    if "attention" in name:
        skip_on_older_runtime("its Attention was changed later")
    result = converted(text, source, opset, prove="strict")
    assert result.applied
    assert result.outcome.verdict == "proved", result.outcome


@pytest.mark.parametrize("name", TESTED)
def test_a_conversion_keeps_the_results(name):
    source, opset, text = TESTED[name]
    assert converted(text, source, opset, sizes=(1, 2, 5) if "scan" in name else (0, 1, 2, 5)).applied


@pytest.mark.parametrize("reason", REFUSED)
def test_what_an_opset_cannot_say_is_refused(reason):
    source, opset, text = REFUSED[reason]
    assert reason in str(refused(text, source, opset))


def test_a_reshape_that_may_be_empty_copies_nothing():
    source, opset, text = PROVED["zeros in a shape"]
    assert "Expand" not in ops(converted(text, source, opset).model)
