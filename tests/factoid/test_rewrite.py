"""`factoid rewrite` and `factoid rules`, and the example rules."""

import json

import onnx
import pytest

from rewrite.driver import registry
from tests.rewrite.harness import ops, parse


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.registered()
    monkeypatch.setattr(registry, "_STEPS", dict(registry._STEPS))


@pytest.fixture
def squares(examples):
    return examples / "squares.onnxtxt"


def test_it_writes_the_model_and_says_what_it_did(factoid, squares, tmp_path):
    done = factoid("rewrite", squares, "-o", tmp_path / "out.onnx", "--check", "--report", tmp_path / "page.html")
    assert done.exit_code == 0
    assert ops(onnx.load(tmp_path / "out.onnx")) == ["Slice", "Pow", "Reshape"]
    for text in ("Nodes: 8 -> 3", "constant_reshape_target", "Check: same"):
        assert text in done.stdout
    assert "remove_cast" in (tmp_path / "page.html").read_text()


def test_a_rule_of_ones_own_fires(factoid, squares, examples):
    data = json.loads(factoid("rewrite", squares, "--plugin", examples / "own_rule.py", "--check", "--json").stdout)
    assert data["after"] == {"Slice": 1, "Mul": 1, "Reshape": 1}
    assert data["check"]["verdict"] == "same"
    assert len({sizes["rows"] for sizes in data["check"]["sizes"]}) > 2


def test_the_re_check_stops_a_faulty_rule(factoid, squares, examples):
    done = factoid("rewrite", squares, "--plugin", examples / "faulty_rule.py")
    facts = "'kept' is float32[min(rows, 4096), 6], but its replacement is float32[rows, 6]"
    assert f"drop_long_slice at Slice node 'head': {facts}" in done.stdout


def test_the_faulty_rule_is_right_under_an_assumption_which_is_then_printed(factoid, squares, examples):
    done = factoid("rewrite", squares, "--plugin", examples / "faulty_rule.py", "--assume", "rows <= 100")
    assert "Rejected" not in done.stdout
    assert "assumes  rows <= 100" in done.stdout


def test_check_keeps_a_wrong_model_from_being_written(factoid, squares, tmp_path):
    plugin = tmp_path / "wrong.py"
    plugin.write_text("from rewrite import *\n@rule(Prim('Pow'))\ndef drop(m, new): return m.root.input(0)")
    done = factoid("rewrite", squares, "-o", tmp_path / "out.onnx", "--plugin", plugin, "--check")
    assert done.exit_code == 1
    assert "Check: different; 'y' was" in done.stdout
    assert not (tmp_path / "out.onnx").exists()


def test_check_tries_an_empty_cache(factoid, examples):
    data = json.loads(factoid("rewrite", examples / "decoder.onnxtxt", "--check", "--json").stdout)
    assert data["check"]["verdict"] == "same"
    assert 0 in [sizes["past"] for sizes in data["check"]["sizes"]]


def test_a_check_that_cannot_run_is_undecided(factoid, tmp_path):
    text = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]> g (float[N] x) => (float[N] y) { y = own.Op(x) }'
    onnx.save(parse(text), tmp_path / "model.onnx")
    done = factoid("rewrite", tmp_path / "model.onnx", "--check")
    assert (done.exit_code, "Check: undecided" in done.stdout) == (3, True)


def test_passes_skip_and_stop_after_choose_the_patches(factoid, squares):
    def fired(*words):
        return [patch["rule"] for patch in json.loads(factoid("rewrite", squares, "--json", *words).stdout)["patches"]]

    assert fired("--passes", "casts,constant_reshape_target") == ["remove_cast", "constant_reshape_target"]
    assert "remove_cast" not in fired("--skip", "casts")
    assert fired("--stop-after", 2) == fired()[:2]
    assert "remove_cast at Cast node 'same'" in factoid("rewrite", squares, "--stop-after", 1).stdout


def test_explain_names_the_node_and_the_part_of_the_pattern(factoid, squares):
    assert "Slice (inner) does not match 'x'" in factoid("rewrite", squares, "--explain", "merge_slices").stdout


@pytest.mark.parametrize("option", ["--passes", "--skip", "--explain"])
def test_an_unknown_name_is_bad_usage(factoid, squares, option):
    done = factoid("rewrite", squares, option, "merge_slice")
    assert (done.exit_code, "'merge_slices'" in done.stderr) == (2, True)


def test_rules_lists_rules_and_passes(factoid, examples):
    data = json.loads(factoid("rules", "--json", "--plugin", examples / "own_rule.py").stdout)
    assert len(data["rules"]) > 50
    assert {"name": "square_by_multiplying", "group": "user", "summary": "A square is a product."} in data["rules"]
    assert {"dead_code", "default"} <= {step["name"] for step in data["passes"]}
    listing = factoid("rules", "casts").stdout
    assert "merge_casts" in listing
    assert "merge_slices" not in listing


SWAPPING_PASS = """
import rewrite

@rewrite.model_pass
def swap(session):
    for node in session.model.graph.nodes:
        node.inputs.reverse()
    return True
"""


@pytest.mark.parametrize(
    ("operator", "verdict", "status"), [("Add", "proved", 0), ("Sub", "refuted", 1), ("own.Op", "unknown", 3)]
)
def test_strict_mode_ends_with_a_verdict_on_the_whole(factoid, tmp_path, operator, verdict, status):
    text = f"""<ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        g (float[N] x, float[N] z) => (float[N] y) {{ y = {operator}(x, z) }}"""
    onnx.save(parse(text), tmp_path / "in.onnx")
    (tmp_path / "swap.py").write_text(SWAPPING_PASS)
    words = "rewrite", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--plugin", tmp_path / "swap.py"
    done = factoid(*words, "--prove=strict")
    assert (done.exit_code, (tmp_path / "out.onnx").exists()) == (status, verdict != "refuted")
    assert f"Whole model: {verdict}; " in done.stdout
    data = json.loads(factoid(*words, "--prove=strict", "--json").stdout)
    assert (data["verification"]["verdict"], data["written"] is None) == (verdict, verdict == "refuted")


def test_a_stated_input_is_dropped_and_verify_reads_the_contract(factoid, tmp_path):
    source, target = tmp_path / "masked.onnxtxt", tmp_path / "out.onnx"
    source.write_text("""<ir_version: 10, opset_import: ["" : 21]>
        g (float[N] x, float[N] mask) => (float[N] y) { t = Mul(x, mask) y = Relu(t) }""")
    stated = "mask=float32[N] = all(1.0)"
    assert factoid("rewrite", source, "-o", target, "--input", stated, "--drop-input", "mask").exit_code == 0
    model = onnx.load(target)
    assert [value.name for value in model.graph.input] == ["x"]
    assert json.loads(factoid("verify", source, target, "--json").stdout)["from_contract"] == [stated]
    del model.metadata_props[:]
    onnx.save(model, target)
    assert factoid("verify", source, target).exit_code == 1
    assert factoid("verify", source, target, "--fact", stated).exit_code == 0
