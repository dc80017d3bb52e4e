"""Models with custom operators: `--plugin` for their facts, and `--custom-ops` to run them.

The tests that run one use NegPos of onnxruntime-extensions, which splits a tensor into its negative and positive parts.
"""

import json

import onnx
import pytest

import factoid as api
from infer.kit.registry import RULES
from rewrite.driver import registry

PLUGIN = """
from factoid import Any, Call, op, rule

@op("NegPos", domain="ai.onnx.contrib")
def neg_pos(node):
    for output in node.outputs:
        node.same_type(node.input(0), output)
        node.same_shape(node.input(0), output)

@rule(Call("Relu", Call("ai.onnx.contrib::NegPos", Any(), name="negative", output=0)), examples='''
    <ir_version: 10, opset_import: ["" : 21, "ai.onnx.contrib" : 1]>
    g (float[N] x) => (float[N] y) { n, p = ai.onnx.contrib.NegPos(x) y = Relu(n) }''')
def wrongly_drop_relu(m, new):
    return m["negative"]
"""


@pytest.fixture
def library():
    return pytest.importorskip("onnxruntime_extensions").get_library_path()


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    registry.registered()
    monkeypatch.setattr(registry, "_STEPS", dict(registry._STEPS))
    (tmp_path / "plugin.py").write_text(PLUGIN)
    yield "--plugin", tmp_path / "plugin.py"
    RULES.pop(("ai.onnx.contrib", "NegPos"), None)


@pytest.fixture
def model(tmp_path):
    def write(nodes):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx"
        header = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.contrib" : 1]>'
        body = f"n, p = ai.onnx.contrib.NegPos(x) {nodes}"
        onnx.save(onnx.parser.parse_model(f"{header} g (float[N,3] x) => (float[?,?] y) {{ {body} }}"), path)
        return path

    return write


def test_verify_uses_the_facts_of_a_plugin(factoid, model, plugin):
    pair = model("y = Shape(n) "), model("y = Shape(x)")
    assert factoid("verify", *pair).exit_code == 3
    assert factoid("verify", *pair, *plugin).exit_code == 0


def test_verify_runs_custom_operators(factoid, model, library):
    pair = model("y = Identity(n)"), model("y = Identity(p)")
    assert "were not run" in factoid("verify", *pair).stdout
    done = factoid("verify", *pair, "--custom-ops", library, "--json")
    difference = json.loads(done.stdout)["counterexample"]["output"]
    assert done.exit_code == 1 and difference["before"] <= 0 <= difference["after"]


def test_the_check_runs_custom_operators(factoid, model, library, plugin):
    right, wrong = model("t = Identity(p) y = Abs(t)"), model("t = Relu(n) y = Exp(t)")
    assert factoid("rewrite", right, "--check", *plugin).exit_code == 3
    assert factoid("rewrite", right, "--check", *plugin, "--custom-ops", library).exit_code == 0
    assert factoid("rewrite", wrong, "--check", *plugin, "--custom-ops", library).exit_code == 1


def test_a_patch_on_a_custom_operator_is_refuted(factoid, model, library, plugin):
    words = "rewrite", model("t = Relu(n) y = Exp(t)"), "--prove", "--json", *plugin
    assert json.loads(factoid(*words).stdout)["proofs"]["refuted"] == 0
    assert json.loads(factoid(*words, "--custom-ops", library).stdout)["proofs"]["refuted"] == 1


def test_a_rule_on_a_custom_operator_is_refuted(factoid, library, plugin):
    words = "rules", "user", "--prove", "--instances", 3, *plugin
    assert factoid(*words).exit_code == 3
    assert factoid(*words, "--custom-ops", library).exit_code == 1


@pytest.mark.parametrize(("content", "message"), [(None, "there is no custom-operator"), (b"text", "cannot load")])
def test_a_bad_library_is_bad_usage(factoid, examples, tmp_path, content, message):
    squares, path = examples / "squares.onnxtxt", tmp_path / "ops.so"
    if content:
        path.write_bytes(content)
    for words in (
        ("verify", squares, squares),
        ("rewrite", squares, "--check"),
        ("rewrite", squares, "--prove"),
        ("rules", "merge_transposes", "--prove"),
    ):
        done = factoid(*words, "--custom-ops", path)
        assert done.exit_code == 2 and message in done.stderr, words
    with pytest.raises(api.UsageError, match=message):
        api.prove_rule(api.rules("merge_transposes")[0], custom_ops=str(path))


def test_a_shared_library_without_operators_is_bad_usage(examples):
    import numpy.random.bit_generator as other

    with pytest.raises(api.UsageError, match="cannot load"):
        api.rewrite(examples / "squares.onnxtxt", check=True, custom_ops=other.__file__)


def test_compare_runs_and_traces_with_a_library(factoid, model, library):
    pair = model("y = Identity(n)"), model("y = Neg(n)")
    assert factoid("compare", *pair).exit_code == 3
    done = factoid("compare", *pair, "--custom-ops", library, "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout)["growth"][0]["relative"] == pytest.approx(2)
