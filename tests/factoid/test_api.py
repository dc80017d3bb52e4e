"""`import factoid`. The fixture of that name runs the command, so the package is called `api` here."""

import ast
import json
import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pytest

import factoid as api
from factoid.main import COMMANDS
from tests.oracle import parse, session

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")


@pytest.mark.parametrize("package", ["infer", "infer.facts", "rewrite", "rewrite.proof"])
def test_every_public_name_is_offered(package):
    module = import_module(package)
    assert set(module.__all__) <= set(api.__all__)
    differing = {name for name in module.__all__ if getattr(api, name) is not getattr(module, name)}
    assert differing <= {"infer_shapes"}  # This one also takes a path.


@pytest.mark.parametrize(
    ("name", "package"), [("dims", "infer.dims"), ("infer_kit", "infer.kit"), ("rewrite_kit", "rewrite.kit")]
)
def test_the_namespaces_have_all_their_names(name, package):
    module = import_module(package)
    assert all(getattr(getattr(api, name), member) is getattr(module, member) for member in module.__all__)


def test_type_checkers_see_the_names_that_exist():
    tree = ast.parse(Path(api.__file__).read_text())
    block = next(node for node in tree.body if isinstance(node, ast.If))
    assert sorted(alias.name for node in block.body for alias in node.names) == sorted(api.__all__) == dir(api)
    assert all(hasattr(api, name) for name in api.__all__)
    assert not hasattr(api, "analyse")


def test_each_command_is_a_function_that_no_submodule_hides():
    assert all(callable(getattr(api, name)) for name in COMMANDS)
    submodules = {module.name for module in pkgutil.iter_modules(api.__path__)}
    assert submodules & set(api.__all__) == {"dims", "infer_kit", "rewrite_kit"}


def test_importing_loads_only_what_is_used(python):
    loaded = "print(*[name in sys.modules for name in ('onnx', 'rewrite', 'click', 'z3')])"
    done = python("-c", f"import sys, factoid; {loaded}; factoid.infer, factoid.op; {loaded}")
    assert done.stdout.splitlines() == ["False False False False", "True False False False"]


def test_the_questions_take_a_path_a_model_or_an_analysis(examples):
    path = examples / "decoder.onnxtxt"
    for model in (path, str(path), onnx.load(path), api.infer(path)):
        assert str(api.facts(model, "present")["present"]) == "float32[batch, past + seq, 16]"
        assert api.prove(model, "present[1] == past + seq").verdict == "proved"
        assert api.solve(model, "past == 500", largest=True).sizes["seq"] == 12
        assert api.why(model, "present[1]")[-1].claim.endswith("past + seq")
    assert api.prove(path, "present[0] == 1", sizes={"batch": 1}).verdict == "proved"
    with pytest.raises(api.UsageError, match="'sizes'"):
        api.prove(api.infer(path), "present[0] == 1", sizes={"batch": 1})


def test_one_string_is_one_filter():
    model = parse("g (float[batch] x) => (y) { t = Relu(x) y = Shape(t) }")
    assert list(api.facts(model, op_types="Relu")) == ["t"]
    assert list(api.facts(model, symbols="batch", op_types=["Relu", "Shape"])) == ["t"]


def test_nearest_sizes_as_text(examples):
    analysis = api.infer(examples / "detector.onnxtxt")
    expected = api.solve(analysis, nearest={"height": 700, "width": 500}).sizes
    assert api.solve(analysis, nearest="700x500").sizes == expected
    assert api.solve(analysis, nearest="height=700,width=500").sizes == expected


def test_an_array_for_an_input_gives_its_shape_and_not_its_value():
    model = parse("g (float[N,M] x, int64[2] s) => (y) { y = Reshape(x, s) }")
    arrays = {"x": np.zeros((2, 6), np.float32), "s": np.array([3, 4])}
    analysis = api.infer(model, inputs=arrays)
    assert [str(analysis.fact(name)) for name in arrays] == ["float32[2, 6]", "int64[2]"]
    stated = api.infer(model, facts=arrays)
    assert stated.fact("y").dims == session(model).run(None, arrays)[0].shape


def test_a_large_array_as_a_fact():
    model = parse("g (float[N,M] x) => (y) { y = Transpose(x) }")
    assert api.infer(model, facts={"x": np.ones((300, 500), np.float32)}).fact("y").dims == (500, 300)


def test_arrays_restrict_a_rewrite_and_a_verification(examples):
    before, after = (onnx.load(examples / "validating" / f"{name}.onnxtxt") for name in ("original", "unsliced"))
    inputs = {"x": np.zeros((1, 9, 2), np.float32)}
    assert api.verify(before, after).verdict == "refuted"
    assert api.verify(before, after, inputs=inputs).verdict == "proved"
    assert "Slice" not in api.rewrite(before, inputs=inputs).after


