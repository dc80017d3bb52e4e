"""Peak memory against the tensors of real runs, and stored weights against their arrays."""

import itertools
import random

import numpy as np
import onnx
import onnx.inliner
import pytest
from onnx import TensorProto, helper, numpy_helper

import factoid
from infer.constraints.deadline import time_limit
from infer.constraints.store import Constraint, Store
from infer.constraints.symbols import Symbols
from infer.costing.dominance import undominated
from infer.costing.growth import compact_text, leading_terms
from infer.dims import evaluate, holds, parse_condition, parse_dim, product
from infer.graph.files import load
from tests.fuzz.faults import real_runs
from tests.infer.dims.trees import EFFORT
from tests.oracle import input_symbols, parse, size_grid


def alive_at_each_node(model, values):
    def size(name):
        return sum(item.nbytes for item in (values[name] if isinstance(values[name], list) else [values[name]]))

    nodes, stored = model.graph.node, {tensor.name for tensor in model.graph.initializer}
    made, levels = {value.name for value in model.graph.input} - stored, []
    for at, node in enumerate(nodes):
        own = set() if node.op_type == "Constant" else set(node.output) - {""}
        wanted = {name for later in nodes[at:] for name in later.input} | {value.name for value in model.graph.output}
        levels.append(sum(map(size, own | (made & wanted if at else made))))
        made |= own
    return levels


def assert_peak(model, sizes=(0, 1, 2, 5, 40), flat=None):
    cost, flat = factoid.cost(model), flat or model
    runs = real_runs(flat, size_grid(input_symbols(model), sizes, most=40))
    assert runs
    assert cost.accuracy["peak_bytes"] == "exact"
    for run in runs:
        assert evaluate(cost.peak_bytes, run.sizes) == max(alive_at_each_node(flat, run.values))


@pytest.mark.parametrize(
    "text",
    [
        "g (float[n] x, int64[m] unused) => (y) { y = Neg(x) }",
        "g (float[n] x) => (y, x) { dead = Concat <axis = 0> (x, x)  a = Neg(x)  y = Cast <to = 11> (a) }",
        "g (float[n,1] x, float[m] u) => (y) { c = Constant <value_floats = [1.]> () a = Add(x, u) y = Mul(a, c) }",
        "g (float[n] x, float[2] w) => (y) <float[2] w = {1, 2}> { v = Identity(w)  y = Concat <axis = 0> (x, v) }",
        "g (float[n,3] x) => (y) <int64 k = {2}> { s = SplitToSequence(x, k)  y = ConcatFromSequence <axis = 0> (s) }",
        "g (float[n] x, float[m] u) => (y) { s = SequenceConstruct(x, u, x)  y = SequenceLength(s) }",
    ],
)
def test_the_peak_is_that_of_a_run(text):
    assert_peak(parse(text))


def test_the_peak_of_the_examples(examples):
    assert_peak(load(examples / "decoder.onnxtxt"))
    assert_peak(load(examples / "detector.onnxtxt"), sizes=(1, 5, 8, 21))


def test_a_function_counts_as_its_body():
    model = parse("""<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
      g (float[n] x) => (y) { a = own.Spread(x)  y = own.Spread(a) }
      <domain: "own", opset_import: ["" : 21]>
      Spread (x) => (y) { u = Neg(x)  v = Concat <axis = 0> (u, u, u)  y = Relu(v) }""")
    assert_peak(model, flat=onnx.inliner.inline_local_functions(model))


def test_the_node_at_the_peak_is_named():
    model = parse("""g (float[n,1] x) => (y) {
      t = Transpose(x)  [outer] a = Add(x, t)  s = ReduceSum(a)  [wide] b = Tile(x, r)  y = Add(s, b) }""")
    model.graph.initializer.append(numpy_helper.from_array(np.array([1, 8]), "r"))
    nodes = [factoid.cost(model, sizes={"n": n}).peaks for n in (3, 100)]
    assert [[(peak.node, peak.bytes) for peak in peaks] for peaks in nodes] == [
        [("y", 4 + 2 * 4 * 3 * 8)],
        [("outer", 4 * (100 + 100 + 100 * 100))],
    ]


BRANCHES = """y = If (flag) <then_branch = t () => (a) { u = Concat <axis = 0> (x, x, x)  a = ReduceSum(u) },
  else_branch = e () => (b) { b = Neg(x) }>"""


def test_a_branch_runs_on_top_of_what_is_alive():
    cost = factoid.cost(parse(f"g (float[n] x, bool flag) => (y) {{ {BRANCHES} }}"))
    assert (evaluate(cost.peak_bytes, {"n": 10}), cost.accuracy["peak_bytes"]) == (40 + 1 + 120 + 4, "at most")
    test = "s = Size(x)  five = Constant <value_int = 5> ()  flag = Greater(s, five)"
    cost = factoid.cost(parse(f"g (float[n] x) => (y) {{ {test}  {BRANCHES} }}"))
    assert [evaluate(cost.peak_bytes, {"n": n}) for n in (5, 10)] == [20 + 1 + 20, 40 + 1 + 120 + 4]
    assert cost.accuracy["peak_bytes"] == "exact"


