"""Rules that are wrong on purpose, and have no examples. Each comes with a model on which it does harm."""

import numpy as np

from rewrite import Any, Call, Const, Imm, rule

BROKEN = {}


def broken(pattern, model, **options):
    def define(action):
        BROKEN[action.__name__] = rule(pattern, registered=False, **options)(action), model

    return define


@broken(
    Call("Transpose", Call("Transpose", Any("x"), name="inner"), name="outer"),
    "(float[N,N,N] x) => (y) { t = Transpose<perm=[1,0,2]>(x) y = Transpose<perm=[0,2,1]>(t) }",
    tentative=True,
)
def permutations_in_the_wrong_order(m, new):
    return new.Transpose(m["x"], perm=[m["outer"].perm[axis] for axis in m["inner"].perm])


@broken(
    Call("Softmax", Call("Transpose", Any("x"), name="inner")),
    "(float[A,B] x) => (y) { t = Transpose<perm=[1,0]>(x) y = Softmax<axis=0>(t) }",
    since=13,
)
def axis_not_permuted(m, new):
    return new.Transpose(new.Softmax(m["x"], axis=m.root.axis), perm=m["inner"].perm)


@broken(
    Call("Concat", Call("Concat", Any("a"), Any("b")), Any("c")),
    """(float[2,2] a, float[2,2] b) => (y) { t = Concat<axis=1>(a, b) y = Concat<axis=1>(t, a) }""",
)
def parts_in_the_wrong_order(m, new):
    return new.Concat(m["c"], m["a"], m["b"], axis=m.root.axis) if m.root.inputs[0].axis == m.root.axis else None


@broken(
    Call("Gemm", Any("a"), Any("b"), Any("c"), transA=0, transB=0, alpha=1),
    "(float[M,K] a, float[K,N] b, float[N] c) => (y) { y = Gemm<beta=0.5>(a, b, c) }",
)
def beta_ignored(m, new):
    return new.Add(new.MatMul(m["a"], m["b"]), m["c"])


@broken(
    Call("Gemm", Any("a"), Any("b"), transA=0, alpha=1),
    "(float[M,K] a, float[K,K] b) => (y) { y = Gemm<transB=1>(a, b) }",
    tentative=True,
)
def transposition_ignored(m, new):
    return new.MatMul(m["a"], m["b"])


@broken(
    Call("Conv", Call("Pad", Any("x"), Const("pads")), Any("w"), auto_pad="NOTSET"),
    """(float[N,1,L] x, float[1,1,3] w) => (y) <int64[6] p = {0,0,1,0,0,1}>
        { t = Pad<mode="edge">(x, p) y = Conv(t, w) }""",
)
def pad_mode_ignored(m, new):
    pads = np.reshape(m["pads"].ints, (2, -1))
    if pads[:, :2].any() or (pads < 0).any():
        return None
    return new.like(m.root, m["x"], m["w"], pads=pads[:, 2:].ravel() + m.root.attr("pads", 0))


@broken(
    Call("Slice", Any("x"), Const("starts"), Const("ends"), ...),
    """(float[N] x) => (y) <int64[1] a = {-1}, int64[1] b = {-9223372036854775807}, int64[1] c = {0}>
        { y = Slice(x, a, b, c, a) }""",
)
def reversal_overlooked(m, new):
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@broken(Call("LeakyRelu", Any("x")), "(float[N] x) => (y) { y = LeakyRelu<alpha=2.0>(x) }")
def slope_taken_to_be_small(m, new):
    return new.Max(m["x"], new.Mul(m["x"], m.root.alpha))


@broken(
    Call("Mul", Call("Relu", Any("x")), Const("c")),
    "(float[N] x) => (y) <float c = {-2}> { r = Relu(x) y = Mul(r, c) }",
)
def sign_not_checked(m, new):
    return new.Relu(new.Mul(m["x"], m["c"]))


@broken(
    Call("Mul", Any("x"), Const("c")),
    "(float[N,2] x) => (y) <float[2] c = {1, 3}> { y = Mul(x, c) }",
)
def only_the_first_element_checked(m, new):
    ones = m["c"].array.size and m["c"].array.flat[0] == 1
    return m["x"] if ones and m.same_dims(m["x"].dims, m.output.dims) else None


@broken(
    Call("Cast", Call("Cast", Any("x"))),
    "(float[N] x) => (y) { t = Cast<to=7>(x) y = Cast<to=1>(t) }",
)
def narrowing_not_checked(m, new):
    return m["x"] if m["x"].dtype == m.output.dtype else None


@broken(
    Call("Mul", Call("Div", Any("x"), Const("c")), Const("c")),
    "(int64[N] x) => (y) <int64 c = {3}> { t = Div(x, c) y = Mul(t, c) }",
)
def integers_forgotten(m, new):
    return m["x"] if m["c"].uniform and m.same_dims(m["x"].dims, m.output.dims) else None


@broken(
    Call("Sqrt", Call("Pow", Any("x"), Imm(2))), "(float[N] x) => (y) <float c = {2}> { t = Pow(x, c) y = Sqrt(t) }"
)
def negative_values_forgotten(m, new):
    return m["x"] if m.same_dims(m["x"].dims, m.output.dims) else None


@broken(
    Call("Clip", Any("x"), None, Const("most")),
    '(float[N] x) => (y) <float c = {50000}> { y = Clip(x, "", c) }',
)
def rare_values_forgotten(m, new):
    return m["x"] if m["most"].uniform is not None and m["most"].uniform > 40000 else None


@broken(
    Call("ReduceSum", Call("Add", Any("x"), Const("c")), Const("axes"), keepdims=1),
    "(float[A,B] x) => (y) <float c = {2}, int64[1] a = {1}> { t = Add(x, c) y = ReduceSum(t, a) }",
)
def term_counted_once(m, new):
    return new.Add(new.like(m.root, m["x"], m["axes"]), m["c"]) if m["c"].rank == 0 else None


@broken(
    Call("BatchNormalization", Any("x"), Const("scale"), Const("bias"), Const("mean"), Const("var")),
    """(float[N,2] x) => (y) <float[2] a = {1, 2}, float[2] b = {0.5, 3}>
        { y = BatchNormalization<epsilon=0.125>(x, a, b, a, b) }""",
)
def epsilon_ignored(m, new):
    if m["x"].rank != 2:
        return None
    return new.Add(new.Mul(new.Sub(m["x"], m["mean"]), new.Div(m["scale"], new.Sqrt(m["var"]))), m["bias"])


@broken(
    Call("Add", Call("Conv", Any("x"), Const("w"), name="conv"), Const("c")),
    """(float[N,2,2] x) => (y) <float[2,2,1] w = {1,2,3,4}, float[2] c = {5,7}> { t = Conv(x, w) y = Add(t, c) }""",
    tentative=True,
)
def bias_on_any_axis(m, new):
    return new.like(m.node("conv"), m["x"], m["w"], new.Reshape(m["c"], [-1]))


@broken(Call("Exp", Const("c")), "(float[N,2] x) => (y) <float[2] c = {1, 2}> { e = Exp(c) y = Mul(x, e) }")
def folded_wrongly(m, new):
    return new.constant(np.abs(m["c"].array) + m["c"].array.dtype.type(1))
