"""Attention, and the embeddings around it."""

import numpy as np
import pytest

from tests.rewrite.proof.composites.contract import check, check_proof, check_uncovered, integers, model
from tests.versions import OLDER_RUNTIME, skip_on_older_runtime

LOWEST = float(np.finfo(np.float32).min)


def first_key_kept(shape, sizes):
    mask = np.random.default_rng(0).random(shape) < 0.5
    mask[..., :1] = True
    return mask


BY_HEAD = "float[B,2,S,4] q, float[B,2,T,4] k, float[B,2,T,3] v"
SELF = "float[B,2,S,4] q, float[B,2,S,4] k, float[B,2,S,3] v"
CACHED = f"{SELF}, float[B,2,P,4] pk, float[B,2,P,3] pv"
GROUPED = "float[B,S,12] q, float[B,S,4] k, float[B,S,6] v"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[B,2,S,H] q, float[C,2,T,G] k, float[D,2,U,F] v", "y = Attention(q, k, v)"),
        (BY_HEAD, "y = Attention<scale=0.3, softcap=0.7, softmax_precision=1>(q, k, v)"),
        (BY_HEAD.replace("S", "3"), "y = Attention<is_causal=1>(q, k, v)"),
        (SELF, "y = Attention<is_causal=1>(q, k, v)"),
        (f"{BY_HEAD}, float[X,Y] m", "y = Attention(q, k, v, m)"),
        (f"{BY_HEAD}, float[2,S,T] m", "y = Attention(q, k, v, m)"),
        (f"{BY_HEAD}, bool[B,1,S,T] keep", "y = Attention(q, k, v, keep)"),
        (f"{SELF}, bool[1,2,S,S] keep", "y = Attention<is_causal=1>(q, k, v, keep)"),
        (f"{SELF}, float[B,2,S,S] m", "y = Attention<is_causal=1>(q, k, v, m)"),
        (f"{SELF}, float[C,2,P,4] pk, float[B,2,Q,3] pv", 'y, a, b = Attention<is_causal=1>(q, k, v, "", pk, pv)'),
        (
            f"{BY_HEAD.replace('S', '3')}, float[B,2,P,4] pk, float[B,2,P,3] pv",
            'y, a, b = Attention<is_causal=1>(q, k, v, "", pk, pv)',
        ),
        (f"{CACHED}, float[S,4] m", "y, a, b = Attention(q, k, v, m, pk, pv)"),
        (GROUPED, "y = Attention<q_num_heads=2, kv_num_heads=2>(k, k, v)"),
        (BY_HEAD.replace("2,T", "1,T"), "y = Attention(q, k, v)"),
        (
            f"{GROUPED}, float[B,2,P,2] pk, float[B,2,P,3] pv, bool[B,1,S,4] keep",
            "y, a, b = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(k, k, v, keep, pk, pv)",
        ),
        (
            CACHED.replace("B,2", "B,1").replace("1,S,4] q", "4,S,4] q"),
            'y, a, b = Attention<is_causal=1>(q, k, v, "", pk, pv)',
        ),
    ],
)
def test_standard_attention_is_its_graph(inputs, node):
    check(model(inputs, node, 23), {"keep": first_key_kept})
    if not OLDER_RUNTIME:
        check(model(inputs, node, 24), {"keep": first_key_kept}, sizes=[3])


def test_neighbouring_queries_share_a_head_of_the_keys():
    skip_on_older_runtime("it deals the heads out in turn, against the specification")
    check(model(GROUPED, "y = Attention<q_num_heads=6, kv_num_heads=2>(q, k, v)", 23), {})


@pytest.mark.parametrize(("kind", "row"), [("bool", [0, 0, 1]), ("float", [LOWEST, -np.inf, 0])])
def test_a_query_without_keys_gives_zeros(kind, row):
    skip_on_older_runtime("it gives such a query equal weights")
    check(model(f"{SELF}, {kind}[S,S] m", "y = Attention<is_causal=1>(q, k, v, m)", 23), {"m": row}, sizes=[], S=3)


