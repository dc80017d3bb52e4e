import os
import stat

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

import infer
from infer.graph import files, weights
from tests.oracle import parse

X = np.ones((2, 300), "f")


def stored_outside(folder, seed=0):
    """A model whose weights, and whose Reshape target, are in `folder/weights.bin`."""
    model = parse("g (float[n,300] x) => (float[?,?] y) { t = MatMul(x, w)  y = Reshape(t, target) }")
    arrays = {"w": np.random.default_rng(seed).random((300, 6), "f"), "target": np.array([-1, 3])}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    return folder / "m.onnx", (X @ arrays["w"]).reshape(-1, 3)


def result_of(path):
    model = onnx.load(path)
    return ort.InferenceSession(model.SerializeToString()).run(None, {"x": X})[0]


@pytest.mark.parametrize("suffix", [".onnx", ".onnxtxt", ".textproto", ".json"])
def test_each_format_is_written_and_read(tmp_path, examples, suffix):
    analysis = infer.analyze(examples / "detector.onnxtxt")
    analysis.save(tmp_path / f"out{suffix}")
    assert infer.analyze(tmp_path / f"out{suffix}").fact("boxes") == analysis.fact("boxes")


def test_text_as_windows_saves_it(tmp_path, examples):
    text = (examples / "detector.onnxtxt").read_text()
    (tmp_path / "M.ONNXTXT").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert files.load(tmp_path / "M.ONNXTXT") == files.load(examples / "detector.onnxtxt")


def test_small_external_constants_are_read_and_absent_ones_are_unknown(tmp_path):
    path, expected = stored_outside(tmp_path)
    assert str(infer.analyze(path).fact("y")) == "float32[2*n, 3]"
    (tmp_path / "weights.bin").unlink()
    analysis = infer.analyze(path)
    assert str(analysis.fact("t")) == "float32[n, 6]"
    assert analysis.fact("y").matches(expected, {"n": 2})


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_data_outside_the_models_folder_is_neither_read_nor_copied(tmp_path, how):
    path, _ = stored_outside(tmp_path)
    model, inner = files.load(path), tmp_path / "inner"
    inner.mkdir()
    (inner / "link.bin").symlink_to(tmp_path / "weights.bin")
    location = {"relative": "../weights.bin", "absolute": str(tmp_path / "weights.bin"), "link": "link.bin"}[how]
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    (inner / "m.onnx").write_bytes(model.SerializeToString())
    analysis = infer.analyze(inner / "m.onnx")
    assert analysis.fact("target").concretize() is None
    (tmp_path / "out").mkdir()
    assert "outside" in analysis.save(tmp_path / "out" / "m.onnx")[0]
    assert os.listdir(tmp_path / "out") == ["m.onnx"]


def test_a_model_in_another_folder_finds_its_weights_and_spares_those_already_there(tmp_path):
    (path, expected), (other, others) = stored_outside(tmp_path / "a"), stored_outside(tmp_path / "b", seed=1)
    for _ in range(2):
        assert not infer.analyze(path).save(tmp_path / "b" / "copy.onnx")
    np.testing.assert_allclose(result_of(tmp_path / "b" / "copy.onnx"), expected, rtol=1e-5)
    np.testing.assert_allclose(result_of(other), others, rtol=1e-5)
    assert len(os.listdir(tmp_path / "b")) == 4


def test_writing_over_the_input_keeps_its_weights_and_its_mode(tmp_path):
    path, expected = stored_outside(tmp_path)
    path.chmod(0o640)
    infer.analyze(path).save(path)
    np.testing.assert_allclose(result_of(path), expected, rtol=1e-5)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    with pytest.raises(infer.ModelError, match="holds the model's weights"):
        infer.analyze(path).save(tmp_path / "weights.bin")
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "weights.bin"]


@pytest.mark.parametrize(
    "fault",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))",
        "os.fsync = lambda _: os.kill(os.getpid(), 9)",
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_old_model_whole(tmp_path, python, fault):
    path, _ = stored_outside(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    done = python("-c", f"import os, infer; from factoid.main import main; {fault}; main()", "infer", path, "-o", path)
    assert done.returncode in (2, -9)
    assert "Traceback" not in done.stderr
    assert {file: file.read_bytes() for file in before} == before


def test_a_model_too_large_for_one_file_gets_external_data(tmp_path, monkeypatch):
    path, expected = stored_outside(tmp_path)
    monkeypatch.setattr(weights, "MAX_INLINE_BYTES", 2000)
    files.save(onnx.load(path), tmp_path / "big.onnx")
    assert (tmp_path / "big.onnx").stat().st_size < 2000
    np.testing.assert_allclose(result_of(tmp_path / "big.onnx"), expected, rtol=1e-5)
