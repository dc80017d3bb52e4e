"""Gemm made and unmade, and parallel layers merged."""

import pytest

from rewrite.rules.layers.examples import example
from tests.rewrite.harness import fires, misses, ops, optimized


@pytest.mark.parametrize("addend", ["", "[1]", "[2]", "[1,2]", "[M,1]", "[M,2]"])
def test_an_addend_that_broadcasts_one_way_makes_gemm(addend):
    model = example(f"float[M,K] a, float[K,2] b, float{addend} c", "t = MatMul(a, b) y = Add(c, t)")
    fires("fuse_gemm", model, leaves="Gemm")


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("float[M,3] a, float[3,2] b, float[K,2] c", "t = MatMul(a, b) y = Add(t, c)"),
        ("float[M,3] a, float[3,1] b, float[2] c", "t = MatMul(a, b) y = Add(t, c)"),
        ("float[M,3] a, float[3,2] b, float[1,1,2] c", "t = MatMul(a, b) y = Add(t, c)"),
        ("float[B,M,3] a, float[3,2] b, float[2] c", "t = MatMul(a, b) y = Add(t, c)"),
        ("float[M,3] a, float[3] b, float c", "t = MatMul(a, b) y = Add(t, c)"),
        ("int32[M,3] a, int32[3,2] b, int32[2] c", "t = MatMul(a, b) y = Add(t, c)"),
        ("float[M,3] a, float[3,2] b, float[2] c", "t = Gemm(a, b, c) y = Add(t, c)"),
        ("float[M,3] a, float[3,2] b", "t = MatMul(a, b) y = Add(t, t)"),
        ("float[M,3] a, float[3,2] b", "t = MatMul(a, b) c = Relu(t) y = Add(t, c)"),
        ("float[M,3] a, int8[3,2] q, float c", "b = DequantizeLinear(q, c) t = MatMul(a, b) y = Add(t, c)"),
    ],
)
def test_other_sums_stay(inputs, nodes):
    misses("fuse_gemm", example(inputs, nodes))


def parallel(dims, *layers, opset=21, **constants):
    nodes = " ".join(f"t{at} = {layer}" for at, layer in enumerate(layers))
    parts = " ".join(f"f{at} = Flatten(t{at})" for at in range(len(layers)))
    joined = f"y = Concat<axis=1>({', '.join(f'f{at}' for at in reversed(range(len(layers))))})"
    return example(f"float[{dims}] x", f"{nodes} {parts} {joined}", opset=opset, **constants)


MATRICES = {"u": (3, 2), "v": (3, 3), "w": (3, 3)}
KERNELS = {"u": (2, 2, 1), "v": (4, 2, 1), "w": (2, 2, 1)}


@pytest.mark.parametrize(
    ("layer", "model"),
    [
        ("MatMul", parallel("B,N,3", *[f"MatMul(x, {w})" for w in "uvwz"], **MATRICES, z=(3, 1), opset=11)),
        ("Gemm", parallel("N,3", "Gemm(x, u)", "Gemm<beta=2.0>(x, v, b)", "Gemm(x, w, c)", **MATRICES, b=(3,), c=2)),
        ("Conv", parallel("N,2,L", "Conv(x, u, b)", "Conv<strides=[1]>(x, v)", "Conv(x, w)", **KERNELS, b=(2,))),
    ],
)
def test_all_parallel_layers_become_one(layer, model):
    assert ops(fires("merge_parallel_layers", model).model).count(layer) == 1


@pytest.mark.parametrize(
    "model",
    [
        parallel("N,3", "MatMul(x, u)", "MatMul(x, v)", **MATRICES),
        parallel("3,3", "MatMul(x, u)", "MatMul(x, v)", "MatMul(w, x)", **MATRICES),
        parallel("3,3", "MatMul(x, u)", "MatMul(x, v)", "MatMul(x, x)", **MATRICES),
        parallel("3,3", "MatMul(x, u)", "MatMul(x, v)", "MatMul(x, z)", **MATRICES, z=(3,)),
        parallel("N,3", "Gemm(x, u)", "Gemm(x, v)", "Gemm<transB=1>(x, w)", **MATRICES),
        parallel("N,3", "Gemm(x, u)", "Gemm(x, v)", "Gemm<alpha=2.0>(x, w)", **MATRICES),
        parallel("3,3", "Gemm(x, u)", "Gemm(x, v)", "Gemm(x, w, b)", **MATRICES, b=(3, 1)),
        parallel("N,2,L", "Conv(x, u)", "Conv(x, v)", "Conv<pads=[1,0]>(x, w)", **KERNELS),
        parallel("N,2,L", "Conv(x, u)", "Conv(x, v)", "Conv(x, z)", **KERNELS, z=(2, 2, 2)),
        parallel("N,4,L", *[f"Conv<group=2>(x, {w})" for w in "uvw"], **KERNELS),
    ],
)
def test_layers_that_differ_or_are_too_few_stay_apart(model):
    misses("merge_parallel_layers", model)


