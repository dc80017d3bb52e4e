"""Pairs of small models, each written as its inputs, the nodes before, the nodes after, and shared constants."""

import pytest

from tests.oracle import parse


def model(inputs, nodes, opset=21, **constants):
    """A constant is a list of int64, a float scalar, or a type and a value. The output is `y`."""

    def stored(name, value):
        if isinstance(value, list):
            value = (f"int64[{len(value)}]", str(value)[1:-1])
        kind, text = value if isinstance(value, tuple) else ("float", repr(float(value)))
        return f"{kind} {name} = {{{text}}}"

    initializers = f"<{', '.join(stored(*item) for item in constants.items())}>" if constants else ""
    return parse(f"g ({inputs}) => (y) {initializers} {{ {nodes} }}", opset)


def pair(name, inputs, before, after, **constants):
    return pytest.param(model(inputs, before, **constants), model(inputs, after, **constants), id=name)


V, X, XZ, T = "float[N] x", "float[N,M] x", "float[N,M] x, float[N,M] z", "float[A,B,C] x"
MM = "float[N,K] x, float[K,M] w"
IMAGE = "float[N,2,H,W] x"
LAYER_NORM = """m = ReduceMean(x, a) d = Sub(x, m) q = Pow(d, two) v = ReduceMean(q, a) ve = Add(v, e) r = Sqrt(ve)
    u = Div(d, r) s = Mul(u, g) y = Add(s, b)"""
BRANCH = "y = If(c) <then_branch = t () => (p) {{ {} }}, else_branch = e () => (q) {{ q = Neg(x) }}>"
LOOP = (
    'y = Loop(n, "", x) <body = b (int64 i, bool go, float[N] v) => (bool on, float[N] w) {{ on = Identity(go) {} }}>'
)

