import numpy as np
import pytest
from onnx import TensorProto, helper, parser

from infer.constraints import Constraint, Role, Store, Symbols
from infer.dims import symbol
from rewrite.proof import Grade
from rewrite.proof.patches.regions import prove_region
from rewrite.proof.semantics import TensorFacts
from rewrite.proof.shape_rules import side_of

N, L = symbol("N"), symbol("L")
MODEL = helper.make_model(helper.make_graph([], "g", [], []), opset_imports=[helper.make_opsetid("", 20)])


def floats(*dims):
    return TensorFacts(TensorProto.FLOAT, dims)


def nodes(text):
    return parser.parse_graph(f"g () => () {{ {text} }}").node


def store_of(*conditions):
    store = Store(Symbols())
    for name in "NL":
        store.symbols.declare(name, Role.NAMED)
    for condition in conditions:
        store.add(Constraint(condition, "the test"))
    return store


def prove(taps, old, new, *conditions):
    return prove_region(store_of(*conditions), side_of(MODEL, None), taps, nodes(old), nodes(new), [("y", "y")])[0]


@pytest.mark.parametrize("op, weights", [("Conv", (6, 2, 3)), ("ConvTranspose", (4, 3, 3))])
@pytest.mark.parametrize("bias, verdict", [("Sub(b, m)", "proved"), ("Add(b, m)", "unknown")])
def test_batch_norm_folds_into_unknown_weights(op, weights, bias, verdict):
    taps = {"x": floats(N, 4, L), "w": floats(*weights), "e": np.float32([0.25])} | dict.fromkeys("bgcmv", floats(6))
    taps |= {"split": np.int64([6, 1, 1] if op == "Conv" else [2, 1, 3, 1])}
    taps |= {"grouped": np.int64([6, 2, 3] if op == "Conv" else [2, 2, 3, 3]), "back": np.int64(weights)}
    call = f"{op}<group=2, strides=[2], pads=[1, 1]>"
    old = f"t = {call}(x, w, b)  y = BatchNormalization<epsilon=0.25>(t, g, c, m, v)"
    new = f"""ve = Add(v, e)  r = Sqrt(ve)  s = Div(g, r)  s3 = Reshape(s, split)  w1 = Reshape(w, grouped)
        w2 = Mul(w1, s3)  w3 = Reshape(w2, back)  d = {bias}  ds = Mul(d, s)  b2 = Add(ds, c)  y = {call}(x, w3, b2)"""
    outcome = prove(taps, old, new)
    assert (outcome.verdict, outcome.grade) == (verdict, Grade.REALS if verdict == "proved" else None)


def test_a_constant_target_needs_what_the_store_knows():
    taps = {"x": floats(N, L, 8), "t": TensorFacts(TensorProto.INT64, (4,), (N, L, 2, 4)), "c": np.int64([0, -1, 2, 4])}
    assert prove(taps, "y = Reshape(x, t)", "y = Reshape(x, c)", N >= 1).grade is Grade.EXACT
    assert "may fail" in prove(taps, "y = Reshape(x, t)", "y = Reshape(x, c)").reason


def test_a_tensor_with_the_same_symbolic_elements_is_the_same():
    taps = {"x": floats(N, L), "same": TensorFacts(TensorProto.INT64, (2,), (N, L))}
    taps["other"] = TensorFacts(TensorProto.INT64, (2,), (L, N))
    assert prove(taps, "y = Shape(x)", "y = Identity(same)").verdict == "proved"
    assert prove(taps, "y = Shape(x)", "y = Identity(other)").verdict == "unknown"


@pytest.mark.parametrize("error, verdict", [(0, "proved"), (1e-4, "unknown")])
def test_constant_folding_is_recomputed(error, verdict):
    a, b = np.random.default_rng(0).standard_normal((2, 30, 30)).astype(np.float32)
    folded = a.T @ b
    folded[7, 9] += error
    taps = {"a": a, "b": b, "c": folded}
    assert prove(taps, "t = Transpose(a)  y = MatMul(t, b)", "y = Identity(c)").verdict == verdict


def test_a_slice_keeps_all_only_where_the_store_says_so():
    def verdict(store, dim, end):
        taps = {"x": floats(dim), "s": np.int64([0]), "e": np.int64([end])}
        return prove_region(store, side_of(MODEL, None), taps, nodes("y = Slice(x, s, e)"), [], [("y", "x")])[0].verdict

    store = store_of(N <= 9)
    assert verdict(store, N, 9) == "proved"
    assert {verdict(*question) for question in [(store, N, 8), (store, L, 9), (store_of(), N, 9)]} == {"unknown"}


def test_the_store_is_left_alone():
    store, taps = store_of(), {"x": floats(N), "z": floats(L)}
    prove_region(store, side_of(MODEL, None), taps, nodes("t = Add(x, z) y = NonZero(t)"), [], [("y", "x")])
    assert not store.log and list(store.symbols.origins) == ["N", "L"]
