"""Multiply-adds. A product of tensors of ones sums to their number, so ONNX Runtime can count them."""

import numpy as np
import pytest
from onnx.numpy_helper import from_array

import factoid
from infer.dims import evaluate
from tests.oracle import feeds, input_symbols, parse, session, size_grid


def runs_on_ones(model, sizes=(0, 1, 2, 5), given=None):
    runner, found = session(model), []
    for point in size_grid(input_symbols(model), sizes, most=16):
        try:
            outputs = runner.run(None, feeds(model, point, {v.name: 1 for v in model.graph.input} | (given or {})))
        except Exception:
            continue
        found.append((point, int(outputs[0].sum())))
    assert any(count for _, count in found)
    return found


def assert_counts(text, **options):
    model = parse(text)
    cost = factoid.cost(model)
    assert cost.accuracy["macs"] == "exact"
    runs = runs_on_ones(model, **options)
    assert [(point, evaluate(cost.macs, point)) for point, _ in runs] == runs


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[a,b,3] x, float[3,4] w", "MatMul(x, w)"),
        ("float[a,1,2,b] x, float[3,b,4] w", "MatMul(x, w)"),
        ("float[b] x, float[a,b,4] w", "MatMul(x, w)"),
        ("float[a,b] x, float[b] w", "MatMul(x, w)"),
        ("uint8[a,b] x, uint8[b,4] w", "MatMulInteger(x, w)"),
        ("float[b,a] x, float[4,b] w", "Gemm <transA = 1, transB = 1> (x, w)"),
        ("float[a,4,b,7] x, float[6,2,2,3] w", "Conv <group = 2, strides = [2, 1], dilations = [1, 2]> (x, w)"),
        ("uint8[a,2,b] x, uint8[3,2,2] w", "ConvInteger(x, w)"),
        ("float[a,4,b] x, float[4,3,5] w", "ConvTranspose <group = 2, strides = [3]> (x, w)"),
        ("float[a,2,b] x, float[3,2,2] w", 'com.microsoft.FusedConv <activation = "Relu"> (x, w)'),
        ("float[a,b,3] x, float[a,b,4] w", "com.microsoft.FusedMatMul <transA = 1> (x, w)"),
        ("float[3,a,b] x, float[a,3,4] w", "com.microsoft.FusedMatMul <transA = 1, transBatchA = 1> (x, w)"),
        ("float[3,a,b] x, float[a,b,4] w", "com.microsoft.FusedMatMul <transBatchA = 1> (x, w)"),
        ("float[a,b,3] x, float[a,3,4] w", 'Einsum <equation = "bij, bjk -> bik"> (x, w)'),
        ("float[a,b] x, float[b,4] w", 'Einsum <equation = "ij,jk"> (x, w)'),
        ("float[a,1,b,3] x, float[1,2,3,4] w", 'Einsum <equation = "...ij,...jk->...ik"> (x, w)'),
        ("float[a] x, float[b] w", 'Einsum <equation = "i,j->ij"> (x, w)'),
        ("float[a,a] x, float[a,b] w", 'Einsum <equation = "ii,ij->j"> (x, w)'),
    ],
)
def test_a_product(inputs, node):
    assert_counts(f"g ({inputs}) => (y) {{ y = {node} }}", sizes=(1, 2, 5))


B, S, P = 2, 5, 7
HEADS = "float[b,s,32] q, float[b,s,32] k, float[b,s,32] v"
GROUPED = "float[b,s,32] q, float[b,s,16] k, float[b,s,16] v, float[b,2,p,8] pk, float[b,2,p,8] pv"


