"""Attention blocks in the ways that exporters spell them, and inputs that reach their corners."""

import numpy as np

from tests.rewrite.harness import parse

LOWEST = "-3.4028234663852886e38"
CONSTANTS = f"""int64[4] four = {{0, 0, 4, 2}}, int64[4] two = {{0, 0, 2, 2}}, int64[3] join = {{0, 0, 8}},
    int64[2] middle = {{1, 2}}, int64[1] axis1 = {{1}}, int64[1] axis2 = {{2}}, int64[4] regroup = {{0, 4, -1, 2}},
    int64[5] twice = {{1, 1, 2, 1, 1}}, int64[5] outer = {{1, 2, 1, 1, 1}}, int64 i0 = {{0}}, int64 i1 = {{1}},
    int64 i2 = {{2}}, int64 i3 = {{3}}, float zero = {{0.0}}, float one = {{1.0}}, float root = {{0.8408964}},
    float width = {{1.4142135}}, float lowest = {{{LOWEST}}}, float minus = {{-1.0}}, float myriad = {{-10000.0}},
    float billion = {{-1e9}}"""

SELF = "float[B,S,8] q, float[B,S,8] k, float[B,S,8] v, int64[B,S] mask"
CACHED = "float[B,S,8] q, float[B,S,4] k, float[B,S,4] v, float[B,2,P,2] pk, float[B,2,P,2] pv, int64[B,T] mask"


def heads(name, target="four", perm="0,2,1,3"):
    return f"{name}4 = Reshape({name}, {target}) {name}h = Transpose<perm=[{perm}]>({name}4) "


SCORES = heads("q") + heads("k", perm="0,2,3,1") + heads("v") + "p = MatMul(qh, kh) s = Div(p, width) "
KEEP = "m4 = Unsqueeze(mask, middle) keep = Cast<to=9>(m4) "
FLAGS = "m4 = Unsqueeze(mask, middle) f = Cast<to=1>(m4) gone = Sub(one, f) "
CAUSAL = (
    "dims = Shape(q) n = Gather(dims, i1) i = Range(i0, n, i1) row = Unsqueeze(i, axis1) seen = LessOrEqual(i, row) "
)
SOFTMAX = "w = Softmax<axis=-1>(masked) "
GUARDED = "raw = Softmax<axis=-1>(masked) nan = IsNaN(raw) w = Where(nan, zero, raw) "
JOIN = "t = Transpose<perm=[0,2,1,3]>(c) y = Reshape(t, join) "
MIX = "c = MatMul(w, vh) " + JOIN


def model(inputs, nodes, outputs="y", opset=23):
    """`hidden` is a stored `-inf`, which the text syntax cannot spell."""
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    parsed = parse(f"opset{opset} ({inputs}) => ({declared}) <{CONSTANTS}, float hidden = {{0.0}}> {{ {nodes} }}")
    parsed.graph.initializer[-1].float_data[0] = -np.inf
    return parsed


def decoder(repeat="twice", axis="axis2"):
    """Two heads of keys for four of queries, a cache, and a causal mask with padding."""
    shared = "".join(
        f"n{x} = Concat<axis=2>(p{x}, {x}h) {x}5 = Unsqueeze(n{x}, {axis}) {x}e = Expand({x}5, {repeat}) "
        f"{x}r = Reshape({x}e, regroup) "
        for x in "kv"
    )
    mask = (
        "old = Shape(pk) past = Gather(old, i2) dims = Shape(q) n = Gather(dims, i1) steps = Range(i0, n, i1) "
        "wide = Shape(mask) total = Gather(wide, i1) j = Range(i0, total, i1) i = Add(steps, past) "
        f"row = Unsqueeze(i, axis1) seen = LessOrEqual(j, row) {KEEP} both = And(seen, keep) "
        "bias = Where(both, zero, hidden) "
    )
    scores = (
        "kt = Transpose<perm=[0,1,3,2]>(kr) a = Mul(qh, root) b = Mul(kt, root) s = MatMul(a, b) masked = Add(s, bias) "
    )
    nodes = heads("q") + heads("k", "two") + heads("v", "two") + shared + mask + scores + GUARDED
    return model(CACHED, nodes + "c = MatMul(w, vr) " + JOIN, "y nk nv")


def hard_masks(shape, sizes):
    """The rows are: all hidden, padded on the left, padded on the right, and whole."""
    positions, length = np.arange(shape[1]), shape[1]
    rows = [positions < 0, positions >= length // 2, positions < (length + 1) // 2, positions >= 0]
    return np.array(rows[: shape[0]], np.int64).reshape(shape)


RUNS = {
    "sizes": [
        {"B": 4, "S": length, "P": past, "T": length + past} for length, past in ((5, 0), (1, 4), (3, 2), (1, 0))
    ],
    "given": {"mask": hard_masks},
}