# fmt: off
EXACT = [
    pair("commuted", XZ, "y = Add(x, z)", "y = Add(z, x)"),
    pair("relu twice", V, "t = Relu(x) y = Relu(t)", "y = Relu(x)"),
    pair("negated twice", V, "t = Neg(x) y = Neg(t)", "y = Identity(x)"),
    pair("abs as max", V, "y = Abs(x)", "t = Neg(x) y = Max(t, x)"),
    pair("relu as where", V, "c = Greater(x, o) y = Where(c, x, o)", "y = Relu(x)", o=0),
    pair("relu into clip", V, "t = Relu(x) y = Clip(t, a, b)", "y = Clip(x, o, b)", a=-1, b=6, o=0),
    pair("two clips", V, "t = Clip(x, a, b) y = Clip(t, c, d)", "y = Clip(x, c, b)", a=-2, b=3, c=-1, d=5),
    pair("where not", "bool[N] c, float[N] x, float[N] z", "n = Not(c) y = Where(n, x, z)", "y = Where(c, z, x)"),
    pair("where in where", V, "l = Log(x) c = Equal(l, o) n = Not(c) t = Where(n, k, l) y = Where(c, o, t)",
         "l = Log(x) c = Equal(l, o) y = Where(c, o, k)", o=0, k=-100),
    pair("de morgan", "bool[N] a, bool[N] b", "t = And(a, b) y = Not(t)", "p = Not(a) q = Not(b) y = Or(p, q)"),
    pair("widening casts", "float16[N] x", "t = Cast<to=1>(x) y = Cast<to=10>(t)", "y = Identity(x)"),
    pair("integer casts", "int64[N] x", "t = Cast<to=6>(x) y = Cast<to=3>(t)", "y = Cast<to=3>(x)"),
    pair("wrapping distributes", "uint8[N] a, uint8[N] b", "s = Add(a, b) y = Mul(s, a)",
         "p = Mul(a, a) q = Mul(a, b) y = Add(p, q)"),
    pair("reshapes", "float[N,4,6] x", "t = Reshape(x, s) y = Reshape(t, u)", "y = Reshape(x, u)", s=[-1, 8],
         u=[-1, 2, 3]),
    pair("flatten and back", T, "s = Shape(x) t = Flatten<axis=2>(x) y = Reshape<allowzero=1>(t, s)",
         "y = Identity(x)"),
    pair("moving a 1", "float[N,1,M] x", "y = Transpose<perm=[1,0,2]>(x)", "t = Squeeze(x, a) y = Unsqueeze(t, b)",
         a=[1], b=[0]),
    pair("heads", "float[B,S,8] x", "t = Reshape(x, s) u = Transpose<perm=[0,2,1,3]>(t) v = Tanh(u) "
         "w = Transpose<perm=[0,2,1,3]>(v) y = Reshape(w, r)", "y = Tanh(x)", s=[0, 0, 2, 4], r=[0, 0, 8]),
    pair("pixel shuffle", "float[1,8,3,5] x",
         "t = Reshape(x, s) u = Transpose<perm=[0,1,4,2,5,3]>(t) y = Reshape(u, r)",
         'y = DepthToSpace<blocksize=2, mode="CRD">(x)', s=[1, 2, 2, 2, 3, 5], r=[1, 2, 6, 10]),
    pair("split and join", X, "p = Slice(x, o, k) q = Slice(x, k, e) y = Concat<axis=0>(p, q)", "y = Identity(x)",
         o=[0], k=[3], e=[2**63 - 1]),
    pair("reversed twice", X, "t = Slice(x, m, e, o, m) y = Slice(t, m, e, o, m)", "y = Identity(x)", m=[-1],
         e=[-(2**63)], o=[0]),
    pair("strided slices", V, "t = Slice(x, i, e, o, two) y = Slice(t, i, e, o, two)",
         "y = Slice(x, three, e, o, four)", i=[1], o=[0], e=[2**63 - 1], two=[2], three=[3], four=[4]),
    pair("nested concat", "float[A] a, float[B] b, float[C] c", "t = Concat<axis=0>(a, b) y = Concat<axis=0>(t, c)",
         "y = Concat<axis=0>(a, b, c)"),
    pair("through concat", "float[A] a, float[B] b", "t = Concat<axis=0>(a, b) y = Exp(t)",
         "p = Exp(a) q = Exp(b) y = Concat<axis=0>(p, q)"),
    pair("tile as concat", X, "y = Tile(x, r)", "y = Concat<axis=1>(x, x)", r=[1, 2]),
    pair("pads add up", X, "t = Pad(x, p) y = Pad(t, p)", "y = Pad(x, q)", p=[1, 0, 0, 2], q=[2, 0, 0, 4]),
    pair("gather as slice", "float[N,6] x", "y = Gather<axis=1>(x, i)", "y = Slice(x, s, e, a)", i=[1, 2, 3], s=[1],
         e=[4], a=[1]),
    pair("gathers compose", "float[N,4] x", "t = Gather<axis=1>(x, i) y = Gather<axis=1>(t, i)",
         "y = Gather<axis=1>(x, j)", i=[2, 0, 3, 1], j=[3, 2, 1, 0]),
    pair("fewer indices", "float[N,3] x, int64[M] i", "t = Gather(x, i) y = Slice(t, o, e)",
         "k = Slice(i, o, e) y = Gather(x, k)", o=[0], e=[2]),
    pair("through gather", "float[N,M] x, int64[K] i", "t = Gather(x, i) y = Tanh(t)", "t = Tanh(x) y = Gather(t, i)"),
    pair("broadcast transposed", "float[A,B] x, float[C,D] z", "t = Add(x, z) y = Transpose(t)",
         "p = Transpose(x) q = Transpose(z) y = Add(p, q)"),
    pair("unknown operator", X, "t = Neg(x) u = Neg(t) y = Hardmax<axis=-1>(u)", "y = Hardmax(x)"),
    pair("sizes from data", V, "t = NonZero(x) u = Transpose(t) y = Transpose(u)", "y = NonZero(x)"),
    pair("a sequence", XZ, "s = SequenceConstruct(x, z) y = SequenceAt(s, i)", "y = Identity(z)", i=("int64", -1)),
    pair("folded without semantics", "int64[N] x", "t = NonZero(a) y = Add(x, t)", "y = Add(x, c)",
         a=[0, 0, 3], c=("int64[1,1]", 2)),
    pair("infinities folded", "bool[N,1] x", "t = IsInf<detect_negative=0>(a) y = And(x, t)", "y = And(x, c)",
         a=("float[3]", "inf, -inf, 1"), c=("bool[3]", "1, 0, 0")),
    pair("known branch", V, BRANCH.format("p = Relu(x)"), "y = Relu(x)", c=("bool", 1)),
    pair("inside a branch", f"{V}, bool c", BRANCH.format("t = Relu(x) p = Relu(t)"), BRANCH.format("p = Relu(x)")),
    pair("inside a loop", V, LOOP.format("t = Neg(v) u = Neg(t) w = Tanh(u)"), LOOP.format("w = Tanh(v)"),
         n=("int64", 3)),
]

