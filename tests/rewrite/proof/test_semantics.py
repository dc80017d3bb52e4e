"""Each operator's formula, made once for symbolic sizes, against runs of ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from onnx import defs

from rewrite.proof.semantics import SEMANTICS, Mode
from tests.oracle import input_symbols, parse, size_grid
from tests.rewrite.proof.audit import wrong_facts, wrong_formulas
from tests.versions import skip_without_opset

MATRIX, CUBE, IMAGE = "float[N,M] x", "float[N,4,M] x", "float[1,4,N,M] x"
FIXED_IMAGE = "float[2,3,5,4] x, float[N] unread"
UNARY = """Abs Neg Relu Floor Ceil Round Sign IsNaN Reciprocal Exp Sigmoid Softplus Softsign Mish HardSwish Erf Sin
    Cos Tan Sinh Cosh Tanh Atan Asinh LeakyRelu LeakyRelu<alpha=1.5> HardSigmoid
    HardSigmoid<alpha=0.9,beta=0.3> Elu Elu<alpha=2.0> ThresholdedRelu ThresholdedRelu<alpha=-0.3> Selu
    Selu<alpha=0.5,gamma=2.0> Gelu Gelu<approximate="tanh"> Dropout Transpose Trilu Trilu<upper=0>
    Softmax Softmax<axis=0> LogSoftmax Flatten<axis=0>
    ArgMax ArgMin<axis=1,keepdims=0> Cast<to=6> Cast<to=9> Cast<to=10> Cast<to=11>""".split()  # noqa: SIM905
BINARY = "Add Sub Mul Div Sum Mean Max Min Equal Less Greater LessOrEqual GreaterOrEqual Mod<fmod=1>".split()  # noqa: SIM905
REDUCTIONS = "Sum Mean SumSquare L1 L2 LogSumExp Prod Max Min".split()  # noqa: SIM905
WINDOWS = [
    "",
    ", pads=[1,0,2,1], strides=[2,1]",
    ", dilations=[2,1], pads=[1,1,1,1]",
    ', auto_pad="SAME_UPPER", strides=[2,2]',
    ', auto_pad="SAME_LOWER", strides=[3,1]',
    ', auto_pad="VALID"',
]
POOLING = [*WINDOWS, ", ceil_mode=1, strides=[2,2]", ", ceil_mode=1, strides=[3,2], pads=[1,1,1,0]"]


def case(inputs, nodes, opset=22, **constants):
    """A constant is a list of int64, or a type and a value."""
    lists = {name: value for name, value in constants.items() if isinstance(value, list)}
    stored = [f"int64[{len(value)}] {name} = {{{str(value)[1:-1]}}}" for name, value in lists.items()]
    stored += [f"{value[0]} {name} = {{{value[1]}}}" for name, value in constants.items() if name not in lists]
    text = f"g ({inputs}) => (y) {'<' + ', '.join(stored) + '>' if stored else ''} {{ {nodes} }}"
    return pytest.param(text, opset, id=f"{nodes} {constants or ''} {opset}")


CASES = [
    *[case(MATRIX, f"y = {op}(x)") for op in UNARY],
    *[case(MATRIX, f"t = Sigmoid(x) y = {op}(t)") for op in ("Sqrt", "Log", "Asin", "Acos", "Atanh", "ReduceLogSum")],
    case(MATRIX, "t = Cosh(x) y = Acosh(t)"),
    case(MATRIX, "y = Swish<alpha=0.5>(x)", 24),
    *[case("float[N,M] x, float[K] z", f"y = {op}(x, z)") for op in BINARY],
    *[case("int32[N,M] x, int32[M] z", f"y = {op}(x, z)") for op in ("Add", "Mul", "Equal", "LessOrEqual", "Max")],
    *[case("int32[N] x", f"y = {op}(x, d)", d=("int32", d)) for op in ("Div", "Mod", "Mod<fmod=1>") for d in (7, -7)],
    *[case("uint8[N] x, uint8[N] z", f"y = {op}(x, z)") for op in ("Add", "Sub", "Mul")],
    *[case("int32[N] x", f"y = Cast<to={to}>(x)") for to in (1, 2, 3, 7, 9)],
    *[case("bool[N,M] x, bool[K] z", f"t = Not(x) y = {op}(t, z)") for op in ("And", "Or", "Xor", "Equal")],
    *[case(MATRIX, "t = Exp(x) y = Pow(t, p)", p=("float", p)) for p in (0, 3, -2, 0.5, -0.5, 1.7)],
    case("float[N,M] x, float16[1] z", "y = CastLike(x, z)"),
    case("float[N,M] x, float[K] z", "y = PRelu(x, z)"),
    case("bool[N,1] c, float[M] x, float[K] z", "y = Where(c, x, z)"),
    case("float[N] x, float a, float b", "y = Clip(x, a, b)"),
    case(MATRIX, "y = Clip(x, a, b)", a=("float", 0.5), b=("float", -0.5)),
    case(MATRIX, 'y = Clip(x, "", b)', b=("float", 0.2)),
    case(MATRIX, "y = Dropout(x, r)", r=("float", 0.2)),
    case(MATRIX, "y = Clip<min=-0.4>(x)", 10),
    *[case(CUBE, "t = Transpose<perm=[1,2,0]>(x) y = Reshape(t, s)", s=s) for s in ([2, -1, 2], [0, -1], [-1, 0, 2])],
    case(CUBE, "t = Unsqueeze(x, a) y = Squeeze(t, b)", a=[0, -2], b=[3]),
    case("float[N,1] x, float[K,M] z", "s = Shape(z) y = Expand(x, s)"),
    case(MATRIX, "y = Tile(x, r)", r=[2, 3]),
    *[
        case(MATRIX, "y = Slice(x, s, e, a, k)", s=[s], e=[e], a=[-1], k=[k])
        for s, e, k in [
            (1, 4, 1),
            (-3, 99, 2),
            (-99, -1, 1),
            (99, -99, -1),
            (-2, 0, -2),
            (-4, -99, -1),
            (2**63 - 1, 1, -3),
        ]
    ],
    case(MATRIX, "y = Slice<starts=[1,-2], ends=[3,9]>(x)", 9),
    case("float[N,2] x, float[M,2] z", "y = Concat<axis=-2>(x, z, x)"),
    case(CUBE, "t, y = Split<axis=1>(x, s)", s=[1, 3]),
    case(CUBE, "t, u, y = Split<axis=-1, num_outputs=3>(x)"),
    case(CUBE, "t, y = Split(x)", 13),
    *[case(MATRIX, f'y = Pad<mode="{m}">(x, p)', p=[1, 0, 2, 3]) for m in ("constant", "edge", "reflect", "wrap")],
    case("float[N,M] x, float v", "y = Pad(x, p, v, a)", p=[-1, 2], a=[-1]),
    case(MATRIX, "y = Pad<pads=[0,1,2,0], value=1.5>(x)", 10),
    *[case(CUBE, "y = Gather<axis=-1>(x, i)", i=i) for i in ([2, 0, -1], [1, 2, 3], ("int64", -2))],
    case("float[N,300,M] x, int64[N,2] i", "t = Relu(x) y = Gather<axis=1>(t, i)"),
    case("float[300,N,300] x, int64[M,2] i", "t = Transpose<perm=[0,2,1]>(x) y = GatherND(t, i)"),
    case("float[N,300,M] x, int64[N,2,1] i", "y = GatherND<batch_dims=1>(x, i)"),
    case(CUBE, "y = GatherND(x, i)", i=("int64[3,2]", "0, 3, -1, 1, 0, -4")),
    case("float[7,M] x, float[3,M] z", "y = ScatterND(x, i, z)", i=("int64[3,1]", "1, 3, 5")),
    case("float[3,4,M] x, float[2,2,M] z", "y = ScatterND(x, i, z)", i=("int64[2,2,2]", "1, 0, 2, 0, 1, 2, 2, 2")),
    case(
        "float[9,M] x, float[N,M] z",
        "s = Shape(z) n = Gather(s, o) r = Range(o, n, k) i = Unsqueeze(r, a) c = Concat<axis=0>(z, x) "
        "y = ScatterND(c, i, z)",
        o=("int64", 0),
        k=("int64", 1),
        a=[1],
    ),
    case(FIXED_IMAGE, 'y = Resize(x, "", k)', k=("float[4]", "1, 1, 2, 3")),
    case(FIXED_IMAGE, "y = Resize(x, k)", 10, k=("float[4]", "1, 1, 3, 1")),
    case(FIXED_IMAGE, "y = Upsample(x, k)", 9, k=("float[4]", "1, 1, 2, 2")),
    case("float[N,300] x, int64[N,M] i", "y = GatherElements<axis=1>(x, i)"),
    *[case("float[1,8,N,M] x", f'y = DepthToSpace<blocksize=2, mode="{mode}">(x)') for mode in ("DCR", "CRD")],
    case(IMAGE, "y = SpaceToDepth<blocksize=2>(x)"),
    case(MATRIX, "y = Trilu(x, k)", k=("int64", -1)),
    case(MATRIX, "s = Shape(x) y = ConstantOfShape<value=float[1] {2.5}>(s)"),
    case(MATRIX, "s = Size(x) y = Range(s, e, k)", e=("int64", -3), k=("int64", -2)),
    *[case(CUBE, f"y = Reduce{name}<keepdims=0>(x, a)", a=[0, -1]) for name in REDUCTIONS],
    case(CUBE, "y = ReduceMean(x)"),
    case(CUBE, "y = ReduceSum<noop_with_empty_axes=1>(x)"),
    case(CUBE, "y = ReduceMax<axes=[1,2]>(x)", 13),
    *[case("int32[N,M] x", f"y = Reduce{name}(x, a)", a=[1]) for name in ("Sum", "Max", "Min", "Mean")],
    case("int64[N,3] x", "y = ReduceProd(x, a)", a=[1]),
    *[case("int32[N,M] x, int32[M] z", f"y = Bitwise{name}(x, z)") for name in ("And", "Or", "Xor")],
    case("uint8[N] x", "y = BitwiseNot(x)"),
    *[
        case("float[N,2,M] x, float[N,M,3] z", f'y = Einsum<equation="{equation}">(x, z)')
        for equation in ("...kj,...ji", "...ij,...jk->k...i", "bij,bjk")
    ],
    *[
        case(IMAGE, f"y = AveragePool<kernel_shape=[3,2], count_include_pad=1{more}>(x)", 18)
        for more in (", strides=[2,2]", *POOLING[-2:])
    ],
    case(f"{CUBE}, float[4] g, float[4] b", "y = GroupNormalization<num_groups=2, epsilon=0.1>(x, g, b)"),
    case("uint8[1,2,L] x", "y = MaxPool<kernel_shape=[2], pads=[1,1]>(x)"),
    *[case("bool[N,M] x", f"y = Reduce{name}(x, a)", a=[1]) for name in ("Max", "Min")],
    case(MATRIX, "y = IsInf(x)"),
    case("bool[N] x", "y = Pad(x, p)", p=[1, 2]),
    case(IMAGE, 'y = MaxPool<kernel_shape=[1,1], dilations=[2,2], auto_pad="SAME_LOWER">(x)'),
    case(IMAGE, "y = AveragePool<kernel_shape=[3,2], ceil_mode=1, count_include_pad=1>(x)"),
    case("uint8[1,2,L] x, uint8[3,2,2] w", "y = ConvInteger<pads=[1,2]>(x, w)"),
    case("uint8[1,2,L] x, uint8[3,2,2] w, uint8 a, uint8[1] b", "y = ConvInteger<pads=[1,2]>(x, w, a, b)"),
    case("uint8[1,2,L] x, uint8[3,2,2] w, uint8 b", 'y = ConvInteger<pads=[1,0]>(x, w, "", b)'),
    case(MATRIX, "t = Round(x) y = ArgMax<select_last_index=1>(t)"),
    *[case(MATRIX, f"y = CumSum<exclusive={e}, reverse={r}>(x, a)", a=("int64", 1)) for e in (0, 1) for r in (0, 1)],
    *[case(IMAGE, f"y = Global{kind}Pool(x)") for kind in ("Max", "Average")],
    *[
        case(f"float[{a}] x, float[{b}] z", "y = MatMul(x, z)")
        for a, b in [("N,M", "M,3"), ("M", "N,M,2"), ("N,2,M", "M"), ("M", "M"), ("N,2,3", "2,M,3,2")]
    ],
    case("float[N,M] x, float[2,N] z, float[K,1] c", "y = Gemm<transA=1, transB=1, alpha=0.5, beta=3.0>(x, z, c)"),
    case("float[N,M] x, float[M,2] z", "y = Gemm(x, z)"),
    case("float[N,2,M] x, float[M,3] z", 'y = Einsum<equation="bij, jk->kb">(x, z)'),
    case(CUBE, "y = Softmax(x)", 11),
    case("float[N,M,3] x, float[M,3] g, float[3] b", "y = LayerNormalization<axis=1, epsilon=0.1>(x, g, b)"),
    case("float[N,M] x, float[M] g", "y = RMSNormalization<epsilon=0.1>(x, g)", 23),
    case(f"{CUBE}, float[4] g, float[4] b", "y = InstanceNormalization<epsilon=0.1>(x, g, b)"),
    case(
        f"{CUBE}, float[4] g, float[4] b, float[4] m", "v = Exp(g) y = BatchNormalization<epsilon=0.1>(x, g, b, m, v)"
    ),
    *[case(f"{IMAGE}, float[6,2,3,2] w, float[6] b", f"y = Conv<group=2{more}>(x, w, b)") for more in WINDOWS],
    *[
        case(f"{IMAGE}, float[4,3,3,2] w, float[6] b", f"y = ConvTranspose<group=2{more}>(x, w, b)")
        for more in (*WINDOWS[:3], ", strides=[2,3], output_padding=[1,2]")
    ],
    *[
        case("float[1,2,L] x, float[2,2,2] w", f'y = {op}<auto_pad="SAME_{side}", strides=[{stride}]>(x, w)')
        for op, side, stride in product(("Conv", "ConvTranspose"), ("UPPER", "LOWER"), (1, 2, 3, 4, 6))
        if op == "ConvTranspose" or stride <= 3
    ],
    *[
        case("float[1,2,L] x, float[2,2,2] w", f'y = ConvTranspose<auto_pad="SAME_{side}", dilations=[3]{more}>(x, w)')
        for side, more in product(("UPPER", "LOWER"), ("", ", strides=[3]", ", strides=[6]"))
    ],
    *[case(IMAGE, f"y = MaxPool<kernel_shape=[3,2]{more}>(x)") for more in POOLING],
    *[
        case(IMAGE, f"y = AveragePool<kernel_shape=[3,2], count_include_pad={counted}{more}>(x)")
        for more in POOLING
        for counted in (0, 1)
    ],
]

COMPOSED = [
    case("float[300,M] x, int64[300] k, int64[N] i", "j = Gather(k, i) y = Gather(x, j)"),
    case(
        "float[3,N,4] x",
        "t = Transpose<perm=[1,0,2]>(x) y = Add(t, m)",
        m=("float[3,4]", "1, 1, 5, 5, 1, 1, 1, 5, 1, 1, 1, 1"),
    ),
    case("float[N,300] x", "y = Gather<axis=1>(x, i)", i=("int64[2,3]", "7, 5, 3, 17, 15, 13")),
    case(CUBE, "s = SplitToSequence<axis=1, keepdims=0>(x, k) y = SequenceAt(s, i)", k=[1, 3], i=("int64", 0)),
    *[case(MATRIX, "t = Min(x, c) y = Relu(t)", c=("float", c)) for c in (0.5, -0.5)],
    case(CUBE, "s = SplitToSequence<axis=1, keepdims=0>(x) y = ConcatFromSequence<axis=-1, new_axis=1>(s)"),
    case(CUBE, "s = SplitToSequence<axis=1>(x, k) y = SequenceAt(s, i)", k=("int64", 3), i=("int64", -1)),
    case(CUBE, "s = SplitToSequence<axis=1>(x, k) y = SequenceAt(s, i)", k=[1, 2, 1], i=("int64", 1)),
    case(MATRIX, "t = Neg(x) s = SequenceConstruct(x, t) y = ConcatFromSequence<axis=1>(s)"),
    case(CUBE, "t = Transpose(x) u = Flatten<axis=0>(t) v = Mul(u, u) y = ReduceSum(v)"),
    case(CUBE, "t = Mul(x, c) u = Relu(t) v = Add(u, c) y = ReduceMax(v, a)", c=("float", -2), a=[1]),
    *[case(MATRIX, f"t = Sigmoid(x) u = Neg(t) y = {op}(u)") for op in ("Erf", "Cos", "Cosh", "Sin", "Asin", "Acos")],
    case(MATRIX, "y = Celu<alpha=2.0>(x)"),
    case(MATRIX, "y = Shrink<bias=0.2>(x)"),
    case("float[N,M] x, float[M,K] a, float[K,2] b", "t = MatMul(x, a) u = Mul(t, t) y = MatMul(u, b)"),
    case("float[N,2] x, float[M,2] z", "t = Concat<axis=0>(x, z) u = Tanh(t) y = ReduceSum(u)"),
    case("float[N,2] x, float[M,2] z", "t = Concat<axis=0>(x, z) u = Softmax<axis=0>(t) y = ReduceMax(u)"),
    case(CUBE, "t = Slice(x, s, e, a, k) u = ReduceMax(t, a) y = ReduceMax(u)", s=[-1], e=[-99], a=[2], k=[-1]),
    case(MATRIX, "t = Pad(x, p) u = Exp(t) y = ReduceProd(u)", p=[1, 0, 0, 2]),
    case(
        f"{CUBE}, float[2,4,3] w", "t = Pad(x, p, v) y = Conv<pads=[1,2]>(t, w)", p=[0, 0, 2, 0, 0, 1], v=("float", 2)
    ),
    case(f"{CUBE}, float[4,4,2] w", "t = Conv<pads=[1,0]>(x, w) y = Conv<pads=[1,1], strides=[2]>(t, w)"),
    case(CUBE, "t = Reshape(x, s) u = Transpose<perm=[0,2,1]>(t) y = Flatten(u)", s=[0, -1, 2]),
    case("float[300,M] x, float[M,2] w, int64[N] i", "t = Sigmoid(x) u = MatMul(t, w) y = Gather(u, i)"),
    case("uint8[N] x, uint8[N] z", "t = Mul(x, z) u = Cast<to=6>(t) y = Mul(u, u)"),
    case(MATRIX, "t = Neg(x) u = Relu(t) v = Min(u, x) y = Abs(v)"),
]


def audit(text, opset, **options):
    model = parse(text, opset)
    random = np.random.default_rng(0)
    given = {
        value.name: lambda shape, sizes: random.integers(-300, 300, shape)
        for value in model.graph.input
        if value.type.tensor_type.elem_type in (2, 6, 7)
    }
    # The runtime crashes on some empty convolutions.
    sizes = (1, 2, 4, 7) if "Conv" in text else (0, 1, 2, 4, 7)
    points = size_grid(input_symbols(model), sizes, 25)
    faults, checks = wrong_formulas(model, points, given, **options)
    assert not faults
    assert checks >= 2
    faults, runs = wrong_facts(model, points, given, exact=True)
    assert not faults
    assert runs >= 2


@pytest.mark.parametrize("text, opset", CASES)
def test_an_operator_computes_its_formula(text, opset):
    skip_without_opset(opset)
    audit(text, opset)


@pytest.mark.parametrize("mode", [Mode.REAL, Mode.UNROLLED])
@pytest.mark.parametrize("text, opset", COMPOSED)
def test_the_normal_form_keeps_the_value(text, opset, mode):
    audit(text, opset, depth=8, mode=mode)


def test_every_operator_with_semantics_is_audited():
    audited = {node.op_type for entry in CASES for node in parse(*entry.values).graph.node}
    assert set(SEMANTICS) <= audited
    skip_without_opset(max(entry.values[1] for entry in CASES))
    assert all(defs.has(op_type) for op_type in SEMANTICS)


@pytest.mark.parametrize("op_type", ["Conv", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_a_stride_beyond_the_kernel_has_no_formula_or_the_right_one(op_type, mode):
    covered = 0
    for kernel, stride, size in product((1, 2), range(2, 7), ("N", *range(1, 9))):
        weights = f", float[1,1,{kernel}] w" if op_type == "Conv" else ""
        attributes = f'auto_pad="{mode}", kernel_shape=[{kernel}], strides=[{stride}]'
        text = f"g (float[1,1,{size}] x{weights}) => (y) {{ y = {op_type}<{attributes}>(x{weights and ', w'}) }}"
        model = parse(text, 22)
        faults, checks = wrong_formulas(model, size_grid(input_symbols(model), range(1, 9)))
        assert not faults, text
        covered += bool(checks)
    assert covered >= 9