PROJECTED = "float[B,S,3] x, float[3,12] w, float[12] b"
SEPARATE = "float[B,S,4] q, float[B,T,4] k, float[B,T,6] v"
ALIKE = "float[B,S,4] q, float[B,S,4] k, float[B,S,4] v"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[B,S,3] x, float[D,12] w, float[E] b", "y, p = ms.Attention<num_heads=2>(x, w, b)"),
        (
            "float[B,S,3] x, float[3,14] w, float[14] b",
            "y = ms.Attention<num_heads=2, qkv_hidden_sizes=[4,4,6]>(x, w, b)",
        ),
        *[
            (f"{PROJECTED}, int32[{dims}] m", f"y = ms.Attention<num_heads=2, {more}>(x, w, b, m)")
            for dims, more in [
                ("B", "scale=0.3"),
                ("B,S", "mask_filter_value=-2.0"),
                ("B,S,S", "unidirectional=1"),
                ("B,S", f"unidirectional=1, mask_filter_value={LOWEST}"),
            ]
        ],
        *[
            (f"{PROJECTED}, float[{dims},S,S] a", 'y = ms.Attention<num_heads=2>(x, w, b, "", "", a)')
            for dims in ("B,2", "1,2", "B,1")
        ],
        (f"{PROJECTED}, float[2,C,2,P,2] c", 'y, p = ms.Attention<num_heads=2, unidirectional=1>(x, w, b, "", c)'),
        ("float[B,S,4] q, float[C,T,G] k, float[D,U,F] v", "y = ms.MultiHeadAttention<num_heads=2>(q, k, v)"),
        (f"{SEPARATE}, float[14] b", "y, c, d = ms.MultiHeadAttention<num_heads=2, scale=0.3>(q, k, v, b)"),
        *[
            (
                f"{SEPARATE}, int32[{dims}] m, float[B,1,S,T] a",
                'y = ms.MultiHeadAttention<num_heads=2>(q, k, v, "", m, a)',
            )
            for dims in ("B", "B,T", "B,S,T")
        ],
        (SEPARATE.replace("T", "S"), "y = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, v)"),
        ("float[B,S,4] q, float[C,2,T,2] k, float[B,2,U,2] v", "y = ms.MultiHeadAttention<num_heads=2>(q, k, v)"),
        (
            f"{ALIKE}, float[C,2,P,2] pk, float[B,2,Q,2] pv",
            'y, c, d = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, v, "", "", "", pk, pv)',
        ),
    ],
)
def test_fused_attention_is_its_graph(inputs, node):
    # A penalty of 10,000 leaves the scores of a row without keys few digits.
    # An older runtime writes outside its mask for a negative count.
    given = {"m": integers(0 if OLDER_RUNTIME and "int32[B]" in inputs else -1, 4)}
    # MultiHeadAttention may divide by a size of 0, which ends the process.
    sizes = (1, 3) if "MultiHead" in node else (0, 1, 3)
    check(model(inputs, node), given, sizes, D=3 if "x" in inputs else 2, E=12, G=4, noise=2e-3)


@pytest.mark.parametrize(("batch", "length", "past"), [(2, 1, 0), (2, 4, 0), (2, 1, 4), (1, 3, 2)])
@pytest.mark.parametrize(
    ("attributes", "operands"),
    [
        ("scale=0.3, softcap=0.7", "q, k, v, pk, pv, n, t"),
        ("local_window_size=-1", 'x, "", "", pk, pv, n, t'),
        ("do_rotary=1", "q, k, v, pk, pv, n, t, c, s"),
        ("do_rotary=1, rotary_interleaved=1", 'x, "", "", pk, pv, n, t, c, s'),
    ],
)
def test_grouped_attention_is_its_graph(batch, length, past, attributes, operands):
    new = ", ".join(f"float[{batch},{length},{w}] {name}" for name, w in zip("qkvx", (128, 64, 64, 256)))
    inputs = f"{new}, float[{batch},2,{past},32] pk, float[{batch},2,{past},32] pv, float[R,8] c, float[R,8] s"
    stored = f"int32[{batch}] n = {{{','.join([str(past + length - 1)] * batch)}}}, int32 t = {{{past + length}}}"
    node = f"y, a, b = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2, {attributes}>({operands})"
    if not past:
        inputs, node = inputs.replace(",0,", ",1,"), node.replace("pk, pv", '"", ""')
    check(model(inputs, node, stored=stored), sizes=[4, 5], R=8)


TABLES = "float[R,2] c, float[Q,2] s"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (f"float[B,2,S,4] x, {TABLES}, int64[C,T] p", "RotaryEmbedding(x, c, s, p)"),
        (f"float[B,S,8] x, {TABLES}, int64[B,S] p", "RotaryEmbedding<num_heads=2, interleaved=1>(x, c, s, p)"),
        (
            "float[B,2,S,7] x, float[C,T,H] c, float[B,S,2] s",
            "RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>(x, c, s)",
        ),
        ("float16[B,2,S,4] x, float16[B,S,2] c, float16[B,S,2] s", "RotaryEmbedding(x, c, s)"),
        (f"float[B,2,S,4] x, {TABLES}, int64[C,T] p", "ms.RotaryEmbedding(x, p, c, s)"),
        (f"float[B,S,12] x, {TABLES}, int64[1] p", "ms.RotaryEmbedding<interleaved=1>(x, p, c, s)"),
        (f"float[B,S,12] x, {TABLES}, int64 p", "ms.RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>(x, p, c, s)"),
    ],
)
def test_a_rotation_is_its_graph(inputs, node):
    check(model(inputs, f"y = {node}", 23), {"p": integers(0, 3)}, R=5, Q=5)