def test_infer_shapes_takes_a_path(examples):
    path = examples / "detector.onnxtxt"
    assert api.infer_shapes(path) == api.infer_shapes(onnx.load(path)) != onnx.load(path)


def test_a_counterexample_prints_briefly_and_is_saved(examples, tmp_path):
    before, after = (onnx.load(examples / "validating" / f"{name}.onnxtxt") for name in ("original", "unsliced"))
    found = api.verify(before, after).counterexample
    assert f"frames={found.sizes['frames']}" in repr(found) and len(repr(found)) < 120
    found.save(tmp_path / "inputs.npz")
    assert np.array_equal(np.load(tmp_path / "inputs.npz")["x"], found.inputs["x"])


def test_rules_are_proved_by_name_or_as_they_are():
    wrong = api.rule(api.Call("Neg", api.Any("x")), name="wrong", registered=False)(lambda m, new: m["x"])
    seen = []
    proofs = api.prove_rules("merge_transposes", wrong, instances=5, progress=seen.append)
    assert [(proof.rule, bool(proof)) for proof in proofs] == [("merge_transposes", True), ("wrong", False)]
    assert seen == list(proofs) and not proofs and proofs.verdict == "refuted"
    extent = f"proved on {proofs[0].proved} instances, up to rank {max(proofs[0].coverage.ranks)}"
    assert repr(proofs) == f"<RuleProofs 1 of 2 rules {extent}; 1 refuted>"
    assert repr(proofs[0]) == f"<RuleProof merge_transposes: {extent}; exact>"
    with pytest.raises(api.UsageError):
        api.prove_rules("dead_code")


def test_json_is_that_of_the_commands(factoid, examples):
    def printed(*words):
        return json.loads(factoid(*words, "--json").stdout)

    squares = examples / "squares.onnxtxt"
    pair = [examples / "validating" / f"{name}.onnxtxt" for name in ("original", "unsliced")]
    assert api.to_json(api.infer(squares)) == printed("infer", squares)
    assert api.to_json(api.verify(*map(onnx.load, pair))) == printed("verify", *pair)
    result = api.rewrite(squares, prove="strict", check=True)
    assert api.to_json(result) | {"written": None} == printed("rewrite", squares, "--prove=strict", "--check")
    proofs = api.prove_rules("merge_transposes", instances=3)
    assert api.to_json(proofs) == printed("rules", "merge_transposes", "--prove", "--instances", 3)


def test_json_of_check_free_and_extract_is_that_of_the_commands(factoid, examples, tmp_path):
    def printed(*words):
        return json.loads(factoid(*words, "--json").stdout)

    frozen, target = examples / "checking" / "frozen.onnxtxt", tmp_path / "out.onnx"
    assert api.to_json(api.check(frozen)) == printed("check", frozen)
    assert api.to_json(api.free(frozen)) == printed("free", frozen, "-o", target)
    part = api.to_json(api.extract(frozen, to=["pooled"]))
    assert part["tensors"]["pooled"]["shape"][1:] == [2, 1, 1]
    assert part | {"written": None} == printed("extract", frozen, "--to", "pooled")


def test_reports_are_those_of_the_commands(factoid, examples, tmp_path):
    squares, own, printed = examples / "squares.onnxtxt", tmp_path / "own.html", tmp_path / "printed.html"
    api.write_report(squares, own)
    factoid("infer", squares, "--report", printed)
    assert own.read_text() == printed.read_text()
    api.write_report(api.rewrite(squares), own, title=squares.name)
    factoid("rewrite", squares, "--report", printed)
    assert own.read_text() == printed.read_text()


def test_a_report_does_not_overwrite_its_model(tmp_path):
    onnx.save(parse("g (float[N] x) => (y) { y = Relu(x) }"), path := tmp_path / "model.onnx")
    with pytest.raises(api.UsageError, match="overwrite"):
        api.write_report(path, path)


def test_verify_finds_the_external_data_of_each_path(tmp_path):
    def write(folder, first_weight):
        weights = np.arange(4096, dtype=np.float32).reshape(64, 64)
        weights[0, 0] = first_weight
        model = parse("g (float[N,64] x) => (y) { y = MatMul(x, w) }")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        (tmp_path / folder).mkdir()
        onnx.save(model, tmp_path / folder / "model.onnx", save_as_external_data=True, location="weights")
        return tmp_path / folder / "model.onnx"

    first, same, other = write("first", 0), write("same", 0), write("other", 9000)
    outcome = api.verify(first, str(same))
    assert outcome and not outcome.assumes
    assert api.verify(first, other).verdict == "refuted"