REALS = [
    pair("times one", X, "t = Mul(x, i) y = Add(t, o)", "y = Identity(x)", i=1, o=0),
    pair("square", X, "y = Pow(x, two)", "y = Mul(x, x)", two=2),
    pair("binomial", XZ, "p = Add(x, z) q = Sub(x, z) y = Mul(p, q)", "p = Mul(x, x) q = Mul(z, z) y = Sub(p, q)"),
    pair("halved", X, "y = Div(x, two)", "y = Mul(x, half)", two=2, half=0.5),
    pair("scale through relu", X, "t = Mul(x, c) y = Relu(t)", "t = Relu(x) y = Mul(t, c)", c=3),
    pair("exp of a sum", XZ, "t = Add(x, z) y = Exp(t)", "p = Exp(x) q = Exp(z) y = Mul(p, q)"),
    pair("sigmoid", X, "y = Sigmoid(x)", "n = Neg(x) e = Exp(n) s = Add(e, i) y = Reciprocal(s)", i=1),
    pair("sigmoid by exp", X, "y = Sigmoid(x)", "e = Exp(x) s = Add(e, i) y = Div(e, s)", i=1),
    pair("leaky as max", X, "y = LeakyRelu<alpha=0.25>(x)", "t = Mul(x, c) y = Max(x, t)", c=0.25),
    pair("hard swish", X, "t = Add(x, three) c = Clip(t, o, six) m = Mul(x, c) y = Div(m, six)", "y = HardSwish(x)",
         three=3, o=0, six=6),
    pair("associated products", f"{MM}, float[M,P] v", "t = MatMul(x, w) y = MatMul(t, v)",
         "t = MatMul(w, v) y = MatMul(x, t)"),
    pair("gemm", f"{MM}, float[M] c", "t = MatMul(x, w) s = Mul(t, h) y = Add(s, c)",
         "t = Transpose(w) y = Gemm<alpha=0.5, transB=1>(x, t, c)", h=0.5),
    pair("batched as gemm", "float[B,S,4] x, float[4,3] w", "y = MatMul(x, w)", "f = Flatten<axis=2>(x) g = Gemm(f, w) "
         "s = Shape<end=2>(x) t = Concat<axis=0>(s, k) y = Reshape<allowzero=1>(g, t)", k=[3]),
    pair("einsum", MM, "y = MatMul(x, w)", 'y = Einsum<equation="kj,ik->ij">(w, x)'),
    pair("split depth", "float[N,A] x, float[N,B] z, float[A,M] v, float[B,M] w",
         "p = MatMul(x, v) q = MatMul(z, w) y = Add(p, q)",
         "p = Concat<axis=1>(x, z) q = Concat<axis=0>(v, w) y = MatMul(p, q)"),
    pair("sum in two parts", X, "y = ReduceSum(x, o)",
         "p = Slice(x, o, k) q = Slice(x, k, e) a = ReduceSum(p, o) b = ReduceSum(q, o) y = Add(a, b)", o=[0], k=[3],
         e=[2**63 - 1]),
    pair("sum of flattened", T, "y = ReduceSum<keepdims=0>(x)",
         "t = Transpose(x) f = Flatten(t) y = ReduceSum<keepdims=0>(f)"),
    pair("sum reversed", X, "y = ReduceSum(x, o)", "t = Slice(x, m, e, o, m) y = ReduceSum(t, o)", m=[-1], e=[-(2**63)],
         o=[0]),
    pair("mean of means", T, "t = ReduceMean(x, a) y = ReduceMean(t, b)", "y = ReduceMean(x, c)", a=[1], b=[2],
         c=[1, 2]),
    pair("max of concat", "float[A,C] a, float[B,C] b", "t = Concat<axis=0>(a, b) y = ReduceMax(t, o)",
         "p = ReduceMax(a, o) q = ReduceMax(b, o) y = Max(p, q)", o=[0]),
    pair("shift through max", X, "t = Add(x, c) y = ReduceMax(t, o)", "t = ReduceMax(x, o) y = Add(t, c)", o=[0], c=2),
    pair("relu through pool", IMAGE, "t = Relu(x) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t)",
         "t = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) y = Relu(t)"),
    pair("global pool", IMAGE, "y = GlobalAveragePool(x)", "y = ReduceMean(x, a)", a=[2, 3]),
    pair("pad into average", "float[N,2,5,7] x", "t = Pad(x, p) y = AveragePool<kernel_shape=[3,3]>(t)",
         "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)", p=[0, 0, 1, 1] * 2),
    pair("pad into padded conv", f"{IMAGE}, float[4,2,3,3] w",
         "t = Pad(x, p) y = Conv<pads=[1,1,1,1], strides=[2,2]>(t, w)", "y = Conv<pads=[2,1,1,3], strides=[2,2]>(x, w)",
         p=[0, 0, 1, 0, 0, 0, 0, 2]),
    pair("conv as product", "float[N,4,L] x, float[3,4,1] w", "y = Conv(x, w)", "v = Squeeze(w, a) y = MatMul(v, x)",
         a=[2]),
    pair("convs merge", f"{IMAGE}, float[3,2,3,3] w, float[3,2,1,1] v",
         "a = Conv<pads=[1,1,1,1]>(x, w) b = Conv(x, v) y = Add(a, b)",
         "u = Pad(v, p) s = Add(w, u) y = Conv<pads=[1,1,1,1]>(x, s)", p=[0, 0, 1, 1] * 2),
    pair("stable softmax", X, "m = ReduceMax(x, a) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, a) y = Div(e, s)",
         "y = Softmax(x)", a=[1]),
    pair("log softmax", X, "s = Softmax(x) y = Log(s)", "y = LogSoftmax(x)"),
    pair("softmax transposed", X, "t = Transpose(x) s = Softmax<axis=0>(t) y = Transpose(s)", "y = Softmax(x)"),
    pair("layer norm", "float[N,S,8] x, float[8] g, float[8] b", LAYER_NORM,
         "y = LayerNormalization<epsilon=1e-6>(x, g, b)", a=[-1], two=2, e=1e-6),
    pair("rms norm", "float[N,8] x, float[8] g",
         "q = Mul(x, x) v = ReduceMean(q, a) s = Add(v, e) r = Sqrt(s) i = Reciprocal(r) u = Mul(x, i) y = Mul(g, "
         "u)", "y = RMSNormalization<epsilon=1e-6>(x, g)", opset=23, a=[-1], e=1e-6),
    pair("groups of one", "float[2,4,6] x, float[4] g, float[4] b", "y = InstanceNormalization(x, g, b)",
         "y = GroupNormalization<num_groups=4>(x, g, b)"),
    pair("shifted argmax", X, "s = Add(x, c) y = ArgMax<axis=1>(s)", "y = ArgMax<axis=1>(x)", c=2),
    pair("schema body", X, "y = Celu(x)", "y = Elu(x)"),
]