@pytest.mark.parametrize(
    ("inputs", "nodes", "expected"),
    [
        ("float[b,s] x, float[s,p] w, float[p,3] u", 'y = Einsum <equation = "ab,bc,cd->ad"> (x, w, u)', 70 + 42),
        ("float[b,s] x, float[s,p] w", 'y = Einsum <equation = "ab,bc->c"> (x, w)', S * P),
        ("float[b,s] x", 'y = Einsum <equation = "ab->b"> (x)', 0),
        (
            "float[s,b,3] x, float[2,16,3] w, float[2,16,4] r",
            'y = LSTM <hidden_size = 4, direction = "bidirectional"> (x, w, r)',
            S * B * 2 * 4 * (3 * 4 + 4 * 4),
        ),
        (
            "float[b,s,3] x, float[1,12,3] w, float[1,12,4] r",
            "y = GRU <hidden_size = 4, layout = 1> (x, w, r)",
            S * B * 3 * (3 * 4 + 4 * 4),
        ),
        (
            "float[b,4,s,8] q, float[b,2,s,8] k, float[b,2,s,6] v, float[b,2,p,8] pk, float[b,2,p,6] pv",
            'y = Attention(q, k, v, "", pk, pv)',
            B * 4 * S * (S + P) * (8 + 6),
        ),
        (
            "float[b,s,32] q, float[b,p,16] k, float[b,p,12] v",
            "y = Attention <q_num_heads = 4, kv_num_heads = 2> (q, k, v)",
            B * 4 * S * P * (8 + 6),
        ),
        (
            "float[b,s,10] x, float[10,96] w, float[96] c, float[2,b,4,p,8] past",
            'y, present = com.microsoft.Attention <num_heads = 4> (x, w, c, "", past)',
            B * S * 10 * 96 + B * 4 * S * (S + P) * (8 + 8),
        ),
        (
            "float[b,s,10] x, float[10,76] w, float[76] c",
            "y = com.microsoft.Attention <num_heads = 4, qkv_hidden_sizes = [32, 32, 12]> (x, w, c)",
            B * S * 10 * 76 + B * 4 * S * S * (8 + 3),
        ),
        (
            f"{HEADS}, float[b,4,p,8] pk, float[b,4,p,8] pv",
            'y = com.microsoft.MultiHeadAttention <num_heads = 4> (q, k, v, "", "", "", pk, pv)',
            B * 4 * S * (S + P) * (8 + 8),
        ),
        ("float[b,s,4,3,8] q", "y = com.microsoft.MultiHeadAttention <num_heads = 4> (q)", B * 4 * S * S * (8 + 8)),
        (
            "float[b,s,32] q, float[b,4,p,8] k, float[b,4,p,8] v",
            "y = com.microsoft.MultiHeadAttention <num_heads = 4> (q, k, v)",
            B * 4 * S * P * (8 + 8),
        ),
        (
            f"{GROUPED}, int32[b] lengths, float[t] mask",
            "n = Size(mask)  total = Cast <to = 6> (n)"
            " y, a, c = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2>"
            " (q, k, v, pk, pv, lengths, total)",
            B * 4 * S * (S + P) * (8 + 8),
        ),
        (
            "float[b,s,32] x, uint8[6,1,16] w, float[6] scales",
            "y = com.microsoft.MatMulNBits <K = 32, N = 6, bits = 4, block_size = 32> (x, w, scales)",
            B * S * 32 * 6,
        ),
        (
            "uint8[b,3,s] x, uint8[4,3,2] w, float c, uint8 z",
            "y = QLinearConv(x, c, z, w, c, z, c, z)",
            B * 4 * (S - 1) * 3 * 2,
        ),
        ("uint8[b,s] x, uint8[s,p] w, float c, uint8 z", "y = QLinearMatMul(x, c, z, w, c, z, c, z)", B * S * P),
        (
            "float[s,8] x, float[s,4] router, float[4,6,8] up, float[4,8,6] down",
            'y = com.microsoft.MoE <k = 2> (x, router, up, "", down)',
            S * 2 * (8 * 6 + 6 * 8),
        ),
        (
            "float[b,2] x",
            "y = ai.onnx.ml.LinearRegressor <targets = 3, coefficients = [1., 1., 1., 1., 1., 1.]> (x)",
            B * 2 * 3,
        ),
    ],
)
def test_a_layer_against_its_arithmetic(inputs, nodes, expected):
    cost = factoid.cost(parse(f"g ({inputs}) => (y) {{ {nodes} }}", opset=23))
    assert (evaluate(cost.macs, {"b": B, "s": S, "p": P, "t": S + P}), cost.accuracy["macs"]) == (expected, "exact")


def test_a_cache_of_unknown_length_gives_a_bound():
    node = "com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (q, k, v, pk, pv, lengths, total)"
    cost = factoid.cost(parse(f"g ({GROUPED}, int32[b] lengths, int32 total) => (y) {{ y, a, c = {node} }}"))
    assert evaluate(cost.macs, {"b": B, "s": S, "p": P}) == B * 4 * S * (S + P) * (8 + 8)
    assert cost.accuracy["macs"] == "at most"


SQUARE = "t = Transpose(x)  p = MatMul(x, t)  c = ReduceSum <keepdims = 0> (p)"
ROWS_SO_FAR = "stop = Unsqueeze(i, start)  x = Slice(whole, start, stop)"
STORED = "<float zero = {0}, bool yes = {1}, int64[1] start = {0}, int64 first = {0}, int64 three = {3}>"


def loop(body, head='n, ""', goes_on="Identity(on)", inputs=""):
    return f"""g (float[a,b] whole{inputs}) => (y) {STORED} {{
      dims = Shape(whole)  n = Gather(dims, first)  starts = Greater(n, three)
      y = Loop ({head}, zero) <body = step (int64 i, bool on, float sum) => (bool next, float more) {{
        {body}  more = Add(sum, c)  next = {goes_on} }}> }}"""


