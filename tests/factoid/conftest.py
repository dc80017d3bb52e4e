import hashlib
import os

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import numpy_helper

from tests.oracle import parse

WEIGHTS = np.random.default_rng(0).random((300, 6), "f")


@pytest.fixture
def weighted(tmp_path):
    """A model whose weights, and whose Reshape target, are in `model.onnx_data` beside it."""
    model = parse(
        "g (float[n,300] x) => (float[?,?] y) { a = Neg(x)  b = Neg(a)  t = MatMul(b, w)  y = Reshape(t, target) }"
    )
    arrays = {"w": WEIGHTS, "target": np.array([-1, 3])}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    (tmp_path / "plain").mkdir()
    path = tmp_path / "plain" / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="model.onnx_data", size_threshold=0)
    return path


@pytest.fixture
def cached(tmp_path, weighted):
    """The same as the Hugging Face cache keeps it."""
    blobs, folder = tmp_path / "models--a--b/blobs", tmp_path / "models--a--b/snapshots/0123abc/onnx"
    blobs.mkdir(parents=True), folder.mkdir(parents=True)
    for file in weighted.parent.iterdir():
        blob = blobs / hashlib.sha256(file.read_bytes()).hexdigest()
        blob.write_bytes(file.read_bytes())
        (folder / file.name).symlink_to(os.path.relpath(blob, folder))
    return folder / "model.onnx"


@pytest.fixture
def assert_runs():
    """Checks that onnx loads a written form of `weighted` with its data, and that it computes the product."""

    def check(path):
        x = np.random.default_rng(1).random((2, 300), "f")
        (y,) = ort.InferenceSession(onnx.load(path).SerializeToString()).run(None, {"x": x})
        np.testing.assert_allclose(y, (x @ WEIGHTS).reshape(-1, 3), rtol=1e-5)

    return check


@pytest.fixture
def contents():
    """All that is under a folder: where each link leads, and what each file holds."""
    return lambda folder: {
        path: path.readlink() if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if not path.is_dir() and "__pycache__" not in path.parts
    }