EMBEDDED = "int32[B,S] i, float[4,3] w, float[R,3] p, float[3,3] s, float[3] g, float[3] b"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (EMBEDDED, 'y, n = ms.EmbedLayerNormalization(i, "", w, p, "", g, b)'),
        (f"{EMBEDDED}, int32[B,S] m", "y, n, t = ms.EmbedLayerNormalization<epsilon=0.1>(i, i, w, p, s, g, b, m)"),
        (
            f"{EMBEDDED}, int32[1,S] j".replace("B", "2"),
            'y, n = ms.EmbedLayerNormalization(i, i, w, p, s, g, b, "", j)',
        ),
    ],
)
def test_an_embedding_is_its_graph(inputs, node):
    check(model(inputs, node), dict.fromkeys("ijm", integers(0, 3)), R=3)


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (EMBEDDED, 'y, n = ms.EmbedLayerNormalization(i, "", w, p, "", g, b)'),
        ("float[B,2,S,4] x, float[3,2] c, float[3,2] s, int64[B,S] i", "y = RotaryEmbedding(x, c, s, i)"),
    ],
)
def test_the_graph_fails_on_a_negative_index_as_the_kernel_does(inputs, node):
    given = {"i": lambda shape, sizes: np.full(shape, 2 - sizes["B"])}
    check(model(inputs, node, 23), given, sizes=(2, 3), R=3)


@pytest.mark.parametrize(
    ("inputs", "node", "reason"),
    [
        (BY_HEAD, "y = Attention<is_causal=1>(q, k, v)", "single query"),
        (SELF, "y = Attention<is_causal=1, softcap=2.0>(q, k, v)", "disagree"),
        (SELF, 'y, "", "", z = Attention(q, k, v)', "output"),
        (CACHED, 'y = Attention(q, k, v, "", pk, pv)', "past and present"),
        (PROJECTED, "y = ms.Attention<num_heads=2, do_rotary=1>(x, w, b)", "do_rotary"),
        (f"{PROJECTED}, int32[B,1] m", "y = ms.Attention<num_heads=2>(x, w, b, m)", "input 3"),
        (
            "float[B,2,8] q, int32[B] n, int32 t",
            'y, a, b = ms.GroupQueryAttention<num_heads=1, kv_num_heads=1>(q, q, q, "", "", n, t)',
            "depend on data",
        ),
    ],
)
def test_another_use_is_not_covered(inputs, node, reason):
    check_uncovered(model(inputs, node, 23), reason)


def sizes(**lists):
    return " ".join(f"{name} = Constant<value_ints={value}>()" for name, value in lists.items())


def split(name):
    return f"{name}r = Reshape({name}, apart) {name}h = Transpose<perm=[0,2,1,3]>({name}r)"


def core(keys="kh", values="vh", root=2.0, masking="Identity(z)"):
    return f"""root = Constant<value_float={root}>() kt = Transpose<perm=[0,1,3,2]>({keys}) qk = MatMul(qh, kt)
        z = Div(qk, root) masked = {masking} p = Softmax(masked) mixed = MatMul(p, {values})"""


def by_heads(size=4, **options):
    return f"""{sizes(apart=[0, 0, 2, size], joined=[0, 0, 2 * size])} {" ".join(map(split, "qkv"))} {core(**options)}
        back = Transpose<perm=[0,2,1,3]>(mixed) y = Reshape(back, joined)"""


ROWS = "float[2,3,8] q, float[2,3,8] k, float[2,3,8] v"
PADDING = """zero = Constant<value=int32 {0}>() none = Constant<value_float=0.0>() low = Constant<value_float=-1e4>()
    kept = Greater(m, zero) flat = Where(kept, none, low) axes = Constant<value_ints=[1,2]>()
    bias = Unsqueeze(flat, axes)"""
FUTURE = """shape = Constant<value_ints=[3,3]>() full = ConstantOfShape<value=float[1] {%s}>(shape)
    one = Constant<value_int=1>() bias = Trilu(full, one)"""