ROUNDED = [
    pair("a third", X, "y = Div(x, three)", "y = Mul(x, third)", three=3, third=1 / 3),
    pair("two scales", X, "t = Mul(x, a) y = Mul(t, b)", "y = Mul(x, c)", a=0.1, b=0.7, c=0.07),
    pair("gelu", X, "d = Div(x, r) e = Erf(d) s = Add(e, i) m = Mul(x, s) y = Mul(m, h)", "y = Gelu(x)", r=2**0.5, i=1,
         h=0.5),
    pair("gelu by tanh", X,
         "p = Pow(x, three) k = Mul(p, a) u = Add(x, k) v = Mul(u, b) e = Tanh(v) s = Add(e, i) m = Mul(x, h) y = "
         "Mul(m, s)", 'y = Gelu<approximate="tanh">(x)', three=3, a=0.044715, b=0.7978845608028654, i=1, h=0.5),
    pair("hard sigmoid", X, "s = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, s)", "y = HardSwish(x)"),
    pair("clip as hard sigmoid", X, "t = Add(x, three) c = Clip(t, o, six) y = Div(c, six)",
         "y = HardSigmoid<alpha=0.16666667>(x)", three=3, o=0, six=6),
    pair("gelu mirrored", X, "d = Mul(x, r) e = Erf(d) s = Sub(i, e) m = Mul(x, s) y = Mul(m, h)", "y = Gelu(x)",
         r=-(0.5**0.5), i=1, h=0.5),
    pair("clamped the other way", X, "t = Add(x, three) m = Min(t, six) c = Relu(m) y = Div(c, six)",
         "y = HardSigmoid<alpha=0.16666667>(x)", three=3, six=6),
    pair("folded weights", "float[N,2] x", "t = MatMul(x, a) y = MatMul(t, b)", "y = MatMul(x, c)",
         a=("float[2,2]", "0.1, 0.2, 0.3, 0.4"), b=("float[2,2]", "0.5, 0.6, 0.7, 0.8"),
         c=("float[2,2]", "0.19, 0.22, 0.43, 0.5")),
    pair("scaled table", "int64[N] i", "t = Gather(w, i) y = Mul(t, c)", "y = Gather(v, i)",
         w=("float[3]", "0.1, 0.7, 0.2"), c=0.3, v=("float[3]", "0.03, 0.21, 0.06")),
]

