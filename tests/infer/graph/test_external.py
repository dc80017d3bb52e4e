"""External data whose length is not given."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto

from infer import ModelError
from infer.graph import read_array
from tests.oracle import parse

DATA = bytes.fromhex("0000803f 000000c0  21f307  003c 00c0  0100 ff")
STORED = [
    (TensorProto.FLOAT, [2], None, [1, -2]),
    (TensorProto.FLOAT, [], 4, -2),
    (TensorProto.INT4, [5], 8, [1, 2, 3, -1, 7]),
    (TensorProto.UINT4, [2, 2], 8, [[1, 2], [3, 15]]),
    (TensorProto.FLOAT16, [2], 11, [1, -2]),
    (TensorProto.BOOL, [2], 15, [True, False]),
    (TensorProto.INT8, [0], 4, []),
]


def stored(folder, dtype, dims, **entries):
    (folder / "data").write_bytes(DATA)
    tensor = TensorProto(name="w", data_type=dtype, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "data", **entries}.items():
        if value is not None:
            tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.mark.parametrize(("dtype", "dims", "offset", "values"), STORED)
def test_the_length_follows_from_type_and_dims(tmp_path, dtype, dims, offset, values):
    assert read_array(stored(tmp_path, dtype, dims, offset=offset), tmp_path).astype(float).tolist() == values


@pytest.mark.parametrize("length", [None, 0])
def test_the_runtime_reads_the_same(tmp_path, length):
    model = parse("g () => (float[1] y) { y = Identity(w) }")
    model.graph.initializer.append(tensor := stored(tmp_path, TensorProto.FLOAT, [1], offset=4, length=length))
    onnx.save(model, tmp_path / "m.onnx")
    np.testing.assert_equal(read_array(tensor, tmp_path), ort.InferenceSession(tmp_path / "m.onnx").run(None, {})[0])


@pytest.mark.parametrize(
    ("dtype", "message"), [(TensorProto.DOUBLE, "has 18 bytes, and so not 24"), (TensorProto.STRING, "not given")]
)
def test_a_file_that_cannot_hold_the_tensor_is_an_error(tmp_path, dtype, message):
    with pytest.raises(ModelError, match=message):
        read_array(stored(tmp_path, dtype, [3]), tmp_path)
