"""`python -m bench speedup`."""

import re
import sys

import onnx
import pytest

import rewrite
from bench.__main__ import main

HEADER = '<ir_version: 10, opset_import: ["" : 18]> g (float[batch, seq, 64] x) => (float[batch, seq, 64] y)'
IDLE_CLAMPS = " ".join(f"a{at + 1} = Abs(a{at})" for at in range(100))
"""The runtime's optimizer keeps them, and a rewrite does not."""


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    (tmp_path / "clamps.onnxtxt").write_text(f"{HEADER} {{ a0 = Abs(x) {IDLE_CLAMPS} y = Neg(a100) }}")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["bench", "speedup", str(tmp_path), "--seconds", "0.1", *words])
        try:
            main()
        except SystemExit as stop:
            return stop.code, "".join(capsys.readouterr())
        return 0, "".join(capsys.readouterr())

    return run


def test_it_measures_the_work_that_a_rewrite_saves(bench):
    status, shown = bench()
    assert status == 0
    assert float(re.search(r"geometric mean x([\d.]+)", shown)[1]) > 2
    before, after = (int(size.replace(",", "")) for size in re.search(r"([\d,]+) -> +([\d,]+) bytes", shown).groups())
    assert after < before / 4
    assert "[1,128,64]" in shown


def test_a_size_is_set_in_the_models_that_have_it(bench, tmp_path):
    (tmp_path / "rows.onnxtxt").write_text(HEADER.replace("seq", "rows") + "{ y = Softmax(x) }")
    status, shown = bench("--set", "seq=7,batch=3")
    assert status == 0
    assert re.search(r"clamps.* \[3,7,64\]\nrows.* 0 of 1 Softmax .* \[3,128,64\]\n", shown)
    status, shown = bench("--set", "sqe=7")
    assert (status, "named sqe" in shown) == (2, True)


def test_a_rewrite_that_changes_the_results_gets_no_figure(bench, monkeypatch):
    wrong, run = onnx.parser.parse_model(f"{HEADER} {{ y = Abs(x) }}"), rewrite.run
    monkeypatch.setattr(rewrite, "run", lambda path: run(wrong))
    status, shown = bench()
    assert status == 1
    assert "the outputs differ" in shown
    assert "geometric mean" not in shown


def test_a_damaged_file_does_not_stop_the_others(bench, tmp_path):
    (tmp_path / "broken.onnx").write_bytes(b"")
    status, shown = bench("--set", "seq=2")
    assert status == 1
    assert re.search(r"broken.onnx +failed: .* is empty\n.*\n.*1 of 2 measured", shown)
