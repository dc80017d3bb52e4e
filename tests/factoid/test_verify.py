"""`factoid verify`."""

import json

import numpy as np
import onnx
import pytest

from tests.oracle import parse, session


@pytest.fixture
def files(examples):
    return [examples / "validating" / f"{name}.onnxtxt" for name in ("original", "folded", "unsliced")]


@pytest.fixture
def written(tmp_path):
    def write(*texts):
        paths = [tmp_path / f"{at}.onnx" for at in range(len(texts))]
        for text, path in zip(texts, paths):
            onnx.save(parse(text), path)
        return paths

    return write


def test_a_proof_states_its_rounding(factoid, files):
    done = factoid("verify", files[0], files[1], "--json")
    data = json.loads(done.stdout)
    assert (done.exit_code, data["verdict"], data["equality"], data["rounding"]) == (0, "proved", "rounded", 2**-20)


def test_saved_inputs_show_the_difference(factoid, files, tmp_path):
    done = factoid("verify", files[0], files[2], "--json", "--save-inputs", tmp_path / "in.npz")
    found, inputs = json.loads(done.stdout)["counterexample"], dict(np.load(tmp_path / "in.npz"))
    assert done.exit_code == 1
    assert inputs["x"].shape == (found["sizes"]["batch"], found["sizes"]["frames"], 2)
    before, after = (session(parse(path.read_text())).run(None, inputs)[0] for path in (files[0], files[2]))
    assert before.shape != after.shape


@pytest.mark.parametrize(
    "option", [("--assume", "frames <= 4096"), ("--set", "frames=9"), ("--input", "x=float32[1,9,2]")]
)
def test_options_restrict_the_sizes(factoid, files, option):
    assert factoid("verify", files[0], files[2], *option).exit_code == 0


def test_undecided(factoid, written, tmp_path):
    paths = written(*[f"g (float[N,M] x) => (y) {{ t = {op}(x) y = Hardmax(t) }}" for op in ("Hardmax", "Identity")])
    done = factoid("verify", *paths, "--save-inputs", tmp_path / "in.npz")
    assert done.exit_code == 3 and done.stdout.startswith("unknown: ") and "region" in done.stdout
    assert not (tmp_path / "in.npz").exists()


def test_values_that_json_lacks_and_awkward_input_names(factoid, written, tmp_path):
    paths = written(*[f"g (float[N] file) => (y) {{ y = {op}(file) }}" for op in ("Log", "Abs")])
    done = factoid("verify", *paths, "--assume", "N >= 9", "--json", "--save-inputs", tmp_path / "in.npz")
    found = json.loads(done.stdout)["counterexample"]["output"]
    assert found["after"] == pytest.approx(abs(np.load(tmp_path / "in.npz")["file"][tuple(found["index"])]))
    paths = written(*[f"g (float[N] x) => (y) {{ a = Abs(x) t = {op}(a) y = Sqrt(t) }}" for op in ("Neg", "Abs")])
    assert json.loads(factoid("verify", *paths, "--json").stdout)["counterexample"]["output"]["before"] == "nan"


@pytest.mark.parametrize(
    "words, message",
    [
        (["missing.onnx"], "cannot read"),
        ([1, "--assume", "time < 3"], "time"),
        ([2, "--save-inputs", "."], "cannot write"),
    ],
)
def test_bad_usage(factoid, files, words, message):
    done = factoid("verify", files[0], *[files[word] if isinstance(word, int) else word for word in words])
    assert done.exit_code == 2 and message in done.stderr