ATTENTION = """p = MatMul(x, u) q = Add(p, a) k = MatMul(x, v) r = MatMul(x, w) s = Add(r, b)
    kt = Transpose<perm=[0,2,1]>(k) scores = MatMul(q, kt) scaled = Mul(scores, half) y = MatMul(scaled, s)"""


def test_projections_merge_with_their_biases_after_the_scale_is_folded():
    model = example("float[B,N,3] x", ATTENTION, u=(3, 2), v=(3, 2), w=(3, 4), a=(2,), b=(4,), half=0.5)
    assert sorted(ops(optimized(model).model)) == ["Add", "MatMul", "MatMul", "MatMul", "Split", "Transpose"]


def test_parallel_convolutions_merge_after_their_normalizations_are_folded():
    branches = " ".join(f"c{w} = Conv(x, {w}) n{w} = BatchNormalization(c{w}, g, b, b, var)" for w in "uvw")
    shapes = {**dict.fromkeys("uvw", (2, 2, 1)), **dict.fromkeys(("g", "b", "var"), (2,))}
    model = example("float[N,2,L] x", f"{branches} y = Max(nu, nv, nw)", **shapes)
    assert ops(optimized(model).model) == ["Conv", "Split", "Max"]


@pytest.mark.parametrize(("bias", "last"), [((2, 1), "Mul(q, s)"), ((2,), "Sum(q, s, r)")])
def test_a_bias_must_be_a_row_that_is_always_added(bias, last):
    nodes = f"p = MatMul(x, v) q = Add(p, a) r = MatMul(x, w) s = Add(r, b) y = {last}"
    misses("merge_biased_matmuls", example("float[N,2,3] x", nodes, v=(3, 2), w=(3, 2), a=(2,), b=bias))


def projection(nodes, columns=384, **constants):
    nodes = f"p = MatMul(x, w) t = Add(p, b) {nodes} qk = Mul(q, k) y = Sub(qk, v)"
    return example("float[B,N,2] x", nodes, w=(2, columns), b=(columns,), **constants)


THIRDS = "q, k, v = Split<axis={}, num_outputs=3>({})"


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        (THIRDS.format(2, "t"), [0]),
        (f"r = Reshape(t, shape) {THIRDS.format(-3, 'r')}", [0, 0, 3, 4, 32]),
        (f"r = Reshape(t, shape) s = Transpose<perm=[0,2,1,3]>(r) {THIRDS.format(3, 's')}", [0, 0, 4, 96]),
        (f"r = Reshape(t, shape) s = Transpose<perm=[2,0,3,1,4]>(r) {THIRDS.format(0, 's')}", [0, 0, 3, 4, 32]),
    ],
    ids=["side by side", "before the heads", "within each head", "moved to the front"],
)
def test_for_onnx_runtime_a_split_projection_is_one_for_each_piece(nodes, shape):
    result = optimized(projection(nodes, shape=shape), target="onnxruntime", prove="strict", sizes=(0, 1, 3))
    assert (result.after["MatMul"], result.after["Split"]) == (3, 0)
    assert result.outcome.verdict == "proved"


def test_narrow_pieces_stay_one_product():
    misses("split_projection", projection(THIRDS.format(2, "t"), columns=96))


def test_a_split_of_the_rows_is_no_split_of_the_weights():
    misses("split_projection", projection(THIRDS.format(1, "t")), sizes=(3, 6))


def test_a_projection_that_is_also_read_whole_stays():
    nodes = f"{THIRDS.format(2, 't').replace('v =', 'u =')} all = ReduceMax(t) v = Add(u, all)"
    misses("split_projection", projection(nodes))


def test_wide_projections_are_not_merged():
    nodes = "q = MatMul(x, u) k = MatMul(x, v) r = MatMul(x, w) t = Mul(q, k) y = Sub(t, r)"
    model = example("float[B,N,2] x", nodes, u=(2, 128), v=(2, 128), w=(2, 128))
    assert not optimized(model).records
