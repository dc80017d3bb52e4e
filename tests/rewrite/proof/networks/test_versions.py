"""One operator, written in other opsets or with other attributes."""

from itertools import combinations

import numpy as np
import pytest
from onnx import defs

from rewrite.proof import verify
from rewrite.proof.semantics import first_equal_version
from tests.oracle import session
from tests.rewrite.proof.audit import unaided
from tests.rewrite.proof.pairs import model

IMAGE = "float[1,2,3,4] x"
RESIZING = {"k": ("float[4]", "1, 1, 2, 2"), "s": [1, 2, 6, 8], "t": [6, 8], "odd": ("float[4]", "1, 1, 2.1, 2.1")}
ASYMMETRIC = 'coordinate_transformation_mode="asymmetric"'


def resizings(mode):
    if mode != "cubic":
        yield f'Upsample<mode="{mode}">(x, k)', 9
        yield f'Resize<mode="{mode}">(x, k)', 10
    yield f'Resize<mode="{mode}", {ASYMMETRIC}, nearest_mode="floor">(x, "", "", s)', 13
    yield f'Resize<mode="{mode}", {ASYMMETRIC}, nearest_mode="ceil">(x, "", k)', 13
    yield f'Resize<mode="{mode}">(x, "", k)', 13
    yield f'Resize<mode="{mode}", axes=[2,3], cubic_coeff_a=-0.5>(x, "", "", t)', 19
    yield f'Resize<mode="{mode}">(x, "", odd)', 19
    yield f'Resize<mode="{mode}", coordinate_transformation_mode="align_corners">(x, "", k)', 19


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizings_that_are_proved_equal_give_the_same(mode):
    models = [model(IMAGE, f"y = {text}", opset, **RESIZING) for text, opset in resizings(mode)]
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 2, 3, 4)).astype(np.float32)}
    results = [session(entry).run(None, feeds)[0] for entry in models]
    proved = [(a, b) for a, b in combinations(range(len(models)), 2) if unaided(models[a], models[b])]
    assert all(np.allclose(results[a], results[b], atol=1e-6) for a, b in proved)
    assert len(proved) >= {"nearest": 10, "linear": 7, "cubic": 1}[mode]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample_equals_resize_at_any_size_that_a_float_holds(mode):
    written = f'y = Resize<mode="{mode}", {ASYMMETRIC}, nearest_mode="floor">(x, "", k)'
    inputs, upsampled = "float[B,2,H,W] x", f'y = Upsample<mode="{mode}">(x, k)'
    before, after = model(inputs, upsampled, 9, **RESIZING), model(inputs, written, 19, **RESIZING)
    assert verify(before, after, assume="B >= 1 and H >= 1 and W >= 1")


LSTM = "float[S,2,3] x, float[1,8,3] w, float[1,8,2] r"


@pytest.mark.parametrize("fill, is_equal", [(0, True), (1, False)])
def test_a_recurrent_layer_may_lose_a_state_of_zeros_and_the_outputs_that_nothing_reads(fill, is_equal):
    state = f"h = ConstantOfShape<value=float[1] {{{fill}}}>(k)"
    before = model(LSTM, f'{state} y, p, q = LSTM<hidden_size=2>(x, w, r, "", "", h, h)', 11, k=[1, 2, 2])
    after = model(LSTM, "y = LSTM<hidden_size=2, layout=0>(x, w, r)", 14)
    assert bool(unaided(before, after)) == is_equal
    assert verify(before, after, assume="S >= 1").verdict == ("proved" if is_equal else "refuted")


def test_versions_that_count_as_one_agree_on_their_inputs_and_defaults():
    checked = 0
    for later in defs.get_all_schemas_with_history():
        first = first_equal_version(later.domain, later.name, later.since_version)
        if first < later.since_version:
            earlier, checked = defs.get_schema(later.name, first), checked + 1
            kept, added = later.inputs[: len(earlier.inputs)], later.inputs[len(earlier.inputs) :]
            assert [x.name for x in earlier.inputs] == [x.name for x in kept], later.name
            assert all(x.option == x.option.Optional for x in added), later.name
            for name, attribute in earlier.attributes.items():
                assert attribute.default_value == later.attributes[name].default_value, (later.name, name)
    assert checked > 30


def test_a_version_that_lacks_a_type_is_not_taken_for_one_that_has_it():
    later, earlier = (model("int8[N] x", "y = Add(x, x)", opset) for opset in (14, 13))
    assert not unaided(later, earlier)


def test_versions_that_count_as_one_round_alike():
    before, after = (model("float[N,N] x", "p = MatMul(x, x) y = Floor(p)", opset) for opset in (9, 21))
    assert unaided(before, after)
