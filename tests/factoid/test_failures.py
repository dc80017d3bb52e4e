"""Exit status 1 is a finding, so no failure may give it."""

import json
import os
import subprocess

import onnx
import pytest
from onnx import TensorProto

from tests.oracle import parse

REFUTED = ("prove", "detector.onnxtxt", "height % 8 == 0")
CONFLICT = ("infer", "detector.onnxtxt", "--set", "height=100")
PRINTING = [("--help",), ("--version",), ("infer", "--help"), REFUTED, (*REFUTED, "--json"), (*CONFLICT, "--json")]


@pytest.fixture
def with_stream(python, examples):
    """Runs the command with one of its descriptors closed, full, or a pipe that nobody reads."""

    def run(descriptor, state, *words):
        def prepare():
            if state == "closed":
                os.close(descriptor)
            else:
                os.dup2(os.open("/dev/full", os.O_WRONLY) if state == "full" else os.pipe()[1], descriptor)

        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return python("-m", "factoid", *words, cwd=examples, preexec_fn=prepare, **streams)

    return run


@pytest.mark.parametrize(("state", "message"), [("closed", "not open"), ("full", "No space left")])
@pytest.mark.parametrize("words", PRINTING)
def test_a_result_that_cannot_be_printed_gives_2(with_stream, words, state, message):
    done = with_stream(1, state, *words)
    assert done.returncode == 2
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("words", [("--help",), (*CONFLICT, "--json"), ("infer", "squares.onnxtxt", "-o", "/dev/fd/1")])
def test_a_reader_that_goes_away_gives_141(with_stream, words):
    done = with_stream(1, "unread", *words)
    assert done.returncode == 141
    assert "error" not in done.stderr.lower()


@pytest.mark.parametrize("state", ["closed", "full"])
@pytest.mark.parametrize(
    ("words", "status"),
    [(("infer", "custom_operator.onnxtxt"), 0), (CONFLICT, 1), (("infer", "missing.onnx"), 2), (("--nothing",), 2)],
)
def test_the_status_does_not_depend_on_standard_error(with_stream, words, status, state):
    done = with_stream(2, state, *words)
    assert done.returncode == status
    assert bool(done.stdout) == (status == 0)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("ZeroDivisionError('oh')", "unexpected ZeroDivisionError: oh"),
        ("RecursionError()", "unexpected RecursionError"),
        ("MemoryError()", "out of memory"),
        ("EOFError()", "unexpected EOFError"),
        ("SystemExit(1)", "unexpected SystemExit: 1"),
        ("click.Abort()", "Abort"),
    ],
)
def test_any_exception_gives_2_and_a_message(python, examples, tmp_path, failure, message):
    source = f"import click, infer\ndef fail(*args, **kwargs):\n    raise {failure}\ninfer.analyze = fail\n"
    (tmp_path / "faulty.py").write_text(source)
    done = python("-m", "factoid", "infer", examples / "squares.onnxtxt", "--plugin", tmp_path / "faulty.py", "--json")
    assert (done.returncode, done.stderr) == (2, f"error: {json.loads(done.stdout)['error']['message']}\n")
    assert message in done.stderr


def test_a_plugin_that_exits_is_named_with_its_line(factoid, examples, tmp_path):
    (tmp_path / "rules.py").write_text("import sys\nsys.exit(1)\n")
    done = factoid("infer", examples / "squares.onnxtxt", "--plugin", tmp_path / "rules.py")
    assert done.exit_code == 2
    assert "rules.py, line 2: SystemExit" in done.stderr


@pytest.mark.parametrize("rank", [65, 129])
def test_a_constant_of_a_rank_that_numpy_lacks_has_a_shape_and_no_data(factoid, tmp_path, rank):
    model, path = parse("g (float[1] x) => (y) { d = Cast <to = 1> (c)  y = Add(x, d) }"), tmp_path / "m.onnx"
    model.graph.initializer.add(name="c", data_type=TensorProto.FLOAT16, dims=[1] * rank, raw_data=b"\0\x3c")
    onnx.save(model, path)
    assert json.loads(factoid("facts", path, "c", "--json").stdout)["tensors"]["c"]["shape"] == [1] * rank
    done = factoid("verify", path, path)
    assert done.exit_code == 2
    assert f"tensor 'c' has rank {rank}" in done.stderr


def ones(rank):
    return f"[{','.join('1' * rank)}]"


def saved(tmp_path, text):
    onnx.save(parse(text), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("words", ["infer", "facts", "why y", "solve", "rewrite --check --prove"])
@pytest.mark.parametrize("option", [None, "--input", "--fact"])
def test_a_rank_past_the_limit_is_refused(factoid, tmp_path, words, option):
    model = saved(tmp_path, f"g (float{'[]' if option else ones(129)} x) => (y) {{ y = Neg(x) }}")
    command, *rest = words.split()
    done = factoid(command, model, *rest, *([option, f"x={ones(129)}"] if option else []))
    assert done.exit_code == 2
    assert "'x' is said to have rank 129" in done.stderr


def test_a_declaration_past_the_limit_fills_no_gap(factoid, tmp_path):
    model = saved(tmp_path, f"g (float[n] x) => (float{ones(129)} y) {{ y = my.Thing(x) }}")
    assert json.loads(factoid("infer", model, "--json").stdout)["tensors"]["y"] == {"dtype": "float32", "shape": None}


def test_an_input_that_no_array_can_feed_is_not_run(factoid, tmp_path):
    model = saved(tmp_path, f"g (float{ones(65)} x) => (y) {{ a = Neg(x)  y = Neg(a) }}")
    done = factoid("rewrite", model, "--check")
    assert done.exit_code == 3
    assert "has rank 65" in done.stdout
    assert factoid("verify", model, model).exit_code == 0


def test_a_constant_may_have_the_highest_rank_of_an_array(factoid, tmp_path):
    model = saved(tmp_path, f"g (float[1] x) => (y) <float{ones(64)} c = {{2}}> {{ d = Neg(c)  y = Add(x, d) }}")
    assert factoid("rewrite", model, "--check", "--prove=strict").exit_code == 0
