"""`factoid rewrite --static`."""

import json
import shlex

import onnx
import pytest

from tests.rewrite.static.judging import assert_static


@pytest.fixture
def recurrent(examples):
    return examples / "recurrent.onnxtxt"


def test_an_open_size_writes_nothing_and_its_remedy_works(factoid, recurrent, tmp_path):
    words = ["rewrite", recurrent, "--static", "--json", "-o", tmp_path / "static.onnx"]
    done = factoid(*words)
    data = json.loads(done.stdout)
    assert (done.exit_code, data["written"], list(tmp_path.iterdir())) == (1, None, [])

    done = factoid(*words, *shlex.split(data["open_parts"][0]["remedy"]), "--report", tmp_path / "page.html")
    assert (done.exit_code, json.loads(done.stdout)["open_parts"]) == (0, [])
    assert_static(onnx.load(tmp_path / "static.onnx"))


def test_a_branch_on_data_that_stays_is_counted(factoid, tmp_path):
    (tmp_path / "model.onnxtxt").write_text("""<ir_version: 10, opset_import: ["" : 18]>
        g (float[2] x, bool c) => (float[2] y) { y = If(c) <then_branch = p () => (float[2] u) { u = Neg(x) },
            else_branch = q () => (float[2] v) { v = Exp(x) }> }""")
    done = factoid("rewrite", tmp_path / "model.onnxtxt", "--static")
    assert (done.exit_code, "control flow on data stays: 1 If" in done.stdout) == (0, True)


def test_the_limit_on_unrolling_needs_static(factoid, recurrent):
    assert factoid("rewrite", recurrent, "--max-unroll", 5).exit_code == 2
