"""Small attention blocks, on which the rules fire."""

_CONSTANTS = """int64[4] split = {0, 0, 2, 4}, int64[3] join = {0, 0, 8}, int64[2] middle = {1, 2}, int64[1] last = {1},
    int64 zero = {0}, int64 one = {1}, float two = {2.0}, float lowest = {-3.4028234663852886e38}"""


def _example(inputs: str, nodes: str, opset: int = 23) -> str:
    return f"opset{opset} ({inputs}) => (float[] y) <{_CONSTANTS}> {{ {nodes} }}"


def _heads(name: str) -> str:
    return f"{name}4 = Reshape({name}, split) {name}h = Transpose<perm=[0,2,1,3]>({name}4) "


_PROJECTED = "float[B,S,8] q, float[B,T,8] k, float[B,T,8] v"
_SPLIT = "float[B,2,S,4] q, float[B,2,S,4] k, float[B,2,S,4] v"
_HEADS = _heads("q") + _heads("k") + _heads("v")
_JOINED = "t = Transpose<perm=[0,2,1,3]>(c) y = Reshape(t, join)"
_PADDED = (
    f"{_HEADS} kt = Transpose<perm=[0,1,3,2]>(kh) p = MatMul(qh, kt) s = Div(p, two) m = Unsqueeze(mask, middle) "
    f"masked = Where(m, s, lowest) w = Softmax<axis=-1>(masked) c = MatMul(w, vh) {_JOINED}"
)
_POSITIONS = "dims = Shape(q) n = Gather<axis=0>(dims, axis) i = Range(zero, n, one) column = Unsqueeze(i, last) "
_WITH_MASK = f"axis = Constant<value_int=2>() {_POSITIONS} {{}} y = Attention(q, k, v, mask)"

BLOCKS = [
    _example(f"{_PROJECTED}, bool[B,T] mask", _PADDED),
    _example("float[S,4] q, float[4,S] k, float[S,3] v", "s = MatMul(q, k) w = Softmax<axis=-1>(s) y = MatMul(w, v)"),
]
NODES = [_example(_PROJECTED, f"{_HEADS} c = Attention(qh, kh, vh) {_JOINED}")]
IDLE_MASKS = [_example(_SPLIT, _WITH_MASK.format("sum = Add(column, i) mask = GreaterOrEqual(sum, zero)"))]
CAUSAL_MASKS = [_example(_SPLIT, _WITH_MASK.format("mask = LessOrEqual(i, column)"))]
FOR_ONNX_RUNTIME = [
    _example(f"{_PROJECTED}, bool[B,T] mask", _PADDED, opset=17),
    _example(_PROJECTED.replace("T", "320"), "y = Attention<q_num_heads=2, kv_num_heads=2>(q, k, v)"),
]
