"""What `optimize` promises of a whole model."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import infer
import rewrite
from rewrite.contract import recorded_contract
from rewrite.ir.constants import Stored
from tests.fuzz.campaign import outcomes
from tests.fuzz.generator import OPTIMIZABLE, random_model
from tests.oracle import session
from tests.rewrite import fuzzing
from tests.rewrite.harness import ops, optimized, parse


def test_random_models_keep_their_results():
    found = list(outcomes(range(150), fuzzing.examine))
    assert not "".join(outcome.report for outcome in found)
    assert sum(outcome.runs >= 2 for outcome in found) >= 135


def test_the_fuzzer_finds_a_rule_that_keeps_shapes_but_not_values(monkeypatch):
    faulty = rewrite.rule(rewrite.Prim("Neg"), registered=False)(lambda m, new: m.root.input(0))
    run = rewrite.run
    monkeypatch.setattr(rewrite, "run", lambda model, **options: run(model, passes=[faulty]))
    model = parse("(float[N] x) => (y) { y = Neg(x) }")
    assert next(fuzzing.find_faults(model, fuzzing.real_runs(model, [{"N": 3}]))).kind == "differs"


def test_the_argument_is_not_changed_and_the_result_is_valid():
    for seed in range(20):
        model = random_model(seed, OPTIMIZABLE)
        before = model.SerializeToString()
        result = rewrite.optimize(model)
        assert model.SerializeToString() == before
        assert result.graph.input == model.graph.input
        onnx.checker.check_model(result)


def test_the_same_input_gives_the_same_bytes_in_any_process(python, tmp_path):
    paths = [tmp_path / f"{seed}.onnx" for seed in range(25)]
    for seed, path in enumerate(paths):
        onnx.save(random_model(seed, OPTIMIZABLE), path)
    script = "import sys, rewrite; print([rewrite.optimize(path).SerializeToString() for path in sys.argv[1:]])"
    runs = [python("-c", script, *paths, env={"PYTHONHASHSEED": seed}) for seed in "12"]
    assert runs[0].stdout == runs[1].stdout != ""


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("(float[N] x) => (float[N] y) { a = Neg(x) y = Neg(a) }", "Identity"),
        ("(float[N] x) => (float[N] x, float[N] y) { a = Exp(x) y = Identity(a) }", "Exp"),
        ("(float[N] x) => (float[N] y, float[N] z) { y = Exp(x) z = Exp(x) }", "Exp Identity"),
        ("(float[N] x) => (float[N] z, float[N] y) { y = Exp(x) z = Identity(y) }", "Exp Identity"),
        ("(float[3] x) => (int64[1] y, int64[1] z) { y = Shape(x) z = Shape(x) }", ""),
        ("(float[N] x) => (float y, float z) <float y = {1}, float z = {1}> { }", ""),
        ("(float[2] x) => (float[0] a, float[2] b) <int64[2] s = {0,2}> { a, b = Split(x, s) }", "Split"),
    ],
)
def test_outputs_keep_their_names(text, left):
    assert ops(optimized(text).model) == left.split()


def test_random_operators_are_neither_folded_nor_merged():
    text = """() => (y) <float[2] c = {1,2}> { a = RandomUniformLike(c) b = RandomUniformLike(c)
        n = RandomNormal<shape=[2]>() y = Sum(a, b, n) }"""
    assert not rewrite.run(parse(text)).records


def test_a_quantize_dequantize_pair_stays():
    text = """(float[N,2] x) => (float[N,2] y) <float s = {0.5}, float[2] w = {1,2}> { q = QuantizeLinear(x, s)
        d = DequantizeLinear(q, s) wq = QuantizeLinear(w, s) wd = DequantizeLinear(wq, s) y = Mul(d, wd) }"""
    assert ops(optimized(text).model) == ops(parse(text))


def test_rules_reach_into_subgraphs_and_captures_follow():
    text = """(float[N] x, bool c, int64 n) => (float[N] y) { outer = Identity(x) kept = Exp(x)
        y = If(c) <then_branch = a () => (float[N] t) { u = Neg(outer) t = Neg(u) },
                   else_branch = b () => (float[N] t) { t = Loop(n, , outer) <body = l (int64 i, bool go, float[N] v) =>
                       (bool more, float[N] w) { more = Identity(go) u = Cast<to=1>(kept) w = Add(v, u) }> }> }"""
    for test in (True, False):
        result = optimized(text, given={"c": test, "n": 2})
    assert set(result.after) - {"Identity"} == {"Exp", "If", "Loop", "Add"}


def test_what_holds_in_a_branch_is_used_there_and_not_outside():
    text = """(float[N] x) => (int64[1] y, int64[1] s) <int64[1] two = {2}> { s = Shape(x) c = Equal(s, two)
        y = If(c) <then_branch = a () => (int64[1] t) { t = Mul(s, s) }, else_branch = b () => (int64[1] e)
            { e = Neg(s) }> }"""
    assert optimized(text).after == {"Shape": 1, "Equal": 1, "If": 1, "Neg": 1}


def test_an_inlined_branch_may_hold_subgraphs_and_names_of_its_own():
    text = """(float[N] x, bool c) => (float[N] y) <bool yes = {1}> {
        z = If(yes) <then_branch = a () => (float[N] t) { u = Exp(x)
                t = If(c) <then_branch = p () => (float[N] v) { v = Neg(u) },
                    else_branch = q () => (float[N] v) { v = Abs(u) }> },
            else_branch = b () => (float[N] t) { t = Sin(x) }>
        u = Cos(z) y = Add(u, z) }"""
    assert ops(optimized(text).model) == ["Exp", "If", "Cos", "Add"]


def test_a_branch_that_cannot_run_at_the_stated_sizes_goes():
    text = """(float[N] x, bool c) => (float[?] y) <float[3] w = {1,2,3}> {
        y = If(c) <then_branch = a () => (float[?] t) { t = Mul(x, w) },
                   else_branch = b () => (float[?] e) { e = Neg(x) }> }"""
    model = rewrite.optimize(parse(text), sizes={"N": 2})
    assert session(model).run(None, {"x": np.float32([1, 2]), "c": np.array(False)})[0].tolist() == [-1, -2]


DEFAULTS = "(float[N] x, float k) => (float[N] y) <float k = {1}> { y = Mul(x, k) }"


def test_an_input_with_a_default_can_still_be_overridden():
    result = rewrite.run(parse(DEFAULTS))
    runner, x = session(result.model), np.ones(1, np.float32)
    assert runner.run(None, {"x": x})[0] == 1
    assert runner.run(None, {"x": x, "k": np.array(3, np.float32)})[0] == 3
    assert "'k'" in result.warnings[0]


def test_defaults_are_constants_if_frozen_or_before_ir_4():
    old = parse(f"opset8 {DEFAULTS}")
    old.ir_version = 3
    for model in (rewrite.optimize(parse(DEFAULTS), freeze_defaults=True), rewrite.optimize(old)):
        assert ([value.name for value in model.graph.input], ops(model)) == (["x"], ["Identity"])
        onnx.checker.check_model(model)


def test_false_declarations_are_neither_believed_nor_kept():
    text = """(float[N,3] x) => (float[7] y) <float[2,3] r, int64[2] s = {2,3}> { r = Relu(x) y = Transpose(r) }"""
    graph = optimized(text).model.graph
    assert [dim.dim_value for dim in graph.value_info[0].type.tensor_type.shape.dim] == [0, 3]
    assert [dim.dim_value for dim in graph.output[0].type.tensor_type.shape.dim] == [3, 0]


def test_inner_declarations_keep_their_names_as_far_as_those_are_true():
    text = """(float[N,M] x) => (float[?,?] y) <float[N,u] a, float[u,v] b, float[u,N] c, float[N] d, int64[N,M] e>
        { a = Exp(x) b = Transpose(a) s = Sin(b) c = Transpose(s) d = Erf(c) e = Tanh(d) y = Cos(e) }"""
    declared = rewrite.optimize(parse(text), stop_after=0).graph.value_info
    names = {value.name: [dim.dim_param for dim in value.type.tensor_type.shape.dim] for value in declared}
    assert names == {"a": ["N", "u"], "b": ["u", "v"], "c": ["", ""]}


def test_an_unknown_operator_stays_and_its_declaration_is_not_built_in():
    text = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[N] x) => (int64[1] s, float[?] y)
        <float[4] a>
        { a = own.Op(x) b = own.Op(x) s = Shape(a) y = Identity(b) }"""
    model = rewrite.optimize(parse(text))
    assert ops(model) == ["Op", "Op", "Shape"]
    assert [value.name for value in model.graph.value_info] == ["a"]


