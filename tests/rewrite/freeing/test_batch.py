"""A freed batch must give, for each sample, what the original gives for it in ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import factoid
from factoid.main import cli
from tests.fuzz.campaign import outcomes
from tests.oracle import parse, session
from tests.rewrite.freeing.fuzzing import examine

CASES = {
    "target with -1": "(float[1,4,6] x) => (y) <int64[4] t = {1,4,-1,3}> { y = Reshape(x, t) }",
    "rows for a Gemm": """(float[1,4,2] x) => (y) <int64[2] a = {4,2}, int64[3] b = {1,4,2}, float[2,2] w = {1,2,3,4}>
        { r = Reshape(x, a) g = Gemm(r, w) y = Reshape(g, b) }""",
    "heads after the sequence": """(float[1,4,6] x) => (y) <int64[3] h = {4,2,3}, int64[3] b = {1,4,6}>
        { r = Reshape(x, h) q = Transpose<perm=[1,0,2]>(r) k = Transpose<perm=[1,2,0]>(r) s = MatMul(q, k)
          a = MatMul(s, q) t = Transpose<perm=[1,0,2]>(a) y = Reshape(t, b) }""",
    "a token joined to each sample": "(float[1,3,2] x) => (y) <float[1,1,2] c = {1,2}> { y = Concat<axis=1>(c, x) }",
    "a mask for each window": """(float[1,2,3] x) => (y) <int64[2] a = {2,3}, int64[2] b = {1,6}, float[2,1] m = {1,5}>
        { r = Reshape(x, a) s = Mul(r, m) p = Softmax(s) y = Reshape(p, b) }""",
    "a mask for each head": """(float[1,2,3] x, float[1,3] m) => (y) <int64[2] a = {2,3}, int64[2] b = {1,6}>
        { r = Reshape(x, a) s = Mul(r, m) p = Softmax(s) y = Reshape(p, b) }""",
    "an Expand of the batch's axis": """(float[1,3] x) => (y) <int64[2] e = {2,3}, int64[2] b = {1,6}>
        { r = Expand(x, e) y = Reshape(r, b) }""",
    "a Squeeze": "(float[1,3,1] x) => (y) <int64[1] z = {0}> { s = Squeeze(x) n = Neg(s) y = Unsqueeze(n, z) }",
    "a Slice's end": """(float[1,3] x) => (y) <int64[2] s = {0,1}, int64[2] e = {1,3}> { y = Slice(x, s, e) }""",
    "a Resize's sizes": "(float[1,1,2,2] x) => (y) <int64[4] s = {1,1,4,4}> { y = Resize(x, , , s) }",
    "an initial state": """(float[1,3,1] x) => (y) <float[1,1,1] w = {2}, float[1,1,1] h = {0.5}>
        { t = Transpose<perm=[1,0,2]>(x) all, last = RNN<hidden_size=1>(t, w, w, , , h)
          y = Transpose<perm=[1,0,2]>(last) }""",
    "indices of the first sample": """(float[1,3] x) => (y) <int64[1,2,2] i = {0,2,0,0}> { y = GatherND(x, i) }""",
    "indices into the flattened batch": """(float[1,3] x) => (y) <int64[1] f = {-1}, int64[1,2] i = {2,0}>
        { r = Reshape(x, f) y = Gather(r, i) }""",
    "a position for each sample": """(float[1,3] x) => (y) <int64[1] f = {-1}>
        { i = ArgMax<axis=1>(x) r = Reshape(x, f) y = Gather(r, i) }""",
    "an assignment to a slice": """(float[1,3] x, float[1,1] u) => (y) <int64[1,1,2] i = {0,1}>
        { y = ScatterND(x, i, u) }""",
    "an assignment with the batch last": """(float[1,3,2] x, float[1,1,2] u) => (y)
        <int64[1,1] i = {1}, int64[2] b = {1,6}>
        { t = Transpose<perm=[1,2,0]>(x) v = Transpose<perm=[1,2,0]>(u) s = ScatterND(t, i, v)
          r = Transpose<perm=[2,0,1]>(s) y = Reshape(r, b) }""",
    "a Transpose that became a Reshape": """(float[1,3,2] x) => (y) <int64 zero = {0}, int64[3] b = {1,3,2}>
        { t = Transpose<perm=[1,0,2]>(x) c = CumSum(t, zero) y = Reshape(c, b) }""",
    "heads that a simplifier has merged": """(float[1,3,4] x) => (y)
        <int64[3] h = {3,2,2}, int64[4] a = {1,2,3,2}, int64[4] b = {1,2,2,3}, int64[2] r = {3,4}, int64[2] f = {1,12}>
        { s = Reshape(x, h) t = Transpose<perm=[1,0,2]>(s) u = Transpose<perm=[1,2,0]>(s) q = Reshape(t, a)
          v = Reshape(t, a) k = Reshape(u, b) m = MatMul(q, k) p = Softmax(m) o = MatMul(p, v)
          j = Transpose<perm=[2,0,1,3]>(o) rows = Reshape(j, r) y = Reshape(rows, f) }""",
    "a grid for all samples": "(float[1,1,2,2] x) => (y) <float[1,1,1,2] g = {0.5,0}> { y = GridSample(x, g) }",
    "a state that is expanded to a batch of 2": """(float[2,1] x) => (y) <float[2,1] h = {3,3}>
        { s = Shape(x) e = Expand(h, s) y = Add(x, e) }""",
    "a mask that is indexed at a batch of 2": """(float[2,2] x, float[2,2] m) => (y)
        <int64[2,2,2] i = {0,0,0,1,1,0,1,1}> { g = GatherND(m, i) y = Mul(x, g) }""",
    "quantized parts": """(float[1,2] x) => (y) <float s = {0.1}, uint8 z = {128}, uint8[1,1] c = {7}>
        { q = QuantizeLinear(x, s, z) j = com.microsoft.QLinearConcat<axis=1>(s, z, c, s, z, q, s, z)
          y = DequantizeLinear(j, s, z) }""",
    "a batch of 2 in a tiled constant": """(float[2,3] x) => (y) <float[2,1] c = {7,7}, int64[3] t = {2,2,2}>
        { j = Concat<axis=1>(c, x) y = Reshape(j, t) }""",
}  # fmt: skip


def draw(model, batch, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in model.graph.input}
    return {name: rng.standard_normal((batch or shape[0], *shape[1:]), np.float32) for name, shape in shapes.items()}


def assert_takes_batches(original, freed):
    parts = [draw(original, None, seed) for seed in range(3)]
    expected = np.concatenate([session(original).run(None, part)[0] for part in parts])
    given = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    np.testing.assert_allclose(session(freed).run(None, given)[0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_frozen_batch_is_freed(name):
    model = parse("g" + CASES[name])
    freed = factoid.free(model)
    assert_takes_batches(model, freed.model)
    assert freed.mends and freed.independent == ["batch"] and freed.tested_at["batch"] > freed.sizes["batch"]
    assert freed.model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"


@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("(float[1,3] x) => (y) { a = Softmax<axis=0>(x) y = ReduceMax(a) }", ["a", "y"]),
        ("(float[1,3,1] x) => (y) { f = Flatten(x) y = Softmax<axis=0>(f) }", ["y"]),
        ("(float[1,3] x) => (y) { q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z) }", ["q"]),
        ("(float[1,3] x) => (y) { n = Size(x) f = Cast<to=1>(n) y = Div(x, f) }", ["n"]),
        ("(float[2,3] x) => (y) <float[2,1] c = {1,2}> { y = Add(x, c) }", ["y"]),
        ("(float[1,3] x) => (y) <float[1,1] c = {2}> { s = Squeeze(x) y = Mul(s, c) }", [""]),
        ("(float[1,3] x) => (y) { r = RandomNormal<shape=[1,3]>() y = Add(x, r) }", ["r"]),
        ("(float[1,3] x) => (y) { y = NonZero(x) }", ["y"]),
        ("(float[1,3] x) => (y) { y = com.microsoft.Mystery(x) }", ["y"]),
    ],
)
def test_a_model_that_cannot_keep_samples_apart_is_refused(text, blamed):
    with pytest.raises(factoid.FrozenError) as refusal:
        factoid.free(parse("g" + text))
    assert [blocker.node for blocker in refusal.value.blockers] == blamed


def declared(model):
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in model.graph.input
    }


def test_only_inputs_with_a_batch_get_one():
    model = parse(
        """g(float[1,3] x, float[1] heat, float[1] step, float[2,1,3] state, float[3,3] w) => (y)
        <int64[1] last = {1}, int64 first = {0}>
        { a = Div(x, heat) u = Unsqueeze(step, last) b = Add(a, u) h = Gather(state, first) c = Add(b, h)
          y = MatMul(c, w) }"""
    )
    assert declared(factoid.free(model).model) == {
        "x": ["batch", 3], "heat": [1], "step": ["batch"], "state": [2, "batch", 3], "w": [3, 3],
    }  # fmt: skip


def test_an_input_with_a_default_keeps_its_shape():
    model = parse("g(float[1,2] x, float[1,1] c) => (y) <float[1,1] c = {5}> { y = Concat<axis=1>(c, x) }")
    result = session(factoid.free(model).model).run(None, {"x": np.zeros((3, 2), np.float32)})[0]
    assert result.tolist() == [[5, 0, 0]] * 3
    with pytest.raises(factoid.UsageError, match="has a default"):
        factoid.free(model, inputs={"x": "[b,2]", "c": "[b,1]"})


def test_defaults_can_be_made_constants():
    model = parse("g(float[1,2,2] x, int64[2] t) => (y) <int64[2] t = {1,4}> { y = Reshape(x, t) }")
    with pytest.raises(factoid.FrozenError):
        factoid.free(model)
    freed = factoid.free(model, freeze_defaults=True).model
    assert declared(freed) == {"x": ["batch", 2, 2]} and len(model.graph.input) == 2
    assert session(freed).run(None, {"x": np.zeros((3, 2, 2), np.float32)})[0].shape == (3, 4)


def test_inputs_share_a_batch_that_has_no_name():
    model = parse("g(float[1,3] x, float[1,2] z) => (y) { y = Concat<axis=1>(x, z) }")
    assert_takes_batches(model, factoid.free(model, inputs={"x": "[?,3]", "z": "[-1,2]"}).model)


def test_an_assumption_may_rule_out_the_old_batch():
    assert factoid.free(parse("g(float[1,3] x) => (y) { y = Neg(x) }"), assume="batch >= 2").tested_at == {"batch": 3}


def test_a_state_that_only_a_branch_reads_gets_the_batch():
    branch = "() => (%s) { h%s = Gather(state, first) %s = Add(x, h%s) }"
    model = parse(
        f"""g(float[1,3] x, float[2,1,3] state, bool c) => (y) <int64 first = {{0}}>
        {{ y = If(c) <then_branch = a{branch % (("p",) * 4)}, else_branch = b{branch % (("q",) * 4)}> }}"""
    )
    assert declared(factoid.free(model).model)["state"] == [2, "batch", 3]


def test_a_batch_that_is_declared_free_keeps_its_name():
    text = "g(float[%s,2,2] x) => (y) <int64[2] t = {1,-1}> { r = Reshape(x, t) y = Softmax(r) }"
    freed = factoid.free(parse(text % "N"))
    assert declared(freed.model) == {"x": ["N", 2, 2]}
    assert_takes_batches(parse(text % 1), freed.model)


def test_a_traced_batch_that_is_not_1_must_be_given():
    text = "g(float[%s,2] x) => (y) <int64[2] t = {8,-1}> { r = Reshape(x, t) y = Softmax(r) }"
    with pytest.raises(factoid.UsageError, match="--set N=8"):
        factoid.free(parse(text % "N"))
    assert_takes_batches(parse(text % 8), factoid.free(parse(text % "N"), sizes={"N": 8}).model)


def test_what_rewrite_has_fixed_can_be_freed_again():
    model = parse(
        """g(float[batch,seq,6] x) => (y) <int64[2] h = {2,3}>
        { s = Shape<end=2>(x) t = Concat<axis=0>(s, h) r = Reshape(x, t) y = Softmax(r) }"""
    )
    fixed = factoid.optimize(model, sizes={"batch": 1, "seq": 4})
    freed = factoid.free(fixed).model
    assert_takes_batches(fixed, freed)
    assert str(factoid.infer(freed).fact("y")) == "float32[batch, 4, 2, 3]"


@pytest.mark.parametrize("fact", ["float32[1,2] = all(1.0)", "1x2=all(1.0)", "[1,2] = between(0, 1)"])
def test_a_value_that_a_rewrite_relied_on_keeps_the_batch_frozen(fact):
    model = parse("g(float[N,2] x, float[N,2] m) => (y) { y = Mul(x, m) }")
    with pytest.raises(factoid.FrozenError, match="stored in it"):
        factoid.free(factoid.optimize(model, inputs={"x": "[1,2]", "m": fact}))


def test_a_function_is_mended_too():
    model = parse(
        """<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g(float[1,2,2] x) => (y) { y = own.Flat(x) }
        <domain: "own", opset_import: ["" : 21]>
        Flat(a) => (b) { t = Constant<value_ints=[1,4]>() b = Reshape(a, t) }"""
    )
    assert_takes_batches(model, factoid.free(model).model)


def test_new_nodes_do_not_take_the_names_of_an_earlier_rewrite():
    model = parse(
        "g"
        + CASES["a token joined to each sample"]
        .replace("{ y =", '{ ["y~Expand"] n = Neg(x) y =')
        .replace("(c, x)", "(c, n)")
    )
    assert_takes_batches(model, factoid.free(model).model)


def test_a_wrong_mend_is_caught_by_the_origins_of_the_result(monkeypatch):
    monkeypatch.setattr("rewrite.freeing.walk.mend", lambda visit: None)
    with pytest.raises(factoid.FrozenError, match="Softmax node 'y'"):
        factoid.free(parse("g(float[1,4] x) => (y) <int64[2] t = {1,-1}> { r = Reshape(x, t) y = Softmax(r) }"))


def test_a_model_that_fails_in_a_run_is_not_given_out(monkeypatch):
    monkeypatch.setattr("rewrite.freeing.walk.mend", lambda visit: None)
    monkeypatch.setattr("rewrite.freeing.pipeline._blockers_of_result", lambda *arguments: [])
    model = parse("g(float[1,2] x) => (y) <int64[2] t = {1,-1}> { r = Reshape(x, t) y = Softmax(r) }")
    monkeypatch.setattr("infer.values.Origins.of", lambda self, name: self._of(self._solution.inputs[0]))
    with pytest.raises(factoid.FrozenError, match="not what that sample gives alone"):
        factoid.free(model)


def test_the_command_writes_only_what_it_has_freed(tmp_path):
    out = tmp_path / "out.onnx"
    arguments = ["free", "examples/freeing/dense.onnxtxt", "-o", str(out), "--json"]
    refused = CliRunner().invoke(cli, [*arguments, "--input", "[batch,1,h,w]"])
    assert refused.exit_code == 1 and not out.exists()
    assert [blocker["node"] for blocker in json.loads(refused.stdout)["blockers"]] == ["dense"]
    done = CliRunner().invoke(cli, arguments)
    assert done.exit_code == 0 and [mend["constant"] for mend in json.loads(done.stdout)["mends"]] == ["one_row"]
    onnx.checker.check_model(onnx.load(out), full_check=True)
    assert factoid.check(out)


def test_random_models_give_each_sample_its_own_result():
    found = list(outcomes(range(40), examine))
    assert not "".join(outcome.report for outcome in found)
    assert sum(outcome.runs for outcome in found) >= 20
