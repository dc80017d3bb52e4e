"""`factoid extract`: its arguments, what it prints, and the files that it writes."""

import json
import shutil
import tracemalloc

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from bench.models import save_wide_layers
from rewrite.extracting import extract


@pytest.mark.parametrize(
    "words",
    [
        "MODEL --from eighth active --to joined boxes",
        "MODEL --from eighth --from active --to joined --to boxes",
        "MODEL --from=eighth active --to=joined,boxes",
        "--from down2 act --to skip flatten MODEL",
        "--from eighth active MODEL --to joined boxes",
        "--set batch=1 --from eighth active --to joined boxes -- MODEL",
    ],
)
def test_lists_of_tensors_as_people_type_them(factoid, examples, words):
    done = factoid("extract", "--json", *[examples / "detector.onnxtxt" if w == "MODEL" else w for w in words.split()])
    data = json.loads(done.stdout)
    assert (data["inputs"], data["outputs"]) == (["eighth", "active", "head"], ["joined", "boxes"])
    assert (data["side_inputs"], data["nodes"], data["written"]) == (["head"], 4, None)
    assert data["tensors"]["joined"]["shape"][1:] == [16, "height_div_4", "width_div_4"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--from --to y", "--from needs the name"),
        ("--to nothing", "no tensor is named 'nothing'"),
        ("", "--from, --to"),
    ],
)
def test_bad_usage_writes_nothing(factoid, examples, tmp_path, words, message):
    done = factoid("extract", examples / "cutout.onnxtxt", "-o", tmp_path / "part.onnx", *words.split())
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_a_part_does_not_take_the_place_of_its_model(factoid, weighted, contents):
    before = contents(weighted.parent)
    for target in before:
        assert factoid("extract", weighted, "--to", "a", "-o", target).exit_code == 2
    with pytest.raises(ValueError, match="would overwrite the model"):
        extract(weighted, to="a").save(weighted)
    assert contents(weighted.parent) == before


@pytest.mark.parametrize("place", ["plain/tail.onnx", "tail.onnx"])
def test_only_the_bytes_that_are_needed_are_written(factoid, weighted, tmp_path, place):
    assert factoid("extract", weighted, "--from", "t", "-o", tmp_path / place).exit_code == 0
    assert (tmp_path / f"{place}.data").read_bytes() == np.array([-1, 3], np.int64).tobytes()
    (y,) = ort.InferenceSession(onnx.load(tmp_path / place).SerializeToString()).run(None, {"t": np.ones((2, 6), "f")})
    assert y.shape == (4, 3)


def test_missing_weights_are_named_as_the_model_names_them(factoid, weighted, tmp_path):
    away = shutil.move(weighted.with_name("model.onnx_data"), tmp_path / "away")
    done = factoid("extract", weighted, "--from", "b", "--to", "t", "-o", tmp_path / "part.onnx")
    assert done.exit_code == 0
    assert "'model.onnx_data' is missing" in done.stderr
    shutil.move(away, tmp_path / "model.onnx_data")
    (weights,) = onnx.load(tmp_path / "part.onnx").graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(weights), np.random.default_rng(0).random((300, 6), "f"))


def test_no_weight_is_held_in_memory_whole(tmp_path):
    side = 1500
    save_wide_layers(tmp_path / "model.onnx", side, 2, external=True)
    tracemalloc.start()
    try:
        extract(tmp_path / "model.onnx", "Tanh_2").save(tmp_path / "tail.onnx")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (tmp_path / "tail.onnx.data").read_bytes() == (tmp_path / "model.data").read_bytes()[4 * side * side :]
    assert peak < 4 * side * side


def test_the_example(python, examples):
    assert python(examples / "extracting.py").stdout == f"{(1, 5, (64 // 4) * (96 // 4))}\n"