PAIRS = {
    "by head": (
        "float[1,2,1,2] qh, float[1,2,2,2] kh, float[1,2,2,2] vh",
        f"{core(root=2**0.5)} y = Identity(mixed)",
        "y = Attention(qh, kh, vh)",
        {"kh, vh": "vh, kh"},
    ),
    "causal": (
        ROWS,
        f"{FUTURE % LOWEST} {by_heads(masking='Add(z, bias)')}",
        "y = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(q, k, v)",
        {"heads=2": "heads=4"},
    ),
    "padded": (
        f"{ROWS}, int32[2,3] m",
        f"{PADDING} {by_heads(masking='Add(z, bias)')}",
        'y = ms.MultiHeadAttention<num_heads=2>(q, k, v, "", m)',
        {"heads=2": "heads=1"},
    ),
    "projected": (
        "float[1,2,2] x, float[2,24] w, float[24] b",
        f"t = MatMul(x, w) u = Add(t, b) q, k, v = Split<axis=2, num_outputs=3>(u) {by_heads()}",
        "y = ms.Attention<num_heads=2>(x, w, b)",
        {"heads=2": "heads=4"},
    ),
    "grouped": (
        "float[2,3,16] q, float[2,3,8] g, float[2,3,8] h",
        f"""k = Concat<axis=2>(g, g) v = Concat<axis=2>(h, h) {FUTURE % "-inf"}
            {by_heads(8, root=8**0.5, masking="Add(z, bias)")}""",
        """n = Constant<value=int32[2] {2,2}>() t = Constant<value=int32 {3}>()
            y, a, b = ms.GroupQueryAttention<num_heads=2, kv_num_heads=1>(q, g, h, "", "", n, t)""",
        {"{2,2}": "{2,1}"},
    ),
    "rotary": (
        "float[2,2,3,4] x, float[2,3,2] c, float[2,3,2] s",
        f"""{sizes(axis=[1])} a, b = Split<axis=3, num_outputs=2>(x) n = Neg(b) turned = Concat<axis=3>(n, a)
            cc = Concat<axis=2>(c, c) cos = Unsqueeze(cc, axis) ss = Concat<axis=2>(s, s) sin = Unsqueeze(ss, axis)
            left = Mul(x, cos) right = Mul(turned, sin) y = Add(left, right)""",
        "y = RotaryEmbedding<interleaved=0>(x, c, s)",
        {"=0": "=1"},
    ),
    "both rotations": (
        "float[2,2,S,4] x, float[8,2] c, float[8,2] s, int64[2,3] p",
        "y = ms.RotaryEmbedding<interleaved=1>(x, p, c, s)",
        "y = RotaryEmbedding<interleaved=1>(x, c, s, p)",
        {"=1": "=0"},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fusion_is_proved_and_a_slip_is_not(name):
    check_proof(*PAIRS[name], opset=23)


def test_an_embedding_is_proved_only_in_the_direction_that_loses_no_negative_id():
    inputs = "int32[2,3] i, float[4,3] w, float[3,3] p, float[3] g, float[3] b"
    spelled = "e = Gather(w, i) t = Add(e, p) y = LayerNormalization<epsilon=0.1>(t, g, b)"
    fused = 'y, n = ms.EmbedLayerNormalization<epsilon=0.1>(i, "", w, p, "", g, b)'
    check_proof(inputs, fused, spelled, {"0.1": "0.2"}, both_ways=False)
    check_proof(inputs, spelled, spelled, {spelled: fused})


def test_a_query_without_keys_needs_a_guard_in_the_formula():
    inputs = "float[1,1,2,4] qh, float[1,1,1,4] kh, float[1,1,1,4] vh, bool[2,1] keep"
    fused = "y = Attention(qh, kh, vh, keep)"
    bias = f"none = Constant<value_float=0.0>() low = Constant<value_float={LOWEST}>() bias = Where(keep, none, low)"
    spelled = f"{bias} {core(masking='Add(z, bias)')} y = MatMul(p, vh)"
    added = f"{bias} y = Attention(qh, kh, vh, bias)"
    check_proof(inputs, fused, added, {added: spelled}, opset=23)


def test_grouped_attention_is_covered_where_the_lengths_come_from_shapes():
    inputs = "float[B,1,8] q, float[B,1,P,8] pk, float[B,1,P,8] pv"
    lengths = """one = Constant<value=int32[1] {1}>() p = Shape<start=2, end=3>(pk) last = Cast<to=6>(p)
        t = Add(last, one) batch = Shape<end=1>(q) n = Expand(last, batch)"""
    node = f"{lengths} z, y, w = ms.GroupQueryAttention<num_heads=1, kv_num_heads=1>(q, q, q, pk, pv, n, t)"
    grown = f"{sizes(axis=[1])} new = Unsqueeze(q, axis) y = Concat<axis=2>(pk, new)"
    check_proof(inputs, node, grown, {"pk, new": "new, pk"}, both_ways=False)