def test_functions_that_nothing_calls_any_more_go():
    text = """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[N] x) => (float[N] y)
        { d = own.Dead(x) y = own.Outer(x) }
        <domain: "own", opset_import: ["" : 21]> Dead (a) => (b) { b = Neg(a) }
        <domain: "own", opset_import: ["" : 21]> Inner (a) => (b) { b = Exp(a) }
        <domain: "own", opset_import: ["own" : 1]> Outer (a) => (b) { b = own.Inner(a) }"""
    assert [function.name for function in optimized(text).model.functions] == ["Inner", "Outer"]


def test_the_contract_is_recorded_and_outlives_the_node_that_required_it():
    text = "(float[N] x) => (float[N] y) <int64 i = {3}> { dead = Gather(x, i) y = Relu(x) }"
    once = rewrite.optimize(parse(text), assume=["N <= 9"])
    for model in (once, rewrite.optimize(once)):
        assert (recorded_contract(model).requires, recorded_contract(model).assumes) == (("N >= 4",), ("N <= 9",))


def test_stated_sizes_go_into_the_inputs():
    text = "(float[N,M] x, float[?] z) => (int64[1] y) { y = Shape<end=1>(x) }"
    model = rewrite.optimize(parse(text), sizes={"N": 4}, inputs={"z": "[K]"})
    assert [str(infer.analyze(model).fact(name)) for name in "xzy"] == ["float32[4, M]", "float32[K]", "int64[1] = [4]"]


