"""Fused activations, products and normalizations."""

from itertools import product

import pytest

from tests.rewrite.proof.composites.contract import check, check_proof, check_uncovered, model

IMAGE = "float[N,2,H,4] x, float[2,2,3,2] w, float[B] b"
ROWS = "float[N,S,4] x, float[N,T,4] z, float[G] g, float[C] c"
CONV_ACTIVATIONS = [
    *[f'activation="{name}"' for name in ("Relu", "Tanh", "Sigmoid")],
    'activation="LeakyRelu", activation_params=[0.3]',
    'activation="HardSigmoid", activation_params=[0.3, 0.4]',
    'activation="Clip", activation_params=[-0.5, 1.0]',
    'activation="Clip", activation_params=[1.0, -0.5]',
]
GEMM_ACTIVATIONS = [
    *[f'activation="{name}"' for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")],
    *[f'activation="{name}", activation_alpha=0.3' for name in ("LeakyRelu", "Elu", "ThresholdedRelu")],
    'activation="HardSigmoid", activation_alpha=0.3, activation_beta=0.4',
    'activation="Selu", activation_alpha=0.3, activation_gamma=1.4',
]

FORMS = [
    *[("float[N,M] x", f"y = ms.{op}(x)") for op in ("Gelu", "FastGelu", "QuickGelu", "QuickGelu<alpha=1.0>")],
    *[("float16[N] x", f"y = ms.{op}(x)") for op in ("Gelu", "FastGelu", "QuickGelu<alpha=1.5>")],
    *[("float x", f"y = ms.{op}(x)") for op in ("Gelu", "QuickGelu")],
    *[
        (inputs, f"y = ms.{op}(x, b)")
        for op in ("BiasGelu", "FastGelu")
        for inputs in ("float[N,S,M] x, float[K] b", "float16[M] x, float16[M] b")
    ],
    *[(IMAGE, f"y = ms.FusedConv<{activation}, pads=[1,0,1,1]>(x, w, b)") for activation in CONV_ACTIVATIONS],
    (IMAGE, 'y = ms.FusedConv<auto_pad="SAME_LOWER", strides=[2,1], kernel_shape=[3,2]>(x, w)'),
    *[
        (f"float[N,2,{dims}] x, float[{w}] w, float[2] b, float[M,C,{dims}] z", f"y = ms.FusedConv<{more}>({inputs})")
        for inputs in ("x, w, b, z", 'x, w, "", z')
        for dims, w, more in [
            ("H", "2,2,3", 'activation="Relu", pads=[2,2], dilations=[2]'),
            ("H,W", "2,2,1,1", 'activation="Tanh"'),
            ("H,W", "2,1,3,3", 'activation="Relu", group=2, pads=[1,1,1,1]'),
            ("H,3,2", "2,2,1,1,2", "pads=[0,0,1,0,0,0]"),
        ]
    ],
    *[
        ("float[N,K] x, float[L,M] w, float[C] c", f"y = ms.FusedGemm<{activation}>(x, w, c)")
        for activation in GEMM_ACTIVATIONS
    ],
    ("float[N,K] x, float[L,M] w", 'y = ms.FusedGemm<activation="Sigmoid", transA=1, alpha=0.5>(x, w)'),
    ("float[N,K] x, float[L,M] w, float[A,C] c", 'y = ms.FusedGemm<activation="Tanh", transB=1, beta=0.5>(x, w, c)'),
    *[
        (
            f"float[{left}] x, float[{right}] w",
            f"y = ms.FusedMatMul<alpha=0.3, transA={a}, transB={b}, transBatchA={c}, transBatchB={d}>(x, w)",
        )
        for a, b, c, d in product((0, 1), repeat=4)
        for left, right in [("A,N,K", "B,L,M"), ("A,2,2,K", "2,B,2,2")]
    ],
    *[
        (f"float[{left}] x, float[{right}] w", f"y = ms.FusedMatMul<alpha=0.3{more}>(x, w)")
        for left, right, more in [
            ("K", "A,L,M", ""),
            ("A,N,K", "L", ""),
            ("K", "L", ""),
            ("A,N,K", "L,M", ", transA=1"),
            ("N,K", "A,L,M", ", transB=1"),
        ]
    ],
    ("float16[N,K] x, float16[L,M] w", "y = ms.FusedMatMul<alpha=0.5>(x, w)"),
    *[
        (f"{kind}[N,S,M] x, {kind}[{dims}] g, {kind}[{dims}] b", f"y = {node}")
        for kind in ("float", "float16", "double")
        for dims, node in [
            ("K", "LayerNormalization(x, g)"),
            ("T,K", "LayerNormalization<axis=1, epsilon=0.1, stash_type=1>(x, g, b)"),
            ("K", "SimplifiedLayerNormalization(x, g)"),
            ("T,K", "SimplifiedLayerNormalization<axis=1, epsilon=0.1>(x, g)"),
        ]
    ],
    *[
        (f"{kind}[{x},2] x, {kind}[{skip},K] z, {kind}[G] g, {kind}[C] c, {kind}[B] b", f'y, "", "", t = ms.{node}')
        for kind, x, skip in [
            ("float", "N,S", "N,T"),
            ("float", "N,S", "1,T"),
            ("float16", "N,S", "T"),
            ("float", "S", "T"),
        ]
        for node in [
            "SkipLayerNormalization<epsilon=0.1>(x, z, g, c, b)",
            'SkipLayerNormalization<epsilon=0.01>(x, z, g, "", b)',
            "SkipSimplifiedLayerNormalization(x, z, g)",
            "SkipSimplifiedLayerNormalization<epsilon=0.1>(x, z, g, b)",
        ]
    ],
]


@pytest.mark.parametrize(("inputs", "node"), FORMS)
def test_an_operator_is_its_graph(inputs, node):
    check(model(inputs, node, 16))


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_the_default_epsilon_shows_on_tiny_inputs(op):
    tiny = {"x": [1e-6, 0, -2e-6, 0], "z": 0}
    check(model(ROWS, f"y = ms.{op}(x, z, g)"), tiny, sizes=[1], G=4)


@pytest.mark.parametrize(
    ("inputs", "node", "reason"),
    [
        ("float[N] x", "y = ms.Gelu<approximate=1>(x)", "attribute approximate"),
        ("float[N] x", "y = ms.Gelu(x, x)", "input 1"),
        ("float[N] x", "y = ms.QuickGelu<alpha=2>(x)", "wrong type"),
        ("float16[N] x", "y = ms.QuickGelu(x)", "cannot hold"),
        ("float16[N] x, float16[1] b", "y = ms.FastGelu(x, b)", "broadcast"),
        ("double[N] x", "y = ms.Gelu(x)", "type"),
        ("float[N,M] x", "y = ms.BiasGelu(x, x)", "rank"),
        (IMAGE, 'y = ms.FusedConv<activation="LeakyRelu">(x, w)', "malformed"),
        (IMAGE, 'y = ms.FusedConv<activation="Elu">(x, w)', "activation"),
        (IMAGE, "y = ms.FusedConv(x, w, b, b)", "rank"),
        ("float[N,N] x", 'y = ms.FusedGemm<activation="Elu">(x, x)', "lacks a parameter"),
        ("float[N,N] x, float[N] w", "y = ms.FusedMatMul<transA=1>(x, w)", "vector"),
        ("float[N,N] x", "y = ms.FusedMatMul<transA=2>(x, x)", "neither"),
        (ROWS, "y = ms.SkipSimplifiedLayerNormalization(x, z, g, c, c)", "input 4"),
        (ROWS.replace("N,T", "M,T"), "y = ms.SkipLayerNormalization(x, z, g)", "batch size"),
    ],
)
def test_another_use_is_not_covered(inputs, node, reason):
    check_uncovered(model(inputs, node), reason)


def constants(**values):
    return " ".join(f"{name} = Constant<value_float={value}>()" for name, value in values.items())


GATE = f"{constants(one=1.0, half=0.5)} u = Add(t, one) v = Mul(s, u) y = Mul(v, half)"
ROOT_MEAN = f"""{constants(two=2.0, tiny=0.001)} p = Pow(s, two) m = ReduceMean<axes=[-1]>(p) e = Add(m, tiny)
    r = Sqrt(e) u = Div(s, r)"""
PAIRS = {
    "BiasGelu": (
        "float[N,4] x, float[4] b",
        f"{constants(root=1.4142135)} s = Add(x, b) d = Div(s, root) t = Erf(d) {GATE}",
        "y = ms.BiasGelu(x, b)",
        {"BiasGelu": "FastGelu"},
    ),
    "Gelu": (
        "float[N,4] s",
        f"{constants(root=0.70710677)} d = Mul(s, root) t = Erf(d) {GATE}",
        "y = ms.Gelu(s)",
        {"Gelu": "QuickGelu"},
    ),
    "FastGelu": (
        "float[N,4] s",
        f"""{constants(three=3.0, c=0.044715, k=0.7978845608)} p = Pow(s, three) q = Mul(p, c) r = Add(s, q)
            d = Mul(r, k) t = Tanh(d) {GATE}""",
        "y = ms.FastGelu(s)",
        {"FastGelu": "Gelu"},
    ),
    "QuickGelu": ("float[N] x", "s = Sigmoid(x) y = Mul(s, x)", "y = ms.QuickGelu<alpha=1.0>(x)", {"1.0": "1.01"}),
    "FusedConv": (
        "float[N,2,H] x, float[2,2,3] w, float[2] b",
        "c = Conv<pads=[1,1]>(x, w, b) s = Add(x, c) y = LeakyRelu<alpha=0.3>(s)",
        'y = ms.FusedConv<pads=[1,1], activation="LeakyRelu", activation_params=[0.3]>(x, w, b, x)',
        {"0.3": "0.31", ", x)": ")"},
    ),
    "FusedGemm": (
        "float[N,3] x, float[3,3] w, float[3] b",
        "p = MatMul(x, w) s = Add(p, b) y = Relu(s)",
        'y = ms.FusedGemm<activation="Relu", transB=0>(x, w, b)',
        {"transB=0": "transB=1", "Relu": "Softplus"},
    ),
    "FusedMatMul": (
        "float[N,3,3] x, float[N,3,3] w",
        f"{constants(c=4.0)} t = Transpose<perm=[0,2,1]>(w) p = MatMul(x, t) y = Div(p, c)",
        "y = ms.FusedMatMul<alpha=0.25, transB=1>(x, w)",
        {"transB": "transA", "0.25": "0.26"},
    ),
    "SimplifiedLayerNormalization": (
        "float[N,4] s, float[4] g",
        f"{ROOT_MEAN} y = Mul(g, u)",
        "y = SimplifiedLayerNormalization<epsilon=0.001>(s, g)",
        {"0.001": "0.0011"},
    ),
    "LayerNormalization": (
        "float[N,2] x, float[2] g, float[2] b",
        f"a = ReduceMean<axes=[-1]>(x) s = Sub(x, a) {ROOT_MEAN} v = Mul(g, u) y = Add(v, b)",
        "y = LayerNormalization<epsilon=0.001>(x, g, b)",
        {"0.001": "0.0011"},
    ),
    "SkipSimplifiedLayerNormalization": (
        "float[N,S,4] x, float[N,S,4] z, float[4] g, float[4] b",
        f"a = Add(x, z) s = Add(a, b) {ROOT_MEAN} v = Mul(g, u) y = Sub(v, s)",
        'v, "", "", s = ms.SkipSimplifiedLayerNormalization<epsilon=0.001>(x, z, g, b) y = Sub(v, s)',
        {"0.001": "0.0011"},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fusion_is_proved_and_a_slip_is_not(name):
    check_proof(*PAIRS[name], opset=16)


def test_a_fusion_that_loses_a_broadcast_is_not_proved():
    spelled = "s = Add(x, b) y = ms.Gelu(s)"
    check_proof("float[N,M] x, float[K] b", spelled, spelled, {spelled: "y = ms.BiasGelu(x, b)"})


def test_statistics_that_the_kernel_does_not_write_may_be_named_but_equal_nothing():
    inputs, spelled = "float[2,3,4] x, float[2,3,4] z, float[4] g", "t = Add(x, z) y = LayerNormalization(t, g)"
    fused = "n, mean, deviation, t = ms.SkipLayerNormalization<epsilon=0.00001>(x, z, g) y = Identity(n)"
    check_proof(inputs, spelled, fused, {"Identity(n)": "Identity(mean)"})
