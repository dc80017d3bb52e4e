"""`factoid check`: exit statuses, JSON, and remedies that work as they are printed."""

import json
import shlex

import onnx
import pytest

from infer.graph.files import load
from tests.oracle import parse

TABLE = "g (float[1,seq] x) => (y) <float[1,5] p = {1, 2, 3, 4, 5}> { y = Add(x, p) }"
STALE = "g (float[n,4] x) => (float[1,4] y) { y = Relu(x) }"
FILLED = "g (float[n,4] x) => (float[n,4] y) { s = Shape(x)  z = ConstantOfShape(s)  y = Add(x, z) }"
PICKED = "g (float[1,4] x) => (int64[2,?] y) { r = Relu(x)  y = NonZero(r) }"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("frozen", []),
        ("mixed", []),
        (TABLE, []),
        (STALE, []),
        (FILLED, ["--forbid", "Shape"]),
        (PICKED, ["--forbid", "NonZero"]),
    ],
    ids=["frozen", "mixed", "table", "stale", "shape", "nonzero"],
)
def test_what_a_remedy_writes_passes(factoid, examples, tmp_path, monkeypatch, source, options):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "it's $HOME; a model.onnx"
    onnx.save(parse(source) if " " in source else load(examples / f"checking/{source}.onnxtxt"), path)
    done = factoid("check", path, *options)
    assert done.exit_code == 1
    remedy = json.loads(factoid("check", path, *options, "--json").stdout)["findings"][0]["remedy"]
    assert f"remedy: {remedy}" in done.stdout
    words = shlex.split(remedy)[1:]
    assert factoid(*words).exit_code == 0
    assert factoid("check", words[-1], *options).exit_code == 0


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["decoder.onnxtxt"], 0),
        (["decoder.onnxtxt", "--assume", "seq <= 2048"], 1),
        (["decoder.onnxtxt", "--assume", "seq <= 2048", "--accept", "refused-size"], 0),
        (["decoder.onnxtxt", "--assume", "seq < 0"], 2),
        (["decoder.onnxtxt", "--accept", "everything"], 2),
        (["custom_operator.onnxtxt"], 3),
        (["custom_operator.onnxtxt", "--accept", "unknown-operator:com.example::*"], 0),
    ],
)
def test_exit_status(factoid, examples, words, status):
    assert factoid("check", examples / words[0], *words[1:]).exit_code == status


def test_it_loads_neither_the_rewriter_nor_a_runtime(python, examples):
    script = (
        "import sys, factoid; factoid.check(sys.argv[1]); print({'rewrite', 'onnxruntime', 'z3'} & set(sys.modules))"
    )
    assert python("-c", script, examples / "checking/frozen.onnxtxt").stdout == "set()\n"