DIFFERENT = [
    pair("operands swapped", XZ, "y = Sub(x, z)", "y = Sub(z, x)"),
    pair("strict comparison", XZ, "y = Less(x, z)", "y = LessOrEqual(x, z)"),
    pair("one rare value", V, "c = Equal(x, k) y = Where(c, o, x)", "y = Identity(x)", k=1234.5, o=0),
    pair("a computed rare value", V, "t = Mul(x, a) c = Equal(t, k) y = Where(c, a, x)", "y = Identity(x)", a=8,
         k=1000),
    pair("a rare integer", "int64[N] x", "y = Min(x, k)", "y = Identity(x)", k=("int64", 5_000_000_000)),
    pair("negative scale through relu", X, "t = Mul(x, c) y = Relu(t)", "t = Relu(x) y = Mul(t, c)", c=-3),
    pair("root of a square", V, "t = Mul(x, x) y = Sqrt(t)", "y = Identity(x)"),
    pair("square of a root", V, "t = Sqrt(x) y = Mul(t, t)", "y = Identity(x)"),
    pair("exp of log", V, "t = Log(x) y = Exp(t)", "y = Identity(x)"),
    pair("division cancelled", XZ, "t = Mul(x, z) y = Div(t, z)", "y = Identity(x)"),
    pair("mask as product", V, "c = Greater(x, o) l = Log(x) y = Where(c, l, o)",
         "c = Greater(x, o) l = Log(x) m = Cast<to=1>(c) y = Mul(m, l)", o=0),
    pair("infinite mask as product", f"{V}, bool[N] c", "y = Where(c, k, x)",
         "m = Cast<to=1>(c) t = Mul(m, k) y = Add(x, t)", k=("float", "-inf")),
    pair("a comparison inverted", XZ, "q = Div(x, z) t = Less(q, z) y = Not(t)",
         "q = Div(x, z) y = GreaterOrEqual(q, z)"),
    pair("an integer threshold for halves", "int64[N] i, float16[N] a, float16[N] b",
         "c = Less(i, k) y = Where(c, a, b)", "c = Less(i, m) y = Where(c, a, b)", k=("int64", 4097),
         m=("int64", 4096)),
    pair("an integer offset", "int64[N] i", "t = Sub(i, k) y = Cast<to=1>(t)", "t = Sub(i, m) y = Cast<to=1>(t)",
         k=("int64", 1700000001), m=("int64", 1700000100)),
    pair("a kernel longer than its input", "float[1,1,2] x", "y = AveragePool<kernel_shape=[3], strides=[2]>(x)",
         "y = AveragePool<kernel_shape=[3], strides=[2], count_include_pad=1>(x)", opset=18),
    pair("beside a huge mask", V, "c = Greater(x, k) y = Where(c, o, m)", "c = Greater(x, k) y = Where(c, i, m)",
         k=500, o=0, i=1, m=-1e9),
    pair("through half", V, "t = Cast<to=10>(x) y = Cast<to=1>(t)", "y = Identity(x)"),
    pair("through single", "double[N] x", "t = Cast<to=1>(x) y = Cast<to=11>(t)", "y = Identity(x)"),
    pair("integer through float", "int32[N] x", "t = Cast<to=1>(x) y = Cast<to=6>(t)", "y = Identity(x)"),
    pair("through int32", "int64[N] x", "t = Cast<to=6>(x) y = Cast<to=7>(t)", "y = Identity(x)"),
    pair("truncation as floor", V, "t = Cast<to=7>(x) y = Cast<to=1>(t)", "y = Floor(x)"),
    pair("ties", V, "y = Round(x)", "t = Add(x, h) y = Floor(t)", h=0.5),
    pair("overflow moved", "uint8[N] a, uint8[N] b", "s = Add(a, b) y = Cast<to=6>(s)",
         "p = Cast<to=6>(a) q = Cast<to=6>(b) y = Add(p, q)"),
    pair("integer division", "int32[N] x", "t = Div(x, k) y = Mul(t, k)", "y = Identity(x)", k=("int32", 2)),
    pair("sign of a remainder", "int32[N] x", "y = Mod(x, k)", "y = Mod<fmod=1>(x, k)", k=("int32", 3)),
    pair("last of equals", X, "y = ArgMax(x)", "y = ArgMax<select_last_index=1>(x)"),
    pair("another epsilon", "float[N,8] x, float[8] g, float[8] b", LAYER_NORM, "y = LayerNormalization(x, g, b)",
         a=[-1], two=2, e=1e-12),
    pair("a close constant", X, "y = Mul(x, a)", "y = Mul(x, b)", a=0.7071, b=0.70711),
    pair("a tiny shift", X, "y = Add(x, e)", "y = Identity(x)", e=1e-20),
    pair("approximate gelu", X, "y = Gelu(x)", 'y = Gelu<approximate="tanh">(x)'),
    pair("another axis", "float[N,N] x", "y = Softmax<axis=0>(x)", "y = Softmax(x)"),
    pair("products commuted", "float[N,N] a, float[N,N] b", "y = MatMul(a, b)", "y = MatMul(b, a)"),
    pair("mean of concat", "float[A] a, float[B] b", "t = Concat<axis=0>(a, b) y = ReduceMean(t)",
         "p = ReduceMean(a) q = ReduceMean(b) y = Mean(p, q)"),
    pair("bias before padding", "float[1,1,L] x, float[1,1,3] w", "t = Add(x, c) y = Conv<pads=[1,1]>(t, w)",
         "s = ReduceSum(w) b = Mul(s, c) t = Conv<pads=[1,1]>(x, w) y = Add(t, b)", c=1),
    pair("pads not counted", IMAGE, "t = Pad(x, p) y = AveragePool<kernel_shape=[3,3]>(t)",
         "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)", p=[0, 0, 1, 1] * 2),
    pair("a far threshold", X, "t = Slice(x, o, k, a) y = ReduceMax(t, a)", "y = ReduceMax(x, a)", o=[0], k=[300],
         a=[1]),
    pair("a computed threshold", X, "f = Reshape(x, m) y = Slice(f, o, k)", "y = Reshape(x, m)", m=[-1], o=[0],
         k=[1_000_000]),
    pair("only at size 1", "float[N,1,M] x", "t = Squeeze(x) y = Shape(t)", "t = Squeeze(x, a) y = Shape(t)", a=[1]),
    pair("only when broadcast", "float[N] x, float[M] z", "s = Shape(z) y = Expand(x, s)", "y = Identity(x)"),
    pair("only when empty", X, "y = Flatten(x)", "y = Reshape(x, s)", s=[0, -1]),
    pair("an empty pool", IMAGE, "t = Pad(x, p) y = AveragePool<kernel_shape=[2,2]>(t)",
         "y = AveragePool<kernel_shape=[2,2], pads=[1,1,1,1], count_include_pad=1>(x)", p=[0, 0, 1, 1] * 2),
    pair("an unused index", "float[3] x, int64[5] i", "k = Slice(i, o, e) y = Gather(x, k)",
         "t = Gather(x, i) y = Slice(t, o, e)", o=[0], e=[1]),
    pair("an index may leave", "float[5] x, int64[N] i", "p = Pad(x, k) y = Gather(p, i)", "y = Gather(x, i)",
         k=[0, 3]),
    pair("a new failure", "float[N] x, float[M] z", "y = Relu(x)", "t = Add(x, z) y = Relu(x)"),
    pair("in one branch", f"{V}, bool c", BRANCH.format("p = Relu(x)"), BRANCH.format("p = Abs(x)")),
    pair("in a loop", V, LOOP.format("w = Tanh(v)"), LOOP.format("w = Tanh(x)"), n=("int64", 3)),
]
# fmt: on
