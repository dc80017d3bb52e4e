"""`verify` around the proof: assumptions, contracts, weights in files, interfaces, and whole models."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import rewrite
from infer import UsageError
from rewrite.proof import Grade, decision, verify
from rewrite.replay import runtimes
from rewrite.replay.samples import Sampler
from tests.oracle import feeds, parse, session
from tests.rewrite.proof.pairs import model

SLICED, WHOLE = model("float[N] x", "y = Slice(x, s, e)", s=[0], e=[64]), model("float[N] x", "y = Identity(x)")


def test_sizes_can_be_restricted():
    assert verify(SLICED, WHOLE).counterexample.sizes["N"] > 64
    assert verify(SLICED, WHOLE, assume=["N <= 64"]).contract == ("N <= 64",)
    for options in ({"assume": ["N <= 64"]}, {"sizes": {"N": 5}}, {"inputs": {"x": "float32[8]"}}):
        assert verify(SLICED, WHOLE, **options).verdict == "proved"
    assert verify(SLICED, WHOLE, assume=["N <= 65"]).counterexample.sizes == {"N": 65}


@pytest.mark.parametrize("limit, verdict", [(64, "proved"), (65, "refuted")])
def test_a_recorded_contract_restricts_the_sizes(limit, verdict):
    after = model("float[N] x", "y = Identity(x)")
    after.metadata_props.add(key="factoid.contract", value=json.dumps({"assumes": [f"N <= {limit}"]}))
    assert verify(SLICED, after).verdict == verdict


def test_no_proof_is_vacuous():
    outcome = verify(SLICED, model("float[N] x", "y = Neg(x)"), assume=["N < 3", "N > 5"])
    assert outcome.verdict == "unknown" and "no sizes" in outcome.reason


def test_the_sizes_that_an_assumption_excludes_are_searched(monkeypatch):
    monkeypatch.setattr(decision, "MAX_EXACT_NODES", 0)
    inputs = "float[N,M] x, float[M,N] z"
    before, after = (model(inputs, f"s = Shape(z) y = Reshape<allowzero={flag}>(x, s)") for flag in (1, 0))
    assert 0 in verify(before, after).counterexample.sizes.values()
    same = verify(after, after)
    assert same.verdict == "proved" and any("Reshape" in text for text in same.assumes)


@pytest.mark.parametrize("declared", ["float[3] x", "double[N] x", "float[N,1] x"])
def test_a_narrower_input_is_not_proved(declared):
    assert verify(WHOLE, model(declared, "y = Identity(x)")).verdict != "proved"


def test_a_default_is_a_constant_unless_it_is_declared_an_input():
    before = model("float[N] x, float k", "y = Mul(x, k)", k=1)
    assert "default" in verify(before, WHOLE).assumes[0]
    assert verify(before, WHOLE, inputs={"k": "float32[]"}).verdict == "refuted"


@pytest.mark.parametrize("step", ["Floor", "Cast<to=7>"])
def test_rounding_is_not_granted_before_a_step(step):
    before, after = (model("float[N] x", f"t = {op}(x, k) y = {step}(t)", k=k) for op, k in (("Div", 10), ("Mul", 0.1)))
    assert verify(before, after, trials=1).verdict == "unknown"


def test_sizes_at_which_a_run_would_be_huge_are_not_tried(monkeypatch):
    tried, feeds = [], Sampler.feeds
    monkeypatch.setattr(
        Sampler, "feeds", lambda self, sizes, *rest: tried.append(sizes["N"]) or feeds(self, sizes, *rest)
    )
    cube = "a = Unsqueeze(x, i) b = Unsqueeze(a, i) s = Add(x, a) t = Add(s, b) h = Hardmax(t) y = {}(h)"
    assert verify(*[model("float[N] x", cube.format(op), i=[1]) for op in ("Hardmax", "Identity")]).verdict == "unknown"
    assert 33 <= max(tried) < 2000


@pytest.mark.parametrize(
    "inputs, before, after, constants",
    [
        ("double[N] x, double[N] w", "t = Add(x, w) u = Sub(t, w) y = Sub(u, x)", "y = Sub(x, x)", {}),
        (
            "float16[N] x",
            "y = Tanh(x)",
            "t = Add(x, x) s = Sigmoid(t) u = Add(s, s) y = Sub(u, k)",
            {"k": ("float16", 15360)},
        ),
        ("int32[N] x", "y = Div(x, k)", "y = Neg(x)", {"k": ("int32", -1)}),
    ],
)
def test_noise_and_hardware_faults_refute_nothing(inputs, before, after, constants):
    assert verify(model(inputs, before, **constants), model(inputs, after, **constants)).verdict != "refuted"


def test_interfaces_must_match():
    with pytest.raises(UsageError, match="needs an input"):
        verify(WHOLE, model("float[N] x, float[N] z", "y = Add(x, z)"))
    with pytest.raises(UsageError, match="lacks the output 'y'"):
        verify(WHOLE, parse("g (float[N] x) => (z) { z = Identity(x) }"))


def test_two_random_nodes_of_a_model_never_equal_each_other():
    twice = model("float[N] x", "a = RandomUniformLike(x) b = RandomUniformLike(x) y = Sub(a, b)")
    once = model("float[N] x", "a = RandomUniformLike(x) y = Sub(a, a)")
    assert verify(twice, once).verdict == "refuted"


def test_functions_of_one_name_are_compared_by_their_bodies():
    def calling(body):
        header = '<ir_version: 10, opset_import: ["" : 18, "own" : 1]>'
        function = f'<domain: "own", opset_import: ["" : 18]> F (a) => (b) {{ b = {body}(a) }}'
        return parse(f"{header} g (float[N] x) => (y) {{ y = own.F(x) }} {function}")

    assert verify(calling("Relu"), model("float[N] x", "y = Relu(x)")).verdict == "proved"
    assert verify(calling("Relu"), calling("Abs")).verdict == "refuted"


def test_an_unknown_names_its_region():
    before = model("float[N,M] x", "a = Tanh(x) b = Hardmax(a) c = Hardmax(b) y = Exp(c)")
    outcome = verify(before, model("float[N,M] x", "a = Tanh(x) c = Hardmax(a) y = Exp(c)"))
    assert outcome.verdict == "unknown" and outcome.region and outcome.trials > 10


def test_large_integers_that_a_runtime_rounds_refute_nothing():
    before = model("int64[N,2] x", "y = ReduceSumSquare(x, a)", a=[1])
    assert verify(before, model("int64[N,2] x", "q = Mul(x, x) y = ReduceSum(q, a)", a=[1])).verdict != "refuted"


def tower(layers=8):
    """Convolutions with batch norms and skips, on seeded weights."""
    layer = """c{0} = Conv<pads=[1,1]>(t{0}, w{0}) n{0} = BatchNormalization(c{0}, g{0}, b{0}, m{0}, v{0})
        r{0} = LeakyRelu<alpha=0.1>(n{0}) t{1} = Add(r{0}, t{0})"""
    nodes = " ".join(layer.format(at, at + 1) for at in range(layers))
    result, random = model("float[N,4,L] t0", f"{nodes} y = Identity(t{layers})"), np.random.default_rng(0)
    for at in range(layers):
        arrays = {"w": random.normal(0, 0.2, (4, 4, 3))} | {name: random.uniform(0.5, 1, 4) for name in "gbmv"}
        result.graph.initializer.extend(numpy_helper.from_array(np.float32(x), f"{k}{at}") for k, x in arrays.items())
    return result


def middle(model, op_type):
    return [node for node in model.graph.node if node.op_type == op_type][5]


def change_weight(model, by=0.01):
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == middle(model, "Conv").input[1])
    array = numpy_helper.to_array(tensor).copy()
    array[1, 2, 0] += by
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def change_attribute(model):
    middle(model, "LeakyRelu").attribute[0].f = 0.11


def change_operator(model):
    middle(model, "Add").op_type = "Max"


def test_a_whole_rewrite_is_proved_within_rounding():
    after = rewrite.optimize(tower())
    assert "BatchNormalization" not in {node.op_type for node in after.graph.node}
    outcome = verify(tower(), after)
    assert (outcome.verdict, outcome.grade, outcome.rounding) == ("proved", Grade.ROUNDED, 8 * np.finfo("f").eps)


@pytest.mark.parametrize("change, first", [(change_weight, "n5"), (change_attribute, "r5"), (change_operator, "t6")])
def test_a_change_deep_inside_is_refuted_where_it_is(change, first):
    after = rewrite.optimize(tower())
    change(after)
    assert verify(tower(), after).counterexample.first.tensor == first


def test_a_change_too_small_to_show_is_still_not_proved():
    after = rewrite.optimize(tower())
    change_weight(after, 2e-6)
    outcome = verify(tower(), after, trials=5)
    assert (outcome.verdict, outcome.region[-1]) == ("unknown", "n5")


def test_refuting_needs_no_onnxruntime(monkeypatch):
    monkeypatch.setattr(runtimes, "find_spec", lambda name: None)
    assert verify(SLICED, WHOLE).counterexample.runtime == "onnx.reference"
    failing = verify(WHOLE, model("float[N] x", "y = Reshape(x, s)", s=[2]))
    assert failing.counterexample.failure


def with_absent(nodes):
    result = model("float[N,4] x", nodes)
    for name in "vw":
        tensor = result.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[4, 4])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="absent.bin")
    return result


def test_absent_weights_are_unknown_tensors():
    outcome = verify(with_absent("y = MatMul(x, w)"), with_absent("y = Gemm(x, w)"))
    assert outcome.verdict == "proved" and "absent file" in outcome.assumes[0]
    assert verify(with_absent("y = MatMul(x, w)"), with_absent("y = Gemm(x, v)")).verdict == "refuted"


def test_files_of_one_name_in_two_folders_are_both_read(tmp_path):
    folders, loaded = [tmp_path / "a", tmp_path / "b"], []
    for folder, changed in zip(folders, (False, True)):
        folder.mkdir()
        stored = tower()
        if changed:
            change_weight(stored)
        onnx.save(stored, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
        loaded.append(onnx.load(folder / "m.onnx", load_external_data=False))
    assert verify(*loaded, folders=tuple(folders)).verdict == "refuted"
    assert verify(*loaded, folders=(folders[0], folders[0])).grade is Grade.EXACT


@pytest.mark.parametrize("later, verdict", [(0, "proved"), (1, "unknown")])
def test_an_operator_may_have_changed_in_an_opset_that_onnx_does_not_know(later, verdict, monkeypatch):
    # ONNX Runtime would refuse to load such an opset.
    monkeypatch.setattr(runtimes, "find_spec", lambda name: None)
    newest = onnx.defs.onnx_opset_version()
    before, after = (model("float[3,3] x", "y = Det(x)", opset) for opset in (22, newest + later))
    assert verify(before, after).verdict == verdict


@pytest.mark.parametrize("power, proved", [("Identity(n)", True), ("Mul(square, square)", False)])
def test_a_multiple_stays_one_only_if_it_cannot_wrap_around(power, proved):
    # In the runtime, 10000**4 * 1000003 wraps around to a number that 1000003 does not divide.
    sizes = f"n = Shape(x) square = Mul(n, n) p = {power} m = Mul(p, k)"
    before, after = (model("float[N] x", f"{sizes} y = {last}", k=[1000003]) for last in ("Mod(m, k)", "Sub(n, n)"))
    assert (session(before).run(None, feeds(before, {"N": 10000}))[0].item() == 0) == proved
    assert (verify(before, after, trials=1).verdict == "proved") == proved


def test_a_part_without_elements_says_nothing_of_its_other_dims():
    nodes = "e = Slice(z, o, o) c = Concat<axis=0>(e, x) s = Shape({}) y = Gather(s, i)"
    inputs, constants = "float[2,3] x, float[N,M] z", {"o": [0], "i": [1]}
    of_z, of_x, of_result = (model(inputs, nodes.format(name), **constants) for name in "zxc")
    assert verify(of_z, of_x).verdict == "refuted"
    same = verify(of_result, of_x)
    assert same.verdict == "proved" and not same.assumes


@pytest.mark.parametrize(
    "reduction, steps",
    [
        ("ReduceSumSquare", "s = Mul(x, x) y = ReduceSum(s)"),
        ("ReduceL2", "s = Mul(x, x) t = ReduceSum(s) f = Cast<to=1>(t) r = Sqrt(f) y = Cast<to=6>(r)"),
        ("ReduceSum", "a, b = Split<num_outputs=2>(x) y = Add(a, b)"),
    ],
)
def test_an_integer_reduction_is_not_its_steps_which_wrap_around(reduction, steps):
    before, after = (model("int32[2] x", nodes, 18) for nodes in (f"y = {reduction}(x)", steps))
    assert verify(before, after).verdict != "proved"


@pytest.mark.parametrize("element, proved", [(2 * 10**8, True), (2 * 10**9, False)])
def test_a_sum_of_integer_constants_is_known_only_while_it_fits(element, proved):
    wrapped = np.full(2, element).sum(dtype=np.int32)
    before = model("int32[1] x", "s = ReduceSum(c) y = Add(x, s)", c=("int32[2]", f"{element}, {element}"))
    after = model("int32[1] x", "y = Add(x, s)", s=("int32[1]", str(wrapped)))
    assert (verify(before, after).verdict == "proved") == proved


@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_keepdims_of_two_means_what_the_runtime_takes_it_for(keepdims):
    odd, plain = (model("float[N,2] x", f"y = ReduceSum<keepdims={flag}>(x, a)", a=[0]) for flag in (2, keepdims))
    shapes = {session(side).run(None, feeds(side, {"N": 3}))[0].shape for side in (odd, plain)}
    assert verify(odd, plain).verdict == ("proved" if len(shapes) == 1 else "refuted")