@pytest.mark.parametrize(
    "text",
    [
        loop(f"x = Identity(whole)  {SQUARE}"),
        loop(f"x = Identity(whole)  {SQUARE}", head="three, starts"),
        loop(f"x = Identity(whole)  {SQUARE}", head='"", yes', goes_on="Less(i, n)"),
        loop(f"{ROWS_SO_FAR}  {SQUARE}"),
        loop(f"{ROWS_SO_FAR}  {SQUARE}", head='three, ""'),
        """g (float[a,b] x) => (y) STORED { n = Size(x)  large = Greater(n, three)
          y = If (large) <then_branch = t () => (c) { SQUARE }, else_branch = e () => (z) { z = Identity(zero) }> }""",
        """g (float[a,b] x) => (y) STORED {
          y = If (yes) <else_branch = e () => (z) { z = Identity(zero) }, then_branch = t () => (c) { SQUARE }> }""",
        """<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        g (float[a,b] u, float[b,3] v) => (y) { c = own.Square(u)  d = own.Square(v)  y = Add(c, d) }
        <domain: "own", opset_import: ["" : 21]> Square (x) => (c) { SQUARE }""",
    ],
)
def test_bodies_count_as_often_as_they_run(text):
    assert_counts(text.replace("SQUARE", SQUARE).replace("STORED", STORED))


def test_a_scan_counts_each_slice():
    body = f"step (float[a,3] x) => (float c) {{ {SQUARE} }}"
    scan = f"Scan <num_scan_inputs = 1, scan_input_axes = [1], body = {body}> (xs)"
    assert_counts(f"g (float[a,b,3] xs) => (y) {{ y = {scan} }}", sizes=(1, 2, 5))


def test_a_branch_on_data_counts_the_dearer_side():
    model = parse(f"""g (float[a,b] x, bool flag) => (y) {{ y = If (flag) <then_branch = t () => (c) {{ {SQUARE} }},
      else_branch = e () => (d) {{ u = Transpose(x)  q = MatMul(u, x)  d = ReduceSum <keepdims = 0> (q) }}> }}""")
    cost = factoid.cost(model)
    sides = zip(*[runs_on_ones(model, (1, 2, 5), {"flag": flag}) for flag in (True, False)], strict=True)
    assert all(evaluate(cost.macs, point) == max(first, second) for (point, first), (_, second) in sides)
    assert cost.accuracy["macs"] == "at most"
    assert [(note.figure, note.op_type) for note in cost.bounded] == [("macs", "If"), ("peak_bytes", "If")]


def test_a_loop_that_the_data_may_end_gives_a_bound():
    model = parse(loop(f"x = Identity(whole)  {SQUARE}", "n, yes", "Identity(flag)", ", bool flag"))
    cost = factoid.cost(model)
    assert cost.accuracy["macs"] == "at most"
    assert all(evaluate(cost.macs, point) == count for point, count in runs_on_ones(model))


def test_sizes_from_the_data_are_named():
    cost = factoid.cost(parse(loop(f"x = Identity(whole)  {SQUARE}", 'trips, ""', inputs=", int64 trips")))
    (trips,) = cost.data_dependent
    assert evaluate(cost.macs, {"a": 2, "b": 5, trips: 7}) == 7 * 2 * 5 * 2


@pytest.mark.parametrize(
    ("text", "op_type", "reason"),
    [
        ("g (float[a,b] x) => (y) { y = com.microsoft.Mystery(x) }", "Mystery", "no rule"),
        ("g (float[a,b] x) => (y) { u = com.microsoft.Mystery(x)  y = MatMul(u, x) }", "MatMul", "unknown"),
        ("g (float[a,b,2] x) => (y) { y = DFT(x) }", "DFT", "algorithm"),
        ("g (float[a,b,8] x) => (y) { y = com.microsoft.LongformerAttention(x) }", "LongformerAttention", "no count"),
        (loop(f"k = NonZero(whole)  x = Cast <to = 1> (k)  {SQUARE}"), "Loop", "depends on the data"),
    ],
)
def test_what_cannot_be_counted_is_listed(text, op_type, reason):
    cost = factoid.cost(parse(text))
    assert cost.accuracy["macs"] == "at least"
    assert any((note.figure, note.op_type) == ("macs", op_type) and reason in note.reason for note in cost.uncounted)


def test_shares_add_up_and_come_dearest_first():
    model = parse("""g (float[n,4] x) => (y) { a = MatMul(x, u)  b = MatMul(a, v)  c = Gemm(b, w)  y = Relu(c) }""")
    for node, name in zip(model.graph.node, ["/net/a/MatMul", "/net/b/MatMul", "head", "/net/Relu"]):
        node.name = name
    for name, shape in {"u": (4, 8), "v": (8, 6), "w": (6, 1)}.items():
        model.graph.initializer.append(from_array(np.ones(shape, "f"), name))

    def rows(shares):
        return [(share.name, evaluate(share.macs, {"n": 10}), share.weight_bytes) for share in shares]

    assert rows(factoid.cost(model).by_operator) == [("MatMul", 800, 320), ("Gemm", 60, 24)]
    assert rows(factoid.cost(model).by_module) == [("net/b", 480, 192), ("net/a", 320, 128), ("", 60, 24)]
    assert rows(factoid.cost(model, depth=1).by_module) == [("net", 800, 320), ("", 60, 24)]
    scopes = "['', 'layers.0', 'layers.0.head', 'linear']"
    model.graph.node[2].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    assert rows(factoid.cost(model).by_module)[-1] == ("layers.0/head", 60, 24)
