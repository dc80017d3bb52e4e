"""Quantizing, dequantizing, and the products of quantized matrices."""

import numpy as np
import pytest

from tests.rewrite.proof.composites.contract import check, check_proof, check_uncovered, integers, model


def halves(shape, sizes):
    """Ties, and values on both sides of each range."""
    rng = np.random.default_rng(0)
    return rng.integers(-600, 600, shape) * rng.choice([0.125, 0.25, 0.3, 50, 1e20], shape)


def scales(shape, sizes):
    return np.random.default_rng(0).choice([0.25, 0.5, 0.3], shape)


LAYOUTS = [
    ("N,40", "", "", "", 10),
    ("", "[1]", "", "", 13),
    ("N,M,9", "[C]", "", "", 13),
    ("9,M", "[C]", "<axis=-1>", "ms.", 13),
    ("N,9", "[1]", "<axis=5>", "", 19),
    ("N,7,5", "[N,3,5]", "<block_size=3>", "", 21),
    ("N,40", "[N,20]", "<block_size=2, axis=-1>", "", 23),
    ("4", "[2]", "<block_size=2, axis=0>", "", 23),
]
FORMS = [
    (kind, *layout)
    for layout in LAYOUTS
    for kind in ("uint8", "int8", "int16", "uint16")
    if "8" in kind or layout[-1] >= 21 or layout[-2]
]


@pytest.mark.parametrize(("kind", "dims", "each", "attributes", "domain", "opset"), FORMS)
def test_quantizing_and_dequantizing_are_their_graphs_to_the_bit(kind, dims, each, attributes, domain, opset):
    parameters, dims = f"float{each} s, {kind}{each} z", dims and f"[{dims}]"
    operands, limits = "x, s" if kind == "uint8" and opset == 13 else "x, s, z", np.iinfo(kind)
    given = {"x": halves, "s": scales, "z": integers(limits.min, limits.max)}
    quantize = model(f"float{dims} x, {parameters}", f"y = {domain}QuantizeLinear{attributes}({operands})", opset)
    if "block_size" in attributes:
        check_uncovered(quantize, "runtimes disagree")
    else:
        check(quantize, given)
    given["x"] = integers(limits.min + 1, limits.max + 1)
    check(model(f"{kind}{dims} x, {parameters}", f"y = {domain}DequantizeLinear{attributes}({operands})", opset), given)


def test_the_type_may_be_an_attribute():
    node = "y = QuantizeLinear<output_dtype=3, saturate=1>(x, s)"
    check(model("float[N,40] x, float s", node), {"x": halves, "s": 0.5})


def test_a_bias_is_dequantized():
    fused = model("int32[N,9] x, float s", "y = DequantizeLinear(x, s, z)", stored="int32 z = {0}")
    check(fused, {"x": integers(-(2**31), 2**31)})


@pytest.mark.parametrize("given", [{}, {"x": 0}, {"x": 3}, {"x": -3}, {"x": halves}])
def test_dynamic_quantization_is_its_graph_to_the_bit(given):
    check(model("float[N,M] x", "y, s, z = DynamicQuantizeLinear(x)"), given, sizes=(0, 1, 3, 50))


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("int8[A,N,K] a, int8[3,M] w", "MatMulInteger(a, w)"),
        ("uint8[N,K] a, uint8[3,M] w, uint8 u, uint8[M] z", "MatMulInteger(a, w, u, z)"),
        ("int8[N,K] a, int8[3,M] w, int8[1] z", 'MatMulInteger(a, w, "", z)'),
        ("float[A,N,K] x, int8[3,M] w, float[M] s, int8[M] z, float[M] b", "ms.DynamicQuantizeMatMul(x, w, s, z, b)"),
        ("float[N,K] x, uint8[3,M] w, float s, uint8[M] z", "ms.DynamicQuantizeMatMul(x, w, s, z)"),
        ("float[N,K] x, uint8[3,M] w, float[1] s", "ms.DynamicQuantizeMatMul(x, w, s)"),
        *[
            (
                f"{a}[A,N,K] a, {w}[3,M] w, float{r} r, float{s} s, {a} u, {w}{s} z, float[M] b",
                f"ms.MatMulIntegerToFloat(a, w, r, s{more})",
            )
            for a, w, r, s, more in [
                ("uint8", "int8", "", "[M]", ", u, z, b"),
                ("uint8", "uint8", "[M]", "[1]", ", u, z, b"),
                ("int8", "int8", "", "", ""),
            ]
        ],
    ],
)
def test_a_product_is_its_graph(inputs, node):
    given = dict.fromkeys("awuz", integers(-128, 128))
    check(model(inputs, f"y = {node}"), given, K=3)


@pytest.mark.parametrize(
    ("inputs", "node", "reason"),
    [
        ("uint8[N,3] a, int8[3,2] w", "MatMulInteger(a, w)", "type"),
        ("uint8[N,3] a, uint8[3,2] w, uint8[N] z", "MatMulInteger(a, w, z)", "input 2"),
        ("float[N,3] x, int8[3,2] w, float s, float[1] b", 'ms.DynamicQuantizeMatMul(x, w, s, "", b)', "input 4"),
        ("int32[N] x, float s, int32 z", "DequantizeLinear(x, s, z)", "zero point"),
        ("int8[N] x, float16 s", "DequantizeLinear(x, s)", "type"),
        ("float[N] x, float s, int8 z", "QuantizeLinear<output_dtype=2>(x, s, z)", "type"),
        ("float[N] x, float s", "ms.QuantizeLinear<block_size=2>(x, s)", "block_size"),
    ],
)
def test_another_use_is_not_covered(inputs, node, reason):
    check_uncovered(model(inputs, f"y = {node}"), reason)


QUANTIZED = "a, r, u = DynamicQuantizeLinear(x)"
PRODUCT = f"{QUANTIZED} k = Mul(r, s) p = MatMulInteger(a, w, u, z) f = Cast<to=1>(p) m = Mul(f, k) y = Add(b, m)"
WEIGHTS = "float[N,3] x, int8[3,2] w, float[2] s, int8[2] z, float[2] b"
PAIRS = {
    "DynamicQuantizeMatMul": (
        WEIGHTS,
        PRODUCT,
        "y = ms.DynamicQuantizeMatMul(x, w, s, z, b)",
        {"z, b": '"", b', "s, z, b": "b, z, s"},
    ),
    "MatMulIntegerToFloat": (
        WEIGHTS,
        PRODUCT,
        f"{QUANTIZED} y = ms.MatMulIntegerToFloat(a, w, r, s, u, z, b)",
        {"u, z": '"", z'},
    ),
    "DequantizeLinear": (
        "int8[2,2] x, float[2] s, int8[2] z",
        "t = Transpose(x) d = DequantizeLinear<axis=0>(t, s, z) y = Transpose(d)",
        "y = ms.DequantizeLinear<axis=1>(x, s, z)",
        {"axis=1": "axis=0", ", z": ""},
    ),
    "QuantizeLinear": (
        "float[N,M] x, float s, uint8 z",
        "t = Transpose(x) d = QuantizeLinear(t, s, z) y = Transpose(d)",
        "y = QuantizeLinear(x, s, z)",
        {", z": ""},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fusion_is_proved_and_a_slip_is_not(name):
    check_proof(*PAIRS[name])


def test_a_round_trip_is_not_the_identity():
    same = "y = Identity(x)"
    check_proof("float[N] x, float s", same, same, {same: "q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)"})
