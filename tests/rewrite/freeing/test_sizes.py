"""Freed sizes must give what the same computation in numpy gives at other sizes."""

import numpy as np
import pytest

import factoid
from tests.oracle import parse, session

IMAGE = "(float[1,2,4,6] x) => (y) "


def doubled(x):
    return x.repeat(2, 2).repeat(2, 3)


CASES = {
    "a merge and its split": (
        "<int64[3] a = {1,2,24}, int64[4] b = {1,2,4,6}> { r = Reshape(x, a) n = Neg(r) y = Reshape(n, b) }",
        lambda x: -x,
    ),
    "equal numbers for other sizes": (
        """<int64[3] a = {1,2,24}, int64[4] b = {1,2,6,4}>
        { t = Transpose<perm=[0,1,3,2]>(x) r = Reshape(t, a) y = Reshape(r, b) }""",
        lambda x: x.swapaxes(2, 3),
    ),
    "a split that weights settle": (
        """<int64[5] a = {1,2,4,3,2}, float[2,1] w = {1,2}> { r = Reshape(x, a) y = MatMul(r, w) }""",
        lambda x: (x[..., ::2] + 2 * x[..., 1::2])[..., None],
    ),
    "a pool over the map": ("{ y = AveragePool<kernel_shape=[4,6]>(x) }", lambda x: x.mean((2, 3), keepdims=True)),
    "a pool over whole columns": ("{ y = MaxPool<kernel_shape=[4,1]>(x) }", lambda x: x.max(2, keepdims=True)),
    "a Slice to the end": (
        "<int64[1] s = {1}, int64[1] e = {6}, int64[1] a = {3}> { y = Slice(x, s, e, a) }",
        lambda x: x[..., 1:],
    ),
    "a crop that a sum settles": (
        """<int64[8] p = {0,0,0,1,0,0,0,1}, int64[1] s = {0}, int64[1] e = {6}, int64[1] a = {3}>
        { wide = Pad(x, p) c = Slice(wide, s, e, a) y = Add(c, x) }""",
        lambda x: x + np.pad(x, [(0, 0)] * 3 + [(1, 0)])[..., :-1],
    ),
    "a Resize by a factor": (
        "<int64[4] s = {1,2,6,10}> { p = MaxPool<kernel_shape=[2,2]>(x) y = Resize(p, , , s) }",
        lambda x: doubled(np.maximum.reduce([x[..., 1:, 1:], x[..., 1:, :-1], x[..., :-1, 1:], x[..., :-1, :-1]])),
    ),
    "a Resize to another map": (
        "<int64[4] s = {1,2,4,6}> { p = GlobalMaxPool(x) r = Resize(p, , , s) y = Sub(x, r) }",
        lambda x: x - x.max((2, 3), keepdims=True),
    ),
    "a filled constant": (
        "<int64[4] s = {1,1,4,6}> { c = ConstantOfShape<value=float[1]{2}>(s) y = Concat<axis=1>(x, c) }",
        lambda x: np.concatenate([x, np.full_like(x[:, :1], 2)], 1),
    ),
    "an Expand of what the input gives": (
        "<int64[4] s = {1,2,4,6}> { p = GlobalMaxPool(x) e = Expand(p, s) y = Concat<axis=1>(x, e) }",
        lambda x: np.concatenate([x, np.broadcast_to(x.max((2, 3), keepdims=True), x.shape)], 1),
    ),
    "a crop that a later branch settles": (
        """<int64[1] s = {1}, int64[1] e = {5}, int64[1] a = {3}>
        { c = Slice(x, s, e, a) p = MaxPool<kernel_shape=[1,3]>(x) y = Sub(p, c) }""",
        lambda x: np.maximum.reduce([x[..., :-2], x[..., 1:-1], x[..., 2:]]) - x[..., 1:-1],
    ),
    "a pool over a map that has shrunk to one row": (
        "{ p = MaxPool<kernel_shape=[4,2]>(x) y = MaxPool<kernel_shape=[1,5]>(p) }",
        lambda x: x.max((2, 3), keepdims=True),
    ),
    "a Gather of every position": ("<int64[6] i = {0,1,2,3,4,5}> { y = Gather<axis=3>(x, i) }", lambda x: x),
}  # fmt: skip


def freed(body):
    return factoid.free(parse("g" + IMAGE + body), inputs={"x": "[batch,2,height,width]"})


