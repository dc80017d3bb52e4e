"""How a computed target is written once it is a constant."""

import pytest
from onnx import numpy_helper

from tests.rewrite.harness import fires


@pytest.mark.parametrize(
    ("dims", "kept", "tail", "target"),
    [
        ("B,5,6", 2, "2,3", [-1, 5, 2, 3]),
        ("4,S,6", 2, "2,3", [4, -1, 2, 3]),
        ("B,S,6", 2, "2,3", [0, 0, 2, 3]),
        ("4,5,6", 1, "10,3", [4, 10, 3]),
    ],
)
def test_a_single_free_dim_is_left_for_the_runtime_to_work_out(dims, kept, tail, target):
    model = f"""(float[{dims}] x) => (float[] y) <int64[2] tail = {{{tail}}}>
        {{ head = Shape<end={kept}>(x) s = Concat<axis=0>(head, tail) y = Reshape(x, s) }}"""
    (stored,) = fires("constant_reshape_target", model, leaves="Reshape").model.graph.initializer
    assert numpy_helper.to_array(stored).tolist() == target