def test_a_loop_counts_its_largest_iteration():
    cost = factoid.cost(
        parse("""g (float[n] x) => (y) <int64 trips = {4}> {
          y = Loop (trips, "", x) <body = step (int64 i, bool on, float[?] old) => (bool on, float[?] new) {
            new = Concat <axis = 0> (old, x) }> }""")
    )
    assert (evaluate(cost.peak_bytes, {"n": 10}), cost.accuracy["peak_bytes"]) == (40 + 8 + 1 + 160 + 200, "at most")


def test_a_tensor_without_a_size_is_listed():
    cost = factoid.cost(parse("g (string[n] words, float[n] x) => (y) { y = com.microsoft.Mystery(x) }"))
    assert (evaluate(cost.peak_bytes, {"n": 3}), cost.accuracy["peak_bytes"]) == (12, "at least")
    assert [note.node for note in cost.uncounted if note.figure == "peak_bytes"] == ["words", "y"]


def test_weights_are_measured_without_their_data():
    model = parse("""g (float[n,32] x, bool flag) => (y) { c = Constant <value_floats = [1., 2.]> ()
      p = com.microsoft.MatMulNBits <K = 32, N = 2, bits = 4, block_size = 32> (x, packed, c)
      y = If (flag) <then_branch = t () => (a) <float16[3] h = {1, 2, 3}> { a = Neg(p) },
        else_branch = e () => (b) { b = Neg(p) }> }""")
    for name, dtype, dims in (("packed", TensorProto.UINT8, [2, 1, 16]), ("huge", TensorProto.INT4, [10**6, 10**5])):
        tensor = model.graph.initializer.add(name=name, data_type=dtype, dims=dims, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="absent.bin")
    values, indices = numpy_helper.from_array(np.ones(2, "f"), "sparse"), numpy_helper.from_array(np.array([0, 5]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [1000]))
    cost = factoid.cost(model)
    assert cost.weight_bytes == 2 * 4 + 32 + 3 * 2 + 10**11 // 2 + 2 * (4 + 8)
    assert cost.parameters == 2 + 32 * 2 + 3 + 10**11 + 2


def test_many_sizes_take_bounded_work():
    inputs = ", ".join(f"float[a{at},b{at}] x{at}" for at in range(20))
    nodes = " ".join(f"t{at} = Transpose(x{at})  m{at} = MatMul(x{at}, t{at})" for at in range(20))
    with time_limit(20):
        assert_peak(parse(f"g ({inputs}) => (m19) {{ {nodes} }}"), sizes=(1, 2, 9))


def store_with(*conditions):
    store = Store(Symbols())
    for condition in conditions:
        store.add(Constraint(parse_condition(condition), ""))
    return store


@pytest.mark.parametrize(
    ("terms", "conditions", "kept"),
    [
        (["4*a + 8", "2*a + 8", "4*a"], [], ["4*a + 8"]),
        (["4*a", "4*b", "a + 2*b"], [], ["4*a", "4*b"]),
        (["100*a", "a*a"], ["a <= 100"], ["100*a"]),
        (["100*a", "a*a"], [], ["100*a", "a*a"]),
        (["64*a*b", "8*a*b + 20"], ["b >= 1"], ["64*a*b", "20"]),
        (
            ["9*((a + 1) // 2)*((b + 1) // 2)", "8*((a + 3) // 4)*((b + 3) // 4)"],
            [],
            ["9*((a + 1) // 2)*((b + 1) // 2)"],
        ),
    ],
)
def test_dominated_terms_go(terms, conditions, kept):
    assert set(undominated(list(map(parse_dim, terms)), store_with(*conditions))) == set(map(parse_dim, kept))


ATOMS = (
    "a; b; (a + 1) // 2; (a + 3) // 4; a // 8; (b + 2) // 3; (a + b) // 2; a - 1; min(a, 5); a % 3; 2 if b > 3 else a"
)
CONDITIONS = ["a >= 1", "b >= 2", "a <= 20", "b <= 9", "a % 4 == 0", "a >= b"]


@pytest.mark.parametrize("seed", range(40 * EFFORT))
def test_the_maximum_stays_what_it_was(seed):
    rng = random.Random(seed)
    atoms, conditions = rng.sample(list(map(parse_dim, ATOMS.split(";"))), 4), rng.sample(CONDITIONS, rng.randrange(3))
    parts = [product(rng.choices(atoms, k=rng.randrange(4))) for _ in range(4)]
    terms = list(dict.fromkeys(sum(rng.randrange(9) * part for part in parts) for _ in range(8)))
    kept = undominated(terms, store_with(*conditions))
    for a, b in itertools.product([*range(10), 12, 16, 17, 20, 33, 64, 10**4], [0, 1, 2, 3, 4, 7, 9, 30, 10**5]):
        if all(holds(parse_condition(condition), point := {"a": a, "b": b}) for condition in ["True", *conditions]):
            assert max(evaluate(term, point) for term in kept) == max(evaluate(term, point) for term in terms)
    for term in terms:
        longer = term * (atoms[0] - 3) - atoms[1]
        assert parse_dim(compact_text(longer)) == longer


def test_a_long_formula_shows_its_leading_terms():
    levels = " + ".join(f"{4**level}*((h + {2**level - 1}) // {2**level})*(w // {2**level})" for level in range(1, 5))
    assert leading_terms(parse_dim(f"100*({levels}) + 7")) == "~400*h*w"
    assert leading_terms(parse_dim("3*h*w + 7")) == "3*h*w + 7"