@pytest.mark.parametrize("name", CASES)
def test_height_and_width_are_freed(name):
    body, expected = CASES[name]
    result = freed(body)
    assert not result.unproved and result.tested_at["height"] != 4
    for shape in [(1, 2, 4, 6), (3, 2, 6, 4), (2, 2, 5, 10)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        np.testing.assert_allclose(session(result.model).run(None, {"x": x})[0], expected(x), rtol=1e-4, atol=1e-5)


def test_sizes_without_a_name_keep_the_one_that_they_get():
    model = parse("g" + IMAGE + "{ y = MaxPool<kernel_shape=[2,2]>(x) }")
    result = factoid.free(model, inputs={"x": "[-1,2,?,?]"})
    names = {dim.dim_param for dim in result.model.graph.input[0].type.tensor_type.shape.dim} - {""}
    assert len(names) == 3 and names == result.sizes.keys() == result.tested_at.keys()


def test_a_split_size_must_stay_a_multiple():
    result = freed(CASES["a split that weights settle"][0])
    assert factoid.prove(result.model, "width % 2 == 0").verdict == "proved"
    with pytest.raises(Exception, match="Reshape"):
        session(result.model).run(None, {"x": np.zeros((1, 2, 4, 5), np.float32)})


@pytest.mark.parametrize(
    ("body", "blamed"),
    [
        ("<float[6,1] w = {1,2,3,4,5,6}, float[4,1] p = {1,2,3,4}> { a = Add(x, p) y = MatMul(a, w) }", ["a", "y"]),
        ("<int64[5] a = {1,2,4,3,2}> { y = Reshape(x, a) }", ["y"]),
        ("<int64[1] s = {3}, int64[1] e = {5}, int64[1] a = {3}> { y = Slice(x, s, e, a) }", ["y"]),
        ("<int64 i = {5}> { y = Gather<axis=3>(x, i) }", ["y"]),
        ("<int64[4] s = {1,2,7,7}> { y = Resize(x, , , s) }", ["y"]),
        ("<int64[1] a = {3}, float n = {6}> { s = ReduceSum(x, a) y = Div(s, n) }", ["y"]),
        ("<int64[2] parts = {2,4}> { a, y = Split<axis=3>(x, parts) }", ["a"]),
        ("<int64[1] k = {6}> { y, i = TopK(x, k) }", ["y"]),
        ("<int64[1] s = {-1}, int64[1] e = {-7}, int64[1] a = {3}> { y = Slice(x, s, e, a, s) }", ["y"]),
        ("<int64[1] s = {1}, int64[1] e = {7}, int64[1] a = {3}> { y = Slice(x, s, e, a) }", ["y"]),
        ("<int64[8] p = {0,0,0,0,0,0,0,30}, int64 i = {5}> { w = Pad(x, p) y = Gather<axis=3>(w, i) }", ["y"]),
        ("<int64[8] p = {0,0,0,30,0,0,0,0}, int64 i = {-6}> { w = Pad(x, p) y = Gather<axis=3>(w, i) }", ["y"]),
        ("<float n = {12}> { t = Transpose<perm=[0,1,3,2]>(x) g = MatMul(x, t) y = Div(g, n) }", ["y"]),
        ("<int64[1] a = {3}, float n = {6}> { s = ReduceSum(x, a) t = Transpose(s) y = Div(t, n) }", ["y"]),
        ("<int64 w = {6}> { f = Flatten<axis=2>(x) i = ArgMax<axis=1>(f) y = Mod(i, w) }", ["y"]),
        ("<int64[4] s = {1,2,1,6}> { p = GlobalMaxPool(x) y = Expand(p, s) }", ["y"]),
        ("<int64[4] s = {1,2,4,6}> { y = Resize(x, , , s) }", ["y"]),
        ("{ y = LpPool<kernel_shape=[4,6]>(x) }", ["y"]),
        ("<int64 i = {5}> { parts = SplitToSequence<axis=3>(x) y = SequenceAt(parts, i) }", ["parts"]),
        ("""<float[1,1,1] w = {2}, int32[1] n = {6}, int64[3] t = {6,1,1}, int64[2] a = {1,2}>
         { m = ReduceMax(x, a) r = Reshape(m, t) y = RNN<hidden_size=1>(r, w, w, , n) }""", ["y"]),
        ("""<int64 n = {6}> { y = Loop(n, "") <body = b(int64 i, bool c) => (bool d, o)
         { d = Identity(c) o = Gather<axis=3>(x, i) }> }""", ["y"]),
        ("""<bool c = {1}, int64 i = {5}> { y = If(c) <then_branch = a() => (p) { p = Gather<axis=3>(x, i) },
                                                       else_branch = b() => (q) { q = Gather<axis=3>(x, i) }> }""",
         ["y"]),
        ("""<bool c = {1}, int64[3] t = {1,-1,6}>
         { y = If(c) <then_branch = a() => (p) { p = Reshape(x, t) },
                      else_branch = b() => (q) { q = Reshape(x, t) }> }""",
         ["y"]),
    ],
)  # fmt: skip
def test_every_node_in_the_way_is_named(body, blamed):
    with pytest.raises(factoid.FrozenError) as refusal:
        freed(body)
    assert [blocker.node for blocker in refusal.value.blockers] == blamed


def test_a_window_that_slides_elsewhere_is_no_global_pool():
    pool = "MaxPool<kernel_shape=[2,2], strides=[2,2]>"
    model = parse(f"g(float[1,1,4,4] x) => (y) {{ a = {pool}(x) y = {pool}(a) }}")
    result = factoid.free(model, inputs={"x": "[1,1,h,w]"})
    assert session(result.model).run(None, {"x": np.zeros((1, 1, 8, 12), np.float32)})[0].shape == (1, 1, 2, 3)


def test_an_axis_may_be_a_formula_of_other_sizes():
    model = parse(
        """g(float[1,3] past, float[1,2] x, float[1,5] m) => (y) <int64[3] t = {1,5,1}>
        { c = Concat<axis=1>(past, x) p = Mul(c, m) y = Reshape(p, t) }"""
    )
    result = factoid.free(model, inputs={"past": "[1,p]", "x": "[1,s]", "m": "[1,p+s]"}, assume="s <= 64")
    given = {name: np.ones((1, size), np.float32) for name, size in {"past": 4, "x": 7, "m": 11}.items()}
    assert session(result.model).run(None, given)[0].shape == (1, 11, 1)
    assert factoid.prove(result.model, "s <= 64").verdict == "proved"


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        ("[batch,2,4]", "but it is float32"),
        ("float16[batch,2,4,6]", "but it is float32"),
        ("[batch,3,4,6]", "does not make it 3"),
        ("[1,2,4,6]", "nothing to free"),
        ("[1,2,n,n]", "is 6, but by the other axes n is 4"),
        ("[1,2,2*n,6]", "must stand alone"),
    ],
)
def test_a_request_that_does_not_fit_is_an_error(fact, message):
    with pytest.raises(factoid.UsageError, match=message):
        factoid.free(parse("g" + IMAGE + "{ y = Neg(x) }"), inputs={"x": fact})