def test_an_empty_cache_stays_inside_the_contract():
    text = """(float[2,past,4] cache, float[2,S,4] x) => (float[?,?] y, float[?,?] old) <int64[1] eight = {8}> {
        all = Concat<axis=1>(cache, x) n = Shape<start=1, end=2>(all) s = Concat<axis=0>(n, eight)
        y = Reshape<allowzero=1>(all, s)
        p = Shape<start=1, end=2>(cache) t = Concat<axis=0>(p, eight) old = Reshape<allowzero=1>(cache, t) }"""
    assert ops(optimized(text, sizes=[{"past": 0, "S": 3}]).model) == ["Concat", "Reshape", "Reshape"]


@pytest.fixture
def external(tmp_path):
    model = parse(
        "(float[N,40] x) => (float[N,40] y) { t = Transpose(a) p = MatMul(x, t) r = Relu(p) y = MatMul(r, b) }"
    )
    weights = np.random.default_rng(0).standard_normal((2, 40, 40), np.float32)
    model.graph.initializer.extend(map(numpy_helper.from_array, weights, "ab"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    return tmp_path / "model.onnx"


def test_only_the_weights_that_change_are_read_and_the_others_are_still_found(external, tmp_path, monkeypatch):
    read, original = [], Stored.read
    monkeypatch.setattr(Stored, "read", lambda self: (self.external and read.append(self.proto.name)) or original(self))
    (tmp_path / "out").mkdir()
    rewrite.run(external).save(tmp_path / "out" / "model.onnx")
    assert read == ["a"]
    feeds = {"x": np.ones((1, 40), np.float32)}
    before, after = (session(onnx.load(path)).run(None, feeds)[0] for path in (external, tmp_path / "out/model.onnx"))
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-4)


def test_weights_whose_file_is_absent_are_left_alone(external):
    external.with_name("weights.bin").unlink()
    assert not rewrite.run(external).records


def test_equal_weights_are_stored_once():
    model = parse("(float[N,40] x) => (float[N,40] y) { p = MatMul(x, a) q = MatMul(p, b) y = MatMul(q, c) }")
    same, other = np.random.default_rng(0).standard_normal((2, 40, 40), np.float32)
    model.graph.initializer.extend(map(numpy_helper.from_array, (same, other, same), "abc"))
    assert [tensor.name for tensor in optimized(model).model.graph.initializer] == ["a", "b"]


def test_a_long_chain_needs_no_recursion():
    chain = " ".join(f"t{i + 1} = {'Transpose' if i < 1500 else 'Exp'}(t{i})" for i in range(3000))
    assert not rewrite.run(parse(f"(float[A,B] t0) => (int64 y) {{ {chain} y = Size(t3000) }}")).after["Transpose"]
